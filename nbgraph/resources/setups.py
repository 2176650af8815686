"""Libraries whose hidden state cannot be stored, but can be cleared, so that the cells above can set it again."""

import logging
import sys
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from nbgraph.resources.observation import Observation, asked_by_user
from nbgraph.resources.patches import Patches

LOGS = ("debug", "info", "warning", "error", "critical", "log")


def _clear_duckdb() -> None:
    duckdb = sys.modules["duckdb"]
    duckdb.set_default_connection(duckdb.connect())


class Setups:
    def __init__(self, patches: Patches) -> None:
        self.applied: dict[str, str] = {}
        """For each package that cells have set up, the digest of the set-up now in force."""
        self.clearers: dict[str, Callable[[], object]] = {
            "duckdb": _clear_duckdb,
            "polars": lambda: sys.modules["polars"].Config.restore_defaults(),
            "logging": self._clear_logging,
        }
        self._undo_logging: list[Callable[[], object]] = []
        patches.spy(logging.Logger, "setLevel", self._set_level)
        patches.spy(logging.Logger, "addHandler", self._add_handler)

    def clear(self, package: str) -> None:
        self.clearers[package]()
        self.applied.pop(package, None)

    def _set_level(self, seen: Observation, args: tuple[Any, ...], _: object) -> None:
        self._note(seen, partial(args[0].setLevel, args[0].level))

    def _add_handler(self, seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._note(seen, partial(args[0].removeHandler, *args[1:], **kwargs))

    def _note(self, seen: Observation, undo: Callable[[], object]) -> None:
        if asked_by_user():
            callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
            # `logging.warning` adds a handler in passing, which is no reason to run its node in every kernel.
            if not any(frame.f_code.co_name in LOGS and frame.f_globals is vars(logging) for frame in callers):
                seen.configured.add("logging")
            self._undo_logging.append(undo)

    def _clear_logging(self) -> None:
        while self._undo_logging:
            self._undo_logging.pop()()
