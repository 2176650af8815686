"""Nodes above that have not yet shown what they write, and look as if they could change what a cell sees."""

from collections.abc import Callable, Mapping

from nbgraph.errors import AmbiguousName
from nbgraph.graph.graph import reach
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.view import View
from nbgraph.syntax.clues import Clues
from nbgraph.values.version import Version, with_dependents

SETS_STATE = frozenset(
    f".{name}"
    for name in (
        *("seed", "manual_seed", "chdir", "putenv", "load_dotenv", "filterwarnings", "simplefilter"),
        *(
            "set_option",
            "set_printoptions",
            "seterr",
            "rcParams",
            "rc",
            "use",
            "set",
            "set_theme",
            "set_style",
        ),
    )
) | {"sys.path", "seed", "load_dotenv"}
DRAWS = frozenset({"random", ".random"})


def rivals(view: View, inputs: Mapping[str, Version | None], clues: Clues) -> list[Cell]:
    """One that has run with its present code has shown what it writes, and that is an edge already."""
    cell, ledger = view.cell, view.ledger
    if not (unrun := ledger.unrun_above(cell)):
        return []
    declared = set(reach(ledger.graph.deps(cell), ledger.graph.deps))
    # An effect cannot be run again for a name that comes to share what it changes.
    changed = cell.code.shape.changes if cell.options.effect else frozenset()
    changeable = (each for each in inputs.values() if each and not each.saved.frozen)
    inferred = [each for each in changeable if each.writer not in declared or each.key in changed]
    exposed = {relative.key for version in inferred for relative in with_dependents(version.owners())}
    is_seeded = any(key.startswith("random:") for key in ledger.state_keys)

    def is_rival(other: Cell) -> bool:
        names, theirs = View(ledger, other).gather(other.clues)
        if not exposed.isdisjoint(names) or not clues.paths.isdisjoint(theirs.paths) or other.options.writes:
            return True
        if is_seeded and not DRAWS.isdisjoint(theirs.mentions) and not DRAWS.isdisjoint(clues.mentions):
            return True
        roots = (names.get(root) for root in other.code.shape.assigns_into)
        assigns_to_module = any(root and root.saved.type in ("module", "_Environ") for root in roots)
        imports_and_assigns = bool(other.code.imports and other.code.shape.assigns_into - set(names))
        return (
            assigns_to_module
            or imports_and_assigns
            or other.code.binds_anything
            or not SETS_STATE.isdisjoint(theirs.mentions)
        )

    found = [other for other in unrun if other.state in ("stale", "running") and _may_run(other, is_rival)]
    return [other for other in found if cell not in reach([other], lambda each: each.parents)]


def _may_run(other: Cell, is_rival: Callable[[Cell], bool]) -> bool:
    try:
        return is_rival(other)
    except AmbiguousName:
        return False
