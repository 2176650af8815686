"""Every reason that nbgraph gives. Code branches on a `Why`, and the store holds its name, so any can be reworded."""

from enum import Enum, unique
from typing import Any

RUN_IT = "Run its cell, or `%graph run {0}`"


@unique
class Why(Enum):
    # What keeps a result from being checked, repeated or restored. Each follows "it".
    NETWORK = "uses the network"
    SUBPROCESS = "uses a subprocess"
    CONNECTION = "uses an outside connection"
    INPUT = "asks for input"
    DATE = "asks for the date"
    HISTORY = "uses IPython's history"
    ASKS_THE_GRAPH = "asks nbgraph about other nodes"
    OPAQUE = "uses `{0}`, a {1} that cannot be checked"
    OUTSIDE_VALUE = "uses `{0}`, which reaches outside"
    NOT_UNDERSTOOD = "uses {0}, which nbgraph cannot follow in this version"
    UNFOLLOWED = "uses {0}, which nbgraph does not follow"
    LEAVES_THREAD = "runs while a thread of the notebook does"
    APPENDS = "adds to {0}, which no node makes"
    DELETES = "deletes {0}, which no node makes"
    STRAY_THREAD = "ran beside a thread that may have written files for it"
    INNER_VOLATILE = "runs `{0}`, which is volatile"
    INNER_HARM = "runs `{0}`, which reaches outside"
    ONLY_IMPORTS = "only imports"
    MAGIC = "runs %{0}"
    SETS_UP = "changes the state of {0}"
    STUCK_SETTINGS = "ran with settings of {0} that only a restart undoes"
    OLD_CODE = "uses `{0}`, which may have been compiled with other globals. Run the cell that makes it again"
    SHOWS_WIDGET = "shows a widget"
    HANDLES_WIDGET = "handles a widget"
    WENT_ON = "went on after an interrupt"

    # Why a slow step is not kept, besides those above. Each follows "it".
    SEES_EVERYTHING = "can look up any variable"
    LATE_NAME = "comes up with the name `{0}` as it runs"
    CHANGES_IN_PLACE = "changes a {0} in a way that cannot be repeated"
    GIVES_OPAQUE = "gives a {0} that cannot be stored"
    GIVES_NOTHING = "gives no value, change, file or output"
    GIVES_TOO_MUCH = "gives more than is worth storing for its time"
    TAKES_TOO_MUCH = "takes `{0}`, which is too large to check for its time"
    RUNS_NOTEBOOK = "runs a notebook, whose own nodes are restored"
    EDITS_FILE = "changes {0} in place"
    MIDWAY = "adds to something that {0} has open"
    REDIRECTED = "runs while output is redirected"
    BESIDE_THREAD = "runs beside a thread or a task"
    TIMED = "may be timed by a function of the notebook"
    NOT_STORED = "is not stored, since {0}"

    # Why a node is stale, or ran.
    NOT_RUN_YET = "has not run yet"
    NEW_CODE_OR_INPUTS = "it has not run with this code and these inputs"
    CODE_CHANGED = "its code changed"
    CHANGED = "{0} changed"
    GONE = "{0} is gone"
    NEW = "{0} is new"
    MADE_ALTERED = "{0}, which it writes, was altered"
    MADE_MISSING = "{0}, which it writes, is missing"
    EXPIRED = "its --keep has run out"
    FORCED = "it was forced"
    ASKED_VOLATILE = "it is volatile, and was asked for"
    ASKED_UNFOLLOWED = "it uses what nbgraph does not follow, and was asked for"
    DRAWN_AGAIN = "it draws random numbers with no seed, and was run twice in a row"
    REMADE = "a value of its had to be made again"
    VOLATILE = "it {0}"
    ONCE_A_KERNEL = "it {0}, so it runs once in each kernel"
    UNRESTORABLE = "`{0}` cannot be restored"
    DAMAGED = "its stored result is damaged"
    INTERRUPTED = "interrupted"
    UNFINISHED = "its last run did not end"
    EDIT_REFUSED = "its cell cannot run as it stands: {0}"
    UNRUN_ABOVE = "{0} has not run as it stands, and may change {1}"
    MAKER_GONE = "`{0}` comes from a cell that is no longer there"
    PLAIN_NOT_RUN = "{0} above it has not run"

    # Why it is held. `HELD` takes one of the others.
    HELD = "held: {0}"
    NOT_ASKED_FOR = "it was not asked for"
    MANUAL = f"it is --manual. {RUN_IT}"
    EFFECT = f"it is an --effect. {RUN_IT}"
    EDITED = f"its cell is new or edited, and has not been run. {RUN_IT}"
    QUEUED = "its cell is about to run"
    HARMFUL = f"it {{1}}. {RUN_IT}"
    TOO_LONG = f"it needs about {{1}}, more than auto_limit. {RUN_IT}"
    OVERWRITES = f"it would overwrite {{1}}, which something else has changed. {RUN_IT}"

    # Why it is blocked, skipped or waiting.
    UNDEFINED_DEP = "waits for `{0}`, which is not defined yet{1}"
    BEHIND = "{0} {1}"
    BEHIND_STALE = "{0} is stale"
    BEHIND_FAILED = "{0} failed"
    BEHIND_WAITING = "{0} waits for approval"
    BEHIND_UNKNOWN = "{0} has an unknown outcome"
    BEHIND_INTERRUPTED = "{0} was interrupted. Run that cell again, or `%graph accept {1}`"
    PLAIN_OUT_OF_DATE = "is out of date, since {0}. Run that cell again, or make it a node"
    ENDLESS = "its inputs keep changing while it runs"
    OVERWRITTEN = "`{0}` has since been changed in place, and cannot be put back. Run {1} again"
    OWN_VALUE_OVERWRITTEN = "`{0}` has since been changed in place, and cannot be put back. Run it again with --force"
    NEEDS_LOST_OUTPUT = "it needs `{0}`, which is lost, and `{1}` must not happen again. Supply it: {2}"
    UNREPEATABLE = "it {1}, and would have to run again, but it {2}. To repeat that, run its cell, or `%graph run {0}`"
    DEP_SKIPPED = "`{0}` was skipped"
    SOURCE_SKIPPED = "`{0}` was skipped, and nothing else gives `{1}`"
    CONDITION_FALSE = "--when {0} is false"
    FAILED_AND_SKIPPED = "it failed with {0}"
    REJECTED = "{0} rejected it"
    NEEDS_APPROVAL = "needs approval{1}: `%graph approve {0}`, or `%graph reject {0}`"
    NEEDS_CONSENT = (
        "needs approval{1}. But {2}{3}. Approving goes on with that result, and does not perform it again: "
        "`%graph approve {0}`, or `%graph reject {0}`"
    )

    # Why an attempt does not count. Each follows "it".
    HAS_RUN = "has run"
    RAN_EARLY = "ran before all that it reads was in place"
    SHARER_LOST = "changed what `{0}` shares, which was not at hand"
    SHARER_ABSENT = "changed `{0}` on a worker that lacked some of the names that share it"
    STUCK_ON_WORKER = "made `{0}`, which could not leave its worker"
    HALF_RESTORED = "could not restore a step"
    WRONG_PLACE = "changed what only the main thread can"

    # Why a result is not stored.
    SECRET = "it holds a secret: {0}"
    SECRET_FILE = "it reads {0}, a file of secrets"
    TOO_LARGE = "it is larger than the cache's limit"
    UNWRITABLE = "the cache cannot be written"

    # What came of a look in the shared cache.
    SHARED_FETCHED = "it came from the shared cache"
    SHARED_LACKS = "the shared cache has no result for this code and these inputs"
    SHARED_DIFFERS = "the shared cache has a result, but since then {0}"
    SHARED_FOLDER = "the shared cache has a result, but it depends on the folder that it was made in"
    SHARED_PLATFORM = "the shared cache has results only for {0}, and this is {1}"
    SHARED_PACKAGES = "the shared cache has a result for other packages: {0} there, and {1} here"
    SHARED_TOO_LARGE = "the shared cache has a result, but fetching it would take longer than computing it"
    SHARED_OVER_LIMIT = "the shared cache has a result, but it is larger than cache_limit"
    SHARED_DAMAGED = "the shared cache has a result, but it is damaged"

    # Notes beside a result.
    HIDDEN_WRITER = "{0} takes `{1}` from {2}, by --deps, and not from {3}"
    KEPT_ON_MAIN = "it ran on the main thread, since a worker would lack the set-up of a library that it uses"
    ON_PARTIAL = "not cached · it uses what `{0}` left unfinished. `%graph accept {0}` makes that its result"
    SKIPPED_SETUP = "line {0} was restored without its `{1}`"
    ACCEPTED = "accepted as it was left"
    ACCEPTED_WITHOUT = "accepted as it was left, and stored without {0}"
    LOOP_ENDED = "--until came true after {0} steps"
    OTHER_INPUTS = "the key {0} was performed with other inputs ({1})"
    OTHER_CODE = "the key {0} was performed with other code"
    NOT_AGAIN = "{0}, and is not performed again"
    RESOLVED = "resolved as done"
    KEPT = "kept {0} as it stood when it was cut off"
    WORKED_OUT = "worked out {0} from its inputs"
    SUPPLIED = "took {0} as supplied"
    LOST_OUTPUTS = "lost: {0} ({1}). To supply what a node needs: {2}"
    IN_BRANCH = "{0}: {1}"
    MORE_BRANCHES = "{0} more branches have notes"

    QUOTED = "{0}"
    """The words of an error, or of a trace of format 1."""


class Reason:
    """A `Why` with its particulars, which may be keys and other reasons."""

    __slots__ = ("details", "why")

    def __init__(self, why: Why, *details: Any) -> None:
        self.why, self.details = why, details

    @property
    def subject(self) -> Any:
        return self.details[0] if self.details else None

    def __str__(self) -> str:
        return self.why.value.format(*self.details)

    def __repr__(self) -> str:
        return f"Reason({', '.join([self.why.name, *map(repr, self.details)])})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reason) and (self.why, self.details) == (other.why, other.details)

    def __hash__(self) -> int:
        return hash((self.why, self.details))

    def to_stored(self) -> tuple[Any, ...]:
        return self.why.name, *(each.to_stored() if isinstance(each, Reason) else str(each) for each in self.details)

    @classmethod
    def from_stored(cls, stored: tuple[Any, ...]) -> "Reason":
        name, *details = stored
        return cls(Why[name], *(cls.from_stored(each) if isinstance(each, tuple) else each for each in details))
