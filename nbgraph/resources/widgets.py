"""Widgets: a node that reads one depends on its trait values, and one that shows it on which widget it is."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from nbgraph.library import libraries
from nbgraph.resources.key import Key, Kind, Sight
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.seal import seal
from nbgraph.values.version import Version

FOLLOW_THE_VALUE = ("index", "label")


def with_children(widgets: Iterable[Any]) -> Iterator[Any]:
    for widget in widgets:
        yield widget
        yield from with_children(getattr(widget, "children", ()))


def widgets_in(version: Version | None) -> list[Any]:
    return list(with_children(version.widgets)) if version and version.widgets else []


def _traits_of(widget: Any) -> dict[str, Any]:
    return next(library.traits_of(widget) for library in libraries.behind(type(widget)) if library.traits_of)


class Moves(NamedTuple):
    """What nodes have assigned to one widget's value."""

    widget: Any
    before: Any
    by: dict[Any, tuple[Any]]
    """By cell."""

    def value_at(self, position: float) -> Any:
        above = [cell for cell in self.by if cell.position < position and cell.state != "removed"]
        return self.by[max(above, key=lambda cell: cell.position)][0] if above else self.before


class WidgetTraits(Kind):
    prefix, description = "widget", "the widget `{}`"
    is_timed = True

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self.moves: dict[int, Moves] = {}
        """By the widget's identity."""

    def digest_in(self, key: Key, scope: Sight) -> str:
        if not (widgets := widgets_in(scope.variable(key.name))):
            return ABSENT
        traits = [self._traits_at(each, scope.position) for each in widgets]
        return seal({"traits": traits}, (), scope.survey())["traits"].digest

    def _traits_at(self, widget: Any, position: float) -> dict[str, Any]:
        traits = {name: value for name, value in _traits_of(widget).items() if name not in FOLLOW_THE_VALUE}
        moves = self.moves.get(id(widget))
        return traits | {"value": moves.value_at(position)} if moves and traits else traits


class WidgetIdentity(Kind):
    prefix, description = "view", "the widget `{}`"

    def digest_in(self, key: Key, scope: Sight) -> str:
        return digest_of(*(widget.model_id for widget in widgets_in(scope.variable(key.name))))
