"""Answering the questions that a body asks before and after each statement that may be slow."""

import ast
import builtins
import inspect
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import repeat, takewhile
from typing import Any

from nbgraph.process import process
from nbgraph.steps.body import Body
from nbgraph.steps.ledger import Held, merged
from nbgraph.steps.restoring import HalfRestored
from nbgraph.steps.step import Step
from nbgraph.store.shelf import Shelf
from nbgraph.syntax.code import digest_of_tree
from nbgraph.syntax.idioms import STOPWATCHES
from nbgraph.syntax.sites import STEPS, Sites
from nbgraph.tracing.context import diverted
from nbgraph.tracing.recorder import Recorder
from nbgraph.tracing.trace import Output, SlowLine
from nbgraph.tracing.tracer import tracer
from nbgraph.workers.interrupts import interrupts, on_interrupt, on_main_thread

FEWEST_TURNS, MOST_IDLE_TURNS = 4, 1000
TOLERATED = 0.015, 0.02
"""A loop goes on asking while that has cost less than these seconds and this share, since its last slow turn."""
SCALES = {getattr(time, name + unit): scale for name in STOPWATCHES for unit, scale in (("", 1), ("_ns", 10**9))}


class Answering(threading.local):
    """The builtin. It stands for the stepper of the attempt that this thread is making."""

    stepper: "Stepper | None" = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stepper, name)


_answering = process.one(Answering)


class Loop:
    def __init__(self) -> None:
        self.is_plain = False
        self.rest: Iterable[Any] = ()
        self.slow_steps, self.quick_turns, self.since, self.overhead = -1, 0, 0.0, 0.0


class Stepper:
    """The questions are those that `syntax.sites` lists. Inside `with`, this one gets the thread's."""

    def __init__(self, recorder: Recorder, shelf: Shelf) -> None:
        self._sites: Sites = recorder.job.code.sites
        self._body = Body(recorder, shelf, (lambda: interrupts.delivered) if on_main_thread() else int)
        self._shell = recorder.workspace.shell(False) if self._sites.timed else None
        self._open: list[Step] = []
        self._loops: defaultdict[int, Loop] = defaultdict(Loop)
        self.stopped: BaseException | None = None
        """What ends the attempt, even if the body catches it."""
        self._restored: list[Any] = []

    @property
    def lines(self) -> tuple[SlowLine, ...]:
        return merged(self._body.ledger.lines)

    @property
    def drawn(self) -> tuple[str, ...]:
        return tuple(draw.site.digest for draw in self._body.ledger.draws if not draw.is_from_generator)

    @property
    def overhead(self) -> float:
        return self._body.overhead

    def __enter__(self) -> None:
        self._outer, _answering.stepper = _answering.stepper, self
        if not hasattr(builtins, STEPS):
            tracer.patches.replace(builtins, STEPS, _answering)
        if self._shell:
            self._shell.ast_transformers.append(self)

    def __exit__(self, *_: object) -> None:
        _answering.stepper, seen = self._outer, self._body.recorder.seen
        if self._shell and self in self._shell.ast_transformers:
            self._shell.ast_transformers.remove(self)
        try:
            self.end_from(0)
        finally:
            while seen.outer:  # A timeout can strike anywhere.
                seen.end_step()

    def close(self, has_ended: bool) -> None:
        self._body.close(has_ended)

    def vouch_for_inputs(self) -> None:
        self._body.vouch_for_inputs()

    def visit(self, tree: ast.Module) -> ast.Module:
        """As one of the shell's transformers, which `%time` applies to its code."""
        statements = self._sites.timed.get(digest_of_tree(tree.body)) if _answering.stepper is self else None
        return tree if statements is None else ast.Module(list(statements), [])

    # Steps.

    @on_interrupt("hold")
    def restores(self, index: int) -> bool:
        self._end_abandoned()
        body, began = self._body, time.perf_counter()
        step = Step(self._sites.all[index], body)
        with diverted():
            if (outputs := self._restore(step)) is None:
                interrupts.check()
                step.begin()
                self._open.append(step)
            for output in outputs or ():
                body.recording.add(output)
        body.overhead += time.perf_counter() - began
        if outputs is None:
            step.start_clock()
        elif step.site.kind == "value":
            self._restored.append(step.value)
        return outputs is not None

    def _restore(self, step: Step) -> list[Output] | None:
        try:
            if not self.stopped:
                return step.restore()
        except (Held, HalfRestored) as stop:
            self.stopped = stop
        raise self.stopped

    def value(self) -> Any:
        return self._restored.pop()

    @on_interrupt("hold")
    def keep(self, index: int, value: Any = None) -> Any:
        while self._open[-1].site is not self._sites.all[index]:
            self._end()
        step = self._open[-1]
        step.value, step.has_ended = value, not self.stopped
        if step.site.kind == "value":
            self._end()  # An interrupt waits for the next statement, so that this one's value is not lost.
        return value

    @property
    def running(self) -> "Running":
        return Running(self, len(self._open) - 1)

    @on_interrupt("hold")
    def end_from(self, depth: int) -> None:
        while len(self._open) > depth:
            self._end()

    def _end_abandoned(self) -> None:
        """An expression that raised is never heard of again."""
        if self._open and self._open[-1].site.kind == "value":
            self._end()

    def _end(self) -> None:
        began = time.perf_counter()
        with diverted():
            self._open.pop().end(began)
        self._body.overhead += time.perf_counter() - began

    # Loops.

    def goes_on(self, number: int) -> bool:
        """Whether the next turn asks its questions too."""
        interrupts.check()
        body, loop, now = self._body, self._loops[number], time.perf_counter()
        if loop.slow_steps != body.ledger.slow_steps:
            loop.slow_steps, loop.quick_turns, loop.since, loop.overhead = body.ledger.slow_steps, 0, now, body.overhead
        else:
            loop.quick_turns += 1
        is_costly = body.overhead - loop.overhead > TOLERATED[0] + TOLERATED[1] * (now - loop.since)
        is_hot = loop.quick_turns > MOST_IDLE_TURNS and now - loop.since < 1e-4 * loop.quick_turns
        loop.is_plain = loop.is_plain or is_hot or (is_costly and loop.quick_turns >= FEWEST_TURNS)
        loop.rest = (True,) * loop.is_plain
        return not loop.is_plain

    def turns(self, number: int, iterable: Iterable[Any]) -> Iterator[Any]:
        iterator = iter(iterable)

        def asks_again(_: object) -> bool:
            if not (goes_on := self.goes_on(number)):
                is_native = type(iterator).__module__ in ("builtins", "itertools")
                self._loops[number].rest = iterator if is_native else map(next, repeat(iterator))
            return goes_on

        # No frame of ours stands between the loop and the iterator, and `break` lets go of it at once.
        return map(next, takewhile(asks_again, repeat(iterator)))

    def rest(self, number: int) -> Iterable[Any]:
        loop = self._loops[number]
        rest, loop.rest = loop.rest, ()
        return rest

    def clock(self, function: Callable[[], Any]) -> Callable[[], Any]:
        saved = self._body.saved
        if not saved or not inspect.isbuiltin(function) or function not in SCALES:
            return function
        scale = SCALES[function]
        return lambda: function() + (saved if scale == 1 else int(saved * scale))


class Running:
    def __init__(self, stepper: Stepper, depth: int) -> None:
        self._stepper, self._depth = stepper, depth

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        self._stepper.end_from(self._depth)
