"""Whether the journal has seen an operation. Where it cannot tell, that is the answer: it never guesses."""

import numbers
import time
import uuid
from ast import literal_eval
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from nbgraph.engine.effects import format1
from nbgraph.engine.effects.inputs import Describer, Likeness, likeness
from nbgraph.engine.engine import Engine
from nbgraph.engine.steps import Step
from nbgraph.errors import BadExpression
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.declaration import body_references
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.secrets import secrets
from nbgraph.store.journal import Entry
from nbgraph.traversal import reach
from nbgraph.values.digests import digest_of, salted
from nbgraph.values.encoding import as_text, checksum
from nbgraph.values.version import Version

MOST_NAMED = 4


@dataclass(frozen=True)
class Doubt:
    kind: Literal["cut off", "elsewhere", "unlike", "format 1"]
    entries: list[Entry]
    """Those that may be this operation, the likeliest first."""
    names: tuple[str, ...] = ()
    """What differs from the first, in a way that may not matter."""

    def __str__(self) -> str:
        entry = self.entries[0]
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.time))
        happened = "performed" if entry.state == "done" else "started"
        if self.kind == "cut off":
            return f"it was started on {when}, here or in another kernel, and has not reported back"
        if self.kind == "format 1":
            return f"an earlier release of nbgraph {happened} an operation on {when} that may be this one"
        if self.kind == "unlike":
            return f"it was {happened} on {when}, and there is no telling whether {listed(self.names)} was the same"
        node = f"`{entry.node}` of " if entry.node else ""
        notebook = f"the notebook {entry.notebook}" if entry.notebook else "a notebook"
        return f"{node}{notebook} in {literal_eval(entry.folder)} {happened} an operation with its key on {when}"


def listed(names: tuple[str, ...] | list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return ", ".join(f"`{name.rpartition(':')[2]}`" for name in names[:MOST_NAMED]) + more


class Lookup:
    """What the branches of one node have in common as they are looked up."""

    def __init__(self, engine: Engine, cell: Cell) -> None:
        self.engine, self.cell = engine, cell
        self.describer = Describer(engine, cell)

    @cached_property
    def context(self) -> str:
        above = reach(self.cell.parents, lambda cell: cell.parents)
        return salted(digest_of(*sorted(cell.code.digest for cell in above)), self.engine.journal.salt)

    @cached_property
    def of_format_1(self) -> list[Entry]:
        journal = self.engine.journal
        found = journal.entries_of_format_1(self.cell.names if self.cell.options.key else [""])
        return [entry for entry in found if format1.may_be_this_project(entry, journal.folder)]


class Operation:
    """One branch of an effect, as it stands in the journal: `done`, in `doubt`, or neither and so still to do."""

    def __init__(self, lookup: Lookup, step: Step, key: Version | None) -> None:
        engine, cell = lookup.engine, lookup.cell
        self._lookup, self._cell, self._journal, self._given = lookup, cell, engine.journal, key
        self.scope = engine.notebook.scope(cell, step.overlay)
        self.references = body_references(cell.code, cell.options)
        given = self.scope.gather(self.references)[0]
        self.subject = subject = lookup.describer.subject(self.scope, given, step.name.removeprefix(cell.name))
        self.key = self._text_of(key) if key else subject.key
        """What the outside service is given."""
        self._salt = salt = self._journal.salt
        inputs = {name: each.stored(salt) for name, each in subject.inputs.items()}
        for name, preview in subject.previews.items() if key else ():
            inputs[name]["preview"] = preview
        self.entry = Entry(
            salted(f"{'given' if key else 'default'} {self.key}", salt),
            "" if key else salted(subject.outline, salt),
            self._journal.folder,
            engine.notebook_name,
            engine.notebook.lasting_id(cell),
            cell.name,
            engine.token,
            salted(subject.code.digest, salt),
            checksum(as_text({name: bool(subject.inputs[name].outline) for name in subject.named})),
            lookup.context,
            inputs,
        )
        """The entry that it would get."""
        self.done: Entry | None = None
        self.doubt: Doubt | None = None
        found = self._journal.entries_like(self.entry)
        self.known = {entry.id for entry in found}
        self._look_up_given(found, key) if key else self._look_up_default(found)

    def _text_of(self, key: Version) -> str:
        is_plain = isinstance(key.value, str | numbers.Integral | uuid.UUID)
        self._plain_key = str(key.value) if is_plain else None
        description = self._lookup.describer.describe(key)
        if key.value is None or not description.outline:
            raise BadExpression(
                f"--key {self._cell.options.key} of `{self._cell.name}` gives {key.saved.type}, which is no key. "
                "Use text, a number, a date, or a tuple of these."
            )
        return self._plain_key or description.digest

    def _look_up_given(self, found: list[Entry], key: Version) -> None:
        """A key belongs to a node's name, so another node may use the same one for another operation."""
        nodes = self._lookup.engine.notebook.graph.nodes
        named = [entry for entry in found if entry.node in self._cell.names]
        if own := next(filter(self._is_ours, named), None):
            return self._take(own)
        renamed = [entry for entry in found if entry.code == self.entry.code and entry.node not in nodes]
        old_key, earlier = format1.key_of(self._plain_key, key, self._salt), self._lookup.of_format_1
        matching = [entry for entry in earlier if entry.key == old_key]
        for entry in matching:
            if entry.folder == self.entry.folder and not self._has_other_inputs(entry) and not named:
                self._journal.save(own := replace(self.entry, id=entry.id, state=entry.state, record=entry.record))
                return self._take(own)
        self._ask("elsewhere", [*named, *renamed])
        return self._ask("format 1", matching if format1.is_key_known(self._plain_key, key) else matching or earlier)

    def _look_up_default(self, found: list[Entry]) -> None:
        alike: dict[Likeness, list[Entry]] = {"same": [], "unsure": [], "other": []}
        for entry in found:
            unlike = self.unlike(entry).values()
            alike["other" if "other" in unlike else "unsure" if unlike else "same"].append(entry)
        if own := next(filter(self._is_ours, alike["same"]), None):
            return self._take(own)
        if repeats := sum(entry.key == self.entry.key for entry in (*alike["other"], *alike["unsure"])):
            self.key = checksum(as_text([self.key, repeats]))  # It differs only in what its body will read.
        self._ask("elsewhere", alike["same"])
        self._ask("unlike", alike["unsure"])
        return self._ask("format 1", [each for each in self._lookup.of_format_1 if not self._has_other_inputs(each)])

    def _take(self, entry: Entry) -> None:
        if entry.state == "done":
            self.done = entry
        else:
            self.doubt = Doubt("cut off", [entry])

    def _ask(self, kind: Literal["elsewhere", "unlike", "format 1"], entries: list[Entry]) -> None:
        entries = [entry for entry in entries if not self._journal.decisions(self._cell.names, self.ruling_on(entry))]
        if self.doubt:
            self.doubt.entries.extend(entries)
        elif entries:
            self.doubt = Doubt(kind, entries, tuple(self.unlike(entries[0])) if kind == "unlike" else ())

    def ruling_on(self, entry: Entry) -> str:
        """The subject of the decision that this entry is another operation."""
        return f"entry {entry.id} is not {self.entry.key} of {self.entry.notebook}"

    def _is_ours(self, entry: Entry) -> bool:
        """Whether this notebook wrote it. Its name alone does not say: that is stale after a rename, or missing."""
        own = self.entry
        if entry.owner == own.owner:
            return True
        if entry.folder != own.folder or (entry.notebook and own.notebook and entry.notebook != own.notebook):
            return False
        is_same_work = entry.code == own.code and (entry.context == own.context or not self._other_inputs(entry))
        if entry.notebook and own.notebook:
            return is_same_work or not (entry.cell and own.cell and entry.cell != own.cell)
        return is_same_work or bool(own.outline and not self.unlike(entry))

    def _has_other_inputs(self, entry: Entry) -> bool:
        return format1.has_other_inputs(entry, self.subject, self.scope, self._salt)

    def unlike(self, entry: Entry) -> dict[str, Likeness]:
        """All that is not surely the same as it was for this entry."""
        common = (name for name in self.entry.inputs if name in entry.inputs)
        found = {name: likeness(self.entry.inputs[name], entry.inputs[name]) for name in common}
        for key, now in self._lookup.describer.reads_now(self.scope, entry.reads).items():
            if now != entry.reads[key]:
                found[key] = "unsure" if Key.parse(key).kind.may_not_matter else "other"
        if entry.code != self.entry.code:
            found["its code"] = "unsure"
        if entry.kinds != self.entry.kinds:
            found |= dict.fromkeys(entry.inputs.keys() ^ self.entry.inputs.keys(), "unsure")
        return {name: verdict for name, verdict in found.items() if verdict != "same"}

    def _other_inputs(self, entry: Entry) -> list[str]:
        return [name for name, verdict in self.unlike(entry).items() if verdict == "other"]

    def differences(self, entry: Entry) -> Reason | None:
        """Says so, if this key was performed with something other than what it would be now."""
        said = []
        for name in self._other_inputs(entry):
            was, now = (each.inputs.get(name, {}).get("preview") for each in (entry, self.entry))
            said.append(
                f"{name} was {was}, and is {now}" if was and now and was != now else f"{listed([name])} differs"
            )
        if not self._given or not (said or entry.code != self.entry.code):
            return None
        key = secrets.blanked(self.key)
        more = [f"{len(said) - MOST_NAMED} more"] if len(said) > MOST_NAMED else []
        inputs = secrets.blanked("; ".join([*said[:MOST_NAMED], *more]))
        return Reason(Why.OTHER_INPUTS, key, inputs) if said else Reason(Why.OTHER_CODE, key)
