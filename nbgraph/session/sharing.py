"""`push`, and what `%graph why` says of the shared cache."""

from collections.abc import Callable
from typing import NamedTuple

from nbgraph.engine import commands
from nbgraph.engine.engine import Engine
from nbgraph.engine.push import Packer
from nbgraph.errors import SharedUnavailable
from nbgraph.notebook.cell import Cell
from nbgraph.reasons import Reason, Why
from nbgraph.resources.packages import Package
from nbgraph.resources.secrets import secrets
from nbgraph.store.shared.cache import ADDRESS, SharedCache
from nbgraph.store.shared.entries import PLATFORM, Entry
from nbgraph.store.shared.sending import Progress, Sender, size_of
from nbgraph.tracing.context import diverted
from nbgraph.workers.interrupts import interrupts

MOST_NAMED = 3


class Shipment(NamedTuple):
    destination: str
    sizes: dict[str, int]
    """By node, the bytes that go."""
    there: list[str]
    withheld: dict[str, str]


def push(
    engine: Engine, announce: Callable[[Shipment], None], report: Callable[[Progress], None], patience: float
) -> Shipment:
    commands.refuse_inside_node(engine)
    commands.refresh(engine)
    if (shared := engine.shelf.shared) is None:
        raise SharedUnavailable(f"There is no shared cache. Name one in {ADDRESS}, or with `%config NBGraph.shared`.")
    try:
        with interrupts, diverted():
            sender, packer = Sender(shared, patience), Packer(engine)
            lacking, sizes = sender.lacking(parcels := packer.parcels()), dict[str, int]()
            for parcel in lacking:
                sizes[parcel.node] = sizes.get(parcel.node, 0) + size_of(parcel)
            there = [node for node in dict.fromkeys(each.node for each in parcels) if node not in sizes]
            announce(shipment := Shipment(str(shared), sizes, there, packer.withheld))
            sender.send(lacking, parcels, report)
    except SharedUnavailable as trouble:
        raise SharedUnavailable(secrets.blanked(f"T{str(shared)[1:]} {trouble}.")) from None
    shared.start_afresh()
    return shipment


def remark(engine: Engine, cell: Cell) -> str:
    """Whether a fresh node's work came from the shared cache, or why it did not. Empty if there is nothing to say."""
    shelf, last = engine.shelf, cell.last_run
    if (shared := shelf.shared) is None or last.key is None:
        return ""
    codes = [last.key.code, *(line.site for line in last.lines)]
    outcomes = [shelf.outcomes[code] for code in codes if code in shelf.outcomes]
    if any(each.why is Why.SHARED_FETCHED for each in outcomes):
        return "it came from the shared cache" if last.cached else "a slow line came from the shared cache"
    if last.cached or not (outcomes or shared.trouble or last.lines):
        return ""
    with diverted():
        found = next(filter(None, (_other_setting(engine, shared, code, outcomes) for code in codes)), None)
    return str(found or next(iter(outcomes), None) or shared.trouble or Reason(Why.SHARED_LACKS))


def _other_setting(engine: Engine, shared: SharedCache, code: str, outcomes: list[Reason]) -> Reason | None:
    if others := shared.other_platforms(code):
        return Reason(Why.SHARED_PLATFORM, " and ".join(others[:MOST_NAMED]), PLATFORM)
    if outcomes and outcomes[0].why is not Why.SHARED_DIFFERS:
        return None
    entries = shared.entries(code, None)
    return next(filter(None, (_other_packages(engine, each) for each in entries)), None)


def _other_packages(engine: Engine, entry: Entry) -> Reason | None:
    theirs = {each for names in entry.packages.values() for each in names}
    ours = {each for package in entry.packages for each in engine.world[Package].distributions(package)}
    named = [", ".join(sorted(names)[:MOST_NAMED]) or "none" for names in (theirs - ours, ours - theirs)]
    return Reason(Why.SHARED_PACKAGES, *named) if theirs != ours else None
