"""What an attempt is given, and what comes of it."""

from dataclasses import dataclass, field
from typing import Literal

from nbgraph.reasons import Reason
from nbgraph.resources.key import Key
from nbgraph.resources.scope import Scope
from nbgraph.syntax.code import Code
from nbgraph.syntax.options import Options
from nbgraph.syntax.references import References
from nbgraph.tracing.trace import Output, Result, SlowLine
from nbgraph.values.changes import reached_by
from nbgraph.values.version import Version

Stage = Literal["unstarted", "raised", "cut off", "ended"]
"""How far a body got. It is `raised` only by an exception of its own, and `cut off` whenever nobody can tell."""


@dataclass(slots=True)
class Stepping:
    """How an attempt treats its slow statements."""

    node: str
    salt: str = ""
    """Tells apart the branches of one node."""
    restores: bool = True
    redraws: bool = False
    """Whether those that drew random numbers with no seed run again."""
    allows_stand_ins: bool = True
    """For what a `with` block leaves."""
    taken: frozenset[str] = frozenset()
    """The keys of stored steps that stand for statements in other cells."""
    time_left: float | None = None
    """With this, it is held before a step that is known to take it past so many seconds."""
    past: tuple[SlowLine, ...] = ()
    """Those of the result that the node has."""
    drawn_above: tuple[str, ...] = ()
    """The statements in its ancestors that gave something by chance. Slow work here has them restored from then on."""


@dataclass(slots=True)
class Job:
    name: str
    code: Code
    options: Options
    inputs: dict[str, Version | None]
    """The variables that the code can reach, itself or through notebook functions."""
    references: References
    """The code's, joined with those of its inputs."""
    scope: Scope
    state: dict[Key, Version]
    """The versions of global state that cells above have written."""
    operation_key: str | None = None
    is_plain: bool = False
    is_own: bool = False
    """Whether the node's own cell is running, so that its value becomes `_` and `Out[n]`."""
    timeout: float | None = None
    can_await: bool = False
    jobs: int = 1
    """How many may run at once."""
    drawing_imports: tuple[str, ...] = ()
    """Modules that drew random numbers as they loaded, and that no cell above imports."""
    stepping: Stepping | None = None
    keeps_partial: bool = False
    """Whether what it leaves is wanted even if it fails."""
    keeps_last_value: bool = False
    """Whether `_` is among its results."""
    hash_seed: str = ""
    """The kernel's, if it makes an order out of a set."""
    unclean: Reason | None = None
    """Something among its inputs that is not as a clean run would have it."""

    @property
    def modules(self) -> set[str]:
        """Those that it imports, and those that its inputs belong to."""
        found = {*self.code.imports, *self.references.imports}
        for version in self.inputs.values():
            found.update(version.saved.modules if version else ())
        return found

    @property
    def packages(self) -> set[str]:
        return {name.partition(".")[0] for name in self.modules}

    def sharers(self, *, only_likely: bool) -> list[Version]:
        """The names that a change to an input would write. A change is likely if it is visible, or an effect's."""
        changeable = (each for each in self.inputs.values() if each and not each.saved.frozen)
        if only_likely and not self.operation_key:
            changeable = (each for each in changeable if each.name in self.code.shape.changes)
        visible = self.scope.variable
        return [each for each in reached_by(changeable, visible) if visible(each.name) is each]


@dataclass(slots=True)
class Outcome:
    """What came of one attempt: a result, or an error with what is known of the attempt."""

    reads: dict[Key, str] = field(default_factory=dict)
    outputs: list[Output] = field(default_factory=list)
    result: Result | None = None
    error: BaseException | None = None
    lines: tuple[SlowLine, ...] = ()
    drawn: tuple[str, ...] = ()
    needs_main: Reason | None = None
    """Why an attempt off the main thread does not count."""
    prefers_main: bool = False
    """Whether it is worth repeating on the main thread, though it can count."""
    harm: Reason | None = None
    stage: Stage = "cut off"
    kept: Result | None = None
    """What it had made when it failed, was cut off or was refused."""
