"""scikit-learn: its configuration, and trees that count their searches."""

import importlib
import sys
from typing import Any

from nbgraph.library import Library
from nbgraph.resources.key import Setting
from nbgraph.values.walk import Walk

library = Library("sklearn", "_loss", is_understood=True)


@library.reduces("BinaryTree64", "BinaryTree32")
def reduce_tree(tree: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(tree)
    return maker, arguments, (*state[:7], 0, 0, 0, 0, *state[11:])  # Its counts of searches.


class Configuration(Setting):
    prefix = module = "sklearn"
    description = "scikit-learn's configuration"
    is_per_thread = True
    read_by_users = ("",)

    def get(self, name: str) -> Any:
        return sys.modules["sklearn"].get_config()

    def put(self, name: str, value: dict[str, Any]) -> None:
        importlib.import_module("sklearn").set_config(**value)
