"""How a cell stands, as far as that can be told without running anything."""

from nbgraph.errors import AmbiguousName, suggestion
from nbgraph.notebook.cell import STUCK, Cell
from nbgraph.notebook.freshness import changes_in, changes_since_partial
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.scope import CellScope, ScopeOf
from nbgraph.notebook.statuses import Statuses
from nbgraph.notebook.versions import Versions, relinked
from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import Variable


class Assessment:
    def __init__(self, graph: CellGraph, statuses: Statuses, versions: Versions, scope_of: ScopeOf) -> None:
        self._graph, self._statuses, self._versions, self._scope_of = graph, statuses, versions, scope_of

    def obstacle(self, cell: Cell) -> Reason | None:
        """Why this node cannot even be looked at, if it cannot."""
        for name in self._graph.missing(cell) if cell.options.deps or cell.options.after else ():
            hint = suggestion(name, self._graph.nodes)
            return Reason(Why.UNDEFINED_DEP, name, f".{hint}".rstrip("."))
        return cell.source.problem

    def skip_reason(self, cell: Cell) -> Reason | None:
        """Why the skipped cells above take this one with them, if they do."""
        if not any(parent.skipped for parent in cell.parents):
            return None
        options, graph = cell.options, self._graph
        deps = graph.deps(cell)
        needed = [] if options.merge and not all(dep.skipped for dep in deps) else deps
        for dep in (*needed, *filter(None, map(graph.node, options.after))):
            if dep.skipped:
                return Reason(Why.DEP_SKIPPED, dep.name)
        for name in sorted(cell.references.reads):
            if (consulted := graph.consulted(cell, Variable.key(name))) and consulted[-1].skipped:
                return Reason(Why.SOURCE_SKIPPED, consulted[0].name, name)
        return None

    def confirm(self, scope: CellScope) -> None:
        """Nothing that the cell's result depends on has changed."""
        cell, result = scope.cell, scope.cell.result
        assert result
        if cell.skipped:
            return self._statuses.set(cell, "skipped", result.trace.notes[0])
        versions = relinked(result.versions, scope.variable)
        if versions or len(cell.writes) != len(result.versions):
            self._versions.adopt(cell, result._replace(versions=versions or result.versions))
        return self._statuses.set(cell, "fresh")

    def judge_plain(self, cell: Cell) -> None:
        if changes := changes_in(scope := self._scope_of(cell)):
            self._statuses.set(cell, "blocked", Reason(Why.PLAIN_OUT_OF_DATE, changes[0]))
        else:
            self.confirm(scope)

    def has_changes(self, cell: Cell) -> bool:
        try:
            return bool(changes_in(self._scope_of(cell)))
        except AmbiguousName:
            return True

    def assess_all(self) -> None:
        """Clear the doubt over each cell that needs no run, and give the others their reason."""
        if self._statuses.is_running:
            return
        pending = sorted(self._statuses.unsettled, key=lambda cell: -cell.position)
        met: set[Cell] = set()
        while pending:
            cell = pending[-1]
            if cell not in met:
                met.add(cell)
                pending += [parent for parent in cell.parents if parent not in met and not parent.is_settled]
            elif pending.pop().state in ("stale", "blocked"):
                try:
                    self._assess(cell)
                except AmbiguousName as error:
                    self._statuses.set(cell, "stale", Reason(Why.QUOTED, str(error).partition("\n")[0]))

    def _assess(self, cell: Cell) -> None:
        statuses, status, scope = self._statuses, cell.status, self._scope_of(cell)
        behind = [parent for parent in cell.parents if not parent.is_settled]
        stuck = [parent for parent in behind if parent.state in STUCK]
        if obstacle := self.obstacle(cell):
            statuses.set(cell, "stale" if obstacle is cell.source.problem else "blocked", obstacle)
        elif stuck or (behind and cell.has_run_this_code):
            statuses.hold_behind(cell, (stuck or behind)[0])
        elif not cell.is_node:
            self.judge_plain(cell)
        elif status.state == "blocked" and status.cause is None:
            return
        elif cell.partial and not changes_since_partial(scope):
            statuses.set(cell, *cell.partial.status)
        elif changes := changes_in(scope):
            if status.cause or not status.was_stopped or (cell.partial and not status.hold):
                statuses.set(cell, "stale", changes[0])
        elif not self.skip_reason(cell):
            self.confirm(scope)
