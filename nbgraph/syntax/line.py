"""The `%%node` line, and the comment `#| node:` that means the same."""

import ast
import math
import re

from nbgraph.errors import BadOption
from nbgraph.syntax.flags import Flag, duration, one_of, read_flags, split, whole
from nbgraph.syntax.options import Options

COMMENT = r"# ?\| *node *:"
HEADER = re.compile(rf"\A\ufeff?((?:[ \t]*(?:#.*)?\r?\n)*?)[ \t]*(?:%%node(?=\s|\Z)|{COMMENT})(.*)\n?")
WRAPPER = re.compile(r"\A\s*%%(?:time|timeit|capture|prun)\b.*\n")
"""A cell magic whose body is Python. Without nbgraph it has to come first, so the comment may follow it."""
NAME = re.compile(r"\w[\w.-]*")


def _variable(word: str) -> str:
    if not word.isidentifier():
        raise ValueError("variable names")
    return word


def _expression(word: str) -> str:
    try:
        ast.parse(word.strip(), mode="eval")
    except SyntaxError:
        raise ValueError("a Python expression in quotes") from None
    return word.strip()


def split_each(word: str) -> tuple[str, str]:
    """The target and the iterable of `X in EXPR`."""
    try:
        (loop,) = ast.parse(f"for {word}: pass").body
    except (SyntaxError, ValueError):
        raise ValueError('"X in EXPR", in quotes') from None
    assert isinstance(loop, ast.For)
    return ast.unparse(loop.target), ast.unparse(loop.iter)


def _merge(word: str) -> tuple[str, str]:
    name, _, how = word.partition("=")
    if not (name.isidentifier() and all(part.isidentifier() for part in how.split("."))):
        raise ValueError("NAME=HOW, where HOW is list, first, last, dict or a function's name")
    return name, how


PLACE = Flag("one", one_of("main", "thread", "process", "dask"))
FLAGS = {
    "--deps": Flag("many"),
    "--after": Flag("many"),
    "--out": Flag("many", _variable),
    "--typed": Flag(),
    "--reads": Flag("many", commas=False),
    "--writes": Flag("many", commas=False),
    "--always": Flag(),
    "--keep": Flag("optional", duration, alone=math.inf),
    "--no-store": Flag(),
    "--manual": Flag(),
    "--was": Flag("many"),
    "--retry": Flag("one", whole(0)),
    "--backoff": Flag("one", duration),
    "--retry-on": Flag("many"),
    "--timeout": Flag("one", lambda word: word if word == "auto" else duration(word)),
    "--on-error": Flag("one", one_of("stop", "continue", "skip")),
    "--on": PLACE,
    "--uses": Flag("many"),
    "--when": Flag("one", _expression),
    "--merge": Flag("many", _merge),
    "--each": Flag("one", lambda word: " in ".join(split_each(word))),
    "--until": Flag("one", _expression),
    "--max-steps": Flag("one", whole(1)),
    "--budget": Flag("one", _expression),
    "--effect": Flag(),
    "--key": Flag("one", _expression),
    "--approve": Flag("optional", duration, alone=86400.0),
}
CLASHES = [
    ("always", "keep"),
    ("each", "until"),
    ("effect", "always"),
    ("effect", "keep"),
    ("effect", "no_store"),
    ("effect", "until"),
]
NEEDS = {
    "max_steps": "until",
    "budget": "until",
    "key": "effect",
    "merge": "deps",
    "retry_on": "retry",
    "backoff": "retry",
}


def split_cell(source: str) -> tuple[str, str, str] | None:
    """All above the body, the words after `%%node`, and the body, if this is a node's cell."""
    if match := HEADER.match(source):
        return match[0], match[2].strip(), source[match.end() :]
    if (wrapper := WRAPPER.match(source)) and (match := HEADER.match(rest := source[wrapper.end() :])):
        return "", match[2].strip(), f"{wrapper[0]}{match[1]}#\n{rest[match.end() :]}"
    return None


def given_name(source: str) -> str | None:
    """Of the node that this cell is, if it is one and has a name."""
    name = (parts := split_cell(source)) and NAME.match(parts[1])
    return name[0] if name else None


def parse_line(line: str) -> Options:
    names, given = read_flags(split(line), FLAGS)
    node = f"Node `{names[0]}`" if names else "This node"
    if len(names) > 1:
        raise BadOption(f"{node} has a stray word, `{names[1]}`. Quote an expression; list deps after --deps.")
    if names and not NAME.fullmatch(names[0]):
        raise BadOption(f"`{names[0]}` cannot name a node. Use letters, digits, `_`, `-` and `.`.")
    if len(given) > 1 or "deps" not in given:
        for first, second in CLASHES:
            if first in given and second in given:
                raise BadOption(f"{node} cannot have both {_flag(first)} and {_flag(second)}. Drop one.")
        for field, needed in NEEDS.items():
            if field in given and needed not in given:
                raise BadOption(f"{node} has {_flag(field)}, which needs {_flag(needed)}.")
        for field in ("timeout", "approve"):
            if given.get(field) == 0:
                raise BadOption(f"{node} needs a {_flag(field)} of more than zero.")
    return Options(names[0] if names else None, **given)


def _flag(field: str) -> str:
    return "--" + field.replace("_", "-")
