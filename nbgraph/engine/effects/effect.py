"""Performing an operation once: claiming it, recording what came of it, and asking a person when that is not known."""

import pickle
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from nbgraph.engine.effects.inputs import tracked_reads
from nbgraph.engine.effects.operations import Doubt, Lookup, Operation, listed
from nbgraph.engine.effects.outputs import Outputs, Record, Restored, changed_in_place, lost_version
from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Step
from nbgraph.errors import BadOption, NBGraphError, OutputMismatch, UnknownOutcome, suggestion
from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Sharers, Variable, keyed, variables_of
from nbgraph.store.erasure import withheld
from nbgraph.store.journal import Entry, JournalUnavailable
from nbgraph.store.records import decode, encode
from nbgraph.store.shelf import ResultKey
from nbgraph.tracing.job import Outcome
from nbgraph.tracing.trace import Result, Trace, writes_of
from nbgraph.values.digests import digest_bytes
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version


def how_to_supply(cell: Cell, names: Collection[str]) -> str:
    return f"`%graph resolve {cell.name} done {', '.join(f'{name}=…' for name in list(names)[:3])}`"


class Effect:
    """One branch of an `--effect` node, on its way through the journal."""

    def __init__(self, lookup: Lookup, step: Step, key: Version | None) -> None:
        self._engine, self._cell, self._name = lookup.engine, lookup.cell, step.label
        self._journal, self._describer = lookup.engine.journal, lookup.describer
        self.operation = Operation(lookup, step, key)
        self._scope = self.operation.scope
        tools = [name for name, each in self.operation.subject.inputs.items() if not each.outline]
        self._outputs = Outputs(lookup.engine, self._scope, tools)
        self.error: UnknownOutcome | None = None
        self.lost: dict[str, str] = {}

    @property
    def operation_key(self) -> str:
        return self.operation.key

    @property
    def differences(self) -> Reason | None:
        return self.operation.differences(self.operation.done) if self.operation.done else None

    def start(self) -> None:
        operation = self.operation
        if operation.done or operation.doubt or not self._journal.claim(operation.entry, operation.known):
            newer = [each for each in self._journal.entries_like(operation.entry) if each.id not in operation.known]
            operation.doubt = Doubt("cut off", newer or [operation.entry])
            raise self.unknown("another attempt has just started it")

    def end(self, outcome: Outcome) -> Result | None:
        operation, entry = self.operation, self.operation.entry
        if outcome.stage in ("unstarted", "raised"):
            self._journal.withdraw(entry)
            return None
        made = outcome.result or outcome.kept
        entry.reads = self._describer.reads_of(self._scope, made.trace) if made else {}
        entry.state = "done" if outcome.stage == "ended" else "started"
        self._record(entry, None if isinstance(outcome.error, OutputMismatch) else made)
        if entry.state != "done":
            operation.doubt = Doubt("cut off", [entry])
            raise self.unknown(f"it was cut off ({type(outcome.error).__name__})")
        operation.done = entry
        if outcome.result is None:
            return None if outcome.error else self.restore()
        versions = variables_of(outcome.result.versions)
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
                self._engine.unkept_outputs[entry.id] = variables_of(made.versions)
        else:
            self._journal.save(entry)

    def _save(self, entry: Entry, record: Record) -> None:
        entry.record = encode(record.trace)
        self._journal.save(entry, record.blobs)

    def restore(self) -> Result:
        """The cache comes first, since it also knows what the outputs share with the inputs."""
        engine, entry = self._engine, self.operation.done
        assert entry
        found = engine.results.find(self._cache_key(entry), self._scope, self._cell.options, "all")
        if isinstance(found, Result):
            return found._replace(trace=found.trace._replace(notes=self._notes(_trace_of(entry))))
        trace = _trace_of(entry)
        return self._as_result(self._outputs.restore(trace, engine.unkept_outputs.get(entry.id, {})), trace)

    def _cache_key(self, entry: Entry) -> ResultKey:
        identity = f"{self._cell.source.identity} {entry.key} {digest_bytes(entry.record or b'')}"
        return self._engine.results.key(identity, self._scope.gather(self.operation.references)[0], self._scope)

    def _as_result(self, restored: Restored, made: Trace) -> Result:
        """Only a new operation runs an effect again: it is not volatile, and does not make its files again."""
        entry, scope, self.lost = self.operation.done, self._scope, restored.lost
        assert entry
        versions = restored.versions | {name: lost_version(name) for name in restored.lost}
        linked = [Variable.key(link.name) for each in versions.values() for link in each.links if scope.sees(link)]
        shared = [Sharers.key(name) for name in versions if (each := scope.variable(name)) and not each.saved.frozen]
        outside = map(self._describer.local, entry.reads)
        reads = tracked_reads(scope, self.operation.references, [*outside, *linked, *shared])
        writes = writes_of(keyed(versions))
        shown = pickle.dumps(restored.shown, 5) if restored.shown else b""
        trace = Trace(reads, writes, shown, made.seconds, time.time(), notes=self._notes(made), secret=made.secret)
        result = Result(trace, keyed(versions), restored.shown)
        if not restored.lost:
            self._engine.save(self._cell, self._cache_key(entry), result, self._cell.options)
        return result

    def _notes(self, trace: Trace) -> tuple[Reason, ...]:
        notes = [Reason(Why.NOT_AGAIN, differences)] if (differences := self.differences) else []
        notes += trace.notes
        if names := [name for name in self.lost if name not in self._cell.code.with_names]:
            supply = how_to_supply(self._cell, names)
            notes.append(Reason(Why.LOST_OUTPUTS, listed(names), self.lost[names[0]], supply))
        if notes and self._name != self._cell.name:
            notes[0] = Reason(Why.IN_BRANCH, self._name, notes[0])
        return tuple(notes)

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
        writes = variables_of(_trace_of(source).writes) if source else {}
        if source and source.state == "done" and source.record:
            return []
        return [name for name in self._outputs.foreseen() if name not in writes]

    def _source(self, doubt: Doubt) -> Entry | None:
        """The entry whose outputs are this operation's, if it happened. None if that could be any of several."""
        if doubt.kind != "format 1":
            return doubt.entries[0]
        bound = set(map(Variable.key, self._cell.code.binds))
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
            entry.reads = self._describer.reads_now(self._scope, source.reads)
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
        had = variables_of(trace.writes)
        kept = [name for name, saved in had.items() if saved.stream is not None and name not in supplied]
        done, blobs = self._completed(trace, supplied, works_out)
        has = variables_of(done.writes)
        worked_out = [name for name in has if name not in had and name not in supplied]
        origins = {Why.KEPT: kept, Why.WORKED_OUT: worked_out, Why.SUPPLIED: list(supplied)}
        notes = Reason(Why.RESOLVED), *(Reason(why, listed(names)) for why, names in origins.items() if names)
        missing = {name: withheld(Saved("")) for name in self._outputs.foreseen() if name not in has}
        return Record(done._replace(writes=done.writes | keyed(missing), notes=notes), blobs)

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
            if record.trace.writes[Variable.key(name)].stream is None:
                raise BadOption(f"`{name}` cannot be kept in the journal: it holds a secret, or does not pickle.")
        return record

    def forget_read(self, key: Key) -> None:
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


def in_question(engine: Engine, cell: Cell) -> Effect | None:
    """The branch that `resolve` is about: the one that is unknown, or else the first that has lost an output."""
    effects: Sequence[Effect] = engine.effects.get(cell, ())
    if cell.state == "unknown":
        return next((each for each in effects if each.error is cell.last_run.error and each.operation.doubt), None)
    return next((each for each in effects if each.lost and each.wanted), None) if cell.state == "fresh" else None


def resolve(engine: Engine, cell: Cell, verdict: str, supplied: Mapping[str, str]) -> None:
    first, effects = in_question(engine, cell), engine.effects.get(cell, ())
    if first and first.operation.doubt:
        for each in _asked_with(first, effects):
            each.confirm(supplied if each is first else {}) if verdict == "done" else each.rule_out()
    elif first and verdict == "done" and supplied:
        next((each for each in effects if supplied.keys() & each.lost), first).supply(supplied)
    elif first and verdict == "done":
        raise NBGraphError(f"`{cell.name}` is done already. To supply an output: {how_to_supply(cell, first.lost)}.")
    else:
        raise BadOption(f"`{cell.name}` is {cell.state}, not unknown, so there is nothing to resolve.")


def excuse_own_writes(engine: Engine, writer: Cell) -> None:
    """What a node does to a file after an effect above has read it makes no new operation."""
    for key in (key for key in writer.versions if key.kind.is_on_disk):
        for reader in list(engine.notebook.graph.readers.get(key, ())):
            if reader.options.effect and reader.position < writer.position and reader.result:
                reader.result.trace.reads.pop(key, None)
                for effect in engine.effects.get(reader, ()):
                    effect.forget_read(key)
