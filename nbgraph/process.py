"""The one object that holds all state of which a process can have only one."""

from typing import Any


class Process:
    """Each part is declared by the package that understands it. No module keeps changing state anywhere else."""

    def __init__(self) -> None:
        self.parts: dict[type, Any] = {}

    def one[T](self, cls: type[T]) -> T:
        if cls not in self.parts:
            self.parts[cls] = cls()
        return self.parts[cls]  # type: ignore[no-any-return]


process = Process()
