"""What a new value has in common with the values around it."""

import gc
import sys
import types
import weakref
from array import array
from collections.abc import Collection
from typing import Any

from nbgraph.values.passes import LinkedPass, Pass
from nbgraph.values.version import Version, named_nans
from nbgraph.values.views import find_views
from nbgraph.values.walk import Walk


class Sharing:
    def __init__(self, walk: Walk, parts: dict[int, Any], targets: list[tuple[Version, bool]]) -> None:
        self.walk, self.parts = walk, dict(parts)
        self.links: list[tuple[Version, bool]] = []
        self.description: list[object] = []
        self.foreign: dict[int, tuple[int, int]] = {}
        self.views: dict[int, Any] = {}
        self.entangled: list[Any] = []
        self.has_nan = False
        self._ordinals = dict(zip(map(id, parts.values()), parts, strict=True))
        if not parts:
            return
        # The smallest holder of a part is its owner.
        self._targets = sorted(targets, key=lambda target: (target[0].saved.size, len(target[0].links)))
        self._claim(self._ordinals.keys())
        if walk.arrays or walk.detached:
            self._find_views()
        if walk.opaque or walk.widgets:
            self._claim(_held_by([*walk.opaque, *walk.widgets]) | set(map(id, walk.held)))

    def _find_views(self) -> None:
        walk, ndarray = self.walk, sys.modules["numpy"].ndarray
        own = [each for each in walk.arrays if id(each) in self._ordinals and id(each) not in self.foreign]
        near = [version for version, _ in self._targets if version.roots & walk.roots or "torch" in walk.modules]
        if walk.figures:
            # Its own arrays are not changed in place, so only a view of the user's data is worth a second pass.
            own = [each for each in own if any(id(each.base) in version.roots for version in near)]
        held = {id(part): part for version in near for part in version.parts.values()}
        others = [part for part in held.values() if type(part) is ndarray and part.nbytes]
        self.views, self.entangled = find_views(own, others)
        if pandas := near and sys.modules.get("pandas"):
            from nbgraph.values.libraries import frames

            tables = [part for part in held.values() if isinstance(part, pandas.DataFrame | pandas.Series)]
            for each in (each for each in own if each.base is not None and id(each) not in self.views):
                found = next(filter(None, (frames.reduce_as_view(each, table) for table in tables[:64])), None)
                self.views.update({id(each): found} if found else {})
            # A frame made over an array with `copy=False`. One made from another frame is kept apart from it.
            inside = {} if tables else find_views([each.array for each in walk.detached], others)[0]
            for each in walk.detached:
                if (found := inside.get(id(each.array))) and id(found[1][0]) in held:
                    self.views[id(each)] = found
        if strided := [each for each in own if id(each) not in self.views and not each.flags.forc]:
            self._take_in_bases(strided, own, others)
        self._claim({id(reduction[1][0]) for reduction in self.views.values()} | set(map(id, self.entangled)))
        # Memory that belongs to a buffer of another kind, such as a `bytearray`.
        buffers = {
            root
            for version, _ in self._targets
            if type(version.value) in (bytearray, array) and (root := id(version.value)) in walk.roots
        }
        self.entangled += buffers
        self._claim(buffers)

    def _take_in_bases(self, strided: list[Any], own: list[Any], others: list[Any]) -> None:
        """No view can be rebuilt on an array with gaps, such as `table[:, :-1]`. Keep what it was cut from."""
        bases = {
            id(base): base
            for each in strided
            if type(base := each.base) is type(each) and base.flags.forc and base.nbytes <= 8 * each.nbytes
            if id(base) not in self._ordinals and not any(base is other for other in others)
        }
        if bases:
            views, self.entangled = find_views([*bases.values(), *own], others)
            self.views = views | self.views
            for base in bases.values():
                self._ordinals[id(base)] = ordinal = -1_000_000 - len(self.parts)
                self.parts[ordinal] = base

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

    def store(self, value: Any) -> Pass:
        nans = {id(nan): (-1, index) for index, nan in enumerate(named_nans() if self.has_nan else ())}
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
            self.description.append((self._ordinals[identity], self.links[index][0].key, ordinal))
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


def _held_by(hidden: list[Any]) -> set[int]:
    """What opaque objects refer to, as far as the garbage collector can tell."""
    found: set[int] = set()
    for _ in range(3):
        held = [obj for obj in gc.get_referents(*hidden) if not isinstance(obj, types.ModuleType | type)]
        held += [target for obj in hidden if type(obj) is weakref.ref and (target := obj()) is not None]
        hidden = [obj for obj in held if not (type(obj) is dict and "__builtins__" in obj)][:10_000]
        found.update(map(id, hidden))
    return found
