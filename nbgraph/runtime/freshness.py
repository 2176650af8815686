"""The one test of whether a trace can stand for a run."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from nbgraph.resources.process import WarningFilters
from nbgraph.runtime.view import View
from nbgraph.store.trace import Trace
from nbgraph.values.digests import ABSENT

CODE, EXPIRED, MADE = "code:", "expired:", "made:"
SAID = "said:"
"""The key of a cause that is no resource's. Its `now` says it in words."""


class Change(NamedTuple):
    key: str
    was: str = ""
    now: str = ""


def changes_since(trace: Trace, view: View, digests: Mapping[str, str] | None = None) -> list[Change]:
    """What this trace read that is different now, or wrote to disk and is gone. Empty when it can be reused.

    `digests` are the view's, if the caller has them already.
    """
    ledger, keep = view.ledger, view.cell.options.keep
    digest_now = view.digest if digests is None else digests.__getitem__
    changes = [
        Change(key, digest, now)
        for key, digest in trace.reads.items()
        if (now := digest_now(key)) != digest and not _is_own_doing(key, trace, view)
    ]
    for key in ledger.always_read:
        if key not in trace.reads and view.cell.is_node and (version := view.version(key)) and version.digest:
            changes.append(Change(key, ABSENT, version.digest))
    for key, saved in trace.writes.items():
        if key.startswith("file:") and ledger.is_last_writer(view.cell, key):
            if (now := ledger.world.digest(key)) != saved.digest:
                changes.append(Change(MADE + key, saved.digest, now))
    if keep is not None and time.time() - trace.made > keep:
        changes.append(Change(EXPIRED))
    return changes and [change for change in changes if not _silences_nothing(change, trace)]


def _silences_nothing(change: Change, trace: Trace) -> bool:
    """Ignoring more warnings makes no difference to a node that showed none."""
    if change.key != "warnings:" or "setup:warnings" in trace.reads or change.key in trace.writes:
        return False
    return not trace.warned and WarningFilters.only_silences_more(change.was, change.now)


def _is_own_doing(key: str, trace: Trace, view: View) -> bool:
    """A file that the node read and then changed is as good as unchanged while it is as the node left it."""
    kind, _, path = key.partition(":")
    if kind not in ("file", "exists", "stat") or (written := trace.writes.get(file := f"file:{path}")) is None:
        return False
    last = view.ledger.last_version(file)
    expected = written if last is None or view.ledger.is_last_writer(view.cell, file) else last
    return view.source(file) is None and view.ledger.world.digest(file) == expected.digest


def changes_in(view: View) -> list[Change]:
    """The same for a cell's current result, which may also be from other code."""
    cell = view.cell
    if cell.result is None or cell.made_by != cell.identity or cell.problem:
        return [Change(CODE, cell.made_by, cell.identity)]
    return changes_since(cell.result.trace, view)


def describe(change: Change, view: View) -> str:
    key, world = change.key, view.ledger.world
    if key == CODE:
        return "its code changed" if change.was else "it has not run with this code and these inputs"
    if key == SAID:
        return change.now
    if key == EXPIRED:
        return "its --keep has run out"
    if key.startswith(MADE):
        fate = "was altered" if change.now else "is missing"
        return f"{world.describe(key.removeprefix(MADE))}, which it writes, {fate}"
    kind, colon, name = key.partition(":")
    subjects = {
        "shares": f"which names share `{name}`",
        "holds": f"which objects `{name}` holds",
        "environ": "the set of environment variables",
        "origin": f"the way `{name}` is made",
        "widget": f"the widget `{name}`",
        "view": f"the widget `{name}`",
        "names": "the set of names above",
        "setup": f"the set-up of {'IPython' if name == '%' else name}",
    }
    subject = (subjects.get(kind) or world.describe(key) or name) if colon else f"`{key.partition('@')[0]}`"
    if kind in ("file", "exists", "stat") or not colon:
        return f"{subject} {'is gone' if not change.now else 'changed' if change.was else 'is new'}"
    return f"{subject} changed"
