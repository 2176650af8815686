"""What a new value has in common with the values around it."""

import gc
import types
import weakref
from array import array
from collections.abc import Collection, Iterable
from itertools import compress
from typing import Any

from nbgraph.values.passes import LinkedPass, Pass, SeededPass, SeededPassWithNans
from nbgraph.values.version import Version, named_nans
from nbgraph.values.walk import Walk

FARTHEST, MOST_HELD = 64, 30_000


class Sharing:
    def __init__(self, walk: Walk, parts: dict[int, Any], targets: list[tuple[Version, bool]], has_nan: bool) -> None:
        """`targets` are the versions that it may link to, each with whether the same cell wrote it."""
        self.walk, self.parts, self.has_nan = walk, dict(parts), has_nan
        self.links: list[tuple[Version, bool]] = []
        self.description: list[object] = []
        self.foreign: dict[int, tuple[int, int]] = {}
        """For each part that belongs to a link, by identity: which link, and its ordinal there."""
        self.views: dict[int, Any] = {}
        """The reduction of each object that lies in another's memory. Its first argument is that other."""
        self.entangled: list[Any] = []
        """What it overlaps in a way that cannot be stored."""
        self._ordinals = dict(zip(map(id, parts.values()), parts, strict=True))
        self._every_target = sorted(targets, key=lambda target: (target[0].saved.size, len(target[0].links)))
        if not parts:
            return
        # The smallest holder of a part is its owner.
        self._targets = [each for each in self._every_target if _may_share(each[0], walk, parts)]
        self._claim(self._ordinals.keys())
        if walk.memory:
            walk.memory.link(self)
            self._claim_memory()
        if walk.opaque or walk.widgets:
            self._claim(_held_by([*walk.opaque, *walk.widgets]) | set(map(id, walk.held)))

    def claim_unseen(self, value: Any) -> None:
        """The pickle of an object that is not understood may hide what it shares, as a tag's hides its document."""
        survey, walk = self.walk.survey, self.walk
        homes = (str(each) for each in walk.modules)
        packages = {home.partition(".")[0] for home in homes if not survey.is_understood(home)}

        def among(objects: Iterable[Any]) -> set[int]:
            return {id(each) for each in objects if str(type(each).__module__).partition(".")[0] in packages}

        own, held = among(self.parts.values()) if packages else None, None
        for target in self._every_target if own else ():
            version, is_sibling = target
            if target not in self.links and (theirs := among(version.parts.values())):
                held = _held_by([value], FARTHEST) if held is None else held
                is_taken_from = walk.opaque and version.saved.opaque and not is_sibling
                if is_taken_from or theirs & held or not _held_by([version.value], FARTHEST).isdisjoint(own or ()):
                    self.links.append(target)
                    self.entangled.append(version.value)

    def is_part(self, obj: Any) -> bool:
        return id(obj) in self._ordinals

    def add_part(self, obj: Any) -> None:
        """One that only the stored form holds, such as the array that a view was cut from."""
        self._ordinals[id(obj)] = ordinal = -1_000_000 - len(self.parts)
        self.parts[ordinal] = obj

    @property
    def near(self) -> list[Version]:
        """The targets that may use some of the same memory."""
        return [version for version, _ in self._targets if version.roots & self.walk.roots or self.walk.hides_roots]

    def _claim_memory(self) -> None:
        self._claim({id(reduction[1][0]) for reduction in self.views.values()} | set(map(id, self.entangled)))
        # Memory that belongs to a buffer of another kind, such as a `bytearray`.
        buffers = {
            root
            for version, _ in self._targets
            if type(version.value) in (bytearray, array) and (root := id(version.value)) in self.walk.roots
        }
        self.entangled += buffers
        self._claim(buffers)

    @property
    def is_needed(self) -> bool:
        return bool(self.foreign or self.views or self.has_nan) and not self.walk.opaque

    def _claim(self, identities: Collection[int]) -> None:
        for target in self._targets:
            ordinals = target[0].ordinals
            if found := (ordinals.keys() & identities) - self.foreign.keys():
                if target not in self.links:
                    self.links.append(target)
                index = self.links.index(target)
                self.foreign.update({identity: (index, ordinals[identity]) for identity in found})

    @property
    def _nans(self) -> dict[int, tuple[int, int]]:
        return {id(nan): (-1, index) for index, nan in enumerate(named_nans() if self.has_nan else ())}

    def store_large(self, value: Any) -> Pass:
        """Its parts are numbered by this pickle, so it needs no table."""
        parts = [link.parts for link, _ in self.links]
        foreign = [(place, parts[place[0]][place[1]]) for place in sorted(self.foreign.values())]
        seeded = (SeededPassWithNans if self.has_nan else SeededPass)(self.walk, foreign, self.views)
        if isinstance(seeded, SeededPassWithNans):
            seeded.nans = self._nans
        self.description += [seeded.run(value), *(link.name for link, _ in self.links)]
        return seeded

    def store(self, value: Any) -> Pass:
        nans = self._nans
        linked = LinkedPass(self.walk, self.foreign | nans, self.views)
        linked.run(value)
        for identity, (index, ordinal) in linked.referred.items():
            if identity in nans:
                self.description.append(ordinal)
                continue
            if identity not in self._ordinals:
                # The base of a view: a reader of this value may take a view of it in turn.
                self._ordinals[identity] = -1 - len(self.description)
                self.parts[self._ordinals[identity]] = self.links[index][0].parts[ordinal]
            self.description.append((self._ordinals[identity], self.links[index][0].name, ordinal))
        views = [(self._ordinals.get(i, 0), self._ordinals.get(id(r[1][0])), r[1][1:]) for i, r in self.views.items()]
        self.description += sorted(views, key=lambda view: view[0])
        return linked

    def table(self, objects: dict[int, tuple[int, Any]]) -> bytes:
        """Where each part will be, given the objects of the pickle that is stored."""
        cells = array("q")
        for ordinal, part in list(self.parts.items()):
            if id(part) in self.foreign:
                cells.extend((ordinal, *self.foreign[id(part)]))
            elif id(part) in objects:
                cells.extend((ordinal, -1, objects[id(part)][0]))
            else:
                del self.parts[ordinal]
        return cells.tobytes()


def _may_share(target: Version, walk: Walk, parts: dict[int, Any]) -> bool:
    is_hidden = walk.opaque or walk.widgets or walk.hides_roots or not target.roots.isdisjoint(walk.roots)
    return bool(is_hidden or id(target.value) in walk.roots) or target.may_hold(parts.values())


def shared_with(pickled: Pass, walk: Walk, targets: Iterable[Version]) -> list[Any]:
    """The parts of these that a large pickle holds. Listing its objects takes longer than making it did."""
    found: list[Any] = []
    own: dict[int, Any] | None = None
    for target in targets:
        if own is None and not isinstance(target.saved.stream, str) and pickled.is_quicker_to_ask(len(target.parts)):
            found += filter(pickled.holds, target.parts.values())
            continue
        own = {id(part): part for part in pickled.parts().values()} if own is None else own
        for identity in walk.named:
            own.pop(identity, None)
        if target.may_hold(own.values()):
            found += compress(target.parts.values(), map(own.__contains__, target.ordinals))
    return found


def _held_by(hidden: list[Any], depth: int = 3) -> set[int]:
    """What objects refer to, as far as the garbage collector can tell."""
    found: set[int] = set()
    while hidden and (depth := depth - 1) >= 0 and len(found) < MOST_HELD:
        held = [obj for obj in gc.get_referents(*hidden) if not isinstance(obj, types.ModuleType | type)]
        held += [target for obj in hidden if type(obj) is weakref.ref and (target := obj()) is not None]
        new = {
            id(obj): obj for obj in held if id(obj) not in found and not (type(obj) is dict and "__builtins__" in obj)
        }
        hidden = list(new.values())[:10_000]
        found.update(map(id, hidden))
    return found
