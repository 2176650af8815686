"""Walking any graph."""

from collections.abc import Callable, Iterable, Iterator


def reach[T](starts: Iterable[T], step: Callable[[T], Iterable[T]]) -> Iterator[T]:
    """Each of these vertices, and each that `step` leads to from them, once."""
    pending = list(dict.fromkeys(starts))
    seen = set(pending)
    while pending:
        vertex = pending.pop()
        yield vertex
        for other in step(vertex):
            if other not in seen:
                seen.add(other)
                pending.append(other)
