"""Environment variables, each a resource of its own."""

import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.resources import credentials
from nbgraph.resources.observation import Observation, asked_by_user
from nbgraph.resources.patches import Patches
from nbgraph.values.digests import ABSENT, digest_of

OF_THE_SESSION = re.compile(
    r"JPY_|JUPYTER|IPY|VSCODE|PYDEVD|MPL|XDG_|SSH_|NBGRAPH|LOKY_|_$|(OLD)?PWD$|SHLVL$|PATH$|TERM|COLUMNS$|LINES$"
    r"|(FORCE_|NO_|CLI)COLOR|COLORTERM|(GIT_)?PAGER$|(WAYLAND_)?DISPLAY$|PYTEST_|VIRTUAL_ENV|UV"
)
"""Variables that differ between a kernel and a terminal. They count only when the user's code asks."""


class Environment:
    def __init__(self, patches: Patches) -> None:
        self._data: dict[Any, Any] = os.environ._data  # type:ignore[attr-defined]
        self._base = dict(self._data)
        self._before_import: dict[Any, Any] = {}
        for name, value in os.environ.items():
            credentials.in_variable(name, value, is_in_hand=False)
        patches.spy(os._Environ, "__getitem__", self._read)
        patches.spy(os._Environ, "__iter__", self._list)
        patches.spy(os._Environ, "__setitem__", self._assign)
        patches.spy(os._Environ, "__delitem__", self._assign)

    def _read(self, seen: Observation, args: tuple[Any, ...], _: object) -> None:
        if isinstance(args[1], str | bytes) and f"env:{(name := os.fsdecode(args[1]))}" not in seen.state:
            credentials.in_variable(name, self.get(name), is_in_hand=True)
            if not OF_THE_SESSION.match(name) or asked_by_user():
                seen.read_state(f"env:{name}")

    @staticmethod
    def _list(seen: Observation, *_: object) -> None:
        if asked_by_user():
            seen.state.add("environ:")

    def names_digest(self, written: Collection[str]) -> str:
        """`written` holds the keys of all the state that cells above have written."""
        names = {key[4:] for key in written if key.startswith("env:")}
        return digest_of(*sorted(names.union(name for name in self.base() if not OF_THE_SESSION.match(name))))

    def _assign(self, seen: Observation, args: tuple[Any, ...], _: object) -> None:
        if args[0] is os.environ and all(isinstance(arg, str) for arg in args[1:]):
            credentials.in_variable(args[1], args[2] if args[2:] else None, is_in_hand=True)
            if asked_by_user():
                seen.assign_state(f"env:{args[1]}")

    def altered(self) -> dict[str, Any]:
        if self._data == self._base:
            return {}
        names = (os.environ.decodekey(key) for key, _ in self._data.items() ^ self._base.items())
        return {name: self.get(name) for name in names if not name.startswith("PYTEST_")}

    def get(self, name: str) -> str | None:
        return self._decode(self._data, name)

    def put(self, name: str, value: str | None) -> None:
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
        if name == "TZ" and hasattr(time, "tzset"):
            time.tzset()

    def reset(self, name: str) -> None:
        self.put(name, self._decode(self._base, name))

    def describe(self, name: str) -> str:
        return f"the environment variable {name}"

    def base(self) -> dict[str, str]:
        return {os.fsdecode(name): os.fsdecode(value) for name, value in self._base.items()}

    def base_digest(self, name: str) -> str:
        return self.digest(self._decode(self._base, name))

    @staticmethod
    def digest(value: str | None) -> str:
        return ABSENT if value is None else digest_of("env", value)

    @contextmanager
    def inherited(self) -> Iterator[None]:
        """Take the variables as they now are for the base."""
        base, self._base = self._base, dict(self._data)
        try:
            yield
        finally:
            self._base = base

    def before_import(self) -> None:
        self._before_import = dict(self._data)

    def after_import(self) -> None:
        self._base.update(self._data.items() - self._before_import.items())

    @staticmethod
    def _decode(data: dict[Any, Any], name: str) -> str | None:
        value = data.get(os.environ.encodekey(name))
        return None if value is None else os.environ.decodevalue(value)
