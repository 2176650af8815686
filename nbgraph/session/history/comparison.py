"""What differs between two past results of a node: code, inputs and outputs."""

from collections.abc import Callable, Iterator

from nbgraph.engine.history import lasting_digest
from nbgraph.errors import NotInHistory
from nbgraph.fallbacks import fall_back
from nbgraph.resources.variables import variables_of
from nbgraph.session.history.past import Past
from nbgraph.session.history.table import Table, changed_outside
from nbgraph.session.picture import Comparison
from nbgraph.store.history import Row
from nbgraph.syntax.edits import changed_lines
from nbgraph.values.differences import Differences
from nbgraph.values.version import Lost, Version


class Comparer:
    def __init__(self, past: Past, first: int | None, second: int | None) -> None:
        """By default the last two. One number is compared with the last."""
        past.require_rows()
        if first is None and len(past.rows) < 2:
            raise NotInHistory(f"`{past.name}` has had only one result, so there is nothing to compare.")
        self._past, self._old, self._new = past, past.run(first or -2), past.run(second or -1)
        self._differences = Differences(past.engine.workspace.survey())

    def comparison(self) -> Comparison:
        past, old, new = self._past, self._old, self._new
        before = {row.node: row for row in reversed(past.with_those_above(old))}
        pairs = [(before.get(row.node), row) for row in reversed(past.with_those_above(new))]
        code = {
            past.engine.history.nodes.name_of(row.node): changed_lines(was.facts.text if was else "", row.facts.text)
            for was, row in pairs
            if was is None or was.facts.code != row.facts.code
        }
        outside = dict.fromkeys(f"{key} changed" for was, row in pairs if was for key in changed_outside(was, row))
        inputs, outputs = [*self._inputs(), *outside], list(self._outputs())
        return Comparison(past.name, (old.number, new.number), code, inputs, outputs, [*map(past.outputs, (old, new))])

    def _inputs(self) -> Iterator[str]:
        old, new, reveal = self._old.facts, self._new.facts, Table(self._past).revealed
        for name in old.given.keys() & new.given.keys():
            was, now = old.given[name], new.given[name]
            yield from (
                f"{label}: {reveal(was[label])!r} → {reveal(now[label])!r}"
                for label in was
                if now.get(label, was[label]) != was[label]
            )
        told = {name for name in old.given.keys() & new.given.keys() if old.given[name] != new.given[name]}
        before, after = ({name: each[1] for name, each in f.inputs.items() if name not in told} for f in (old, new))
        yield from self._values(before, after, self._past.seen)

    def _outputs(self) -> Iterator[str]:
        before, after = (
            {name: lasting_digest(saved) for name, saved in variables_of(row.trace.writes).items() if saved.digest}
            for row in (self._old, self._new)
        )
        yield from self._values(before, after, self._past.written)
        for key, saved in self._new.trace.writes.items():
            if key.kind.is_on_disk and self._old.trace.writes.get(key, saved).digest != saved.digest:
                yield f"{key} was written with other contents"

    def _values(self, old: dict[str, str], new: dict[str, str], find: Callable[[Row, str], Version]) -> Iterator[str]:
        for name in sorted(old.keys() | new.keys()):
            if name not in old or name not in new:
                yield f"{name}: only in run {(self._old if name in old else self._new).number}"
            elif old[name] != new[name]:
                lines = self._between(find(self._old, name), find(self._new, name))
                yield from [f"{name}: {lines[0]}"] if len(lines) == 1 else [f"{name}:"] * bool(lines)
                yield from (f"  {line}" for line in lines if len(lines) > 1)

    def _between(self, old: Version, new: Version) -> list[str]:
        try:
            values = [self._past.engine.workspace.load(each) for each in (old, new)]
        except Lost:
            shapes = f" ({old.saved.shape} → {new.saved.shape})" if old.saved.shape and new.saved.shape else ""
            return [f"differs{shapes}, and its values are not stored"]
        try:
            return ["differs"] if old.saved.has_aggregates else self._differences.between(*values)
        except Exception as error:
            fall_back(f"comparing `{old.name}`", error, is_ours=False)  # Their `==` is the user's, or a library's.
            return ["differs"]
