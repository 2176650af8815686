"""The one test of whether a trace can stand for a run."""

import time
from collections.abc import Mapping

from nbgraph.notebook.scope import CellScope
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.tracing.trace import Trace
from nbgraph.values.digests import ABSENT

OF_A_READ = (Why.CHANGED, Why.GONE, Why.NEW)
OF_A_WRITE = (Why.MADE_ALTERED, Why.MADE_MISSING)
"""The subject of each of these is a key."""


def changes_since(trace: Trace, scope: CellScope, digests: Mapping[Key, str] | None = None) -> list[Reason]:
    """What this trace read that is different now, or wrote to disk and is gone. Empty when it can be reused.

    `digests` are the scope's, if the caller has them already.
    """
    cell, graph = scope.cell, scope.graph
    digest_now = scope.digest if digests is None else digests.__getitem__
    differences = [(key, was, now) for key, was in trace.reads.items() if (now := digest_now(key)) != was]
    for key in graph.always_read if cell.is_node else ():
        if key not in trace.reads and (version := scope.version(key)) and version.digest:
            differences.append((key, ABSENT, version.digest))
    changes = [
        key.kind.change(key, was, now) for key, was, now in differences if not key.kind.excuses(key, now, trace, scope)
    ]
    for key, saved in trace.writes.items():
        if key.kind.is_on_disk and graph.is_last_writer(cell, key) and (now := scope.world.digest(key)) != saved.digest:
            changes.append(Reason(Why.MADE_ALTERED if now else Why.MADE_MISSING, key))
    if cell.options.keep is not None and time.time() - trace.made > cell.options.keep:
        changes.append(Reason(Why.EXPIRED))
    return changes


def changes_since_partial(scope: CellScope) -> list[Reason]:
    """What would make another attempt differ from the one that did not end."""
    cell = scope.cell
    if not (cell.partial and cell.result and cell.partial.identity == cell.source.identity):
        return [Reason(Why.CODE_CHANGED)]
    return [change for change in changes_since(cell.result.trace, scope) if change.why in OF_A_READ]


def changes_in(scope: CellScope) -> list[Reason]:
    """The same for a cell's current result, which may also be from other code."""
    cell = scope.cell
    if cell.partial:
        return changes_since_partial(scope) or [Reason(Why.UNFINISHED)]
    if cell.result is None or not cell.has_run_this_code or cell.source.problem:
        return [Reason(Why.CODE_CHANGED if cell.made_by else Why.NEW_CODE_OR_INPUTS)]
    return changes_since(cell.result.trace, scope)
