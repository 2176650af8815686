"""One writer's version of a resource: its stored form, and the live object while there is one.

A version's *parts* are the objects in it that can change, each with an ordinal that its digest fixes.
It *links* to the versions whose parts it holds, and is live only while they are.
"""

import io
import math
import mmap
import pickle
import threading
import traceback
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol
from weakref import WeakSet

from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.process import process
from nbgraph.traversal import reach
from nbgraph.values import format1, rebuild
from nbgraph.values.connections import Watch
from nbgraph.values.digests import ABSENT
from nbgraph.values.mutability import changeable
from nbgraph.values.passes import Pass, no_collection
from nbgraph.values.saved import INLINE, Piece, Saved
from nbgraph.values.walk import Survey, Walk, place_of

MISSING: Any = object()
DELETED = Saved(ABSENT)
BULKY = 2**20
"""Bytes from which a value's memory counts."""
ReadBlob = Callable[[str], Any]
"""Gives a blob as a writable buffer of the caller's own. Raises if it is missing or damaged."""


class BlobMap(mmap.mmap):
    """A copy-on-write mapping of a blob, as opposed to a mapping of a user's file."""

    path: str
    stamp: tuple[int, int, int]


class Lost(Exception):
    """This version is not live and cannot be restored: its writer has to run again."""

    def __init__(self, version: "Version") -> None:
        self.version = version


class Writer(Protocol):
    """The cell that a version came from."""

    @property
    def name(self) -> str: ...

    @property
    def is_node(self) -> bool: ...

    @property
    def is_settled(self) -> bool: ...


class Version:
    # Most versions are scalars and never set these, so the class holds their defaults.
    writer: "Writer | None" = None
    memory: dict[str, Any] | None = None
    """Blobs that are not in the store."""
    borrowed = False
    """Whether `memory` is the live object's own, and would change with it."""
    lasting = False
    """Whether it stays live whatever happens to it, since it can be neither restored nor made again."""
    is_remade = False
    """Whether it is made again by running its writer, and is unpickled only while that cannot be done."""
    is_expendable = False
    """Whether the store has refused it, and making it again is cheaper than keeping a copy."""
    is_held = False
    """Whether a library has been set up with it, and may change it."""
    fingerprint: str | None = None
    is_quick = True
    aggregates: frozenset[int] = frozenset()
    roots: frozenset[int] = frozenset()
    widgets: list[Any] | None = None
    handles: Sequence[Any] = ()
    """Its opaque parts."""
    files: Sequence[Any] = ()
    """Of those, the files that it is writing."""
    watches: Sequence[Watch] = ()
    """One for each of those, if a change shows in all of them."""
    wraps = False
    first_use: "tuple[Writer, str] | None" = None
    """If a library may have compiled its functions: who first had it, and a digest of their globals there."""
    dependents: "WeakSet[Version] | None" = None
    _find_parts: Callable[[], dict[int, Any]] | None = None
    _pickled: Pass | None = None
    _parts: dict[int, Any] | None = None
    _ordinals: dict[int, int] | None = None
    _present: set[int] | None = None
    _loaded: dict[tuple[int, int], tuple[str, object]] | None = None

    def __init__(self, name: str, saved: Saved, links: tuple["Version", ...] = (), value: Any = MISSING) -> None:
        self.name = name
        self.saved = saved
        self.digest = saved.digest
        self.links = links
        self.value = value
        for link in links:
            if link.dependents is None:
                link.dependents = WeakSet()
            link.dependents.add(self)

    def __repr__(self) -> str:
        return f"<{self.name} {self.digest[:6]}>"

    @property
    def is_live(self) -> bool:
        return self.value is not MISSING

    @property
    def is_plain_data(self) -> bool:
        return not (self.saved.frozen or self.saved.opaque or callable(self.value))

    @property
    def can_be_restored(self) -> bool:
        return self.saved.stream is not None and not (self.is_remade and self.writer and self.writer.is_settled)

    @property
    def can_be_let_go(self) -> bool:
        """Whether releasing the live object loses nothing."""
        is_whole = self.can_be_restored and (self.is_expendable or not self.borrowed)
        is_special = self.saved.opaque or self.saved.has_aggregates or self.is_held or self.is_remade
        return not self.is_live or (is_whole and not is_special and bool(self.writer and self.writer.is_node))

    @property
    def is_worth_a_glance(self) -> bool:
        """Whether it is large, and only a change that shows in its pickle counts."""
        is_special = self.saved.opaque or self.saved.has_aggregates or self.is_remade or self._present is not None
        return self.saved.size > BULKY // 4 and not (self.is_quick or self.saved.frozen or is_special)

    def owners(self) -> Iterator["Version"]:
        """This version, and all whose parts it holds."""
        return reach([self], lambda version: version.links)

    @property
    def parts(self) -> dict[int, Any]:
        """By ordinal. Found on first use, since a value may have millions."""
        if self._parts is None:
            self._parts = self._find_parts() if self._find_parts else {}
            self._find_parts = self._pickled = None
        return self._parts

    def may_hold(self, objects: Collection[Any]) -> bool:
        """False only if none of these is among its parts. That can often be told without finding those."""
        pickled = self._pickled
        return pickled is None or not pickled.is_quicker_to_ask(len(objects)) or any(map(pickled.holds, objects))

    @property
    def ordinals(self) -> dict[int, int]:
        """By the identity of the part."""
        if self._ordinals is None:
            self._ordinals = dict(zip(map(id, self.parts.values()), self.parts, strict=True))
        return self._ordinals

    def take_parts_from(self, pickled: Pass) -> None:
        self.set_parts(pickled.parts)
        self._pickled = pickled

    def set_parts(self, find: Callable[[], dict[int, Any]]) -> None:
        self._pickled = None
        self._find_parts, self._parts, self._ordinals, self._present = find, None, None, None

    def load(self, blobs: ReadBlob, namespace: dict[str, Any]) -> Any:
        pending = [self] if self.value is MISSING else []
        while pending:
            if not pending[-1].digest and pending[-1].saved.stream is None:
                pending.pop()
            elif waiting := [link for link in pending[-1].links if not link.is_live and not pending[-1].is_live]:
                pending += waiting
            elif not (version := pending.pop()).is_live:
                version._unpickle(blobs, namespace)
        return self.value

    def _unpickle(self, blobs: ReadBlob, namespace: dict[str, Any]) -> None:
        saved, memory = self.saved, self.memory or {}
        if saved.stream is None or (self.is_remade and not self.can_be_restored):
            raise Lost(self)

        def fetch(piece: Piece) -> Any:
            if isinstance(piece, bytes):
                return piece
            return bytearray(memory[piece]) if piece in memory else blobs(piece)

        previous = rebuild.namespace.set(namespace)
        try:
            stream, buffers = fetch(saved.stream), [fetch(digest) for digest in saved.buffers]
            if saved.frozen and saved.table is None and not saved.is_format_1:
                self.value = pickle.loads(stream, buffers=buffers)
                return
            reader = (_Format1Reader if saved.is_format_1 else _Reader)(io.BytesIO(stream), buffers=buffers)
            reader.links = self.links
            with no_collection():
                value = reader.load()
        except Exception as error:
            fall_back(f"restoring `{self.name}`", error, is_ours=_is_a_librarys_fault(error))
            self.saved = saved._replace(stream=None)
            raise Lost(self) from error
        finally:
            rebuild.namespace.reset(previous)
        self.set_parts(lambda: reader.parts(saved.table))
        self.is_quick = is_quick(len(stream), saved.size)
        places = zip(map(place_of, buffers), saved.buffers, buffers, strict=True)
        self._loaded = {place: (digest, buffer) for place, digest, buffer in places if place}
        self.value = value  # Last, so that an interrupt leaves it either whole or not live.

    def watch(self, survey: Survey) -> bool:
        """Note how the live object stands before code gets it. False if it has changed unseen."""
        if self.saved.frozen:
            return True
        is_shared = bool(self.links or self.dependents) and isinstance(self.saved.stream, bytes) and not self.aggregates
        if self.fingerprint is not None and not self.is_quick and (self._present is not None or not is_shared):
            return True
        if self._loaded:
            survey = Survey(survey.namespace, survey.is_local, survey.is_understood)
            survey.hashes, self._loaded = self._loaded, None
        was = self.fingerprint
        self.fingerprint, self._present = self._look(survey, self.is_quick or is_shared)
        return was is None or was == self.fingerprint or bool(self.saved.opaque)

    def has_changed(self, survey: Survey) -> bool:
        """Since `watch`. An equal copy in place of a part counts, since it ends what the part shared."""
        if self.saved.frozen or self.fingerprint is None or not self.is_live:
            return False
        fingerprint, present = self._look(survey, self._present is not None, may_be_sealed=not self.is_quick)
        return fingerprint != self.fingerprint or (self._present is not None and present != self._present)

    def _look(self, survey: Survey, at_parts: bool, may_be_sealed: bool = False) -> tuple[str, set[int] | None]:
        look = Pass(walk := Walk(survey), keep=may_be_sealed)
        walk.borrows_all, walk.is_watch = self.saved.borrows_aggregates, True
        try:
            fingerprint = look.run(self.value)
        except Exception as error:
            fall_back(f"`{self.name}` no longer pickles", error, is_ours=False)
            return type(error).__name__, None
        if may_be_sealed and fingerprint != self.fingerprint and walk.is_of_plain_data and not walk.differs_from_watch:
            walk.is_watch = walk.borrows_all = False
            survey.first_passes[id(self.value)] = self.value, walk, look
        self.note_roots(walk.roots)
        self.aggregates, self.wraps = frozenset(walk.aggregates), walk.wraps
        return fingerprint, look.objects().keys() & self.ordinals.keys() if at_parts else None

    def note_roots(self, roots: set[int]) -> None:
        if roots:
            self.roots = frozenset(roots)
            with _over_memory.lock:
                _over_memory.versions.add(self)

    def neighbours(self) -> list["Version"]:
        """The live versions that use some of the same memory, whether or not they are linked."""
        with _over_memory.lock:
            return [
                other for other in _over_memory.versions if other.is_live and not self.roots.isdisjoint(other.roots)
            ]

    def become(self, found: "Version") -> None:
        """Take the place of a version that was sealed from the same live object."""
        found.pin()
        kept = {"writer": self.writer, "dependents": self.dependents, "is_remade": self.is_remade}
        if found.digest != self.digest:
            for dependent in self.dependents or ():
                dependent.saved = dependent.saved._replace(stream=None)  # Its parts are numbered otherwise now.
        for link in found.links:
            assert link.dependents is not None
            link.dependents.add(self)
        self.__dict__ = found.__dict__ | kept
        self.lasting |= self.saved.stream is None and bool(self.writer and not self.writer.is_node)

    def pin(self) -> None:
        """Take a copy of what was borrowed, before something can change it."""
        if self.borrowed and self.memory:
            self.memory = {digest: bytes(buffer) for digest, buffer in self.memory.items()}
        self.borrowed = False

    def release(self) -> None:
        """Let go of the live object, because it has changed or is no longer needed."""
        if self.lasting:
            self.fingerprint = None
            return
        if (self.borrowed or self.is_expendable) and self.memory:
            self.saved, self.memory = self.saved._replace(stream=None), None
        self.value, self.fingerprint, self._loaded = MISSING, None, None
        self.handles, self.files, self.first_use = (), (), None
        self.set_parts(dict)

    def copy(self, links: tuple["Version", ...]) -> "Version":
        """The same stored value, not live, holding the parts of other versions."""
        self.pin()
        twin = Version(self.name, self.saved, links)
        twin.memory, twin.writer, twin.is_remade = self.memory, self.writer, self.is_remade
        return twin

    def copy_whole(self) -> "Version":
        """So that changing it changes no node's result. Classes and what cannot be restored are the real thing."""
        copies: dict[Version, Version] = {}
        for each in sorted(self.owners(), key=lambda each: len(list(each.owners()))):
            is_shared = each.saved.stream is None or each.saved.opaque or isinstance(each.value, type)
            copies[each] = each if is_shared else each.copy(tuple(copies[link] for link in each.links))
            copies[each].is_remade &= bool(is_shared)
        return copies[self]


class OverMemory:
    """The versions that have roots."""

    def __init__(self) -> None:
        self.versions: WeakSet[Version] = WeakSet()
        self.lock = threading.Lock()


_over_memory = process.one(OverMemory)


def _is_a_librarys_fault(error: Exception) -> bool:
    """Whether a constructor in `libraries/` failed, rather than the user's class, a module or a blob."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_ours = str(frame.f_globals.get("__name__")).startswith("nbgraph.libraries.")
    return is_ours and not isinstance(error, rebuild.CannotRestore | ImportError)


def named_nans(load: bool = False) -> list[float]:
    """Code tells these from other NaNs with `is` and `in`, and `pickle` would make them like any other."""
    return [math.nan, *(each.nan() for each in (libraries.all if load else libraries.having("nan")) if each.nan)]


def is_quick(pickled: int, size: int) -> bool:
    """Whether a value can be looked at again and again at no cost to speak of."""
    return pickled < INLINE // 4 and size < 16 * INLINE


def with_dependents(versions: Iterable[Version]) -> list[Version]:
    return list(reach(versions, lambda version: version.dependents or ()))


class _Reader(pickle.Unpickler):
    links: tuple[Version, ...]

    def persistent_load(self, reference: tuple[int, int]) -> Any:
        link, ordinal = reference
        return self.links[link].parts[ordinal] if link >= 0 else named_nans(load=ordinal > 0)[ordinal]

    def parts(self, table: bytes | None) -> dict[int, Any]:
        with no_collection():
            memo: dict[int, Any] = self.memo.copy()
        if table is None:
            return changeable(memo)
        cells = iter(array("q", table))
        return {
            ordinal: (memo if link < 0 else self.links[link].parts)[index]
            for ordinal, link, index in zip(cells, cells, cells, strict=True)
        }


class _Format1Reader(_Reader):
    def find_class(self, module: str, name: str) -> Any:
        return format1.find_constructor(module, name) or super().find_class(module, name)
