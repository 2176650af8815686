"""Holding a node's result against that of a clean run on the same inputs."""

import re

from nbgraph.executors.job import Result
from nbgraph.graph.vertex import is_variable
from nbgraph.runtime.cell import Cell
from nbgraph.runtime.ledger import Ledger
from nbgraph.runtime.view import View
from nbgraph.store.trace import Output
from nbgraph.values.version import Version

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


def compare(cell: Cell, clean: Result) -> dict[str, str]:
    """What differs, under the node's name."""
    assert cell.result
    kept = cell.result.versions
    keys = sorted(kept.keys() | clean.versions.keys())
    differing = [
        f"`{key.rpartition(':')[2] or key}`" for key in keys if _differs(kept.get(key), clean.versions.get(key))
    ]
    if _seen(cell.result.outputs) != _seen(clean.outputs) and not {"time", "timeit"} & {n for n, _ in cell.code.magics}:
        differing.append("its output")
    return {cell.name: f"differs in {', '.join(differing)}"} if differing else {}


def _differs(kept: Version | None, clean: Version | None) -> bool:
    if kept is None or clean is None:
        # An input that fills a cache as it is read is written only the first time.
        return bool((only := kept or clean) and only.saved.frozen)
    if kept.saved.opaque or "matplotlib.figure" in kept.saved.modules:
        return kept.saved.type != clean.saved.type
    return kept.digest != clean.digest


def _seen(outputs: list[Output]) -> list[str]:
    """Without what a second run is bound to show differently: warnings, progress bars and addresses."""
    kept = (each for each in outputs if each.get("name") != "stderr")
    data = (each.get("text") or each["data"].get("image/png") or each["data"].get("text/plain", "") for each in kept)
    return [ADDRESS.sub("", "".join(data))]
