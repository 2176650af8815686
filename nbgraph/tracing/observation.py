"""What one run of a cell is seen to touch, as the hooks note it down."""

from collections.abc import Callable
from typing import Any, Literal

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.world import World

Asker = Literal["user", "library"]
REACHES_OUTSIDE = (Why.NETWORK, Why.SUBPROCESS, Why.CONNECTION)


class Observation:
    def __init__(self, world: World) -> None:
        self.world = world
        self.operation_key: str | None = None
        self.recording: Any = None
        """Where the output of its threads goes."""
        self.neighbours: set[Observation] = set()
        """Those that ran beside it, and were credited with a thread that may have worked for it."""
        self.threads: list[Any] = []
        """Those that the user's own code has started."""
        self.after_import: Callable[[], None] | None = None
        self.notes: list[Reason] = []
        self.reports: list[Any] = []
        """Those of its tasks in other processes, if it has any."""
        self.undo: list[Callable[[], object]] = []
        """For an import: the way back from each thing that it has set."""
        self.exported: set[str] = set()
        """The environment variables that it has set, itself or through a library."""
        self.outer: Observation | None = None
        """During a step, all that was seen up to it. Uses of files go there too, since their order matters."""
        self.clear()

    def clear(self) -> None:
        self.checked: dict[Key, str] = {}
        """Digests as they were when the cell looked."""
        self.opened: dict[str, tuple[object, str | None] | None] = {}
        """Paths that were read, with the stamp that each then had, if known. They are digested afterwards, to keep
        `open` quick, and at the time only if so new that another change might leave the stamp as it is."""
        self.written: dict[str, object] = {}
        """Paths that may have been written, each with its stamp beforehand."""
        self.updated: set[str] = set()
        """Of those, the ones whose old contents mattered: appended to, edited or removed."""
        self.outputs: dict[str, dict[str, object]] = {}
        """Folders and patterns that native code may write into, with their files' stamps beforehand."""
        self.handed_out: dict[str, tuple[object, bool]] = {}
        """Paths handed to code that nobody watches, with their stamps. Those that change were written.

        The rest were read. Each comes with whether its contents are worth a digest for that.
        """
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
        self.has_entropy = False
        self.importing = 0.0
        """Seconds spent on imports, which a cache hit does not save."""
        self.inner = b""
        """The picture of a notebook that it ran."""
        self.secret = ""
        """The name of a file of secrets that it read."""
        self.inherited: dict[Key, str] = {}
        """The modules and packages that restored steps had read."""
        self.absolute: set[str] = set()
        """Paths that were given in full."""
        self.knows_folder: set[Asker] = set()
        """Who has asked for the working directory."""

    @property
    def whole(self) -> "Observation":
        return self.outer.whole if self.outer else self

    def _copy(self) -> "Observation":
        twin = Observation.__new__(Observation)
        twin.__dict__ = self.__dict__.copy()
        return twin

    def begin_step(self) -> None:
        self.outer = self._copy()
        self.clear()

    def end_step(self) -> "Observation":
        """Gives what was seen since `begin_step`, which now counts for the run around it too."""
        step, outer = self._copy(), self.outer
        assert outer
        self.__dict__, step.outer = outer.__dict__, None
        self.state, self.assigned = self.state | step.state - self.assigned, self.assigned | step.assigned - self.state
        self.outputs, self.handed_out = step.outputs | self.outputs, step.handed_out | self.handed_out
        for name in ("names", "imported", "configured", "inherited", "absolute", "knows_folder"):
            getattr(self, name).update(getattr(step, name))
        self.scratch, self.importing = self.scratch + step.scratch, self.importing + step.importing
        self.volatile, self.harm = self.volatile or step.volatile, self.harm or step.harm
        self.inner, self.secret = step.inner or self.inner, self.secret or step.secret
        return step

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
        for other in [each.whole for each in list(self.neighbours)]:
            self.opened |= {path: None for path in list(other.opened) if path not in self.written}
            self.checked = other.checked | self.checked
            self.state |= other.state - self.assigned
            self.volatile, self.harm = self.volatile or other.volatile, self.harm or other.harm
            if other.written:
                self.cannot_be_checked(Why.STRAY_THREAD)
        self.neighbours.clear()
