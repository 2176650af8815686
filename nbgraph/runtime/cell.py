"""A cell in this kernel: what it declared, what it last gave, and how it stands."""

from collections.abc import Sequence
from typing import Any

from nbgraph.executors.job import Result
from nbgraph.graph.options import Options
from nbgraph.graph.vertex import Vertex
from nbgraph.store.trace import Output
from nbgraph.syntax.clues import NO_CLUES, Clues, join
from nbgraph.syntax.code import Code
from nbgraph.syntax.line import split_each
from nbgraph.values.version import Version

SETTLED = ("fresh", "skipped")
STUCK = ("failed", "blocked", "waiting", "unknown")
NOTHING = Code("")


class Cell(Vertex):
    id: str | None = None
    text = ""
    """The whole cell, as it was last declared or run."""
    code = NOTHING
    clues: Clues = NO_CLUES
    """Of its body and its options' expressions together."""
    identity = ""
    """Its code, with the options that can change the result."""
    is_unrun = False
    """Whether its code is an edit that the user has not run."""
    is_awaited = False
    run_as = ""
    """Its name when its cell was last run."""
    problem = ""
    """Why its text, as edited, cannot be declared."""

    state = "stale"
    reason = "has not run yet"
    cause: "Cell | None" = None
    """The ancestor that blocks it."""
    result: Result | None = None
    made_by = ""
    """The identity that gave `result`."""
    cached = False
    why: tuple[Any, ...] = ()
    """The changes that last made it run."""
    harm = ""
    error: BaseException | None = None
    shown_on_error: list[Output] | None = None
    leftovers: dict[str, Any] | None = None
    attempts = 0
    usual_seconds: float | None = None
    started: float | None = None
    progress: tuple[int, int] | None = None
    approval: Any = None
    """What a person was last asked to approve."""
    effects: Sequence[Any] = ()
    """Its operations, as they were last looked up."""
    unstored = ""
    """Why its result is not in the cache, if it should be."""
    needs_main = False
    """Whether this code has been seen not to work anywhere else."""
    inner: Any = None
    note = ""
    """Something to say under the cell, once."""
    has_had_note = False

    @property
    def versions(self) -> dict[str, Version]:
        return self.result.versions if self.result else {}

    @property
    def is_settled(self) -> bool:
        return self.state in SETTLED

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.options.was

    @property
    def is_volatile(self) -> bool:
        if self.options.keep is not None or self.options.effect:
            return False
        return self.options.always or bool(self.result and self.result.trace.volatile)

    @property
    def label(self) -> str:
        return f"`{self.name}`" if self.is_node else f"the plain cell {self.name}"


def identity_of(code: Code, options: Options) -> str:
    identity = code.digest + options.meaning
    if options.is_composite:
        o = options
        joins = o.merge and o.deps
        identity += repr(
            (o.when, o.merge, joins, o.each, o.until, o.max_steps, o.budget, o.effect, o.key, bool(o.approve))
        )
    return identity


def body_clues(code: Code, options: Options) -> Clues:
    if not options.typed:
        return code.clues
    return code.clues._replace(reads=code.clues.reads.union(dict(code.shape.inputs)))


def clues_of_node(code: Code, options: Options) -> Clues:
    clues = body_clues(code, options)
    if not options.is_composite:
        return clues
    own: set[str] = {name for name, _ in options.merge}
    before = [options.when, options.key, *(how for _, how in options.merge if how not in MERGES)]
    if options.each:
        target, items = split_each(options.each)
        own.update(Code(f"{target} = 0").binds)
        before.append(items)
    after = join(Code(text).clues for text in (options.until, options.budget) if text)
    clues = join(
        [clues, after._replace(reads=after.reads.difference(code.surely_binds)), *(Code(t).clues for t in before if t)]
    )
    merged = {f"{name}@{dep}" for name, _ in options.merge for dep in options.deps}
    return clues._replace(reads=frozenset(clues.reads - own | merged))


MERGES = ("list", "first", "last", "dict")
