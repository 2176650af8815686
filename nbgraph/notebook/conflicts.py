"""Nodes above that have not yet shown what they write, and look as if they could change what a cell sees."""

from collections.abc import Iterable

from nbgraph.errors import AmbiguousName
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.scope import CellScope, Inputs, ScopeOf
from nbgraph.resources.generators import RandomState
from nbgraph.syntax import idioms
from nbgraph.syntax.code import Code
from nbgraph.syntax.references import References
from nbgraph.traversal import reach
from nbgraph.values.version import Version, with_dependents


def possible_writers(scope_of: ScopeOf, scope: CellScope, inputs: Inputs, references: References) -> list[Cell]:
    """One that has run with its present code has shown what it writes, and that is an edge already."""
    if not (unrun := scope.graph.unrun_above(scope.cell)):
        return []
    exposed = _exposed(scope, inputs)
    draws = idioms.draws(references) and any(key.kind is RandomState for key in scope.graph.state_keys)

    def may_write(other: Cell) -> bool:
        try:
            names, theirs = scope_of(other).gather_node()
        except AmbiguousName:
            return False
        shares_a_file = other.options.writes or any("*" not in path for path in references.paths & theirs.paths)
        shares_a_value = not exposed.isdisjoint(names) or (draws and idioms.draws(theirs))
        return bool(shares_a_file or shares_a_value or may_set_state(other.code, names, theirs))

    found = [other for other in unrun if other.state in ("stale", "running") and may_write(other)]
    return [other for other in found if scope.cell not in reach([other], lambda each: each.parents)]


def _exposed(scope: CellScope, inputs: Inputs) -> set[str]:
    """The names through which another node could change these inputs."""
    cell, graph = scope.cell, scope.graph
    declared = set(reach(graph.deps(cell), graph.deps))
    # An effect cannot be run again for a name that comes to share what it changes.
    changed = cell.code.shape.changes if cell.options.effect else frozenset()
    changeable = (each for each in inputs.values() if each and not each.saved.frozen)
    inferred = [each for each in changeable if each.writer not in declared or each.name in changed]
    return names_sharing(inferred)


def names_sharing(versions: Iterable[Version]) -> set[str]:
    """Their own, and all that share an object with one of them."""
    return {relative.name for version in versions for relative in with_dependents(version.owners())}


def may_set_state(code: Code, inputs: Inputs, references: References) -> bool:
    roots = (inputs.get(root) for root in code.shape.assigns_into)
    assigns_to_module = any(root and root.saved.type in ("module", "_Environ") for root in roots)
    imports_and_assigns = bool(code.imports and code.shape.assigns_into - set(inputs))
    return assigns_to_module or imports_and_assigns or code.binds_anything or idioms.may_set_state(references)
