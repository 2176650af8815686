"""matplotlib: a figure is an aggregate of tens of thousands of objects, and `rcParams` are one setting."""

import copy
import copyreg
import importlib
import sys
from typing import Any

from nbgraph.library import Library, Words
from nbgraph.resources.key import Setting
from nbgraph.tracing.context import current
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches, hidden
from nbgraph.values import rebuild
from nbgraph.values.constructors import constructor
from nbgraph.values.walk import Walk

library = Library(
    "matplotlib",
    *("mpl_toolkits", "matplotlib_inline", "cycler", "contourpy", "kiwisolver", "pyparsing"),
    is_understood=True,
    unfollowed=r"(un)?register\w*|addfont|switch_backend|set_loglevel|set_matplotlib_\w+|set_epoch",
    followed_holders=("RcParams",),
    words=Words(may_set_state={".rcParams", ".rc", ".use"}, plots={"plt"}, exports={"savefig"}, magics={"matplotlib"}),
    is_drawn_on=True,
    is_aggregate=lambda value: hasattr(type(value), "savefig"),
    needs_main_thread=True,
    needs_shell=True,
    own_files=r"/\.?(cache|config)/(matplotlib|fontconfig)|^/usr/share/fonts/",
    session_variables="MPL",
    environment_without_kernel={"MPLBACKEND": "module://matplotlib_inline.backend_inline"},
    format_1_module="nbgraph.values.libraries.figures",
)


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
    return (figure is not artist or hasattr(figure, "savefig")) and walk.borrows(artist, figure)


def _leave_to_pickle(piece: Any, walk: Walk) -> None:
    if type(piece).__module__.startswith("matplotlib."):
        walk.leave_to_pickle(piece)


@library.reduces("Artist")
def reduce_artist(artist: Any, walk: Walk) -> Any:
    if _is_anothers(artist, walk):
        return rebuild.unrestorable, ()  # What is stored has a link in its place.
    if not hasattr(artist, "savefig"):
        return _leave_to_pickle(artist, walk)
    maker, arguments, state, *_ = walk.standard(artist)
    state = {name: value for name, value in state.items() if name != "_restore_to_pylab"}
    return maker, arguments, (state, type(artist.canvas)), None, None, set_figure_state


@library.reduces("TransformNode", "Path", "FontProperties", "MarkerStyle", "TickHelper")
def reduce_piece(piece: Any, walk: Walk) -> Any:
    return _leave_to_pickle(piece, walk) if walk.aggregates else walk.standard(piece)


@library.reduces("FigureCanvasBase")
def reduce_canvas(canvas: Any, walk: Walk) -> Any:
    return walk.give_up(canvas)


@library.reduces("CallbackRegistry")
def reduce_callbacks(registry: Any, walk: Walk) -> Any:
    state = registry.__getstate__()
    state["_cid_gen"] = 1_000_000 + max(registry._pickled_cids, default=0)  # It takes a new number each time.
    return copyreg.__newobj__, (type(registry),), state  # type: ignore[attr-defined]


class PlotStyle(Setting):
    """`rcParams`, and the one-letter colours that seaborn redefines."""

    prefix = module = "matplotlib"
    description = "matplotlib's rcParams"
    OF_THE_SESSION = ("backend", "backend_fallback", "interactive")

    def watch(self, module: Any, patches: Patches) -> None:
        self.default = {}
        self._params = module.rcParams
        self._colours = module.colors.get_named_colors_mapping()
        self._base = copy.deepcopy(dict(dict.items(module.rcParamsOrig)) | self._letters())
        self._last: tuple[dict[str, Any], dict[str, Any]] = {}, {}
        self._traps = {name: self._trap(vars(module.RcParams)[name]) for name in ("__getitem__", "__setitem__")}
        self._armed, self._is_armed = Patches(), False
        patches.on_undo(self._disarm)
        self.arm()

    def arm(self) -> None:
        """Report the next use, and then get out of the way: drawing a figure makes thousands."""
        if not self._is_armed:
            self._is_armed = True
            for name, trap in self._traps.items():
                self._armed.replace(type(self._params), name, trap)

    def _trap(self, original: Any) -> Any:
        def trap(*args: Any) -> Any:
            if seen := current():
                seen.state.add(self.key())
                self._disarm()
            return original(*args)

        return hidden(trap)

    def _disarm(self) -> None:
        self._is_armed = False
        self._armed.undo()

    def _letters(self) -> dict[str, Any]:
        return {letter: self._colours[letter] for letter in "bgrcmyk"}

    def get(self, name: str) -> dict[str, Any]:
        now = dict(dict.items(self._params)) | self._letters()
        if not _equal(now, self._last[0]):
            changed = {key: value for key, value in now.items() if not _equal(value, self._base.get(key))}
            self._last = copy.deepcopy((now, {k: v for k, v in changed.items() if k not in self.OF_THE_SESSION}))
        return self._last[1]

    def put(self, name: str, value: dict[str, Any]) -> None:
        importlib.import_module("matplotlib")
        for key, setting in ({key: self._base[key] for key in self.get(name)} | value).items():
            if len(key) == 1:
                self._colours[key] = setting
            else:
                dict.__setitem__(self._params, key, copy.deepcopy(setting))


def _equal(first: Any, second: Any) -> bool:
    try:
        return bool(first == second)
    except ValueError:
        return repr(first) == repr(second)  # It holds an array.


def _leaves_a_figure_open(seen: Observation) -> bool:
    """Without the inline backend, the next cell's `plt` calls draw on it."""
    return PlotStyle.key() in seen.state and _has_open_figure()


def _has_open_figure() -> bool:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return bool(helpers and helpers.Gcf.figs)


def _flush_figures(shell: Any) -> None:
    """Show the cell's figures now, as the inline backend would once the cell has ended."""
    inline = sys.modules.get("matplotlib_inline.backend_inline")
    if inline and inline.flush_figures in shell.events.callbacks["post_execute"]:
        inline.flush_figures()


library.leaves_setup, library.is_midway, library.flush_output = _leaves_a_figure_open, _has_open_figure, _flush_figures
