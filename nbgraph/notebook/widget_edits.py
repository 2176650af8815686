"""Widgets that cells have made. Moving one is an edit, which no rerun resets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.statuses import Statuses
from nbgraph.resources.widgets import widgets_in
from nbgraph.tracing import context
from nbgraph.values.version import Version

Place = tuple[Cell, str, int]
"""The cell that made a widget, the name that holds it, and which of that name's widgets it is."""


class WidgetEdits:
    def __init__(self, statuses: Statuses) -> None:
        self.listeners: list[Callable[[], None]] = []
        self._statuses = statuses
        self._values: dict[Place, tuple[Any, Any]] = {}
        self._observed: dict[int, tuple[Any, Any]] = {}

    def watch(self, cell: Cell, version: Version) -> None:
        for index, widget in enumerate(widgets_in(version)):
            if id(widget) in self._observed or not widget.has_trait("value"):
                continue
            place = cell, version.name, index
            cls, value = self._values.get(place, (None, None))
            if cls is type(widget) and cell.is_node:
                try:
                    widget.value = value
                except Exception as error:
                    fall_back(f"the new `{version.name}` does not allow the old one's value", error, is_ours=False)
            self._observed[id(widget)] = widget, (handler := partial(self._moved, place))
            widget.observe(handler, "value")

    def _moved(self, place: Place, change: Any) -> None:
        is_by_a_cell = context.current() is not None
        if is_by_a_cell and self._statuses.is_running:
            return
        self._values[place] = type(change.owner), change.new
        # What a plain cell assigns to a widget starts nothing, like all else that it does.
        for listener in () if is_by_a_cell else self.listeners:
            listener()

    def close(self) -> None:
        for widget, handler in self._observed.values():
            widget.unobserve(handler, "value")
