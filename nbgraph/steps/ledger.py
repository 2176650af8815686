"""The slow lines of one attempt, and what the cache knows of those statements from earlier ones."""

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.variables import Variable
from nbgraph.store.shelf import Shelf
from nbgraph.syntax.sites import Site
from nbgraph.tracing.job import Stepping
from nbgraph.tracing.trace import SLOW, SlowLine, Trace
from nbgraph.values.digests import digest_of, salted

OWNER = Variable.key("(owner)")


class Held(BaseException):
    """The next step would take the attempt past its limit. The argument is the seconds that it is expected to need."""


def merged(lines: Iterable[SlowLine]) -> tuple[SlowLine, ...]:
    """One for each statement."""
    groups: dict[tuple[str, int], list[SlowLine]] = {}
    for line in lines:
        groups.setdefault((line.site, line.line), []).append(line)
    return tuple(
        group[0]._replace(
            seconds=sum(each.seconds for each in group),
            times=sum(each.times for each in group),
            saved=sum(each.saved for each in group),
            restored=sum(each.restored for each in group),
            keys=tuple(key for each in group for key in each.keys),
            changes=next((each.changes for each in group if each.changes), ()),
            not_kept=next((each.not_kept for each in group if each.not_kept), None),
        )
        for _, group in sorted(groups.items(), key=lambda item: item[0][1])
    )


class Draw(NamedTuple):
    """A quick statement that has been stored for its random numbers."""

    site: Site
    line: SlowLine
    parts: Mapping[str, str]
    is_from_generator: bool
    """As opposed to the system's randomness, which many libraries take in passing."""


class Ledger:
    """A statement that has been slow has a *mark* in the cache: its time, and the parts that it first took."""

    def __init__(self, shelf: Shelf, stepping: Stepping) -> None:
        self._shelf, self._stepping = shelf, stepping
        self._owner = digest_of(shelf.folder, stepping.node)
        self.lines: list[SlowLine] = []
        """One for each time, in the order that they ended."""
        self.taken = set(stepping.taken)
        self.slow_steps = 0
        self.draws: list[Draw] = []
        """Those that are not looked for in a later attempt, unless slow work comes to rest on them."""
        self._drawn_above = stepping.drawn_above
        self._began = time.perf_counter()
        self._seconds: dict[Site, float | None] = {}
        self._own_marks: dict[Site, Trace] = {}
        self._first_parts: dict[Site, Mapping[str, str]] = {}

    def seconds_before(self, site: Site) -> float | None:
        """How long it took when it was last slow, in any notebook."""
        if site not in self._seconds:
            self._seconds[site] = None
            for mark in self._shelf.cache.find(self._key(site)):
                self._seconds[site] = max(self._seconds[site] or 0, mark.seconds)
                if mark.reads[OWNER] == self._salted(self._owner):
                    self._own_marks[site] = mark
            if self._seconds[site] is None and self._shelf.shared:
                self._seconds[site] = self._shelf.shared.seconds_of(site.digest)
        return self._seconds[site]

    def changed_parts(self, site: Site, parts: Mapping[str, str]) -> list[str]:
        """Since this node last ran it."""
        if (mark := self._own_marks.get(site)) is None:
            return []
        return [label for label, now in parts.items() if mark.reads.get(self._hidden(label)) != self._salted(now)]

    def hold_if_long(self, site: Site, parts: Mapping[str, str]) -> None:
        """A new value in a sweep costs one turn. After any other change, all the turns that are left run again."""
        mark, limit = self._own_marks.get(site), self._stepping.time_left
        known = (*self._stepping.past, *(mark.lines if mark else ()))
        if limit is None or not (past := next((line for line in known if line.site == site.digest), None)):
            return
        done = sum(line.times for line in self.lines if line.site == site.digest)
        is_one_turn = mark and parts and site.loop_names.issuperset(self.changed_parts(site, parts))
        expected = past.seconds / past.times * (1 if is_one_turn else max(past.times - done, 1))
        if past.seconds / past.times > SLOW and expected > limit - (time.perf_counter() - self._began):
            raise Held(expected + time.perf_counter() - self._began)

    def add_draw(self, draw: Draw) -> None:
        self.taken.update(draw.line.keys)
        self.draws.append(draw)

    def keep_draws(self, *, only_from_generators: bool = False) -> None:
        for draw in [each for each in self.draws if each.is_from_generator or not only_from_generators]:
            self.draws.remove(draw)
            self._add(draw.site, [draw.line], draw.parts)

    def keep_draws_above(self) -> None:
        sites, self._drawn_above = self._drawn_above, ()
        for site in sites:
            mark = Trace({OWNER: ""}, {}, seconds=SLOW / 100, made=time.time())
            self._shelf.cache.put(self._shelf.private_key(f"mark {site}"), mark, {})

    def add(self, site: Site, lines: Iterable[SlowLine], parts: Mapping[str, str]) -> None:
        """A step has been stored or restored."""
        self.keep_draws()
        self.keep_draws_above()
        self._add(site, lines := list(lines), parts)
        self.slow_steps += sum(line.seconds for line in lines) > SLOW

    def _add(self, site: Site, lines: list[SlowLine], parts: Mapping[str, str]) -> None:
        self.lines += lines
        self.taken.update(key for line in lines for key in line.keys)
        if site not in self._first_parts:
            self._first_parts[site] = parts
            if self.seconds_before(site) is None:
                self._mark(site)  # At once, since the kernel may not live to see the end.

    def close(self, has_ended: bool) -> None:
        """An attempt that was cut short says little of how long a statement takes."""
        for site in self._first_parts:
            if has_ended or site not in self._own_marks:
                self._mark(site)

    def _mark(self, site: Site) -> None:
        (line,) = merged(each._replace(line=0) for each in self.lines if each.site == site.digest)
        line = SlowLine(site.digest, 0, "", line.seconds, line.times)
        reads = {self._hidden(label): digest for label, digest in self._first_parts[site].items()}
        self._seconds[site] = seconds = line.seconds / line.times
        mark = Trace(reads | {OWNER: self._owner}, {}, seconds=seconds, made=time.time(), lines=(line,))
        self._shelf.cache.put(self._key(site), mark, {}, self._owner)

    def _key(self, site: Site) -> str:
        return self._shelf.private_key(f"mark {site.digest}")

    def _salted(self, digest: str) -> str:
        return salted(digest, self._shelf.cache.salt)

    def _hidden(self, label: str) -> Key:
        """A label may quote a dict's key."""
        return Variable.key(self._salted(label))


def as_changes(labels: Iterable[str]) -> tuple[Reason, ...]:
    return tuple(Reason(Why.CHANGED, f"`{label.strip().removesuffix('[:]')}`") for label in labels)
