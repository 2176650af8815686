"""The one module of nbgraph that stored pickles name. It must never move."""

from typing import Any

from nbgraph.library import libraries
from nbgraph.values import rebuild  # noqa: F401  (it registers Python's own constructors)
from nbgraph.values.constructors import constructors


def __getattr__(name: str) -> Any:
    if name.startswith("__") or not (name in constructors or (libraries.all and name in constructors)):
        raise AttributeError(f"nbgraph has no constructor `{name}`")
    return constructors[name]
