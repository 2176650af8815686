"""Turning the objects that a cell wrote into versions."""

import math
import pickle
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from nbgraph.syntax.clues import Clues, clues_of_text, join
from nbgraph.values.digests import digest_bytes, digest_of, token
from nbgraph.values.handles import spent
from nbgraph.values.passes import ATOMS, CanonicalPass, Pass
from nbgraph.values.saved import INLINE, Piece, Saved
from nbgraph.values.sharing import Sharing
from nbgraph.values.version import Version, changeable, is_quick
from nbgraph.values.views import find_views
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
) -> dict[str, Version]:
    """Versions of these values, linked to the inputs and to each other. Owners come before their dependents.

    `lineage` stands for the files that a lazy value will read. A `closed` name may get a stand-in.
    """
    sealed: dict[str, Version] = {}
    unsealed = {}
    for name, value in values.items():
        if (
            type(type(value)) is type
            and type(value) in ATOMS
            and value == value
            and (type(value) not in (str, bytes) or len(value) < INLINE // 4)
        ):
            sealed[name] = _atom(name, value)
        elif reference := ModuleGlobal.of(value, survey):
            sealed[name] = Draft(name, reference, Walk(survey)).finish([], lineage, closed=False)
            sealed[name].value = value
        else:
            unsealed[name] = value
    if not unsealed:
        return sealed
    targets = [(version, False) for version in inputs if version.is_live and not version.saved.frozen]
    survey.figures = {figure: each.digest for each, _ in targets for figure in each.figures}
    drafts = []
    for name in sorted(unsealed, key=lambda name: (not hasattr(type(unsealed[name]), "savefig"), name)):
        drafts.append(draft := Draft(name, unsealed[name], Walk(survey, limit)))
        survey.figures |= dict.fromkeys(draft.walk.figures, draft.fingerprint or "")
    if len(drafts) > 1:
        _put_owners_first(drafts)
    for draft in drafts:
        if not all(any(each in owner.ordinals for owner, _ in targets) for each in draft.walk.borrowed_artists):
            # It holds an artist that its figure no longer does, such as a legend that was replaced.
            (walk := Walk(survey)).may_borrow = False
            draft = Draft(draft.name, draft.value, walk)
        try:
            version = draft.finish(targets, lineage, draft.name in closed)
        except Exception:
            # A second look at the object went wrong where the first did not, so it can only be recomputed.
            draft.give_up()
            version = draft.finish(targets, lineage, draft.name in closed)
        sealed[draft.name] = version
        if not version.saved.frozen:
            targets.append((version, True))
    survey.figures = {}
    return sealed


def canonical_digest(value: Any, survey: Survey) -> str | None:
    """However long it takes. The digest of a large version is quicker, and tells apart more than it must."""
    return Draft("", value, Walk(survey)).canonical(whatever_its_size=True)[0]


def _put_owners_first(drafts: list["Draft"]) -> None:
    """What is held comes before what holds it, and an array or a frame before its views."""
    arrays = {id(array): array for draft in drafts for array in draft.walk.arrays}
    views = find_views(list(arrays.values()), [])[0]
    in_frames = {root for draft in drafts if draft.walk.detached for root in draft.walk.roots}
    with_gaps = [draft for draft in drafts if not all(each.flags.forc for each in draft.walk.arrays)]

    def holds_a_view(draft: Draft) -> bool:
        own = set(map(id, draft.walk.arrays))
        is_of_another = (id(views[each][1][0]) not in own for each in own & views.keys())
        is_of_a_frame = (not each.flags.owndata for each in draft.walk.arrays if draft.walk.roots & in_frames)
        is_beside_gaps = draft not in with_gaps and any(draft.walk.roots & each.walk.roots for each in with_gaps)
        if is_beside_gaps and all(each.base is not None for each in draft.walk.arrays):
            return True
        return any(is_of_another) or (not draft.walk.detached and any(is_of_a_frame))

    def rank(draft: Draft) -> tuple[int, int]:
        # Those with figures stay in the order in which they took them in.
        has_figures = draft.walk.figures or draft.walk.borrowed_figures
        return (2, 0) if has_figures else (holds_a_view(draft), draft.first.sink.size)

    drafts.sort(key=rank)


def _atom(name: str, value: Any) -> Version:
    stream = pickle.dumps(value, 5)
    saved = Saved(digest_bytes(stream), stream, type(value).__name__, len(stream))
    if type(value) is str:
        saved = saved._replace(clues=clues_of_text(value), shape=str(len(value)))
    return Version(name, saved, (), value)


class Draft:
    """One value on its way to being a version."""

    def __init__(self, name: str, value: Any, walk: Walk) -> None:
        self.name, self.value, self.walk = name, value, walk
        self.first = Pass(walk, keep=True)
        try:
            self.fingerprint: str | None = self.first.run(value)
        except TooBig:
            raise
        except Exception:
            self.give_up()
        self._objects: dict[int, tuple[int, Any]] | None = None

    def give_up(self) -> None:
        self.fingerprint = None
        self.walk.give_up(self.value)
        self.walk.arrays, self.walk.detached = [], []

    @property
    def objects(self) -> dict[int, tuple[int, Any]]:
        if self._objects is None:
            self._objects = self.first.objects()
            for obj in self.walk.opaque:
                self._objects.setdefault(id(obj), (len(self._objects), obj))
        return self._objects

    def finish(self, targets: list[tuple[Version, bool]], lineage: Callable[[], str], closed: bool) -> Version:
        walk = self.walk
        walk.modules.update(["matplotlib.figure"] if walk.borrowed_figures else [])
        is_small = self.first.sink.written < INLINE and not walk.figures
        digest, parts = self.canonical(is_small)
        has_nan = any(NAN in chunk for chunk in self.first.sink.chunks or ()) and not walk.figures
        if parts is None and (has_nan or targets or walk.opaque or len(walk.arrays) > 1):
            parts = self._raw_parts()
        sharing = Sharing(walk, parts or {}, targets)
        sharing.has_nan = has_nan
        stored = sharing.store(self.value) if sharing.is_needed and self.fingerprint else self.first
        table = None
        if digest or stored is not self.first:
            table = sharing.table(self.objects if stored is self.first else stored.objects())
        digest = digest or self.fingerprint or ""
        homes = sorted(filter(None, map(walk.survey.is_local, walk.modules)))
        sharing.description += sorted(walk.survey.figures[figure] for figure in walk.borrowed_figures)
        if sharing.description or walk.lazy or homes:
            digest = digest_of(digest, sharing.description, homes, lineage() if walk.lazy else "")
        memory: dict[str, Any] = {}
        stream: Piece | None = None
        if not (walk.opaque or walk.widgets or sharing.entangled):
            memory, stream = dict(stored.sink.buffers), b"".join(stored.sink.chunks or ())
        elif closed and walk.opaque:
            maker, arguments = spent(self.value)
            stream = pickle.dumps(maker(*arguments))
        if isinstance(stream, bytes) and len(stream) >= INLINE:
            blob = digest_bytes(stream)
            memory[blob], stream = stream, blob
        walk.clues += [link.saved.clues for link, _ in sharing.links if walk.borrowed_figures]
        saved = Saved(
            token() if walk.opaque else digest,
            stream,
            type(self.value).__name__,
            self.first.sink.size,
            frozen=parts == {} and not walk.opaque,
            shape=_shape(self.value),
            buffers=tuple(name for name, _ in stored.sink.buffers) if memory else (),
            links=tuple((version.key, is_sibling) for version, is_sibling in sharing.links),
            table=None if walk.opaque else table,
            clues=join([*walk.clues, *self._text_clues()]) if is_small else join(walk.clues),
            modules=tuple(sorted(filter(_is_library, walk.modules))),
            opaque=type(walk.opaque[0]).__name__ if walk.opaque else "",
            outside=walk.outside or (bool(walk.opaque) and any(v.saved.outside for v, _ in sharing.links)),
            has_widgets=bool(walk.widgets),
            borrows_figures=bool(walk.borrowed_figures and not walk.figures),
        )
        version = Version(self.name, saved, tuple(link for link, _ in sharing.links), self.value)
        version.memory, version.borrowed = memory or None, bool(saved.buffers)
        version.fingerprint = (
            None if walk.differs_from_watch or (walk.figures and walk.borrowed_figures) else self.fingerprint
        )
        version.figures = frozenset(walk.figures)
        version.note_roots(walk.roots)
        version.is_quick = is_quick(self.first.sink.written, saved.size)
        version.widgets, version.lasting = walk.widgets or None, saved.outside
        if parts is None:
            first = self.first
            first.sink.chunks, first.sink.buffers, first.reducer_override = None, [], repr
            version.set_parts(lambda: changeable(first.objects().values()))
        else:
            version.set_parts(sharing.parts.copy)
        return version

    def _raw_parts(self) -> dict[int, Any]:
        parts = changeable(self.objects.values())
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
        except Exception:
            return None, None
        finally:
            self.walk.canonical = False
        return digest, {ordinal: candidates[identity] for identity, ordinal in canonical.ordinals.items()}

    def _holds_a_set(self) -> bool:
        if self.first.sink.written > LARGEST_SET or self.walk.figures:
            return False
        opcodes = (pickle.EMPTY_SET + pickle.MEMOIZE + pickle.MARK, pickle.FROZENSET + pickle.MEMOIZE)
        return any(opcode in chunk for chunk in self.first.sink.chunks or () for opcode in opcodes)

    def _text_clues(self) -> list[Clues]:
        """Queries and paths among a few settings."""
        modules = self.walk.modules
        if len(self.objects) > 256 or any(home.startswith("pandas") for home in modules):
            return []
        texts = (obj for _, obj in self.objects.values() if type(obj) is str)
        return [clues_of_text(text) for text in texts if text not in sys.modules]


def _is_library(home: object) -> bool:
    return isinstance(home, str) and home not in ("builtins", "__main__") and not home.startswith("nbgraph.")


def _shape(value: Any) -> str:
    if type(value) in (list, tuple, dict, set, frozenset, str, bytes):
        return str(len(value))
    shape = getattr(value, "shape", None) if hasattr(type(value), "shape") and _is_table(value) else None
    return "×".join(map(str, shape)) if isinstance(shape, tuple) else ""


def _is_table(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] in (
        "numpy",
        "pandas",
        "polars",
        "pyarrow",
        "scipy",
        "torch",
    )
