"""What a cell does with widgets, which live in one kernel and cannot be shown again in another."""

import html
import sys
from typing import Any, NamedTuple

from nbgraph.executors.job import Job
from nbgraph.resources.widgets import VIEW, identity_digest, traits_digest
from nbgraph.store.trace import Output
from nbgraph.values.walk import Survey


class WidgetUse(NamedTuple):
    outputs: list[Output]
    """With each progress bar as the text that it ended on."""
    reads: dict[str, str]
    once: str


def find_widget_use(job: Job, outputs: list[Output], fills_one: bool, survey: Survey) -> WidgetUse:
    outputs = [*map(_without_progress_bar, outputs)]
    shape = job.code.shape
    links = any(called.endswith("link") for _, called in shape.bare_calls)
    once = "shows a widget" if fills_one or links or any(VIEW in each.get("data", ()) for each in outputs) else ""
    handled = {*shape.changes, *(root for root, _ in shape.bare_calls)}
    reads = {}
    for name, version in job.inputs.items():
        if version and version.saved.has_widgets:
            reads[f"widget:{name}"] = traits_digest(version, survey)
            if once or name in handled:
                once = once or "handles a widget"
                reads[f"view:{name}"] = identity_digest(version)
    return WidgetUse(outputs, reads, once)


def _without_progress_bar(output: Output) -> Output:
    if not (view := output.get("data", {}).get(VIEW)):
        return output
    widget: Any = sys.modules["ipywidgets.widgets.widget"]._instances.get(view["model_id"])
    if widget is not None and not type(widget).__module__.startswith("tqdm"):
        return output
    words = (html.unescape(child.value) for child in getattr(widget, "children", ()) if isinstance(child.value, str))
    return {**output, "data": {"text/plain": " ".join(words)}}
