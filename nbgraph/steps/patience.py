"""How long a statement waits for its operands to be digested. Most turn out to be quick, and then that is wasted."""

import time
import types
from typing import Any

from nbgraph.syntax.idioms import WORKS
from nbgraph.syntax.sites import Site
from nbgraph.tracing.trace import SLOW
from nbgraph.values.snapshot import Deadline

FOR_ANY, FOR_LIKELY = 0.02, 0.25
"""Seconds from one slow step to the next: for any statement, and for the arrays of those that look slow."""
SHARE = 0.25
"""Of the time that a statement is known to take."""
A_FEW_OBJECTS = 2048


def looks_slow(site: Site, namespace: dict[str, Any]) -> bool:
    if site.kind != "value":
        return site.kind == "block"
    names = site.code.references.reads if site.names is None else site.names
    is_handed_code = any(type(namespace.get(name)) is types.FunctionType for name in names)
    return is_handed_code or any(not name or WORKS.match(name) for name in site.called)


def deadline_for(seconds: float) -> Deadline:
    return Deadline(time.perf_counter() + FOR_ANY + SHARE * seconds, spares_arrays=True)


class Patience:
    """For the statements of one attempt that have never been slow."""

    def __init__(self) -> None:
        self._spent = self._began = 0.0
        self._were_quick: set[Site] = set()
        """Those that took next to no time of their own in the last turn."""

    def deadline(self, site: Site, is_likely: bool) -> Deadline:
        self._began = now = time.perf_counter()
        if site in self._were_quick or (site.kind == "value" and not site.called):
            return Deadline(now, grace=A_FEW_OBJECTS)
        if is_likely and self._spent < FOR_LIKELY:
            return Deadline(now + FOR_ANY, spares_arrays=True)
        return Deadline(now + FOR_ANY - self._spent)

    def spend(self) -> None:
        self._spent += time.perf_counter() - self._began

    def note(self, site: Site, seconds: float) -> None:
        (self._were_quick.add if seconds < SLOW / 5 else self._were_quick.discard)(site)
        if seconds > SLOW:
            self._spent = 0
