"""The way of each node through one run: check, look up, hold, attempt, commit."""

import time
from functools import partial

from nbgraph.engine import control_flow, policy, ports
from nbgraph.engine.commit import Commit
from nbgraph.engine.dispatch import Dispatch, show
from nbgraph.engine.effects.effect import how_to_supply
from nbgraph.engine.engine import Engine
from nbgraph.engine.last_value import lacking_source
from nbgraph.engine.log import Log
from nbgraph.engine.partials import Loans
from nbgraph.engine.plan import Plan
from nbgraph.engine.redo import Redo, is_repeatable
from nbgraph.engine.results import Loading, Miss, clean_if_as_before, with_old_tokens
from nbgraph.engine.steps import Step, Stop
from nbgraph.engine.tasks import Tasks, task_name
from nbgraph.engine.turns import Turn, Turns
from nbgraph.errors import NBGraphError, UnknownOutcome
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.conflicts import possible_writers
from nbgraph.notebook.declaration import body_references
from nbgraph.notebook.freshness import OF_A_WRITE, changes_in, changes_since_partial
from nbgraph.notebook.info import CellInfo
from nbgraph.notebook.scope import CellScope, Inputs
from nbgraph.reasons import Reason, Why
from nbgraph.resources.interpreter import HashSeed
from nbgraph.resources.variables import Variable
from nbgraph.scheduler import messages as m
from nbgraph.steps.ledger import Held
from nbgraph.steps.restoring import HalfRestored
from nbgraph.syntax.names import LAST_VALUE
from nbgraph.syntax.references import References
from nbgraph.tracing.job import Job, Outcome
from nbgraph.tracing.orders import makes_order, sets_among
from nbgraph.tracing.output import Echo
from nbgraph.tracing.trace import SLOW, Result
from nbgraph.values.version import Lost

TROUBLES = (Stop, Lost, NBGraphError)


class Run:
    """Each method answers the scheduler with an event, or with None while an attempt is under way."""

    def __init__(self, engine: Engine, plan: Plan, commit: Commit, dispatch: Dispatch, log: Log) -> None:
        self._engine, self._notebook, self._plan = engine, engine.notebook, plan
        self._commit, self._dispatch, self._log = commit, dispatch, log
        self._failed = plan.so_far.failed
        self.tasks, self.turns = Tasks(engine, plan), Turns(engine.notebook.statuses)
        self._redo, self.loans = Redo(engine, plan, self.tasks), Loans(engine, plan.so_far.provisional)

    def report(self) -> None:
        if self._engine.listeners:
            self._engine.notify(at_rest=False)
        self._engine.screen.tick(len(self.turns.ended), len(self.tasks.cells), self.tasks.scheduler.running)

    async def start(self, name: str, number: int) -> m.Event | None:
        step = self.tasks.steps.get(name)
        try:
            return await (self._start_step(step, number) if step else self._start_cell(self.tasks.cells[name], number))
        except TROUBLES as trouble:
            return self._trouble(step or self.turns.of(self.tasks.cells[name]).whole, number, trouble)

    # Check.

    async def _start_cell(self, cell: Cell, number: int) -> m.Event | None:
        name, assessment = task_name(cell), self._notebook.assessment
        if obstacle := assessment.obstacle(cell):
            is_only_edited = obstacle is cell.source.problem and cell not in self.tasks.asked
            raise Stop("stale" if is_only_edited else "blocked", obstacle)
        if cell in self._failed:
            return m.Succeeded(name, number) if cell.skipped else m.Halted(name, number)
        if behind := [parent for parent in cell.parents if not parent.is_settled]:
            return self.tasks.need(name, number, behind)
        if not cell.is_node:
            self.loans.lender(self._notebook.scope(cell), ())
            assessment.judge_plain(cell)
            return m.Succeeded(name, number) if cell.is_settled else m.Halted(name, number)
        if (turn := self.turns.open.get(cell)) and turn.steps:
            return self._advance(turn, number)
        if LAST_VALUE in cell.references.reads and (source := lacking_source(self._notebook.graph, cell)):
            self.turns.remake(source)
            return self.tasks.need(name, number, [source])
        self._notebook.plain.adopt_foreign(cell.references.reads)
        if reason := assessment.skip_reason(cell):
            self._commit.skip_with_others(cell, reason)
            return self._end(cell, m.Succeeded(name, number))
        scope = self._notebook.scope(cell)
        if cell.partial and not self._tries_again(cell) and not changes_since_partial(scope):
            return self._leave_unfinished(cell, number)
        if self.loans:
            self.loans.check(scope, ())
        if cell.result and self._plan.names(cell):
            self._notebook.look_into(scope)
            self._notebook.live.outdate(cell.versions)
        changes = changes_in(scope) or ([Reason(Why.NEW_CODE_OR_INPUTS)] if self.loans.lender(scope, ()) else [])
        if changes or cell in self.turns.forced:
            return await self._start_stale(scope, number, changes)
        assessment.confirm(scope)
        self.turns.ended.add(cell)
        return m.Succeeded(name, number)

    def _tries_again(self, cell: Cell) -> bool:
        is_asked = cell in self.tasks.asked and not self._plan.is_for_cell
        return is_asked or self._plan.names(cell) or cell in self.turns.forced

    def _leave_unfinished(self, cell: Cell, number: int) -> m.Event:
        assert cell.partial
        self.turns.ended.add(cell)
        if cell in self.tasks.asked:
            self.loans.lend(cell)
            return m.Succeeded(cell.name, number)
        self._notebook.statuses.set(cell, *cell.partial.status)
        return m.Halted(cell.name, number)

    async def _start_stale(self, scope: CellScope, number: int, changes: list[Reason]) -> m.Event | None:
        cell = scope.cell
        inputs, references = scope.gather_node()
        if wait := self._wait_for(cell.name, number, scope, inputs, references):
            return wait
        if self.loans:
            self.loans.check(scope, map(Variable.key, inputs))
        if cell.options.typed:
            ports.check(scope, self._engine.workspace)
        if self.turns.is_endless(cell, len(self.tasks.cells)):
            raise Stop("blocked", Reason(Why.ENDLESS))
        turn = self.turns.of(cell)
        if any(change.why not in OF_A_WRITE for change in changes):
            self.turns.remaking.discard(cell)  # It is stale in its own right.
        turn.whole.key = self._engine.results.key(cell.source.identity, inputs, scope)
        found = self._look_up(turn.whole, scope, "none" if self._plan.is_inspection else "last")
        if isinstance(found, Result):
            cell.record(why=tuple(changes))
            return self._complete(turn, number, found)
        if found.waits_for:
            return self.tasks.need(cell.name, number, found.waits_for)
        self._say_why(scope, inputs, changes, found)
        turn.program = control_flow.program_of(self._engine, turn.whole)
        event = self._advance(turn, number)
        return event or await self._attempt(turn.whole, number, scope, inputs, references)

    async def _start_step(self, step: Step, number: int) -> m.Event | None:
        if step.cell in self._failed and (step.cell.skipped or not step.is_body):
            return m.Halted(step.name, number)
        scope = self._notebook.scope(step.cell, step.overlay)
        inputs, references = scope.gather(body_references(step.code, step.options))
        if wait := self._wait_for(step.name, number, scope, inputs, references):
            return wait
        if step.is_body:
            step.key = self._engine.results.key(step.code.digest + step.options.meaning + step.salt, inputs, scope)
            self.turns.of(step.cell).set_apart(step)
            if isinstance(found := self._look_up(step, scope, "all"), Result):
                show(found.outputs, self._echo_of(step))
                return self._succeed(step, number)
            if found.waits_for:
                return self.tasks.need(step.name, number, found.waits_for)
        return await self._attempt(step, number, scope, inputs, references)

    def _wait_for(self, name: str, number: int, scope: CellScope, inputs: Inputs, uses: References) -> m.Event | None:
        cell = scope.cell
        if len(self._notebook.statuses.unsettled) == 1 and not cell.is_settled:
            return None
        if behind := scope.unsettled(map(Variable.key, inputs)):
            keys = set(map(Variable.key, inputs)).difference(scope.overlay)
            self._notebook.versions.connect(cell, cell.reads | keys, cell.writes)
            return self.tasks.need(name, number, behind)
        return self.tasks.wait_out(name, number, possible_writers(self._notebook.scope, scope, inputs, uses))

    # Look up.

    def _look_up(self, step: Step, scope: CellScope, loading: Loading) -> Result | Miss:
        if step.cell in self.turns.forced or step.options.effect or not step.key:
            return Miss()
        step.started = time.time()
        if isinstance(found := self._engine.results.find(step.key, scope, step.options, loading), Result):
            step.result, step.cached = found, True
            self._log.ended(step, "cached")
        return found

    def _say_why(self, scope: CellScope, inputs: Inputs, changes: list[Reason], miss: Miss) -> None:
        cell = scope.cell
        if cell not in self.turns.remaking:
            from_cache = miss.reasons if cell.result is None else ()
            cell.record(why=tuple(from_cache or changes or [self.turns.forced[cell]]))
        if cell.options.deps and not cell.last_run.has_had_note:
            if note := next(filter(None, map(scope.hidden_writer, inputs)), None):
                cell.record(note=note, has_had_note=True)

    def _advance(self, turn: Turn, number: int) -> m.Event | None:
        """Go on with a node's program. None means that its next step is the whole node, which needs no other task."""
        name, done, turn.steps = turn.whole.name, turn.steps, []
        assert turn.program
        if any(step.result is None for step in done):
            return m.Halted(name, number)
        try:
            steps = next(turn.program)
        except StopIteration as finished:
            if finished.value is not turn.whole.result:
                turn.whole.result, turn.whole.cached = finished.value, not turn.whole.cell.last_run.attempts
                self._save(turn.whole)
            return self._complete(turn, number, finished.value)
        if steps[0] is turn.whole:
            return None
        turn.steps = steps
        return m.Needs(name, number, [self.tasks.of_step(step, at) for at, step in enumerate(steps)], strict=False)

    # Hold, and attempt.

    async def _attempt(
        self, step: Step, number: int, scope: CellScope, inputs: Inputs, uses: References
    ) -> m.Event | None:
        cell, plan, scheduler = step.cell, self._plan, self.tasks.scheduler
        is_asked, is_remake = cell in self.tasks.asked, cell in self.turns.remaking
        if step.is_body and (reason := policy.hold_reason(self._engine, plan, cell, is_asked, is_remake)):
            raise Stop("stale", reason)
        time_left = None if is_asked or is_remake or not step.is_body else policy.time_left(self._engine, plan, cell)
        if reason := plan.so_far.unrepeatable.get(step.name):
            raise Stop("blocked", reason)
        job = Job(step.label, step.code, step.options, inputs, uses, scope, scope.state())
        job.operation_key = step.effect.operation_key if step.effect else None
        job.is_own, job.can_await, job.jobs = plan.names(cell), plan.can_await, plan.jobs
        job.keeps_last_value = cell.last_run.keeps_last_value
        if makes_order(step.code, uses, sets_among(inputs), self._engine.workspace.namespace.values):
            self._notebook.use_own_hash_seed()
            if behind := [parent for parent in cell.parents if not parent.is_settled]:
                return self.tasks.need(step.name, number, behind)
            job.hash_seed = HashSeed.OWN
        job.timeout = self.tasks.timeout_of(step.name)
        if step.is_body and self._commit.is_visible:
            job.stepping = policy.stepping_of(self._engine, step, self.turns.forced.get(cell), time_left)
        job.keeps_partial = step.is_whole and self._commit.is_visible and not is_remake
        if not self._dispatch.place(step, job, scheduler.jobs > 1 and scheduler.has_company):
            return m.Needs(step.name, number, alone=True)
        conclude = partial(self._conclude, step, number)
        return await self._dispatch.attempt(step, number, job, self._echo_of(step), self.report, conclude)

    def _echo_of(self, step: Step) -> Echo | None:
        """None unless its output can be shown as it comes, and still be in order."""
        is_in_order = step.is_whole or (step.is_body and self._plan.jobs == 1)
        if is_in_order and self._commit.is_visible and step.cell not in self.turns.remaking:
            return partial(self._engine.screen.emit, CellInfo(step.cell))
        return None

    def _conclude(self, step: Step, number: int, outcome: Outcome) -> m.Event:
        try:
            return (self._conclude_effect if step.effect else self._conclude_attempt)(step, number, outcome)
        except TROUBLES as trouble:
            return self._trouble(step, number, trouble)

    def _conclude_attempt(self, step: Step, number: int, outcome: Outcome) -> m.Event:
        redo, error = self._redo, outcome.error
        self._engine.results.note_steps(step.cell, outcome.lines)
        if outcome.drawn:
            self._engine.results.holders.drawn[step.cell] = outcome.drawn
        if isinstance(error, Held):
            step.cell.record(started=None, attempts=0)
            raise Stop("stale", policy.too_long(step.cell, error.args[0]))
        if isinstance(error, HalfRestored):
            outcome.needs_main = Reason(Why.HALF_RESTORED)
        if isinstance(error, Lost):
            redo.forbid(step, outcome, Reason(Why.SHARER_LOST, error.version.name))
            raise error
        if again := redo.if_misplaced(step, number, outcome):
            return again
        step.result, step.error = outcome.result, error
        self._log.ended(step, "failed" if error else "computed")
        if step.result and step.is_whole and step.cell in self.turns.remaking:
            step.result = with_old_tokens(step.result, step.cell)
        if step.result and step.is_whole and step.result.trace.unclean:
            step.result = clean_if_as_before(step.result, step.cell)
        self._save(step)
        if not error or is_repeatable(step, outcome):
            if again := redo.if_early(step, number, outcome) or redo.if_misled(step, number, outcome):
                return again
        if error:
            self._commit.note_failure(step, outcome)
            return self._fail(step, number, step.blame(error))
        redo.forbid(step, outcome, HAS_RUN)
        return self._succeed(step, number)

    def _conclude_effect(self, step: Step, number: int, outcome: Outcome) -> m.Event:
        """Whatever it saw and wherever it ran, it has happened, or may have."""
        assert step.effect
        step.result, step.error = outcome.result, outcome.error
        self._log.ended(step, "failed" if outcome.error else "computed")
        try:
            step.result = step.effect.end(outcome)
        except NBGraphError as unknown:
            step.result, outcome.error = None, unknown
        if step.result:
            return self._succeed(step, number)
        assert outcome.error
        if isinstance(outcome.error, Lost):
            raise outcome.error
        self._commit.note_failure(step, outcome)
        return self._fail(step, number, step.blame(outcome.error))

    # Commit.

    def _save(self, step: Step) -> None:
        """An effect's results are stored by its operations, so that the journal always has the last word."""
        if not (step.result and step.key and self._commit.is_visible and not step.options.effect):
            return
        if step.cell in self.turns.forced:
            self._engine.results.forget_accepted(step.key)
        if not (self.loans and self.loans.lender(self._notebook.scope(step.cell), step.result.trace.reads)):
            self._engine.save(step.cell, step.key, step.result, step.options)

    def _succeed(self, step: Step, number: int) -> m.Event:
        cell, step.job = step.cell, None
        if step.is_whole:
            return self._advance(self.turns.of(cell), number) or m.Needs(step.name, number)
        if step.is_body and (progress := cell.last_run.progress):
            cell.record(progress=(progress[0] + 1, progress[1]))
            self._notebook.statuses.changed.add(cell.name)
        return m.Succeeded(step.name, number)

    def _complete(self, turn: Turn, number: int, result: Result) -> m.Event:
        cell = turn.whole.cell
        is_remake = cell in self.turns.remaking
        if self.loans:
            self.loans.note_result(self._notebook.scope(cell), result)
        self._commit.succeed(cell, result, turn.whole.cached, is_remake)
        if self._commit.is_visible and turn.whole.key and cell not in self._plan.so_far.provisional:
            cell.record(key=turn.whole.key)
            self._engine.history.note(cell, turn.whole.key.here)
            if result.trace.seconds > SLOW and not turn.whole.cached:
                self._engine.history.flush()  # The kernel may not live to see the run's end.
        self.turns.count_result(cell, is_remake)
        return self._end(cell, (m.Succeeded if cell.is_settled else m.Needs)(cell.name, number))

    def _end(self, cell: Cell, event: m.Event) -> m.Event:
        self.turns.close(cell)
        self.turns.ended.add(cell)
        return event

    def _trouble(self, step: Step, number: int, trouble: BaseException) -> m.Event:
        """The step could not be attempted, or its attempt lacked something."""
        cell, name = step.cell, task_name(step.cell) if step.is_whole else step.name
        if isinstance(trouble, Lost):
            writer = writer_of(trouble.version)
            if writer and writer is not cell and self.turns.remake(writer):
                return self.tasks.need(name, number, [writer])
            trouble = Stop("blocked", _why_lost(trouble.version.name, writer))
        if not isinstance(trouble, Stop):
            cell.record(outputs=[])
            return self._fail(step, number, trouble)
        self._commit.stop(cell, trouble)
        self.turns.ended.add(cell)
        return self._end(cell, m.Succeeded(name, number)) if trouble.state == "skipped" else m.Halted(name, number)

    @staticmethod
    def _fail(step: Step, number: int, error: BaseException) -> m.Failed:
        """The scheduler says whether there is another attempt."""
        step.error, step.job = error, None
        is_retryable = policy.is_retryable(error, step.options) and not isinstance(error, UnknownOutcome)
        return m.Failed(step.name, number, is_retryable)

    def give_up(self, name: str) -> None:
        step = self.tasks.steps.get(name) or self.turns.of(self.tasks.cells[name]).whole
        if step.cell not in self._failed:
            self._failed.add(step.cell)
            self._commit.fail(step)
            self.turns.ended.add(step.cell)

    def block(self, name: str, cause: str | None) -> None:
        if (cell := self.tasks.cells.get(name)) is None or cell in self._failed:
            return
        if cause is None:
            self._commit.block_on_cycle(cell)
        else:
            self.tasks.hold_behind(cell, self.tasks.cells[cause])
            self._commit.announce(cell)
        self.turns.ended.add(cell)


HAS_RUN = Reason(Why.HAS_RUN)


def _why_lost(name: str, writer: Cell | None) -> Reason:
    if writer and writer.options.effect:
        return Reason(Why.NEEDS_LOST_OUTPUT, name, writer.name, how_to_supply(writer, [name]))
    return Reason(Why.OVERWRITTEN, name, writer.label) if writer else Reason(Why.OWN_VALUE_OVERWRITTEN, name)
