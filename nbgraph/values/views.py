"""Which arrays lie in the memory of others."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any


def find_views(own: Sequence[Any], others: Sequence[Any]) -> tuple[dict[int, Any], list[Any]]:
    """The reduction of each of `own` that is a view, and the arrays that overlap one without holding it."""
    if len(own) + len(others) < 2 or all(array.base is None for array in (*own, *others)):
        return {}, []
    from nbgraph.values.libraries import arrays

    # Of two arrays over the same memory, the earlier in this order is the base.
    ranked = sorted(
        (low, -high, not array.flags.forc, index >= len(others), array.base is not None, index, array)
        for index, array in enumerate([*others, *own])
        for low, high in [arrays.bounds(array)]
    )
    views: dict[int, Any] = {}
    entangled: list[Any] = []
    open_bases: list[tuple[int, bool, Any]] = []
    for low, negative_high, _, is_own, _, _, array in ranked:
        del open_bases[: bisect_right(open_bases, low, key=lambda base: base[0])]
        near = [base for base in open_bases[-32:] if is_own or base[1]]
        holder = next((b for end, _, b in near if end >= -negative_high and arrays.can_hold(b, array)), None)
        if is_own and holder is not None:
            views[id(array)] = arrays.reduce_as_view(array, holder)
            continue
        entangled += [base if is_own else array for *_, base in near if arrays.overlap(base, array)]
        open_bases.insert(
            bisect_right(open_bases, -negative_high, key=lambda base: base[0]), (-negative_high, is_own, array)
        )
    return views, entangled
