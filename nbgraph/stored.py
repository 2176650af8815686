"""The one module of nbgraph that stored pickles name. It must never move."""

from typing import Any

from nbgraph.values.constructors import registered
from nbgraph.values.walk import load_library


def __getattr__(name: str) -> Any:
    if name not in registered:
        load_library(name.partition("_")[0])
    if name not in registered:
        raise AttributeError(f"nbgraph has no constructor `{name}`")
    return registered[name]
