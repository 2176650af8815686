"""Hooking nbgraph into a shell, and out of it again."""

import atexit
import re
from collections.abc import Coroutine
from typing import Any

from IPython.core.magic import no_var_expand

from nbgraph.ipython import completion, tracebacks
from nbgraph.ipython.hooks import Hooks
from nbgraph.ipython.idle import IdleWatch
from nbgraph.ipython.lab import Lab
from nbgraph.ipython.magics import Magics
from nbgraph.ipython.placement import CellScreen
from nbgraph.ipython.saved_order import SavedOrder
from nbgraph.ipython.sliders import Sliders
from nbgraph.ipython.whereabouts import Whereabouts
from nbgraph.session import NBGraph, Patches, Session, complete, watch_prompt
from nbgraph.syntax import control

AWAITS = re.compile(r"\b(?:await|async)\b")


class Extension:
    """The shell's `nbgraph` attribute, which rewritten cells call."""

    def __init__(self, shell: Any) -> None:
        self._shell, self._patches = shell, Patches()
        self._settings = NBGraph(parent=shell)
        screen = CellScreen(shell, lambda: self._lab)
        saved, has_kernel = SavedOrder(shell), hasattr(shell, "kernel")
        self.session = session = Session(shell, self._settings, screen, saved.path, is_terminal=not has_kernel)
        self._magics = Magics(session, screen, has_kernel)
        self._hooks = Hooks(shell, session, screen, Whereabouts(session, saved), lambda: self._lab.connected)
        self._idle = IdleWatch(shell, session, self._hooks)
        self._sliders = Sliders(shell, session, self._magics, self._hooks)
        self._may_await = False
        self._real_transform = shell.transform_cell
        self._patches.replace(shell, "transform_cell", self._transform)
        self._patches.replace(shell, "nbgraph", self)
        self._real_is_async = shell.should_run_async
        self._patches.replace(shell, "should_run_async", self._is_async)
        tracebacks.install(shell, self._patches)
        if kernel := getattr(shell, "kernel", None):
            # ipykernel puts these in the place of `input` and `getpass` for each cell.
            watch_prompt(self._patches, kernel, "raw_input", is_secret=False)
            watch_prompt(self._patches, kernel, "getpass", is_secret=True)
        shell.configurables.append(self._settings)
        shell.register_magic_function(
            no_var_expand(lambda line, cell: self.node(f"%%node {line}\n{cell}")), "cell", "node"
        )
        shell.register_magic_function(no_var_expand(lambda line: self.graph(line)), "line", "graph")
        self._patches.on_undo(completion.install(shell, lambda: [node.name for node in session.nodes()]))
        self._lab: Lab = Lab(shell, session)
        atexit.register(self.close)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._lab.close()
        self._idle.close()
        self._hooks.close()
        self._patches.undo()
        self._shell.configurables.remove(self._settings)
        self._shell.magics_manager.magics["cell"].pop("node", None)
        self._shell.magics_manager.magics["line"].pop("graph", None)
        self.session.close()

    def _transform(self, text: str) -> str:
        """A magic cannot await, and must be a cell's first line. A call of ours has neither limit."""
        if control.is_node(text, self._settings.all_cells and self._hooks.is_users_cell()):
            self._may_await |= AWAITS.search(text) is not None
            call, argument = "node", text
        elif match := control.ONLY_GRAPH.fullmatch(text):
            call, argument = "graph", match[1] or ""
        else:
            return self._real_transform(text)  # type: ignore[no-any-return]
        if self._may_await and self._shell.autoawait and hasattr(self._shell, "kernel") and self._hooks.is_users_cell():
            return f"await get_ipython().nbgraph.await_{call}({argument!r})\n"
        return f"get_ipython().nbgraph.{call}({argument!r})\n"

    def _is_async(self, raw_cell: str, **known: Any) -> bool:
        """IPython would compile our one-line call to find out."""
        is_ours = (known.get("transformed_cell") or "").startswith("get_ipython().nbgraph.")
        return not is_ours and self._real_is_async(raw_cell, **known)

    def node(self, text: str) -> None:
        complete(self._magics.node(text, self._hooks.node_cell_id(), can_await=False))

    def graph(self, line: str) -> Any:
        return complete(self._magics.graph(line, can_await=False))

    def await_node(self, text: str) -> Coroutine[Any, Any, None]:
        return self._magics.node(text, self._hooks.node_cell_id(), can_await=True)

    def await_graph(self, line: str) -> Coroutine[Any, Any, Any]:
        return self._magics.graph(line, can_await=True)


def load(shell: Any) -> None:
    if "nbgraph" not in vars(shell):
        Extension(shell)


def unload(shell: Any) -> None:
    if extension := vars(shell).get("nbgraph"):
        extension.close()
