"""How two values differ, in a few short lines."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from nbgraph.library import Library, libraries
from nbgraph.values.scalars import NoScalar, attributes_of, scalar
from nbgraph.values.seal import have_equal_contents
from nbgraph.values.walk import Survey

MOST_LINES, MOST_NAMED, DEEPEST = 20, 5, 3


def _spelled(value: Any) -> str | None:
    """If it is short."""
    with suppress(NoScalar):
        found = scalar(value)
        return repr(found) if isinstance(value, str) else str(found)
    return None


def _named(keys: Sequence[Any]) -> str:
    more = f" and {len(keys) - MOST_NAMED:,} more" if len(keys) > MOST_NAMED else ""
    return ", ".join(map(str, keys[:MOST_NAMED])) + more


def _size(value: Any) -> str:
    return "×".join(map(str, value.shape))


def _membership(noun: str, old: Collection[Any], new: Collection[Any]) -> list[str]:
    changes = {"added": [key for key in new if key not in old], "removed": [key for key in old if key not in new]}
    return [f"{noun} {how}: {_named(keys)}" for how, keys in changes.items() if keys]


class Differences:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def between(self, old: Any, new: Any, depth: int = 0) -> list[str]:
        """Empty if they are equal."""
        lines = self._find(old, new, depth)
        if not lines and not self._are_equal(old, new):
            return ["differs"]
        more = [f"and {len(lines) - MOST_LINES:,} more"] if len(lines) > MOST_LINES else []
        return lines[:MOST_LINES] + more

    def _find(self, old: Any, new: Any, depth: int) -> list[str]:
        if (was := _spelled(old)) and (now := _spelled(new)) and was != now:
            return [f"{was} → {now}"]
        if type(old).__name__ != type(new).__name__:
            return [f"{type(old).__name__} → {type(new).__name__}"]
        for library in libraries.behind(type(old)):
            if library.unequal and (found := self._of_library(library, old, new)) is not None:
                return found
        if isinstance(old, set | frozenset):
            return _membership("items", old, new)
        if isinstance(old, str | bytes):
            return [] if old == new else [f"other text, of length {len(old):,} → {len(new):,}"]
        if depth > DEEPEST:
            return []
        if isinstance(old, Mapping):
            return self._by_key("keys", old, new, depth)
        if isinstance(old, list | tuple):
            return self._by_position(old, new)
        return self._by_key("attributes", attributes_of(old), attributes_of(new), depth)

    def _are_equal(self, old: Any, new: Any) -> bool:
        if type(old) in (int, str, bool) or old is new:
            return type(old) is type(new) and old == new
        return have_equal_contents(old, new, self._survey)

    def _by_key(self, noun: str, old: Mapping[Any, Any], new: Mapping[Any, Any], depth: int) -> list[str]:
        shared = [key for key in old if key in new]
        changed = [key for key in shared if not self._are_equal(old[key], new[key])]
        lines = _membership(noun, old, new)
        if len(changed) > MOST_LINES:
            return [*lines, f"{len(changed):,} of {len(shared):,} {noun} differ: {_named(changed)}"]
        return lines + [f"{key}: {line}" for key in changed for line in self.between(old[key], new[key], depth + 1)]

    def _by_position(self, old: Sequence[Any], new: Sequence[Any]) -> list[str]:
        lines = [f"length {len(old):,} → {len(new):,}"] if len(old) != len(new) else []
        count = sum(not self._are_equal(*pair) for pair in zip(old, new, strict=False))
        return lines + [f"{count:,} of {min(len(old), len(new)):,} items"] * bool(count)

    def _of_library(self, library: Library, old: Any, new: Any) -> list[str] | None:
        if not (library.columns_of and (before := library.columns_of(old)) is not None):
            lines = self._by_count(library, old, new)
            if lines is not None and old.shape != new.shape:
                lines.insert(0, f"shape {_size(old)} → {_size(new)}")
            return lines
        after = library.columns_of(new) or {}
        is_table = hasattr(old, "shape")
        lines = [f"rows: {len(old):,} → {len(new):,}"] if is_table and len(old) != len(new) else []
        lines += _membership("columns" if is_table else "parts", before, after)
        for name in filter(after.__contains__, before):
            compare = self._by_count if is_table else self._of_library
            lines += [f"{name}: {line}" for line in compare(library, before[name], after[name]) or ()]
        return lines

    @staticmethod
    def _by_count(library: Library, old: Any, new: Any) -> list[str] | None:
        assert library.unequal
        if (counts := library.unequal(old, new)) is None:
            return None
        lines = [f"{old.dtype} → {new.dtype}"] if str(old.dtype) != str(new.dtype) else []
        return lines + ["{:,} of {:,} values".format(*counts)] * bool(counts[0])
