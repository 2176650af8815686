"""What a step gave: a value, bindings, and changes to its operands. Stored as variables that link to those operands."""

import time
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from nbgraph.reasons import Reason, Why
from nbgraph.resources.variables import variables_of
from nbgraph.steps.operands import NotKept, Operands
from nbgraph.tracing.trace import Trace, versions_of
from nbgraph.tracing.variable_use import recognise_secrets
from nbgraph.tracing.workspace import Workspace
from nbgraph.values import in_place
from nbgraph.values.in_place import CannotRepeat, Change, Difference
from nbgraph.values.saved import Saved
from nbgraph.values.seal import seal
from nbgraph.values.snapshot import Opaque
from nbgraph.values.version import DELETED, MISSING, Version
from nbgraph.values.walk import ModuleGlobal, Survey, TooBig

OPERANDS, VALUE, CHANGES = "(operands)", "(value)", "(changes)"
TOGETHER = "(together)"
"""A dict of all that needs no version of its own, so that what its values share is gone through once."""
BYTES_A_SECOND = 25e6
"""Of pickle that a second of work is worth. Arrays may take sixteen times as many."""
SHARE_FOR_STORING = 0.5
"""Of a step's time. What takes longer to pickle takes about as long to load as to make."""


class Payload(NamedTuple):
    value: Any
    bound: Mapping[str, Any]
    """`MISSING` is for a name that it deleted."""
    changes: list[tuple[int, Change]]
    """By the ordinal of the object."""

    def can_apply(self, objects: list[Any], namespace: dict[str, Any]) -> bool:
        neighbours = [*objects, *namespace.values()] if self.changes else []
        return all(in_place.can_apply(objects[ordinal], change, neighbours) for ordinal, change in self.changes)

    def apply(self, objects: list[Any], namespace: dict[str, Any]) -> None:
        # Last first, so that an object's `__setstate__` finds its parts as they are to be.
        for ordinal, change in sorted(self.changes, key=lambda each: -each[0]):
            in_place.apply(objects[ordinal], change)
        for name, value in self.bound.items():
            if value is MISSING:
                namespace.pop(name, None)
            else:
                namespace[name] = value


def changes_to(operands: Operands, objects: list[Any], survey: Survey) -> list[tuple[int, Change]]:
    """Raises `NotKept`."""
    ordinals, changes = {id(obj): ordinal for ordinal, obj in enumerate(objects)}, {}
    try:
        for label, snapshot in operands.snapshots.items():
            if not snapshot or not snapshot.objects or label in operands.digested_late:
                continue
            for obj, is_remade, has_new_state in Difference(snapshot, survey).changed():
                if label in operands.copies and obj is snapshot.objects[0]:
                    raise CannotRepeat(type(obj).__name__)
                if ordinals[id(obj)] not in changes:
                    changes[ordinals[id(obj)]] = in_place.change_to(obj, is_remade, has_new_state, survey)
    except CannotRepeat as error:
        raise NotKept(Reason(Why.CHANGES_IN_PLACE, error.args[0])) from None
    except Opaque as error:
        raise NotKept(Reason(Why.GIVES_OPAQUE, error.args[0])) from None
    return list(changes.items())


def _as_version(objects: list[Any], walks: Iterable[Any]) -> Version:
    version = Version(OPERANDS, Saved(OPERANDS, frozen=not objects), (), objects)
    version.set_parts(lambda: dict(enumerate(objects)))
    version.roots = frozenset(root for walk in walks for root in walk.roots)
    return version


def sealed(
    payload: Payload,
    operands: Operands,
    objects: list[Any],
    survey: Survey,
    closed: Collection[str],
    seconds: float,
    next_survey: Survey | None,
) -> dict[str, Version]:
    """Raises `NotKept`."""
    values = {name: value for name, value in payload.bound.items() if value is not MISSING}
    values |= {VALUE: payload.value, CHANGES: payload.changes or None}
    apart = {name: value for name, value in values.items() if name in closed or ModuleGlobal.of(value, survey)}
    apart |= {} if payload.bound or payload.changes else {VALUE: payload.value}
    together = {name: value for name, value in values.items() if name not in apart}
    targets, limit = [_as_version(objects, operands.walks)], BYTES_A_SECOND * max(seconds, 0.3)
    due = time.perf_counter() + SHARE_FOR_STORING * seconds
    try:
        versions = seal(
            apart | {TOGETHER: together}, targets, survey, closed=closed, limit=limit, due=due, next_survey=next_survey
        )
    except TooBig:
        raise NotKept(Reason(Why.GIVES_TOO_MUCH)) from None
    recognise_secrets(values, versions)
    for saved in (version.saved for version in versions.values()):
        if saved.stream is None or saved.has_aggregates:
            raise NotKept(Reason(Why.GIVES_OPAQUE, saved.opaque or type(payload.value).__name__))
    return versions | {name: Version(name, DELETED) for name in payload.bound if name not in values}


def loaded(trace: Trace, objects: list[Any], workspace: Workspace) -> tuple[Payload, dict[Any, Any]]:
    """With the state that it set. Raises `Lost`."""
    operands = _as_version(objects, ())
    versions = versions_of(trace, lambda _: operands)
    values = {name: workspace.load(version) for name, version in variables_of(versions).items()}
    values |= values.pop(TOGETHER)
    return Payload(values.pop(VALUE), values, values.pop(CHANGES) or []), workspace.state_of(versions)
