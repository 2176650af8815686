"""Changes in place, as data: which objects a step changed, and making the same changes to equal objects.

The very objects are changed, so whatever else holds them sees it, with or without a name.
"""

import copy
import copyreg
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Sequence
from typing import Any

from nbgraph.library import Library, libraries
from nbgraph.values import rebuild
from nbgraph.values.snapshot import CONTAINERS, Forms, Snapshot
from nbgraph.values.walk import Survey, Walk

Change = dict[str, Any]
"""What an object is to hold. Part of the store's format: any of `like`, `items`, `state` and `attributes`."""
BASES = (OrderedDict, dict, list, set, deque, bytearray)


class CannotRepeat(Exception):
    """The argument is the type of the object whose change cannot be made again."""


class Difference:
    """Between a snapshot and its objects as they are now. What is new in them is not looked into."""

    def __init__(self, before: Snapshot, survey: Survey) -> None:
        self._before = before
        self._after, self._again = Forms(Walk(survey), before.objects), Forms(Walk(survey), before.objects)
        """What a reduction makes is another object in each of these."""
        self._stand_ins: set[int] = set()
        """The objects that a reduction made before. A change to one is its owner's."""

    def changed(self) -> list[tuple[Any, bool, bool]]:
        """Each object that differs, with whether it does in how it is made, and whether in its state."""
        found = []
        with self._after, self._again:
            for ordinal, was in enumerate(self._before.forms):
                if ordinal not in self._stand_ins and was != self._after.of(ordinal):
                    is_remade, has_new_state = (not self._is_same(ordinal, half) for half in (0, 1))
                    found += [(self._before.objects[ordinal], is_remade, has_new_state)] * (is_remade or has_new_state)
        return found

    def _is_same(self, ordinal: int, half: int) -> bool:
        before, after, again = self._before, self._after, self._again
        pending, met = [(ordinal, ordinal, ordinal, half)], set()
        while pending:
            *ordinals, half = pending.pop()
            was, now = before.forms[ordinals[0]][half], after.of(ordinals[1])[half]
            if was == now:
                continue
            if was.digest != now.digest or (twins := again.of(ordinals[2])[half]).digest != now.digest:
                return False
            for old, new, twin in zip(was.children, now.children, twins.children, strict=True):
                if old == new or (old, new) in met:
                    continue
                met.add((old, new))
                if after.objects[new] is again.objects[twin]:
                    return False  # Even an equal copy counts, since it ends what the object shared.
                if not self._writes_through(old, new):
                    self._stand_ins.add(old)
                    pending += [(old, new, twin, 0), (old, new, twin, 1)]
        return True

    def _writes_through(self, old: int, new: int) -> bool:
        """Whether a reduction gave a view of its object's memory, so that refilling the view changes the object."""
        obj = self._before.objects[old]
        if not _can_refill(obj, obj):
            return False
        return self._before.forms[old] != self._after.of(old) == self._after.of(new)


def change_to(obj: Any, is_remade: bool, has_new_state: bool, survey: Survey) -> Change:
    """Raises `CannotRepeat`."""
    if (cls := type(obj)) in CONTAINERS or cls is Counter:
        return {"items": _items_of(obj)}
    change: Change = {}
    if is_remade:
        if not _can_refill(obj, obj):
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
    return "like" not in change or _can_refill(obj, change["like"], neighbours)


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
    return [found for library in libraries.having("overlaps_among") if (found := library.overlaps_among(objects))]


def _can_refill(obj: Any, like: Any, neighbours: Iterable[Any] = ()) -> bool:
    return bool((library := _refilling(obj)) and library.can_refill(obj, like, neighbours))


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
