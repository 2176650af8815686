"""IPython's input transformation, skipped where it could change nothing."""

import re
from typing import Any

from nbgraph.syntax.code import Transform

ASSIGNMENT = re.compile(r"\w+ = ")
SPECIAL = re.compile(r"(?m)^\s*(?:[%!?/,;]|>>>|\.\.\.|In \[)|=\s*[%!]|\?|\A\s*?^[ \t]+\S|\r")


def transformer(shell: Any) -> Transform:
    if shell is None:
        return lambda source: source + "\n"
    manager = shell.input_transformer_manager
    real = type(shell).transform_cell

    def transform(source: str) -> str:
        is_stock = not shell.input_transformers_post and _count(manager) == stock
        # A single line may be a magic without its `%`, unless it is an assignment.
        if is_stock and not SPECIAL.search(source) and ("\n" in source.strip() or ASSIGNMENT.match(source)):
            return source + "\n"
        return real(shell, source)  # type: ignore[no-any-return]

    stock = _count(type(manager)())
    return transform


def _count(manager: Any) -> int:
    return len(manager.cleanup_transforms) + len(manager.line_transforms) + len(manager.token_transformers)
