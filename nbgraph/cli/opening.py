"""Giving a notebook the process that its kernel would have, and leaving with the right exit code."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import typer

from nbgraph.cli.terminal import TerminalScreen
from nbgraph.errors import BadOption, NBGraphError
from nbgraph.session import (
    Batch,
    NBGraph,
    Screen,
    Session,
    Tally,
    act_as_a_kernel,
    environment_of_a_kernel,
    new_shell,
    read_notebook,
)
from nbgraph.syntax.parameters import literal_or_text

DONE, FAILED, WRONG_USE, WAITING, INTERRUPTED = 0, 1, 2, 3, 130


def leave(code: int, error: object) -> NoReturn:
    print(f"nbgraph: {error}", file=sys.stderr)
    raise typer.Exit(code)


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except NBGraphError as error:
        leave(WRONG_USE, error)
    except SyntaxError as error:
        leave(FAILED, f"SyntaxError in {str(error.filename).strip('<>')}, line {error.lineno}: {error.msg}")
    except KeyboardInterrupt:
        leave(INTERRUPTED, "interrupted. What had finished is kept.")


def parameter(text: str, taker: str = "-p") -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.isidentifier()):
        raise BadOption(f"{taker} takes NAME=VALUE, not `{text}`.")
    return name, literal_or_text(value)


class Opened(NamedTuple):
    session: Session
    batch: Batch
    shell: Any
    screen: TerminalScreen


@contextmanager
def opened(path: Path, params: Sequence[str] | None, is_quiet: bool = False) -> Iterator[Opened]:
    from IPython.core import page

    with refusals():
        given, document = dict(map(parameter, params or ())), read_notebook(path)
        as_typed = shlex.join([str(path), *(word for each in params or () for word in ("-p", each))])
        path = path.absolute()
        os.chdir(path.parent)
        os.environ.update(environment_of_a_kernel() | dict(os.environ))
        sys.path.insert(0, "")
        sys.argv[1:] = []
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
        shell = new_shell()
        shell.set_hook("show_in_pager", page.as_hook(page.display_page))
        screen = TerminalScreen(shell, as_typed)
        with closing(Session(shell, NBGraph(), Screen() if is_quiet else screen, path)) as session:
            act_as_a_kernel()
            yield Opened(session, session.load(document, given), shell, screen)


def run_or_leave(batch: Batch, nodes: Sequence[str] | None = None, **how: Any) -> Tally:
    """Ends the command if a plain cell fails."""
    try:
        return batch.run(nodes or (), **how)
    except (Exception, SystemExit) as error:
        for cell in batch.plain_done:
            if cell.error is error:
                leave(FAILED, f"{cell.label} failed with {type(error).__name__}: {error}")
        raise


def exit_code(tally: Tally) -> int:
    causes = {cell.cause for cell in tally.targets if not cell.is_settled}
    others = {cell for cell in tally.tried if cell.state in ("failed", "waiting", "unknown")}
    states = {cell.state for cell in causes | others}
    if states & {"failed", "blocked"}:
        return FAILED
    if states & {"waiting", "unknown"}:
        return WAITING
    # What is left was held. That is as it should be, unless it was asked for or keeps a plain cell from running.
    return FAILED if any(tally.plan.named or cell.has_problem for cell in causes) else DONE
