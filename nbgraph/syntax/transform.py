"""IPython's input transformation, skipped where it could change nothing."""

import re
from typing import Any

from nbgraph.syntax.code import Transform

SPECIAL = re.compile(r"(?m)^\s*(?:[%!?/,;]|>>>|\.\.\.|In \[)|=\s*[%!]|\?|\A\s*?^[ \t]+\S|\r")


def transformer(shell: Any) -> Transform:
    if shell is None:
        return lambda source: source + "\n"
    manager = shell.input_transformer_manager
    real = type(shell).transform_cell

    def transform(source: str) -> str:
        steps = (*manager.cleanup_transforms, *manager.line_transforms, *manager.token_transformers)
        is_stock = not shell.input_transformers_post and len(steps) == stock
        # A single line may be a magic without its `%`, unless it is an assignment.
        if is_stock and not SPECIAL.search(source) and ("\n" in source.strip() or re.match(r"\w+ = ", source)):
            return source + "\n"
        return real(shell, source)  # type: ignore[no-any-return]

    fresh = type(manager)()
    stock = len((*fresh.cleanup_transforms, *fresh.line_transforms, *fresh.token_transformers))
    return transform
