"""The two families of resources. A resource's key is `kind:name`."""

from typing import Any, Protocol


class Checked(Protocol):
    """Resources that can only be looked at."""

    def digest(self, name: str) -> str: ...

    def describe(self, name: str) -> str: ...


class Versioned(Protocol):
    """Global state that is versioned by position in the notebook, and can be put back."""

    def altered(self) -> dict[str, Any]:
        """By name, each value that is not its default. Values compare with `==` and are never changed."""

    def get(self, name: str) -> Any: ...

    def put(self, name: str, value: Any) -> None: ...

    def reset(self, name: str) -> None: ...

    def describe(self, name: str) -> str: ...
