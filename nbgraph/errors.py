"""What went wrong, and what to do about it."""

from collections.abc import Iterable
from difflib import get_close_matches


class NBGraphError(Exception):
    """An error of nbgraph's own. IPython shows it as a message, without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class BadOption(NBGraphError):
    """A `%%node` or `%graph` line that cannot be understood."""


class UnknownNode(NBGraphError):
    """A name that no node has."""


class NotInHistory(NBGraphError):
    """A past result, or a value of one, that is not there."""


class DuplicateNode(NBGraphError):
    """Two cells that claim one name."""


class Cycle(NBGraphError):
    """Nodes that wait for each other."""

    def __init__(self, path: list[str]) -> None:
        super().__init__(f"{' → '.join(path)} is a cycle. Drop one of these edges from --deps or --after.")
        self.path = path


class AmbiguousName(NBGraphError):
    """A name with two declared sources, neither of which follows the other."""


class MergeConflict(NBGraphError):
    """Values that `--merge` cannot join."""


class BadExpression(NBGraphError):
    """An option's expression that failed, or gave the wrong kind of answer."""


class TypeMismatch(NBGraphError):
    """A value or a port that breaks a `--typed` annotation."""


class OutputMismatch(TypeMismatch):
    """A `--typed` output that breaks its annotation, which shows only once the body has run."""


class NodeBlocked(NBGraphError):
    """A node that was asked for and could not run."""


class NodeTimeout(NBGraphError):
    """An attempt that outlasted `--timeout`."""


class WorkerDied(NBGraphError):
    """A worker process that ended in the middle of an attempt."""


class NotPortable(NBGraphError):
    """A value that cannot travel to or from a worker."""


class LoopLimit(NBGraphError):
    """A loop that ended before `--until` came true."""


class UnknownOutcome(NBGraphError):
    """An effect that was cut off, and may or may not have happened."""


class SharedUnavailable(NBGraphError):
    """A shared cache that is not set up, is down, or is too slow."""


class BadNotebook(NBGraphError):
    """A file that cannot be run as a Python notebook."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """` Did you mean …?`, or nothing when no choice is close."""
    close = get_close_matches(word, list(choices), n=3)
    return f" Did you mean {' or '.join(f'`{choice}`' for choice in close)}?" if close else ""
