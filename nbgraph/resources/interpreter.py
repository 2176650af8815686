"""State of the interpreter: the working directory, `sys.path`, the warning filters and the hash seed."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.resources.key import Key, Kind, Past, Setting, Sight
from nbgraph.resources.setups import Setup
from nbgraph.values.digests import digest_of


class WorkingDirectory(Setting):
    prefix, description, module = "cwd", "the working directory", "os"
    finds_modules, is_set_by_import = True, False

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        return True

    def get(self, name: str) -> str:
        try:
            return os.getcwd()
        except FileNotFoundError:
            return str(self.default)

    def put(self, name: str, value: str) -> None:
        os.chdir(value if os.path.isdir(value) else self.default)


class SharedList(Setting):
    """A list that libraries add to as they are imported. The value is what the notebook added, at each end."""

    is_set_by_import = False

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.theirs = list(self.items())
        self._before_import: list[Any] = []

    def items(self) -> list[Any]:
        raise NotImplementedError

    def get(self, name: str) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        items = self.items()
        if items == self.theirs:
            return (), ()
        last = max((index for index, item in enumerate(items) if item in self.theirs), default=len(items))
        return tuple(item for item in items[:last] if item not in self.theirs), tuple(items[last + 1 :])

    def put(self, name: str, value: Any) -> None:
        self.items()[:] = [*value[0], *self.theirs, *value[1]]

    def before_import(self) -> None:
        self._before_import = list(self.items())

    def after_import(self) -> None:
        if (items := self.items()) != self._before_import:
            self.theirs = [item for item in items if item in self.theirs or item not in self._before_import]


class SearchPath(SharedList):
    prefix, description, module = "path", "sys.path", "sys"
    finds_modules = True

    def items(self) -> list[Any]:
        return sys.path

    @contextmanager
    def including(self, folder: str) -> Iterator[None]:
        """A kernel finds modules beside its notebook."""
        theirs = self.theirs
        self.theirs = [folder, *theirs]
        self.reset("")
        try:
            yield
        finally:
            self.theirs = theirs
            self.reset("")


class WarningFilters(SharedList):
    prefix, description, module = "warnings", "the warning filters", "warnings"
    is_public = True

    def items(self) -> list[Any]:
        return warnings.filters  # type: ignore[return-value]

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        return True

    def digest_of_value(self, value: Any, usual: str) -> str:
        """A word for each filter, so that two sets can be compared."""
        return " ".join(f"{each[0]}-{digest_of(each, end)[:16]}" for end, added in enumerate(value) for each in added)

    @classmethod
    def excuses(cls, key: Key, now: str, past: Past, scope: Sight) -> bool:
        """Ignoring more warnings makes no difference to a node that showed none."""
        if past.warned or key in past.writes or Setup.key(cls.module) in past.reads:
            return False
        was = past.reads.get(key, "")
        kept = [word for word in now.split() if word in was or not word.startswith("ignore")]
        return kept == was.split() and "error" not in was

    def put(self, name: str, value: Any) -> None:
        super().put(name, value)
        warnings._filters_mutated()  # type: ignore[attr-defined]


class HashSeed(Kind):
    """Read by code that makes an order out of a set. Another kernel's will do until this one has to make an order."""

    prefix, description = "hash", "the order of sets"
    is_public = is_by_chance = True
    OWN = str(hash("nbgraph"))

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.in_use = ""

    def digest(self, name: str) -> str:
        return self.in_use

    @classmethod
    def excuses(cls, key: Key, now: str, past: Past, scope: Sight) -> bool:
        return not now

    def adopt(self, digest: str) -> None:
        self.in_use = self.in_use or digest

    def use_own(self) -> bool:
        """Whether another was in use."""
        was, self.in_use = self.in_use, self.OWN
        return was not in ("", self.OWN)
