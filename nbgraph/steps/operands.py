"""What a step takes from the namespace: whole variables or parts of them, itself and through notebook functions."""

import inspect
import types
from array import array
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.syntax import idioms
from nbgraph.syntax.paths import Access, Call, Constant, Display, Operand, Path, Uses, paths_in, uses_in_function
from nbgraph.syntax.references import EVERYTHING, References, join, references_of, references_of_text
from nbgraph.values.digests import ABSENT, digest_bytes
from nbgraph.values.mutability import ATOMS
from nbgraph.values.paths import Copies, part_of
from nbgraph.values.snapshot import Deadline, Opaque, Snapshot
from nbgraph.values.version import MISSING
from nbgraph.values.walk import Survey, TooBig

DEEPEST_CALL = 8
KEEPS_ARGUMENTS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
MOST_TEXTS = 256
"""A value with more strings is data. Among fewer, each may be a path or a query."""


class NotKept(Exception):
    """The step simply runs. The argument is the `Reason`."""


class Place(NamedTuple):
    """Where a path has led."""

    label: str
    value: Any
    holders: tuple[Any, ...] = ()
    """The objects that were looked into on the way."""
    names: tuple[str, ...] = ()
    """The globals that led there."""


class Frame(NamedTuple):
    """One piece of code, and what its names stand for."""

    uses: Uses
    globals: frozenset[str]
    parameters: Mapping[str, Place] | None = None
    """With these, only their uses are followed: a function's globals are the same for every call."""
    depth: int = 0


class Operands:
    def __init__(self, namespace: dict[str, Any], survey: Survey) -> None:
        self._namespace, self._survey = namespace, survey
        self.bindings: dict[str, Any] = {}
        """Each variable that it can reach, as it was first found."""
        self.snapshots: dict[str, Snapshot | None] = {}
        """By label. None is for a name that is not there."""
        self.copies: set[str] = set()
        self.put_off: dict[str, Any] = {}
        """Those that were too large to digest on the chance that the step is slow."""
        self.digested_late: set[str] = set()
        """The labels of those, and of all that they led to, once the step has run."""
        self.reads_a_clock = False
        """Whether any of its notebook functions does."""
        self._pending: dict[str, Any] = {}
        self._roots: dict[str, str] = {}
        self._references: list[References] = []
        self._functions: set[types.CodeType] = set()
        self._shortcuts: list[tuple[Place, tuple[Any, ...], tuple[str, ...]]] = []
        """Each value that was not taken whole, with the objects and globals that must stay as they are for that."""

    def add_code(self, uses: Uses | None, references: References) -> None:
        self._references.append(references)
        if EVERYTHING in references.mentions:
            raise NotKept(Reason(Why.SEES_EVERYTHING))
        if uses is None:
            return self.add_names(references.reads | references.stores)
        frame = Frame(uses, references.reads)
        for use in uses.found:
            self._take(use, frame)
        named = {path.name for use in uses.found for path in paths_in(use)}
        return self.add_names((references.reads - named) | (references.reads & uses.in_text) | references.stores)

    def add_names(self, names: Iterable[str]) -> None:
        for name in names:
            self._whole(self._global(name))

    def digest(self, deadline: Deadline | None) -> None:
        """Raises `NotKept`."""
        while self._pending or self._drop_shortcuts():
            label, value = self._pending.popitem()
            try:
                self.snapshots[label] = snapshot = None if value is MISSING else Snapshot(value, self._survey, deadline)
            except TooBig:
                self.put_off[label] = value
            except Opaque as opaque:
                raise NotKept(Reason(Why.OPAQUE, label, opaque.args[0])) from None
            except Exception as error:
                fall_back(f"`{label}` does not pickle", error, is_ours=False)
                raise NotKept(Reason(Why.OPAQUE, label, type(value).__name__)) from None
            else:
                self._follow(value, snapshot)

    def digest_late(self, deadline: Deadline) -> None:
        early, self._pending, self.put_off = set(self.snapshots), self.put_off, {}
        self._survey.hashes.clear()
        self.digest(deadline)
        for label in self.put_off:
            raise NotKept(Reason(Why.TAKES_TOO_MUCH, label))
        self.digested_late = self.snapshots.keys() - early

    def takes_whole(self, name: str) -> bool:
        return name in self._roots

    def labels_in(self, name: str) -> list[str]:
        return [label for label, root in self._roots.items() if root == name]

    @property
    def holders_of_late(self) -> list[Any]:
        """For each that was digested late, the value of the variable that it was taken from."""
        return [self.bindings.get(self._roots.get(label, ""), MISSING) for label in self.digested_late]

    @property
    def references(self) -> References:
        return join(self._references)

    @property
    def walks(self) -> list[Any]:
        return [each.walk for each in self.snapshots.values() if each]

    @property
    def modules(self) -> set[str]:
        found = {name for walk in self.walks for name in walk.modules if isinstance(name, str)}
        return {name for name in found if not name.startswith("nbgraph.")} - {"builtins", "__main__"}

    def digests(self) -> dict[str, str]:
        return {label: each.digest if each else ABSENT for label, each in sorted(self.snapshots.items())}

    def objects(self) -> tuple[list[Any], str]:
        """All that can change, in an order that equal operands share, and a digest of which are one."""
        every = [obj for _, each in sorted(self.snapshots.items()) if each for obj in each.objects]
        distinct = list(dict(zip(map(id, every), every, strict=True)).values())
        if len(distinct) == len(every):
            return distinct, ""
        ordinals = {id(obj): ordinal for ordinal, obj in enumerate(distinct)}
        return distinct, digest_bytes(array("q", (ordinals[id(obj)] for obj in every)))

    # What the values lead to.

    def _follow(self, value: Any, snapshot: Snapshot | None) -> None:
        if snapshot is None:
            return
        functions = [each.__code__ for each in snapshot.objects if self._is_of_notebook(each)]
        for code in functions:
            if code not in self._functions:
                self._functions.add(code)
                self.reads_a_clock |= idioms.reads_a_clock(references_of(code))
                self.add_code(uses_in_function(code), references_of(code))
        own = set(map(references_of, functions))
        for references in (*snapshot.walk.references, *map(references_of_text, _texts_in(value, snapshot))):
            if references not in own and any(references):
                self.add_code(None, references)

    def _is_of_notebook(self, value: Any) -> bool:
        return type(value) is types.FunctionType and value.__globals__ is self._namespace

    def _drop_shortcuts(self) -> bool:
        """A path holds only while nothing else in the step can change where it leads."""
        stores, kept = self.references.stores, []
        snapshots = [each for each in self.snapshots.values() if each]
        for shortcut in self._shortcuts:
            place, holders, names = shortcut
            if stores.isdisjoint(names) and not any(id(obj) in each.ordinals for obj in holders for each in snapshots):
                kept.append(shortcut)
            else:
                self._whole(place)
        self._shortcuts = kept
        return bool(self._pending)

    # What the code takes.

    def _global(self, name: str) -> Place:
        return Place(name, self.bindings.setdefault(name, self._namespace.get(name, MISSING)), (), (name,))

    def _whole(self, place: Place) -> None:
        if place.label and place.label not in self.snapshots and place.label not in self.put_off:
            self._pending[place.label], self._roots[place.label] = place.value, next(iter(place.names), "")

    def _take(self, use: Operand | Call, frame: Frame) -> None:
        if isinstance(use, Call):
            self._take_call(use, frame)
        elif isinstance(use, Display):
            for item in use.items:
                self._take(item, frame)
        elif isinstance(use, Path) and (place := self._reach(use, frame)):
            self._whole(place)

    def _start(self, name: str, frame: Frame) -> Place | None:
        if frame.parameters is not None:
            return frame.parameters.get(name)
        return self._global(name) if name in frame.globals else None

    def _reach(self, path: Path, frame: Frame) -> Place | None:
        """Where it ends. If it cannot be followed so far, what it uses is taken here, and there is no such place."""
        start = place = self._start(path.name, frame)
        rest = list(path.accesses)
        while place and rest and (further := self._step(place, rest[0], frame)):
            assert start
            self._shortcuts.append((start, further.holders, further.names))
            place = further
            # The default of `get` may be the answer, and is then used whole.
            for key in rest.pop(0).keys[1:]:
                self._take(key, frame)
        for key in (key for access in rest for key in access.keys):
            self._take(key, frame)
        if place and rest:
            self._whole(place)
        return None if rest else place

    def _step(self, place: Place, access: Access, frame: Frame) -> Place | None:
        keys = [self._key(each, frame) for each in access.keys]
        is_shadowed = access.kind == "len" and ("len" in frame.uses.stored or "len" in self._namespace)
        if not place.label or place.value is MISSING or is_shadowed or not all(keys):
            return None
        places, values = [each for key in keys if key for each in key[1]], [key[0] for key in keys if key]
        if (part := part_of(place.value, access.kind, access.name, values)) is None:
            return None
        for each in places:
            is_list = type(each.value) is list
            self._whole(each._replace(label=f"{each.label}[:]", value=tuple(each.value)) if is_list else each)
        holders = (*place.holders, place.value, *(obj for each in places for obj in (*each.holders, each.value)))
        names = (*place.names, *(name for each in places for name in each.names))
        if not isinstance(part, Copies):
            return Place(_label(place.label, access, values), part.value, holders, names)
        for key, value in part.by_key.items():
            label = _label(place.label, access, values) + " " if key is None else f"{place.label}[{_shown(key)}]"
            self.copies.add(label)
            self._whole(Place(label, value, (), names))
        return Place("", None, holders, names)

    def _key(self, operand: Operand, frame: Frame) -> tuple[Any, list[Place]] | None:
        """Its value, if that is plain and fixed before the step begins, and where that comes from."""
        if isinstance(operand, Constant):
            return operand.value, []
        if isinstance(operand, Display):
            items = [found for each in operand.items if (found := self._key(each, frame))]
            if len(items) < len(operand.items) or not _is_plain(value := operand.make(item for item, _ in items)):
                return None
            return value, [each for _, found in items for each in found]
        place = self._fixed(operand, frame)
        return (place.value, [place]) if place and _is_plain(place.value) else None

    def _fixed(self, path: Path, frame: Frame) -> Place | None:
        if path.name in frame.uses.stored:
            return None
        place = self._global(path.name) if path.name in frame.globals else self._start(path.name, frame)
        for access in path.accesses:
            place = place and self._step(place, access, frame)
        return place if place and (place.label or not path.accesses) else None

    def _take_call(self, call: Call, frame: Frame) -> None:
        callee = self._fixed(Path(call.name), frame)
        is_plain = callee and self._is_of_notebook(callee.value) and frame.depth < DEEPEST_CALL
        uses = uses_in_function(callee.value.__code__) if callee and is_plain else None
        parameters: dict[str, Place] = {}
        for position, operand in call.arguments.items():
            name = _parameter(callee.value.__code__, position, uses) if callee and uses else None
            if name and isinstance(operand, Constant):
                parameters[name] = Place("", operand.value)
            elif name and callee and isinstance(operand, Path) and operand.name not in frame.uses.stored:
                if place := self._reach(operand, frame):
                    parameters[name] = place._replace(names=(*place.names, *callee.names))
                    self._shortcuts.append((place, (), callee.names))
            else:
                self._take(operand, frame)
        if callee and uses and any(each.label for each in parameters.values()):
            known = references_of(callee.value.__code__).reads.difference(callee.value.__code__.co_varnames)
            inner = Frame(uses, known, parameters, frame.depth + 1)
            for use in uses.found:
                self._take(use, inner)


def _parameter(code: types.CodeType, position: int | str, uses: Uses) -> str | None:
    """The one that gets this argument, if all its uses are in plain sight."""
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    if isinstance(position, int):
        name = names[position] if position < code.co_argcount else None
    else:
        name = position if position in names[code.co_posonlyargcount :] else None
    is_hidden = name in uses.captured or name in uses.in_text or uses.sees_its_locals or "super" in code.co_names
    return None if is_hidden or code.co_flags & KEEPS_ARGUMENTS else name


def _is_plain(value: Any) -> bool:
    return type(value) in ATOMS or (
        type(value) in (list, tuple) and len(value) < 10_000 and set(map(type, value)) <= ATOMS
    )


def _shown(key: Any) -> str:
    return f'"{key}"' if type(key) is str and repr(key) == f"'{key}'" and '"' not in key else repr(key)


def _label(whole: str, access: Access, keys: list[Any]) -> str:
    listed = ", ".join(map(_shown, keys))
    forms = {"attribute": "{}.{}", "item": "{0}[{2}]", "method": "{}.{}({})", "len": "len({})"}
    return forms[access.kind].format(whole, access.name, listed)


def _texts_in(value: Any, snapshot: Snapshot) -> list[str]:
    if any(libraries.of(str(home)).holds_only_data for home in snapshot.walk.modules):
        return []
    holders = [each for each in (value, *snapshot.objects[:MOST_TEXTS]) if type(each) in (list, tuple, dict)]
    items = (each.values() if type(each) is dict else each for each in holders if len(each) <= MOST_TEXTS)
    texts = [item for each in ([value], *items) for item in each if type(item) is str]
    return texts if len(texts) <= MOST_TEXTS else []
