"""Tracebacks with the user's lines, and none of nbgraph's."""

import sys
from traceback import walk_tb
from typing import Any

from nbgraph.session import HIDDEN, Patches, is_ours, users_traceback


def install(shell: Any, patches: Patches) -> None:
    original = shell.showtraceback

    def showtraceback(exc_tuple: Any = None, *args: Any, **kwargs: Any) -> Any:
        error = (exc_tuple or sys.exc_info())[1]
        if error is None or not (files := _our_files(error)):
            return original(exc_tuple, *args, **kwargs)
        entry = users_traceback(error)
        if entry is None and files == {HIDDEN}:
            entry = users_traceback(error, is_plain=True)  # A plain cell's, on its way through a wrapper.
        elif entry is None and not isinstance(error, SyntaxError | KeyboardInterrupt):
            return original(exc_tuple, *args, **kwargs)
        error.__traceback__ = entry
        if isinstance(error, SyntaxError) and entry is None:
            sys.last_type, sys.last_value, sys.last_traceback = type(error), error, entry
            return shell._showtraceback(type(error), error, shell.SyntaxTB.structured_traceback(type(error), error, []))
        return original(
            (type(error), error, entry),
            tb_offset=0,
            exception_only=entry is None and not hasattr(error, "_render_traceback_"),
        )

    patches.replace(shell, "showtraceback", showtraceback)


def _our_files(error: BaseException) -> set[str]:
    return set(filter(is_ours, (frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__))))
