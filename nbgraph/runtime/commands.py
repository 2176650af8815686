"""What a user can ask of a notebook, from a magic, a button, a Python call or the command line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from nbgraph.errors import NBGraphError, NodeBlocked, UnknownNode, suggestion
from nbgraph.executors.body import complete
from nbgraph.executors.interrupts import interrupts, on_interrupt
from nbgraph.graph.graph import reach
from nbgraph.graph.vertex import is_variable
from nbgraph.resources.observation import diverted
from nbgraph.runtime import policy, verify
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.driver import Run
from nbgraph.runtime.effects import approvals, effect
from nbgraph.runtime.picture import Verdict
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.session import Session
from nbgraph.runtime.tasks import Tasks
from nbgraph.runtime.view import View
from nbgraph.scheduler.messages import Task
from nbgraph.scheduler.rehearsal import rehearse
from nbgraph.store.cache import Cache, Usage
from nbgraph.values.version import Lost, Version


class Busy(NBGraphError):
    pass


def refuse_inside_node(session: Session) -> None:
    if session.is_running:
        raise Busy("A node cannot run or change the graph that it is part of. Do this from a plain cell.")


@contextmanager
def _between_cells(session: Session) -> Iterator[None]:
    """A plain cell that asks for a run is taken to end there, and to go on afterwards."""
    refuse_inside_node(session)
    if record := session.plain.running:
        session.plain.end(record, succeeded=False)
    try:
        with diverted():
            session.look_outside()
            yield
    finally:
        if record:
            session.plain.resume(record)


def plan_for(session: Session, names: Sequence[str] = (), jobs: int | None = None, **how: Any) -> Plan:
    """As `%graph run`. With no names, its targets are filled in once the world has been looked at."""
    targets = [session.node(name) for name in names]
    return Plan(targets, named=bool(names), follows=not names, jobs=jobs or session.settings.jobs, **how)


def _fill_in(session: Session, plan: Plan) -> None:
    if not plan.named and not plan.targets:
        retried = [cell for cell in session.ledger.excused if cell.skipped and cell.error]
        cells = session.graph.nodes.values() if plan.force else [*session.ledger.unsettled, *retried]
        plan.targets = sorted((cell for cell in cells if cell.is_node), key=lambda cell: cell.position)


@on_interrupt("hold")
async def update(session: Session, plan: Plan) -> Run:
    """Failures of nodes are not raised: see `raise_for`."""
    with interrupts:
        try:
            with _between_cells(session):
                _fill_in(session, plan)
                run = Run(session, plan)
                await run.perform()
        finally:
            session.notify(at_rest=not session.is_running)
    return run


def raise_for(session: Session, plan: Plan, blocked: bool) -> None:
    """Raise the error that keeps a target from being up to date. With `blocked`, being blocked is one."""
    stuck = [cell for cell in plan.targets if not cell.is_settled]
    others = () if plan.named else sorted(session.ledger.unsettled, key=lambda cell: cell.position)
    causes = [cell.cause or cell for cell in (*stuck, *others)]
    for cause in causes:
        if cause.state in ("failed", "unknown") and cause.error:
            raise cause.error
    for cell in stuck if blocked else ():
        if cell.state == "blocked" and (cell.cause or cell).state != "waiting":
            raise NodeBlocked(f"`{cell.name}` is blocked: {cell.reason}.")


def run(session: Session, names: Sequence[str] = (), **how: Any) -> Run:
    done: Run = complete(update(session, plan_for(session, names, **how)))
    raise_for(session, done.plan, blocked=True)
    return done


def refresh(session: Session) -> None:
    """Make every state and reason true, without running anything."""
    if session.is_running:
        return
    with interrupts, diverted():
        session.look_outside()
        session.assess()
        if not session.plain.running:
            session.ledger.show_last_versions()


def dry_run(session: Session, plan: Plan) -> list[tuple[Cell, str]]:
    """The nodes that would be looked at, in the order that they would start, each with why."""
    refresh(session)
    _fill_in(session, plan)
    forced = {cell for cell in plan.targets if plan.force or (plan.named and cell.is_volatile)}
    cells = [
        cell for cell in Tasks(session, plan).with_ancestors(plan.targets) if cell in forced or not cell.is_settled
    ]
    plan.asked.update(cells)
    by_name = {Tasks.name_of(cell): cell for cell in cells}
    tasks = [
        Task(
            name,
            list(map(Tasks.name_of, cell.parents)),
            cell.position,
            policy.expected_seconds(cell, session) or 0,
        )
        for name, cell in by_name.items()
    ]
    order = [by_name[name] for moment in rehearse(tasks, plan.jobs) for name in moment.started]
    asked = "forced" if plan.force else "volatile"
    return [
        (cell, policy.hold_reason(cell, plan, session) or (asked if cell.is_settled else cell.reason))
        for cell in order
        if cell.is_node
    ]


def check_against_clean_run(session: Session) -> tuple[dict[str, str], dict[str, str]]:
    """What differs when each node runs again with no cache, and what was not run again, by node."""
    refresh(session)
    left_out = {cell.name: why for cell in session.graph.order if cell.is_node and (why := verify.why_not(cell))}
    targets = [cell for cell in session.graph.order if cell.is_node and cell.name not in left_out]
    if not targets:
        return {}, left_out
    done: Run = complete(update(session, Plan(targets, force=True, keep_going=True, verifies=True)))
    refresh(session)
    return done.endings.differences, left_out


def tend_cache(cache: Cache, action: str) -> Usage:
    if action:
        cache.clear() if action == "clear" else cache.prune()
    return cache.usage()


def decide(session: Session, name: str, verdict: Verdict, supplied: Mapping[str, str] | None = None) -> Plan:
    """Record a person's decision. Returns the plan that goes on with the run.

    `supplied` has an expression for each output of an effect that the person gives.
    """
    cell = session.node(name)
    refuse_inside_node(session)
    refresh(session)
    with interrupts, diverted():
        if verdict in ("approve", "reject"):
            approvals.decide(session, cell, verdict)
        else:
            effect.resolve(cell, verdict, supplied or {})
        cell.made_by = ""
        session.ledger.doubt(cell)
        session.erase_secrets()
    return Plan([cell], follows=session.settings.mode != "lazy", jobs=session.settings.jobs)


def value(session: Session, name: str, variable: str) -> Any:
    """A copy of a name as that node left it, whether it wrote the name or only saw it."""
    cell = session.node(name)

    def find() -> Version:
        found = cell.versions.get(variable) or (View(session.ledger, cell).version(variable) if cell.result else None)
        if not (found and found.digest and is_variable(variable)):
            hint = suggestion(variable, filter(is_variable, cell.versions)) if cell.result else f" It is {cell.state}."
            raise UnknownNode(f"`{name}` has left no `{variable}`.{hint}")
        return found

    with diverted():
        session.plain.settle()
        try:
            return _copy_of(find(), session)
        except Lost as lost:
            writer = lost.version.writer
            if not (writer and writer.is_node) or writer.harm or writer.options.effect or session.is_running:
                raise UnknownNode(f"`{variable}` as `{name}` left it cannot be restored. Run that node.") from None
    run(session, [writer.name], force=True)
    return _copy_of(find(), session)


def _copy_of(version: Version, session: Session) -> Any:
    """So that changing it changes no node's result. Classes and what cannot be restored are the real thing."""
    copies: dict[Version, Version] = {}
    ordered = sorted(reach([version], lambda each: each.links), key=lambda each: len(list(each.owners())))
    for each in ordered:
        is_shared = each.saved.stream is None or each.saved.opaque or isinstance(each.value, type)
        copies[each] = each if is_shared else each.copy(tuple(copies[link] for link in each.links))
    return copies[version].load(session.site.blobs, session.site.namespace.values)
