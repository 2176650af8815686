"""NumPy: which arrays lie in the memory of others, and storing those as views."""

import sys
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, Protocol

from nbgraph.values.constructors import constructor
from nbgraph.values.sharing import Sharing
from nbgraph.values.walk import Walk

Array = Any


class Detached:
    """Pickles as its array, but is shared with nothing: for arrays that copy-on-write keeps apart."""

    __slots__ = ("array",)

    def __init__(self, array: Array) -> None:
        self.array = array


@constructor("numpy_view")
def view(base: Array, offset: int, dtype: Any, shape: Any, strides: Any, writeable: bool) -> Array:
    import numpy as np

    if dtype.hasobject:
        first = base.ravel("K")[offset // base.itemsize :]
        made: Array = np.lib.stride_tricks.as_strided(first, shape, strides)
    else:
        made = np.ndarray(shape, dtype, base.ravel("K").view("u1"), offset, strides)
    made.flags.writeable = writeable
    return made


def bounds(of: Array) -> tuple[int, int]:
    low = high = of.__array_interface__["data"][0]
    for length, stride in zip(of.shape, of.strides, strict=True):
        low, high = (low + (length - 1) * stride, high) if stride < 0 else (low, high + (length - 1) * stride)
    return low, high + of.itemsize


def reduce_as_view(part: Array, base: Array) -> Any:
    offset = part.__array_interface__["data"][0] - base.__array_interface__["data"][0]
    return view, (base, offset, part.dtype, part.shape, part.strides, part.flags.writeable)


def can_hold(base: Array, part: Array) -> bool:
    """Whether `part`, which lies within the bounds of `base`, can be rebuilt as a view of it."""
    same_kind = base.dtype == part.dtype or not (base.dtype.hasobject or part.dtype.hasobject)
    return bool(base.flags.forc and same_kind and (base.flags.writeable or not part.flags.writeable))


def overlap(first: Array, second: Array) -> bool:
    import numpy as np

    try:
        return bool(np.shares_memory(first, second, max_work=10_000))
    except np.exceptions.TooHardError:
        return True


class Holder(Protocol):
    """Another library's objects that keep arrays apart from the value that holds them, as frames do."""

    def among(self, parts: list[Any]) -> list[Any] | None:
        """None if the library is not loaded."""

    def reduce_as_view(self, array: Array, holder: Any) -> Any: ...


HOLDERS: list[Holder] = []
"""Filled as the files of those libraries load."""


class ArrayMemory:
    """The arrays in one value."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.detached: list[Detached] = []
        self.by_row: set[int] = set()
        """Those that are stored a row at a time, since other values may have equal rows. Loading one is a copy."""

    @classmethod
    def of(cls, walk: Walk) -> "ArrayMemory":
        if not isinstance(walk.memory, cls):
            walk.memory = cls()
        return walk.memory

    @property
    def may_overlap(self) -> bool:
        return len(self.arrays) > 1

    def holders_of_views(self, walks: list[Walk]) -> list[Walk]:
        memories = {walk: walk.memory if isinstance(walk.memory, ArrayMemory) else ArrayMemory() for walk in walks}
        arrays = {id(each): each for memory in memories.values() for each in memory.arrays}
        views = find_views(list(arrays.values()), [])[0]
        in_frames = {root for walk, memory in memories.items() if memory.detached for root in walk.roots}
        with_gaps = [walk for walk, memory in memories.items() if not all(each.flags.forc for each in memory.arrays)]

        def holds_a_view(walk: Walk, memory: ArrayMemory) -> bool:
            is_beside_gaps = walk not in with_gaps and any(walk.roots & each.roots for each in with_gaps)
            if is_beside_gaps and all(each.base is not None for each in memory.arrays):
                return True
            own = set(map(id, memory.arrays))
            if any(id(views[each][1][0]) not in own for each in own & views.keys()):
                return True
            is_beside_a_frame = bool(walk.roots & in_frames) and not memory.detached
            return is_beside_a_frame and not all(each.flags.owndata for each in memory.arrays)

        return [walk for walk, memory in memories.items() if holds_a_view(walk, memory)]

    def link(self, sharing: Sharing) -> None:
        import numpy as np

        near = sharing.near
        own = [each for each in self.arrays if sharing.is_part(each) and id(each) not in sharing.foreign]
        if sharing.walk.aggregates:
            # A figure's own arrays are not changed in place, so only a view of the user's data is worth a second pass.
            own = [each for each in own if any(id(each.base) in version.roots for version in near)]
        held = {id(part): part for version in near for part in version.parts.values()}
        others = [part for part in held.values() if type(part) is np.ndarray and part.nbytes]
        sharing.views, sharing.entangled = find_views(own, others)
        for kind in HOLDERS if near else ():
            if (holders := kind.among(list(held.values()))) is not None:
                _link_to_holders(sharing, own, kind, holders)
                # A frame made over an array with `copy=False`. One made from another frame is kept apart from it.
                inside = {} if holders else find_views([each.array for each in self.detached], others)[0]
                for each in self.detached:
                    if (found := inside.get(id(each.array))) and id(found[1][0]) in held:
                        sharing.views[id(each)] = found
        if strided := [each for each in own if id(each) not in sharing.views and not each.flags.forc]:
            _take_in_bases(sharing, strided, own, others)


def _link_to_holders(sharing: Sharing, own: list[Array], kind: Holder, holders: list[Any]) -> None:
    for each in own:
        if each.base is not None and id(each) not in sharing.views:
            if found := next(filter(None, (kind.reduce_as_view(each, holder) for holder in holders[:64])), None):
                sharing.views[id(each)] = found


def _take_in_bases(sharing: Sharing, strided: list[Array], own: list[Array], others: list[Array]) -> None:
    """No view can be rebuilt on an array with gaps, such as `table[:, :-1]`. Keep what it was cut from."""
    bases = {
        id(base): base
        for each in strided
        if type(base := each.base) is type(each) and base.flags.forc and base.nbytes <= 8 * each.nbytes
        if not sharing.is_part(base) and not any(base is other for other in others)
    }
    if bases:
        views, sharing.entangled = find_views([*bases.values(), *own], others)
        sharing.views = views | sharing.views
        for base in bases.values():
            sharing.add_part(base)


def find_views(own: Sequence[Any], others: Sequence[Any]) -> tuple[dict[int, Any], list[Any]]:
    """The reduction of each of `own` that is a view, and the arrays that overlap one without holding it."""
    if len(own) + len(others) < 2 or all(each.base is None for each in (*own, *others)):
        return {}, []

    # Of two arrays over the same memory, the earlier in this order is the base.
    ranked = sorted(
        (low, -high, not each.flags.forc, index >= len(others), each.base is not None, index, each)
        for index, each in enumerate([*others, *own])
        for low, high in [bounds(each)]
    )
    views: dict[int, Any] = {}
    entangled: list[Any] = []
    open_bases: list[tuple[int, bool, Any]] = []
    for low, negative_high, _, is_own, _, _, each in ranked:
        del open_bases[: bisect_right(open_bases, low, key=lambda base: base[0])]
        near = [base for base in open_bases[-32:] if is_own or base[1]]
        holder = next((b for end, _, b in near if end >= -negative_high and can_hold(b, each)), None)
        if is_own and holder is not None:
            views[id(each)] = reduce_as_view(each, holder)
            continue
        entangled += [base if is_own else each for *_, base in near if overlap(base, each)]
        open_bases.insert(
            bisect_right(open_bases, -negative_high, key=lambda base: base[0]), (-negative_high, is_own, each)
        )
    return views, entangled


def overlaps_among(objects: Sequence[Any]) -> list[Any]:
    ndarray = sys.modules["numpy"].ndarray
    found = {ordinal: each for ordinal, each in enumerate(objects) if type(each) is ndarray and each.nbytes}
    if len(found) < 2 or all(each.base is None for each in found.values()):
        return []
    overlaps, first, start, end = [], 0, 0, 0
    for (low, high), ordinal in sorted((bounds(each), ordinal) for ordinal, each in found.items()):
        if low < end:
            overlaps.append((ordinal, first, low - start, found[ordinal].strides, found[first].strides))
        else:
            first, start = ordinal, low
        end = max(end, high)
    return sorted(overlaps)
