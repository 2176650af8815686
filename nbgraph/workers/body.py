"""Compiling and running a body as IPython would run a cell."""

import ast
import asyncio
import linecache
from collections.abc import Callable, Coroutine, Iterator, Sequence
from inspect import CO_COROUTINE
from types import CodeType, TracebackType
from typing import Any

from nbgraph.library import libraries
from nbgraph.resources.installation import is_ours
from nbgraph.syntax.code import Code
from nbgraph.syntax.sites import Sites, may_have_sites
from nbgraph.tracing.context import thread
from nbgraph.values.digests import digest_of
from nbgraph.workers.interrupts import on_interrupt

Chunk = tuple[CodeType, bool]
"""Compiled code, and whether its value is shown."""


def compile_body(code: Code, shell: Any, has_steps: bool = False, has_objects: bool = True) -> Sequence[Chunk]:
    """With `has_steps`, it asks before each statement that may be slow, and those are `code.sites`."""
    has_steps = has_steps and not code.is_without_sites
    if (known := (code.sites and code.sites.compiled) if has_steps else code.compiled) is not None:
        return known  # type: ignore[no-any-return]
    statements, flags = code.tree.body, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    if shell:
        filename = shell.compile.cache(code.python, shell.execution_count - 1, raw_code=code.python)
        statements = shell.transform_ast(code.tree).body if shell.ast_transformers else statements
        showing = shell.ast_node_interactivity
    else:
        filename, showing = f"<cell {digest_of(code.python)[:8]}>", "last_expr"
        linecache.cache[filename] = len(code.python), None, code.python.splitlines(keepends=True), filename
    if "__future__" in code.imports and shell:
        shell.compile(ast.Module(statements[:1], []), filename, "exec")
    flags |= shell.compile.flags if shell else 0
    sites = Sites(code, statements, has_objects) if has_steps and may_have_sites(code, has_objects) else None
    statements = sites.body if sites else statements
    if showing == "last_expr_or_assign":
        statements = [*statements, *_echo_of(statements)]
    chunks: list[Chunk] = []
    for tree in _split(statements, showing):
        is_value = isinstance(tree, ast.Expression)
        compiled = compile(tree, filename, "eval" if is_value else "exec", flags, True)
        chunks.append((compiled, is_value and not code.quiet))
    if has_steps and not (sites and sites.all):
        code.is_without_sites, code.compiled = True, tuple(chunks)
    elif sites:
        code.sites, sites.compiled, sites.body = sites, tuple(chunks), []
    else:
        code.compiled = tuple(chunks)
    return chunks


def _echo_of(statements: list[ast.stmt]) -> list[ast.stmt]:
    """A statement that shows what the last one assigned."""
    assigned = statements[-1].targets[0] if statements and isinstance(statements[-1], ast.Assign) else None
    if not isinstance(assigned, ast.Name):
        return []
    return [ast.fix_missing_locations(ast.copy_location(ast.Expr(ast.Name(assigned.id, ast.Load())), assigned))]


def _split(statements: list[ast.stmt], showing: str) -> Iterator[ast.Module | ast.Expression]:
    """Each expression whose value may be shown, and the runs of statements between them."""
    start, first_shown = 0, 0 if showing == "all" else max(len(statements) - 1, 0)
    for index in range(first_shown, len(statements)):
        if isinstance(statement := statements[index], ast.Expr) and showing != "none":
            if index > start:
                yield ast.Module(statements[start:index], [])
            yield ast.Expression(statement.value)
            start = index + 1
    if start < len(statements):
        yield ast.Module(statements[start:], [])


@on_interrupt("raise")
async def run_chunks(
    chunks: Sequence[Chunk],
    namespace: dict[str, Any],
    show: Callable[[Any], None],
    wait: Callable[[Coroutine[Any, Any, Any]], Coroutine[Any, Any, Any]],
) -> BaseException | None:
    """The error is returned, since a coroutine cannot raise `StopIteration`."""
    try:
        for compiled, is_shown in chunks:
            value = eval(compiled, namespace)
            if compiled.co_flags & CO_COROUTINE:
                value = await wait(value)
            if is_shown and value is not None:
                show(value)
    except BaseException as error:
        return error
    return None


async def wait_on_own_loop(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """For callers that cannot await. The kernel's loop stands still meanwhile, as it does for any cell."""
    running = asyncio._get_running_loop()
    loop = thread.loop = thread.loop or asyncio.new_event_loop()
    asyncio._set_running_loop(None)
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        task.cancel()
        asyncio._set_running_loop(running)


def complete[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value  # type: ignore[no-any-return]
    raise RuntimeError("the coroutine suspended")


@on_interrupt("raise")
def flush_output(shell: Any) -> None:
    """Show now what libraries would show once the cell has ended."""
    for library in libraries.having("flush_output"):
        library.flush_output(shell)


def users_traceback(error: BaseException, is_plain: bool = False) -> TracebackType | None:
    """From the node's first line on, without our frames. None if no node's code raised it.

    With `is_plain`, from the first line of the cell that is running.
    """
    entries: list[TracebackType] = []
    entry, has_begun = error.__traceback__, is_plain
    while entry:
        code = entry.tb_frame.f_code
        if has_begun and not is_ours(code.co_filename) and (entries or code.co_name == "<module>"):
            entries.append(entry)
        has_begun |= code is run_chunks.__code__
        entry = entry.tb_next
    kept = None
    for entry in reversed(entries):
        kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return kept
