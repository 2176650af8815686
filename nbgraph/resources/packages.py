"""Installed packages, by their version and the versions of all that they require."""

import os
import re
import sys
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from nbgraph.resources.files import stamp_of
from nbgraph.resources.installation import SITES
from nbgraph.resources.key import Checked
from nbgraph.traversal import reach
from nbgraph.values.digests import ABSENT, digest_bytes, digest_of

REQUIREMENT = re.compile(r"(?m)^Requires-Dist: *([\w.-]+)(?!.*\bextra *==).*$")


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


class Installed:
    """The distributions in some folders. `importlib.metadata` takes a hundred times as long to say this."""

    def __init__(self, folders: tuple[str, ...]) -> None:
        self.infos: dict[str, Path] = {}
        self.entries: dict[str, str] = {}
        for folder in reversed(folders):
            for entry in os.listdir(folder):
                if entry.endswith((".dist-info", ".egg-info")):
                    self.infos[_normal(entry.rpartition(".")[0].partition("-")[0])] = Path(folder, entry)
                else:
                    self.entries[entry.partition(".")[0]] = os.path.join(folder, entry)
        self.requirements = cache(self._requirements)
        self._records = cache(lambda name: _text(self.infos[name] / "RECORD"))

    def digest(self, package: str) -> str:
        if package not in self.entries:
            return ABSENT
        names = self._providers(package)
        if not names:
            return digest_of(stamp_of(self.entries[package]))
        own, names = set(names), self._with_requirements(names)
        # One that came from a repository or a folder can change and keep its version.
        built = (name for name in names if name in own or (self.infos[name] / "direct_url.json").exists())
        return digest_of(*sorted(self.infos[name].name for name in names), *map(self._contents, sorted(built)))

    def distributions(self, package: str) -> list[str]:
        """As `name-version`."""
        return [self.infos[name].stem for name in self._with_requirements(self._providers(package))]

    def _with_requirements(self, names: list[str]) -> list[str]:
        return list(reach(names, lambda name: filter(self.infos.__contains__, self.requirements(name))))

    def _contents(self, name: str) -> str:
        """Scripts, bytecode and the installer's own notes differ from one installation of the same files to another."""
        lines = self._records(name).split("\n")
        files = (line for line in lines if not (line.startswith(("../", self.infos[name].name)) or ".pyc," in line))
        return digest_bytes("\n".join(sorted(files)).encode())

    def _providers(self, package: str) -> list[str]:
        if _normal(package) in self.infos:
            return [_normal(package)]
        starts = (f"\n{package}/", f"\n{package}.")
        for named_otherwise in (True, False):
            names = (name for name in self.infos if (name not in self.entries) == named_otherwise)
            if found := [name for name in names if any(start in self._records(name) for start in starts)]:
                return found
        return []

    def _requirements(self, name: str) -> list[str]:
        return [_normal(each) for each in REQUIREMENT.findall(_text(self.infos[name] / "METADATA"))]


def _text(path: Path) -> str:
    return "\n" + path.read_text("utf-8", "replace") if path.is_file() else ""


@lru_cache(1)
def _installed_at(stamps: tuple[tuple[str, object], ...]) -> Installed:
    return Installed(tuple(folder for folder, stamp in stamps if stamp))


def _installed() -> Installed:
    others = (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    return _installed_at(tuple((folder, stamp_of(folder)) for folder in (*others, *SITES)))


class Package(Checked):
    prefix, description = "package", "the installed package {}"
    is_public, feeds_plain_cells = True, False

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self._loaded: dict[str, str] = {}

    @classmethod
    def is_polled(cls, digest: str) -> bool:
        """Only one that was missing can change under a kernel."""
        return not digest

    def digest(self, name: str) -> str:
        if name in self._loaded:
            return self._loaded[name]
        digest = _installed().digest(name)
        if name in sys.modules:
            # What is loaded stays in use, whatever is installed later.
            self._loaded[name] = digest
        return digest

    def distributions(self, name: str) -> list[str]:
        return _installed().distributions(name)
