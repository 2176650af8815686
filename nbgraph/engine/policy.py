"""Whether a node may run unasked, how long it may take, and whether it is tried again."""

import time

from nbgraph.durations import duration
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.engine.steps import Step, Stop
from nbgraph.errors import NBGraphError, NodeTimeout, WorkerDied
from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Reason, Why
from nbgraph.store.journal import Journal
from nbgraph.syntax.options import Options
from nbgraph.tracing.job import Stepping
from nbgraph.values.digests import digest_of

MISTAKES = (NameError, TypeError, AttributeError, SyntaxError, ImportError, NotImplementedError, SystemExit)
RECENT = 10


def hold_reason(engine: Engine, plan: Plan, cell: Cell, is_asked: bool, is_remake: bool = False) -> Reason | None:
    """Why this node must not run now, if it must not. It is asked for if it is a target or an ancestor of one."""
    if plan.is_inspection:
        return Reason(Why.QUOTED, ", and ".join(map(str, cell.last_run.why[:3])) or Reason(Why.NEW_CODE_OR_INPUTS))
    hold = _hold(engine, plan, cell, is_asked, is_remake)
    return hold and Reason(Why.HELD, hold)


def _hold(engine: Engine, plan: Plan, cell: Cell, is_asked: bool, is_remake: bool) -> Reason | None:
    options, harm = cell.options, cell.last_run.harm
    if cell is plan.stops_before or (plan.spares_effects and options.effect):
        return Reason(Why.NOT_ASKED_FOR)
    if plan.names(cell):
        return None
    if options.manual or (options.effect and (plan.named or not is_asked)):
        return Reason(Why.MANUAL if options.manual else Why.EFFECT, cell.name)
    if is_asked and not (is_remake and harm):
        return None
    if cell.source.is_unrun:
        return Reason(Why.EDITED, cell.name)
    if cell.id in engine.queued:
        return Reason(Why.QUEUED)
    if options.safe_to_repeat:
        return None
    if harm:
        return Reason(Why.HARMFUL, cell.name, harm)
    made_files = engine.notebook.graph.made_files
    for key in made_files.keys() & cell.versions.keys():
        if (now := engine.world.digest(key)) and now not in made_files[key]:
            return Reason(Why.OVERWRITES, cell.name, key)
    return None


def time_left(engine: Engine, plan: Plan, cell: Cell) -> float | None:
    """Of `auto_limit`, for a node that nobody has asked for. Raises `Stop` if restoring its steps would not suffice."""
    if (limit := engine.settings.auto_limit) is None or not (plan.named or plan.is_automatic):
        return None
    if cell.last_run.started:
        return limit - (time.time() - cell.last_run.started)
    if cell.result:
        trace = cell.result.trace
        if (seconds := trace.seconds - sum(line.seconds for line in trace.lines if not line.not_kept)) > limit:
            raise Stop("stale", too_long(cell, seconds))
    return limit


def stepping_of(engine: Engine, step: Step, forced: Reason | None, time_left: float | None) -> Stepping | None:
    """None if every statement is to run."""
    options, why = step.options, forced and forced.why
    if options.effect or options.always or options.no_store:
        return None
    items = sorted((key.text, each.digest) for key, each in step.overlay.items()) if options.each else ()
    return Stepping(
        step.cell.name,
        digest_of(step.salt, step.twin, items) if step.salt or items else "",
        restores=why is not Why.FORCED,
        redraws=why is Why.DRAWN_AGAIN or step.attempts > 0,
        allows_stand_ins=why is not Why.REMADE,
        taken=engine.results.holders.taken_from(step.cell),
        drawn_above=engine.results.holders.drawn_above(step.cell),
        time_left=time_left,
        past=step.cell.result.trace.lines if step.cell.result and not step.cell.partial else (),
    )


def too_long(cell: Cell, seconds: float) -> Reason:
    return Reason(Why.HELD, Reason(Why.TOO_LONG, cell.name, duration(seconds)))


def is_retryable(error: BaseException, options: Options) -> bool:
    if options.retry_on:
        classes = {cls.__name__ for cls in type(error).__mro__}
        return any(name.rpartition(".")[2] in classes for name in options.retry_on)
    if isinstance(error, NBGraphError):
        return isinstance(error, NodeTimeout | WorkerDied)
    return not isinstance(error, MISTAKES)


def recent_seconds(cell: Cell, journal: Journal) -> list[float]:
    attempts = journal.attempts(cell.names, RECENT)
    return [attempt.end - attempt.start for attempt in attempts if attempt.outcome == "computed"]


def expected_seconds(cell: Cell, journal: Journal) -> float | None:
    if cell.result:
        return cell.result.trace.seconds
    recent = sorted(recent_seconds(cell, journal))
    return recent[len(recent) // 2] if recent else None


def timeout_of(cell: Cell, options: Options, journal: Journal) -> float | None:
    if options.timeout != "auto":
        return options.timeout
    recent = recent_seconds(cell, journal)
    if recent and options.until:
        recent = [max(recent) * (options.max_steps or 100)]
    # Never under a second, which a busy machine can lose at any time.
    return max(3 * max(recent), 1) if recent else None
