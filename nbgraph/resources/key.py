"""A resource's key, and what every kind of resource says of itself."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, ClassVar, NamedTuple, Protocol

from nbgraph.library import libraries
from nbgraph.process import process
from nbgraph.reasons import Reason, Why
from nbgraph.values.digests import ABSENT
from nbgraph.values.saved import Saved
from nbgraph.values.seal import seal
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

BEFORE_PART = "\x1f"


class Key(NamedTuple):
    kind: "type[Kind]"
    name: str = ""
    part: str = ""

    def __str__(self) -> str:
        """As a person would say it."""
        return self.kind.describe(self.name)

    def __repr__(self) -> str:
        return self.text

    @property
    def text(self) -> str:
        """As the store holds it."""
        kind, name, part = self
        if not kind.prefix:
            return name
        return f"{kind.prefix}:{name}{BEFORE_PART}{part}" if part else f"{kind.prefix}:{name}"

    @classmethod
    def parse(cls, text: str) -> "Key":
        """Raises `KeyError` if no installed library has its kind."""
        prefix, colon, name = text.partition(":")
        if not colon:
            return kinds[""].key(text)
        return kinds[prefix].key(*name.split(BEFORE_PART, 1))


class Kinds(dict[str, "type[Kind]"]):
    """By prefix. A kind is registered by being defined."""

    def __missing__(self, prefix: str) -> "type[Kind]":
        if libraries.all and prefix in self:  # Their files may not have been loaded yet.
            return self[prefix]
        raise KeyError(prefix)


kinds = process.one(Kinds)


class Past(Protocol):
    """A trace, as far as a kind looks at it."""

    @property
    def reads(self) -> Mapping[Key, str]: ...

    @property
    def writes(self) -> Mapping[Key, Saved]: ...

    @property
    def warned(self) -> bool: ...


class Sight(Protocol):
    """A scope, as far as a kind looks at it."""

    @property
    def position(self) -> float: ...

    def version(self, key: Key) -> Version | None: ...

    def variable(self, name: str) -> Version | None: ...

    def variable_names(self) -> Iterable[str]: ...

    def state(self) -> Mapping[Key, Version]: ...

    def survey(self) -> Survey: ...

    def is_as_left(self, key: Key, written: Saved) -> bool: ...


class Kind:
    """One kind of resource. A process has one instance of each, and no caller lists them: it asks these attributes."""

    prefix: ClassVar[str]
    """Its name in the store."""
    description: ClassVar[str] = "{}"
    is_variable: ClassVar[bool] = False
    """Whether `--deps` decides where it comes from. All else follows the notebook's order."""
    is_state: ClassVar[bool] = False
    """Whether it belongs to the process, and each cell sees it as the cells above have left it."""
    is_outside: ClassVar[bool] = False
    """Whether it is there before any cell runs, and so is the same for a notebook that this one runs."""
    is_on_disk: ClassVar[bool] = False
    """Whether a node may change it by writing a file."""
    is_at_path: ClassVar[bool] = False
    """Whether its name is an absolute path."""
    holds_paths: ClassVar[bool] = False
    """Whether its digest is of absolute paths."""
    is_drawn: ClassVar[bool] = False
    """Whether the picture has a box for it."""
    is_timed: ClassVar[bool] = False
    """Whether it can change with no cell running, and only a look at its reader shows that."""
    is_by_chance: ClassVar[bool] = False
    """Whether the same code and variables can find it different."""
    is_public: ClassVar[bool] = False
    """Whether its digest says nothing of any contents, and so is stored without salt."""
    can_be_missing: ClassVar[bool] = False
    feeds_plain_cells: ClassVar[bool] = False
    """Whether a plain cell that read it is out of date once it changes."""
    finds_modules: ClassVar[bool] = False
    """Whether imports depend on it. It then means nothing on another machine."""
    may_not_matter: ClassVar[bool] = False
    """Whether a change to it may leave an effect's operation the same."""

    def __init_subclass__(cls) -> None:
        if "prefix" in vars(cls):
            kinds[cls.prefix] = cls
        # Equal keys are then mostly one object, which is quick to find and to compare.
        cls.key = staticmethod(lru_cache(2**15)(partial(Key, cls)))  # type: ignore[method-assign]

    def __init__(self, world: Any) -> None:
        self.world = world

    @classmethod
    def key(cls, name: str = "", part: str = "") -> Key:
        return Key(cls, name, part)

    @classmethod
    def describe(cls, name: str) -> str:
        return cls.description.format(name)

    @classmethod
    def change(cls, key: Key, was: str, now: str) -> Reason:
        if cls.can_be_missing and not (was and now):
            return Reason(Why.NEW if now else Why.GONE, key)
        return Reason(Why.CHANGED, key)

    def digest(self, name: str) -> str:
        """Where no cell has written it."""
        return ABSENT

    def digest_as_if(self, name: str, at: Callable[[str], str]) -> str | None:
        """For a kind whose digest holds paths: what it would be if each were `at` another place."""
        return None

    def digest_in(self, key: Key, scope: Sight) -> str:
        """The same, for a kind that depends on what the cell sees."""
        return self.digest(key.name)

    @classmethod
    def excuses(cls, key: Key, now: str, past: Past, scope: Sight) -> bool:
        """Whether a trace still holds although this read of it differs."""
        return False

    @classmethod
    def is_polled(cls, digest: str) -> bool:
        """Whether it is looked at between cells, for a reader that found it so."""
        return False

    @classmethod
    def is_always_read(cls, name: str) -> bool:
        """Whether its use cannot be seen, so that every node depends on it."""
        return False

    def lasting_digest(self, key: Key, scope: Sight, folder: str) -> str:
        """For the journal, where it must be the same in every release. `folder` ends in a separator."""
        return version.digest if (version := scope.version(key)) else self.digest_in(key, scope)

    @classmethod
    def feeds_effect(cls, key: Key, past: Past, scope: Sight, folder: str) -> bool:
        """Whether an effect that read it has it among its inputs."""
        return False


class Checked(Kind):
    """Resources that can only be looked at."""

    is_outside = feeds_plain_cells = True

    @classmethod
    def is_polled(cls, digest: str) -> bool:
        return True


class Versioned(Kind):
    """State that can be put back. Its values compare with `==`, and are never changed."""

    is_state = True
    module: ClassVar[str] = ""
    """The one whose state it is. It is looked at only once that has been imported."""
    is_per_thread: ClassVar[bool] = False
    is_set_by_import: ClassVar[bool] = True
    """Whether what a local module does to it on import is repeated for each node that imports the module."""
    read_by_users: ClassVar[tuple[str, ...]] = ()
    """The names that any node that uses `module` may depend on."""
    put_last: ClassVar[bool] = False

    def watch(self, module: Any, patches: Any) -> None:
        """`module` has been imported."""

    def arm(self) -> None:
        """A cell is about to run, or an import has ended."""

    def before_import(self) -> None:
        pass

    def after_import(self) -> None:
        pass

    def altered(self) -> dict[str, Any]:
        """By name, each value that is not its default."""
        raise NotImplementedError

    def get(self, name: str) -> Any:
        raise NotImplementedError

    def put(self, name: str, value: Any) -> None:
        raise NotImplementedError

    def reset(self, name: str) -> None:
        raise NotImplementedError

    def version_of(self, key: Key, value: Any, survey: Survey) -> Version:
        sealed = seal({key.text: value}, (), survey)[key.text]
        saved = sealed.saved._replace(digest=self.digest_of_value(value, sealed.digest), frozen=True)
        version = Version(key.text, saved, (), value)
        version.memory = sealed.memory
        return version

    def digest_of_value(self, value: Any, usual: str) -> str:
        return usual


class Setting(Versioned):
    """State with one value, under the empty name. Its default is what it was on import."""

    default: Any = None

    def watch(self, module: Any, patches: Any) -> None:
        self.default = self.get("")

    def altered(self) -> dict[str, Any]:
        return {} if (value := self.get("")) == self.default else {"": value}

    def reset(self, name: str) -> None:
        self.put(name, self.default)
