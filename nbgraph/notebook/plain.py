"""Plain cells: writers that nbgraph only watches. Large values are looked into only once a node needs them."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nbgraph.library import libraries
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.live import LiveValues
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.scope import CellScope, Inputs, Overlay, ScopeOf
from nbgraph.notebook.statuses import Statuses
from nbgraph.notebook.versions import Versions
from nbgraph.reasons import Reason
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Holdings, Sharers, Variable, keyed, variables_of
from nbgraph.syntax.code import Code
from nbgraph.syntax.options import NO_OPTIONS
from nbgraph.tracing.job import Job
from nbgraph.tracing.output import Recording
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.trace import Result, Trace
from nbgraph.tracing.variable_use import VariableUse
from nbgraph.tracing.workspace import Workspace
from nbgraph.values import changes
from nbgraph.values.digests import token
from nbgraph.values.saved import Saved
from nbgraph.values.version import DELETED, MISSING, Lost, Version
from nbgraph.values.walk import TooBig

QUICK = 128 * 1024
"""The most bytes of pickle that a plain cell waits for."""
UNSEALED = "unsealed"
NOTHING = Code("")
ONLY_SHOWS = ("get", "show", "display", "print")


@dataclass
class PlainRun:
    """One run of a plain cell, until what it wrote has been worked out."""

    cell: Cell
    code: Code
    recording: Recording | None = None
    names: set[str] = field(default_factory=set)
    strays: dict[str, Version] = field(default_factory=dict)
    """The versions that it used for want of one above."""
    bound: dict[str, Any] = field(default_factory=dict)
    reads: dict[Key, str] = field(default_factory=dict)
    kept: Overlay = field(default_factory=dict)
    """Writes that need no sealing."""
    held: set[Key] = field(default_factory=set)
    """Files that a connection of its may hold, and that then change unseen."""
    volatile: Reason | None = None

    @property
    def changes_an_input(self) -> bool:
        return not self.code.shape.changes.isdisjoint(self.code.references.reads)


class PlainCells:
    def __init__(
        self,
        graph: CellGraph,
        statuses: Statuses,
        versions: Versions,
        live: LiveValues,
        workspace: Workspace,
        scope_of: ScopeOf,
    ) -> None:
        self._graph, self._statuses, self._versions, self._live = graph, statuses, versions, live
        self._workspace, self._namespace, self._scope_of = workspace, workspace.namespace, scope_of
        self._pending: list[PlainRun] = []
        self._running: tuple[PlainRun, Recorder] | None = None
        self._origin = Cell("(before nbgraph)", is_node=False)
        graph.insert(self._origin)
        self.adopt_rest()

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def adopt_rest(self) -> None:
        """Take all that no cell has written as having been there from the start."""
        self.settle()
        self._begin(PlainRun(self._origin, NOTHING, kept=dict(self._origin.versions)), state={})
        self.end(succeeded=True)

    def begin(self, cell: Cell, recording: Recording | None = None) -> None:
        """Put in place the versions above this cell, and watch it."""
        self._begin(PlainRun(cell, cell.code, recording))

    def resume(self, run: PlainRun) -> None:
        """Go on with a cell that ran nodes in its middle. It now sees the namespace as it is."""
        self._begin(
            PlainRun(run.cell, NOTHING, run.recording, kept=dict(run.cell.versions)), self._workspace.world.known
        )

    def _begin(self, run: PlainRun, state: dict[Key, Any] | None = None) -> None:
        reads = run.code.references.reads
        self._settle_before(run)
        self.adopt_foreign(reads)
        scope = self._scope_of(run.cell, run.kept)
        above, references = scope.gather(run.code.references)
        run.names.update(above)
        if not reads.isdisjoint(("_", "__", "Out")):
            shown = self._namespace.values.get("_", MISSING)
            run.names.update(name for name, value in self._namespace.known.items() if value is shown)
        inputs = {name: self._at_hand(name, above.get(name)) for name in run.names}
        run.strays = {name: each for name, each in inputs.items() if each and each is not above.get(name)}
        job = Job(run.cell.name, run.code, NO_OPTIONS, inputs, references, scope, scope.state(), is_plain=True)
        recorder = Recorder(job, self._workspace, run.recording)
        recorder.put_in_place(self._statuses.doubt_readers, state)
        recorder.start()
        self._running = run, recorder

    def _at_hand(self, name: str, above: Version | None) -> Version | None:
        """The version above or, as in a plain kernel, whichever there is."""
        for version in filter(None, (above, self._graph.last_version(Variable.key(name)))):
            with contextlib.suppress(Lost):
                self._workspace.load(version)
                return version
        return None

    def end(self, succeeded: bool) -> PlainRun | None:
        """Of the one that is running, if any."""
        if self._running is None:
            return None
        (run, recorder), self._running = self._running, None
        recorder.stop()
        self._take_bound(run, recorder.take_bound(succeeded), succeeded)
        self._take_resources(run, recorder)
        self._live.orphan(run.cell, run.cell.versions.keys() - keyed(run.bound).keys() - run.kept.keys())
        self._conclude_or_defer(run)
        return run

    def _take_bound(self, run: PlainRun, bound: dict[str, Any], succeeded: bool) -> None:
        code, known = run.code, self._namespace.known
        if any(name in ("reset", "reset_selective") for name, _ in code.magics):
            # That clears the namespace, and is no step of the analysis. A node's cell brings its names back.
            self._namespace.dirty -= bound.keys()
        else:
            run.bound = bound
        unreached = () if succeeded else code.binds
        again = [name for name in variables_of(run.cell.versions) if code.binds_anything or name in unreached]
        for name in (*(code.surely_binds if succeeded else ()), *again):
            if name in known and Variable.key(name) not in run.kept:
                run.bound.setdefault(name, known[name])

    def _take_resources(self, run: PlainRun, recorder: Recorder) -> None:
        (use := recorder.resources).take_state()
        recorder.setups.find(use.behind, run.bound)
        use.take_setups(recorder.setups, {})
        run.kept |= use.writes
        if run.bound or run.kept or run.code.shape.changes:
            use.take_files()
            use.take_libraries((), False)
            run.volatile, run.held = use.seen.volatile, use.held_files
            own = {key.name for key in use.writes if key.kind.is_on_disk}
            run.reads = {
                key: was for key, was in use.reads.items() if key.kind.feeds_plain_cells and key.name not in own
            }

    def adopt_foreign(self, names: Iterable[str]) -> None:
        """Bindings made outside any cell, as by a callback, count as edits of the plain cell that had the name."""
        if not (foreign := [name for name in names if self._namespace.is_foreign(name)]):
            return
        self.settle()
        for name, value in self._namespace.take_changes(foreign).items():
            last = self._graph.last_version(Variable.key(name))
            cell = writer_of(last) if last else self._origin
            if cell and not cell.is_node:
                reads = cell.result.trace.reads if cell.result else {}
                self._conclude(PlainRun(cell, cell.code, bound={name: value}, reads=reads, kept=dict(cell.versions)))

    def settle(self) -> None:
        while self._pending:
            if (run := self._pending.pop(0)).cell.state != "removed":
                self._conclude(run)

    @property
    def has_unsealed_writes(self) -> bool:
        return any(run.bound for run in self._pending)

    def is_pending(self, cell: Cell) -> bool:
        return any(run.cell is cell for run in self._pending)

    def _settle_before(self, run: PlainRun) -> None:
        """Putting off stays right only while plain cells follow one another with no node between."""
        pending, graph = self._pending, self._graph
        while pending and pending[-1].cell is run.cell and not (pending[-1].bound or pending[-1].kept):
            run.names |= pending.pop().names
        if pending:
            between = graph.order[graph.index(pending[-1].cell) : graph.index(run.cell)]
            if not between or any(cell.is_node for cell in between) or run.changes_an_input:
                self.settle()

    def _conclude_or_defer(self, run: PlainRun) -> None:
        inputs = self._inputs(run, self._scope_of(run.cell, run.kept))
        if run.changes_an_input:
            return self._conclude(run)
        if all(version.is_quick for version in changes.owners(filter(None, inputs.values()))):
            with contextlib.suppress(TooBig):
                return self._conclude(run, QUICK)
        self._pending.append(run)
        reads = {name: each.digest for name, each in inputs.items() if each and name not in run.strays}
        return self._adopt(run, keyed(reads), _unsealed(run.bound))

    @staticmethod
    def _inputs(run: PlainRun, scope: CellScope) -> Inputs:
        kept = variables_of(run.kept)
        return {name: kept.get(name) or run.strays.get(name) or scope.variable(name) for name in run.names}

    def _conclude(self, run: PlainRun, limit: float = float("inf")) -> None:
        code, scope = run.code, self._scope_of(run.cell, run.kept)
        inputs = {name: each for name, each in self._inputs(run, scope).items() if each and each.is_live}
        use = VariableUse(inputs, scope, self._workspace.survey())
        mentions = scope.gather(code.references)[1].mentions
        use.find_changes(code, mentions, uses=not code.shape.only_looks or bool(code.shape.changes), draws=False)
        if code.shape.only_looks and not any(_is_a_write(each, code) for each in use.changed):
            # The user keeps the object as it is. A node that needs it gets it as it was written.
            changes.release(each for each in use.changed if each.can_be_restored and not each.borrowed)
            use.changed = []
        written = self._seal(run, use, float("inf") if use.changed else limit)
        self._adopt(run, self._reads(run, use, written), written)

    def _seal(self, run: PlainRun, use: VariableUse, limit: float) -> dict[str, Version]:
        try:
            lineage = partial(use.lineage, run.code, run.reads)
            written = use.write(run.bound, self._workspace.read_blob, lineage, limit=limit)
        except Lost:
            written = _unsealed(run.bound)
        finally:
            use.survey.hashes.clear()
        self._workspace.outdate(use.released)
        for version in written.values():
            version.lasting |= version.saved.stream is None
        return written

    @staticmethod
    def _reads(run: PlainRun, use: VariableUse, written: dict[str, Version]) -> dict[Key, str]:
        use.read_by_origin(written, only_outside=False)
        own = run.strays.keys() | variables_of(run.kept).keys()
        reads = {
            key: digest
            for key, digest in use.reads.items()
            if key.name not in own and key.kind not in (Sharers, Holdings)
        }
        only_imports = all(each.saved.frozen and each.saved.modules for each in written.values())
        if only_imports and written and not run.kept:
            return reads
        held = run.held if any(each.saved.outside for each in written.values()) else ()
        return reads | {key: digest for key, digest in run.reads.items() if key not in held}

    def _adopt(self, run: PlainRun, reads: dict[Key, str], written: dict[str, Version]) -> None:
        cell, versions = run.cell, run.kept | keyed(written)
        self._statuses.begin_commit(cell)
        self._versions.adopt(cell, Result(Trace(reads if versions else {}, {}, volatile=run.volatile), versions, []))
        is_behind = any(not parent.is_settled for parent in cell.parents)
        self._statuses.set(cell, "stale" if is_behind else "fresh")


def _unsealed(bound: dict[str, Any]) -> dict[str, Version]:
    versions = {name: Version(name, DELETED) for name in bound}
    for name, value in bound.items():
        if value is not MISSING:
            versions[name] = version = Version(name, Saved(token(), type=UNSEALED), (), value)
            version.lasting, version.is_quick = True, False
    return versions


def _is_a_write(version: Version, code: Code) -> bool:
    """Whether a change that an expression made is one, rather than a cache that filled as it was read."""
    calls, words = [called for _, called in code.shape.bare_calls], libraries.words
    if code.shape.changes or not version.saved.modules:
        return True
    if any(libraries.of(module).is_drawn_on for module in version.saved.modules):
        return not all(called.startswith(ONLY_SHOWS) or called in words.exports for called in calls)
    is_table = version.saved.type.endswith(tuple(words.tables))
    return is_table or bool(calls and not libraries.of(type(version.value).__module__).fills_caches)
