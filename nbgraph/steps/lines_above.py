"""What a step takes from the lines above it in its cell, other than through its operands."""

import ast
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from nbgraph.library import NO_LIBRARY, libraries
from nbgraph.resources.files import File
from nbgraph.steps.operands import NotKept, Operands
from nbgraph.syntax import idioms
from nbgraph.syntax.code import Code, digest_of_tree
from nbgraph.syntax.paths import Uses
from nbgraph.syntax.shape import root_name, set_by
from nbgraph.syntax.sites import Site
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.setup_calls import Found, may_set_up
from nbgraph.tracing.setup_use import setups_of
from nbgraph.values.digests import digest_of
from nbgraph.values.snapshot import Deadline

EVERY_PACKAGE = "builtins"
"""All code reads its set-up."""
PATIENCE = 0.005
"""Seconds for digesting what a line that sets up a library is handed."""


class Line(NamedTuple):
    """A simple statement, with the tests and loops that decide whether it runs."""

    statement: ast.stmt
    guards: tuple[ast.expr, ...]


class Above:
    def __init__(self, recorder: Recorder) -> None:
        self._job, self._seen, self._workspace = recorder.job, recorder.seen, recorder.workspace
        self._values = recorder.workspace.namespace.values
        self._found: dict[ast.stmt, list[Found]] = {}

    def digest(self, site: Site, count: int, files: list[str], names: Iterable[str] = ()) -> str:
        """Of the whole way to this step, the `count`th time that it is reached."""
        codes = [Code.of([each]) for each in site.above]
        codes = [*(code for code in codes[:-1] if not idioms.only_shows(code)), codes[-1]]
        read = set(names).union(*(code.references.reads for code in codes))
        inputs = sorted((name, each.digest) for name, each in self._job.inputs.items() if each and name in read)
        return digest_of([code.digest for code in codes], inputs, files, count)

    def files(self) -> list[str]:
        """A digest of each that the cell has used so far."""
        seen = self._seen.whole
        contents = (seen.world.digest(File.key(path)) for path in (*seen.opened, *seen.written))
        return sorted([*contents, *seen.checked.values()])

    def set_ups(self, site: Site, count: int) -> dict[str, str]:
        """For each package that they have set up, a digest of how."""
        found: dict[str, list[str]] = {}
        for line in _lines(site):
            if packages := self._with_patched(self._set_up_by(line.statement)):
                digest = self._digest_of_line(line) or self.digest(site, count, self.files())
                for package in packages:
                    found.setdefault(package, []).append(digest)
        for package in self._seen.whole.configured - found.keys():
            found[package] = [self.digest(site, count, self.files())]
        return {package: digest_of(digests) for package, digests in found.items()}

    def names_set(self, site: Site, package: str) -> set[str]:
        """Those of the things in this package that they have set, or that the step will."""
        found = [each for line in _lines(site) for each in self._set_up_by(line.statement)]
        found += [each for each, _ in setups_of(site.code, self._values, self._workspace.world)]
        own = {""} if package in self._seen.whole.configured else set()
        return own.union(*(each.names for each in found if each.package == package))

    def _set_up_by(self, statement: Any) -> list[Found]:
        if statement not in self._found:
            if (root := _root_of(statement)) not in self._values or not may_set_up(self._values[root]):
                return []
            found = setups_of(Code.of([statement]), self._values, self._workspace.world)
            self._found[statement] = [each for each, _ in found]
        return self._found[statement]

    def _with_patched(self, found: list[Found]) -> set[str]:
        """A package that nbgraph knows nothing of may be there to patch another."""
        packages, modules = {each.package for each in found}, self._workspace.world.modules
        are_known = all(libraries.of(name) is not NO_LIBRARY or modules.is_local(name) for name in packages)
        return packages if are_known else {*packages, EVERY_PACKAGE}

    def _digest_of_line(self, line: Line) -> str | None:
        nodes: list[Any] = [line.statement, *map(ast.Expr, line.guards)]
        operands = Operands(self._values, self._workspace.survey())
        try:
            operands.add_code(Uses(nodes), Code.of(nodes).references)
            operands.digest(Deadline(time.perf_counter() + PATIENCE))
        except NotKept:
            return None
        return None if operands.put_off else digest_of(digest_of_tree(nodes), operands.digests())


def _lines(site: Site) -> Iterator[Line]:
    """Those that may have run before it."""
    for statement in site.above[:-1]:
        yield from _within(statement, site, ())
    for line in _within(site.above[-1], site, ()):
        if site.loops or (line.statement.end_lineno or 0) <= site.nodes[0].lineno:
            yield line


def _within(node: Any, site: Site, guards: tuple[ast.expr, ...]) -> Iterator[Line]:
    if node in site.identity or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return
    if isinstance(node, ast.Expr | ast.Assign | ast.AugAssign):
        yield Line(node, guards)
        return
    deciding = () if node in site.loops else (getattr(node, field, None) for field in ("test", "iter", "subject"))
    guards = (*guards, *filter(None, deciding))
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        for each in getattr(node, field, ()):
            yield from _within(each, site, guards)


def _root_of(statement: Any) -> str | None:
    """The name that an assignment goes through, or else that a call starts from."""
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    roots = [root_name(each) for each in targets if isinstance(each, ast.Attribute | ast.Subscript)]
    if isinstance(statement.value, ast.Call):
        roots += [set_by(statement.value), root_name(statement.value)]
    return next(filter(None, roots), None)
