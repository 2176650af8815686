"""What a failed or interrupted node left: working on it for one run, and accepting it for good."""

from collections.abc import Iterable

from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Stop
from nbgraph.errors import NBGraphError
from nbgraph.notebook.cell import Cell, Status
from nbgraph.notebook.freshness import changes_since_partial
from nbgraph.notebook.scope import CellScope
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.setups import Setup
from nbgraph.tracing.trace import Result, writes_of


class NothingToAccept(NBGraphError):
    pass


class Loans:
    """For the cell that the user runs, a partial result counts as its node's. Nothing that comes of that is fresh."""

    def __init__(self, engine: Engine, provisional: set[Cell]) -> None:
        self._statuses, self._versions, self._provisional = (
            engine.notebook.statuses,
            engine.notebook.versions,
            provisional,
        )
        self._lent: dict[Cell, Status] = {}
        self._lenders: dict[Cell, Cell] = {}
        """For each cell that rests on a partial result, whose that is."""

    def __bool__(self) -> bool:
        return bool(self._lent)

    def lend(self, cell: Cell) -> None:
        assert cell.partial
        self._lent[cell], self._lenders[cell] = cell.partial.status, cell
        self._statuses.set(cell, "fresh")
        self._statuses.changed.discard(cell.name)

    def lender(self, scope: CellScope, reads: Iterable[Key]) -> Cell | None:
        """Whose partial result a cell that reads these rests on, if anyone's."""
        if not self._lent:
            return None
        sources = (*scope.cell.parents, *filter(None, map(scope.source, reads)))
        if lender := next(filter(None, map(self._lenders.get, sources)), None):
            self._lenders[scope.cell] = lender
        return lender

    def check(self, scope: CellScope, reads: Iterable[Key]) -> None:
        """Raises `Stop` if the cell needs more than was left, or must not act on it."""
        cell, reads = scope.cell, list(reads)
        if (lender := self.lender(scope, reads)) is None:
            return
        options, nodes = cell.options, scope.graph.nodes
        comes_after = any(nodes.get(name) in self._lenders for name in options.after)
        lacks = any(scope.source(key) in self._lent and scope.version(key) is None for key in reads)
        if options.effect or options.approve or comes_after or lacks:
            if (status := self._lent[lender]).state == "failed":
                raise Stop("blocked", Reason(Why.BEHIND_FAILED, lender.label, status.reason), cause=lender)
            raise Stop("blocked", Reason(Why.BEHIND_INTERRUPTED, lender.label, lender.name), cause=lender)

    def note_result(self, scope: CellScope, result: Result) -> None:
        if lender := self.lender(scope, result.trace.reads):
            self._provisional.add(scope.cell)
            scope.cell.record(note=Reason(Why.ON_PARTIAL, lender.name))

    def end(self) -> None:
        blocked = {cell: cell.status for cell in self._lenders if cell.status.cause in self._lent}
        for cell in self._lent:
            self._statuses.doubt_children(cell)
        for cell in self._provisional & self._lenders.keys():
            self._versions.reopen(cell)
        for cell, status in (blocked | self._lent).items():
            if cell.partial or cell in blocked:
                self._statuses.set(cell, *status)
        self._lent.clear()


def accept(engine: Engine, cell: Cell) -> None:
    scope, result = engine.notebook.scope(cell), cell.result
    if not (cell.partial and result):
        raise NothingToAccept(
            f"`{cell.name}` is {cell.state}, and has left nothing to accept. Only a node without control flow does, "
            "when it fails or is interrupted in this kernel."
        )
    behind = [Reason(Why.BEHIND_STALE, each.label) for each in cell.parents if not each.is_settled]
    for change in behind or changes_since_partial(scope):
        raise NothingToAccept(f"What `{cell.name}` left is out of date, since {change}. Run its cell again.")
    key, own = cell.partial.key, {key: result.versions[key] for key in result.trace.writes}
    trace = result.trace._replace(volatile=None, once=None, unfollowed=None, notes=(Reason(Why.ACCEPTED),))
    engine.notebook.versions.commit(cell, accepted := Result(trace, own, result.outputs))
    engine.notebook.statuses.set(cell, "fresh")
    cell.record(error=None, cached=False, unstored=None, why=(), seconds=trace.seconds)
    if key:
        engine.save(cell, key, _restorable(accepted), cell.options)
        engine.history.note(cell, key.here)


def _restorable(result: Result) -> Result:
    """Without the open files and progress bars that it was in the middle of, which would have it run again."""
    reads, versions = result.trace.reads, {}
    for key, version in result.versions.items():
        is_lost = any(each.saved.stream is None and each.digest for each in version.owners())
        is_new = key.kind.is_variable and not reads.get(key)
        if key.kind is not Setup and not (is_lost and (is_new or version.saved.outside)):
            versions[key] = version
    left_out = ", ".join(map(str, sorted(result.versions.keys() - versions.keys(), key=repr)))
    notes = (Reason(Why.ACCEPTED_WITHOUT, left_out),) if left_out else result.trace.notes
    return Result(result.trace._replace(writes=writes_of(versions), notes=notes), versions, result.outputs)
