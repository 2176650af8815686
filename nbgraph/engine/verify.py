"""Holding a node's result against that of a clean run on the same inputs."""

import re

from nbgraph.engine.commit import Commit, summary_of
from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Step
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.notebook import Notebook
from nbgraph.resources.generators import has_drawn_unseeded
from nbgraph.resources.variables import Variable, variables_of
from nbgraph.tracing.trace import Output, Result
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.seal import have_equal_contents
from nbgraph.values.version import Lost, Version

ADDRESS = re.compile(r"0x[0-9a-f]+")


class Comparison(Commit):
    """In the place of committing a result, it notes how that differs from the one that the node has."""

    is_visible = False

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self.differences: dict[str, str] = {}

    def succeed(self, cell: Cell, result: Result, cached: bool, is_remake: bool) -> None:
        if is_remake or not cell.result:
            return super().succeed(cell, result, cached, is_remake)
        if differing := _differing(cell, cell.result, result, self._engine.workspace):
            self.differences[cell.name] = f"differs in {', '.join(differing)}"
        self._notebook.live.outdate(result.versions)
        return self._keep(cell)

    def fail(self, step: Step) -> None:
        self.differences[step.cell.name] = f"fails with {summary_of(step.error)}"
        step.cell.record(left=None)
        self._keep(step.cell)

    def _keep(self, cell: Cell) -> None:
        self._notebook.assessment.confirm(self._notebook.scope(cell))


def why_not(cell: Cell) -> str:
    """Why this node is not run again, if it is not."""
    options = cell.options
    if options.effect or options.approve:
        return "an effect" if options.effect else "needs approval"
    if cell.state != "fresh":
        return cell.state
    assert cell.result
    if cell.result.trace.is_accepted:
        return "accepted as it was left"
    if has_drawn_unseeded(cell.result.trace.reads):
        return "draws unseeded random numbers"
    return str(cell.last_run.harm) if cell.last_run.harm and not options.safe_to_repeat else ""


def departures_from_plain_run(notebook: Notebook) -> list[str]:
    """Where a node sees something other than what it would with the `%%node` lines removed."""
    found = []
    for cell in notebook.graph.order:
        if cell.options.is_composite or cell.options.out is not None:
            found.append(f"`{cell.name}` has options that a plain run lacks")
        elif cell.options.deps and cell.result:
            hidden = map(notebook.scope(cell).hidden_writer, variables_of(cell.result.trace.reads))
            found += [str(each) for each in hidden if each]
    return found


def _differing(cell: Cell, kept: Result, clean: Result, workspace: Workspace) -> list[str]:
    reads = kept.trace.reads | clean.trace.reads
    # An input that fills a cache as it is read is written only the first time.
    excused = {key for key in kept.versions.keys() ^ clean.versions.keys() if key.kind is Variable and reads.get(key)}
    excused.difference_update(map(Variable.key, (*cell.code.binds, *cell.references.stores, *cell.code.shape.changes)))
    differing = [
        f"`{key.name or key.text}`"
        for key in sorted((kept.versions.keys() | clean.versions.keys()) - excused, key=repr)
        if _differs(kept.versions.get(key), clean.versions.get(key), workspace)
    ]
    is_timed = any(name in ("time", "timeit") for name, _ in cell.code.magics)
    return [*differing, "its output"] if _seen(kept.outputs) != _seen(clean.outputs) and not is_timed else differing


def _differs(kept: Version | None, clean: Version | None, workspace: Workspace) -> bool:
    if kept is None or clean is None:
        return True
    if kept.saved.opaque or kept.saved.has_aggregates or kept.saved.borrows_aggregates:
        return kept.saved.type != clean.saved.type
    return kept.digest != clean.digest and not _have_equal_contents(kept, clean, workspace)


def _have_equal_contents(kept: Version, clean: Version, workspace: Workspace) -> bool:
    """The digest of a large value also shows its layout, and which of its equal strings are one object."""
    if not any(isinstance(each.saved.stream, str) for each in (kept, clean)):
        return False
    try:
        return have_equal_contents(workspace.load(kept), workspace.load(clean), workspace.survey())
    except Lost:
        return False


def _seen(outputs: list[Output]) -> list[str]:
    """Without what a second run is bound to show differently: warnings, progress bars and addresses."""
    kept = (each for each in outputs if each.get("name") != "stderr")
    data = (each.get("text") or each["data"].get("image/png") or each["data"].get("text/plain", "") for each in kept)
    return [ADDRESS.sub("", "".join(data))]
