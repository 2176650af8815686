"""What the tasks of a cell have touched in other processes, on its way to that cell's observation."""

import os
import pickle
from contextlib import suppress
from typing import NamedTuple

from nbgraph.reasons import Reason
from nbgraph.resources.environment import Environment
from nbgraph.resources.key import Key
from nbgraph.tracing import file_use
from nbgraph.tracing.observation import Observation


class Report(NamedTuple):
    opened: list[str]
    written: dict[str, object]
    updated: set[str]
    checked: dict[Key, str]
    state: list[Key]
    scratch: tuple[str, ...]
    absolute: set[str]
    volatile: Reason | None
    harm: Reason | None

    @classmethod
    def take_from(cls, seen: Observation) -> "Report | None":
        if not (
            seen.opened
            or seen.written
            or seen.checked
            or seen.state
            or seen.outputs
            or seen.volatile
            or seen.handed_out
        ):
            return None
        file_use.settle(seen)
        state = [key for key in seen.state if key.kind is Environment]
        found = [*seen.opened], seen.written, seen.updated, seen.checked, state, seen.scratch, seen.absolute
        report = cls(*found, seen.volatile, seen.harm)
        seen.clear()
        return report

    def add_to(self, seen: Observation) -> None:
        if seen.outer:
            self.add_to(seen.outer)
        seen.opened |= {path: None for path in self.opened if path not in seen.written}
        seen.checked |= {
            key: was for key, was in self.checked.items() if not (key in seen.checked or key.name in seen.written)
        }
        seen.updated |= self.updated - seen.written.keys()
        seen.written = self.written | seen.written
        seen.state |= set(self.state) - seen.assigned
        seen.scratch, seen.absolute = seen.scratch + self.scratch, seen.absolute | self.absolute
        seen.volatile, seen.harm = seen.volatile or self.volatile, seen.harm or self.harm


class Reports:
    """A file that the workers append to."""

    def __init__(self, descriptor: int, path: str) -> None:
        self.path, self._file = path, os.fdopen(descriptor, "rb")

    def collect(self, seen: Observation) -> None:
        with suppress(EOFError, pickle.UnpicklingError):  # The last may be half written.
            while True:
                start = self._file.tell()
                pickle.load(self._file).add_to(seen)
        self._file.seek(start)

    def close(self) -> None:
        self._file.close()
        with suppress(OSError):
            os.remove(self.path)
