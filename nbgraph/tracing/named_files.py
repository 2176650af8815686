"""The files that a cell names, which a library may open without being seen to."""

import glob
import os
import sys
from collections.abc import Collection, Iterable

from nbgraph.resources import files
from nbgraph.resources.files import File
from nbgraph.resources.scope import Scope
from nbgraph.resources.understanding import first_unfollowed
from nbgraph.syntax.references import References
from nbgraph.tracing import file_use
from nbgraph.tracing.observation import Observation

MOST_MATCHES = 256
NO_DATA = (".ipynb", ".py", ".md")


def _path(text: str) -> str | None:
    return file_use.absolute(file_use.expanduser(text))


class NamedFiles:
    """Made before the cell runs."""

    def __init__(self, references: References | None = None, modules: Collection[str] = ()) -> None:
        self._stamps: dict[str, object] = {}
        self._families: dict[str, dict[str, object]] = {}
        """By pattern: what a computed name may stand for, or a file with its siblings of the same stem."""
        if not (references and references.paths):
            return
        if all(name.partition(".")[0] in sys.stdlib_module_names for name in modules):
            return
        paths = [path for path in map(_path, references.paths) if path]
        self._stamps = {path: files.stamp_of(path) for path in paths if "*" not in path}
        if first_unfollowed(modules, references):
            patterns = [glob.escape(each).replace("[*]", "*") for each in paths if "*" in each]
            patterns += [f"{glob.escape(os.path.splitext(each)[0])}.*" for each in self._stamps]
            self._families = {each: file_use.files_matching(each) for each in patterns[:MOST_MATCHES]}

    def __bool__(self) -> bool:
        return bool(self._stamps or self._families)

    def add_to(self, seen: Observation, scope: Scope, in_code: Iterable[str]) -> None:
        """`in_code` are the names that stand in the cell itself, rather than in its inputs."""
        # Of the paths that its inputs hold, a cell that opens one in plain sight hardly opens another unseen.
        likely = {*filter(None, map(_path, in_code))} if seen.opened or seen.written else self._stamps.keys()
        for pattern, before in self._families.items():
            now = file_use.files_matching(pattern)
            is_in_sight = not (now.keys().isdisjoint(seen.opened) and now.keys().isdisjoint(seen.written))
            is_pattern = not pattern.endswith(".*")
            is_handed_out = is_pattern and not now.keys().isdisjoint(seen.handed_out)
            if (is_pattern or not now.keys().isdisjoint(likely)) and not (is_in_sight or is_handed_out):
                self._take_family(seen, scope, before, now)
        for path, stamp in self._stamps.items():
            if path in seen.written or path in seen.opened:
                continue
            if files.stamp_of(path) != stamp:
                seen.written[path] = file_use.REPLACED
            elif path in likely and os.path.isfile(path) and not scope.has_writer(File.key(path)):
                seen.opened[path] = None

    @staticmethod
    def _take_family(seen: Observation, scope: Scope, before: dict[str, object], now: dict[str, object]) -> None:
        found = {path: stamp for path, stamp in now.items() if not path.endswith(NO_DATA)}
        if made := [path for path, stamp in found.items() if before.get(path) != stamp]:
            seen.written |= dict.fromkeys(made, file_use.REPLACED)
            return
        keys = (File.key(path) for path in found)
        seen.opened |= {key.name: None for key in keys if scope.version(key) or not scope.has_writer(key)}
