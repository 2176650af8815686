"""ipywidgets: a widget cannot be restored, and is digested by its trait values as they stand."""

import sys
from typing import Any

from nbgraph.library import Library
from nbgraph.resources.widgets import with_children
from nbgraph.tracing import output
from nbgraph.tracing.patches import Patches
from nbgraph.values import rebuild
from nbgraph.values.encoding import Encoder
from nbgraph.values.walk import Walk

LOOKS = {"layout", "style", "outputs", "msg_id", "children"}


def traits_of(widget: Any) -> dict[str, Any]:
    """Nothing, for a widget that only shows what code tells it to."""
    if type(widget).__name__.endswith(("Progress", "HTML", "HTMLMath", "Label", "Output", "Image")):
        return {}
    names = {name for name in widget.keys if name[0] != "_"} | {"value", "options"}
    values = {name: getattr(widget, name) for name in sorted(names - LOOKS) if widget.has_trait(name)}
    return {name: value for name, value in values.items() if not isinstance(value, sys.modules["ipywidgets"].Widget)}


library = Library("ipywidgets", is_understood=True, traits_of=traits_of, needs_main_thread=True)


@library.reduces("Widget")
def reduce_widget(widget: Any, walk: Walk) -> Any:
    """Its own classes go by name, since their metaclass would bring in traitlets, which is not understood."""
    walk.widgets.append(widget)
    cls = type(widget)
    return rebuild.unrestorable, (cls.__name__ if cls.__module__.startswith("ipywidgets.") else cls,)


@library.encodes("Widget")
def encode_widget(widget: Any, encoder: Encoder) -> Any:
    return ["widget", encoder.each(traits_of(each).get("value") for each in with_children([widget]))]


@library.on_import()
def respect_output_widgets(module: Any, patches: Patches) -> None:
    """What is shown inside `with out:` belongs to the widget, and not to the cell."""
    patches.spy(module.Output, "__enter__", output.begin_bypass)
    patches.spy(module.Output, "__exit__", output.end_bypass)
