"""Control flow: a node with `--merge`, `--when`, `--each` or `--until`, as a sequence of ordinary steps."""

import pickle
import time
from collections.abc import Generator, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from nbgraph.engine import policy
from nbgraph.engine.effects.approvals import Approval
from nbgraph.engine.effects.effect import Effect, refuse_unknown
from nbgraph.engine.effects.operations import Lookup
from nbgraph.engine.effects.outputs import lost_version
from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Branch, Expression, Program, Step, Stop, WholeNode
from nbgraph.errors import BadExpression, LoopLimit, MergeConflict, NodeTimeout
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.declaration import MERGES
from nbgraph.notebook.scope import Overlay
from nbgraph.reasons import Reason, Why
from nbgraph.resources.generators import RandomState, is_seeded
from nbgraph.resources.key import Key
from nbgraph.resources.variables import FromDep, Holdings, Sharers, Variable, in_order, keyed, variables_of
from nbgraph.steps import ledger
from nbgraph.syntax.code import Code
from nbgraph.syntax.line import split_each
from nbgraph.syntax.names import is_tracked
from nbgraph.syntax.options import NO_OPTIONS, Options
from nbgraph.tracing.folders import fixed_in_all
from nbgraph.tracing.trace import Result, Trace, writes_of
from nbgraph.values.changes import owners
from nbgraph.values.seal import seal
from nbgraph.values.version import Version

ANSWER = "nbgraph_answer"
MOST_STEPS, MOST_ITEMS = 100, 100_000


def program_of(engine: Engine, whole: WholeNode) -> Program:
    if whole.options.is_composite:
        return (yield from Composite(engine, whole.cell).run())
    yield [whole]
    assert whole.result
    return whole.result


class Composite:
    def __init__(self, engine: Engine, cell: Cell) -> None:
        self._engine, self._cell, self._options = engine, cell, cell.options
        self._scope, self._load = engine.notebook.scope(cell), engine.workspace.load
        self._reads: dict[Key, str] = {}
        self._traces: list[Trace] = []
        self._outputs: list[Any] = []
        self._notes: tuple[Reason, ...] = ()
        self._lookup = Lookup(engine, cell)
        self._approval: Approval | None = None
        self._effects: list[Effect] = []
        engine.effects[cell], engine.approvals[cell] = self._effects, None

    def run(self) -> Program:
        options = self._options
        merged = yield from self._merge()
        if options.when and not (yield from self._test("--when", options.when, merged)):
            raise Stop("skipped", Reason(Why.CONDITION_FALSE, options.when), self._reads)
        if options.approve and not options.effect:
            self._require_approval()
        if options.each:
            written = yield from self._fan_out(options.each, merged)
        elif options.until:
            written = yield from self._loop(options.until, merged)
        else:
            (result,) = yield from self._bodies([self._body("", merged, options)])
            written = result.versions
        whole = self._assemble({**merged, **written}, reseal=bool(merged or options.until))
        if self._approval:
            self._approval.note_run(whole.trace)
        return whole

    def _require_approval(self, effects: Sequence[Effect] = ()) -> None:
        self._approval = Approval(self._engine, self._cell, self._lookup.describer, self._reads)
        self._approval.require(effects)

    def _body(self, index: object, overlay: Overlay, options: Options, salt: str = "") -> Step:
        return Branch(f"{self._cell.name}[{index}]", self._cell, self._cell.code, options, overlay, salt)

    def _bodies(self, steps: list[Step]) -> Generator[list[Step], None, list[Result]]:
        yield from self._perform(steps)
        return self._collect(steps)

    def _perform(self, steps: list[Step]) -> Generator[list[Step]]:
        if not self._options.effect:
            if steps:
                yield steps
            return
        effects = yield from self._look_up(steps)
        if self._options.approve:
            self._require_approval(effects)
        firsts: dict[str, Step] = {}
        for step, effect in zip(steps, effects, strict=True):
            if effect.operation.done:
                step.result, step.cached = effect.restore(), True
            elif firsts.setdefault(effect.operation.entry.key, step) is step:
                step.effect = effect
        if firsts:
            yield list(firsts.values())
        # Branches with one key are one operation.
        if twins := [step for step in steps if step.result is None]:
            yield from self._perform(twins)

    def _look_up(self, steps: list[Step]) -> Generator[list[Step], None, list[Effect]]:
        text, keys = self._options.key, []
        for step in steps:
            keys.append((yield from self._evaluate("--key", text, step.overlay)) if text else None)
        effects = [Effect(self._lookup, step, key) for step, key in zip(steps, keys, strict=True)]
        self._effects += effects
        refuse_unknown(effects)
        return effects

    def _collect(self, steps: list[Step]) -> list[Result]:
        for step in steps:
            self._take(step)
            self._outputs += step.result.outputs if step.result else []
        return [step.result for step in steps if step.result]

    def _take(self, step: Step) -> None:
        """The node reads what its steps read of the notebook and the world."""
        assert step.result
        self._traces.append(trace := step.result.trace)
        for key, digest in trace.reads.items():
            if (Variable.key(key.name) if key.kind in (Sharers, Holdings) else key) not in step.overlay:
                self._reads.setdefault(key, digest)

    def _evaluate(self, flag: str, text: str, overlay: Overlay, said: str = "") -> Generator[list[Step], None, Version]:
        name, salt = f"{self._cell.name} {flag}", f"{flag} {said or text}"
        step = Expression(name, self._cell, _expression(text), ONLY_ANSWER, overlay, salt)
        yield [step]
        self._take(step)
        assert step.result
        return step.result.versions[Variable.key(ANSWER)]

    def _test(self, flag: str, text: str, overlay: Overlay) -> Generator[list[Step], None, bool]:
        return bool((yield from self._evaluate(flag, f"True if ({text}\n) else False", overlay, text)).value)

    def _apart(self, values: dict[str, Any], origins: Iterable[Version]) -> Overlay:
        """Copies that share nothing with the notebook's values, except their classes."""
        classes = [each for each in owners(origins) if isinstance(each.value, type)]
        self._read(filter(self._scope.sees, classes))
        sealed = seal(values, classes, self._scope.survey())
        copies: dict[str, Version] = {}
        for name, version in sealed.items():
            links = tuple(copies[link.name] if sealed.get(link.name) is link else link for link in version.links)
            copies[name] = version if version.saved.frozen or version.saved.stream is None else version.copy(links)
        return keyed(copies)

    def _read(self, variables: Iterable[Version]) -> None:
        self._reads.update({Variable.key(each.name): each.digest for each in variables})

    def _merge(self) -> Generator[list[Step], None, Overlay]:
        merged: Overlay = {}
        for name, how in self._options.merge:
            found = {dep: self._scope.require(FromDep.key(name, dep)) for dep in self._options.deps}
            self._reads.update({FromDep.key(name, dep): each.digest if each else "" for dep, each in found.items()})
            versions = {dep: version for dep, version in found.items() if version and version.digest}
            if not versions:
                raise MergeConflict(
                    f"`{self._cell.name}` has --merge {name}={how}, but none of its deps gives `{name}`."
                )
            values = {dep: self._load(version) for dep, version in versions.items()}
            overlay = self._apart({name: self._join(name, how, values)}, versions.values())
            if how not in MERGES:
                text = f"__import__('functools').reduce({how}, {name})"
                answer = yield from self._evaluate("--merge", text, overlay, f"{name}={how}")
                overlay = self._apart({name: answer.value}, [answer])
            merged |= overlay
        return merged

    def _join(self, name: str, how: str, values: dict[str, Any]) -> Any:
        if how != "dict":
            in_order = list(values.values())
            return in_order[0] if how == "first" else in_order[-1] if how == "last" else in_order
        joined = {}
        givers: dict[Any, str] = {}
        for dep, value in values.items():
            problem = f"`{self._cell.name}` cannot --merge {name}=dict"
            if not hasattr(value, "items"):
                raise MergeConflict(f"{problem}: `{dep}` gives a {type(value).__name__}.")
            for key, item in value.items():
                if givers.setdefault(key, dep) != dep:
                    raise MergeConflict(f"{problem}: both `{givers[key]}` and `{dep}` give the key {key!r}.")
                joined[key] = item
        return joined

    def _fan_out(self, each: str, merged: Overlay) -> Generator[list[Step], None, Overlay]:
        cell, (target, source) = self._cell, split_each(each)
        names = Code(f"{target} = 0").binds
        some = f"__import__('itertools').islice(({source}), {MOST_ITEMS + 1})"
        items = yield from self._evaluate("--each", f"[({', '.join(names)},) for {target} in {some}]", merged, each)
        if len(items.value) > MOST_ITEMS:
            raise BadExpression(
                f"--each {each} of `{cell.name}` has more than {MOST_ITEMS:,} items, and each would be a branch with "
                "a result of its own. Give it batches, as with itertools.batched, or loop inside the node."
            )
        origins = [each for each in owners([items]) if isinstance(each.value, type)]
        overlays = (merged | self._apart(dict(zip(names, item, strict=True)), origins) for item in items.value)
        steps = [self._body(index, overlay, self._options) for index, overlay in enumerate(overlays)]
        cell.record(progress=(0, len(steps)))
        return self._as_lists((yield from self._branches(steps)))

    def _as_lists(self, results: list[Result]) -> Overlay:
        """Each name that any branch wrote, with an item for each branch."""
        cell, lost = self._cell, self._lost_outputs()
        branches = [
            {name: each for name, each in variables_of(result.versions).items() if each.digest} for result in results
        ]
        foreseen = self._options.out or filter(is_tracked, cell.code.binds)
        written = dict.fromkeys([name for branch in branches for name in branch] if results else foreseen)
        resources = {
            key: each for result in results for key, each in result.versions.items() if key.kind is not Variable
        }
        lists: dict[str, Any] = {
            name: [self._load(branch[name]) if name in branch else None for branch in branches]
            for name in written
            if name not in lost
        }
        for name in lists.keys() & cell.code.imported_names:
            imported = lists.pop(name)  # A list of one module would break every use of its name below.
            lists |= {name: imported[0]} if imported else {}
        parts = [version for result in results for version in result.versions.values()]
        return self._seal(lists, parts) | resources | keyed({name: lost_version(name) for name in sorted(lost)})

    def _lost_outputs(self) -> set[str]:
        return {name for effect in self._effects for name in effect.lost}

    def _branches(self, steps: list[Step]) -> Generator[list[Step], None, list[Result]]:
        """All at once, except that those that draw from a seeded generator take turns, as in a `for` loop."""
        if not is_seeded(self._scope.state()):
            return (yield from self._bodies(steps))
        done: list[Step] = []
        drawn: Overlay = {}
        takes_turns = True
        while rest := steps[len(done) :][: 1 if takes_turns else None]:
            batch = [replace(step, overlay=step.overlay | drawn) for step in rest]
            yield from self._perform(batch)
            for step in batch:
                done.append(step)
                written = step.result.versions if step.result else {}
                state = {key: version for key, version in written.items() if key.kind is RandomState}
                drawn, takes_turns = drawn | state, bool(state)
                if state and not self._options.effect:
                    break
        return self._collect(done)

    def _loop(self, until: str, merged: Overlay) -> Generator[list[Step], None, Overlay]:
        cell, options = self._cell, self._options
        limit = options.max_steps or MOST_STEPS
        timeout, began = policy.timeout_of(cell, options, self._engine.journal), time.monotonic()
        state, seen = dict(merged), set()
        for count in range(limit):
            cell.record(progress=(count, limit))
            if options.budget and (count or self._can_evaluate(options.budget, state)):
                if not (yield from self._test("--budget", options.budget, state)):
                    raise self._limit(f"its budget, {options.budget}, turned false", count)
            left = timeout and timeout - (time.monotonic() - began)
            if left is not None and left <= 0:
                raise NodeTimeout(
                    f"`{cell.name}` was stopped after {timeout:.3g} s and {count} steps. Raise --timeout."
                )
            step = self._body(count, state, replace(options, out=None, timeout=left), str(count))
            (result,) = yield from self._bodies([step])
            if not count:
                seen.add(self._summary({key: self._scope.version(key) for key in result.versions} | merged))
            state = state | result.versions
            if (yield from self._test("--until", until, state)):
                self._notes = (Reason(Why.LOOP_ENDED, count + 1),)
                cell.record(progress=(count + 1, count + 1))
                return {key: each for key, each in state.items() if self._publishes(key)}
            may_vary = result.trace.volatile or any(key.kind.is_by_chance for key in self._reads)
            if (summary := self._summary(state)) in seen and not may_vary:
                raise self._limit("it makes no progress: a step ended as an earlier one did", count + 1)
            seen.add(summary)
        raise self._limit(f"it reached its limit of {limit} steps (--max-steps)", limit)

    def _publishes(self, key: Key) -> bool:
        return not self._options.out or key.kind is not Variable or key.name in self._options.out

    def _can_evaluate(self, text: str, state: Overlay) -> bool:
        names = _expression(text).references.reads.intersection(self._cell.code.binds)
        return all(key in state or self._scope.digest(key) for key in map(Variable.key, names))

    @staticmethod
    def _summary(state: Mapping[Key, Version | None]) -> frozenset[tuple[Key, str]]:
        return frozenset((key, version.digest) for key, version in state.items() if version)

    def _limit(self, reason: str, steps: int) -> LoopLimit:
        return LoopLimit(f"`{self._cell.name}` stopped after {steps} steps, before {self._options.until}: {reason}.")

    def _seal(self, values: dict[str, Any], parts_from: Iterable[Version]) -> Overlay:
        """As the node's own writes, linked to what the node sees rather than to what its steps saw."""
        inputs = [each for each in owners(parts_from) if each.name not in values and self._scope.sees(each)]
        versions = seal(values, inputs, self._scope.survey(), lambda: repr(in_order(self._reads)))
        linked = {link for version in versions.values() for link in version.links}
        self._read(each for each in inputs if each in linked)
        return keyed(versions)

    def _assemble(self, versions: Overlay, reseal: bool) -> Result:
        if reseal:
            lost, variables = self._lost_outputs(), variables_of(versions)
            values = {name: self._load(each) for name, each in variables.items() if each.digest and name not in lost}
            sealed = self._seal(values, versions.values())
            versions = sealed | {key: each for key, each in versions.items() if key not in sealed}
        traces = self._traces

        def first(field: str) -> Any:
            return next(filter(None, (getattr(trace, field) for trace in traces)), None)

        trace = Trace(
            self._reads,
            writes_of(versions),
            pickle.dumps(self._outputs, 5) if self._outputs else b"",
            sum(trace.seconds for trace in traces),
            min((trace.made for trace in traces), default=time.time()),
            self._cell.code.imports,
            first("volatile"),
            None if self._options.effect else first("harm"),
            first("once"),
            self._notes or _first_of([trace.notes for trace in traces if trace.notes]),
            inner=traces[-1].inner if traces and not self._options.until else b"",
            secret=first("secret") or "",
            fixed=fixed_in_all(traces),
            unfollowed=first("unfollowed"),
            unclean=first("unclean"),
            lines=ledger.merged(line for trace in traces for line in trace.lines),
        )
        return Result(trace, versions, self._outputs)


def _first_of(notes: list[tuple[Reason, ...]]) -> tuple[Reason, ...]:
    more = [Reason(Why.MORE_BRANCHES, len(notes) - 1)] if len(notes) > 1 else []
    return (*notes[0], *more) if notes else ()


ONLY_ANSWER = replace(NO_OPTIONS, out=(ANSWER,))


@lru_cache(256)
def _expression(text: str) -> Code:
    return Code(f"{ANSWER} = ({text}\n)")
