"""State of the interpreter: the working directory, `sys.path`, warning filters and decimal's context."""

import operator
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.values.digests import digest_of


class Single:
    """A resource with one value, under the empty name."""

    default: Any = None
    description = ""

    def get(self, name: str = "") -> Any:
        raise NotImplementedError

    def put(self, name: str, value: Any) -> None:
        raise NotImplementedError

    def altered(self) -> dict[str, Any]:
        return {} if (value := self.get()) == self.default else {"": value}

    def reset(self, name: str) -> None:
        self.put(name, self.default)

    def describe(self, name: str) -> str:
        return self.description


class WorkingDirectory(Single):
    description = "the working directory"

    def __init__(self) -> None:
        self.default = os.getcwd()

    def get(self, name: str = "") -> str:
        try:
            return os.getcwd()
        except FileNotFoundError:
            return str(self.default)

    def put(self, name: str, value: str) -> None:
        os.chdir(value if os.path.isdir(value) else self.default)


class SharedList(Single):
    """A list that libraries add to as they are imported. The value is what the notebook added, at each end."""

    default: Any = ((), ())

    def __init__(self) -> None:
        self.theirs = list(self.items())
        self._before_import: list[Any] = []

    def items(self) -> list[Any]:
        raise NotImplementedError

    def get(self, name: str = "") -> tuple[tuple[Any, ...], tuple[Any, ...]]:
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
    description = "sys.path"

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
    description = "the warning filters"

    def items(self) -> list[Any]:
        return warnings.filters  # type: ignore[return-value]

    @staticmethod
    def digest(value: Any) -> str:
        """A word for each filter, so that two sets can be compared."""
        return " ".join(f"{each[0]}-{digest_of(each, end)[:16]}" for end, added in enumerate(value) for each in added)

    @staticmethod
    def only_silences_more(was: str, now: str) -> bool:
        kept = [word for word in now.split() if word in was or not word.startswith("ignore")]
        return kept == was.split() and "error" not in was

    def put(self, name: str, value: Any) -> None:
        super().put(name, value)
        warnings._filters_mutated()  # type: ignore[attr-defined]


class DecimalContext(Single):
    description = "decimal's context"
    FIELDS = ("prec", "rounding", "Emin", "Emax", "capitals", "clamp", "traps")
    _settings = operator.attrgetter(*FIELDS)

    def altered(self) -> dict[str, Any]:
        if (decimal := sys.modules.get("decimal")) is None:
            return {}
        now, default = decimal.getcontext(), decimal.DefaultContext
        return {} if self._settings(now) == self._settings(default) else {"": self.get()}

    def get(self, name: str = "") -> dict[str, Any]:
        context = sys.modules["decimal"].getcontext()
        return {field: getattr(context, field) for field in self.FIELDS} | {"traps": dict(context.traps)}

    def put(self, name: str, value: dict[str, Any] | None) -> None:
        import decimal

        decimal.setcontext(decimal.Context(**value or {}))
