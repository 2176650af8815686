"""One attempt at a job, on whichever thread of whichever process: run its body under a recorder."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import nullcontext
from typing import Any

from nbgraph.errors import BadOption, NBGraphError, NodeTimeout
from nbgraph.reasons import Why
from nbgraph.steps.glance import Glance
from nbgraph.steps.ledger import Held
from nbgraph.steps.restoring import HalfRestored
from nbgraph.store.shelf import Shelf
from nbgraph.syntax.sites import quick_calls
from nbgraph.tracing.job import Job, Outcome, Stage
from nbgraph.tracing.output import Echo, Recording
from nbgraph.tracing.recorder import OnSurprise, Recorder
from nbgraph.tracing.trace import SLOW
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.version import MISSING, Lost, Version
from nbgraph.workers import body, typed
from nbgraph.workers.interrupts import TimeUp, abortable, interrupts, on_main_thread, time_limit
from nbgraph.workers.shell import as_user_namespace
from nbgraph.workers.stepper import Stepper

AS_IT_IS = nullcontext()


def timed_out(name: str, seconds: float) -> NodeTimeout:
    return NodeTimeout(f"`{name}` was stopped after {seconds:.3g} s. Raise --timeout, or add --retry.")


class Attempt:
    def __init__(
        self,
        job: Job,
        workspace: Workspace,
        shelf: Shelf | None,
        echo: Echo | None = None,
        on_surprise: OnSurprise = lambda _: None,
    ) -> None:
        """Puts the inputs in place. Raises `Lost` if one cannot be restored."""
        self._job, self._workspace, self._values = job, workspace, workspace.namespace.values
        self._shelf = shelf if job.stepping else None
        self._stage: Stage = "unstarted"
        self.recording = Recording(echo)
        self._recorder = Recorder(job, workspace, self.recording)
        self._recorder.put_in_place(on_surprise)

    async def run(self) -> Outcome:
        recorder = self._recorder
        error = await self._run_recorded()
        if isinstance(error, TimeUp):
            error = timed_out(self._job.name, self._job.timeout or recorder.seconds)
        try:
            outcome = self._conclude(error, recorder.take_bound(error is None))
        except BaseException as failure:
            self._workspace.outdate(recorder.variables.distrust())
            if not isinstance(failure, KeyboardInterrupt | Lost):
                raise
            outcome = Outcome(recorder.resources.reads, recorder.outputs, error=failure)
        finally:
            recorder.survey.hashes.clear()
            recorder.survey.first_passes.clear()
        outcome.stage, outcome.harm, outcome.lines = self._stage, recorder.seen.harm, recorder.lines
        outcome.drawn = self._stepper.drawn if self._stepper else ()
        return outcome

    async def _run_recorded(self) -> BaseException | None:
        job, shell = self._job, self._workspace.shell(False)
        error: BaseException | None = None
        try:
            chunks = self._compile(shell)
        except (SyntaxError, NBGraphError) as refusal:
            chunks, error = [], refusal
        is_limited = job.timeout is not None and not (job.can_await and job.code.awaits)
        self._stepper = stepper = Stepper(self._recorder, self._shelf) if self._shelf and job.code.sites else None
        self._glance = Glance(job, self._workspace)
        self._recorder.start()
        try:
            with time_limit(job.timeout or 0) if is_limited else AS_IT_IS, self._as_users(shell), stepper or AS_IT_IS:
                if error is None:
                    interrupts.check()
                    self._stage, delivered = "cut off", interrupts.delivered
                    error = await body.run_chunks(chunks, self._values, self._show, self._wait)
                    if error is None or (_is_its_own(error) and interrupts.delivered == delivered):
                        self._stage = "ended" if error is None else "raised"
                    if error is None and interrupts.delivered != delivered and on_main_thread():
                        self._recorder.seen.whole.cannot_be_checked(Why.WENT_ON)
                if self._workspace.owns_state:
                    body.flush_output(self._workspace.shell(False))
        except (KeyboardInterrupt, TimeUp) as late:
            error, self._stage = late, "cut off" if self._stage == "raised" else self._stage
        finally:
            self._recorder.stop()
        if stepper:
            error = stepper.stopped or error
            stepper.close(has_ended=error is None)
            self._recorder.lines, self._recorder.seconds = stepper.lines, self._recorder.seconds - stepper.overhead
        if self._shelf and self._recorder.seconds > SLOW and self._recorder.seconds_outside_steps > SLOW:
            # One of the calls that were taken to be quick may be behind that.
            quick_calls.clear()
            job.code.forget_sites()
        return error

    def _compile(self, shell: Any) -> Sequence[body.Chunk]:
        job = self._job
        has_objects = bool([each for each in job.inputs.values() if each and not each.saved.frozen])
        chunks = body.compile_body(job.code, shell, self._shelf is not None, has_objects)
        if job.options.typed:
            typed.check_values(dict(job.code.shape.inputs), self._values, job.name, self._source_of)
        return chunks

    async def _wait(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        if not self._job.can_await:
            return await body.wait_on_own_loop(coroutine)
        interrupts.awaiting = True
        try:
            return await _within(self._job.timeout, coroutine)
        finally:
            interrupts.awaiting = False

    def _as_users(self, shell: Any) -> Any:
        if not self._job.code.magics or shell is None or shell.user_ns is self._values:
            return AS_IT_IS
        return as_user_namespace(shell, self._values)

    def _source_of(self, name: str) -> str:
        version = self._job.inputs.get(name)
        return getattr(version and version.writer, "name", "an earlier step")

    def _show(self, value: Any) -> None:
        shell, self._recorder.shown = self._workspace.shell(True), value if self._job.keeps_last_value else MISSING
        data, metadata = shell.display_formatter.format(value)
        if self._job.is_own and shell.user_ns is self._values:
            shell.displayhook.update_user_ns(value)
            shell.displayhook.fill_exec_result(value)
        self._recorder.resources.modules.add(type(value).__module__)
        if data:
            self.recording.add_rich("execute_result", data, metadata)

    def _conclude(self, error: BaseException | None, bound: dict[str, Any]) -> Outcome:
        recorder = self._recorder
        recorder.take_reads(bound)
        self._slowly(error, self._find_changes)
        if recorder.has_left_threads:
            recorder.variables.assume_changed()
        if self._stepper:
            self._stepper.vouch_for_inputs()
        error = error or self._refusal(bound)
        if error and not self._keeps_what_it_made(error):
            return Outcome(recorder.discard(), recorder.outputs, error=error)
        written = self._slowly(error, recorder.seal, bound, is_partial=error is not None)
        for version in written.values() if recorder.has_left_threads else ():
            version.is_quick = True  # However large, it is looked at again before each use.
        error = error or self._lacks_a_temporary(bound, written)
        result = recorder.result(written)
        if error:
            return Outcome(result.trace.reads, result.outputs, error=error, kept=result)
        return Outcome(result.trace.reads, result.outputs, result)

    def _find_changes(self) -> None:
        job, recorder = self._job, self._recorder
        glanced = self._glance.verdicts(recorder.seen.names)
        recorder.variables.find_changes(job.code, job.references.mentions, glanced=glanced)

    def _keeps_what_it_made(self, error: BaseException) -> bool:
        if self._job.operation_key:
            return self._stage in ("cut off", "ended")
        return self._job.keeps_partial and self._stage != "unstarted" and not isinstance(error, Held | HalfRestored)

    def _slowly(self, error: BaseException | None, work: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A second interrupt gives up the result, unless that can never be made again."""
        is_irreplaceable = self._job.operation_key or (error and self._keeps_what_it_made(error))
        return work(*args, **kwargs) if is_irreplaceable else abortable(work, *args, **kwargs)

    def _lacks_a_temporary(self, bound: dict[str, Any], written: dict[str, Version]) -> BadOption | None:
        node = self._job.name
        for name, version in written.items() if self._job.options.out else ():
            needed = sorted(version.saved.references.reads & bound.keys() - written.keys())
            if needed and callable(version.value):
                return BadOption(f"`{name}` uses `{needed[0]}`, which `{node}` does not publish. Add it to --out.")
        return None

    def _refusal(self, bound: dict[str, Any]) -> NBGraphError | None:
        job = self._job
        for name in job.options.out or ():
            if name not in bound and name not in job.code.binds and not job.inputs.get(name):
                return BadOption(f"`{job.name}` has --out {name}, but does not define `{name}`.")
            if name not in bound and job.inputs.get(name):
                bound[name] = self._values.get(name, MISSING)
        try:
            if job.options.typed:
                typed.check_values(dict(job.code.shape.outputs), self._values, job.name)
        except NBGraphError as mismatch:
            return mismatch
        return None


def _is_its_own(error: BaseException | None) -> bool:
    """As opposed to an interrupt, a timeout or an exit, or what a library has made of one."""
    met = set()
    while isinstance(error, Exception) and id(error) not in met:
        met.add(id(error))
        error = error.__context__
    return not isinstance(error, KeyboardInterrupt | TimeUp) and bool(met)


async def _within(seconds: float | None, coroutine: Coroutine[Any, Any, Any]) -> Any:
    try:
        async with asyncio.timeout(seconds) as limit:
            return await coroutine
    except TimeoutError:
        if limit.expired():
            raise TimeUp from None
        raise
