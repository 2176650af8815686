"""Telling whether a cell has changed a large input, by the parts of it that the cell takes."""

from collections.abc import Collection
from pickle import PicklingError

from nbgraph.resources.setups import Setup
from nbgraph.steps.operands import NotKept, Operands
from nbgraph.syntax.paths import Uses
from nbgraph.tracing.job import Job
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.snapshot import Deadline, Opaque, Snapshot
from nbgraph.values.version import Version
from nbgraph.values.walk import TooBig

ONLY_SMALL = Deadline(0, spares_arrays=True)


class Glance:
    """Code that reaches `rows` only as `rows[0]` cannot change `rows[1]`. It is made just before the cell runs."""

    def __init__(self, job: Job, workspace: Workspace) -> None:
        self._workspace = workspace
        self._large = [each for each in job.inputs.values() if each and each.is_worth_a_glance]
        self._operands = self._gather(job) if self._large else None

    def _gather(self, job: Job) -> Operands | None:
        if job.code.binds_anything or self._workspace.world[Setup].holds_functions:
            return None
        operands = Operands(self._workspace.namespace.values, self._workspace.survey())
        try:
            operands.add_code(Uses(job.code.tree.body), job.code.references)
            if all(operands.takes_whole(each.name) for each in self._large):
                return None
            operands.digest(ONLY_SMALL)
        except (NotKept, RecursionError):
            return None
        # What has not been looked into may lead anywhere.
        return None if operands.put_off else operands

    def verdicts(self, late_names: Collection[str]) -> dict[Version, bool]:
        """For the inputs that need no other look: whether the cell has changed what it took of each."""
        found = {}
        for version in self._large if (operands := self._operands) else ():
            assert operands
            if version.name in operands.bindings and not (
                operands.takes_whole(version.name) or version.name in late_names
            ):
                changed = [label for label in operands.labels_in(version.name) if self._has_changed(operands, label)]
                if operands.copies.isdisjoint(changed):
                    found[version] = bool(changed)
        self._operands = None
        return found

    def _has_changed(self, operands: Operands, label: str) -> bool:
        if (before := operands.snapshots[label]) is None:
            return False
        try:
            return Snapshot(before.value, self._workspace.survey(), ONLY_SMALL).digest != before.digest
        except (Opaque, TooBig, RecursionError, PicklingError):
            return True
