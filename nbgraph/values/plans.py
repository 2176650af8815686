"""Handlers for plans and datasets that read their files later. They look the same after a file has changed."""

import re
from typing import Any

from nbgraph.values.connections import Watch
from nbgraph.values.walk import Walk

REMOTE = re.compile(rb"(s3a?|gc?s|az|abfss?|adl|hf|https?)://")


def reduce_lazy(plan: Any, walk: Walk) -> Any:
    walk.lazy = True
    walk.hides_reads.add(type(plan).__module__)
    reduction = reduce_expression(plan, walk)
    is_remote = any(isinstance(part, bytes) and REMOTE.search(part) for part in reduction)
    return reduce_remote(plan, walk) if is_remote else reduction


def reduce_remote(plan: Any, walk: Walk) -> Any:
    """Each use of it reads what cannot be checked, and leaves it as it is."""
    return walk.give_up(plan, watch=Watch.unless(None, ""))


def reduce_expression(expression: Any, walk: Walk) -> Any:
    """Native code pickles a Python function by itself, together with the globals that it has at the time."""
    reduction = walk.standard(expression)
    has_function = any(isinstance(part, bytes) and b"cloudpickle" in part for part in reduction)
    return walk.give_up(expression) if has_function else reduction
