"""Plain cells: writers that nbgraph only watches. Large values are looked into only once a node needs them."""

import contextlib
import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from nbgraph.executors.footprint import Footprint
from nbgraph.executors.job import Job, Result
from nbgraph.executors.variables import Variables
from nbgraph.graph.options import NO_OPTIONS
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime.cell import NOTHING, Cell
from nbgraph.runtime.ledger import Ledger
from nbgraph.runtime.view import View
from nbgraph.store.trace import Trace
from nbgraph.syntax.code import Code
from nbgraph.values import changes
from nbgraph.values.digests import token
from nbgraph.values.saved import Saved
from nbgraph.values.version import DELETED, MISSING, Lost, Version
from nbgraph.values.walk import TooBig

QUICK = 128 * 1024
"""The most bytes of pickle that a plain cell waits for."""
UNSEALED = "unsealed"
COUNTS_AS_INPUT = ("file:", "stat:", "exists:", "list:", "glob:", "source:", "env:", "random:", "origin:")
FILLS_CACHES = ("pandas", "statsmodels", "networkx", "patsy", "sympy")
DRAWS = ("matplotlib", "plotly")
ONLY_SHOWS = ("get", "savefig", "show", "display", "print")


@dataclass
class Record:
    """One run of a plain cell, until what it wrote has been worked out."""

    cell: Cell
    code: Code
    names: set[str] = field(default_factory=set)
    strays: dict[str, Version] = field(default_factory=dict)
    """The versions that it used for want of one above."""
    bound: dict[str, Any] = field(default_factory=dict)
    reads: dict[str, str] = field(default_factory=dict)
    kept: dict[str, Version] = field(default_factory=dict)
    """Writes that need no sealing."""
    set_aside: dict[str, Any] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)
    """Files that a connection of its may hold, and that then change unseen."""
    volatile: str = ""
    footprint: Footprint | None = None


class PlainCells:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._site, self._namespace = ledger, ledger.site, ledger.namespace
        self._pending: list[Record] = []
        self.running: Record | None = None
        self.origin = Cell("(before nbgraph)", is_node=False)
        ledger.graph.insert(self.origin)
        self.adopt_rest()

    def adopt_rest(self) -> None:
        """Take all that no cell has written as having been there from the start."""
        self.settle()
        self.end(self.begin(self.origin, NOTHING, resumes=True, installed={}), succeeded=True)

    def begin(self, cell: Cell, code: Code, resumes: bool = False, installed: dict[str, Any] | None = None) -> Record:
        """Put in place the versions above this cell. With `resumes`, it keeps what it has written so far."""
        ledger, site = self._ledger, self._site
        record = Record(cell, code, kept=dict(cell.versions) if resumes else {})
        self._settle_before(record)
        self.adopt_foreign(code.clues.reads)
        view = View(ledger, cell, record.kept)
        inputs, clues = view.gather(code.clues)
        if any(name in code.clues.reads for name in ("_", "__", "Out")):
            record.names.update(name for name, value in self._namespace.known.items() if value is self._last_output())
        survey = site.survey()
        for name in record.names.union(inputs):
            for version in (inputs.get(name), ledger.last_version(name)):
                with contextlib.suppress(Lost):
                    if version:
                        site.on_surprise(changes.make_ready([version], site.blobs, survey))
                        self._namespace.put(name, version.value if version.digest else MISSING)
                        record.strays.update({} if version is inputs.get(name) else {name: version})
                        break
        record.names.update(inputs)
        for version in filter(None, inputs.values()):
            if version.is_quick:
                version.pin()
        # With these out of the way, whichever is there afterwards was assigned, even to the same object.
        known = self._namespace.known
        record.set_aside = {name: known[name] for name in code.binds if name in known and name not in record.names}
        for name in record.set_aside:
            self._namespace.put(name, MISSING)
        job = Job(cell.name, code, NO_OPTIONS, inputs, clues, view.version, view.state())
        if installed is None:
            installed = site.world.known
            with contextlib.suppress(Lost):
                installed = site.world.install(site.state_of(job.state))
        record.footprint = Footprint(job, site.world, survey)
        record.footprint.begin(installed, time.time_ns(), is_node=False)
        self.running = record
        return record

    def resume(self, record: Record) -> None:
        """Go on with a cell that ran nodes in its middle. It now sees the namespace as it is."""
        self.begin(record.cell, NOTHING, resumes=True, installed=self._site.world.known)

    def _last_output(self) -> Any:
        return self._namespace.values.get("_", MISSING)

    def end(self, record: Record, succeeded: bool) -> None:
        cell, code, footprint, namespace = record.cell, record.code, record.footprint, self._namespace
        assert footprint
        self.running = record.footprint = None
        footprint.end()
        record.bound = namespace.take_changes()
        for name in record.set_aside.keys() - record.bound.keys():
            namespace.put(name, record.set_aside[name])
        record.set_aside = {}
        if any(name in ("reset", "reset_selective") for name, _ in code.magics):
            # That clears the namespace, and is no step of the analysis. A node's cell brings its names back.
            namespace.dirty -= record.bound.keys()
            record.bound = {}
        unreached = () if succeeded else code.binds
        again = [name for name in cell.versions if is_variable(name) and (code.binds_anything or name in unreached)]
        for name in (*(code.surely_binds if succeeded else ()), *again):
            if name in namespace.known and name not in record.kept:
                record.bound.setdefault(name, namespace.known[name])
        footprint.take_state()
        footprint.take_unseen(namespace.values, did_something=True)
        record.kept |= footprint.writes
        if record.bound or record.kept or code.shape.changes:
            footprint.take_files()
            footprint.take_libraries((), False)
            record.volatile = footprint.seen.volatile
            record.held = {f"file:{path}{end}" for path in footprint.seen.updated for end in ("", "-wal", ".wal")}
            own = {key.partition(":")[2] for key in footprint.writes if key.startswith("file:")}
            record.reads = {
                key: digest
                for key, digest in footprint.reads.items()
                if key.startswith(COUNTS_AS_INPUT) and key.partition(":")[2] not in own
            }
        self._ledger.orphan(cell, cell.versions.keys() - record.bound.keys() - record.kept.keys())
        self._conclude_or_defer(record)

    def adopt_foreign(self, names: Any) -> None:
        """Bindings made outside any cell, as by a callback, count as edits of the plain cell that had the name."""
        if not (foreign := [name for name in names if self._namespace.is_foreign(name)]):
            return
        self.settle()
        for name, value in self._namespace.take_changes(foreign).items():
            last = self._ledger.last_version(name)
            cell = last.writer if last else self.origin
            if cell and not cell.is_node:
                reads = cell.result.trace.reads if cell.result else {}
                self._conclude(Record(cell, cell.code, bound={name: value}, reads=reads, kept=dict(cell.versions)))

    def settle(self) -> None:
        while self._pending:
            if (record := self._pending.pop(0)).cell.state != "removed":
                self._conclude(record)

    @property
    def has_unsealed_writes(self) -> bool:
        return any(record.bound for record in self._pending)

    def is_pending(self, cell: Cell) -> bool:
        return any(record.cell is cell for record in self._pending)

    def _settle_before(self, record: Record) -> None:
        """Putting off stays right only while plain cells follow one another with no node between."""
        if not self._pending:
            return
        graph, last = self._ledger.graph, self._pending[-1]
        if last.cell is record.cell and not last.bound and not last.kept:
            record.names |= self._pending.pop().names
            return self._settle_before(record)
        between = graph.order[graph.index(last.cell) : graph.index(record.cell)]
        if not between or any(cell.is_node for cell in between) or record.code.shape.changes & record.code.clues.reads:
            self.settle()
        return None

    def _conclude_or_defer(self, record: Record) -> None:
        inputs = self._inputs(record, View(self._ledger, record.cell))
        is_quick = all(version.is_quick for version in changes.owners(filter(None, inputs.values())))
        with contextlib.suppress(TooBig):
            if record.code.shape.changes & record.code.clues.reads:
                return self._conclude(record)
            if is_quick:
                return self._conclude(record, QUICK)
        self._pending.append(record)
        reads = {name: each.digest for name, each in inputs.items() if each and name not in record.strays}
        unsealed = {name: _unsealed(name, value) for name, value in record.bound.items()}
        return self._adopt(record, reads, record.kept | unsealed)

    @staticmethod
    def _inputs(record: Record, view: View) -> dict[str, Version | None]:
        return {name: record.kept.get(name) or record.strays.get(name) or view.version(name) for name in record.names}

    def _conclude(self, record: Record, limit: float = float("inf")) -> None:
        site, code = self._site, record.code
        view = View(self._ledger, record.cell, record.kept)
        inputs = {name: each for name, each in self._inputs(record, view).items() if each and each.is_live}
        variables = Variables(inputs, view.version, site.survey())
        variables.find_changes(uses=not code.shape.only_looks or bool(code.shape.changes))
        if code.shape.only_looks and not any(_counts(each, code) for each in variables.changed):
            # The user keeps the object as it is. A node that needs it gets it as it was written.
            changes.release(each for each in variables.changed if each.saved.stream is not None and not each.borrowed)
            variables.changed = []
        lineage = partial(variables.lineage, code, record.reads)
        try:
            versions = variables.write(
                record.bound, site.blobs, lineage, limit=float("inf") if variables.changed else limit
            )
        except Lost:
            versions = {name: _unsealed(name, value) for name, value in record.bound.items()}
        finally:
            variables.survey.hashes.clear()
        site.outdate(variables.released)
        for version in versions.values():
            version.lasting |= version.saved.stream is None
        variables.read_by_origin(versions, only_outside=False)
        own = record.strays.keys() | record.kept.keys()
        reads = {
            key: digest
            for key, digest in variables.reads.items()
            if key.rpartition(":")[2] not in own and key[:7] != "shares:"
        }
        only_refers = all(each.saved.frozen and each.saved.modules for each in versions.values())
        if not (only_refers and versions and not record.kept):
            held = record.held if any(each.saved.outside for each in versions.values()) else ()
            reads |= {key: digest for key, digest in record.reads.items() if key not in held}
        self._adopt(record, reads, record.kept | versions)

    def _adopt(self, record: Record, reads: dict[str, str], versions: dict[str, Version]) -> None:
        ledger, cell = self._ledger, record.cell
        ledger.set_state(cell, "stale")
        trace = Trace(reads if versions else {}, {}, volatile=record.volatile)
        ledger.adopt(cell, Result(trace, versions, []))
        is_behind = any(not parent.is_settled for parent in cell.parents)
        ledger.set_state(cell, "stale" if is_behind else "fresh")


def _unsealed(name: str, value: Any) -> Version:
    if value is MISSING:
        return Version(name, DELETED)
    version = Version(name, Saved(token(), type=UNSEALED), (), value)
    version.lasting, version.is_quick = True, False
    return version


def _counts(version: Version, code: Code) -> bool:
    """Whether a change that an expression made is a write, rather than a cache that filled as it was read."""
    calls = [called for _, called in code.shape.bare_calls]
    packages = {name.partition(".")[0] for name in version.saved.modules}
    if not packages.isdisjoint(DRAWS):
        return not all(called.startswith(ONLY_SHOWS) for called in calls) or bool(code.shape.changes)
    is_frame = version.saved.type.endswith(("DataFrame", "Series", "Index"))
    fills_caches = type(version.value).__module__.startswith(FILLS_CACHES) and not is_frame
    return bool(code.shape.changes or (calls and not fills_caches) or is_frame or not packages)
