"""Holding a node's result against that of a clean run on the same inputs."""

import re

from nbgraph.executors.job import Result
from nbgraph.executors.site import Site
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.ledger import Ledger
from nbgraph.runtime.view import View
from nbgraph.store.trace import Output
from nbgraph.values.seal import canonical_digest
from nbgraph.values.version import Lost, Version

ADDRESS = re.compile(r"0x[0-9a-f]+")


def why_not(cell: Cell) -> str:
    """Why this node is not run again, if it is not."""
    options = cell.options
    if options.effect or options.approve:
        return "an effect" if options.effect else "needs approval"
    if cell.state != "fresh":
        return cell.state
    assert cell.result
    if any(key.startswith("random:") and not digest for key, digest in cell.result.trace.reads.items()):
        return "draws unseeded random numbers"
    return cell.harm if cell.harm and not options.safe_to_repeat else ""


def departures_from_plain_run(ledger: Ledger) -> list[str]:
    """Where a node sees something other than what it would with the `%%node` lines removed."""
    found = []
    for cell in ledger.graph.order:
        view = View(ledger, cell)
        if cell.options.is_composite or cell.options.out is not None:
            found.append(f"`{cell.name}` has options that a plain run lacks")
        elif cell.options.deps and cell.result:
            names = (name for name in cell.result.trace.reads if is_variable(name))
            found += filter(None, (view.hidden_writer(name) for name in names))
    return found


def compare(cell: Cell, clean: Result, site: Site) -> dict[str, str]:
    """What differs, under the node's name."""
    assert cell.result
    kept = cell.result.versions
    keys = sorted(kept.keys() | clean.versions.keys())
    reads = cell.result.trace.reads | clean.trace.reads
    # An input that fills a cache as it is read is written only the first time.
    excused = {key for key in kept.keys() ^ clean.versions.keys() if is_variable(key) and reads.get(key)}
    excused.difference_update(cell.code.binds, cell.clues.stores, cell.code.shape.changes)
    differing = [
        f"`{key.rpartition(':')[2] or key}`"
        for key in keys
        if key not in excused and _differs(kept.get(key), clean.versions.get(key), site)
    ]
    if _seen(cell.result.outputs) != _seen(clean.outputs) and not {"time", "timeit"} & {n for n, _ in cell.code.magics}:
        differing.append("its output")
    return {cell.name: f"differs in {', '.join(differing)}"} if differing else {}


def _differs(kept: Version | None, clean: Version | None, site: Site) -> bool:
    if kept is None or clean is None:
        return True
    if kept.saved.opaque or "matplotlib.figure" in kept.saved.modules:
        return kept.saved.type != clean.saved.type
    return kept.digest != clean.digest and not _have_equal_contents(kept, clean, site)


def _have_equal_contents(kept: Version, clean: Version, site: Site) -> bool:
    """The digest of a large value also shows its layout, and which of its equal strings are one object."""
    if not any(isinstance(each.saved.stream, str) for each in (kept, clean)):
        return False
    try:
        values = [each.load(site.blobs, site.namespace.values) for each in (kept, clean)]
    except Lost:
        return False
    was, now = (canonical_digest(value, site.survey()) for value in values)
    return was is not None and was == now


def _seen(outputs: list[Output]) -> list[str]:
    """Without what a second run is bound to show differently: warnings, progress bars and addresses."""
    kept = (each for each in outputs if each.get("name") != "stderr")
    data = (each.get("text") or each["data"].get("image/png") or each["data"].get("text/plain", "") for each in kept)
    return [ADDRESS.sub("", "".join(data))]
