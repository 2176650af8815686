"""Environment variables, each a resource of its own."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from nbgraph.library import libraries
from nbgraph.resources.key import Key, Kind, Past, Sight, Versioned
from nbgraph.resources.secrets import secrets
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.encoding import as_text, checksum
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

OF_THE_SESSION = (
    r"JPY_|JUPYTER|IPY|VSCODE|PYDEVD|XDG_|SSH_|NBGRAPH|LOKY_|_$|(OLD)?PWD$|SHLVL$|PATH$|TERM|COLUMNS$|LINES$"
    r"|(FORCE_|NO_|CLI)COLOR|COLORTERM|(GIT_)?PAGER$|(WAYLAND_)?DISPLAY$|PYTEST_|VIRTUAL_ENV|UV"
)


@cache
def is_of_the_session(name: str) -> bool:
    """Whether it differs between a kernel and a terminal. It then counts only when the user's code asks."""
    patterns = filter(None, (OF_THE_SESSION, *(library.session_variables for library in libraries.all)))
    return re.match("|".join(patterns), name) is not None


class Environment(Versioned):
    prefix, description, module = "env", "the environment variable {}", "os"
    is_outside = feeds_plain_cells = True
    is_set_by_import = False

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self._data: dict[Any, Any] = os.environ._data  # type:ignore[attr-defined]
        self._base = dict(self._data)
        self._before_import: dict[Any, Any] = {}

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        return name == "TZ"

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

    def base(self) -> dict[str, str]:
        return {os.fsdecode(name): os.fsdecode(value) for name, value in self._base.items()}

    def digest(self, name: str) -> str:
        return self.digest_of_text(self._decode(self._base, name))

    @staticmethod
    def digest_of_text(value: str | None) -> str:
        return ABSENT if value is None else digest_of("env", value)

    def version_of(self, key: Key, value: Any, survey: Survey) -> Version:
        """Never as text: with no stream it is recomputed after a restart."""
        return Version(key.text, Saved(self.digest_of_text(value)), (), value)

    @classmethod
    def feeds_effect(cls, key: Key, past: Past, scope: Sight, folder: str) -> bool:
        return scope.version(key) is not None

    def lasting_digest(self, key: Key, scope: Sight, folder: str) -> str:
        """A token that is renewed is no new input."""
        version = scope.version(key)
        return checksum(secrets.blanked(as_text(version.value), folder)) if version and version.is_live else ABSENT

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

    def claim(self, names: Iterable[str]) -> None:
        """A local module has set these as it was imported. Unlike a library's, they are the importing cell's writes."""
        keys = map(os.environ.encodekey, names)
        self._before_import.update({key: self._data[key] for key in keys if key in self._data})

    @staticmethod
    def _decode(data: dict[Any, Any], name: str) -> str | None:
        value = data.get(os.environ.encodekey(name))
        return None if value is None else os.environ.decodevalue(value)


class EnvironmentNames(Kind):
    prefix, description = "environ", "the set of environment variables"
    is_timed = True

    def digest_in(self, key: Key, scope: Sight) -> str:
        written = {each.name for each in scope.state() if each.kind is Environment}
        inherited = (name for name in self.world[Environment].base() if not is_of_the_session(name))
        return digest_of(*sorted(written.union(inherited)))
