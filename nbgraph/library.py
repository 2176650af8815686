"""What nbgraph can be told about a library, and finding the files that tell it. docs/libraries.md is the manual."""

import importlib
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from nbgraph.fallbacks import fall_back, warn
from nbgraph.process import process

ENTRY_POINTS = "nbgraph.libraries"


class Words(NamedTuple):
    """What a library's idioms mean in code that has not run. An attribute is written `.name`, where that matters."""

    sets_state: Iterable[str] = ()
    may_set_state: Iterable[str] = ()
    draws: Iterable[str] = ()
    """From a global random generator."""
    plots: Iterable[str] = ()
    parses_dates: Iterable[str] = ()
    """Calls that take `"now"` for the present."""
    evaluates: Iterable[str] = ()
    """Calls that look up every name in a string among the caller's variables."""
    evaluates_marked: Iterable[str] = ()
    """Those that do so only for names marked with `@`."""
    evaluates_anything: Iterable[str] = ()
    """Dotted calls that do as the builtin `eval`."""
    passes_errors_on: Iterable[str] = ()
    """Context managers that never swallow one."""
    shows: Iterable[str] = ()
    """Calls that show something and change nothing."""
    exports: Iterable[str] = ()
    """Methods that write their object out and leave it as it is."""
    computes: Iterable[str] = ()
    """Calls that, given plain data, change none of it and return plain data."""
    queries: Iterable[str] = ()
    """Calls that are handed a connection, and only read through it."""
    uploads: Iterable[str] = ()
    """Those that write through it."""
    magics: Iterable[str] = ()
    """Those that set how it shows things."""
    tables: Iterable[str] = ()
    """Ends of the names of classes that only hold data."""


class Patch(NamedTuple):
    module: str
    apply: Callable[[Any, Any], None]
    """Takes the module and a `Patches`."""


class PathTakers(NamedTuple):
    module: str
    names: tuple[str, ...]
    mode: str
    are_optional: bool


class Library:
    """A module that declares one must not import the library as it loads: all of them are loaded in every kernel."""

    is_understood = False
    """Whether its objects survive a pickle, and its settings and files are followed. If not, cheap uses run again."""
    unfollowed = ""
    """A pattern for the names in it of which that is not true all the same."""

    # Its values.
    unchanging: tuple[str, ...] = ()
    """Modules, and base classes as `:Name`, whose objects cannot change."""
    has_shapes = False
    holds_only_data = False
    """Whether the text in its values is never a path or a query."""
    fills_caches = False
    """Whether its objects change as they are read."""
    is_drawn_on = False
    """Whether any call on one of its objects, other than to show it, is meant to change it."""
    makes_plain_classes: tuple[str, ...] | None = None
    """Set if its metaclasses leave all that they do in the class: the modules that notebook classes then appear in."""
    format_1_module = ""
    """Where its constructors stood in that format."""
    is_aggregate: Callable[[Any], bool] | None = None
    address_of: Callable[[Any], tuple[int, int]] | None = None
    nan: Callable[[], float] | None = None
    class_state: Callable[[dict[str, Any], Any], dict[str, Any]] | None = None
    own_attributes: Callable[[Any], Mapping[str, Any]] | None = None
    generated_members: tuple[str, ...] = ()
    refill: Callable[[Any, Any], bool] | None = None
    can_refill: Callable[[Any, Any, Iterable[Any]], bool] | None = None
    """Whether `refill` gives the one object all of the other's contents, as seen through these others too."""
    overlaps_among: Callable[[Sequence[Any]], Any] | None = None
    """Which of these objects share memory, and how."""
    parts_of: Callable[[Any, str, str, list[Any]], dict[Any, Any] | None] | None = None
    """All that an attribute, an item, a method or `len` takes of one of its values, if that is less than the whole."""
    traits_of: Callable[[Any], dict[str, Any]] | None = None
    columns_of: Callable[[Any], dict[Any, Any] | None] | None = None
    """By name, if the value is a table, or another thing that consists of arrays."""
    unequal: Callable[[Any, Any], tuple[int, int] | None] | None = None
    """Of two of its columns or arrays: how many values differ, and how many could be compared."""

    # Its state.
    generator: Any = None
    """A subclass of `Generator`, for a global source of random numbers."""
    followed_holders: tuple[str, ...] = ()
    """The classes of objects that hold its settings, where a resource follows each assignment to those."""
    keeps: tuple[type, ...] = ()
    """Those whose objects are the library's own state, as loggers are."""
    clear_setup: Callable[[], object] | None = None
    forget_code: Callable[[], object] | None = None
    """Called when a local module has been edited, if it keeps processes that may have the old one."""
    leaves_setup: Callable[[Any], bool] | None = None
    is_midway: Callable[[], bool] | None = None
    """Whether it holds something unfinished that its next call may add to, such as an open figure."""
    setup_is_per_thread = False
    setup_is_optional = False
    """Whether a worker gives the same values without the set-up that cells have made."""

    # Its files and output.
    needs_main_thread = False
    is_embedded_database = False
    takes_paths: Callable[[Any, Any, list[Any], str], bool] | None = None
    """Given an observation, one of its file systems, paths and a mode: whether they are remote, and have been noted."""
    find_store: Callable[[str], Callable[[str], str | None] | None] | None = None
    """The way to ask a remote store for an object's tag, if this process has one."""
    reaches_outside: Callable[[Collection[str]], bool] | None = None
    """Whether code with these mentions may use the network unseen."""
    own_files = ""
    """A pattern for the paths of its caches and configuration, which are no inputs."""
    session_variables = ""
    """A pattern for environment variables of its own that differ between a kernel and a terminal."""
    names_in_compiled: tuple[str, Callable[[str], Iterable[str]]] | None = None
    """A module that compiles text among its caller's variables, and how to find their names in it."""
    flush_output: Callable[[Any], None] | None = None
    rewrite_output: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    needs_shell = False
    environment_without_kernel: Mapping[str, str] = {}
    without_kernel: Callable[[Any], None] | None = None

    def __init__(self, name: str, *aliases: str, words: Words = Words(), **facts: Any) -> None:  # noqa: B008
        """`name` and `aliases` are its top-level packages. `facts` are any of the attributes above."""
        for fact in facts.keys() - vars(Library).keys():
            raise TypeError(f"a Library has no `{fact}`")
        vars(self).update(facts)
        self.name, self.packages, self.words = name, (name, *aliases), words
        self.reducers: dict[str, Callable[[Any, Any], Any]] = {}
        self.encoders: dict[str, Callable[[Any, Any], Any]] = {}
        self.patches: list[Patch] = []
        self.path_takers: list[PathTakers] = []
        self.audit_events: dict[str, Callable[..., None]] = {}
        self.fits = True

    def reduces[F: Callable[..., Any]](self, *classes: str) -> Callable[[F], F]:
        """Say how these classes and their subclasses are stored. Each is a class's name, or `package.Class`."""
        return self._registering(self.reducers, classes)

    def encodes[F: Callable[..., Any]](self, *classes: str) -> Callable[[F], F]:
        """Say how they are written into an operation key."""
        return self._registering(self.encoders, classes)

    def _registering[F: Callable[..., Any]](self, table: dict[str, Any], classes: Iterable[str]) -> Callable[[F], F]:
        def register(function: F) -> F:
            for name in classes:
                table.update({name if "." in name else f"{package}.{name}": function for package in self.packages})
            return function

        return register

    def on_import[F: Callable[..., Any]](self, module: str = "") -> Callable[[F], F]:
        """Have a function called with the module and a `Patches`, once the user has imported it."""

        def register(apply: F) -> F:
            self.patches.append(Patch(module or self.name, apply))
            return apply

        return register

    def reads(self, names: str, module: str = "", optional: bool = False) -> None:
        """These callables read the first path that they get. With `optional`, a version may lack some."""
        self.path_takers.append(PathTakers(module or self.name, tuple(names.split()), "r", optional))

    def writes(self, names: str, module: str = "", optional: bool = False) -> None:
        self.path_takers.append(PathTakers(module or self.name, tuple(names.split()), "w", optional))

    def opens(self, names: str, module: str = "", optional: bool = False) -> None:
        """These take a path and a mode, as `open` does."""
        self.path_takers.append(PathTakers(module or self.name, tuple(names.split()), "mode", optional))

    def connects(self, names: str, module: str = "", optional: bool = False) -> None:
        """These open a connection to a server."""
        self.path_takers.append(PathTakers(module or self.name, tuple(names.split()), "connect", optional))

    def give_up(self, error: BaseException) -> None:
        """Something that it was told is not true of the installed version."""
        if self.fits:
            self.fits = False
            warn(f"this version of {self.name} cannot be followed ({error!r}), so nodes that use it are not cached.")
        fall_back(f"following {self.name}", error)


NO_LIBRARY = Library("")


class Libraries:
    """The files in `libraries/`, and the modules that other packages name in an entry point."""

    def __init__(self) -> None:
        self._having: dict[str, list[Library]] = {}

    @cached_property
    def all(self) -> list[Library]:
        from importlib.metadata import entry_points

        folder = os.path.join(os.path.dirname(__file__), "libraries")
        files = sorted(name[:-3] for name in os.listdir(folder) if name.endswith(".py") and name[0] != "_")
        found = [importlib.import_module(f"nbgraph.libraries.{name}").library for name in files]
        for entry in entry_points(group=ENTRY_POINTS):
            try:
                found.append(entry.load())
                if not isinstance(found[-1], Library):
                    raise TypeError(f"{entry.value} is {type(found.pop()).__name__}, and no Library")
            except Exception as error:
                found.append(broken := Library(entry.name))
                broken.give_up(error)
        return found

    @cached_property
    def _by_package(self) -> dict[str, Library]:
        return {package: library for library in self.all for package in library.packages}

    def of(self, module: str) -> Library:
        """One that says nothing, if the module belongs to none."""
        return self._by_package.get(module.partition(".")[0], NO_LIBRARY)

    def behind(self, cls: type) -> list[Library]:
        return [library for base in cls.__mro__ if (library := self.of(str(base.__module__))) is not NO_LIBRARY]

    def having(self, fact: str) -> list[Any]:
        """Those that are imported and state this."""
        if fact not in self._having:
            self._having[fact] = [library for library in self.all if vars(library).get(fact)]
        return [library for library in self._having[fact] if library.name in sys.modules]

    @cached_property
    def words(self) -> Any:
        """The `Words` of all of them together, each field a frozenset."""
        return Words._make(frozenset().union(*field) for field in zip(*(each.words for each in self.all), strict=True))

    @cached_property
    def reducers(self) -> dict[str, Callable[[Any, Any], Any]]:
        return {name: reducer for library in self.all for name, reducer in library.reducers.items()}

    @cached_property
    def encoders(self) -> dict[str, Callable[[Any, Any], Any]]:
        return {name: encoder for library in self.all for name, encoder in library.encoders.items()}


libraries = process.one(Libraries)
