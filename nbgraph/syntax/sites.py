"""The places in a body that may turn out to be slow steps, and the body with a question put before each.

The questions are calls beside the user's code and never around it, so its frames stay those of a plain cell:

    x = f(y)        x = STEPS.value() if STEPS.restores(0) else STEPS.keep(0, f(y))

    with c: ...     if not STEPS.restores(1):
                        with STEPS.running:
                            with c: ...
                            STEPS.keep(1)

A loop stands twice: with questions for as long as its turns are slow, and then as it was written.
"""

import ast
import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from nbgraph.process import process
from nbgraph.syntax.code import Code, digest_of_tree
from nbgraph.syntax.flow import RUNS_PYTHON
from nbgraph.syntax.idioms import CLOCKS, WORKS, called_name, only_computes
from nbgraph.syntax.paths import SCOPES, Uses, in_scope

STEPS = "__nbgraph__"
"""The builtin that answers."""
DEEPEST = 4
"""Loops and `with` blocks inside more are left as they are, since Python limits how deep blocks may nest."""
QUICK_CALLS = frozenset({"print", "len", "range", "enumerate", "zip", "type", "isinstance", "open", *CLOCKS})
COLLECTS = frozenset({"append", "appendleft", "extend", "add", "insert", "update", "setdefault", "write", "print"})
"""Calls that only put their arguments somewhere. The arguments are the steps, and the call runs again."""
MAGIC_CALLS = ("run_cell_magic", "run_line_magic")
CLOCK_MENTIONS = CLOCKS | {f".{name}" for name in CLOCKS}
WORKING = (ast.Call, ast.comprehension)
MAY_REFER = re.compile(r"[.\s@~]")
"""Found in any text that is a file's name, a query or a formula."""
OPERATORS = (ast.BinOp, ast.Attribute, ast.Subscript)
LOAD = ast.Load()


@dataclass(eq=False)
class Site:
    kind: Literal["value", "block", "turn"]
    nodes: Sequence[Any]
    """What runs: an expression, a loop or a `with`, or a loop's body."""
    identity: Sequence[Any]
    line: int
    above: Sequence[ast.stmt]
    """The body's statements, down to the one that it stands in."""
    contexts: tuple[ast.withitem, ...]
    loops: tuple[ast.stmt, ...]
    """Those that it stands in, outermost first."""
    names: Sequence[str] | None = None
    """For an expression with no text that may refer to anything: all the names in it."""
    called: Sequence[str] = ()
    """For an expression: the name of each call, and an empty one for a comprehension."""

    @cached_property
    def digest(self) -> str:
        return digest_of_tree([self.kind, *self.identity, *self.contexts])

    @cached_property
    def code(self) -> Code:
        return Code.of([ast.Expr(each) if isinstance(each, ast.expr) else each for each in self.nodes])

    @cached_property
    def context_names(self) -> set[str]:
        return {node.id for each in self.contexts for node in ast.walk(each.context_expr) if type(node) is ast.Name}

    @cached_property
    def loop_names(self) -> set[str]:
        """Those that the loops around it assign."""
        return Uses(self.loops[:1]).stored

    @property
    def targets(self) -> set[str]:
        """Those that take each item, if it is a loop."""
        return Uses([self.nodes[0].target]).stored if isinstance(self.nodes[0], ast.For) else set()

    @cached_property
    def uses(self) -> Uses:
        return Uses(self.nodes)

    @property
    def label(self) -> str:
        """As in `fit restored`."""
        if self.kind != "value":
            return "`with` block" if isinstance(self.nodes[0], ast.With) and self.kind == "block" else "loop"
        calls = [node for node in ast.walk(self.nodes[0]) if isinstance(node, ast.Call) and called_name(node)]
        # In `np.mean(simulate(n)).round()`, the work is hardly in the calls that only compute or are handed nothing.
        calls.sort(
            key=lambda call: (not WORKS.match(called_name(call)), only_computes(call), not (call.args or call.keywords))
        )
        return called_name(calls[0]) if calls else f"line {self.line}"


class QuickCalls(set[str]):
    """Calls such as `gc.collect()`, on a module and with no arguments, that have taken next to no time."""


quick_calls = process.one(QuickCalls)


def bare_call(statement: Any) -> str | None:
    call = statement.value if type(statement) is ast.Expr else None
    if type(call) is not ast.Call or call.args or call.keywords or type(called := call.func) is not ast.Attribute:
        return None
    return f"{called.value.id}.{called.attr}" if type(called.value) is ast.Name else None


def may_have_sites(code: Code, has_objects: bool) -> bool:
    """Quick, and false for a body that only does arithmetic on numbers and makes calls that are known to be quick."""
    if has_objects or len(code.binds) > 1:
        return True
    for statement in code.tree.body:
        if type(statement) is ast.Assign:
            if not _is_arithmetic(statement.value):
                return True
        elif bare_call(statement) not in quick_calls:
            return True
    return False


def _is_arithmetic(node: Any) -> bool:
    if type(node) is ast.BinOp:
        return type(node.op) is not ast.MatMult and _is_arithmetic(node.left) and _is_arithmetic(node.right)
    return type(node) in (ast.Name, ast.Constant)


class Place(NamedTuple):
    above: tuple[ast.stmt, ...] = ()
    contexts: tuple[ast.withitem, ...] = ()
    loops: tuple[ast.stmt, ...] = ()


class Sites:
    """`body` is the statements with the questions in them. It is the same list if there are none."""

    def __init__(self, code: Code, statements: list[ast.stmt], has_objects: bool = True) -> None:
        """Without `has_objects`, its inputs are numbers, text and modules, on which an operator is quick."""
        self._operators_count = has_objects or len(code.binds) > 1
        self.all: list[Site] = []
        self.timed: dict[str, list[ast.stmt]] = {}
        """The same for the code under each `%time`, by its digest."""
        self.compiled: Any = None
        mentions = code.references.mentions
        self._reads_clocks = not mentions.isdisjoint(CLOCK_MENTIONS)
        self._may_be_timed = all(name == "time" or name not in RUNS_PYTHON for name, _ in code.magics)
        self._offset = 0
        body = self._top_level(statements, Place())
        self.body = body if self.all else statements

    def _top_level(self, statements: list[ast.stmt], at: Place) -> list[ast.stmt]:
        statements = _with_shifted_clocks(statements) if self._reads_clocks else statements
        # The code under a magic stands in the place of its call.
        above = at.above if at.loops or at.contexts else at.above[:-1]
        return [
            self._statement(each, Place((*above, *statements[: index + 1]), at.contexts, at.loops))
            for index, each in enumerate(statements)
        ]

    def _each(self, statements: list[ast.stmt], at: Place) -> list[ast.stmt]:
        return [self._statement(each, at) for each in statements]

    def _statement(self, node: ast.stmt, at: Place) -> ast.stmt:
        if quick_calls and bare_call(node) in quick_calls:
            return node
        if isinstance(node, ast.Assign | ast.AugAssign | ast.AnnAssign | ast.Expr) and node.value:
            return self._simple(node, node.value, at)
        if isinstance(node, ast.Assert):
            return _with(node, test=self._value(node.test, [node.test], at))
        if len(at.loops) + len(at.contexts) >= DEEPEST:
            return node
        if isinstance(node, ast.For | ast.While):
            # It cannot stand twice if it declares a name.
            return node if any(type(each) is ast.Global for each in in_scope(node)) else self._loop(node, at)
        if isinstance(node, ast.With):
            kept = [each for each in node.items if not _is_call_of(each.context_expr, ("open",))]
            inner = _with(node, body=self._each(node.body, at._replace(contexts=(*at.contexts, *kept))))
            return self._block("block", [node], [inner], at)
        if isinstance(node, ast.If):
            test = self._value(node.test, [node.test], at)
            return _with(node, test=test, body=self._each(node.body, at), orelse=self._each(node.orelse, at))
        if isinstance(node, ast.Try):
            handlers = [_with(each, body=self._each(each.body, at)) for each in node.handlers]
            blocks = {name: self._each(getattr(node, name), at) for name in ("body", "orelse", "finalbody")}
            return _with(node, handlers=handlers, **blocks)
        return node

    def _simple(self, node: ast.stmt, value: ast.expr, at: Place) -> ast.stmt:
        if isinstance(value, ast.Call) and _is_call_of(value, MAGIC_CALLS):
            self._look_under_magic(value, at)
        elif isinstance(node, ast.Expr) and isinstance(value, ast.Call) and _is_call_of(value, COLLECTS):
            arguments = [self._value(each, [value.func, index, each], at) for index, each in enumerate(value.args)]
            if arguments != value.args or called_name(value) == "print":
                return _with(node, value=_with(value, args=arguments))
        # An array refuses to change its size while anything else holds it.
        if isinstance(node, ast.Expr) and _is_call_of(value, ("resize",)):
            return node
        asked = self._value(value, [node], at)
        return node if asked is value else _with(node, value=asked)

    def _look_under_magic(self, call: ast.Call, at: Place) -> None:
        texts = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
        if not (self._may_be_timed and texts[:1] == ["time"]):
            return
        try:
            statements = ast.parse(texts[-1]).body
        except SyntaxError:
            return
        outer, self._offset = self._offset, call.lineno - (len(texts) < 3)
        self.timed[digest_of_tree(statements)] = self._top_level(statements, at)
        self._offset = outer

    def _add(self, kind: Any, nodes: Sequence[Any], identity: Sequence[Any], at: Place, *facts: Any) -> ast.expr:
        self.all.append(Site(kind, nodes, identity, nodes[0].lineno + self._offset, *at, *facts))
        return _located(ast.Constant(len(self.all) - 1), nodes[0])

    def _value(self, node: ast.expr, identity: Sequence[Any], at: Place) -> ast.expr:
        if isinstance(node, ast.Name | ast.Constant | ast.Starred | ast.Lambda):
            return node
        if not _may_be_slow(parts := _parts_of(node), self._operators_count):
            return node
        may_refer = any(
            type(each) is ast.Constant and type(each.value) is str and MAY_REFER.search(each.value) for each in parts
        )
        names = None if may_refer else [each.id for each in parts if type(each) is ast.Name]
        called = [called_name(each) if type(each) is ast.Call else "" for each in parts if type(each) in WORKING]
        index = self._add("value", [node], identity, at, names, called)
        asked = ast.IfExp(_ask("restores", node, index), _ask("value", node), _ask("keep", node, index, node))
        return _located(asked, node)

    def _block(self, kind: Any, nodes: list[ast.stmt], body: list[ast.stmt], at: Place) -> ast.stmt:
        index, first = self._add(kind, nodes, nodes, at), nodes[0]
        kept = _located(ast.Expr(_ask("keep", first, index)), first)
        running = _located(ast.With([ast.withitem(_attribute("running", first))], [*body, kept]), first)
        runs = _located(ast.UnaryOp(ast.Not(), _ask("restores", first, index)), first)
        return _located(ast.If(runs, [running], []), first)

    def _loop(self, node: ast.For | ast.While, at: Place) -> ast.stmt:
        inside = at._replace(loops=(*at.loops, node))
        body, orelse = self._each(node.body, inside), self._each(node.orelse, at)
        if len(node.body) > 1 or isinstance(node.body[0], ast.If | ast.Try):
            body = [self._block("turn", node.body, body, inside)]
        loop = _located(ast.Constant(id(node)), node)
        if isinstance(node, ast.For):
            rest = _with(node, iter=_ask("rest", node.iter, loop), orelse=orelse)
            turns = _ask("turns", node.iter, loop, self._value(node.iter, [node.iter], at))
            return self._block("block", [node], [_with(node, iter=turns, body=body, orelse=[rest])], at)
        test = _located(ast.BoolOp(ast.And(), [_ask("goes_on", node.test, loop), node.test]), node.test)
        plainly = _with(node, orelse=orelse)
        others = _located(ast.If(_ask("rest", node.test, loop), [plainly], orelse), node)
        return self._block("block", [node], [_with(node, test=test, body=body, orelse=[others])], at)


class _ShiftClocks(ast.NodeTransformer):
    """So that a stopwatch around a restored step shows what the step took."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, SCOPES):
            return node
        if isinstance(node, ast.Call) and _is_call_of(node, CLOCKS):
            return _with(node, func=_ask("clock", node, node.func))
        return self.generic_visit(node)


def _with_shifted_clocks(statements: list[ast.stmt]) -> list[ast.stmt]:
    """One look at a clock is for the time of day, and only several make a stopwatch."""
    if sum(_is_call_of(node, CLOCKS) for each in statements for node in in_scope(each)) < 2:
        return statements
    return [_ShiftClocks().visit(each) for each in copy.deepcopy(statements)]


def _parts_of(expression: ast.expr) -> list[Any]:
    """As `ast.walk`, in a third of the time."""
    parts: list[Any] = [expression]
    for part in parts:
        if type(part) is not ast.Name and type(part) is not ast.Constant:
            for field in part._fields:
                if type(child := getattr(part, field, None)) is list:
                    parts += [each for each in child if isinstance(each, ast.AST)]
                elif isinstance(child, ast.AST):
                    parts.append(child)
    return parts


def _is_call_of(node: ast.AST, names: Any) -> bool:
    return isinstance(node, ast.Call) and called_name(node) in names


def _may_be_slow(parts: list[Any], operators_count: bool) -> bool:
    may_be = False
    for part in parts:
        if (kind := type(part)) is ast.Call:
            if (called := called_name(part)) == "get_ipython":
                return False
            is_a_clock = called == "clock" or _is_call_of(part.func, ("clock",))
            may_be = may_be or not (called in QUICK_CALLS or is_a_clock)
            operators_count &= not is_a_clock and called not in CLOCKS
        elif kind is ast.NamedExpr:
            return False
        elif kind is ast.comprehension or kind is ast.MatMult or kind is ast.Await:
            may_be = True
    return may_be or (operators_count and type(parts[0]) in OPERATORS)


def _with[N: ast.AST](node: N, **fields: Any) -> N:
    """The tree itself stays as it is."""
    changed = ast.AST.__new__(type(node))
    changed.__dict__.update(node.__dict__, **fields)
    return changed


def _located[N: ast.AST](new: N, at: Any) -> N:
    vars(new).update(
        lineno=at.lineno, col_offset=at.col_offset, end_lineno=at.end_lineno, end_col_offset=at.end_col_offset
    )
    return new


def _attribute(name: str, at: ast.AST) -> Any:
    return _located(ast.Attribute(_located(ast.Name(STEPS, LOAD), at), name, LOAD), at)


def _ask(question: str, at: ast.AST, *arguments: ast.expr) -> Any:
    return _located(ast.Call(_attribute(question, at), list(arguments), []), at)
