"""Control flow: a node with `--merge`, `--when`, `--each` or `--until`, as a sequence of ordinary steps."""

import pickle
import time
from collections.abc import Generator, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from nbgraph.errors import BadExpression, LoopLimit, MergeConflict, NBGraphError, NodeTimeout
from nbgraph.executors.job import Result
from nbgraph.executors.namespace import is_tracked
from nbgraph.graph.options import NO_OPTIONS, Options
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime import policy
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.effects.approvals import Approval
from nbgraph.runtime.effects.effect import Effect, refuse_unknown
from nbgraph.runtime.effects.operations import Lookup
from nbgraph.runtime.effects.outputs import lost_version
from nbgraph.runtime.session import Session
from nbgraph.runtime.step import Recipe, Step, Stop
from nbgraph.runtime.view import View
from nbgraph.store.trace import Trace
from nbgraph.syntax.code import Code
from nbgraph.syntax.line import split_each
from nbgraph.values.changes import owners
from nbgraph.values.seal import seal
from nbgraph.values.version import Version

ANSWER = "nbgraph_answer"
MOST_STEPS = 100
Overlay = dict[str, Version]


def recipe(session: Session, cell: Cell) -> Recipe:
    return Composite(session, cell).run()


def blame(step: Step, error: BaseException) -> BaseException:
    """The error to report, naming the option or the branch that it came from."""
    if step.role == "expression" and not isinstance(error, NBGraphError):
        return BadExpression(f"{step.salt} of `{step.cell.name}` failed with {type(error).__name__}: {error}")
    if step.role == "body" and step.name != f"{step.cell.name}[]" and not isinstance(error, NBGraphError):
        error.add_note(f"in {step.name}")
    return error


class Composite:
    def __init__(self, session: Session, cell: Cell) -> None:
        self._session, self._cell, self._options = session, cell, cell.options
        self._view = View(session.ledger, cell)
        self._reads: dict[str, str] = {}
        self._traces: list[Trace] = []
        self._outputs: list[Any] = []
        self._note = ""
        self._lookup = Lookup(session, cell)
        self._approval: Approval | None = None
        cell.effects, cell.approval = [], None

    def run(self) -> Recipe:
        options = self._options
        merged = yield from self._merge()
        if options.when and not (yield from self._test("--when", options.when, merged)):
            raise Stop("skipped", f"--when {options.when} is false", self._reads)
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
        self._approval = Approval(self._session, self._cell, self._lookup.describer, self._reads)
        self._approval.require(effects)

    def _body(self, index: object, overlay: Overlay, options: Options, salt: str = "") -> Step:
        return Step(f"{self._cell.name}[{index}]", self._cell, self._cell.code, options, "body", overlay, salt)

    def _bodies(self, steps: list[Step]) -> Generator[list[Step], None, list[Result]]:
        yield from self._perform(steps)
        return self._collect(steps)

    def _perform(self, steps: list[Step]) -> Generator[list[Step], None, None]:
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
        self._cell.effects = [*self._cell.effects, *effects]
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
            if key.removeprefix("shares:").removeprefix("holds:") not in step.overlay:
                self._reads.setdefault(key, digest)

    def _evaluate(self, flag: str, text: str, overlay: Overlay, said: str = "") -> Generator[list[Step], None, Version]:
        code = _expression(text)
        step = Step(
            f"{self._cell.name} {flag}",
            self._cell,
            code,
            ONLY_ANSWER,
            "expression",
            overlay,
            f"{flag} {said or text}",
        )
        yield [step]
        self._take(step)
        assert step.result
        return step.result.versions[ANSWER]

    def _test(self, flag: str, text: str, overlay: Overlay) -> Generator[list[Step], None, bool]:
        return bool((yield from self._evaluate(flag, f"True if ({text}\n) else False", overlay, text)).value)

    def _load(self, version: Version) -> Any:
        return version.load(self._session.site.blobs, self._session.site.namespace.values)

    def _apart(self, values: dict[str, Any], origins: Iterable[Version]) -> Overlay:
        """Copies that share nothing with the notebook's values, except their classes."""
        classes = [each for each in owners(origins) if isinstance(each.value, type)]
        self._reads.update({each.key: each.digest for each in classes if self._view.version(each.key) is each})
        sealed = seal(values, classes, self._session.site.survey())
        copies: Overlay = {}
        for key, version in sealed.items():
            links = tuple(copies[link.key] if sealed.get(link.key) is link else link for link in version.links)
            copies[key] = version if version.saved.frozen or version.saved.stream is None else version.copy(links)
        return copies

    def _merge(self) -> Generator[list[Step], None, Overlay]:
        merged: Overlay = {}
        for name, how in self._options.merge:
            found = {dep: self._view.require(f"{name}@{dep}") for dep in self._options.deps}
            self._reads.update({f"{name}@{dep}": each.digest if each else "" for dep, each in found.items()})
            versions = {dep: version for dep, version in found.items() if version and version.digest}
            if not versions:
                raise MergeConflict(
                    f"`{self._cell.name}` has --merge {name}={how}, but none of its deps gives `{name}`."
                )
            values = {dep: self._load(version) for dep, version in versions.items()}
            overlay = self._apart({name: self._join(name, how, values)}, versions.values())
            if how not in ("list", "first", "last", "dict"):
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
        items = yield from self._evaluate("--each", f"[({', '.join(names)},) for {target} in ({source})]", merged, each)
        origins = [each for each in owners([items]) if isinstance(each.value, type)]
        overlays = (merged | self._apart(dict(zip(names, item, strict=True)), origins) for item in items.value)
        steps = [self._body(index, overlay, self._options) for index, overlay in enumerate(overlays)]
        cell.progress = 0, len(steps)
        results = yield from self._branches(steps)
        foreseen = self._options.out or [name for name in cell.code.binds if is_tracked(name)]
        written = dict.fromkeys(foreseen if not results else ())
        resources: Overlay = {}
        for result in results:
            written.update(
                {key: None for key, version in result.versions.items() if is_variable(key) and version.digest}
            )
            resources.update({key: version for key, version in result.versions.items() if not is_variable(key)})
        lost = self._lost_outputs()
        lists: dict[str, Any] = {
            name: [
                self._load(found) if (found := result.versions.get(name)) and found.digest else None
                for result in results
            ]
            for name in written
            if name not in lost
        }
        for name in lists.keys() & cell.code.imported_names:
            imported = lists.pop(name)  # A list of one module would break every use of its name below.
            lists |= {name: imported[0]} if imported else {}
        parts = [version for result in results for version in result.versions.values()]
        return self._seal(lists, parts) | resources | {name: lost_version(name) for name in sorted(lost)}

    def _lost_outputs(self) -> set[str]:
        return {name for effect in self._cell.effects for name in effect.lost}

    def _branches(self, steps: list[Step]) -> Generator[list[Step], None, list[Result]]:
        """All at once, except that those that draw from a seeded generator take turns, as in a `for` loop."""
        if not any(key.startswith("random:") and each.digest for key, each in self._view.state().items()):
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
                state = {key: version for key, version in written.items() if key.startswith("random:")}
                drawn, takes_turns = drawn | state, bool(state)
                if state and not self._options.effect:
                    break
        return self._collect(done)

    def _loop(self, until: str, merged: Overlay) -> Generator[list[Step], None, Overlay]:
        cell, options = self._cell, self._options
        limit = options.max_steps or MOST_STEPS
        timeout, began = policy.timeout_of(cell, options, self._session), time.monotonic()
        state, seen = dict(merged), set()
        for count in range(limit):
            cell.progress = count, limit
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
                seen.add(self._summary({key: self._view.version(key) for key in result.versions} | merged))
            state = state | result.versions
            if (yield from self._test("--until", until, state)):
                self._note, cell.progress = (
                    f"--until came true after {count + 1} steps",
                    (count + 1, count + 1),
                )
                return {k: v for k, v in state.items() if not options.out or k in options.out or not is_variable(k)}
            may_vary = result.trace.volatile or any(
                key.startswith(("random:", "file:", "exists:")) for key in self._reads
            )
            if (summary := self._summary(state)) in seen and not may_vary:
                raise self._limit("it makes no progress: a step ended as an earlier one did", count + 1)
            seen.add(summary)
        raise self._limit(f"it reached its limit of {limit} steps (--max-steps)", limit)

    def _can_evaluate(self, text: str, state: Overlay) -> bool:
        names = _expression(text).clues.reads.intersection(self._cell.code.binds)
        return all(name in state or self._view.digest(name) for name in names)

    @staticmethod
    def _summary(state: dict[str, Any]) -> frozenset[tuple[str, str]]:
        return frozenset((key, version.digest) for key, version in state.items() if version)

    def _limit(self, reason: str, steps: int) -> LoopLimit:
        return LoopLimit(f"`{self._cell.name}` stopped after {steps} steps, before {self._options.until}: {reason}.")

    def _seal(self, values: dict[str, Any], parts_from: Iterable[Version]) -> Overlay:
        """As the node's own writes, linked to what the node sees rather than to what its steps saw."""
        inputs = [
            each for each in owners(parts_from) if each.key not in values and self._view.version(each.key) is each
        ]
        versions = seal(values, inputs, self._session.site.survey(), lambda: repr(sorted(self._reads.items())))
        linked = {link for version in versions.values() for link in version.links}
        self._reads.update({each.key: each.digest for each in inputs if each in linked})
        return versions

    def _assemble(self, versions: Overlay, reseal: bool) -> Result:
        if reseal:
            present = versions.keys() - self._lost_outputs()
            values = {
                k: self._load(each) for k, each in versions.items() if is_variable(k) and each.digest and k in present
            }
            versions = self._seal(values, versions.values()) | {k: v for k, v in versions.items() if k not in values}
        traces, is_effect = self._traces, self._options.effect
        trace = Trace(
            self._reads,
            {key: version.saved for key, version in versions.items()},
            pickle.dumps(self._outputs, 5) if self._outputs else b"",
            sum(trace.seconds for trace in traces),
            min((trace.made for trace in traces), default=time.time()),
            self._cell.code.imports,
            next((trace.volatile for trace in traces if trace.volatile), ""),
            next((trace.harm for trace in traces if trace.harm and not is_effect), ""),
            next((trace.once for trace in traces if trace.once), ""),
            self._note or _first_of([trace.note for trace in traces if trace.note]),
            inner=traces[-1].inner if traces and not self._options.until else b"",
            secret=next((trace.secret for trace in traces if trace.secret), ""),
        )
        return Result(trace, versions, self._outputs)


def _first_of(notes: list[str]) -> str:
    return "".join(notes[:1]) + (f" (and {len(notes) - 1} more)" if len(notes) > 1 else "")


ONLY_ANSWER = replace(NO_OPTIONS, out=(ANSWER,))


@lru_cache(256)
def _expression(text: str) -> Code:
    return Code(f"{ANSWER} = ({text}\n)")
