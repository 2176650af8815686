"""Python's own global generator."""

import ctypes
import struct
from typing import Any

from nbgraph.library import Library, Words
from nbgraph.resources.generators import Generator

WORDS = 624


class PythonGenerator(Generator):
    modules, functions = ("random",), ("seed", "getstate", "setstate")

    def __init__(self, module: Any) -> None:
        super().__init__(module)
        start, end = object.__basicsize__, module.Random.__base__.__basicsize__
        self._memory = id(module._inst) + start, end - start

    def mark(self) -> bytes:
        """Its memory as it is, rather than as a tuple of 625 integers."""
        return ctypes.string_at(*self._memory)

    def draws_since(self, mark: bytes) -> int:
        """In 32-bit words. rich takes some as it loads."""
        index, *state = struct.unpack_from(f"i{WORDS}I", mark)
        version, now, _ = self.get()
        words, twin = (now[-1] - index) % WORDS, self.module.Random()
        twin.setstate((version, (*state, index), None))
        twin.getrandbits(32 * words)
        return int(words) if twin.getstate()[1] == now else 0

    def advance(self, steps: int) -> None:
        self.module.getrandbits(32 * steps)


library = Library(
    "random",
    "_random",
    words=Words(sets_state={".seed"}, may_set_state={"seed"}, draws={"random", ".random", ".sample", ".shuffle"}),
    generator=PythonGenerator,
    is_understood=True,
)
