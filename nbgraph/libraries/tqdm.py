"""tqdm: a bar that has finished is spent."""

import html
import sys
from typing import Any

from nbgraph.library import Library, Words
from nbgraph.tracing.trace import Output
from nbgraph.tracing.widget_use import WIDGET_VIEW
from nbgraph.values.handles import spent
from nbgraph.values.walk import Walk

library = Library("tqdm", is_understood=True, unfollowed="pandas", words=Words(passes_errors_on={"tqdm"}))


@library.reduces("tqdm")
def reduce_bar(bar: Any, walk: Walk) -> Any:
    if not bar.disable:
        return walk.give_up(bar)
    maker, (text, facts) = spent(bar)
    return maker, (text, facts | {"n": bar.n, "total": bar.total})


def _as_text(output: Output) -> Output:
    """A bar that is a widget, as the text that it ended on."""
    if not (view := output.get("data", {}).get(WIDGET_VIEW)):
        return output
    widget: Any = sys.modules["ipywidgets.widgets.widget"]._instances.get(view["model_id"])
    if widget is not None and not type(widget).__module__.startswith("tqdm"):
        return output
    words = (html.unescape(child.value) for child in getattr(widget, "children", ()) if isinstance(child.value, str))
    return {**output, "data": {"text/plain": " ".join(words)}}


library.rewrite_output = _as_text
