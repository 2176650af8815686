"""The commands."""

import json
import shlex
import sys
import time
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from nbgraph.cli import adoption, writing
from nbgraph.cli.opening import FAILED, WRONG_USE, Opened, exit_code, leave, opened, parameter, refusals, run_or_leave
from nbgraph.errors import SharedUnavailable
from nbgraph.session import Session, Tally, Verdict, new_shell, read_notebook, tend_cache
from nbgraph.syntax.transform import transformer
from nbgraph.views import history, lines, pushing, tables
from nbgraph.views.words import counted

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
Params = Annotated[list[str] | None, typer.Option("-p", "--param", metavar="NAME=VALUE", help="Override a name.")]
Output = Annotated[Path | None, typer.Option("-o", "--output", help="Write the notebook with its outputs here.")]


def _finish(open_notebook: Opened, tally: Tally, began: float) -> NoReturn:
    summary = lines.summary(open_notebook.session.nodes(), time.monotonic() - began)
    open_notebook.screen.say(" · ".join(filter(None, [summary, lines.troubles({*tally.targets, *tally.tried})])))
    raise typer.Exit(exit_code(tally))


@app.command()
def run(
    notebook: Notebook,
    nodes: Annotated[list[str] | None, typer.Argument(help="Only these, and their ancestors.")] = None,
    params: Params = None,
    jobs: Annotated[int | None, typer.Option("-j", "--jobs", min=1, help="Nodes at once.")] = None,
    on: Annotated[Place | None, typer.Option(help="Where nodes run.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Run the named nodes even if fresh.")] = False,
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Finish other branches after a failure.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would run.")] = False,
    then_push: Annotated[bool, typer.Option("--push", help="Then send slow results to the shared cache.")] = False,
    output: Output = None,
) -> None:
    """Run what is stale. Exits 0 when done, 1 on a failure, 2 on wrong use, 3 when waiting for a person."""
    with refusals():
        output = output and writing.check_destination(output, notebook)
    with opened(notebook, params, is_quiet=dry_run) as open_notebook:
        session, batch, shell, _ = open_notebook
        plan = session.plan(nodes or (), jobs, force=force)
        if dry_run:
            run_or_leave(batch, nodes, is_inspection=True, keep_going=True)
            return print(lines.would_run(session.dry_run(plan)))
        began = time.monotonic()
        try:
            tally = run_or_leave(batch, nodes, jobs=jobs, on=on and on.value, force=force, keep_going=keep_going)
        finally:
            if output:
                writing.fill_in(batch, shell, params or [])
                writing.write(batch.document, output)
        if then_push:
            _push(session)
        _finish(open_notebook, tally, began)


@app.command()
def status(
    notebook: Notebook,
    params: Params = None,
    as_json: Annotated[bool, typer.Option("--json", help="An object with an entry for each node.")] = False,
) -> None:
    """Show which nodes are fresh in the cache. Runs no node."""
    with opened(notebook, params, is_quiet=True) as (session, batch, *_):
        run_or_leave(batch, is_inspection=True, keep_going=True)
        rows = tables.status_rows(session.picture())
        print(json.dumps(rows, indent=2) if as_json else lines.status(rows))


@app.command("history")
def show_history(
    notebook: Notebook,
    node: Annotated[str, typer.Argument(help="A node, or a variable for its last writer.")],
    params: Params = None,
    as_json: Annotated[bool, typer.Option("--json", help="A list with an object for each result.")] = False,
) -> None:
    """Show the results that a node has had. Runs no node."""
    with opened(notebook, params, is_quiet=True) as (session, batch, *_):
        run_or_leave(batch, is_inspection=True, keep_going=True)
        table = history.table(session.history(node))
        print(history.as_json(table) if as_json else history.as_text(table))


def _push(session: Session) -> None:
    try:
        pushing.push(session, patience=20, can_overwrite=sys.stdout.isatty())
    except SharedUnavailable as trouble:
        leave(FAILED, str(trouble))


@app.command()
def push(notebook: Notebook, params: Params = None) -> None:
    """Send the slow results that are fresh in the cache to the shared cache. Runs no node."""
    with opened(notebook, params, is_quiet=True) as (session, batch, *_):
        run_or_leave(batch, is_inspection=True, keep_going=True)
        _push(session)
        if any(node.state == "stale" for node in session.nodes()):
            print("`nbgraph run --push` runs what is stale, and then sends that too.")


@app.command()
def export(notebook: Notebook, file: Path, params: Params = None) -> None:
    """Write the graph as .svg, .png, .dot or .mmd, or the last run's timeline as .json. Runs no node."""
    from nbgraph.views.export import export as write_picture

    with refusals():
        file = writing.check_destination(file, notebook)
    with opened(notebook, params, is_quiet=True) as (session, batch, *_):
        run_or_leave(batch, is_inspection=True, keep_going=True)
        write_picture(session.picture(from_log=True), file)


@app.command()
def verify(
    notebook: Notebook,
    params: Params = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Also fail if removing the %%node lines could change a result.")
    ] = False,
) -> None:
    """Bring the notebook up to date, effects aside, then run each node again with no cache and compare."""
    with opened(notebook, params, is_quiet=True) as (session, batch, *_):
        tally = run_or_leave(batch, keep_going=True, spares_effects=True)
        has_failed, troubles = exit_code(tally) == FAILED, lines.troubles(tally.targets)
        differences, left_out = session.verify()
        print(lines.verification(differences, left_out, len(session.nodes())))
        if has_failed:
            leave(FAILED, troubles)
        departures = session.departures_from_plain_run()
        print("\n".join(departures) or "every node sees what it would in a plain run")
        if differences or (plain and departures):
            leave(FAILED, f"the notebook does not equal a {'clean' if differences else 'plain'} run")


def _decide(notebook: Path, node: str, params: list[str] | None, verdict: Verdict, outputs: Sequence[str] = ()) -> None:
    with refusals():
        supplied = {name: repr(value) for name, value in (parameter(each, "resolve") for each in outputs)}
    with opened(notebook, params) as open_notebook:
        session, batch, *_ = open_notebook
        began = time.monotonic()
        tally = run_or_leave(batch, [node], stops_before=node)
        if not any(cell.state == "failed" for cell in tally.tried):
            session.plan_after(node, verdict, supplied)
            tally = run_or_leave(batch)
        _finish(open_notebook, tally, began)


@app.command()
def approve(notebook: Notebook, node: str, params: Params = None) -> None:
    """Approve a waiting node's code and inputs, and go on with the run."""
    _decide(notebook, node, params, "approve")


@app.command()
def reject(notebook: Notebook, node: str, params: Params = None) -> None:
    """Reject a waiting node, which is then skipped, and go on with the run."""
    _decide(notebook, node, params, "reject")


@app.command()
def resolve(
    notebook: Notebook,
    node: str,
    outcome: Resolution,
    outputs: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Outputs that it lacks.")
    ] = None,
    params: Params = None,
) -> None:
    """Say whether an effect of unknown outcome is done or should be tried again, and go on with the run."""
    if outputs and outcome != "done":
        leave(WRONG_USE, "only `done` takes outputs.")
    _decide(notebook, node, params, "done" if outcome == "done" else "retry", outputs or ())


@app.command()
def cache(chore: Annotated[Chore | None, typer.Argument()] = None) -> None:
    """Show the cache's size and place, or free it."""
    print(lines.usage(tend_cache(chore.value if chore else "")))


@app.command()
def adopt(
    notebook: Notebook,
    output: Annotated[Path, typer.Option("-o", "--output", help="Write the copy here.")],
    comments: Annotated[
        bool, typer.Option("--comments", help="Write `#| node:` comments, which leave the cells plain Python.")
    ] = False,
) -> None:
    """Write named %%node lines into a copy of a plain notebook. Runs nothing."""
    with refusals():
        destination, document = writing.check_destination(output, notebook), read_notebook(notebook)
        count = adoption.adopt(document, transformer(new_shell()), comments)
        writing.write(document, destination)
    print(f"{counted(count, 'node')} in {output}. Check it with: nbgraph verify --plain {shlex.quote(str(output))}")
