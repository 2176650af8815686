"""Handlers for plans and datasets that read their files later. They look the same after a file has changed."""

from typing import Any

from nbgraph.values.walk import Walk


def reduce_lazy(plan: Any, walk: Walk) -> Any:
    walk.lazy = True
    walk.hides_reads.add(type(plan).__module__)
    return reduce_expression(plan, walk)


def reduce_expression(expression: Any, walk: Walk) -> Any:
    """Native code pickles a Python function by itself, together with the globals that it has at the time."""
    reduction = walk.standard(expression)
    has_function = any(isinstance(part, bytes) and b"cloudpickle" in part for part in reduction)
    return walk.give_up(expression) if has_function else reduction
