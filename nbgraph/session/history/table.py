"""A row for each past result, with the settings above it that differed and its own small outputs."""

import ast
import re
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from nbgraph.fallbacks import fall_back
from nbgraph.resources.secrets import secrets
from nbgraph.resources.understanding import is_understood
from nbgraph.resources.variables import variables_of
from nbgraph.session.history.past import Past
from nbgraph.session.picture import PastResult, PastResults
from nbgraph.store.history import SMALL, Row
from nbgraph.syntax.literals import literals_in
from nbgraph.syntax.parameters import PREFIX
from nbgraph.values.scalars import LONGEST, Scalar, scalars_in
from nbgraph.values.version import Lost, Version

MOST_COLUMNS = 16
"""Of settings, and of outputs."""
RESERVED = ("run", "when", "seconds", "changed", "values")
SHOWN, NOT_STORED = "output", "(not stored)"
ABSENT: Any = object()


class Column(NamedTuple):
    label: str
    node: str
    """Where it is set. It is empty for a plain cell or a widget."""


Cells = dict[Column, Scalar]


class Table:
    def __init__(self, past: Past) -> None:
        self._past, self._history = past, past.engine.history
        self._scalars_of = cache(self._scalars)
        self._literals_of = cache(literals_in)
        self._settings: dict[str, Cells] = {}

    def results(self) -> PastResults:
        past = self._past
        lineages = [past.with_those_above(row) for row in past.rows]
        settings = [self._all_settings(lineage) for lineage in lineages] if len(lineages) > 1 else [{}] * len(lineages)
        outputs = [self._outputs(row) for row in past.rows]
        varying = _varying(outputs)
        own = [*varying, *(each for each in _columns(outputs) if each not in varying and "." not in each.label)]
        own = sorted(own[:MOST_COLUMNS], key=_columns(outputs).index)
        above = [column for column in _without_echoes(_varying(settings), settings) if column not in own]
        labels = self._labels([*own, *above[:MOST_COLUMNS]])
        results = [
            PastResult(
                row.number,
                {labels[column]: value for column, value in (settings[at] | outputs[at]).items() if column in labels},
                row.trace.made,
                row.trace.seconds,
                self.changed(lineages[at - 1], lineages[at]) if at else [],
                past.gone(row),
                row.is_pinned,
                row.ref == past.current,
            )
            for at, row in enumerate(past.rows)
        ]
        return PastResults(past.name, [labels[c] for c in above if c in labels], [labels[c] for c in own], results)

    def _labels(self, columns: Iterable[Column]) -> dict[Column, str]:
        labels: dict[Column, str] = {}
        for column in columns:
            is_taken = column.label in RESERVED or column.label in labels.values()
            where = self._history.nodes.name_of(column.node) if column.node else "plain cell"
            labels[column] = f"{column.label} ({where})" if is_taken else column.label
        return labels

    def changed(self, old: list[Row], new: list[Row]) -> list[str]:
        """The nodes whose code differs between two lineages, and the things outside that do."""
        before, found = {row.node: row for row in reversed(old)}, []
        for row in reversed(new):
            if (was := before.get(row.node)) is None or was.facts.code != row.facts.code:
                found.append(self._history.nodes.name_of(row.node))
            found += map(str, changed_outside(was, row)) if was else ()
        return list(dict.fromkeys(found))

    def _all_settings(self, lineage: list[Row]) -> Cells:
        cells: Cells = {}
        for row in lineage:
            if row.ref not in self._settings:
                self._settings[row.ref] = self._settings_of(row)
            cells = self._settings[row.ref] | cells
        return cells

    def _settings_of(self, row: Row) -> Cells:
        cells: Cells = {}
        for name, literal in self._literals_of(row.facts.text).items():
            cells |= {Column(label, row.node): value for label, value in scalars_in(name, literal)}
        for name, (ref, _) in row.facts.inputs.items():
            if name in row.facts.given:
                given = row.facts.given[name].items()
                cells |= {Column(label.removeprefix(PREFIX), ""): self.revealed(value) for label, value in given}
            elif ref:
                node = ref.partition(".")[0]
                cells |= {Column(label, node): value for label, value in self._scalars_of(self._past.seen(row, name))}
        return cells

    def revealed(self, stored: Any) -> Scalar:
        value = self._history.withheld.get(stored, NOT_STORED) if isinstance(stored, bytes) else stored
        return secrets.blanked(value) if isinstance(value, str) else value

    def _outputs(self, row: Row) -> Cells:
        versions = [
            self._past.written(row, name) for name, saved in variables_of(row.trace.writes).items() if saved.digest
        ]
        cells = {Column(label, row.node): value for each in versions for label, value in self._scalars_of(each)}
        return cells | {Column(SHOWN, row.node): each for each in self._shown(row)}

    def _shown(self, row: Row) -> Iterator[Scalar]:
        """The one short line that it displayed, if that is all."""
        is_short = isinstance(row.trace.shown, bytes) and len(row.trace.shown) < SMALL
        outputs = [each for each in (is_short and self._past.outputs(row)) or () if each.get("name") != "stderr"]
        text = "".join(each.get("text") or each.get("data", {}).get("text/plain", "") for each in outputs).strip()
        if text and len(text) <= LONGEST and "\n" not in text and not text.startswith("<"):
            with suppress(ValueError, SyntaxError):
                # NumPy 2 spells a number as a call.
                if type(number := ast.literal_eval(text.partition("(")[2][:-1] or text)) in (int, float):
                    text = number
            yield text

    def _scalars(self, version: Version) -> list[tuple[str, Scalar]]:
        owners = [each.saved for each in version.owners()]
        is_small = version.saved.size <= SMALL and sum(saved.size for saved in owners) <= 16 * SMALL
        is_code = version.saved.type in ("module", "function", "type") or version.saved.opaque
        if is_code or not is_small or not all(is_understood(home) for saved in owners for home in saved.modules):
            return []
        try:
            return list(scalars_in(version.name, self._past.engine.workspace.load(version)))
        except Lost:
            return []
        except Exception as error:
            fall_back(f"looking into `{version.name}`", error, is_ours=False)
            return []


def changed_outside(old: Row, new: Row) -> list[object]:
    """Files, modules and the like that both read, and found different."""
    reads = new.trace.reads.items()
    return [key for key, now in reads if key.kind.is_outside and old.trace.reads.get(key, now) != now]


def _columns(rows: list[Cells]) -> list[Column]:
    return list(dict.fromkeys(column for row in rows for column in row))


def _without_echoes(columns: list[Column], rows: list[Cells]) -> list[Column]:
    """`depth=3` in a call is there again as `model.depth`. The shortest label stands for all."""
    firsts: dict[str, Column] = {}
    for column in sorted(columns, key=lambda column: len(column.label)):
        firsts.setdefault(repr([re.findall(r"\w+", column.label)[-1], *(row.get(column) for row in rows)]), column)
    return [column for column in columns if column in firsts.values()]


def _varying(rows: list[Cells]) -> list[Column]:
    def spelling(value: Any) -> Hashable:
        return value if value is ABSENT else repr(value)

    return [column for column in _columns(rows) if len({spelling(row.get(column, ABSENT)) for row in rows}) > 1]
