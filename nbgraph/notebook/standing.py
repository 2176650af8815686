"""Cells that stand in the notebook and have not run as they read, and the results below that they put in doubt.

Those results stay valid in the kernel, and are only shown as stale: most such cells turn out to change nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

from nbgraph.errors import AmbiguousName
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.conflicts import may_set_state, names_sharing
from nbgraph.notebook.live import LiveValues
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.scope import ScopeOf
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import RandomState
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Variable
from nbgraph.syntax import idioms
from nbgraph.syntax.code import Code


class Unrun(NamedTuple):
    label: str
    below: Cell
    """The first cell under it that the kernel knows."""
    writes: frozenset[Key]
    """What it is sure to give another value, unless edges say that already."""
    risky: Code | None


class Standing:
    def __init__(self, graph: CellGraph, live: LiveValues, scope_of: ScopeOf) -> None:
        self._graph, self._live, self._scope_of = graph, live, scope_of

    def doubts(self, unrun: list[Unrun]) -> dict[Cell, Reason]:
        """The settled cells whose result may not be that of a clean run, each with why."""
        found: dict[Cell, Reason] = {}
        # A node does not see what a deleted cell has left, but a plain cell does.
        for cell in self._graph.order if self._live.orphans else ():
            for name in () if cell.is_node else cell.code.references.reads.intersection(self._live.orphans):
                if not self._graph.nearest_above(cell, Variable.key(name)):
                    found[cell] = Reason(Why.MAKER_GONE, name)
        for each in unrun:
            for cell, what in self._reached(each):
                found.setdefault(cell, Reason(Why.UNRUN_ABOVE, each.label, what))
        pending = list(found)
        for cell in pending:
            below = [child for child in cell.children if child not in found]
            found |= dict.fromkeys(below, found[cell])
            pending += below
        return {cell: reason for cell, reason in found.items() if cell.is_settled}

    def _reached(self, unrun: Unrun) -> Iterator[tuple[Cell, str]]:
        graph, top, keys = self._graph, unrun.below.position, set(unrun.writes)
        if code := unrun.risky:
            scope = self._scope_of(unrun.below)
            try:
                inputs, references = scope.gather(code.references)
            except AmbiguousName:
                inputs, references = {}, code.references
            used = filter(None, map(scope.variable, references.stores.union(inputs)))
            changeable = names_sharing(version for version in used if not version.saved.frozen)
            keys |= set(map(Variable.key, changeable | references.stores))
            keys |= {key for key in graph.state_keys if key.kind is RandomState and idioms.draws(references)}
            sets_state = may_set_state(code, inputs, references)
            for cell in graph.order[graph.index(unrun.below) :] if sets_state or references.paths else ():
                if sets_state or not references.paths.isdisjoint(cell.references.paths):
                    yield cell, "a setting" if sets_state else "a file that is used here"
        for key in sorted(keys, key=repr):
            for reader in graph.readers.get(key, ()):
                nearest = graph.nearest_above(reader, key)
                if reader.position >= top and (nearest is None or nearest.position < top):
                    yield reader, f"`{key.name}`" if key.kind is Variable else str(key)
