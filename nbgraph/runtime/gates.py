"""Effects and approvals: what the journal, and not the cache, decides."""

import ast
import asyncio
import numbers
import os
import pickle
import re
import time
import uuid
from collections.abc import Callable, Sequence
from typing import Literal

from nbgraph.errors import (
    BadExpression,
    BadOption,
    NodeTimeout,
    NotPortable,
    OutputMismatch,
    UnknownOutcome,
    WorkerDied,
)
from nbgraph.executors.job import Result
from nbgraph.executors.remote import versions_of
from nbgraph.graph.vertex import is_variable
from nbgraph.resources import files, secrets
from nbgraph.runtime.cell import Cell, body_clues
from nbgraph.runtime.results import for_disk
from nbgraph.runtime.session import Session
from nbgraph.runtime.step import Step, Stop
from nbgraph.runtime.view import View
from nbgraph.store.journal import Effect
from nbgraph.store.trace import Trace
from nbgraph.syntax.clues import Clues
from nbgraph.values.digests import digest_of
from nbgraph.values.seal import canonical_digest, seal
from nbgraph.values.version import Lost, Version

CUT_OFF = (KeyboardInterrupt, asyncio.CancelledError, SystemExit, NodeTimeout, WorkerDied)
AFTER_THE_BODY = (NotPortable, BadOption, OutputMismatch)
PLAIN_DATA = re.compile(r"numpy|pandas|pyarrow|datetime|decimal|collections|pathlib|uuid")
ANY_NODE = ("",)
"""A key made of code and inputs names one operation, whatever its node is called."""
Verdict = Literal["approve", "reject", "done", "retry"]


def _inputs(view: View, clues: Clues) -> dict[str, str]:
    """Digests that are the same in every kernel, under the keys that a trace would have."""
    found = {}
    for name, version in view.gather(clues)[0].items():
        key = f"origin:{name}" if version and version.saved.opaque else name
        found[key] = view.digest(key)
        if version and version.saved.has_widgets:
            found[f"widget:{name}"] = view.digest(f"widget:{name}")
    for pattern in view.cell.options.reads:
        found |= {f"file:{path}": view.digest(f"file:{path}") for path in files.expand(os.path.abspath(pattern))}
    return found


def _subject(view: View, inputs: dict[str, str]) -> str:
    known: dict[Version, str] = {}
    steady = {key: _steady(each, view, known) if (each := view.version(key)) else inputs[key] for key in inputs}
    return digest_of(ast.unparse(view.cell.code.tree), sorted(item for item in steady.items() if item[1]))


def _steady(version: Version, view: View, known: dict[Version, str]) -> str:
    """A digest that stays when the value is made again. A needless rerun costs time, but this a second payment."""
    saved, writer, site = version.saved, version.writer, view.ledger.site
    is_large, has_figures = isinstance(saved.stream, str), "matplotlib.figure" in saved.modules
    if version in known or not (is_large or has_figures or saved.opaque):
        return known.get(version, version.digest)
    if saved.opaque:
        known[version] = saved.origin
    elif all(map(PLAIN_DATA.match, saved.modules)) or not (writer and writer.result):
        value = version.load(site.blobs, site.namespace.values)
        known[version] = canonical_digest(value, site.survey()) or version.digest
    else:
        # Its pickle holds addresses, or changes over a round trip. How it was made does not.
        theirs, reads = View(view.ledger, writer), writer.result.trace.reads
        made_from = [
            (key, _steady(each, theirs, known) if is_variable(key) and (each := theirs.version(key)) else digest)
            for key, digest in sorted(reads.items())
            if digest and (is_variable(key) or key.startswith(("file:", "source:", "widget:", "random:")))
        ]
        known[version] = digest_of(ast.unparse(writer.code.tree), version.key, made_from)
    return known[version]


def _as_things_are(session: Session, view: View, names: Sequence[str], base: str) -> tuple[str, dict[str, str]]:
    """The subject, given what the first run under `base` turned out to read besides; and how that stands now."""
    first = session.journal.footprint(names, base)
    now = {key: view.digest(key) for key in first}
    return (base if now == first else digest_of(base, sorted(now.items()))), now


def _footprint(session: Session, trace: Trace) -> dict[str, str]:
    """Of what a run read, the user's own files, modules and settings. A token that is renewed is no new input."""
    folder = os.path.join(session.folder, "")

    def counts(key: str) -> bool:
        kind, _, name = key.partition(":")
        if kind == "env":
            return key in session.graph.writers and not secrets.SECRET_NAME.search(name)
        is_own = name.startswith(folder) and not os.path.basename(name).startswith(".")
        return kind == "source" or (kind in ("file", "glob") and is_own and f"file:{name}" not in trace.writes)

    return {key: digest for key, digest in trace.reads.items() if counts(key)}


def require_approval(session: Session, cell: Cell, reads: dict[str, str]) -> Callable[[Trace], None]:
    """Gives what to call with the trace of the run that was approved."""
    view, journal, options = View(session.ledger, cell), session.journal, cell.options
    inputs = _inputs(view, cell.clues)
    base = _subject(view, reads | inputs | {"each": options.each or "", "until": options.until or ""})
    subject, besides = _as_things_are(session, view, cell.names, base)
    cell.subject = subject
    verdict, who = journal.verdict(cell.names, subject) or ("", "")
    if verdict == "reject":
        raise Stop("skipped", f"{who} rejected it", reads | inputs | besides)
    if verdict != "approve" and not (options.effect and journal.verdict(cell.names, f"performed {subject}")):
        session.ledger.watch(inputs | besides, cell)
        session.ledger.connect(cell, inputs | besides, cell.writes)
        raise Stop("waiting", f"needs approval: `%graph approve {cell.name}`, or `%graph reject {cell.name}`")

    def used(trace: Trace) -> None:
        journal.note_footprint(cell.name, base, _footprint(session, trace))
        if options.effect:
            journal.decide(cell.name, f"performed {subject}", "done")

    return used


def make_effect(session: Session, step: Step, key: Version | None) -> None:
    """Give the step its earlier result if its operation has been performed, or else have it claim the operation."""
    cell, journal = step.cell, session.journal
    view = View(session.ledger, cell, step.overlay)
    inputs = _inputs(view, body_clues(cell.code, cell.options))
    if key and (key.saved.opaque or key.value is None):
        raise BadExpression(f"--key {cell.options.key} of `{cell.name}` gives {key.saved.type}, which is no key.")
    base = _text_of(key) if key else _subject(view, inputs)
    step.operation_key, besides = (base, {}) if key else _as_things_are(session, view, ANY_NODE, base)
    operation, names = digest_of(step.operation_key), cell.names if key else ANY_NODE

    def unknown(cause: str) -> UnknownOutcome:
        cell.operation = names[0], operation
        return UnknownOutcome(
            f"`{step.name}` {cause}, so it may or may not have happened. Check, then run "
            f"`%graph resolve {cell.name} done` or `%graph resolve {cell.name} retry`."
        )

    def on_start() -> None:
        if journal.claim(names, operation, str(os.getpid())):
            raise unknown("has just been started by another kernel")

    def on_end(result: Result | None, error: BaseException | None) -> None:
        if isinstance(error, CUT_OFF):
            raise unknown(f"was cut off ({type(error).__name__})")
        if result is None and not isinstance(error, AFTER_THE_BODY):
            return journal.withdraw(names[0], operation)
        journal.complete(names[0], operation, *(_for_journal(session, result) if result else (None, {})))
        if result:
            read = _footprint(session, result.trace)
            if not key:
                journal.note_footprint(names[0], base, read)
            step.result = _as_done(result, inputs | read)
        return None

    if (earlier := journal.effect(names, operation)) is None:
        step.on_start, step.on_end = on_start, on_end
    elif earlier.state == "done":
        step.result, step.cached = _as_done(_from_journal(session, earlier), inputs | besides), True
    else:
        raise unknown("was started, here or in another kernel, and has not reported back")


def _text_of(key: Version) -> str:
    is_plain = isinstance(key.value, str | numbers.Integral | uuid.UUID)
    return (str(key.value) if is_plain else "") or key.digest


def _as_done(result: Result, inputs: dict[str, str]) -> Result:
    """Only a new operation runs an effect again: it is not volatile, and does not make its files again."""
    versions = {key: version for key, version in result.versions.items() if is_variable(key)}
    linked = {
        link.key: link.digest for each in versions.values() for link in each.links if versions.get(link.key) is not link
    }
    trace = Trace(inputs | linked, {}, b"", result.trace.seconds, time.time())
    return Result(trace, versions, result.outputs)


def _for_journal(session: Session, result: Result) -> tuple[Trace | None, dict[str, bytes]]:
    """Whole in itself, so that it outlives the cache and any change to the inputs."""
    site, values = session.site, {}
    for key, version in result.versions.items():
        try:
            if is_variable(key) and version.digest:
                values[key] = version.load(site.blobs, site.namespace.values)
        except Lost:
            continue
    versions = seal(values, (), site.survey())
    whole = result.trace._replace(reads={}, writes={key: version.saved for key, version in versions.items()}, harm="")
    trace, blobs = for_disk(Result(whole, versions, []))
    if trace is None:
        trace, blobs = for_disk(Result(whole._replace(shown=b""), versions, []))
    return trace, {name: bytes(data) for name, data in blobs.items()}


def _from_journal(session: Session, effect: Effect) -> Result:
    """Without what cannot be restored, since that could only be had by performing it again."""
    trace, site = effect.trace or Trace({}, {}), session.site
    versions = {}
    for key, version in versions_of(trace, lambda name: None).items():
        version.memory = {name: effect.blobs[name] for name in version.saved.blobs}
        try:
            version.load(site.blobs, site.namespace.values)
            versions[key] = version
        except Lost:
            continue
    shown = effect.blobs[trace.shown] if isinstance(trace.shown, str) else trace.shown
    return Result(trace, versions, pickle.loads(shown) if shown else [])


def excuse_own_writes(session: Session, writer: Cell) -> None:
    """What a node does to a file after an effect above has read it makes no new operation."""
    for key in (key for key in writer.versions if key.startswith("file:")):
        for reader in list(session.graph.readers.get(key, ())):
            if reader.options.effect and reader.position < writer.position and reader.result:
                session.journal.forget_read(key)
                reader.result.trace.reads.pop(key, None)


def decide(session: Session, cell: Cell, verdict: Verdict) -> None:
    journal = session.journal
    if verdict in ("approve", "reject"):
        if not cell.options.approve:
            raise BadOption(f"`{cell.name}` has no --approve, so there is nothing to {verdict}.")
        if not (cell.state == "waiting" or (cell.state == "skipped" and cell.reason.endswith("rejected it"))):
            raise BadOption(
                f"`{cell.name}` is {cell.state}, not waiting. `%graph run {cell.name}` brings it to its gate."
            )
        journal.decide(cell.name, cell.subject, verdict, cell.options.approve if verdict == "approve" else None)
    elif cell.state != "unknown" or cell.operation is None:
        raise BadOption(f"`{cell.name}` is {cell.state}, not unknown, so there is nothing to resolve.")
    else:
        journal.decide(cell.name, cell.operation[1], verdict)
        if (found := journal.effect(cell.operation[:1], cell.operation[1])) and found.state != "done":
            journal.complete(*cell.operation, None, {}) if verdict == "done" else journal.withdraw(*cell.operation)
    cell.made_by = ""
    session.ledger.doubt(cell)
