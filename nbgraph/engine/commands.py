"""What a user can ask of a notebook, from a magic, a button, a Python call or the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from nbgraph.engine import partials, policy, verify
from nbgraph.engine.commit import Commit
from nbgraph.engine.driver import Driver
from nbgraph.engine.effects import approvals, effect
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.engine.tasks import task_name
from nbgraph.errors import NBGraphError, NodeBlocked, UnknownNode, suggestion
from nbgraph.graph.graph import position
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.info import CellInfo
from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import Variable, variables_of
from nbgraph.scheduler.messages import Task
from nbgraph.scheduler.rehearsal import rehearse
from nbgraph.tracing.context import diverted
from nbgraph.traversal import reach
from nbgraph.values.version import Lost, Version
from nbgraph.workers.body import complete
from nbgraph.workers.interrupts import interrupts, on_interrupt

Verdict = Literal["approve", "reject", "done", "retry", "accept"]


class Busy(NBGraphError):
    pass


def refuse_inside_node(engine: Engine) -> None:
    if engine.is_running:
        raise Busy("A node cannot run or change the graph that it is part of. Do this from a plain cell.")


def plan_for(engine: Engine, names: Sequence[str] = (), jobs: int | None = None, **how: Any) -> Plan:
    """As `%graph run`."""
    targets = tuple(map(engine.notebook.node, names))
    return Plan(targets, named=bool(names), follows=not names, jobs=jobs or engine.settings.jobs, **how)


def _with_targets(engine: Engine, plan: Plan) -> Plan:
    if plan.named or plan.targets:
        return plan
    notebook = engine.notebook
    retried = [cell for cell in engine.excused if cell.state == "skipped" and cell.last_run.error]
    cells = notebook.graph.nodes.values() if plan.force else [*notebook.statuses.unsettled, *retried]
    return replace(plan, targets=tuple(sorted((cell for cell in cells if cell.is_node), key=position)))


@on_interrupt("hold")
async def update(engine: Engine, plan: Plan, commit: Commit | None = None) -> list[Cell]:
    """Gives the nodes that were run, restored or found unable to run. See `raise_for` for their failures."""
    commit, plain = commit or Commit(engine), engine.notebook.plain
    with interrupts:
        refuse_inside_node(engine)
        engine.notebook.editing.aside.clear()
        paused = plain.end(succeeded=False)  # A plain cell that asks for a run goes on afterwards.
        try:
            with diverted():
                engine.look_outside()
                plan = _with_targets(engine, plan)
                plan.so_far.targets = plan.targets
                plan.so_far.tried.update(await Driver(engine, plan, commit).perform(), commit.touched)
        finally:
            if paused:
                plain.resume(paused)
            engine.notify(at_rest=True)
    return list(commit.touched)


def raise_for(engine: Engine, plan: Plan, blocked: bool) -> None:
    """Raise the error that keeps a target from being up to date. With `blocked`, being blocked is one."""
    others = [] if plan.named else sorted(engine.notebook.statuses.unsettled, key=position)
    targets = (cell for cell in plan.targets or plan.so_far.targets if cell not in plan.so_far.provisional)
    stuck = [cell for cell in targets if not cell.is_settled]
    for cause in [cell.status.cause or cell for cell in (*stuck, *others)]:
        if cause.state in ("failed", "unknown") and cause.last_run.error:
            raise cause.last_run.error
    for cell in stuck if blocked else ():
        if cell.state == "blocked" and (cell.status.cause or cell).state != "waiting":
            raise NodeBlocked(f"`{cell.name}` is blocked: {cell.status.reason}.")


def run(engine: Engine, plan: Plan, blocked: bool = True) -> None:
    complete(update(engine, plan))
    raise_for(engine, plan, blocked)


def refresh(engine: Engine) -> None:
    """Make every state and reason true, without running anything."""
    if not engine.is_running:
        with interrupts, diverted():
            engine.look_outside()
            engine.notebook.assessment.assess_all()
            engine.notebook.show_last_versions()


def dry_run(engine: Engine, plan: Plan) -> list[tuple[str, str]]:
    """The nodes that would be looked at, in the order that they would start, each with why."""
    refresh(engine)
    plan = _with_targets(engine, plan)
    forced = {cell for cell in plan.targets if plan.force or (plan.named and cell.runs_when_asked)}
    wanted = reach(plan.targets, lambda cell: (parent for parent in cell.parents if not parent.is_settled))
    cells = {task_name(cell): cell for cell in wanted if cell in forced or not cell.is_settled}
    tasks = [
        Task(name, [*map(task_name, cell.parents)], cell.position, policy.expected_seconds(cell, engine.journal) or 0)
        for name, cell in cells.items()
    ]

    def why(cell: Cell) -> str:
        asked = "forced" if plan.force else "volatile" if cell.is_volatile else Reason(Why.ASKED_UNFOLLOWED)
        return str(
            policy.hold_reason(engine, plan, cell, True) or (asked if cell.is_settled else cell.status.reason or "")
        )

    order = [cells[name] for moment in rehearse(tasks, plan.jobs) for name in moment.started]
    return [(cell.name, why(cell)) for cell in order if cell.is_node]


def check_against_clean_run(engine: Engine) -> tuple[dict[str, str], dict[str, str]]:
    """What differs when each node runs again with no cache, and what was not run again, by node."""
    refresh(engine)
    nodes = [cell for cell in engine.notebook.graph.order if cell.is_node]
    left_out = {cell.name: why for cell in nodes if (why := verify.why_not(cell))}
    comparison = verify.Comparison(engine)
    if targets := tuple(cell for cell in nodes if cell.name not in left_out):
        complete(update(engine, Plan(targets, force=True, keep_going=True), comparison))
        refresh(engine)
    return comparison.differences, left_out


def decide(engine: Engine, name: str, verdict: Verdict, supplied: Mapping[str, str] | None = None) -> Plan:
    """Record a person's decision. Returns the plan that goes on with the run.

    `supplied` has an expression for each output of an effect that the person gives.
    """
    cell = engine.notebook.node(name)
    refuse_inside_node(engine)
    refresh(engine)
    with interrupts, diverted():
        if verdict == "accept":
            partials.accept(engine, cell)
            engine.screen.end(CellInfo(cell))
        elif verdict in ("approve", "reject"):
            approvals.decide(engine, cell, verdict)
        else:
            effect.resolve(engine, cell, verdict, supplied or {})
        if verdict != "accept":
            engine.notebook.versions.reopen(cell)
        engine.erase_secrets()
    return Plan((cell,), follows=engine.settings.mode != "lazy", jobs=engine.settings.jobs)


def value(engine: Engine, name: str, variable: str) -> Any:
    """A copy of a name as that node left it, whether it wrote the name or only saw it."""
    notebook = engine.notebook
    cell, key = notebook.node(name), Variable.key(variable)

    def find() -> Version:
        found = cell.versions.get(key) or (notebook.scope(cell).version(key) if cell.result else None)
        if not (found and found.digest):
            hint = suggestion(variable, variables_of(cell.versions)) if cell.result else f" It is {cell.state}."
            raise UnknownNode(f"`{name}` has left no `{variable}`.{hint}")
        return found

    with diverted():
        notebook.plain.settle()
        try:
            return engine.workspace.load(find().copy_whole())
        except Lost as lost:
            writer = writer_of(lost.version)
            if not (writer and writer.is_node) or writer.last_run.harm or writer.options.effect or engine.is_running:
                raise UnknownNode(f"`{variable}` as `{name}` left it cannot be restored. Run that node.") from None
    run(engine, plan_for(engine, [writer.name], force=True))
    return engine.workspace.load(find().copy_whole())
