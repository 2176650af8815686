"""Finding a node's result in the cache, and putting one there."""

import time
from collections.abc import Iterable, Mapping
from typing import Literal

from nbgraph.engine.holders import Holders
from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.freshness import OF_A_READ, changes_since
from nbgraph.notebook.notebook import Notebook
from nbgraph.notebook.scope import CellScope
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key, Versioned
from nbgraph.resources.modules import Source
from nbgraph.resources.widgets import WidgetTraits
from nbgraph.store.cache import ACCEPTED
from nbgraph.store.shelf import Found, ResultKey, Shelf
from nbgraph.syntax.options import Options
from nbgraph.tracing.context import has_strays
from nbgraph.tracing.imports import import_again
from nbgraph.tracing.trace import SLOW, Result, SlowLine, Trace, versions_of, writes_of
from nbgraph.values.version import Lost, Version
from nbgraph.workers.interrupts import abortable

Loading = Literal["all", "last", "none"]
"""Which values a hit loads at once: all, those that the namespace will show, or none."""


class Miss:
    def __init__(self) -> None:
        self.waits_for: list[Cell] = []
        """Cells to bring up to date first, since a trace may match once they are."""
        self.changes: list[Reason] = []
        """Since the latest trace that was tried."""
        self.refusal: Reason | None = None
        """Why one was not even tried, or could not be restored."""

    @property
    def reasons(self) -> list[Reason]:
        return self.changes or [*filter(None, [self.refusal])]


class Results:
    def __init__(self, shelf: Shelf, notebook: Notebook) -> None:
        self.cache, self._shelf, self.holders = shelf.cache, shelf, Holders()
        self._graph, self._live, self._workspace = notebook.graph, notebook.live, notebook.workspace
        self.own: dict[str, Cell | None] = {}
        """The keys under which this kernel has stored or restored a step, or a result with its cell."""
        self._since = time.time()

    def key(self, identity: str, inputs: Mapping[str, Version | None], scope: CellScope) -> ResultKey:
        is_kept = scope.cell.options.keep is not None
        digests = [
            (
                name,
                scope.digest(WidgetTraits.key(name)) if saved.has_widgets else "",
                saved.origin if is_kept and saved.outside else saved.digest,
            )
            for name, version in inputs.items()
            if version and (saved := version.saved).digest
        ]
        return ResultKey(self._shelf, identity, sorted(digests))

    def find(self, key: ResultKey, scope: CellScope, options: Options, loading: Loading) -> Result | Miss:
        miss = Miss()
        if options.always or options.no_store:
            return miss
        for found in self._shelf.find(key, may_fetch=loading != "none"):
            if (trace := found.trace).lines and self._is_anothers(trace, scope.cell):
                key.set_apart(scope.cell.name)
                return self.find(key, scope, options, loading)
            if refusal := self._refusal(trace, options, loading):
                miss.refusal = miss.refusal or refusal
            elif self._match(found, scope, miss) and self._shelf.fetch(found, key.here):
                if result := self._restore(trace, scope, loading, miss):
                    self.cache.note_use(found.key)
                    self.own[found.key] = scope.cell
                    return result
            elif miss.waits_for:
                break
        return miss

    def _is_anothers(self, trace: Trace, cell: Cell) -> bool:
        return not self.holders.taken_from(cell).isdisjoint(key for line in trace.lines for key in line.keys)

    def _refusal(self, trace: Trace, options: Options, loading: Loading) -> Reason | None:
        if trace.volatile and options.keep is None:
            return Reason(Why.VOLATILE, trace.volatile)
        if (unfollowed := trace.unfollowed) and loading != "none" and options.keep is None:
            return Reason(Why.ONCE_A_KERNEL, unfollowed)
        if trace.unclean:
            return Reason(Why.VOLATILE, trace.unclean)
        if has_strays() and options.keep is None and not trace.is_accepted and not _has_only_unkept_work(trace):
            return Reason(Why.VOLATILE, Reason(Why.LEAVES_THREAD))
        if trace.once and loading != "none" and (trace.once.why is not Why.ONLY_IMPORTS or trace.made < self._since):
            return Reason(Why.ONCE_A_KERNEL, trace.once)
        return None

    def _match(self, found: Found, scope: CellScope, miss: Miss) -> bool:
        """Whether all that a stored trace read is the same now."""
        trace = found.trace
        digests = {key: scope.digest(key) for key in trace.reads}
        self._shelf.remove_salt(found, digests)
        changes = changes_since(trace, scope, digests)
        if not (waits_for := scope.unsettled(trace.reads)):
            miss.changes = miss.changes or ([] if found.entry else changes)
            self._shelf.refuse(found, changes)
            return not changes
        if all(each.why in OF_A_READ and scope.source(each.subject) in waits_for for each in changes):
            miss.waits_for = waits_for
        return False

    def _restore(self, trace: Trace, scope: CellScope, loading: Loading, miss: Miss) -> Result | None:
        """Loads now what the namespace will need, so that a failure is a miss, before anything is shown."""
        versions = versions_of(trace, scope.variable)
        try:
            outputs = self._shelf.outputs_of(trace)
            if loading != "none":
                self._repeat_imports(trace, scope, versions)
                self._load_needed(versions, scope.cell, loading)
            return Result(trace, versions, outputs)
        except Lost as lost:
            miss.refusal = Reason(Why.UNRESTORABLE, lost.version.name)
        except Exception as error:
            fall_back(f"restoring `{scope.cell.name}`", error, is_ours=not isinstance(error, OSError | ImportError))
            miss.refusal = Reason(Why.DAMAGED)
        return None

    def _repeat_imports(self, trace: Trace, scope: CellScope, versions: dict[Key, Version]) -> None:
        state_keys = self._graph.state_keys
        if trace.imports or (state_keys and any(key.kind.finds_modules for key in state_keys)):
            # As the node left it, since it may have added to the search path before it imported.
            own = {key: each for key, each in versions.items() if key.kind.finds_modules}
            self._workspace.install(scope.state() | own)
            if any(map(scope.world.is_local, trace.imports)):
                self._live.reload_modules(trace.imports)
            import_again(trace.imports)
            for path in filter(None, map(scope.world.is_local, trace.imports)):
                if Source.key(path) not in trace.reads:
                    raise ImportError(f"{path} now hides the module that was imported")

    def _load_needed(self, versions: dict[Key, Version], cell: Cell, loading: Loading) -> None:
        for key, version in versions.items():
            is_shown = key.kind.is_variable and (loading == "all" or self._graph.is_last_writer(cell, key))
            if version.digest and (is_shown or issubclass(key.kind, Versioned)):
                try:
                    abortable(self._workspace.load, version)
                except Lost as lost:
                    # An input that is lost is made again by its own writer, when the time comes.
                    if lost.version.writer is None:
                        raise

    def note_steps(self, cell: Cell, lines: Iterable[SlowLine]) -> None:
        for line in lines:
            self.own.update(dict.fromkeys(line.keys))

    def forget_accepted(self, key: ResultKey) -> None:
        for stored in (key.here, key.anywhere):
            self.cache.discard(stored, ACCEPTED)

    def save(self, cell: Cell, key: ResultKey, result: Result, options: Options) -> Reason | None:
        """Why it is not stored, if it should be. A version that is not has a copy of its own, or is recomputed."""
        if options.no_store:
            return None
        trace = result.trace
        can_move = trace.fixed is not None and trace.seconds > SLOW
        anywhere = key.anywhere if can_move and not (trace.volatile and options.keep is None) else ""
        if reason := self._shelf.put(key.here, anywhere, result, cell.source.text, ACCEPTED * trace.is_accepted):
            return reason
        self.own.update(dict.fromkeys(filter(None, (key.here, anywhere)), cell))
        for version in result.versions.values():
            if version.memory and version.saved.stream is not None:
                version.memory, version.borrowed = None, False
        return None


def _has_only_unkept_work(trace: Trace) -> bool:
    """Whether running it would repeat slow work, other than waiting."""
    return any(line.not_kept and line.not_kept.why is not Why.GIVES_NOTHING for line in trace.lines)


def clean_if_as_before(result: Result, cell: Cell) -> Result:
    """What the kernel holds has made no difference, if the result equals the one that was made without it."""
    old, new = cell.result, result.trace
    if not (old and cell.has_run_this_code) or old.trace.unclean or old.outputs != result.outputs:
        return result
    writes = [{key: saved.digest for key, saved in each.writes.items()} for each in (old.trace, new)]
    has_same_reads = all(old.trace.reads.get(key, digest) == digest for key, digest in new.reads.items())
    return result._replace(trace=new._replace(unclean=None)) if has_same_reads and writes[0] == writes[1] else result


def with_old_tokens(result: Result, cell: Cell) -> Result:
    """An opaque value that is made again from the same inputs stands for the one that was lost."""
    for key, version in result.versions.items():
        if version.saved.opaque and (old := cell.versions.get(key)) and old.saved.opaque:
            version.saved, version.digest = version.saved._replace(digest=old.digest), old.digest
    return result._replace(trace=result.trace._replace(writes=writes_of(result.versions)))
