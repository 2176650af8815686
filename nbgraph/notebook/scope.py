"""The resources as a cell sees them from its place in the notebook."""

from collections.abc import Callable, Iterable

from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.order import CellGraph
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.scope import Scope
from nbgraph.resources.setups import Setup
from nbgraph.resources.understanding import package_of
from nbgraph.resources.variables import FromDep, Variable
from nbgraph.syntax.names import LAST_VALUE, is_tracked
from nbgraph.syntax.references import EVERYTHING, NO_REFERENCES, References, join
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.changes import owners
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

KINDS_OF_CLASS = ("type", "Type", "Meta", "Metaclass", "function")
PICKLES = (".dump", ".dumps", ".save", ".to_pickle")
Overlay = dict[Key, Version]
Inputs = dict[str, Version | None]


class CellScope(Scope):
    def __init__(
        self, graph: CellGraph, unsettled: set[Cell], workspace: Workspace, cell: Cell, overlay: Overlay | None = None
    ) -> None:
        """`overlay` holds what a branch or a step sees in place of the notebook's own versions."""
        self.graph, self.world, self.cell, self.overlay = graph, workspace.world, cell, overlay or {}
        self._unsettled, self._workspace = unsettled, workspace

    @property
    def position(self) -> float:
        return self.cell.position

    @property
    def sees_every_name(self) -> bool:
        return not self.cell.options.is_composite

    def source(self, key: Key) -> Cell | None:
        return None if key in self.overlay else self.graph.source(self.cell, key)

    def require(self, key: Key) -> Version | None:
        if self.overlay and key in self.overlay:
            return self.overlay[key]
        source = self.graph.source(self.cell, key)
        while source and source.partial and key not in source.versions:
            source = self.graph.nearest_above(source, key)  # It did not get as far as writing this.
        if source is None or source.result is None:
            return None
        return source.result.versions.get(Variable.key(key.name) if key.kind is FromDep else key)

    def variable_names(self) -> list[str]:
        return [key.name for key in {**self.graph.writers, **self.overlay} if key.kind is Variable]

    def state(self) -> Overlay:
        return {key: version for key in self.graph.state_keys if (version := self.version(key))}

    def files(self) -> Overlay:
        return {key: version for key in self.graph.made_files if (version := self.version(key))} | super().files()

    def survey(self) -> Survey:
        return self._workspace.survey()

    def has_writer(self, key: Key) -> bool:
        return key in self.graph.writers

    def is_as_left(self, key: Key, written: Saved) -> bool:
        last = self.graph.last_version(key)
        expected = written if last is None or self.graph.is_last_writer(self.cell, key) else last
        return self.source(key) is None and self.world.digest(key) == expected.digest

    def gather(self, references: References) -> tuple[Inputs, References]:
        """The variables that code with these references can reach, and the references of all of it together."""
        inputs: Inputs = {}
        found = [references]
        for each in found:
            for name in (*each.reads, *self.variable_names()) if EVERYTHING in each.mentions else each.reads:
                if name not in inputs and (is_tracked(name) or (name == LAST_VALUE and self.cell.is_node)):
                    key = Variable.key(name)
                    inputs[name] = version = self.require(key) if name in each.reads else self.version(key)
                    if version and version.saved.references is not NO_REFERENCES:
                        found.append(version.saved.references)
            if self.graph.state_keys and each is found[-1] and self.world[Setup].holds_functions:
                found += [held for held in self._held_by_libraries(inputs, join(found)) if held not in found]
        references = join(found) if len(found) > 1 else references
        if not references.mentions.isdisjoint(PICKLES):
            inputs |= self._classes_behind(inputs)
        return inputs, references

    def _held_by_libraries(self, inputs: Inputs, references: References) -> Iterable[References]:
        modules = (*references.imports, *(home for each in inputs.values() if each for home in each.saved.modules))
        return self.world[Setup].held_by(self.state(), set(map(package_of, modules)), references.mentions)

    def gather_node(self) -> tuple[Inputs, References]:
        """The same for the whole node. What it merges is there as `name@dep`."""
        source = self.cell.source
        if not source.merged:
            return self.gather(source.references)
        merged = {f"{key.name}@{key.part}": self.require(key) for key in source.merged}
        theirs = (each.saved.references for each in merged.values() if each)
        inputs, references = self.gather(join([source.references, *theirs]))
        return inputs | merged, references

    def _classes_behind(self, inputs: Inputs) -> Inputs:
        """`pickle` looks up an object's class by its name."""
        held = (each for each in owners(filter(None, inputs.values())) if each.saved.type.endswith(KINDS_OF_CLASS))
        return {each.name: each for each in held if self.sees(each)}

    def sees(self, version: Version) -> bool:
        """Whether it is what its variable's name means here."""
        return self.variable(version.name) is version

    def hidden_writer(self, name: str) -> Reason | None:
        """Says so, if `--deps` gives this name another value than the nearest cell above has."""
        key = Variable.key(name)
        if len(self.graph.writers.get(key, ())) > 1 and (nearer := self.graph.nearest_above(self.cell, key)):
            hidden, version = nearer.versions.get(key), self.version(key)
            if hidden and version and hidden.digest != version.digest and (source := writer_of(version)):
                return Reason(Why.HIDDEN_WRITER, self.cell.label, name, source.label, nearer.label)
        return None

    def unsettled(self, keys: Iterable[Key]) -> list[Cell]:
        """The sources of these that have yet to be brought up to date."""
        if len(self._unsettled) < 2 and self._unsettled <= {self.cell}:
            return []
        return list({source: None for key in keys if (source := self.source(key)) and not source.is_settled})


ScopeOf = Callable[..., CellScope]
"""Takes a cell, and perhaps an overlay."""
