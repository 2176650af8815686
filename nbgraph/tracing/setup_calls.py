"""Finding the statements that set a library up: in a cell, in the functions that it can call, and in its imports.

What a cheap statement does to a library needs no finding, since it runs in each kernel. This is for the nodes below it.
"""

import ast
import inspect
import re
import sys
import types
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from nbgraph.library import libraries
from nbgraph.resources.modules import LocalModules
from nbgraph.resources.understanding import is_followed, package_of
from nbgraph.syntax.actions import ANY_ITEM, Action, Actions, Item
from nbgraph.syntax.encoding import definition_of
from nbgraph.syntax.references import References, references_of
from nbgraph.values.mutability import can_change
from nbgraph.values.version import MISSING
from nbgraph.values.walk import constant_name, exports, home_of

REGISTERS = re.compile(r"(un)?register|add[_A-Z]|addfont|install")
SETS = re.compile(
    r"(re)?set(?!diff|xor|default)|capture[A-Z]|\w+_limit$|(en|dis)able|\w*[cC]onfig(ure)?$|init(_|$)|use(_|$)|\w*seed"
    rf"|output_notebook|extension$|(un)?patch|{REGISTERS.pattern}"
)
"""A call of such a name is a set-up even if it is handed data, or its result is kept."""
ACTS = re.compile(
    r"(?i)show|plot|draw|\w*print$|display|render|view|save|write|dump|export|to_|log|debug|info|warn|error|critical"
    r"|exception|success|trace$|get|post|put|send|delete|remove|request|(up|down)load|run|call|exec|sql|query|wait|sleep"
    r"|close|check|assert|valid|describe|summar|explain|help|collect|free|empty|clear|finish|end_|stop"
)
"""Any other call whose result is dropped, and that is handed no data, can only be one."""
FILLS = {"append", "extend", "insert", "remove", "pop", "clear", "update", "add", "discard", "sort", "setdefault"}
CONTAINERS = (list, dict, set)
STREAMS = ("stdout", "stderr", "stdin", "path")
"""Of `sys`."""


class Slot(NamedTuple):
    """An attribute or an item of something that a library keeps."""

    holder: Any
    key: str | Item | None
    """None is for all that a list, a dict or a set holds."""

    def get(self) -> Any:
        if self.key is None:
            return self.holder.copy()
        if isinstance(self.key, Item):
            return self.holder[self.key.key] if self.key.key in self.holder else MISSING
        if isinstance(self.holder, type | types.ModuleType):
            return vars(self.holder).get(self.key, MISSING)
        return getattr(self.holder, self.key, MISSING)

    def put(self, value: Any) -> None:
        if value is MISSING and self.get() is MISSING:
            return
        if self.key is None:
            _refill(self.holder, value)
        elif isinstance(self.key, Item):
            self.holder.__delitem__(self.key.key) if value is MISSING else self.holder.__setitem__(self.key.key, value)
        else:
            delattr(self.holder, self.key) if value is MISSING else setattr(self.holder, self.key, value)


def _refill(container: Any, contents: Any) -> None:
    """It is never empty on the way, since the library's threads may be using it."""
    if isinstance(container, list):
        container[:] = contents
        return
    container.update(contents)
    for key in [each for each in container if each not in contents]:
        container.pop(key) if isinstance(container, dict) else container.remove(key)


class Found(NamedTuple):
    package: str
    names: tuple[str, ...]
    """Of what it sets. A later statement with the same name takes its place."""
    action: Action
    slot: Slot | None


class Place(NamedTuple):
    actions: Actions
    scope: dict[str, Any]
    is_import: bool = False
    has_plain_arguments: bool = False
    """Whether it is a function that the cell calls for its effect, and hands no data."""

    def is_handed_data(self, action: Action) -> bool:
        own = self.actions.locals - self.actions.parameters if self.has_plain_arguments else self.actions.locals
        outer = (self.scope.get(each) for each in action.handed if each not in self.actions.locals)
        return not own.isdisjoint(action.handed) or any(map(_is_data, outer))


@lru_cache(1024)
def _actions_of(code: types.CodeType) -> tuple[Actions, ...]:
    definition = definition_of(code)
    is_def = isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef)
    return tuple(Actions.of(definition).with_definitions()) if is_def else ()  # type: ignore[arg-type]


def helpers_of(references: References, namespace: dict[str, Any]) -> tuple[list[types.FunctionType], set[str]]:
    """The notebook's functions and methods that code with these references can call, and all that they mention."""
    found: dict[types.FunctionType, None] = {}
    said, pending, classes = set(references.mentions), list(references.mentions), dict[type, None]()
    while pending:
        values = [namespace[name] for name in pending if name in namespace]
        owners = (each if isinstance(each, type) else type(each) for each in values)
        classes |= {base: None for cls in owners if cls.__module__ == "__main__" for base in cls.__mro__[:-1]}
        members = (each for cls in classes for each in vars(cls).items() if cls.__module__ == "__main__")
        values += [member for name, member in members if f".{name}" in said or name in ("__init__", "__call__")]
        functions = (each for each in map(_unwrapped, values) if each and each.__globals__ is namespace)
        found |= (new := {each: None for each in functions if each not in found})
        pending = list({word for each in new for word in references_of(each.__code__).mentions} - said)
        said.update(pending)
    return list(found), said


def _unwrapped(value: Any) -> types.FunctionType | None:
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    if type(value) is not types.FunctionType:
        return None
    return inner if type(inner := inspect.unwrap(value)) is types.FunctionType else value


def places_behind(references: References, namespace: dict[str, Any], modules: LocalModules) -> Iterator[Place]:
    """The functions of the notebook and of local modules that code with these references can call."""
    helpers, said = helpers_of(references, namespace)
    for helper in helpers:
        yield from (Place(each, namespace) for each in _actions_of(helper.__code__))
    if modules.loaded:
        values = [namespace[name] for name in said if name in namespace]
        said.update(getattr(each, "__name__", "") for each in values if isinstance(each, type | types.FunctionType))
        for local, name, _ in modules.reached(modules.behind(filter(None, map(home_of, values))), said):
            yield from (Place(each, vars(local.module)) for each in local.actions.get(name, ()) if name)


def places_on_import(imports: Iterable[str], modules: LocalModules) -> Iterator[Place]:
    for name in sorted(modules.behind(imports) & modules.loaded.keys()) if modules.loaded and imports else ():
        local = modules.loaded[name]
        for actions in local.actions[""]:
            yield Place(actions, vars(local.module), is_import=True)
        for references in local.on_import:
            for other, called, _ in modules.reached(modules.behind([name]), references.reads):
                yield from (Place(each, vars(other.module), True) for each in other.actions.get(called, ()) if called)


def may_assign_to(action: Action) -> bool:
    return action.kind == "assignment" or bool(action.path and action.name in FILLS)


def may_set_up(root: Any) -> bool:
    """Quick, and false if a statement that starts from this value only works on data."""
    return bool(_owner(root)) or callable(root) or type(root).__module__ == "__main__"


def setups_in(place: Place, modules: LocalModules) -> Iterator[Found]:
    for action in place.actions.found:
        root = _root(action, place)
        home = place.actions.imported.get(action.root, ("",))[0] if root is not None else ""
        if not (package := _owner(root) or package_of(home)):
            continue
        may_fill = may_assign_to(action) and package not in sys.stdlib_module_names
        if action.kind == "assignment" or (may_fill and type(_holder(action, root)) in CONTAINERS):
            is_local = modules.is_local(package)
            if not (is_local and place.scope.get("__name__") != "__main__"):
                yield from _assignment(action, root, package, can_undo=not (place.is_import or is_local))
        elif _sets_up(action, root, package, place):
            name = action.name if action.path else getattr(root, "__name__", action.name)
            is_one_more = REGISTERS.match(name) and not action.subject
            topics = [action.subject] if action.subject else () if is_one_more else action.keywords
            yield Found(package, tuple(f"{name}({each})" for each in topics or [_added(action, name)]), action, None)


def _added(action: Action, name: str) -> str:
    return ", ".join(action.handed) if REGISTERS.match(name) else ""


def _root(action: Action, place: Place) -> Any:
    if (imported := place.actions.imported.get(action.root)) is None:
        return place.scope.get(action.root)
    module = sys.modules.get(imported[0])
    return getattr(module, "__dict__", {}).get(imported[1]) if imported[1:] else module


def _owner(value: Any) -> str:
    """The package of a module, of a library's own function or class, or of an object that it keeps."""
    if isinstance(value, types.ModuleType | type | types.FunctionType | types.BuiltinFunctionType):
        package = package_of(home_of(value))
        return "" if package == "__main__" else package.lstrip("_") if package in sys.stdlib_module_names else package
    if id(value) in exports:
        return package_of(exports[id(value)][1])
    if not can_change(type(value)):
        return ""
    package = package_of(str(type(value).__module__))
    is_kept = constant_name(value) or constant_name(value, package) or isinstance(value, libraries.of(package).keeps)
    return package if is_kept else ""


def _sets_up(action: Action, root: Any, package: str, place: Place) -> bool:
    name = action.name if action.path else getattr(root, "__name__", action.name)
    names = [name, getattr(root, "__name__", ""), *(each for each in action.path if isinstance(each, str))]
    if all(is_followed(package, each) for each in names):
        return False
    has_data = place.is_handed_data(action)
    if action.kind == "kept call":
        # A class of such a name makes an object, and `add_features(table)` makes a table.
        return bool(SETS.match(name)) and not name[0].isupper() and not (has_data and name.startswith(("add", "use")))
    return bool(SETS.match(name)) or not (has_data or ACTS.match(name) or package in sys.stdlib_module_names)


def _is_data(value: Any) -> bool:
    """A call that is handed a table, a model or a graph is about that, and not about its library."""
    is_plain = type(value).__module__ == "builtins" or isinstance(value, type) or _owner(value)
    return not is_plain and can_change(type(value))


def _assignment(action: Action, root: Any, package: str, can_undo: bool) -> Iterator[Found]:
    holder, (*way, last) = _holder(action, root), action.path
    if (package == "sys" and action.path[0] in STREAMS) or holder is sys.path:
        return
    if type(holder).__name__ in (*libraries.of(type(holder).__module__).followed_holders, "_Environ"):
        return
    is_whole = type(holder) in CONTAINERS and (
        action.kind != "assignment" or last == Item(ANY_ITEM) or type(holder) is list
    )
    steps = way if is_whole else action.path
    spelled = "".join(f".{each}" if isinstance(each, str) else f"[{each.key!r}]" for each in steps)
    start = exports[id(root)][2] if id(root) in exports else getattr(root, "__name__", None) or type(root).__name__
    can_undo &= not (is_whole and package in sys.stdlib_module_names)
    has_slot = can_undo and holder is not MISSING and (is_whole or last != Item(ANY_ITEM))
    yield Found(package, (f"{start}{spelled}",), action, Slot(holder, None if is_whole else last) if has_slot else None)


def _holder(action: Action, root: Any) -> Any:
    try:
        for step in action.path[:-1]:
            root = getattr(root, step) if isinstance(step, str) else root[step.key]
    except Exception:  # It has not been imported yet, or the way to it is computed.
        return MISSING
    return root
