"""An effect's outputs in the journal. They cannot be made again, so any that is lost is named, and can be supplied."""

import ast
import pickle
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from nbgraph.engine.engine import Engine
from nbgraph.errors import BadExpression
from nbgraph.fallbacks import fall_back
from nbgraph.notebook.scope import CellScope
from nbgraph.resources.secrets import secrets
from nbgraph.resources.variables import Sharers, keyed, variables_of
from nbgraph.store import erasure
from nbgraph.store.shelf import for_disk, recognise_in_output
from nbgraph.syntax.encoding import names_in
from nbgraph.syntax.names import is_tracked
from nbgraph.tracing import credentials
from nbgraph.tracing.trace import Output, Result, Trace, versions_of
from nbgraph.values.changes import owners, sharers
from nbgraph.values.digests import token
from nbgraph.values.saved import Saved
from nbgraph.values.seal import seal
from nbgraph.values.version import DELETED, Lost, Version

CLASS, CHANGED = "class", "changed"
"""In the place of digests, a record's reads say which names it needs as classes, and which it changed in place."""
EXPRESSIONS_THAT_ACT = (ast.Call, ast.Await, ast.NamedExpr, ast.Lambda, ast.GeneratorExp)


class Record(NamedTuple):
    trace: Trace
    blobs: dict[str, Any]


class Restored(NamedTuple):
    versions: dict[str, Version]
    shown: list[Output]
    lost: dict[str, str]
    """Each name that it should give and cannot, with why."""


def lost_version(name: str) -> Version:
    """It hides any version above, and blocks the nodes that need it."""
    return Version(name, Saved(token()))


def changed_in_place(trace: Trace) -> list[str]:
    return [key.name for key in trace.reads if key.kind is Sharers]


def _in_role(trace: Trace, role: str) -> list[str]:
    return [key.name for key, found in trace.reads.items() if found == role]


class Outputs:
    """Of one operation."""

    def __init__(self, engine: Engine, scope: CellScope, tools: Collection[str]) -> None:
        """`tools` are its inputs that are no plain data, such as an engine or an HTTP engine."""
        self._tools = tools
        self._engine, self._workspace, self._scope = engine, engine.workspace, scope
        self._code, self._options = scope.cell.code, scope.cell.options
        self._load = engine.workspace.load

    def record(self, result: Result) -> Record:
        """Whole in itself, classes aside, so that it outlives the cache and any change to the inputs."""
        variables = variables_of(result.versions)
        values: dict[str, Any] = {}
        writes = {}
        for name, version in variables.items():
            writes[name] = erasure.withheld(version.saved) if version.digest else DELETED
            with suppress(Lost):
                values |= {name: self._load(version)} if version.digest else {}
        recognise_in_output(result.outputs)
        shown = b"" if secrets.find([result.trace.shown], self._engine.folder) else result.trace.shown
        changed = dict.fromkeys(changed_in_place(result.trace), CHANGED)
        trace = Trace(keyed(changed), keyed(writes), shown, result.trace.seconds, result.trace.made)
        return self._with_values(trace, values, owners(variables.values()))

    def _with_values(self, trace: Trace, values: dict[str, Any], near: Collection[Version]) -> Record:
        classes = [each for each in near if isinstance(each.value, type) and self._scope.sees(each)]
        survey = self._workspace.survey()
        survey.named_classes = {id(each.value): each.name for each in classes}
        versions = seal(values, (), survey, closed=self._code.with_names)
        writes = {name: saved for name, saved in variables_of(trace.writes).items() if name not in versions}
        for name, version in versions.items():
            texts = [*erasure.text_of_value(version.saved), *(version.memory or {}).values()]
            if version.saved.stream is None or secrets.find(texts, self._engine.folder):
                version.saved, version.memory = erasure.withheld(version.saved), None
            writes[name] = version.saved
        reads = trace.reads | keyed({each.name: CLASS for each in classes})
        return Record(*for_disk(Result(trace._replace(reads=reads, writes=keyed(writes)), keyed(versions), [])))

    def restore(self, trace: Trace | None, in_memory: Mapping[str, Version]) -> Restored:
        """`in_memory` has what this kernel still holds of an operation that it performed."""
        trace = trace or Trace({}, {})
        classes = self._put_classes_in_place(trace)
        values, lost = self._values(trace)
        versions = seal(values, classes, self._workspace.survey(), closed=self._code.with_names)
        writes, changed = variables_of(trace.writes), _in_role(trace, CHANGED)
        versions |= {name: Version(name, DELETED) for name, saved in writes.items() if not saved.digest}
        absent = (name for name in self._options.out or self._code.surely_binds if is_tracked(name))
        lost |= {name: "it was not among its outputs" for name in absent if name not in writes}
        versions |= {name: in_memory[name] for name in lost if name in in_memory}
        lost = {name: why for name, why in lost.items() if name not in versions and not self._is_only_used(name)}
        return Restored(versions, self._shown(trace), lost | self.unreached(changed, [*versions, *lost]))

    def unreached(self, changed: Collection[str], given: Collection[str]) -> dict[str, str]:
        """The names that now share what it changed in place, and that it did not change with it."""
        if self._options.out:
            return {}
        shared = ((other, name) for name in changed for other in sharers(name, self._scope.variable))
        return {
            other: f"it changed `{name}` without it"
            for other, name in shared
            if other not in given and not self._is_only_used(other) and not self._is_only_used(name)
        }

    def _is_only_used(self, name: str) -> bool:
        """Using a connection or a client changes it, but the one above does as well."""
        above = self._scope.variable(name)
        return bool(above and (above.saved.opaque or name in self._tools) and name not in self._code.binds)

    def _put_classes_in_place(self, trace: Trace) -> list[Version]:
        classes = list(filter(None, map(self._scope.variable, _in_role(trace, CLASS))))
        for each in classes:
            self._workspace.namespace.put(each.name, self._load(each))
        return classes

    def _values(self, trace: Trace) -> tuple[dict[str, Any], dict[str, str]]:
        values, lost = {}, {}
        for name, version in variables_of(versions_of(trace, lambda name: None)).items():
            try:
                if version.digest:
                    values[name] = version.load(self._engine.journal.blob, self._workspace.namespace.values)
            except Lost as missing:
                cause = missing.__cause__
                lost[name] = f"it cannot be loaded: {cause!r}" if cause else "it could not be kept"
        return values, lost

    def _shown(self, trace: Trace) -> list[Output]:
        try:
            shown = self._engine.journal.blob(trace.shown) if isinstance(trace.shown, str) else trace.shown
        except OSError:
            return []
        return pickle.loads(shown) if shown else []

    def foreseen(self) -> list[str]:
        """The names that a whole run of the body may write."""
        inputs = ((name, self._scope.variable(name)) for name in sorted(self._code.shape.changes))
        changed = (name for name, each in inputs if each and not (each.saved.frozen or each.saved.opaque))
        bound = (name for name in self._code.binds if name not in self._code.with_names)
        return list(dict.fromkeys(filter(is_tracked, self._options.out or (*bound, *changed))))

    def completed(self, trace: Trace, supplied: Mapping[str, str], works_out: bool) -> Record:
        """With what the user supplies. With `works_out`, also with what follows from the inputs alone."""
        inputs = self._scope.gather_node()[0]
        names_in_sight = dict(self._workspace.namespace.values)
        for name, version in inputs.items():
            with suppress(Lost):
                names_in_sight |= {name: self._load(version)} if version and version.digest else {}
        classes = self._put_classes_in_place(trace)
        names_in_sight |= (kept := self._values(trace)[0])
        values: dict[str, Any] = {}
        for statement, names in self._foregone(inputs) if works_out else ():
            wanted = [name for name in names if name in self.foreseen() and name not in kept]
            try:
                exec(compile(ast.Module([statement] if wanted else [], []), "<effect>", "exec"), names_in_sight)
                values |= {name: names_in_sight[name] for name in wanted}
            except Exception as error:
                fall_back("an output is left for the user to supply", error, is_ours=False)
        for name, text in supplied.items():
            try:
                values[name] = eval(text, names_in_sight)
            except Exception as error:
                raise BadExpression(f"{name}={text} failed with {type(error).__name__}: {error}") from None
        credentials.in_items(values.items())
        near = [*classes, *filter(None, map(self._scope.variable, {type(each).__name__ for each in values.values()}))]
        return self._with_values(_without_holders(trace, values), values, near)

    def _foregone(self, inputs: Mapping[str, Version | None]) -> list[tuple[ast.stmt, list[str]]]:
        """Imports, and assignments with no call that take only inputs which cannot change. Each with its names."""
        statements = self._code.tree.body
        constant = {name for name, each in inputs.items() if each and each.saved.frozen and not each.saved.modules}
        constant.difference_update(self._code.binds, self._scope.cell.references.stores)
        found: list[tuple[ast.stmt, list[str]]] = []
        for statement in statements:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                found.append((statement, [each.asname or each.name.partition(".")[0] for each in statement.names]))
            elif isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                target, *others = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
                acts = any(isinstance(node, EXPRESSIONS_THAT_ACT) for node in ast.walk(statement.value))
                if isinstance(target, ast.Name) and not (others or acts) and names_in(statement.value) <= constant:
                    if not any(target.id in names_in(other) for other in statements if other is not statement):
                        found.append((statement, [target.id]))
        return found


def _without_holders(trace: Trace, replaced: Collection[str]) -> Trace:
    """What holds a part of a value that is replaced can no longer be loaded."""
    writes, gone = {}, set(replaced)
    for key, saved in trace.writes.items():
        if not gone.isdisjoint(link for link, _ in saved.links):
            saved = erasure.withheld(saved)
            gone.add(key.name)
        writes[key] = saved
    return trace._replace(writes=writes)
