"""Performing an operation once: claiming it, recording what came of it, and asking a person when that is not known."""

import pickle
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from nbgraph.errors import BadOption, NBGraphError, OutputMismatch, UnknownOutcome, suggestion
from nbgraph.executors.job import Outcome, Result
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.effects.inputs import tracked_reads
from nbgraph.runtime.effects.operations import Doubt, Lookup, Operation, listed
from nbgraph.runtime.effects.outputs import Outputs, Record, Restored, changed_in_place, lost_version
from nbgraph.runtime.session import Session
from nbgraph.runtime.step import Step
from nbgraph.store.erasure import withheld
from nbgraph.store.journal import Entry, JournalUnavailable
from nbgraph.store.trace import Trace, decode, encode
from nbgraph.values.digests import digest_bytes
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version


def how_to_supply(cell: Cell, names: Collection[str]) -> str:
    return f"`%graph resolve {cell.name} done {', '.join(f'{name}=…' for name in list(names)[:3])}`"


class Effect:
    """One branch of an `--effect` node, on its way through the journal."""

    def __init__(self, lookup: Lookup, step: Step, key: Version | None) -> None:
        self._session, self._cell, self._name = lookup.session, lookup.cell, step.name.removesuffix("[]")
        self._journal, self._describer = lookup.session.journal, lookup.describer
        self.operation = Operation(lookup, step, key)
        self._view = self.operation.view
        tools = [name for name, each in self.operation.subject.inputs.items() if not each.outline]
        self._outputs = Outputs(lookup.session, self._view, tools)
        self.error: UnknownOutcome | None = None
        self.lost: dict[str, str] = {}

    @property
    def operation_key(self) -> str:
        return self.operation.key

    @property
    def differences(self) -> str:
        return self.operation.differences(self.operation.done) if self.operation.done else ""

    def start(self) -> None:
        operation = self.operation
        if operation.done or operation.doubt or not self._journal.claim(operation.entry, operation.known):
            rivals = [each for each in self._journal.entries_like(operation.entry) if each.id not in operation.known]
            operation.doubt = Doubt("cut off", rivals or [operation.entry])
            raise self.unknown("another attempt has just started it")

    def end(self, outcome: Outcome) -> Result | None:
        operation, entry = self.operation, self.operation.entry
        if outcome.stage in ("unstarted", "raised"):
            self._journal.withdraw(entry)
            return None
        made = outcome.result or outcome.kept
        entry.reads = self._describer.reads_of(self._view, made.trace) if made else {}
        entry.state = "done" if outcome.stage == "ended" else "started"
        self._record(entry, None if isinstance(outcome.error, OutputMismatch) else made)
        if entry.state != "done":
            operation.doubt = Doubt("cut off", [entry])
            raise self.unknown(f"it was cut off ({type(outcome.error).__name__})")
        operation.done = entry
        if outcome.result is None:
            return None if outcome.error else self.restore()
        versions = {key: version for key, version in outcome.result.versions.items() if is_variable(key)}
        lost = self._outputs.unreached(changed_in_place(outcome.result.trace), versions)
        return self._as_result(Restored(versions, outcome.result.outputs, lost), outcome.result.trace)

    def _record(self, entry: Entry, made: Result | None) -> None:
        if made:
            record = self._outputs.record(made)
            is_whole = all(saved.stream is not None or not saved.digest for saved in record.trace.writes.values())
            try:
                self._save(entry, record)
            except JournalUnavailable:
                # Its outputs are too large, or the disk is nearly full. That it happened matters more.
                self._journal.save(replace(entry, record=None))
                entry.record, is_whole = None, False
            if not is_whole:
                self._session.unkept_outputs[entry.id] = made.versions
        else:
            self._journal.save(entry)

    def _save(self, entry: Entry, record: Record) -> None:
        entry.record = encode(record.trace)
        self._journal.save(entry, record.blobs)

    def restore(self) -> Result:
        """The cache comes first, since it also knows what the outputs share with the inputs."""
        session, entry = self._session, self.operation.done
        assert entry
        found = session.results.find(self._cache_key(entry), self._view, self._cell.options, "all")
        if isinstance(found, Result):
            return found._replace(trace=found.trace._replace(note=self._note(_trace_of(entry))))
        trace = _trace_of(entry)
        return self._as_result(self._outputs.restore(trace, session.unkept_outputs.get(entry.id, {})), trace)

    def _cache_key(self, entry: Entry) -> str:
        identity = f"{self._cell.identity} {entry.key} {digest_bytes(entry.record or b'')}"
        return self._session.results.key(identity, self._view.gather(self.operation.clues)[0], self._view)

    def _as_result(self, restored: Restored, made: Trace) -> Result:
        """Only a new operation runs an effect again: it is not volatile, and does not make its files again."""
        entry, view, self.lost = self.operation.done, self._view, restored.lost
        assert entry
        versions = restored.versions | {name: lost_version(name) for name in restored.lost}
        linked = (link.key for each in versions.values() for link in each.links if view.version(link.key) is link)
        shared = (f"shares:{name}" for name in versions if (each := view.version(name)) and not each.saved.frozen)
        reads = tracked_reads(view, self.operation.clues, [*map(self._describer.local, entry.reads), *linked, *shared])
        writes = {name: version.saved for name, version in versions.items()}
        shown = pickle.dumps(restored.shown, 5) if restored.shown else b""
        trace = Trace(reads, writes, shown, made.seconds, time.time(), note=self._note(made), secret=made.secret)
        result = Result(trace, versions, restored.shown)
        if not restored.lost:
            self._session.save(self._cell, self._cache_key(entry), result, self._cell.options)
        return result

    def _note(self, trace: Trace) -> str:
        said = [self.differences and f"{self.differences}, and is not performed again", trace.note]
        if names := [name for name in self.lost if name not in self._cell.code.with_names]:
            supply = how_to_supply(self._cell, names)
            said.append(f"lost: {listed(names)} ({self.lost[names[0]]}). To supply what a node needs: {supply}")
        text = " · ".join(filter(None, said))
        return text if not text or self._name == self._cell.name else f"{self._name}: {text}"

    def unknown(self, cause: str, others: int = 0) -> UnknownOutcome:
        name = self._cell.name
        more = f" So may {others} more of its branches, and one answer settles them all." if others else ""
        self.error = UnknownOutcome(
            f"`{self._name}` may or may not have happened: {cause}.{more} Check, then run "
            f"`%graph resolve {name} done` if it has, or `%graph resolve {name} retry` to perform it."
        )
        return self.error

    @property
    def wanted(self) -> list[str]:
        """The outputs that only a person can give."""
        doubt = self.operation.doubt
        if doubt is None:
            return [name for name in self.lost if name not in self._cell.code.with_names]
        source = self._source(doubt)
        writes = _trace_of(source).writes if source else {}
        if source and source.state == "done" and source.record:
            return []
        return [name for name in self._outputs.foreseen() if name not in writes]

    def _source(self, doubt: Doubt) -> Entry | None:
        """The entry whose outputs are this operation's, if it happened. None if that could be any of several."""
        if doubt.kind != "format 1":
            return doubt.entries[0]
        bound = set(self._cell.code.binds)
        ranks = [(bool(entry.inputs), len(bound & _trace_of(entry).writes.keys())) for entry in doubt.entries]
        return doubt.entries[ranks.index(max(ranks))] if ranks.count(max(ranks)) == 1 else None

    def rule_out(self) -> None:
        """It has not happened."""
        doubt = self.operation.doubt
        assert doubt
        for entry in doubt.entries:
            self._journal.decide(self._cell.name, self.operation.ruling_on(entry), "retry")
            if doubt.kind == "cut off":
                self._journal.withdraw(entry)

    def confirm(self, supplied: Mapping[str, str]) -> None:
        """It has happened."""
        operation, doubt = self.operation, self.operation.doubt
        assert doubt
        source = self._source(doubt)
        if source:
            # Whoever had started it may have reported back since.
            source = next(iter(self._journal.entries_where("id = ?", source.id)), source)
        entry = replace(operation.entry, id=None, state="done")
        if source:
            entry.reads = self._describer.reads_now(self._view, source.reads)
            entry.inputs = source.inputs if source.format > 1 and not entry.outline else entry.inputs
            is_unclaimed = source.format == 1 and source.folder == entry.folder and not source.node
            entry.id = source.id if doubt.kind == "cut off" or is_unclaimed else None
        trace = _trace_of(source) if source else Trace({}, {})
        if source and source.state == "done" and source.record:
            record = self._completed(trace, supplied, works_out=False)
        else:
            record = self._after_cut(trace, supplied, works_out=not (source and operation.differences(entry)))
        self._save(entry, record)
        self._journal.decide(self._cell.name, f"entry {entry.id}", "done")

    def _after_cut(self, trace: Trace, supplied: Mapping[str, str], works_out: bool) -> Record:
        kept = [name for name, saved in trace.writes.items() if saved.stream is not None and name not in supplied]
        done, blobs = self._completed(trace, supplied, works_out)
        worked_out = [name for name in done.writes if name not in trace.writes and name not in supplied]
        said = [
            "resolved as done",
            kept and f"kept {listed(kept)} as it stood when it was cut off",
            worked_out and f"worked out {listed(worked_out)} from its inputs",
            supplied and f"took {listed(list(supplied))} as supplied",
        ]
        missing = {name: withheld(Saved("")) for name in self._outputs.foreseen() if name not in done.writes}
        return Record(done._replace(writes=done.writes | missing, note="; ".join(filter(None, said))), blobs)  # type: ignore[arg-type]

    def supply(self, supplied: Mapping[str, str]) -> None:
        entry = self.operation.done
        assert entry
        self._save(entry, self._completed(_trace_of(entry), supplied, works_out=False))
        self._journal.decide(self._cell.name, f"outputs of entry {entry.id}", "done")

    def _completed(self, trace: Trace, supplied: Mapping[str, str], works_out: bool) -> Record:
        outputs = [*self._outputs.foreseen(), *self.lost]
        for name in supplied.keys() - outputs:
            raise BadOption(f"`{self._cell.name}` has no output `{name}`.{suggestion(name, outputs)}")
        record = self._outputs.completed(trace, supplied, works_out)
        for name in supplied:
            if record.trace.writes[name].stream is None:
                raise BadOption(f"`{name}` cannot be kept in the journal: it holds a secret, or does not pickle.")
        return record

    def forget_read(self, key: str) -> None:
        entry = self.operation.done
        if entry and entry.reads.pop(self._describer.portable(key), None) is not None:
            self._journal.save(entry)


def _trace_of(entry: Entry) -> Trace:
    return (entry.record and decode(entry.record)) or Trace({}, {})


def refuse_unknown(effects: Sequence[Effect]) -> None:
    if in_doubt := [each for each in effects if each.operation.doubt]:
        first = in_doubt[0]
        raise first.unknown(str(first.operation.doubt), len(_asked_with(first, in_doubt)) - 1)


def _asked_with(first: Effect, effects: Sequence[Effect]) -> list[Effect]:
    """Each that was cut off is a question of its own. A move or an upgrade raises the same one for all branches."""
    doubt = first.operation.doubt
    if doubt is None or doubt.kind == "cut off":
        return [first]
    return [each for each in effects if each.operation.doubt and each.operation.doubt.kind == doubt.kind]


def in_question(cell: Cell) -> Effect | None:
    """The branch that `resolve` is about: the one that is unknown, or else the first that has lost an output."""
    effects: Sequence[Effect] = cell.effects
    if cell.state == "unknown":
        return next((each for each in effects if each.error is cell.error and each.operation.doubt), None)
    return next((each for each in effects if each.lost and each.wanted), None) if cell.state == "fresh" else None


def resolve(cell: Cell, verdict: str, supplied: Mapping[str, str]) -> None:
    first = in_question(cell)
    if first and first.operation.doubt:
        for each in _asked_with(first, cell.effects):
            each.confirm(supplied if each is first else {}) if verdict == "done" else each.rule_out()
    elif first and verdict == "done" and supplied:
        next((each for each in cell.effects if supplied.keys() & each.lost), first).supply(supplied)
    elif first and verdict == "done":
        raise NBGraphError(f"`{cell.name}` is done already. To supply an output: {how_to_supply(cell, first.lost)}.")
    else:
        raise BadOption(f"`{cell.name}` is {cell.state}, not unknown, so there is nothing to resolve.")


def excuse_own_writes(session: Session, writer: Cell) -> None:
    """What a node does to a file after an effect above has read it makes no new operation."""
    for key in (key for key in writer.versions if key.startswith("file:")):
        for reader in list(session.graph.readers.get(key, ())):
            if reader.options.effect and reader.position < writer.position and reader.result:
                reader.result.trace.reads.pop(key, None)
                for effect in reader.effects:
                    effect.forget_read(key)
