"""Reading the pickles of format 1, which name the modules that their constructors then stood in."""

import ast
import dis
import types
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER
from typing import Any

from nbgraph.library import libraries
from nbgraph.values import rebuild
from nbgraph.values.constructors import constructors

PYTHONS_OWN = "nbgraph.values.rebuild"
BYTECODE_STARTS = 26
"""In marshalled code, after a tag and five counts, and the bytecode's own tag and length."""


def find_constructor(module: str, name: str) -> Any:
    """None for a global that is not nbgraph's."""
    if (module, name) == (PYTHONS_OWN, "code"):
        return _code
    prefixes = {each.format_1_module: each.name for each in libraries.all} | {PYTHONS_OWN: "python"}
    return constructors[f"{prefixes[module]}_{name}"] if module in prefixes else None


def _code(marshalled: bytes, source: str) -> types.CodeType:
    """It does not say which Python compiled it, and another's bytecode would crash this one."""
    bytecode = marshalled[BYTECODE_STARTS:]
    if source:
        cell = compile(source, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        is_ours = any(bytecode.startswith(each.co_code) for each in _nested(cell))
    else:
        is_ours = dis.opmap["RESUME"] in bytecode[:16:2]
    return rebuild.code(marshalled, source, MAGIC_NUMBER if is_ours else b"")


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)
