"""Which of a notebook's results go to the shared cache, and in what form."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from nbgraph.engine.engine import Engine
from nbgraph.engine.history import lasting_digest, why_unrecorded
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.resources.environment import Environment
from nbgraph.resources.files import File, FileStamp, OneOfMany
from nbgraph.resources.generators import has_drawn_unseeded
from nbgraph.resources.key import Key
from nbgraph.resources.packages import Package
from nbgraph.resources.secrets import secrets
from nbgraph.resources.variables import variables_of
from nbgraph.steps.step import A_DRAW_IS_WORTH
from nbgraph.store import erasure
from nbgraph.store.records import encode, salted_reads
from nbgraph.store.shared.entries import Entry
from nbgraph.store.shared.sending import Parcel
from nbgraph.store.shelf import for_disk
from nbgraph.tracing import credentials
from nbgraph.tracing.trace import SLOW, Trace
from nbgraph.traversal import reach
from nbgraph.values.digests import digest_of, salted


class Withheld(Exception):
    """The argument says why."""


def _is_slow(cell: Cell) -> bool:
    return cell.is_node and cell.result is not None and cell.result.trace.seconds > SLOW


class Packer:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._shelf, self._world = engine, engine.shelf, engine.world
        self.withheld: dict[str, str] = {}
        """By node, why nothing of it is sent."""

    def parcels(self) -> list[Parcel]:
        """The slow results, and the random draws that they rest on."""
        nodes = [cell for cell in self._engine.notebook.graph.order if cell.is_node and not cell.skipped]
        above = set(reach(filter(_is_slow, nodes), lambda cell: cell.parents))
        found: dict[tuple[str, str], Parcel] = {}
        for cell in nodes:
            if cell.state != "fresh":
                self.withheld |= {cell.name: f"it is {cell.state}"} if _is_slow(cell) or not cell.result else {}
            elif _is_slow(cell) or (cell in above and cell.result and has_drawn_unseeded(cell.result.trace.reads)):
                try:
                    found |= {(each.key, each.variant): each for each in self._of(cell)}
                except Withheld as why:
                    self.withheld[cell.name] = str(why)
        return list(found.values())

    def _of(self, cell: Cell) -> list[Parcel]:
        assert cell.result
        if why := why_unrecorded(cell) or self._secret_behind(cell):
            raise Withheld(why)
        parcels = list(self._steps(cell, cell.result.trace))
        try:
            return [self._whole(cell), *parcels]
        except Withheld:
            if not parcels:
                raise
        return parcels

    def _secret_behind(self, cell: Cell) -> str:
        """Its digests would let someone test guesses at that."""
        assert cell.result
        reads, scope = cell.result.trace.reads, self._engine.notebook.scope(cell)
        credentials.in_text(cell.source.text)
        inputs = [version for name in variables_of(reads) if (version := scope.variable(name))]
        for version in inputs:
            if version.saved.type == "str" and (writer := writer_of(version)) and writer.options.no_store:
                return f"it was made with `{version.name}`, a text that is --no-store"
        texts = [cell.source.text.encode("utf-8", "surrogatepass")]
        texts += [text for version in inputs for text in erasure.text_of_value(version.saved)]
        read = {was for key, was in reads.items() if key.kind is Environment}
        in_environment = (each for each in secrets.known.values() if Environment.digest_of_text(each.text) in read)
        found = secrets.find(texts, self._shelf.folder) or next(in_environment, None)
        return f"it was made with a secret: {found.origin}" if found else ""

    def _whole(self, cell: Cell) -> Parcel:
        assert cell.result
        (trace, memory), key = for_disk(cell.result), cell.last_run.key
        unkept = (trace.volatile or trace.unfollowed) if cell.options.keep is None else None
        if reason := unkept or trace.once:
            raise Withheld(f"it {reason}")
        if key is None or trace.is_accepted or cell.options.always:
            raise Withheld("it is --always" if cell.options.always else "it was accepted as it was left")
        trace = trace._replace(folder=self._shelf.folder)
        reads = salted_reads(trace, self._shelf.cache.salt_for(key.anywhere, trace))
        trace = trace._replace(reads=dict(zip(trace.reads, reads.values(), strict=True)))
        return self._parcel(cell, key.code, key.anywhere, trace, memory)

    def _steps(self, cell: Cell, whole: Trace) -> Iterator[Parcel]:
        """Of the variants of each, the one that read what the node did."""

        def agrees(key: Key, was: str, salt: bytes) -> bool:
            now = whole.reads.get(key) if key.kind.is_at_path or key.kind is Package else None
            return now is None or was in (now, salted(now, salt))

        for line in whole.lines:
            for key in line.keys:
                for trace in (each.trace for each in self._shelf.stored_anywhere(key)):
                    salt = self._shelf.cache.salt_for(key, trace)
                    if all(agrees(each, was, salt) for each, was in trace.reads.items()):
                        try:
                            yield self._parcel(cell, line.site, key, trace, {})
                        except Withheld:
                            continue
                        break

    def _parcel(self, cell: Cell, code: str, key: str, trace: Trace, memory: dict[str, Any]) -> Parcel:
        """The trace's reads are salted already."""
        store, salt = self._shelf.cache.blobs, self._shelf.cache.salt_for(key, trace)
        trace = trace._replace(reads=dict(self._by_contents(*read, salt) for read in trace.reads.items()))
        if not all(name in memory or store.has(name) for name in trace.blobs):
            raise Withheld("its values have left the cache")
        blobs = {name: partial(memory.get if name in memory else store.get, name) for name in trace.blobs}
        if found := secrets.known and secrets.find(self._contents(trace, blobs), self._shelf.folder):
            raise Withheld(f"it holds a secret: {found.origin}")
        packages = {
            each.name: self._world[Package].distributions(each.name) for each in trace.reads if each.kind is Package
        }
        worth = max(trace.seconds, A_DRAW_IS_WORTH * has_drawn_unseeded(trace.reads))
        reads = sorted(was for each, was in trace.reads.items() if not each.kind.holds_paths)
        writes = sorted(map(lasting_digest, trace.writes.values()))
        variant = digest_of(reads, writes, trace.fixed is None and trace.folder, cell.options.keep and trace.made)
        return Parcel(cell.name, code, key, variant, trace.seconds, Entry(worth, {}, packages, encode(trace)), blobs)

    @staticmethod
    def _contents(trace: Trace, blobs: dict[str, Any]) -> Iterator[Any]:
        yield from erasure.text_of(trace)
        yield from (load() for load in blobs.values())

    def _by_contents(self, key: Key, was: str, salt: bytes) -> tuple[Key, str]:
        """A stamp means nothing on another machine."""
        if key.kind is FileStamp and was:
            raise Withheld(f"it depends on the size or time of {key}")
        if key.kind is not OneOfMany:
            return key, was
        contents = self._world.digest(file := File.key(key.name))
        if self._world.digest(key) != was:
            raise Withheld(f"{key} has changed")
        return file, salted(contents, salt)
