"""What an effect or an approval is about, described so that any later kernel can compare it with its own."""

import ast
import builtins
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from nbgraph.engine.engine import Engine
from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell, writer_of
from nbgraph.notebook.scope import CellScope, Inputs
from nbgraph.resources import files
from nbgraph.resources.files import File
from nbgraph.resources.generators import RandomState
from nbgraph.resources.key import Key
from nbgraph.resources.packages import Package
from nbgraph.resources.secrets import secrets
from nbgraph.resources.variables import Origin, Variable, variables_of
from nbgraph.resources.widgets import WidgetTraits
from nbgraph.store.shelf import PYTHON
from nbgraph.syntax.encoding import names_in
from nbgraph.syntax.references import References
from nbgraph.tracing import credentials
from nbgraph.tracing.trace import EPOCH, Trace
from nbgraph.values.digests import digest_of, salted
from nbgraph.values.encoding import Encoder, NoEncoding, as_text, checksum
from nbgraph.values.version import Version

Likeness = Literal["same", "unsure", "other"]
Stored = dict[str, Any]
"""A description as the journal holds it."""
WORTH_REMEMBERING = 2**20
SMALL, LONGEST_PREVIEW = 4096, 120


@dataclass
class Description:
    """One value, or some code. A value with no encoding, such as a model, is described by how it was made."""

    digest: str
    outline: str = ""
    """The digest of its encoding without secrets and the notebook's folder. Empty if it has no encoding."""
    names: list[str] = field(default_factory=list)
    """Those that stand in its code."""
    data: dict[str, str] = field(default_factory=dict)
    """The outlines of the values and files that surely went into it."""
    is_unsteady: bool = False
    """Whether making it in the same way can give another value."""
    is_outside: bool = False
    pickle: str = ""
    """The cache's digest. It settles some doubts, and is part of no key."""
    pickled_by: str = ""
    """Set if equal values pickle alike for as long as this stays the same."""

    def stored(self, salt: bytes) -> Stored:
        digests = {name: salted(getattr(self, name), salt) for name in ("digest", "outline", "pickle", "pickled_by")}
        data = {name: salted(digest, salt) for name, digest in self.data.items()}
        fields = digests | {"data": data, "is_unsteady": self.is_unsteady, "is_outside": self.is_outside}
        return {name: value for name, value in fields.items() if value}


def likeness(now: Stored, was: Stored) -> Likeness:
    def agree(name: str) -> bool:
        return name in now and now[name] == was.get(name)

    if "outline" in now and "outline" in was:
        return "same" if agree("digest") else "unsure" if agree("outline") else "other"
    if agree("pickle"):
        return "same"
    if agree("digest"):
        return "unsure" if now.get("is_unsteady") else "same"
    if now.get("is_outside"):
        return "unsure"  # A connection that was opened in another way may still lead to the same place.
    has_other_data = any(was.get("data", {}).get(name, new) != new for name, new in now.get("data", {}).items())
    return "other" if has_other_data or agree("pickled_by") else "unsure"


@dataclass
class Subject:
    code: Description
    inputs: dict[str, Description]
    named: list[str]
    """The inputs whose names stand in the code. Which others are found may change with the release."""
    previews: dict[str, str]

    @property
    def key(self) -> str:
        return checksum(as_text([self.code.digest, {name: self.inputs[name].digest for name in self.named}]))

    @property
    def outline(self) -> str:
        return checksum(as_text([self.code.outline, {name: self.inputs[name].outline for name in self.named}]))


class Describer:
    """For one turn of one node, whose branches have most of their inputs in common."""

    def __init__(self, engine: Engine, cell: Cell) -> None:
        self._engine, self._cell = engine, cell
        self._prefix = os.path.join(engine.folder, "")
        self._scope_of, self._load = engine.notebook.scope, engine.workspace.load
        self._known: dict[Version | Cell, Description] = {}

    def subject(self, scope: CellScope, given: Inputs, branch: str = "") -> Subject:
        """Raises `Lost` if an input has to be made again first."""
        versions = {name: each for name, each in given.items() if each and each.digest}
        inputs = {name: self.describe(version, branch) for name, version in versions.items()}
        code = self._code_of(self._cell)
        named, pending = set(), [*code.names, *variables_of(scope.overlay)]
        while pending:
            if (name := pending.pop()) in inputs and name not in named:
                named.add(name)
                pending += inputs[name].names
        for key in declared_reads(self._cell):
            named.add(name := self.portable(key))
            inputs[name] = Description(digest := scope.digest(key), digest)
        previews = {name: text for name, each in versions.items() if (text := self._preview(each))}
        return Subject(code, inputs, sorted(named), previews)

    def describe(self, version: Version, branch: str = "") -> Description:
        if version not in self._known:
            try:
                self._known[version] = self._encoded(version)
            except NoEncoding:
                self._known[version] = self._made(version, branch)
        return self._known[version]

    def _code_of(self, cell: Cell) -> Description:
        if cell not in self._known:
            self._known[cell] = self._encode(cell.code.tree)
        return self._known[cell]

    def _encode(self, value: Any) -> Description:
        encoder = Encoder(self._engine.world.is_local)
        text = encoder.text(value)
        outline = secrets.blanked(text, self._prefix)
        digest = checksum(text)
        return Description(digest, digest if outline == text else checksum(outline), sorted(encoder.names))

    def _encoded(self, version: Version) -> Description:
        if version.saved.opaque:
            raise NoEncoding
        if version.saved.size < WORTH_REMEMBERING or version.saved.has_widgets:
            return self._encode(self._load(version))
        cache = self._engine.cache
        place = f"encoding {salted(version.digest, cache.salt)}", self._prefix
        if remembered := cache.recall(*place):
            return Description(*json.loads(remembered))
        found = self._encode(self._load(version))
        if found.outline == found.digest:
            cache.remember(*place, json.dumps([found.digest, found.outline, found.names]))
        return found

    def _made(self, version: Version, branch: str) -> Description:
        saved, writer = version.saved, writer_of(version)
        # Each use of what is opaque counts as writing it, but only the cell that bound it made it.
        # Nor does an effect's use count, which a later kernel may have no record of.
        while writer and (saved.opaque or writer.options.effect) and version.name not in writer.code.binds:
            if not (earlier := self._scope_of(writer).variable(version.name)):
                break
            writer = writer_of(earlier)
        found = self._made_by(writer, version.name) if writer and writer.result else self._item(version.name, branch)
        found.is_outside, found.is_unsteady = saved.outside, found.is_unsteady and not saved.opaque
        if not saved.opaque:
            found.pickle = version.digest
        if isinstance(saved.stream, bytes) and not (saved.opaque or saved.borrows_aggregates or version.aggregates):
            packages = sorted({name.partition(".")[0] for name in saved.modules})
            if not secrets.find([saved.stream]) and os.fsencode(self._engine.folder) not in saved.stream:
                found.pickled_by = digest_of(
                    EPOCH, PYTHON, [self._engine.world.digest(Package.key(each)) for each in packages]
                )
        return found

    def _made_by(self, writer: Cell, name: str) -> Description:
        assert writer.result
        trace, scope = writer.result.trace, self._engine.notebook.scope(writer)
        found = Description("", is_unsteady=bool(trace.volatile) or not writer.source.text)
        sources: dict[str, str] = {}
        related, is_whole_cell = names_related_to(name, writer.code.tree)
        for key, digest in sorted(trace.reads.items(), key=lambda read: read[0].text):
            if key.kind.is_variable and digest and (version := scope.version(key)):
                source = self.describe(version)
                sources[key.text] = source.digest
                if key.name in related or is_whole_cell:
                    found.data = source.data | found.data | ({key.text: source.outline} if source.outline else {})
                found.is_unsteady |= source.is_unsteady
            elif key.kind is File and digest and key not in writer.writes:
                sources[self.portable(key)] = digest
                if is_whole_cell and not (writer.last_run.unstored or credentials.is_dotenv(key.name)):
                    found.data[self.portable(key)] = digest
            elif key.kind.may_not_matter:
                sources[self.portable(key)] = self._digest_now(scope, key)
            found.is_unsteady |= key.kind is RandomState
        found.digest = checksum(as_text(["made", self._code_of(writer).digest, name, sources]))
        return found

    def _item(self, name: str, branch: str) -> Description:
        """What `--each` or `--merge` made of the node's own inputs."""
        versions = self._engine.notebook.scope(self._cell).gather_node()[0]
        sources = {key: self.describe(each) for key, each in versions.items() if each and each.digest}
        options = self._cell.options
        made = ["item", name, branch, options.each, options.merge, {key: each.digest for key, each in sources.items()}]
        return Description(checksum(as_text(made)), is_unsteady=True)

    def _preview(self, version: Version) -> str:
        """The value itself if it is short, or else its type and shape. Nothing for modules and definitions."""
        saved = version.saved
        if saved.opaque or version.name.startswith("nbgraph_"):
            return ""
        summary = f"{saved.type} of {saved.shape}" if saved.shape else saved.type
        if saved.size > SMALL or not self.describe(version).outline:
            return summary if saved.shape else ""
        if callable(value := self._load(version)) or saved.type == "module":
            return ""
        try:
            text = secrets.blanked(repr(value))
        except Exception as error:
            fall_back(f"`{version.name}` has no repr", error, is_ours=False)
            return summary
        return text if len(text) <= LONGEST_PREVIEW and "\n" not in text and " at 0x" not in text else summary

    def portable(self, key: Key) -> str:
        """As the journal holds it, with a path inside the notebook's folder made relative."""
        return key._replace(name=key.name.removeprefix(self._prefix)).text

    def local(self, text: str) -> Key:
        key = Key.parse(text)
        return key if key.kind.is_state else key._replace(name=os.path.join(self._prefix, key.name))

    def reads_of(self, scope: CellScope, trace: Trace) -> dict[str, str]:
        """Of what a run read, the user's own files, modules and settings, as the journal holds them."""
        keys = [key for key in trace.reads if key.kind.feeds_effect(key, trace, scope, self._prefix)]
        digests = (trace.reads[key] if key.kind is File else self._digest_now(scope, key) for key in keys)
        return self._salted(dict(zip(map(self.portable, keys), digests, strict=True)))

    def reads_now(self, scope: CellScope, keys: Iterable[str]) -> dict[str, str]:
        return self._salted({key: self._digest_now(scope, self.local(key)) for key in keys})

    def _salted(self, digests: Mapping[str, str]) -> dict[str, str]:
        salt = self._engine.journal.salt if digests else b""
        return {key: salted(digest, salt) for key, digest in digests.items()}

    def _digest_now(self, scope: CellScope, key: Key) -> str:
        return scope.world[key.kind].lasting_digest(key, scope, self._prefix)


def names_related_to(name: str, tree: ast.Module) -> tuple[set[str], bool]:
    """Those that statements join to this one, and whether the cell uses no others."""
    groups = [names_in(statement) - vars(builtins).keys() for statement in tree.body]
    related = {name}
    while joining := [group for group in groups if group & related and not group <= related]:
        related.update(*joining)
    return related, all(group <= related for group in groups)


def declared_reads(cell: Cell) -> list[Key]:
    return [File.key(path) for pattern in cell.options.reads for path in files.expand(os.path.abspath(pattern))]


def tracked_reads(scope: CellScope, references: References, more: Iterable[Key] = ()) -> dict[Key, str]:
    """The cache's digests of the same things, so that the node is looked at again when one of them changes."""
    keys = [*more, *declared_reads(scope.cell), *scope.graph.always_read]
    for name, version in scope.gather(references)[0].items():
        keys.append((Origin if version and version.saved.opaque else Variable).key(name))
        if version and version.saved.has_widgets:
            keys.append(WidgetTraits.key(name))
    return {key: scope.digest(key) for key in keys}
