"""Noting each result in the history, under the node that it has belonged to through restarts and renames."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.notebook import Notebook
from nbgraph.reasons import Why
from nbgraph.resources.secrets import secrets
from nbgraph.resources.variables import Variable
from nbgraph.resources.widgets import WidgetTraits, widgets_in
from nbgraph.store import history
from nbgraph.store.cache import PAGE
from nbgraph.store.history import Facts, KnownNode, Ref, Row
from nbgraph.store.records import encode, salted_reads
from nbgraph.store.shelf import Shelf, for_disk
from nbgraph.tracing import credentials
from nbgraph.traversal import reach
from nbgraph.values.digests import digest_bytes, digest_of, salted
from nbgraph.values.saved import Saved
from nbgraph.values.scalars import scalars_in
from nbgraph.values.version import Version


def lasting_digest(saved: Saved) -> str:
    return saved.origin or saved.digest


def why_unrecorded(cell: Cell) -> str:
    """Empty if the node's result belongs in the history."""
    unstored = cell.last_run.unstored
    if cell.options.no_store or cell.options.effect:
        return "it is --no-store" if cell.options.no_store else "it is an --effect, which `%graph log` tells of"
    if unstored and unstored.why is not Why.TOO_LARGE:
        return str(unstored)
    return str(cell.unclean or "")


class KnownNodes:
    """Which stored node each cell is."""

    def __init__(self, shelf: Shelf, notebook: Notebook, path: Path | None) -> None:
        self._shelf, self._notebook, self._name = shelf, notebook, path.name if path else ""
        self._home = str(path.parent) if path else shelf.folder
        self._of: dict[Cell, KnownNode] = {}
        self._holders: dict[str, Cell] = {}
        self._by_hint: dict[tuple[str, str], list[KnownNode]] | None = None

    def of(self, cell: Cell) -> KnownNode:
        if (node := self._of.get(cell)) is None:
            found = (each for each in self._candidates(cell) if self._is_free(each))
            node = self._of[cell] = next(found, None) or KnownNode(os.urandom(8).hex())
            self._holders[node.id] = cell
        for former in cell.options.was:
            for other in filter(self._is_free, self.named(former)):
                self._shelf.cache.write(history.merge, other.id, node.id)
                self._holders[other.id] = cell
        return node

    def name_of(self, node: str) -> str:
        stored = (each.name for found in (self._by_hint or {}).values() for each in found if each.id == node)
        return self._holders[node].name if node in self._holders else next(stored, "a former node")

    def named(self, name: str) -> list[KnownNode]:
        return self._find("name", name)

    def update(self, node: KnownNode, cell: Cell, code: str, last: str) -> bool:
        """Whether anything is new."""
        cell_id = self._notebook.lasting_id(cell)
        now = self._shelf.folder, self._name or node.notebook, cell.name, bool(cell.options.name), cell_id or node.cell
        was = node.folder, node.notebook, node.name, node.is_named, node.cell
        if now == was and node.last == last:
            return False
        node.folder, node.notebook, node.name, node.is_named, node.cell = now
        node.code, node.last = code, last
        return True

    def forget_last_rows(self) -> None:
        for node in self._of.values():
            node.last = ""

    def _candidates(self, cell: Cell) -> Iterator[KnownNode]:
        """A name that the user gave counts most, and one that was made up least."""
        for name in cell.names if cell.options.name else ():
            yield from (node for node in self.named(name) if node.is_named)
        yield from self._find("cell", cell_id) if (cell_id := self._notebook.lasting_id(cell)) else ()
        same_code = self._find("code", salted(cell.source.identity, self._shelf.cache.salt))
        yield from (node for node in same_code if node.cell not in self._notebook.places)
        yield from self.named(cell.name)

    def _is_free(self, node: KnownNode) -> bool:
        return node.id not in self._holders or self._holders[node.id].state == "removed"

    def _find(self, field: str, value: str) -> list[KnownNode]:
        if self._by_hint is None:
            self._by_hint = {}
            for node in self._stored():
                for each in ("name", "cell", "code") if node.folder == self._shelf.folder else ("code",):
                    self._by_hint.setdefault((each, getattr(node, each)), []).append(node)
        return self._by_hint.get((field, value), [])

    def _stored(self) -> list[KnownNode]:
        """This notebook's own first. A notebook or a folder that is gone may be this one under a new name."""
        cache = self._shelf.cache
        nodes = cache.read(history.nodes_in, self._shelf.folder) or []
        for folder in () if nodes else cache.read(history.folders) or ():
            nodes += [] if os.path.isdir(folder) else cache.read(history.nodes_in, folder) or []
        names = {node.notebook for node in nodes} - {self._name, ""} if self._name else set()
        others = {name for name in names if os.path.exists(os.path.join(self._home, name))}
        return sorted((node for node in nodes if node.notebook not in others), key=lambda n: n.notebook != self._name)


class History:
    def __init__(self, shelf: Shelf, notebook: Notebook, path: Path | None) -> None:
        self._shelf, self._cache, self._notebook = shelf, shelf.cache, notebook
        self.nodes = KnownNodes(shelf, notebook, path)
        self.current: dict[Cell, Ref] = {}
        self.withheld: dict[bytes, Any] = {}
        """By digest, the scalars that this kernel has met and may not store."""
        self._pending: list[tuple[KnownNode, Row]] = []
        self._generation = self._cache.generation

    def note(self, cell: Cell, key: str) -> None:
        """The node has a new result. Equal code, inputs and outputs make one row."""
        assert cell.result
        if why_unrecorded(cell):
            self.current.pop(cell, None)
            return
        if self._generation != self._cache.generation:
            self._generation = self._cache.generation
            self.nodes.forget_last_rows()
        trace, salt, scope = cell.result.trace, self._cache.salt, self._notebook.scope(cell)
        inputs = {key.name: version for key in trace.reads if key.kind is Variable and (version := scope.version(key))}
        outside = sorted(was for key, was in trace.reads.items() if key.kind.is_outside or key.kind is WidgetTraits)
        digests = [(name, lasting_digest(version.saved)) for name, version in inputs.items()]
        writes = [lasting_digest(saved) for saved in trace.writes.values()]
        shown = trace.shown if isinstance(trace.shown, str) else digest_bytes(trace.shown)
        row_id = salted(digest_of(cell.source.identity, sorted(digests), outside, sorted(writes), shown), salt)[:16]
        node, code = self.nodes.of(cell), salted(cell.source.identity, salt)
        self.current[cell] = f"{node.id}.{row_id}"
        for version in cell.versions.values():
            inputs.update({link.name: link for link in version.links if link.writer is not cell})
        rowless = (each for each in inputs.items() if not self._row_of(each[1]) or each[1].widgets)
        given = {name: self._scalars(each) for name, each in rowless if each.saved.type != "module"}
        if self.nodes.update(node, cell, code, row_id):
            sources = {name: (self._row_of(v), salted(lasting_digest(v.saved), salt)) for name, v in inputs.items()}
            facts = Facts(cell.source.text, code, key, sources, given)
            self._pending.append((node, Row(node.id, row_id, self._above(cell), facts, for_disk(cell.result)[0])))

    def _row_of(self, version: Version) -> Ref:
        return self.current.get(writer, "") if (writer := writer_of(version)) else ""

    def _above(self, cell: Cell) -> list[Ref]:
        nearest = reach(cell.parents, lambda each: () if each in self.current else each.parents)
        return [self.current[each] for each in nearest if each in self.current and not each.skipped]

    def _scalars(self, version: Version) -> dict[str, Any]:
        """Of a widget or a plain cell, only numbers are stored, and of a node that has no row nothing."""
        if not version.is_live or (version.saved.size > history.SMALL and not version.widgets):
            return {}
        writer, values = writer_of(version), {version.name: version.value}
        if widgets := [each for each in widgets_in(version) if hasattr(each, "value")]:
            names = [f"{version.name}.value"] if widgets[0] is version.value else []
            names += [f"{version.name} #{at + 1}" for at in range(len(names), len(widgets))]
            values = {name: widget.value for name, widget in zip(names, widgets, strict=True)}
        try:
            found = {label: each for name, value in values.items() for label, each in scalars_in(name, value)}
        except Exception as error:
            fall_back(f"looking into `{version.name}`", error, is_ours=False)
            return {}
        is_private = writer is not None and writer.is_node and writer not in self.current
        return {
            label: self._withhold(each) if is_private or type(each) is str or credentials.may_stand_in(label) else each
            for label, each in found.items()
        }

    def _withhold(self, value: object) -> bytes:
        self.withheld[digest := salted(repr(value), self._cache.salt).encode()] = value
        return digest

    def flush(self) -> None:
        if not self._pending:
            return
        pending, self._pending, salt = self._pending, [], self._cache.salt
        rows = []
        for _, row in pending:
            credentials.in_text(row.facts.text)
            if secrets.known:
                row = row._replace(facts=row.facts._replace(text=secrets.blanked(row.facts.text)))
            rows.append((row, encode(row.trace, salted_reads(row.trace, salt))))
        if self._cache.write(history.add, [node for node, _ in pending], rows, time.time()):
            self._cache.trim_history()
        with suppress(OSError):
            self._cache.make_room(sum(len(record) + len(row.facts.text) for row, record in rows) + 2 * PAGE)
