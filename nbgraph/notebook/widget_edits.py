"""Widgets that cells have made. A person's move is an edit, which no rerun resets. A node's is that node's write."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from nbgraph.fallbacks import fall_back
from nbgraph.notebook.cell import Cell
from nbgraph.notebook.statuses import Statuses
from nbgraph.resources.widgets import Moves, widgets_in
from nbgraph.syntax.paths import in_scope
from nbgraph.tracing import context
from nbgraph.tracing.patches import Patches
from nbgraph.values.version import Version

Place = tuple[Cell, str, int]
"""The cell that made a widget, the name that holds it, and which of that name's widgets it is."""


class WidgetEdits:
    def __init__(self, statuses: Statuses, moves: dict[int, Moves], timed: set[Cell]) -> None:
        """`timed` holds the cells that read widgets."""
        self.listeners: list[Callable[[], None]] = []
        self._statuses, self._moves, self._timed = statuses, moves, timed
        self._values: dict[Place, tuple[Any, Any]] = {}
        self._observed: dict[int, tuple[Any, Any]] = {}
        self._latest: dict[Place, Any] = {}
        self._running: Cell | None = None
        self._is_putting, self._patches = False, Patches()

    def __bool__(self) -> bool:
        return bool(self._observed)

    def watch(self, cell: Cell, version: Version) -> None:
        self._patches.undo()
        for index, widget in enumerate(widgets_in(version)):
            if id(widget) in self._observed or not widget.has_trait("value"):
                continue
            self._latest[place := (cell, version.name, index)] = widget
            self._put_edit(place, widget)
            self._observed[id(widget)] = widget, (handler := partial(self._moved, place))
            widget.observe(handler, "value")

    def before_run(self, cell: Cell) -> None:
        """Put each widget as the nodes above have left it."""
        self._patches.undo()
        self._running = cell
        for moves in self._moves.values():
            if moves.by.pop(cell, None):
                self._doubt_readers(cell)
            self._put(moves.widget, moves.value_at(cell.position))
        if any(place[0] is cell and _reads_own(cell, place[1]) for place in self._values):
            self._edit_as_made(cell)

    def show_last(self) -> None:
        self._patches.undo()
        self._running = None
        for moves in self._moves.values():
            self._put(moves.widget, moves.value_at(float("inf")))

    def _edit_as_made(self, cell: Cell) -> None:
        """The node computes with a widget of its own, which must have the person's value by then."""
        names = cell.code.binds
        places = [place for place in self._latest if place[0] is cell and place[1] in names]
        places.sort(key=lambda place: (names.index(place[1]), place[2]))

        def make(cls: type, *args: Any, **kwargs: Any) -> Any:
            made = type.__call__(cls, *args, **kwargs)
            if place := next((each for each in places if type(self._latest[each]) is cls), None):
                places.remove(place)
                self._put_edit(place, made)
            return made

        for maker in {type(type(self._latest[place])) for place in places}:
            self._patches.replace(maker, "__call__", make)

    def _put_edit(self, place: Place, widget: Any) -> None:
        cls, value = self._values.get(place, (None, None))
        if cls is type(widget) and place[0].is_node:
            self._put(widget, value)

    def _put(self, widget: Any, value: Any) -> None:
        self._is_putting = True
        try:
            widget.value = value
        except Exception as error:
            fall_back("a widget does not allow the value that it had", error, is_ours=False)
        finally:
            self._is_putting = False

    def _moved(self, place: Place, change: Any) -> None:
        if self._is_putting:
            return None
        widget, is_by_a_cell = change.owner, context.current() is not None
        if is_by_a_cell and self._statuses.is_running:
            return self._moved_by_node(widget, change.old, change.new)
        self._values[place] = type(widget), change.new
        self._moves.pop(id(widget), None)
        if (maker := place[0]).is_node and self._latest.get(place) is widget and _reads_own(maker, place[1]):
            maker.made_by = ""
            self._statuses.doubt(maker)
        # What a plain cell assigns to a widget starts nothing, like all else that it does.
        for listener in () if is_by_a_cell else self.listeners:
            listener()
        return None

    def _moved_by_node(self, widget: Any, old: Any, new: Any) -> None:
        if cell := self._running:
            by = self._moves.setdefault(id(widget), Moves(widget, old, {})).by
            if cell not in by:
                self._doubt_readers(cell)
            by[cell] = (new,)

    def _doubt_readers(self, mover: Cell) -> None:
        for cell in [each for each in self._timed if each.position > mover.position]:
            self._statuses.doubt(cell)

    def close(self) -> None:
        self._patches.undo()
        for widget, handler in self._observed.values():
            widget.unobserve(handler, "value")


def _reads_own(cell: Cell, name: str) -> bool:
    """Whether it takes the value as it runs, and not only in a callback."""
    if f"{name}.value" not in cell.references.mentions:
        return False
    nodes = in_scope(cell.code.tree)
    loads = (each for each in nodes if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Load))
    return any(each.attr == "value" and getattr(each.value, "id", "") == name for each in loads)
