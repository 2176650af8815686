"""Compiling and running a body as IPython would run a cell."""

import ast
import asyncio
import linecache
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from inspect import CO_COROUTINE
from types import CodeType, TracebackType
from typing import Any

from nbgraph.executors.interrupts import on_interrupt
from nbgraph.resources.places import is_ours
from nbgraph.syntax.code import Code
from nbgraph.values.digests import digest_of

Chunk = tuple[CodeType, bool]
"""Compiled code, and whether its value is shown."""


def compile_body(code: Code, shell: Any) -> Sequence[Chunk]:
    if code.compiled is not None:
        return code.compiled  # type: ignore[no-any-return]
    tree = code.tree
    statements, flags = tree.body, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    if shell:
        filename = shell.compile.cache(code.python, shell.execution_count - 1, raw_code=code.python)
        statements = shell.transform_ast(tree).body if shell.ast_transformers else statements
        showing = shell.ast_node_interactivity
    else:
        filename, showing = f"<cell {digest_of(code.python)[:8]}>", "last_expr"
        linecache.cache[filename] = len(code.python), None, code.python.splitlines(keepends=True), filename
    if "__future__" in code.imports and shell:
        shell.compile(ast.Module(statements[:1], []), filename, "exec")
    flags |= shell.compile.flags if shell else 0
    last = statements[-1] if statements else None
    assigned = last.targets[0] if isinstance(last, ast.Assign) else None
    if showing == "last_expr_or_assign" and isinstance(assigned, ast.Name):
        echo = ast.copy_location(ast.Expr(ast.Name(assigned.id, ast.Load())), assigned)
        statements = [*statements, ast.fix_missing_locations(echo)]
    chunks: list[Chunk] = []
    start = 0
    for index in range(0 if showing == "all" else max(len(statements) - 1, 0), len(statements)):
        if isinstance(statement := statements[index], ast.Expr) and showing != "none":
            if index > start:
                chunks.append((compile(ast.Module(statements[start:index], []), filename, "exec", flags, True), False))
            chunks.append((compile(ast.Expression(statement.value), filename, "eval", flags, True), not code.quiet))
            start = index + 1
    if start < len(statements):
        chunks.append((compile(ast.Module(statements[start:], []), filename, "exec", flags, True), False))
    code.compiled = tuple(chunks)
    return chunks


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


class _Loops(threading.local):
    loop: asyncio.AbstractEventLoop | None = None


_loops = _Loops()


async def wait_on_own_loop(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """For callers that cannot await. The kernel's loop stands still meanwhile, as it does for any cell."""
    running = asyncio._get_running_loop()
    loop = _loops.loop = _loops.loop or asyncio.new_event_loop()
    asyncio._set_running_loop(None)
    task = loop.create_task(coroutine)
    try:
        return loop.run_until_complete(task)
    finally:
        task.cancel()
        asyncio._set_running_loop(running)


def complete(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return finished.value
    raise RuntimeError("the coroutine suspended")


@on_interrupt("raise")
def flush_figures(shell: Any) -> None:
    """Show the cell's figures now, as the inline backend would once the cell has ended."""
    inline = sys.modules.get("matplotlib_inline.backend_inline")
    if inline and shell and inline.flush_figures in shell.events.callbacks["post_execute"]:
        inline.flush_figures()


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
