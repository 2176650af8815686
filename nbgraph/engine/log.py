"""Writing each attempt to the timeline, the journal and the `nbgraph` logger."""

import time
from collections.abc import Mapping

from nbgraph.engine.engine import Ending, Timing
from nbgraph.engine.steps import Step
from nbgraph.fallbacks import is_logging, logger
from nbgraph.resources.variables import variables_of
from nbgraph.store.journal import Journal, LoggedAttempt, Summary
from nbgraph.values.version import Version


def summaries(versions: Mapping[str, Version | None]) -> list[Summary]:
    present = ((name, version.saved) for name, version in versions.items() if version and version.digest)
    return [(name, saved.type, saved.shape, saved.size, saved.digest) for name, saved in present]


class Log:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self.timeline: list[Timing] = []

    def started(self, step: Step) -> None:
        if is_logging():
            logger.debug("%s: attempt %d started on %s", step.label, step.attempts, step.place)

    def ended(self, step: Step, outcome: Ending) -> None:
        if not step.is_body:
            return
        trace = step.result and step.result.trace
        saved = 0 if not trace else trace.seconds if outcome == "cached" else trace.saved
        self.timeline.append(
            Timing(step.label, step.cell.name, step.started, end := time.time(), outcome, step.place, saved)
        )
        if outcome != "cached":
            self._attempted(step, outcome, end)
        elif is_logging():
            logger.info("%s: restored from the cache", step.label)

    def _attempted(self, step: Step, outcome: Ending, end: float) -> None:
        # The class only: a message often quotes the data.
        error = type(step.error).__name__ if step.error and outcome == "failed" else ""
        inputs = summaries(step.job.inputs) if step.job else []
        outputs = summaries(variables_of(step.result.versions)) if step.result else []
        when = step.attempts, step.started, end
        # One that restored steps says nothing of how long the node takes.
        ending = "resumed" if step.result and step.result.trace.saved else outcome
        self._journal.log(
            attempt := LoggedAttempt(step.cell.name, step.name, *when, step.place, ending, error, inputs, outputs)
        )
        if is_logging():
            details = step.label, step.attempts, outcome, step.place, end - step.started, error and f" ({error})"
            logger.info("%s: attempt %d %s on %s in %.3f s%s", *details, extra={"attempt": attempt})
