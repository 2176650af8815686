"""Telling whether a cell has changed a large input, by the parts of it that the cell takes."""

from collections.abc import Collection
from pickle import PicklingError

from nbgraph.resources.setups import Setup
from nbgraph.steps.operands import NotKept, Operands
from nbgraph.syntax.paths import Uses
from nbgraph.tracing.job import Job
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.in_place import Difference
from nbgraph.values.snapshot import Deadline, Opaque
from nbgraph.values.version import Version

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
        operands, self._operands, found = self._operands, None, dict[Version, bool]()
        if operands is None:
            return found
        for version in self._large:
            name = version.name
            if name in operands.bindings and not operands.takes_whole(name) and name not in late_names:
                changed = [label for label in operands.labels_in(name) if self._has_changed(operands, label)]
                if operands.copies.isdisjoint(changed):  # A change to a copy may or may not reach the input.
                    found[version] = bool(changed)
        return found

    def _has_changed(self, operands: Operands, label: str) -> bool:
        if (before := operands.snapshots[label]) is None:
            return False
        try:
            return bool(Difference(before, self._workspace.survey()).changed())
        except (Opaque, RecursionError, PicklingError):
            return True
