"""ipywidgets: a widget cannot be restored, and is digested by its trait values as they stand."""

from collections.abc import Iterable, Iterator
from typing import Any

from ipywidgets import Widget

from nbgraph.values import rebuild
from nbgraph.values.encoding import Encoder, encodes
from nbgraph.values.walk import Walk, handles

LOOKS = {"layout", "style", "outputs", "msg_id", "children"}


@handles("ipywidgets.Widget")
def reduce_widget(widget: Any, walk: Walk) -> Any:
    walk.widgets.append(widget)
    return rebuild.unrestorable, (type(widget),)


def with_children(widgets: Iterable[Any]) -> Iterator[Any]:
    for widget in widgets:
        yield widget
        yield from with_children(getattr(widget, "children", ()))


def traits(widget: Any) -> dict[str, Any]:
    """Nothing, for a widget that only shows what code tells it to."""
    if type(widget).__name__.endswith(("Progress", "HTML", "HTMLMath", "Label", "Output", "Image")):
        return {}
    names = {name for name in widget.keys if name[0] != "_"} | {"value", "options"}
    values = {name: getattr(widget, name) for name in sorted(names - LOOKS) if widget.has_trait(name)}
    return {name: value for name, value in values.items() if not isinstance(value, Widget)}


@encodes("ipywidgets.Widget")
def encode_widget(widget: Any, encoder: Encoder) -> Any:
    return ["widget", encoder.each(traits(each).get("value") for each in with_children([widget]))]
