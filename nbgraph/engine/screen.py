"""Where a node's output goes. The shell and the command line each have their own."""

from collections.abc import Collection

from nbgraph.notebook.info import CellInfo
from nbgraph.tracing.trace import Output


class Screen:
    """Shows nothing. Called on the main thread only."""

    def begin(self, cell: CellInfo) -> None:
        """The node starts over: what it has emitted so far is void."""

    def emit(self, cell: CellInfo, output: Output) -> None:
        """One output of a running node."""

    def end(self, cell: CellInfo) -> None:
        """The node has run, been restored, failed, or been found unable to run."""

    def tick(self, done: int, total: int, running: Collection[str]) -> None:
        """Something has happened in a run, or a moment has passed."""

    def warn(self, text: str) -> None:
        """Something that belongs to no node."""
