"""One attempt at a job: put its inputs in place, run it, and check afterwards what it did."""

import asyncio
import pickle
import sys
import time
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from nbgraph.errors import BadOption, NBGraphError, NodeTimeout
from nbgraph.executors import body, capture, typed
from nbgraph.executors.footprint import Footprint
from nbgraph.executors.interrupts import TimeUp, abortable, interrupts, time_limit
from nbgraph.executors.job import Job, Outcome, Result, Stage
from nbgraph.executors.namespace import OF_THE_SHELL, is_tracked
from nbgraph.executors.shell import as_user_namespace
from nbgraph.executors.site import Site
from nbgraph.executors.variables import Variables
from nbgraph.executors.widget_use import find_widget_use
from nbgraph.store.trace import Output, Trace
from nbgraph.syntax.clues import EVERYTHING
from nbgraph.values import changes
from nbgraph.values.digests import digest_of, token
from nbgraph.values.version import MISSING, Lost, Version, with_dependents

operation_key: ContextVar[str | None] = ContextVar("operation_key", default=None)


def timed_out(name: str, seconds: float) -> NodeTimeout:
    return NodeTimeout(f"`{name}` was stopped after {seconds:.3g} s. Raise --timeout, or add --retry.")


class Attempt:
    def __init__(self, job: Job, site: Site, echo: capture.Echo | None = None, is_own: bool = False) -> None:
        """Puts the inputs in place. Raises `Lost` if one cannot be restored.

        `is_own` says that the node's own cell is running, so that its value becomes `_` and `Out[n]`.
        """
        self._is_own = is_own
        self.job, self.site = job, site
        self.recording = capture.Recording(echo)
        namespace, survey = site.namespace, site.survey()
        self._footprint = Footprint(job, site.world, survey)
        self._footprint.seen.recording = self.recording
        self._stage: Stage = "unstarted"
        self._state = site.world.install(site.state_of(job.state)) if site.owns_state else site.world.known
        given = [*filter(None, job.inputs.values())]
        site.on_surprise(changes.make_ready(given, site.blobs, survey))
        self._variables = Variables(job.inputs, job.visible, survey, is_irreplaceable=bool(job.operation_key))
        survey.hashes.clear()
        if changeable := [version for version in given if not version.saved.frozen]:
            for version in with_dependents(changes.owners(changeable)):
                version.pin()
        for name, each in job.inputs.items():
            namespace.put(name, each.value if each else MISSING)
        # With these out of the way, whichever is there afterwards was assigned, even to the same object.
        self._binds = [*job.code.binds, *job.clues.stores]
        for name in list(namespace.known) if job.code.binds_anything else self._binds:
            if name not in job.inputs and is_tracked(name):
                namespace.put(name, MISSING)

    async def run(self, timeout: float | None = None, can_await: bool = False) -> Outcome:
        job, site, footprint = self.job, self.site, self._footprint

        async def wait(coroutine: Coroutine[Any, Any, Any]) -> Any:
            if not can_await:
                return await body.wait_on_own_loop(coroutine)
            interrupts.awaiting = True
            try:
                return await _within(timeout, coroutine)
            finally:
                interrupts.awaiting = False

        shell, size = site.shell(False), len(site.namespace.values)
        error: BaseException | None = None
        key = operation_key.set(job.operation_key)
        try:
            chunks = body.compile_body(job.code, shell)
            if job.options.typed:
                typed.check_values(dict(job.code.shape.inputs), site.namespace.values, job.name, self._source_of)
        except (SyntaxError, NBGraphError) as refusal:
            chunks, error = [], refusal
        limited = timeout is not None and not (can_await and job.code.awaits)
        capture.begin(self.recording, shell)
        footprint.begin(self._state, time.time_ns())
        began = time.perf_counter()
        try:
            with time_limit(timeout or 0) if limited else nullcontext(), self._as_users(shell):
                if error is None:
                    interrupts.check()
                    self._stage, delivered = "cut off", interrupts.delivered
                    error = await body.run_chunks(chunks, site.namespace.values, self._show, wait)
                    if error is None or (_is_its_own(error) and interrupts.delivered == delivered):
                        self._stage = "ended" if error is None else "raised"
                if site.owns_state:
                    body.flush_figures(site.shell(False))
        except (KeyboardInterrupt, TimeUp) as late:
            error, self._stage = late, "cut off" if self._stage == "raised" else self._stage
        finally:
            seconds = time.perf_counter() - began - footprint.seen.importing
            footprint.end()
            capture.end(self.recording)
            operation_key.reset(key)
        if isinstance(error, TimeUp):
            error = timed_out(job.name, timeout or seconds)
        try:
            outcome = self._conclude(error, self._take_bound(size, error is None), seconds)
        except BaseException as failure:
            site.outdate(self._variables.distrust())
            if not isinstance(failure, KeyboardInterrupt | Lost):
                raise
            outcome = Outcome(footprint.reads, self.recording.outputs(), error=failure)
        finally:
            self._variables.survey.hashes.clear()
        outcome.stage, outcome.harm = self._stage, footprint.seen.harm
        return outcome

    def _as_users(self, shell: Any) -> Any:
        if not self.job.code.magics or shell is None or shell.user_ns is self.site.namespace.values:
            return nullcontext()
        return as_user_namespace(shell, self.site.namespace.values)

    def _source_of(self, name: str) -> str:
        version = self.job.inputs.get(name)
        return getattr(version and version.writer, "name", "an earlier step")

    def _show(self, value: Any) -> None:
        shell = self.site.shell(True)
        data, metadata = shell.display_formatter.format(value)
        if self._is_own and shell.user_ns is self.site.namespace.values:
            shell.displayhook.update_user_ns(value)
            shell.displayhook.fill_exec_result(value)
        self._footprint.modules.add(type(value).__module__)
        if data:
            self.recording.add_rich("execute_result", data, metadata)

    def _take_bound(self, size: int, succeeded: bool) -> dict[str, Any]:
        namespace, code = self.site.namespace, self.job.code
        if code.binds_anything or EVERYTHING in self.job.clues.mentions:
            bound = namespace.take_changes()
        else:
            # A name that nobody foresaw is new, and so among the last.
            newest = namespace.newest(len(namespace.values) - size + len(self._binds))
            bound = namespace.take_changes([*self._binds, *newest])
        for name in code.surely_binds if succeeded else ():
            if name not in bound and is_tracked(name):
                bound[name] = namespace.values.get(name, MISSING)
        return bound

    def _conclude(self, error: BaseException | None, bound: dict[str, Any], seconds: float) -> Outcome:
        job, site, footprint, variables = self.job, self.site, self._footprint, self._variables
        seen, outputs = footprint.seen, self.recording.outputs()
        footprint.take_files(site.is_written_below)
        footprint.take_state()
        for name in seen.names - job.inputs.keys() - bound.keys():
            self._read_late(name)
        drawn_on = [root for root, called in job.code.shape.bare_calls if called != "savefig"]
        self._slowly(variables.find_changes, drawn_on=drawn_on)
        error = error or self._refusal(bound)
        if error and not (job.operation_key and self._stage in ("cut off", "ended")):
            variables.undo()
            site.outdate(variables.released)
            footprint.take_libraries((), False)
            self._judge_opaque({})
            leftovers = {name: value for name, value in bound.items() if value is not MISSING}
            return Outcome(variables.reads | footprint.reads, outputs, error=error, leftovers=leftovers)
        lineage = partial(variables.lineage, job.code, footprint.reads)
        try:
            closed = job.code.with_names
            versions = self._slowly(variables.write, bound, site.blobs, lineage, job.options.out, closed=closed)
        finally:
            site.outdate(variables.released)
        error = error or self._lacks_a_temporary(bound, versions)
        result = self._result(versions, outputs, seconds)
        if error:
            return Outcome(result.trace.reads, result.outputs, error=error, kept=result)
        return Outcome(result.trace.reads, result.outputs, result)

    def _slowly(self, work: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """A second interrupt gives up the result, unless that can never be made again."""
        return work(*args, **kwargs) if self.job.operation_key else abortable(work, *args, **kwargs)

    def _result(self, versions: dict[str, Version], outputs: list[Output], seconds: float) -> Result:
        job, site, footprint, variables = self.job, self.site, self._footprint, self._variables
        seen = footprint.seen
        computed = any(not (each.saved.frozen and each.saved.modules) for each in versions.values())
        footprint.take_unseen(site.namespace.values, bool(outputs) or computed)
        footprint.take_libraries(versions.values(), bool(outputs))
        self._judge_opaque(versions)
        variables.assume_hidden_code(versions, job.code)
        if job.options.keep is not None:
            variables.read_by_origin(versions, only_outside=True)
        if "ipywidgets" in sys.modules:
            outputs, of_widgets, once = find_widget_use(job, outputs, self.recording.was_bypassed, site.survey())
            footprint.reads |= of_widgets
            footprint.once = once or footprint.once
        reads = variables.reads | footprint.reads | self._reads_of_names()
        if any(OF_THE_SHELL.fullmatch(name) and name[-2:] != "__" for name in job.code.clues.reads):
            seen.volatile = seen.volatile or "uses IPython's history"
        versions |= footprint.writes
        trace = Trace(
            reads,
            {key: version.saved for key, version in versions.items()},
            pickle.dumps(outputs, 5) if outputs else b"",
            seconds,
            time.time(),
            job.code.imports,
            seen.volatile,
            seen.harm,
            footprint.once,
            warned=any("Warning" in output.get("text", "") for output in outputs) or bool(job.code.magics),
            inner=seen.inner,
            secret=seen.secret,
        )
        return Result(trace, versions, outputs)

    def _reads_of_names(self) -> dict[str, str]:
        """Which inputs hold which, and, for code that can look up any name, which names there are."""
        job, reads = self.job, {}
        for version in self._variables.inputs:
            if version.links and any(link.key in job.inputs for link in version.links):
                reads[f"holds:{version.key}"] = changes.holding_digest(version.key, job.visible)
        if EVERYTHING in job.clues.mentions:
            reads["names:"] = digest_of(*sorted(name for name, each in job.inputs.items() if each and each.digest))
        return reads

    def _lacks_a_temporary(self, bound: dict[str, Any], versions: dict[str, Version]) -> BadOption | None:
        for name, version in versions.items() if self.job.options.out else ():
            needed = sorted(version.saved.clues.reads & bound.keys() - versions.keys())
            if needed and callable(version.value):
                return BadOption(
                    f"`{name}` uses `{needed[0]}`, which `{self.job.name}` does not publish. Add it to --out."
                )
        return None

    def _refusal(self, bound: dict[str, Any]) -> NBGraphError | None:
        job, values = self.job, self.site.namespace.values
        for name in job.options.out or ():
            if name not in bound and name not in job.code.binds and not job.inputs.get(name):
                return BadOption(f"`{job.name}` has --out {name}, but does not define `{name}`.")
            if name not in bound and job.inputs.get(name):
                bound[name] = values.get(name, MISSING)
        try:
            if job.options.typed:
                typed.check_values(dict(job.code.shape.outputs), values, job.name)
        except NBGraphError as mismatch:
            return mismatch
        return None

    def _read_late(self, name: str) -> None:
        """A name that the code only came up with as it ran. It may have found the wrong version."""
        version, found = self.job.visible(name), self.site.namespace.known.get(name, MISSING)
        is_right = found is (version.value if version else MISSING) and (version is None or version.is_live)
        self._variables.reads[name] = (version.digest if version else "") if is_right else token()

    def _judge_opaque(self, versions: dict[str, Version]) -> None:
        seen = self._footprint.seen
        reached_outside = seen.harm.startswith("uses")
        for version in versions.values():
            saved = version.saved
            if saved.opaque and saved.stream is None and (saved.outside or reached_outside):
                origin = saved.origin if saved.outside else self._variables.lineage(self.job.code, {})
                version.saved, version.lasting = saved._replace(outside=True, origin=origin), True
                self._footprint.forget_held_files()
        for version in self._variables.inputs:
            if version.saved.opaque:
                seen.volatile = (
                    seen.volatile or f"uses `{version.key}`, a {version.saved.opaque} that cannot be checked"
                )
            if version.saved.outside:
                seen.harm = seen.harm or f"uses `{version.key}`, which reaches outside"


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
