"""Reading the pickles of format 1, which name the modules that their constructors then stood in."""

import ast
import dis
import importlib
import types
from collections.abc import Iterator
from importlib.util import MAGIC_NUMBER
from typing import Any

from nbgraph.values import rebuild
from nbgraph.values.constructors import ENTRY_POINT

PREFIXES = {
    "nbgraph.values.rebuild": "python",
    "nbgraph.values.libraries.arrays": "numpy",
    "nbgraph.values.libraries.columns": "polars",
    "nbgraph.values.libraries.figures": "matplotlib",
    "nbgraph.values.libraries.frames": "pandas",
    "nbgraph.values.libraries.pillow": "PIL",
    "nbgraph.values.libraries.tensors": "torch",
}
BYTECODE_STARTS = 26
"""In marshalled code, after a tag and five counts, and the bytecode's own tag and length."""


def find_constructor(module: str, name: str) -> Any:
    """None for a global that is not nbgraph's."""
    if module not in PREFIXES:
        return None
    if (PREFIXES[module], name) == ("python", "code"):
        return _code
    return getattr(importlib.import_module(ENTRY_POINT), f"{PREFIXES[module]}_{name}")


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
