"""matplotlib: a figure has tens of thousands of objects, so only one of the values that hold it goes through it."""

import copyreg
import sys
from typing import Any

from nbgraph.values import rebuild
from nbgraph.values.constructors import constructor
from nbgraph.values.walk import Walk, handles


@constructor("matplotlib_set_figure_state")
def set_figure_state(figure: Any, state: tuple[dict[str, Any], type]) -> None:
    figure.__setstate__(dict(state[0]))
    if state[1].__name__ == "FigureCanvasAgg":
        state[1](figure)
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        # IPython shows a figure as an image only once the backend has been started.
        pyplot._get_backend_mod()


def _is_anothers(artist: Any, walk: Walk) -> bool:
    figure = artist
    while (outer := vars(figure).get("_parent_figure") or vars(figure).get("figure")) not in (None, figure):
        figure = outer
    if (figure is artist and not hasattr(figure, "savefig")) or id(figure) in walk.figures:
        return False
    if walk.borrows_all or (walk.may_borrow and id(figure) in walk.survey.figures):
        walk.borrowed_figures.add(id(figure))
        walk.borrowed_artists.add(id(artist))
        return True
    walk.figures.add(id(figure))
    return False


@handles("matplotlib.Artist")
def reduce_artist(artist: Any, walk: Walk) -> Any:
    if _is_anothers(artist, walk):
        return rebuild.unrestorable, ()  # What is stored has a link in its place.
    if not hasattr(artist, "savefig"):
        return walk.leave_to_pickle(artist)
    maker, arguments, state, *_ = walk.standard(artist)
    state = {name: value for name, value in state.items() if name != "_restore_to_pylab"}
    return maker, arguments, (state, type(artist.canvas)), None, None, set_figure_state


@handles(*(f"matplotlib.{name}" for name in ("TransformNode", "Path", "FontProperties", "MarkerStyle", "TickHelper")))
def reduce_piece(piece: Any, walk: Walk) -> Any:
    return walk.leave_to_pickle(piece) if walk.figures else walk.standard(piece)


@handles("matplotlib.FigureCanvasBase")
def reduce_canvas(canvas: Any, walk: Walk) -> Any:
    return walk.give_up(canvas)


@handles("matplotlib.CallbackRegistry")
def reduce_callbacks(registry: Any, walk: Walk) -> Any:
    state = registry.__getstate__()
    state["_cid_gen"] = 1_000_000 + max(registry._pickled_cids, default=0)  # It takes a new number each time.
    return copyreg.__newobj__, (type(registry),), state  # type: ignore[attr-defined]
