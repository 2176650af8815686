"""Writing each attempt to the timeline, the journal and the `nbgraph` logger."""

import logging
import time
from collections.abc import Mapping
from typing import Literal

from nbgraph.graph.vertex import is_variable
from nbgraph.runtime.picture import Span
from nbgraph.runtime.step import Step
from nbgraph.runtime.tasks import Tasks
from nbgraph.store.journal import Attempt, Summary
from nbgraph.values.version import Version

logger = logging.getLogger("nbgraph")


def _is_wanted() -> bool:
    """Only once the user has turned to this logger: `basicConfig` alone must not fill their cells with our lines."""
    return bool(logger.level or logger.handlers)


def summaries(versions: Mapping[str, Version | None]) -> list[Summary]:
    return [
        (name, saved.type, saved.shape, saved.size, saved.digest)
        for name, version in versions.items()
        if version and (saved := version.saved).digest and is_variable(name)
    ]


def started(step: Step) -> None:
    if _is_wanted():
        logger.debug("%s: attempt %d started on %s", step.name, step.attempts, step.place)


def ended(tasks: Tasks, step: Step, outcome: Literal["computed", "cached", "failed", "cancelled"]) -> None:
    if step.role == "expression":
        return
    end, result = time.time(), step.result
    saved = result.trace.seconds if result and outcome == "cached" else 0
    tasks.timeline.append(Span(step.name, step.cell.name, step.started, end, outcome, step.place, saved))
    if outcome == "cached":
        return logger.info("%s: restored from the cache", step.name) if _is_wanted() else None
    # The class only: a message often quotes the data.
    error = type(step.error).__name__ if step.error and outcome == "failed" else ""
    inputs, outputs = (
        summaries(step.job.inputs if step.job else {}),
        summaries(result.versions if result else {}),
    )
    attempt = Attempt(
        step.cell.name,
        step.name,
        step.attempts,
        step.started,
        end,
        step.place,
        outcome,
        error,
        inputs,
        outputs,
    )
    tasks.session.journal.log(attempt)
    if _is_wanted():
        message = "%s: attempt %d %s on %s in %.3f s%s"
        details = step.name, step.attempts, outcome, step.place, end - step.started, error and f" ({error})"
        logger.info(message, *details, extra={"attempt": attempt})
    return None
