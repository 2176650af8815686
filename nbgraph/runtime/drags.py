"""Widgets that nodes have made. A drag is an edit, which no rerun resets."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from nbgraph.resources import observation
from nbgraph.resources.widgets import widgets_in
from nbgraph.runtime.ledger import Ledger
from nbgraph.values.version import Version

Place = tuple[Any, str, int]
"""The cell that made a widget, the name that holds it, and which of that name's widgets it is."""


class Drags:
    def __init__(self, ledger: Ledger) -> None:
        self.on_drag: Callable[[], None] = lambda: None
        self.by_node = False
        """Set while nodes run: what they assign to a widget is no drag."""
        self._values: dict[Place, tuple[Any, Any]] = {}
        self._observed: dict[int, tuple[Any, Any]] = {}
        ledger.on_widgets = self._watch

    def _watch(self, version: Version) -> None:
        for index, widget in enumerate(widgets_in(version)):
            if id(widget) in self._observed or not widget.has_trait("value"):
                continue
            place = version.writer, version.key, index
            cls, value = self._values.get(place, (None, None))
            if cls is type(widget) and version.writer.is_node:
                # The new widget may no longer allow it.
                with contextlib.suppress(Exception):
                    widget.value = value
            self._observed[id(widget)] = widget, (handler := partial(self._moved, place))
            widget.observe(handler, "value")

    def _moved(self, place: Place, change: Any) -> None:
        if not (self.by_node and observation.current()):
            self._values[place] = type(change.owner), change.new
            self.on_drag()

    def close(self) -> None:
        for widget, handler in self._observed.values():
            widget.unobserve(handler, "value")
