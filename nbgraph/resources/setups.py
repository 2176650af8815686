"""A library's hidden state. It cannot be stored, so the cells that set it up run in each kernel."""

from typing import Any

from nbgraph.library import libraries
from nbgraph.resources.key import Kind

IPYTHON = "%"
"""In the place of a package, for magics that change how values are shown."""


class Setup(Kind):
    """Its name is a package's."""

    prefix = "setup"
    is_state = True

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.applied: dict[str, str] = {}
        """For each package that cells have set up, the digest of the set-up now in force."""

    @classmethod
    def describe(cls, name: str) -> str:
        return f"the set-up of {'IPython' if name == IPYTHON else name}"

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        return name == "builtins"

    @staticmethod
    def can_clear(package: str) -> bool:
        return libraries.of(package).clear_setup is not None

    def clear(self, package: str) -> None:
        """So that the cells above can set it again."""
        if clear := libraries.of(package).clear_setup:
            clear()
        self.applied.pop(package, None)
