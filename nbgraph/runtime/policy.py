"""Whether a node may run unasked, how long it may take, and whether it is tried again."""

from dataclasses import dataclass, field

from nbgraph.errors import NBGraphError, NodeTimeout, WorkerDied
from nbgraph.graph.options import Options
from nbgraph.resources import files
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.freshness import describe
from nbgraph.runtime.session import Session
from nbgraph.runtime.view import View

MISTAKES = (NameError, TypeError, AttributeError, SyntaxError, ImportError, NotImplementedError, SystemExit)
RECENT = 10


@dataclass
class Plan:
    """What the user asked for."""

    targets: list[Cell]
    named: bool = True
    """Whether the targets were asked for one by one, as opposed to as part of everything."""
    force: bool = False
    follows: bool = False
    """Whether whatever comes into doubt on the way is updated too."""
    jobs: int = 1
    on: str | None = None
    keep_going: bool = False
    can_await: bool = False
    is_automatic: bool = False
    """Whether nobody asked at all, as after a drag."""
    verifies: bool = False
    spares_effects: bool = False
    stops_before: Cell | None = None
    """A node to bring to its gate, and no further."""
    only_looks: bool = False
    """Whether to find out what is in the cache, and run nothing."""
    was_forced: set[Cell] = field(default_factory=set)
    """Those that an earlier part of this request has already run."""
    failed: dict[Cell, None] = field(default_factory=dict)
    asked: set[Cell] = field(default_factory=set)
    """The targets and their ancestors."""
    unrepeatable: dict[str, str] = field(default_factory=dict)
    """The steps that have written outside in this request, each with what keeps it from running again."""


def hold_reason(cell: Cell, plan: Plan, session: Session, is_remake: bool = False) -> str:
    """Why this node must not run now, if it must not."""
    options, how = cell.options, f"Run its cell, or `%graph run {cell.name}`"
    if plan.only_looks:
        return ", and ".join(describe(each, View(session.ledger, cell)) for each in cell.why[:3])
    if cell is plan.stops_before or (plan.spares_effects and options.effect):
        return "held: it was not asked for"
    if plan.named and cell in plan.targets:
        return ""
    if options.manual or (options.effect and (plan.named or cell not in plan.asked)):
        return f"held: it is {'--manual' if options.manual else 'an --effect'}. {how}"
    if cell in plan.asked and not (is_remake and cell.harm):
        return ""
    if cell.is_unrun:
        return f"held: its cell has been edited and not run. {how}"
    if cell.id in session.queued:
        return "held: its cell is about to run"
    if options.safe_to_repeat:
        return ""
    if cell.harm:
        return f"held: it {cell.harm}. {how}"
    for key in session.ledger.made_files.keys() & cell.versions.keys():
        if (now := session.world.digest(key)) and now not in session.ledger.made_files[key]:
            return f"held: it would overwrite {files.shown(key[5:])}, which something else has changed. {how}"
    return ""


def is_retryable(error: BaseException, options: Options) -> bool:
    if options.retry_on:
        classes = {cls.__name__ for cls in type(error).__mro__}
        return any(name.rpartition(".")[2] in classes for name in options.retry_on)
    if isinstance(error, NBGraphError):
        return isinstance(error, NodeTimeout | WorkerDied)
    return not isinstance(error, MISTAKES)


def recent_seconds(cell: Cell, session: Session) -> list[float]:
    attempts = session.journal.attempts(cell.names, RECENT)
    return [attempt.end - attempt.start for attempt in attempts if attempt.outcome == "computed"]


def expected_seconds(cell: Cell, session: Session) -> float | None:
    if cell.result:
        return cell.result.trace.seconds
    recent = sorted(recent_seconds(cell, session))
    return recent[len(recent) // 2] if recent else None


def timeout_of(cell: Cell, options: Options, session: Session) -> float | None:
    if options.timeout != "auto":
        return options.timeout
    recent = recent_seconds(cell, session)
    if recent and options.until:
        recent = [max(recent) * (options.max_steps or 100)]
    # Never under a second, which a busy machine can lose at any time.
    return max(3 * max(recent), 1) if recent else None
