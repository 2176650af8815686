"""Functions, classes and modules: by name where they can be imported, and otherwise by what they hold."""

import contextlib
import enum
import gc
import importlib
import linecache
import marshal
import sys
import types
from functools import lru_cache
from importlib.util import MAGIC_NUMBER
from typing import Any

from nbgraph.library import libraries
from nbgraph.syntax.references import References, references_of
from nbgraph.values import rebuild
from nbgraph.values.instances import HEAP_TYPE, IMMUTABLE_TYPE
from nbgraph.values.walk import Walk, constant_name, handles

PLAIN_METACLASSES = {"builtins", "abc", "enum", "typing", "typing_extensions", "__main__"}
"""Packages whose metaclasses leave all that they did in the class itself."""

MAKE_CLASSES = ("__main__", "abc", "types", "dataclasses")
"""The homes of classes that belong to the notebook. A copy of a library's class would be another class."""

ESSENTIALS = ("__module__", "__slots__", "__orig_bases__", "__doc__")
DERIVED = {"__dict__", "__weakref__", "_abc_impl", "__slotnames__", "__slots__"}
ANNOTATIONS = ("__annotations__", "__annotations_cache__", "__annotate_func__")
"""Python adds empty ones to a class when it is first asked for them."""
FUNCTION_STATE = ("__name__", "__qualname__", "__module__", "__doc__", "__defaults__", "__kwdefaults__")


def is_importable(obj: Any, walk: Walk) -> bool:
    home = getattr(obj, "__module__", None)
    if home == "__main__" or not isinstance(home, str):
        return False
    walk.modules.add(home)
    if home not in sys.modules and home.partition(".")[0] in sys.modules:
        # A library may give its classes a public home that nobody has imported yet.
        with contextlib.suppress(ImportError):
            importlib.import_module(home)
    found: Any = sys.modules.get(home)
    for name in getattr(obj, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is obj


@handles("builtins.module")
def reduce_module(module: types.ModuleType, walk: Walk) -> Any:
    name = getattr(module, "__name__", "")
    if name not in sys.modules:
        return walk.give_up(module)
    walk.modules.add(name)
    walk.named.add(id(module))
    return rebuild.module, (name,)


@lru_cache(1024)
def _mention_of(name: str) -> References:
    return References(mentions=frozenset({f".{name}"}))


@handles("builtins.function")
def reduce_function(function: types.FunctionType, walk: Walk) -> Any:
    if is_importable(function, walk):
        if walk.is_at_start or walk.survey.is_local(function.__module__):
            walk.references.append(_mention_of(function.__name__))
        return NotImplemented
    scope, references = function.__globals__, references_of(function.__code__)
    home: Any = scope.get("__name__")
    if scope is walk.survey.namespace or scope is vars(sys.modules["__main__"]):
        home = None
        walk.references.append(references)
    elif scope is getattr(sys.modules.get(home), "__dict__", None):
        walk.modules.add(home)
    else:
        home = {name: scope[name] for name in sorted(references.reads | {"__name__"}) if name in scope}
    # From Python 3.14, annotations are a function, and asking for them runs it.
    annotations = "__annotate__" if getattr(function, "__annotate__", None) else "__annotations__"
    state = {name: getattr(function, name) for name in (*FUNCTION_STATE, annotations, "__dict__")}
    arguments = function.__code__, home, _closure_of(function)
    return rebuild.function, arguments, state, None, None, rebuild.set_attributes


def _closure_of(function: types.FunctionType) -> tuple[types.CellType, ...] | None:
    """An annotation in a class can see the class's whole dict. It is given the names in that which it uses."""
    code, cells = function.__code__, function.__closure__
    if not cells or "__classdict__" not in code.co_freevars:
        return cells
    at = code.co_freevars.index("__classdict__")
    own = cells[at].cell_contents
    used = {name: own[name] for name in (*code.co_names, *code.co_freevars) if name in own}
    return *cells[:at], types.CellType(used), *cells[at + 1 :]


@handles("builtins.code")
def reduce_code(code: types.CodeType, walk: Walk) -> Any:
    if walk.digesting():
        return rebuild.code, (_meaning(code),)
    entry: Any = linecache.cache.get(code.co_filename, ())
    # IPython 7 gives a cell's entry a time, as if it were a file's.
    only_in_memory = len(entry) == 4 and (
        entry[1] is None or code.co_filename in vars(linecache).get("_ipython_cache", ())
    )
    # Version 2 has no back-references, whose use depends on reference counts.
    return rebuild.code, (marshal.dumps(code, 2), "".join(entry[2]) if only_in_memory else "", MAGIC_NUMBER)


@lru_cache(4096)
def _meaning(code: types.CodeType) -> str:
    """All that a code object does, and nothing about where it stands."""

    def constant(value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return [_meaning(value)]
        return {"set": sorted(map(repr, value))} if isinstance(value, frozenset) else value

    arity = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
    names = code.co_name, code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    return repr((code.co_code, code.co_exceptiontable, arity, names, [*map(constant, code.co_consts)]))


@handles("builtins.cell")
def reduce_cell(cell: types.CellType, walk: Walk) -> Any:
    try:
        return rebuild.cell, (), {"cell_contents": cell.cell_contents}, None, None, rebuild.set_attributes
    except ValueError:
        return rebuild.cell, ()


@handles("builtins.type")
def reduce_class(cls: type, walk: Walk) -> Any:
    if is_importable(cls, walk) or cls in (types.NoneType, types.EllipsisType, types.NotImplementedType):
        return NotImplemented
    if known_as := walk.survey.named_classes.get(id(cls)):
        walk.named.add(id(cls))
        return rebuild.notebook_class, (known_as,)
    for home in (cls.__module__, "types"):
        if name := constant_name(cls, home):
            walk.named.add(id(cls))
            return rebuild.module_attribute, (home, name)
    is_made_to_order = "<locals>" in cls.__qualname__ or hasattr(cls, "_fields") or "[" in cls.__name__
    makers = (*MAKE_CLASSES, *(libraries.of(cls.__module__).makes_plain_classes or ()))
    if not is_made_to_order and cls.__module__ in sys.modules and cls.__module__ not in makers:
        return walk.give_up(cls)
    is_made_at_run_time = cls.__flags__ & HEAP_TYPE and not cls.__flags__ & IMMUTABLE_TYPE
    maker = libraries.of(package := type(cls).__module__.partition(".")[0])
    if not is_made_at_run_time or (package not in PLAIN_METACLASSES and maker.makes_plain_classes is None):
        return walk.give_up(cls)
    own = vars(cls)
    essentials = {name: own[name] for name in ESSENTIALS if name in own} | {"__qualname__": cls.__qualname__}
    state = {
        name: value
        # The interpreter decides where it puts special names.
        for name, value in sorted(own.items(), key=lambda item: item[0] if item[0][:2] == "__" else "")
        if name not in DERIVED
        and not (isinstance(value, types.MemberDescriptorType) and value.__objclass__ is cls)
        and (name not in ANNOTATIONS or value)
        and not (name == "__annotations_cache__" and own.get("__annotate_func__"))
    }
    for library in libraries.having("class_state"):
        state = library.class_state(state, walk)
    if "__firstlineno__" in state and walk.digesting():
        del state["__firstlineno__"]
    arguments = type(cls), cls.__name__, cls.__bases__, essentials
    return rebuild.bare_class, arguments, state, None, None, rebuild.set_attributes


@handles("enum.Enum")
def reduce_member(member: enum.Enum, walk: Walk) -> Any:
    cls: Any = type(member)
    if is_importable(cls, walk) or id(cls) in walk.survey.named_classes:
        walk.named.add(id(member))
        return walk.standard(member)
    base = cls._member_type_
    arguments = base.__getnewargs__(member) if hasattr(base, "__getnewargs__") else ()
    made = cls, base, arguments, member._name_
    return rebuild.member, made, dict(vars(member)), None, None, rebuild.set_attributes


@handles("functools._lru_cache_wrapper")
def reduce_memoised(wrapper: Any, walk: Walk) -> Any:
    if is_importable(wrapper, walk):
        return NotImplemented
    walk.hides_reads.add(type(wrapper).__module__)
    # Filling the memo counts as a change, so that a rerun starts from an empty one.
    walk.lazy |= bool(wrapper.cache_info().currsize)  # What it remembers depends on the cell that called it.
    remembered = 0 if walk.digesting() else wrapper.cache_info().currsize
    return rebuild.memoised, (wrapper.__wrapped__, wrapper.cache_parameters(), remembered)


@handles("builtins.staticmethod", "builtins.classmethod")
def reduce_method_wrapper(wrapper: Any, walk: Walk) -> Any:
    return type(wrapper), (wrapper.__func__,)


@handles("builtins.method")
def reduce_method(method: types.MethodType, walk: Walk) -> Any:
    function = method.__func__
    if isinstance(function, types.FunctionType) and function.__module__ == "__main__":
        return types.MethodType, (function, method.__self__)
    return walk.standard(method)


@handles("builtins.property")
def reduce_property(attribute: property, walk: Walk) -> Any:
    arguments = attribute.fget, attribute.fset, attribute.fdel, attribute.__doc__
    return type(attribute), arguments, getattr(attribute, "__dict__", None)


@handles("typing.TypeVar")
def reduce_type_variable(variable: Any, walk: Walk) -> Any:
    keywords = {name: getattr(variable, f"__{name}__") for name in ("bound", "covariant", "contravariant")}
    return rebuild.call, (type(variable), (variable.__name__, *variable.__constraints__), keywords)


@handles("typing.NewType")
def reduce_new_type(new_type: Any, walk: Walk) -> Any:
    return type(new_type), (new_type.__name__, new_type.__supertype__), dict(vars(new_type))


@handles("builtins.mappingproxy", "builtins.dict_keys", "builtins.dict_values", "builtins.dict_items")
def reduce_view(view: Any, walk: Walk) -> Any:
    kind = type(view).__name__.partition("_")[2] or "proxy"
    return rebuild.view_of, (gc.get_referents(view)[0], kind)
