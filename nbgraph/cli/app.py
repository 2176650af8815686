"""The commands, and their exit codes."""

import ast
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer

from nbgraph.cli import adoption, writing
from nbgraph.cli.terminal import TerminalScreen
from nbgraph.errors import BadOption, NBGraphError
from nbgraph.executors import shell as shells
from nbgraph.executors.namespace import Namespace
from nbgraph.runtime import commands
from nbgraph.runtime import verify as checks
from nbgraph.runtime.batch import Batch
from nbgraph.runtime.gates import Verdict
from nbgraph.runtime.policy import Plan
from nbgraph.runtime.reading import read_notebook
from nbgraph.runtime.report import Report
from nbgraph.runtime.screen import Screen
from nbgraph.runtime.session import Session
from nbgraph.runtime.settings import NBGraph
from nbgraph.store import home
from nbgraph.store.cache import Cache
from nbgraph.syntax.transform import transformer
from nbgraph.views import lines, tables
from nbgraph.views.words import counted

DONE, FAILED, WRONG_USE, WAITING, INTERRUPTED = 0, 1, 2, 3, 130

app = typer.Typer(
    help="Run a notebook's graph, on the cache that Jupyter uses too.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Place = StrEnum("Place", "main thread process dask")
Resolution = StrEnum("Resolution", "done retry")
Chore = StrEnum("Chore", "clear prune")
Notebook = Annotated[Path, typer.Argument(help="An .ipynb, or a .py in percent format.")]
Params = Annotated[
    list[str] | None, typer.Option("-p", "--param", metavar="NAME=VALUE", help="Override a name.")
]
Output = Annotated[
    Path | None, typer.Option("-o", "--output", help="Write the notebook with its outputs here.")
]


def _leave(code: int, error: object) -> NoReturn:
    print(f"nbgraph: {error}", file=sys.stderr)
    raise typer.Exit(code)


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except NBGraphError as error:
        _leave(WRONG_USE, error)
    except SyntaxError as error:
        _leave(FAILED, f"SyntaxError in {str(error.filename).strip('<>')}, line {error.lineno}: {error.msg}")
    except KeyboardInterrupt:
        _leave(INTERRUPTED, "interrupted. What had finished is kept.")


def _parameter(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise BadOption(f"-p takes NAME=VALUE, not `{text}`.")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


@contextmanager
def _opened(path: Path, params: list[str] | None, is_quiet: bool = False) -> Iterator[Batch]:
    """In the notebook's folder, as its kernel would be."""
    with _refusals():
        given, document, path = dict(map(_parameter, params or ())), read_notebook(path), path.absolute()
        os.chdir(path.parent)
        os.environ.setdefault("MPLBACKEND", shells.INLINE_BACKEND)
        sys.path.insert(0, "")
        sys.argv[1:] = []
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        shell = shells.new_shell()
        screen = Screen() if is_quiet else TerminalScreen(shell)
        session = Session(shell, Namespace(shell.user_ns, shell.user_ns_hidden), NBGraph(), screen, path)
        with closing(session):
            shells.format_as_a_kernel(session.world.patches)
            yield Batch(session, document, given)


def _run(batch: Batch, nodes: list[str] | None = None, **how: Any) -> Plan:
    """Ends the command if a plain cell fails."""
    try:
        return batch.run(nodes or (), **how)
    except (Exception, SystemExit) as error:
        if failed := next(
            (cell for cell in batch.cells.values() if not cell.is_node and cell.error is error), None
        ):
            _leave(FAILED, f"{failed.label} failed with {type(error).__name__}: {error}")
        raise


def _finish(batch: Batch, plan: Plan, began: float) -> NoReturn:
    nodes = list(batch.session.graph.nodes.values())
    batch.session.assess()
    stuck = [cell for cell in plan.targets if not cell.is_settled]
    said = (
        lines.summary(nodes, time.monotonic() - began),
        lines.troubles({*stuck, *(c.cause or c for c in stuck)}),
    )
    print(" · ".join(filter(None, said)))
    states = {(cell.cause or cell).state for cell in stuck}
    if states & {"failed", "blocked"} or (plan.named and states == {"stale"}):
        raise typer.Exit(FAILED)
    raise typer.Exit(WAITING if states & {"waiting", "unknown"} else DONE)


@app.command()
def run(
    notebook: Notebook,
    nodes: Annotated[list[str] | None, typer.Argument(help="Only these, and their ancestors.")] = None,
    params: Params = None,
    jobs: Annotated[int | None, typer.Option("-j", "--jobs", min=1, help="Nodes at once.")] = None,
    on: Annotated[Place | None, typer.Option(help="Where nodes run.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run the named nodes even if fresh.")] = False,
    keep_going: Annotated[
        bool, typer.Option("--keep-going", help="Finish other branches after a failure.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run.")] = False,
    output: Output = None,
) -> None:
    """Run what is stale. Exits 0 when done, 1 on a failure, 2 on wrong use, 3 when waiting for a person."""
    with _refusals():
        output = output and writing.check_destination(output, notebook)
    with _opened(notebook, params, is_quiet=dry_run) as batch:
        if dry_run:
            plan = commands.plan_for(batch.session, nodes or (), jobs, force=force)
            _run(batch, nodes, only_looks=True, keep_going=True)
            return print(lines.would_run(commands.dry_run(batch.session, plan)))
        began = time.monotonic()
        try:
            plan = _run(batch, nodes, jobs=jobs, on=on and on.value, force=force, keep_going=keep_going)
        finally:
            if output:
                writing.fill_in(batch)
                writing.write(batch.document, output)
        _finish(batch, plan, began)


@app.command()
def status(
    notebook: Notebook,
    params: Params = None,
    as_json: Annotated[bool, typer.Option("--json", help="An object with an entry for each node.")] = False,
) -> None:
    """Show which nodes are fresh in the cache. Runs no node."""
    with _opened(notebook, params, is_quiet=True) as batch:
        _run(batch, only_looks=True, keep_going=True)
        rows = tables.status_rows(Report(batch.session).picture())
        print(json.dumps(rows, indent=2) if as_json else lines.status(rows))


@app.command()
def export(notebook: Notebook, file: Path, params: Params = None) -> None:
    """Write the graph as .svg, .png, .dot or .mmd, or the last run's timeline as .json. Runs no node."""
    from nbgraph.views.export import export as write_picture

    with _refusals():
        file = writing.check_destination(file, notebook)
    with _opened(notebook, params, is_quiet=True) as batch:
        _run(batch, only_looks=True, keep_going=True)
        report = Report(batch.session)
        batch.session.timeline = report.logged_timeline()
        write_picture(report.picture(), file)


@app.command()
def verify(notebook: Notebook, params: Params = None) -> None:
    """Bring the notebook up to date, effects aside, then run each node again with no cache and compare."""
    with _opened(notebook, params, is_quiet=True) as batch:
        session = batch.session
        _run(batch, keep_going=True, spares_effects=True)
        differences, left_out = commands.check_against_clean_run(session)
        print(lines.verification(differences, left_out, len(session.graph.nodes)))
        departures = checks.departures_from_plain_run(session.ledger)
        print("\n".join(departures) or "every node sees what it would in a plain run")
        failed = [cell for cell in session.graph.nodes.values() if cell.state == "failed"]
        if (
            differences
            or failed
            or (departures and batch.document.metadata.get("nbgraph", {}).get("adopted"))
        ):
            _leave(FAILED, lines.troubles(failed) or "the notebook does not equal a clean run")


def _decide(notebook: Path, node: str, params: list[str] | None, verdict: Verdict) -> None:
    with _opened(notebook, params) as batch:
        began = time.monotonic()
        _run(batch, [node], stops_before=batch.session.node(node))
        commands.decide(batch.session, node, verdict)
        _finish(batch, _run(batch), began)


@app.command()
def approve(notebook: Notebook, node: str, params: Params = None) -> None:
    """Approve a waiting node's code and inputs, and go on with the run."""
    _decide(notebook, node, params, "approve")


@app.command()
def reject(notebook: Notebook, node: str, params: Params = None) -> None:
    """Reject a waiting node, which is then skipped, and go on with the run."""
    _decide(notebook, node, params, "reject")


@app.command()
def resolve(notebook: Notebook, node: str, outcome: Resolution, params: Params = None) -> None:
    """Say whether an effect that was cut off is done or should be tried again, and go on with the run."""
    _decide(notebook, node, params, "done" if outcome == "done" else "retry")


@app.command()
def cache(chore: Annotated[Chore | None, typer.Argument()] = None) -> None:
    """Show the cache's size and place, or free it."""
    with closing(Cache(home.cache_folder(), print)) as opened:
        print(lines.usage(commands.tend_cache(opened, chore.value if chore else "")))


@app.command()
def adopt(notebook: Notebook, output: Annotated[Path, typer.Option("-o", "--output")]) -> None:
    """Write named %%node lines into a copy of a plain notebook. Runs nothing."""
    with _refusals():
        destination, document = writing.check_destination(output, notebook), read_notebook(notebook)
        count = adoption.adopt(document, transformer(shells.new_shell()))
        document.metadata["nbgraph"] = {"adopted": True}
        writing.write(document, destination)
    print(f"{counted(count, 'node')} in {output}. Check it with: nbgraph verify {output}")
