"""matplotlib: a figure is stored apart from pyplot, and pickling it does not change it."""

import sys
from typing import Any

from nbgraph.values.walk import Walk, handles


def set_figure_state(figure: Any, state: tuple[dict[str, Any], type]) -> None:
    figure.__setstate__(dict(state[0]))
    if state[1].__name__ == "FigureCanvasAgg":
        state[1](figure)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        # IPython shows a figure as an image only once the backend has been started.
        pyplot._get_backend_mod()


@handles("matplotlib.Figure")
def reduce_figure(figure: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(figure)
    state = {name: value for name, value in state.items() if name != "_restore_to_pylab"}
    return maker, arguments, (state, type(figure.canvas)), None, None, set_figure_state


@handles("matplotlib.FigureCanvasBase")
def reduce_canvas(canvas: Any, walk: Walk) -> Any:
    return walk.give_up(canvas)


@handles("matplotlib.CallbackRegistry")
def reduce_callbacks(registry: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(registry)
    # Its own `__getstate__` takes a new number each time.
    return maker, arguments, {**state, "_cid_gen": 1_000_000 + max(registry._pickled_cids, default=0)}


@handles("matplotlib.TransformNode")
def reduce_transform(transform: Any, walk: Walk) -> Any:
    maker, arguments, state, *_ = walk.standard(transform)
    # Parents are keyed by their address, and come and go as garbage is collected.
    parents = [parent for parent in state["_parents"].values() if parent is not None]
    return maker, arguments, {**state, "_parents": dict(enumerate(parents))}
