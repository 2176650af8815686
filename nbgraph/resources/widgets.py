"""Widgets: a node that reads one depends on its trait values, and one that shows it on which widget it is."""

from collections.abc import Iterable, Iterator
from typing import Any

from nbgraph.library import libraries
from nbgraph.resources.key import Key, Kind, Sight
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.seal import seal
from nbgraph.values.version import Version


def with_children(widgets: Iterable[Any]) -> Iterator[Any]:
    for widget in widgets:
        yield widget
        yield from with_children(getattr(widget, "children", ()))


def widgets_in(version: Version | None) -> list[Any]:
    return list(with_children(version.widgets)) if version and version.widgets else []


def _traits_of(widget: Any) -> dict[str, Any]:
    return next(library.traits_of(widget) for library in libraries.behind(type(widget)) if library.traits_of)


class WidgetTraits(Kind):
    prefix, description = "widget", "the widget `{}`"
    is_timed = True

    def digest_in(self, key: Key, scope: Sight) -> str:
        if not (widgets := widgets_in(scope.variable(key.name))):
            return ABSENT
        return seal({"traits": [*map(_traits_of, widgets)]}, (), scope.survey())["traits"].digest


class WidgetIdentity(Kind):
    prefix, description = "view", "the widget `{}`"

    def digest_in(self, key: Key, scope: Sight) -> str:
        return digest_of(*(widget.model_id for widget in widgets_in(scope.variable(key.name))))
