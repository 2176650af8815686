"""What a cell wrote among the variables: the names that it bound, and those that its mutations reach."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from nbgraph.library import libraries
from nbgraph.resources.environment import Environment
from nbgraph.resources.key import Key
from nbgraph.resources.scope import Scope
from nbgraph.resources.variables import Holdings, Origin, Sharers, Variable, in_order
from nbgraph.syntax.code import Code
from nbgraph.tracing import credentials
from nbgraph.values import changes
from nbgraph.values.digests import digest_of
from nbgraph.values.seal import seal
from nbgraph.values.version import BULKY, DELETED, MISSING, Lost, ReadBlob, Version
from nbgraph.values.walk import Survey


class VariableUse:
    def __init__(
        self, inputs: Mapping[str, Version | None], scope: Scope, survey: Survey, is_irreplaceable: bool = False
    ) -> None:
        """What is irreplaceable is written even if a name that shares part of it cannot be."""
        self.is_irreplaceable = is_irreplaceable
        self.inputs = [version for version in inputs.values() if version and version.digest]
        self._scope, self.visible, self.survey = scope, scope.variable, survey
        self.reads = {Variable.key(name): version.digest if version else "" for name, version in inputs.items()}
        self.changed: list[Version] = []
        self.released: list[Version] = []
        self._handed: Collection[str] = ()

    def find_changes(
        self,
        code: Code,
        mentions: Collection[str],
        uses: bool = True,
        draws: bool = True,
        glanced: Mapping[Version, bool] | None = None,
    ) -> None:
        if changeable := [version for version in self.inputs if not version.saved.frozen]:
            drawn_on = [
                root for root, called in code.shape.bare_calls if draws and called not in libraries.words.exports
            ]
            how = changes.Handling(uses, drawn_on, code.shape.changes, mentions)
            self.changed = changes.find_changed(changeable, self.visible, self.survey, how, glanced or {})

    def hand_over(self, names: Collection[str]) -> None:
        """A library now holds these very objects, so no copy can take their place."""
        self._handed = names
        given = (each for each in self.inputs if each.name in names and each.is_plain_data)
        self.changed += [each for each in given if each not in self.changed]

    def assume_changed(self) -> None:
        """A thread that the cell has left running may change any of its inputs, and at any time."""
        self.changed = [each for each in self.inputs if not each.saved.frozen and not callable(each.value)]

    def lineage(self, code: Code, other_reads: Mapping[Key, str], with_files: bool = True) -> str:
        """A digest of how the cell came by its results. A connection is the same whatever its database holds."""
        inputs = sorted((each.name, each.saved.origin or each.digest) for each in self.inputs)
        others = {key: digest for key, digest in other_reads.items() if with_files or key.kind is Environment}
        return digest_of(code.digest, inputs, in_order(others))

    def assume_hidden_code(self, versions: dict[str, Version], code: Code) -> None:
        """What cannot be looked into may hold any function that the cell had in hand, and so use its globals."""
        for version in (each for each in versions.values() if each.saved.opaque):
            references = version.saved.references
            reads = references.reads.union(code.indirect_reads, *(each.saved.references.reads for each in self.inputs))
            version.saved = version.saved._replace(references=references._replace(reads=reads) if reads else references)

    def read_by_origin(self, versions: dict[str, Version], only_outside: bool) -> None:
        """Depend on how each opaque input was made, and not on who has used it since."""
        for version in self.inputs:
            if version.saved.outside or (version.saved.opaque and not only_outside):
                del self.reads[Variable.key(version.name)]
                self.reads.pop(Sharers.key(version.name), None)
                self.reads[Origin.key(version.name)] = version.saved.origin
                if only_outside and version.name in versions and versions[version.name].value is version.value:
                    del versions[version.name]

    def undo(self) -> None:
        self.released = changes.release(self.changed)

    def distrust(self) -> list[Version]:
        """Let go of all that the cell could have changed, when there is no telling what it did."""
        reachable = changes.owners(each for each in self.inputs if not each.saved.frozen)
        neighbours = [other for each in reachable for other in each.neighbours()]
        return changes.release(changes.owners([*reachable, *neighbours]))

    def write(
        self,
        bound: Mapping[str, Any],
        blobs: ReadBlob,
        lineage: Callable[..., str],
        only: Collection[str] | None = None,
        takes_over: bool = False,
        **sealing: Any,
    ) -> dict[str, Version]:
        values, targets = dict(bound), self.inputs
        if any(each.saved.borrows_aggregates for each in targets):
            targets = list(dict.fromkeys([*targets, *self._named(changes.owners(targets))]))
        if self.changed:
            reached = changes.reached_by(self.changed, self.visible)
            try:
                values |= self._rewritten(self._named(reached), bound, blobs)
            finally:
                self.released = changes.release(reached)
            near = self._named(changes.owners(self._named(reached)))
            targets = [each for each in dict.fromkeys([*targets, *near]) if each not in reached]
        if only is not None:
            values = {name: value for name, value in values.items() if name in only}
        if takes_over and (gone := self._superseded(targets, values)):
            near = self._named(changes.owners(self._named(gone)))
            targets = [each for each in dict.fromkeys([*targets, *near]) if each not in gone]
            self.released += changes.release(gone)
        present = {name: value for name, value in values.items() if value is not MISSING}
        versions = seal(present, targets, self.survey, lineage, **sealing)
        recognise_secrets(present, versions)
        if self._handed or self.changed:
            self._carry_over(versions, bound, lineage)
        for version in versions.values():
            if version.saved.opaque:
                self._note_origin(version, version.name in bound, lineage)
            for link in version.links:
                if versions.get(link.name) is not link:
                    self.reads[Variable.key(link.name)] = link.digest
        if len(present) < len(values):
            versions |= {name: Version(name, DELETED) for name in values if name not in present}
        return versions

    def _superseded(self, inputs: list[Version], written: Collection[str]) -> list[Version]:
        """Large inputs that no name leads to any more, with all that holds their parts.

        What the cell wrote owns whatever it has of them. A link would keep them alive, and all that they link to.
        """
        gone: list[Version] = []
        for version in inputs:
            if version.name in written and version.saved.size > BULKY and version.is_plain_data:
                reached = changes.reached_by([version], self.visible)
                is_nameless = all(each.name in written for each in self._named(reached))
                if is_nameless and all(each.can_be_let_go for each in reached):
                    self.reads[Sharers.key(version.name)] = self._scope.digest(Sharers.key(version.name))
                    gone += reached
        return gone

    def _carry_over(self, versions: dict[str, Version], bound: Collection[str], lineage: Callable[..., str]) -> None:
        for name in versions.keys() & {*self._handed, *(old.name for old in self.released if old.is_held)}:
            versions[name].is_held = versions[name].is_plain_data
        for old in self.changed:
            if old.is_remade and (new := versions.get(old.name)) and new.digest == old.digest and old.name not in bound:
                new.digest = digest_of(old.digest, lineage())  # The change does not show in its pickle.
                new.saved = new.saved._replace(digest=new.digest)

    def _note_origin(self, version: Version, is_new: bool, lineage: Callable[..., str]) -> None:
        """An opaque value that was only used keeps the origin that it had."""
        saved = version.saved
        if is_new:
            version.saved = saved._replace(origin=lineage(not saved.outside))
            return
        origin = {each.name: each.saved.origin for each in self.released}.get(version.name, "")
        is_outside = saved.outside or any(each.saved.outside for each in self.changed)
        version.saved = saved._replace(outside=is_outside, origin=origin)
        version.lasting |= any(each.lasting for each in self.changed)

    def _rewritten(self, named: list[Version], bound: Mapping[str, Any], blobs: ReadBlob) -> dict[str, Any]:
        for version in self._named(self.changed):
            self.reads[Sharers.key(version.name)] = self._scope.digest(Sharers.key(version.name))
        for version in named:
            # An owner that has no name here would be written too, if it came to have one again.
            if any(link in self.changed and self.visible(link.name) is not link for link in version.links):
                self.reads[Holdings.key(version.name)] = self._scope.digest(Holdings.key(version.name))
        reached = [each for each in named if each.name not in bound]
        self.reads.update({Variable.key(version.name): version.digest for version in reached})
        # One that is not live loads around the parts as they now are, as if it had been there all along.
        values = {}
        for version in reached:
            with suppress(Lost) if self.is_irreplaceable else nullcontext():
                values[version.name] = version.load(blobs, self.survey.namespace)
        return values

    def _named(self, versions: Iterable[Version]) -> list[Version]:
        return [version for version in versions if self.visible(version.name) is version]


def recognise_secrets(values: Mapping[str, Any], versions: Mapping[str, Version]) -> None:
    """Settings are small. In a large value, only secrets that are already known are looked for."""
    credentials.in_items(values.items())
    for version in versions.values():
        if isinstance(stream := version.saved.stream, bytes) and len(stream) > 20:
            credentials.in_text(text := stream.decode("utf-8", "replace"))
            if not version.saved.frozen and credentials.may_stand_in(text):
                mappings = (part for part in version.parts.values() if isinstance(part, dict))
                credentials.in_items(item for mapping in mappings for item in dict.items(mapping))
