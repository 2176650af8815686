"""Changes in place, as data: which objects a step changed, and making the same changes to equal objects.

The very objects are changed, so whatever else holds them sees it, with or without a name.
"""

import copy
import copyreg
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from nbgraph.library import Library, libraries
from nbgraph.values import rebuild
from nbgraph.values.snapshot import CONTAINERS, Shape, Snapshot
from nbgraph.values.walk import Survey, Walk

Change = dict[str, Any]
"""What an object is to hold. Part of the store's format: any of `like`, `items`, `state` and `attributes`."""
BASES = (OrderedDict, dict, list, set, deque, bytearray)


class CannotRepeat(Exception):
    """The argument is the type of the object whose change cannot be made again."""


class Difference:
    """Between a snapshot and its objects as they are now."""

    def __init__(self, before: Snapshot, survey: Survey) -> None:
        self._before, self._survey = before, survey
        self._after = Snapshot(None, survey, known=before.objects)
        self._stand_ins: set[int] = set()
        """The objects that a reduction made. A change to one is its owner's."""

    def changed(self) -> list[tuple[Any, bool, bool]]:
        """Each object that differs, with whether it does in how it is made, and whether in its state."""
        found = {}
        for ordinal, (was, now) in enumerate(zip(self._before.forms, self._after.forms, strict=False)):
            if was != now and any(how := [not self._is_same(*pair) for pair in zip(was, now, strict=True)]):
                found[ordinal] = self._before.objects[ordinal], how[0], how[1]
        return [each for ordinal, each in found.items() if ordinal not in self._stand_ins]

    def _is_same(self, was: Shape, now: Shape) -> bool:
        pending, met = [(was, now)], set()
        while pending:
            was, now = pending.pop()
            if was.digest != now.digest:
                return False
            for old, new in zip(was.children, now.children, strict=True):
                if old == new or (old, new) in met:
                    continue
                met.add((old, new))
                if not self._is_temporary(new):
                    return False  # Even an equal copy counts, since it ends what the object shared.
                if not self._writes_through(old, new):
                    self._stand_ins.add(old)
                    pending += zip(self._before.forms[old], self._after.forms[new], strict=True)
        return True

    def _writes_through(self, old: int, new: int) -> bool:
        """Whether a reduction gave a view of its object's memory, so that refilling the view changes the object."""
        obj, forms = self._before.objects[old], self._after.forms
        if self._before.forms[old] == forms[old] or forms[old] != forms[new]:
            return False
        return bool((library := _refilling(obj)) and library.can_refill(obj, obj, ()))

    def _is_temporary(self, ordinal: int) -> bool:
        """Whether a reduction made it, so that the next would make another."""
        return ordinal >= len(self._before.objects) and id(self._after.objects[ordinal]) not in self._again.ordinals

    @cached_property
    def _again(self) -> Snapshot:
        return Snapshot(None, self._survey, known=self._before.objects)


def change_to(obj: Any, is_remade: bool, has_new_state: bool, survey: Survey) -> Change:
    """Raises `CannotRepeat`."""
    if (cls := type(obj)) in CONTAINERS or cls is Counter:
        return {"items": _items_of(obj)}
    change: Change = {}
    if is_remade:
        if not (library := _refilling(obj)) or not library.can_refill(obj, obj, ()):
            raise CannotRepeat(cls.__name__)
        change["like"] = copy.copy(obj)
    if has_new_state:
        reduction: list[Any] = [*Walk(survey).reduce(obj), None, None, None, None]
        state, appended, assigned, setter = reduction[2:6]
        if setter is rebuild.set_instance:
            assigned, state = state[0], (None, *state[1:])
        if appended is not None or assigned is not None:
            if not isinstance(obj, BASES):
                raise CannotRepeat(cls.__name__)
            change["items"] = _items_of(obj)
        change |= {"state": (state, setter), "attributes": _attributes_of(obj)}
    return change


def can_apply(obj: Any, change: Change, neighbours: Iterable[Any]) -> bool:
    """`neighbours` are values that may lie in its memory."""
    if "like" not in change:
        return True
    return bool((library := _refilling(obj)) and library.can_refill(obj, change["like"], neighbours))


def apply(obj: Any, change: Change) -> None:
    if "like" in change:
        _refilling(obj).refill(obj, change["like"])
    if "items" in change:
        _put_items(obj, change["items"])
    if "state" in change:
        for name in set(_attributes_of(obj)).difference(change["attributes"]):
            (type if isinstance(obj, type) else object).__delattr__(obj, name)
        _put_state(obj, *change["state"])


def overlaps_among(objects: Sequence[Any]) -> list[Any]:
    """Equal objects take a change in the same way only if they share memory in the same way."""
    return [
        library.overlaps_among(objects)
        for library in libraries.having("overlaps_among")
        if library.overlaps_among(objects)
    ]


def _refilling(obj: Any) -> Any:
    found: Iterable[Library] = libraries.behind(type(obj))
    return next((library for library in found if library.refill and library.can_refill), None)


def _base_of(obj: Any) -> Any:
    """Its own methods may count their calls."""
    return next(base for base in BASES if isinstance(obj, base))


def _items_of(obj: Any) -> list[Any]:
    base = _base_of(obj)
    return list(base.items(obj) if isinstance(obj, dict) else base.__iter__(obj))


def _put_items(obj: Any, items: list[Any]) -> None:
    (base := _base_of(obj)).clear(obj)
    if isinstance(obj, dict):
        for key, value in items:
            base.__setitem__(obj, key, value)
    else:
        (base.update if base is set else base.extend)(obj, items)


def _attributes_of(obj: Any) -> list[str]:
    own = object.__getattribute__(obj, "__dict__") if type(obj).__dictoffset__ and not isinstance(obj, type) else {}
    slots = [] if isinstance(obj, type) else copyreg._slotnames(type(obj))  # type: ignore[attr-defined]
    names = [*(vars(obj) if isinstance(obj, type) else own), *(name for name in slots if hasattr(obj, name))]
    return [name for name in names if isinstance(name, str) and not name.startswith("__")]


def _put_state(obj: Any, state: Any, setter: Any) -> None:
    """As `pickle` would, on an object that is not new."""
    if state is None:
        return
    if setter:
        setter(obj, state)
    elif hasattr(obj, "__setstate__"):
        obj.__setstate__(state)
    else:
        own, slots = state if isinstance(state, tuple) else (state, None)
        if own:
            vars(obj).update(own)
        rebuild.set_attributes(obj, slots or {})
