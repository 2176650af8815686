"""The resources as one cell sees them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from nbgraph.errors import AmbiguousName
from nbgraph.executors.namespace import is_tracked
from nbgraph.graph.vertex import is_variable
from nbgraph.resources import widgets
from nbgraph.runtime.cell import Cell
from nbgraph.syntax.clues import EVERYTHING, NO_CLUES, Clues, join
from nbgraph.values.changes import holding_digest, owners, sharing_digest
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.version import Version

if TYPE_CHECKING:
    from nbgraph.runtime.ledger import Ledger

KINDS_OF_CLASS = ("type", "Type", "Meta", "Metaclass", "function")
PICKLES = (".dump", ".dumps", ".save", ".to_pickle")


class View:
    def __init__(self, ledger: "Ledger", cell: Cell, overlay: dict[str, Version] | None = None) -> None:
        """`overlay` holds what a branch or a step sees in place of the notebook's own versions."""
        self.ledger, self.cell = ledger, cell
        self.overlay = overlay or {}
        self._graph = ledger.graph

    def source(self, key: str) -> Cell | None:
        return None if key in self.overlay else self._graph.source(self.cell, key)

    def require(self, key: str) -> Version | None:
        """Raises if the name is ambiguous."""
        if key in self.overlay:
            return self.overlay[key]
        source = self._graph.source(self.cell, key)
        if source is None or source.result is None:
            return None
        return source.result.versions.get(key.partition("@")[0] if "@" in key and is_variable(key) else key)

    def version(self, key: str) -> Version | None:
        try:
            return self.require(key)
        except AmbiguousName:
            return None

    def digest(self, key: str) -> str:
        if version := self.require(key):
            return version.digest
        kind, colon, name = key.partition(":")
        if not colon:
            return ABSENT
        if kind == "shares":
            return sharing_digest(name, self.version)
        if kind == "holds":
            return holding_digest(name, self.version)
        if kind == "environ":
            return self.ledger.world.environment.names_digest(self.state())
        if kind == "origin":
            return version.saved.origin if (version := self.version(name)) else ABSENT
        if kind == "widget":
            return widgets.traits_digest(self.version(name), self.ledger.site.survey())
        if kind == "view":
            return widgets.identity_digest(self.version(name))
        if kind == "names":
            return digest_of(*sorted(each for each in self._all_names() if self.digest(each)))
        return self.ledger.world.digest(key)

    def gather(self, clues: Clues) -> tuple[dict[str, Version | None], Clues]:
        """The variables that code with these clues can reach, and the clues of all of it together."""
        inputs: dict[str, Version | None] = {}
        found, pending = [clues], [clues]
        while pending:
            each = pending.pop()
            for name in (*each.reads, *self._all_names()) if EVERYTHING in each.mentions else each.reads:
                if name not in inputs and (is_tracked(name) or "@" in name):
                    inputs[name] = version = self.require(name) if name in each.reads else self.version(name)
                    if version and (more := version.saved.clues) is not NO_CLUES:
                        found.append(more)
                        pending.append(more)
        clues = join(found) if len(found) > 1 else clues
        if not clues.mentions.isdisjoint(PICKLES):
            # `pickle` looks up an object's class by its name.
            held = owners(filter(None, inputs.values()))
            inputs |= {
                each.key: each
                for each in held
                if each.saved.type.endswith(KINDS_OF_CLASS) and self.version(each.key) is each
            }
        return inputs, clues

    def hidden_writer(self, name: str) -> str:
        """Says so, if `--deps` gives this name another value than the nearest cell above has."""
        if len(self._graph.writers.get(name, ())) > 1 and (nearer := self._graph.nearest_above(self.cell, name)):
            hidden, version = nearer.versions.get(name), self.version(name)
            if hidden and version and hidden.digest != version.digest:
                source = version.writer.label
                return f"{self.cell.label} takes `{name}` from {source}, by --deps, and not from {nearer.label}"
        return ""

    def state(self) -> dict[str, Version]:
        return {key: version for key in self.ledger.state_keys if (version := self.version(key))}

    def files(self) -> list[Version]:
        keys = (key for key in self.ledger.made_files if key in self._graph.writers)
        return [version for key in (*keys, *self.overlay) if key[:5] == "file:" and (version := self.version(key))]

    def unsettled(self, keys: Iterable[str]) -> list[Cell]:
        """The sources of these that have yet to be brought up to date."""
        if len(self.ledger.unsettled) < 2 and self.ledger.unsettled <= {self.cell}:
            return []
        return list({source: None for key in keys if (source := self.source(key)) and not source.is_settled})

    def _all_names(self) -> list[str]:
        return [key for key in {**self._graph.writers, **self.overlay} if is_variable(key)]
