"""logging: levels and handlers cannot be stored, but can be taken away, so that the cells above set them again."""

import logging
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from nbgraph.library import Library
from nbgraph.process import process
from nbgraph.tracing.context import asked_by_user, thread
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches

LOGS = ("debug", "info", "warning", "error", "critical", "log")


class Changes(list[Callable[[], object]]):
    """The way to undo each that cells have made."""

    def undo(self) -> None:
        while self:
            self.pop()()


changes = process.one(Changes)
library = Library(
    "logging",
    keeps=(logging.Logger, logging.Handler),
    clear_setup=changes.undo,
    setup_is_optional=True,
)


@library.on_import()
def watch(module: Any, patches: Patches) -> None:
    patches.spy(module.Logger, "setLevel", _sets_level)
    patches.spy(module.Logger, "addHandler", _adds_handler)
    patches.on_undo(changes.clear)


def _sets_level(seen: Observation, args: tuple[Any, ...], _: object) -> None:
    _note(seen, partial(args[0].setLevel, args[0].level))


def _adds_handler(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    _note(seen, partial(args[0].removeHandler, *args[1:], **kwargs))


def _note(seen: Observation, undo: Callable[[], object]) -> None:
    if asked_by_user():
        callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
        # `logging.warning` adds a handler in passing, which is no reason to run its node in every kernel.
        if not any(frame.f_code.co_name in LOGS and frame.f_globals is vars(logging) for frame in callers):
            seen.configured.add("logging")
        (seen.undo if thread.import_depth else changes).append(undo)
