"""`--typed`: a body's annotations as ports, enforced by pydantic."""

import types
import typing
from collections.abc import Callable, Mapping
from typing import Any

from nbgraph.errors import OutputMismatch, TypeMismatch


def check_values(
    ports: Mapping[str, str],
    namespace: dict[str, Any],
    node: str,
    source_of: Callable[[str], str] | None = None,
) -> None:
    """Inputs are those with a `source_of`; the others are outputs."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    mismatch = TypeMismatch if source_of else OutputMismatch
    for name, annotation in ports.items():
        role = f"`{node}` {'takes' if source_of else 'declares'} `{name}: {annotation}`"
        if name not in namespace:
            raise mismatch(f"{role}, but nothing defines `{name}`.")
        try:
            wanted = eval(annotation, namespace)
            wanted = eval(wanted, namespace) if isinstance(wanted, str) else wanted
            # In a tuple, since pydantic refuses a config for a model, a dataclass or a TypedDict.
            adapter: Any = TypeAdapter(tuple[wanted], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]
        except Exception as error:
            raise mismatch(f"{role}, which cannot be used as a type: {error}") from None
        try:
            adapter.validate_python((namespace[name],), strict=True)
        except ValidationError as invalid:
            first = invalid.errors()[0]
            within = "".join(f"[{step!r}]" for step in first["loc"][1:])
            detail = f" ({name}{within} is {type(first['input']).__name__})" if within else ""
            giver = f"`{source_of(name)}` gives" if source_of else "it gives"
            raise mismatch(f"{role}, but {giver} {type(namespace[name]).__name__}{detail}.") from None


def can_match(given: Any, wanted: Any) -> bool:
    """False only when no value of the one type could pass for the other, empty containers aside."""
    given, wanted = (type(None) if each is None else each for each in (given, wanted))
    for first, second in ((given, wanted), (wanted, given)):
        origin, arguments = typing.get_origin(first), typing.get_args(first)
        if origin in (typing.Union, types.UnionType, typing.Annotated):
            options = arguments[:1] if origin is typing.Annotated else arguments
            return any(can_match(*((each, second) if first is given else (second, each))) for each in options)
    mine, theirs = typing.get_origin(given) or given, typing.get_origin(wanted) or wanted
    if Any in (mine, theirs) or not (isinstance(mine, type) and isinstance(theirs, type)):
        return True
    try:
        if not (issubclass(mine, theirs) or issubclass(theirs, mine) or (mine, theirs) == (int, float)):
            return False
    except TypeError:
        return True
    inner, other = typing.get_args(given), typing.get_args(wanted)
    return len(inner) != len(other) or all(map(can_match, inner, other))
