"""tqdm: a bar that has finished is spent."""

from typing import Any

from nbgraph.values.handles import spent
from nbgraph.values.walk import Walk, handles


@handles("tqdm.tqdm")
def reduce_bar(bar: Any, walk: Walk) -> Any:
    if not bar.disable:
        return walk.give_up(bar)
    maker, (text, facts) = spent(bar)
    return maker, (text, facts | {"n": bar.n, "total": bar.total})
