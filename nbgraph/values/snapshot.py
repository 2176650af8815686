"""A value as it stands, object by object: enough to digest it, and to tell afterwards which of its objects changed."""

import marshal
import pickle
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from xxhash import xxh3_128

from nbgraph.values.digests import digest_bytes
from nbgraph.values.mutability import ATOMS, can_change
from nbgraph.values.passes import Sink, no_collection, set_order
from nbgraph.values.walk import Survey, TooBig, Walk

CONTAINERS = (list, dict, set, bytearray)
ALWAYS_QUICK = 256 * 1024
"""Bytes of pickle that are taken however late it is. An object counts as `PER_OBJECT`, and an array as a sixteenth."""
PER_OBJECT = 64
LARGEST_GUESS = 16 * 2**20
"""No time is spent on an array or a list that will not be done by any deadline."""


HASHED_A_SECOND = 2e9


class Deadline(NamedTuple):
    time: float
    spares_arrays: bool = False
    """Whether memory that is only hashed may take as long as it needs."""
    grace: int = ALWAYS_QUICK


class Opaque(Exception):
    """It holds something that cannot be digested, or a figure or a widget. The argument is that thing's type."""


class Shape(NamedTuple):
    """A pickle with a gap for each object that can change, and the ordinals of those."""

    digest: int
    children: tuple[int, ...]


class Form(NamedTuple):
    """One object: how it is made, and what is then put in it."""

    made: Shape
    state: Shape


NO_SHAPE = Shape(0, ())


class Forms:
    """The forms of objects, each worked out when it is first asked for. It is used inside `with`."""

    def __init__(self, walk: Walk, known: Sequence[Any] = (), deadline: Deadline | None = None) -> None:
        """The `known` objects keep their ordinals. It raises `Opaque`, or `TooBig` once the deadline has passed."""
        self.walk, walk.canonical = walk, True
        self.objects = list(known)
        """Those that can change. Some exist only in a reduction, and are made anew for each walk."""
        self.ordinals = dict(zip(map(id, known), range(len(known)), strict=True))
        self._deadline, self._reductions, self._forms = deadline, dict[int, Any](), dict[int, Form]()
        self._children: list[int] = []

    def __enter__(self) -> None:
        self._sink = Sink(self.walk, False, float("inf"), self._check)
        self._pickler = _Pickler(self._sink, 5, buffer_callback=self._sink.take)
        self._pickler.reducer_override, self._pickler.forms = self.walk.reduce, self
        self._of_atoms = pickle.Pickler(self._sink, 5)
        self._pickler.fast = self._of_atoms.fast = True

    def __exit__(self, *_: object) -> None:
        # They refer back to this, and a cycle would keep the user's objects alive.
        del self._pickler, self._of_atoms, self._sink

    def of(self, ordinal: int) -> Form:
        if ordinal not in self._forms:
            self._forms[ordinal] = self._form(self.objects[ordinal])
        return self._forms[ordinal]

    def gap_for(self, obj: Any) -> bool | None:
        """None for what is pickled where it stands."""
        cls = type(obj)
        if (ordinal := self.ordinals.get(id(obj))) is None:
            if cls not in CONTAINERS:
                if not can_change(cls):
                    return None
                reduction = self.walk.reduce(obj)
                self._check()
                if reduction is NotImplemented or id(obj) in self.walk.named:
                    return None
                self._reductions[id(obj)] = reduction
            ordinal = self.ordinals[id(obj)] = len(self.objects)
            self.objects.append(obj)
        self._children.append(ordinal)
        return True

    def _form(self, obj: Any) -> Form:
        if (cls := type(obj)) not in CONTAINERS:
            maker, arguments, *rest = self._reductions.pop(id(obj), None) or self.walk.reduce(obj)
            added = (None if each is None else tuple(each) for each in rest[1:3])
            return Form(self._shape((maker, arguments)), self._shape((*rest[:1], *added)))
        if len(obj) * PER_OBJECT > self.walk.limit:
            raise TooBig
        items = sorted(obj, key=set_order) if cls is set else (*obj, *obj.values()) if cls is dict else obj
        contents = (cls.__name__, bytes(obj)) if cls is bytearray else (cls.__name__, *items)
        return Form(NO_SHAPE, self._shape(contents, set(map(type, contents)) <= ATOMS))

    def _shape(self, contents: Any, is_of_atoms: bool = False) -> Shape:
        self._sink.hash, self._children = xxh3_128(), []
        (self._of_atoms if is_of_atoms else self._pickler).dump(contents)
        return Shape(self._sink.hash.intdigest(), tuple(self._children))

    def _check(self) -> None:
        walk, sink = self.walk, self._sink
        if walk.opaque or walk.widgets or walk.aggregates or walk.borrowed_aggregates:
            raise Opaque(type((*walk.opaque, *walk.widgets)[0]).__name__ if walk.opaque or walk.widgets else "figure")
        if (deadline := self._deadline) is None:
            return
        hashed = sink.size - sink.written
        weight = sink.written + PER_OBJECT * len(self.objects) + (0 if deadline.spares_arrays else hashed / 16)
        due = deadline.time + deadline.spares_arrays * hashed / HASHED_A_SECOND
        if weight > deadline.grace and time.perf_counter() > due:
            raise TooBig


class Snapshot(Forms):
    """Those of all the objects in a value."""

    def __init__(self, value: Any, survey: Survey, deadline: Deadline | None = None) -> None:
        walk = Walk(survey)
        if deadline:
            walk = Walk(survey, deadline.grace if time.perf_counter() > deadline.time else LARGEST_GUESS)
            walk.array_limit = float("inf") if deadline.spares_arrays else walk.limit
        super().__init__(walk, (), deadline)
        with self, no_collection():
            self._root = self._shape(value)
            self.forms = [self._form(obj) for obj in self.objects]

    @cached_property
    def digest(self) -> str:
        return digest_bytes(
            marshal.dumps([*self._root, *(part for form in self.forms for shape in form for part in shape)], 2)
        )


class _Pickler(pickle.Pickler):
    forms: Forms
    reducer_override: Any

    def persistent_id(self, obj: Any) -> Any:
        if (cls := type(obj)) in ATOMS or cls is tuple:
            return None
        return (*sorted(obj, key=set_order),) if cls is frozenset else self.forms.gap_for(obj)
