"""What both widgets share: following a notebook, and leaving a still picture for when the kernel is gone."""

import uuid
from collections.abc import Collection
from typing import Any
from urllib.parse import quote

import traitlets
from anywidget import AnyWidget
from IPython.display import display, update_display

from nbgraph.process import process
from nbgraph.session import Controls, Picture
from nbgraph.views.faces import LOOKS
from nbgraph.views.layout import lay_out
from nbgraph.views.outline import Outline, outline_of
from nbgraph.views.pacing import Paced, current_kernel, kernel_id
from nbgraph.views.svg import shapes, still
from nbgraph.views.tree import tree


class WidgetsByCell(dict[tuple[type, str], "NotebookWidget"]):
    """The latest of each class that a cell has shown."""


class NotebookWidget(AnyWidget):
    scene = traitlets.Dict().tag(sync=True)
    """The drawing without its states. It is sent again only when the outline changes."""
    icons = traitlets.Dict({name: look.icon for name, look in LOOKS.items()}).tag(sync=True)
    still_id = traitlets.Unicode().tag(sync=True)
    kernel = traitlets.Unicode().tag(sync=True)

    def __init__(self, controls: Controls) -> None:
        super().__init__(still_id=f"nbg-{uuid.uuid4().hex[:12]}", kernel=kernel_id())
        self.controls = controls
        self._drawn = Picture()
        self._outline: Outline | None = None
        self._last_still: dict[str, str] | None = None
        self._redraw = Paced(self._refresh_all, main_thread=True)
        self.refresh()
        self._unsubscribe = controls.subscribe(self._hear)

    def refresh(self) -> None:
        """Look at the whole notebook again, and `draw` it."""
        raise NotImplementedError

    def during_run(self, names: Collection[str]) -> None:
        """These nodes changed, and the notebook is not at rest."""

    def draw(self, picture: Picture) -> None:
        self._drawn = picture
        if (outline := outline_of(picture)) != self._outline:
            self._outline, layout = outline, lay_out(outline)
            self.scene = {
                "svg": shapes(outline, {}),
                "names": [card.name for card in outline.cards],
                "width": round(layout.width),
                "height": round(layout.height),
            }

    def close(self) -> None:
        if hasattr(self, "_unsubscribe"):
            self._unsubscribe()
            self._redraw.cancel()
            del self._unsubscribe
        super().close()

    def _hear(self, names: Collection[str], at_rest: bool) -> None:
        self.during_run(names)
        if at_rest:
            self._redraw.soon()

    def _refresh_all(self) -> None:
        with self.hold_sync():
            self.refresh()
        if self._last_still and (bundle := self._still()) != self._last_still:
            self._last_still = bundle
            update_display(bundle, raw=True, display_id=self.still_id)

    def _still(self) -> dict[str, str]:
        # An untrusted notebook shows neither widgets nor SVG outputs, but it does show an <img>.
        source = "data:image/svg+xml," + quote(still(self._drawn), safe=" '=:/;,(){}[]<>")
        image = f'<img class="{self.still_id}" alt="The graph of this notebook" src="{source}">'
        return {"text/html": image, "text/plain": tree(self._drawn)}

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"image/svg+xml": still(self._drawn), "text/plain": tree(self._drawn)}, metadata

    def _ipython_display_(self) -> None:
        """Two outputs, since a frontend picks the widget from a bundle even when its kernel is gone.

        The live widget hides the still one.
        """
        if kernel := current_kernel():
            data, metadata = super()._repr_mimebundle_() or ({}, {})
            display(data | {"text/plain": ""}, metadata=metadata, raw=True)
            self._retire_earlier(kernel.get_parent().get("metadata", {}).get("cellId"))
            self._last_still = self._still()
            display(self._last_still, raw=True, display_id=self.still_id)
        else:
            data, metadata = self._repr_mimebundle_()
            display(data, metadata=metadata, raw=True)

    def _retire_earlier(self, cell_id: str | None) -> None:
        """Running a cell again clears its view, which must then stop costing time."""
        if cell_id:
            shown = process.one(WidgetsByCell)
            earlier, shown[type(self), cell_id] = shown.get((type(self), cell_id)), self
            if earlier not in (None, self):
                earlier.close()
