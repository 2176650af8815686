"""Guesses from the words in code that has not run. Python's own are here, and each library adds its own."""

import ast
import re

from nbgraph.library import libraries
from nbgraph.syntax.code import Code
from nbgraph.syntax.references import References

SETS_STATE = frozenset({".chdir", "sys.path"})
MAY_SET_STATE = frozenset({".putenv", ".filterwarnings", ".simplefilter"})
WORKS = re.compile(
    r"(partial_)?fit|train|optimi[sz]e|minimi[sz]e|solve|cross_val|predict|evaluate|apply|agg|map|sample$"
)
"""Calls that are often slow."""
STOPWATCHES = ("time", "perf_counter", "monotonic", "process_time")
CLOCKS = frozenset({"default_timer", *STOPWATCHES, *(f"{name}_ns" for name in STOPWATCHES)})
SHOWS = frozenset({"print", "display", "len", "type"})
COMPUTES = frozenset(
    {"abs", "dict", "float", "int", "list", "max", "min", "range", "round", "set", "sorted", "str", "sum", "tuple"}
)


def sets_state(references: References) -> bool:
    """Whether it visibly changes something that a process has only one of."""
    mentions = references.mentions
    return not (mentions.isdisjoint(SETS_STATE) and mentions.isdisjoint(libraries.words.sets_state))


def may_set_state(references: References) -> bool:
    mentions = references.mentions
    is_innocent = mentions.isdisjoint(MAY_SET_STATE) and mentions.isdisjoint(libraries.words.may_set_state)
    return not is_innocent or sets_state(references)


def draws(references: References) -> bool:
    """From a global random generator."""
    return not references.mentions.isdisjoint(libraries.words.draws)


def plots(references: References) -> bool:
    return not references.mentions.isdisjoint(libraries.words.plots)


def reads_a_clock(references: References) -> bool:
    said = references.mentions
    if "time" in said and not any(each.startswith("time.") for each in said):
        return True
    return any(f"time.{name}" in said or (name != "time" and {name, f".{name}"} & said) for name in CLOCKS)


def called_name(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", getattr(call.func, "id", "")))


def only_computes(call: ast.Call) -> bool:
    """Whether, given plain data, it changes none of it and returns plain data."""
    name = called_name(call)
    return name in SHOWS or name in COMPUTES or name in libraries.words.computes


def only_shows(code: Code) -> bool:
    """True only for a cell that surely changes nothing."""
    nodes = list(ast.walk(code.tree))
    called = {called_name(node) for node in nodes if isinstance(node, ast.Call)}
    return (
        code.shape.only_looks
        and called <= SHOWS | libraries.words.shows
        and not any(isinstance(node, ast.comprehension | ast.Starred | ast.NamedExpr) for node in nodes)
    )
