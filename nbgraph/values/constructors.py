"""The functions that stored pickles call, under names that stay when their code moves."""

from collections.abc import Callable
from typing import Any

from nbgraph.process import process

ENTRY_POINT = "nbgraph.stored"


class Constructors(dict[str, Any]):
    """By stored name."""


constructors = process.one(Constructors)


def constructor[T](name: str) -> Callable[[T], T]:
    """Have a function or a class pickled as `nbgraph.stored.NAME`.

    The name and the arguments are part of the store's format. The name starts with the package that it rebuilds.
    """

    def register(maker: Any) -> Any:
        maker.__module__, maker.__qualname__ = ENTRY_POINT, name
        constructors[name] = maker
        return maker

    return register
