"""Turning the objects that a cell wrote into versions."""

import math
import pickle
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.library import libraries
from nbgraph.syntax.references import References, join, references_of_text
from nbgraph.syntax.set_order import HOLDS_SETS
from nbgraph.values.digests import digest_bytes, digest_of, token
from nbgraph.values.handles import spent
from nbgraph.values.mutability import ATOMS, changeable
from nbgraph.values.opcodes import holds_a_set
from nbgraph.values.passes import CanonicalPass, Pass
from nbgraph.values.saved import INLINE, Piece, Saved
from nbgraph.values.sharing import Sharing, shared_with
from nbgraph.values.version import BULKY, Version, is_quick
from nbgraph.values.walk import ModuleGlobal, Survey, TooBig, Walk

NAN = pickle.dumps(math.nan, 2)[2:-1]
LARGEST_SET = 8 * 2**20
"""Past `INLINE` bytes of pickle, only a value with a set in it is worth a canonical digest."""


def seal(
    values: Mapping[str, Any],
    inputs: Iterable[Version],
    survey: Survey,
    lineage: Callable[[], str] = str,
    closed: Collection[str] = (),
    limit: float = float("inf"),
    due: float = float("inf"),
    next_survey: Survey | None = None,
) -> dict[str, Version]:
    """Versions of these values, linked to the inputs and to each other. Owners come before their dependents.

    `lineage` stands for the files that a lazy value will read. A `closed` name may get a stand-in.
    `next_survey` is that of a sealing which will find these values unchanged, and gets their first passes.
    """
    sealed: dict[str, Version] = {}
    unsealed = {}
    for name, value in values.items():
        if _is_atom(value):
            sealed[name] = _atom(name, value)
        elif reference := ModuleGlobal.of(value, survey):
            sealed[name] = Draft(name, reference, Walk(survey)).finish([], lineage, closed=False)
            sealed[name].value = value
        else:
            unsealed[name] = value
    if not unsealed:
        return sealed
    targets = [(version, False) for version in inputs if version.is_live and not version.saved.frozen]
    survey.aggregates = {aggregate: each.digest for each, _ in targets for aggregate in each.aggregates}
    for draft in _drafts_of(unsealed, survey, limit, due):
        if next_survey and draft.first.sink.size > BULKY and draft.walk.is_of_plain_data:
            draft.is_handed_on = True
            next_survey.first_passes[id(draft.value)] = draft.value, draft.walk, draft.first
        sealed[draft.name] = version = _finish(draft, targets, lineage, draft.name in closed)
        if not version.saved.frozen:
            targets.append((version, True))
    survey.aggregates = {}
    return sealed


def _is_atom(value: Any) -> bool:
    cls = type(value)
    if type(cls) is not type or cls not in ATOMS or value != value:
        return False
    return cls not in (str, bytes) or len(value) < INLINE // 4


def _drafts_of(values: Mapping[str, Any], survey: Survey, limit: float, due: float) -> list["Draft"]:
    """In the order in which they are to be finished."""
    tests = [library.is_aggregate for library in libraries.having("is_aggregate")]
    drafts = []
    # An aggregate goes first, so that it takes in its parts, and the names for those borrow them.
    for name in sorted(values, key=lambda name: (not any(test(values[name]) for test in tests), name)):
        drafts.append(draft := Draft(name, values[name], Walk(survey, limit, due)))
        draft.walk.lift_limits()
        survey.aggregates |= dict.fromkeys(draft.walk.aggregates, draft.fingerprint or "")
    if len(drafts) > 1:
        _put_owners_first(drafts)
    return drafts


def _finish(draft: "Draft", targets: list[tuple[Version, bool]], lineage: Callable[[], str], closed: bool) -> Version:
    if not all(any(each in owner.ordinals for owner, _ in targets) for each in draft.walk.borrowed_parts):
        # It holds a part that its aggregate no longer does, such as a legend that was replaced.
        (walk := Walk(draft.walk.survey)).may_borrow = False
        draft = Draft(draft.name, draft.value, walk)
    try:
        return draft.finish(targets, lineage, closed)
    except Exception as error:
        # The value can still be recomputed.
        fall_back(f"a second look at `{draft.name}`", error, is_ours=not isinstance(error, RecursionError))
        draft.give_up()
        return draft.finish(targets, lineage, closed)


def canonical_digest(value: Any, survey: Survey) -> str | None:
    """However long it takes. The digest of a large version is quicker, and tells apart more than it must."""
    return Draft("", value, Walk(survey)).canonical(whatever_its_size=True)[0]


def _put_owners_first(drafts: list["Draft"]) -> None:
    """What is held comes before what holds it, and an array or a frame before its views."""
    walks = [draft.walk for draft in drafts]
    memory = next((walk.memory for walk in walks if walk.memory), None)
    with_views = memory.holders_of_views(walks) if memory else []

    def rank(draft: Draft) -> tuple[int, int]:
        # Those with aggregates stay in the order in which they took them in.
        has_aggregates = draft.walk.aggregates or draft.walk.borrowed_aggregates
        return (2, 0) if has_aggregates else (draft.walk in with_views, draft.first.sink.size)

    drafts.sort(key=rank)


def _atom(name: str, value: Any) -> Version:
    stream = pickle.dumps(value, 5)
    saved = Saved(digest_bytes(stream), stream, type(value).__name__, len(stream))
    if type(value) is str:
        saved = saved._replace(references=references_of_text(value), shape=str(len(value)))
    return Version(name, saved, (), value)


class Draft:
    """One value on its way to being a version."""

    is_handed_on = False

    def __init__(self, name: str, value: Any, walk: Walk) -> None:
        _, walk, first = walk.survey.first_passes.pop(id(value), (None, walk, None))
        self.name, self.value, self.walk = name, value, walk
        self.first: Pass = first or Pass(walk, keep=True)
        try:
            self.fingerprint: str | None = first.sink.hash.hexdigest() if first else self.first.run(value)
        except TooBig:
            raise
        except Exception as error:
            fall_back(f"`{name}` does not pickle", error, is_ours=False)
            self.give_up()
        self._objects: dict[int, tuple[int, Any]] | None = None

    def give_up(self) -> None:
        self.fingerprint = None
        self.walk.give_up(self.value)
        self.walk.memory = None

    @property
    def objects(self) -> dict[int, tuple[int, Any]]:
        if self._objects is None:
            self._objects = self.first.objects()
            for obj in self.walk.opaque:
                self._objects.setdefault(id(obj), (len(self._objects), obj))
        return self._objects

    def finish(self, targets: list[tuple[Version, bool]], lineage: Callable[[], str], closed: bool) -> Version:
        walk = self.walk
        is_small = self.first.sink.written < INLINE and not walk.aggregates
        canonical, parts = self.canonical(is_small)
        has_nan = any(NAN in chunk for chunk in self.first.sink.chunks or ()) and not walk.aggregates
        is_large = parts is None and walk.is_of_plain_data and not (is_small or isinstance(self.value, str | bytes))
        if parts is None and (has_nan or targets or walk.opaque or (walk.memory and walk.memory.may_overlap)):
            parts = self._parts_that_matter(targets) if is_large else self._raw_parts()
        sharing = Sharing(walk, parts or {}, targets, has_nan)
        if targets and parts:
            sharing.claim_unseen(self.value)
        store = sharing.store_large if is_large else sharing.store
        stored = store(self.value) if sharing.is_needed and self.fingerprint else self.first
        table = None
        if canonical or not (stored is self.first or is_large):
            table = sharing.table(self.objects if stored is self.first else stored.objects())
        stream, memory = self._contents(stored, sharing, closed)
        walk.references += [link.saved.references for link, _ in sharing.links if walk.borrowed_aggregates]
        if canonical and isinstance(self.value, dict | list | tuple) and self._holds_a_set():
            walk.references.append(References(mentions=frozenset({HOLDS_SETS})))
        saved = Saved(
            token() if walk.opaque else self._digest(canonical, sharing, lineage),
            stream,
            type(self.value).__name__,
            self.first.sink.size,
            frozen=parts == {} and not (walk.opaque or is_large),
            shape=_shape(self.value),
            buffers=tuple(name for name, _ in stored.sink.buffers) if memory else (),
            links=tuple((version.name, is_sibling) for version, is_sibling in sharing.links),
            table=None if walk.opaque else table,
            references=join([*walk.references, *self._text_references()]) if is_small else join(walk.references),
            modules=tuple(sorted(filter(_is_library, walk.modules))),
            opaque=type(walk.opaque[0]).__name__ if walk.opaque else "",
            outside=walk.outside or (bool(walk.opaque) and any(v.saved.outside for v, _ in sharing.links)),
            has_widgets=bool(walk.widgets),
            borrows_aggregates=bool(walk.borrowed_aggregates and not walk.aggregates),
            has_aggregates=bool(walk.borrowed_aggregates or walk.aggregates),
        )
        version = self._live_version(saved, memory, sharing)
        if is_large or parts is None:
            stored.finish()
            if not self.is_handed_on:
                stored.sink.chunks, stored.sink.buffers = None, []
            version.take_parts_from(stored)
        else:
            version.set_parts(sharing.parts.copy)
        return version

    def _digest(self, canonical: str | None, sharing: Sharing, lineage: Callable[[], str]) -> str:
        """Of the value, and of what its pickle does not show: its links, its local modules, and a plan's files."""
        walk, digest = self.walk, canonical or self.fingerprint or ""
        homes = sorted(filter(None, map(walk.survey.is_local, walk.modules)))
        links = sharing.description + sorted(walk.survey.aggregates[each] for each in walk.borrowed_aggregates)
        if links or walk.lazy or homes:
            return digest_of(digest, links, homes, lineage() if walk.lazy else "")
        return digest

    def _contents(self, stored: Pass, sharing: Sharing, closed: bool) -> tuple[Piece | None, dict[str, Any]]:
        """Its pickle, if it can be restored, and its blobs."""
        walk = self.walk
        refuses = walk.refusing and not stored.objects().keys().isdisjoint(map(id, walk.refusing))
        if not (walk.opaque or walk.widgets or sharing.entangled or refuses):
            stream, memory = b"".join(stored.sink.chunks or ()), dict[str, Any](stored.sink.buffers)
        elif closed and walk.opaque:
            maker, arguments = spent(self.value, stands_in=True)
            stream, memory = pickle.dumps(maker(*arguments)), {}
        else:
            return None, {}
        if len(stream) < INLINE:
            return stream, memory
        return (blob := digest_bytes(stream)), memory | {blob: stream}

    def _live_version(self, saved: Saved, memory: dict[str, Any], sharing: Sharing) -> Version:
        walk = self.walk
        version = Version(self.name, saved, tuple(link for link, _ in sharing.links), self.value)
        version.memory, version.borrowed = memory or None, bool(saved.buffers)
        version.fingerprint = (
            None if walk.differs_from_watch or (walk.aggregates and walk.borrowed_aggregates) else self.fingerprint
        )
        version.aggregates = frozenset(walk.aggregates)
        version.note_roots(walk.roots)
        version.is_quick = is_quick(self.first.sink.written, saved.size)
        version.widgets, version.lasting = walk.widgets or None, saved.outside
        if walk.opaque:
            version.handles, version.files = walk.opaque, walk.files
            version.watches = [*filter(None, walk.watches)] if all(walk.watches) and self.fingerprint else ()
        if walk.wraps:
            version.wraps = True
        return version

    def _parts_that_matter(self, targets: list[tuple[Version, bool]]) -> dict[int, Any]:
        """Of a large value's, those that may be or overlap another's. Their numbers mean nothing."""
        found = [*self.walk.reduced_objects(), *shared_with(self.first, self.walk, (each for each, _ in targets))]
        distinct = dict(zip(map(id, found), found, strict=True))
        for identity in self.walk.named:
            distinct.pop(identity, None)
        return changeable(distinct)

    def _raw_parts(self) -> dict[int, Any]:
        parts = changeable(dict(self.objects.values()))
        for identity in self.walk.named & self.objects.keys():
            parts.pop(self.objects[identity][0], None)
        return parts

    def canonical(self, whatever_its_size: bool) -> tuple[str | None, dict[int, Any] | None]:
        """The canonical digest and its parts, where that is worth a second pass."""
        if self.fingerprint is None or self.walk.opaque or not (whatever_its_size or self._holds_a_set()):
            return None, None
        candidates = {id(obj): obj for obj in self._raw_parts().values()}
        canonical = CanonicalPass(self.walk, candidates, 8 * max(INLINE, self.first.sink.written))
        self.walk.canonical = True
        try:
            digest = canonical.run(self.value)
        except Exception as error:
            fall_back(f"`{self.name}` is digested as it pickles", error, is_ours=False)  # It may be cyclic, or vast.
            return None, None
        finally:
            self.walk.canonical = False
        return digest, {ordinal: candidates[identity] for identity, ordinal in canonical.ordinals.items()}

    def _holds_a_set(self) -> bool:
        if self.first.sink.written > LARGEST_SET or self.walk.aggregates:
            return False
        return holds_a_set(self.first.sink.chunks or ())

    def _text_references(self) -> list[References]:
        """Queries and paths among a few settings."""
        modules = self.walk.modules
        if len(self.objects) > 256 or any(libraries.of(home).holds_only_data for home in modules):
            return []
        texts = (obj for _, obj in self.objects.values() if type(obj) is str)
        return [references_of_text(text) for text in texts if text not in sys.modules]


def have_equal_contents(one: Any, other: Any, survey: Survey) -> bool:
    digest = canonical_digest(one, survey)
    return digest is not None and digest == canonical_digest(other, survey)


def _is_library(home: object) -> bool:
    return isinstance(home, str) and home not in ("builtins", "__main__") and not home.startswith("nbgraph.")


def _shape(value: Any) -> str:
    if type(value) in (list, tuple, dict, set, frozenset, str, bytes):
        return str(len(value))
    has_shape = hasattr(type(value), "shape") and libraries.of(str(type(value).__module__)).has_shapes
    shape = getattr(value, "shape", None) if has_shape else None
    return "×".join(map(str, shape)) if isinstance(shape, tuple) else ""
