"""How long a statement waits for its operands to be digested. Most turn out to be quick, and then that is wasted."""

import re
import time
import types
from typing import Any

from nbgraph.syntax.sites import Site
from nbgraph.values.snapshot import Deadline

FOR_ANY, FOR_LIKELY = 0.02, 0.25
"""Seconds from one slow step to the next: for any statement, and for the arrays of those that look slow."""
SHARE = 0.25
"""Of the time that a statement is known to take."""
WORK = re.compile(r"$|(partial_)?fit|train|optimi[sz]e|minimi[sz]e|solve|cross_val|predict|evaluate|apply|map|sample$")


def looks_slow(site: Site, namespace: dict[str, Any]) -> bool:
    is_work = (WORK.match(name) or type(namespace.get(name)) is types.FunctionType for name in site.called)
    return site.kind == "block" or any(is_work)


def deadline_for(seconds: float) -> Deadline:
    return Deadline(time.perf_counter() + FOR_ANY + SHARE * seconds, spares_arrays=True)


class Patience:
    """For the statements of one attempt that have never been slow."""

    _spent = _began = 0.0

    def deadline(self, is_likely: bool) -> Deadline:
        self._began = now = time.perf_counter()
        if is_likely and self._spent < FOR_LIKELY:
            return Deadline(now + FOR_ANY, spares_arrays=True)
        return Deadline(now + FOR_ANY - self._spent)

    def spend(self) -> None:
        self._spent += time.perf_counter() - self._began

    def renew(self) -> None:
        self._spent = 0
