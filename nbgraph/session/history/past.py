"""One node's rows in the history, and the values that they stand for."""

import pickle
from collections.abc import Iterable
from functools import cache
from typing import Any

from nbgraph.engine.engine import Engine
from nbgraph.engine.history import lasting_digest, why_unrecorded
from nbgraph.errors import NotInHistory, suggestion
from nbgraph.notebook.cell import Cell
from nbgraph.resources.variables import Variable, variables_of
from nbgraph.store import history
from nbgraph.store.history import Ref, Row
from nbgraph.store.shelf import for_disk
from nbgraph.tracing.trace import Output
from nbgraph.traversal import reach
from nbgraph.values.digests import salted, token
from nbgraph.values.saved import Saved
from nbgraph.values.version import Lost, Version


class Past:
    """It is made for one question. All that it loads is a copy."""

    def __init__(self, engine: Engine, name: str) -> None:
        """`name` is a node's, or a variable's for its last writer."""
        self.engine, self._cache = engine, engine.cache
        engine.history.flush()
        self.cell = cell = _cell_for(engine, name)
        self.name = cell.name if cell else name
        nodes = engine.history.nodes
        node = nodes.of(cell) if cell else nodes.named(name)[0]
        self.rows = self._cache.read(history.rows_of, node.id) or []
        self.current = engine.history.current.get(cell) if cell and cell.state == "fresh" else None
        self.row_at = cache(self._row_at)
        self._has_blob = cache(self._cache.blobs.has)
        self._versions: dict[tuple[Ref, str, bool], Version] = {}

    def _row_at(self, ref: Ref) -> Row | None:
        return self._cache.read(history.row_at, ref) if ref else None

    def require_rows(self) -> None:
        if not self.rows:
            why = self.cell and why_unrecorded(self.cell)
            raise NotInHistory(f"`{self.name}` has no history, since {why or 'it has had no result'}.")

    def run(self, number: int | None) -> Row:
        """By default the one that the node has, or else the last. A negative number counts from the end."""
        self.require_rows()
        if number is None:
            return next((row for row in self.rows if row.ref == self.current), self.rows[-1])
        if -len(self.rows) <= number < 0:
            return self.rows[number]
        for row in self.rows:
            if row.number == number:
                return row
        first, last = self.rows[0].number, self.rows[-1].number
        runs = f"runs {first} to {last}" if first < last else f"only run {first}"
        raise NotInHistory(f"`{self.name}` has no run {number}. Its history has {runs}.")

    def with_those_above(self, row: Row) -> list[Row]:
        """The nearest first."""
        rows, met = [row], {row.ref}
        for each in rows:
            refs = [ref for ref in each.above if ref not in met]
            met.update(refs)
            rows += filter(None, map(self.row_at, refs))
        return rows

    def written(self, row: Row, name: str) -> Version:
        if (place := (row.ref, name, True)) not in self._versions:
            saved = row.trace.writes[Variable.key(name)]
            version = self._live_class(name, saved)
            links = ((self.written if is_own else self.seen)(row, link) for link, is_own in saved.links)
            self._versions[place] = version or Version(name, saved, tuple(links))
        return self._versions[place]

    def seen(self, row: Row, name: str) -> Version:
        """One that no row holds can be loaded only while the kernel has an equal value."""
        if (place := (row.ref, name, False)) not in self._versions:
            ref, digest = row.facts.inputs.get(name, ("", ""))
            source, now = self.row_at(ref), self._now(name)
            if source and self._is(source.trace.writes.get(Variable.key(name)), digest):
                self._versions[place] = self.written(source, name)
            else:
                is_at_hand = now and self._is(now.saved, digest)
                self._versions[place] = now.copy_whole() if now and is_at_hand else Version(name, Saved(token()))
        return self._versions[place]

    def _is(self, saved: Saved | None, digest: str) -> bool:
        return saved is not None and salted(lasting_digest(saved), self._cache.salt) == digest

    def _now(self, name: str) -> Version | None:
        return self.engine.notebook.scope(self.cell).variable(name) if self.cell else None

    def _live_class(self, name: str, saved: Saved) -> Version | None:
        """So that an old object is an instance of the notebook's class, if that has not changed."""
        now = self.engine.notebook.graph.last_version(Variable.key(name))
        return now if now and isinstance(now.value, type) and now.digest == saved.digest else None

    def can_load(self, version: Version) -> bool:
        return all(each.is_live or (each.saved.stream is not None and self._has_all(each)) for each in version.owners())

    def _has_all(self, version: Version) -> bool:
        return all(name in (version.memory or ()) or self._has_blob(name) for name in version.saved.blobs)

    def gone(self, row: Row) -> list[str]:
        names = (name for name, saved in variables_of(row.trace.writes).items() if saved.digest)
        lacks_output = isinstance(row.trace.shown, str) and not self._has_blob(row.trace.shown)
        return [name for name in names if not self.can_load(self.written(row, name))] + ["its output"] * lacks_output

    def value(self, number: int, name: str) -> Any:
        row = self.run(number)
        own = {each: saved for each, saved in variables_of(row.trace.writes).items() if saved.digest}
        if name not in own and name not in row.facts.inputs:
            raise NotInHistory(f"Run {row.number} of `{self.name}` left no `{name}`.{suggestion(name, own)}")
        version = self.written(row, name) if name in own else self.seen(row, name)
        try:
            return self.engine.workspace.load(version)
        except Lost as lost:
            part = "it" if lost.version is version else f"`{lost.version.name}`, whose parts it holds,"
            raise NotInHistory(
                f"`{name}` of run {row.number} of `{self.name}` is gone: {part} has left the cache, or could not be "
                "stored. `%graph pin` keeps a result in the cache."
            ) from None

    def outputs(self, row: Row) -> list[Output] | None:
        """None if they are gone."""
        try:
            return self.engine.shelf.outputs_of(row.trace)
        except (OSError, pickle.UnpicklingError):
            return None

    def pin(self, number: int | None) -> Row:
        row, cell = self.run(number), self.cell
        if cell and cell.result and row.ref == self.current:
            self._store_too_large(cell)
        own = [self.written(row, name) for name, saved in variables_of(row.trace.writes).items() if saved.digest]
        versions = list(reach(own, lambda version: version.links))
        keys = [row.facts.key, *(key for line in row.trace.lines for key in line.keys)]
        steps = (trace.blobs for key in keys[1:] for trace in self._cache.find(key))
        blobs = row.trace.blobs.union(*(each.saved.blobs for each in versions))
        if lacking := [each.name for each in own if not all(map(self._has_all, each.owners()))]:
            raise NotInHistory(f"Run {row.number} of `{self.name}` cannot be pinned: `{lacking[0]}` is gone.")
        self._set_pin(row, [*keys, *blobs.union(*steps)])
        return row

    def _store_too_large(self, cell: Cell) -> None:
        """The cache may have refused it, or what it holds parts of."""
        assert cell.result
        writers = {owner.writer for version in cell.versions.values() for owner in version.owners()}
        for each in writers & self.engine.history.current.keys():
            if isinstance(each, Cell) and each.result and each.last_run.unstored:
                self._cache.blobs.put_all(for_disk(each.result)[1])

    def unpin(self, number: int | None) -> list[Row]:
        """By default, all."""
        rows = [row for row in (self.rows if number is None else [self.run(number)]) if row.is_pinned]
        for row in rows:
            self._set_pin(row, None)
        return rows

    def _set_pin(self, row: Row, needs: Iterable[str] | None) -> None:
        if not self._cache.write(history.pin, row, needs):
            raise NotInHistory(f"The cache in {self._cache.folder} cannot be written.")


def _cell_for(engine: Engine, name: str) -> Cell | None:
    """None for a node that only the history knows, since its cell has not run in this kernel."""
    graph = engine.notebook.graph
    writers = [cell for cell in graph.writers.get(Variable.key(name), ()) if cell.is_node]
    if graph.node(name) or not (writers or engine.history.nodes.named(name)):
        return engine.notebook.node(name)
    return writers[-1] if writers else None
