"""What one run of a cell is seen to touch, as the hooks note it down."""

from typing import Any

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.world import World

REACHES_OUTSIDE = (Why.NETWORK, Why.SUBPROCESS, Why.CONNECTION)


class Observation:
    def __init__(self, world: World) -> None:
        self.world = world
        self.checked: dict[Key, str] = {}
        """Digests as they were when the cell looked."""
        self.opened: dict[str, None] = {}
        """Paths that were read. They are digested afterwards, to keep `open` quick."""
        self.written: dict[str, object] = {}
        """Paths that may have been written, each with its stamp beforehand."""
        self.updated: set[str] = set()
        """Of those, the ones whose old contents mattered: appended to, edited or removed."""
        self.outputs: dict[str, dict[str, object]] = {}
        """Folders and patterns that native code may write into, with their files' stamps beforehand."""
        self.handed_out: dict[str, object] = {}
        """Files handed to another process, with their stamps. Those that change were written, and the rest read."""
        self.scratch: tuple[str, ...] = ()
        self.state: set[Key] = set()
        self.assigned: set[Key] = set()
        self.names: set[str] = set()
        """Variables that were named in text made at run time."""
        self.imported: set[str] = set()
        self.configured: set[str] = set()
        """Packages whose hidden state was changed."""
        self.volatile: Reason | None = None
        self.harm: Reason | None = None
        self.importing = 0.0
        """Seconds spent on imports, which a cache hit does not save."""
        self.inner = b""
        """The picture of a notebook that it ran."""
        self.secret = ""
        """The name of a file of secrets that it read."""
        self.operation_key: str | None = None
        self.recording: Any = None
        """Where the output of its threads goes."""
        self.neighbours: set[Observation] = set()
        """Those that ran beside it, and were credited with a thread that may have worked for it."""

    def read_state(self, key: Key) -> None:
        if key not in self.assigned:
            self.state.add(key)

    def assign_state(self, key: Key) -> None:
        """Count as a write even if the value stays: an edit above may change what was there."""
        if key not in self.state:
            self.assigned.add(key)

    def cannot_be_checked(self, why: Why, *details: object) -> None:
        self.volatile = self.volatile or Reason(why, *details)

    def may_do_harm(self, why: Why, *details: object) -> None:
        self.harm = self.harm or Reason(why, *details)

    def reach_outside(self, why: Why) -> None:
        self.cannot_be_checked(why)
        self.may_do_harm(why)

    def share_with_neighbours(self) -> None:
        """Depend on what they read. What they wrote cannot be claimed, so it keeps this run out of the cache."""
        for other in list(self.neighbours):
            self.opened |= {path: None for path in list(other.opened) if path not in self.written}
            self.checked = other.checked | self.checked
            self.state |= other.state - self.assigned
            self.volatile, self.harm = self.volatile or other.volatile, self.harm or other.harm
            if other.written:
                self.cannot_be_checked(Why.STRAY_THREAD)
        self.neighbours.clear()
