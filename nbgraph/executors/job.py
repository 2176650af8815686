"""What an attempt is given, and what comes of it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from nbgraph.graph.options import Options
from nbgraph.store.trace import Output, Trace
from nbgraph.syntax.clues import Clues
from nbgraph.syntax.code import Code
from nbgraph.values.changes import Visible, reached_by
from nbgraph.values.version import Version

Stage = Literal["unstarted", "raised", "cut off", "ended"]
"""How far a body got. It is `raised` only by an exception of its own, and `cut off` whenever nobody can tell."""


@dataclass(slots=True)
class Job:
    name: str
    code: Code
    options: Options
    inputs: dict[str, Version | None]
    """The variables that the code can reach, itself or through notebook functions."""
    clues: Clues
    """The code's, joined with those of its inputs."""
    visible: Visible
    state: dict[str, Version] = field(default_factory=dict)
    """The versioned resources, besides variables, that cells above have written."""
    operation_key: str | None = None
    drawing_imports: tuple[str, ...] = ()
    """Modules that drew random numbers as they loaded, and that no cell above imports."""

    @property
    def modules(self) -> set[str]:
        """Those that it imports, and those that its inputs belong to."""
        found = {*self.code.imports, *self.clues.imports}
        for version in self.inputs.values():
            found.update(version.saved.modules if version else ())
        return found

    def sharers(self, *, only_likely: bool) -> list[Version]:
        """The names that a change to an input would write. A change is likely if it is visible, or an effect's."""
        changeable = (each for each in self.inputs.values() if each and not each.saved.frozen)
        if only_likely and not self.operation_key:
            changeable = (each for each in changeable if each.key in self.code.shape.changes)
        return [each for each in reached_by(changeable, self.visible) if self.visible(each.key) is each]


class Result(NamedTuple):
    trace: Trace
    versions: dict[str, Version]
    outputs: list[Output]


@dataclass(slots=True)
class Outcome:
    reads: dict[str, str]
    outputs: list[Output]
    result: Result | None = None
    error: BaseException | None = None
    leftovers: dict[str, Any] = field(default_factory=dict)
    """What a failed attempt had assigned."""
    needs_main: str = ""
    """Why an attempt off the main thread does not count."""
    prefers_main: bool = False
    """Whether it is worth repeating on the main thread, though it can count."""
    harm: str = ""
    stage: Stage = "cut off"
    kept: Result | None = None
    """What an effect had made when it was cut off or refused."""
