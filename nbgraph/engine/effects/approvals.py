"""Waiting for a person to approve exactly this code and these inputs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from nbgraph.engine.effects.effect import Effect
from nbgraph.engine.effects.inputs import Describer, tracked_reads
from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Stop
from nbgraph.errors import BadOption
from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.tracing.trace import Trace
from nbgraph.values.digests import salted
from nbgraph.values.encoding import as_text, checksum

MOST_SHOWN = 6


@dataclass
class Request:
    """What a person is asked about."""

    subject: str
    reads: dict[str, str]
    """How the files and modules stand that earlier approved runs of this subject have read."""
    previews: dict[str, str]
    is_rejected: bool = False


class Approval:
    def __init__(self, engine: Engine, cell: Cell, describer: Describer, read_so_far: dict[Key, str]) -> None:
        """`read_so_far` is what the expressions in its options have read."""
        self._engine, self._cell, self._describer = engine, cell, describer
        self._scope = scope = engine.notebook.scope(cell)
        self._read_so_far = read_so_far
        about, options, journal = describer.subject(scope, scope.gather_node()[0]), cell.options, engine.journal
        inputs = {name: [each.digest, each.pickle if each.is_unsteady else ""] for name, each in about.inputs.items()}
        settings = [options.when, options.merge, options.each, options.until, options.key]
        subject = salted(checksum(as_text(["approval", about.code.digest, settings, inputs])), journal.salt)
        decisions = journal.decisions(cell.names, subject)
        now = describer.reads_now(scope, {key for decision in decisions for key in decision.reads})
        self._latest = next((each for each in decisions if each.reads.items() <= now.items()), None)
        engine.approvals[cell] = self._request = Request(
            subject, now | describer.reads_of(scope, Trace(read_so_far, {})), about.previews
        )

    def require(self, effects: Sequence[Effect] = ()) -> None:
        """An effect that has happened needs none, unless what it is asked to do now is something else."""
        latest, cell = self._latest, self._cell
        differences = [said for each in effects if (said := each.differences)]
        has_happened = cell.options.effect and all(each.operation.done for each in effects)
        if has_happened and not differences:
            return
        # Consent to go on without performing it again does not run out.
        if latest and latest.verdict == "approve" and (has_happened or (latest.until or 0) > time.time()):
            return
        reads = self._read_so_far | tracked_reads(
            self._scope, cell.references, map(self._describer.local, self._request.reads)
        )
        if latest and latest.verdict == "reject":
            self._request.is_rejected = True
            raise Stop("skipped", Reason(Why.REJECTED, latest.who), reads)
        self._engine.notebook.versions.depend_on(cell, reads)
        raise Stop("waiting", self._question(differences))

    def _question(self, differences: Sequence[Reason]) -> Reason:
        name, previews = self._cell.name, sorted(self._request.previews.items())
        shown = [f"{variable} = {preview}" for variable, preview in previews[:MOST_SHOWN]]
        shown += [f"{len(previews) - MOST_SHOWN} more"] if len(previews) > MOST_SHOWN else []
        subject = f" of {', '.join(shown)}" if shown else ""
        if not differences:
            return Reason(Why.NEEDS_APPROVAL, name, subject)
        others = f", as were {len(differences) - 1} more" if len(differences) > 1 else ""
        return Reason(Why.NEEDS_CONSENT, name, subject, differences[0], others)

    def note_run(self, trace: Trace) -> None:
        """From now on it covers only the files and modules as this run read them."""
        if self._latest and (reads := self._describer.reads_of(self._scope, trace)).keys() - self._latest.reads.keys():
            self._engine.journal.note_reads(self._latest, reads)


def decide(engine: Engine, cell: Cell, verdict: str) -> None:
    request: Request | None = engine.approvals.get(cell)
    if not cell.options.approve:
        raise BadOption(f"`{cell.name}` has no --approve, so there is nothing to {verdict}.")
    if not (request and (cell.state == "waiting" or (cell.state == "skipped" and request.is_rejected))):
        raise BadOption(f"`{cell.name}` is {cell.state}, not waiting. `%graph run {cell.name}` makes it ask.")
    lasts = cell.options.approve if verdict == "approve" else None
    engine.journal.decide(cell.name, request.subject, verdict, lasts, request.reads)
