"""What a cell does with widgets, which live in one kernel and cannot be shown again in another."""

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources.widgets import WidgetIdentity, WidgetTraits
from nbgraph.tracing.resource_use import ResourceUse
from nbgraph.tracing.trace import Output

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def take(use: ResourceUse, outputs: list[Output], fills_one: bool) -> list[Output]:
    """Note what it read of them. Gives the outputs as they are to be stored."""
    if not libraries.having("traits_of"):
        return outputs
    for library in libraries.having("rewrite_output"):
        outputs = [*map(library.rewrite_output, outputs)]
    job, shape = use.job, use.job.code.shape
    links = any(called.endswith("link") for _, called in shape.bare_calls)
    shows = fills_one or links or any(WIDGET_VIEW in each.get("data", ()) for each in outputs)
    why = Why.SHOWS_WIDGET if shows else None
    handled = {*shape.changes, *(root for root, _ in shape.bare_calls)}
    for name, version in job.inputs.items():
        if version and version.saved.has_widgets:
            use.read(WidgetTraits.key(name))
            if why or name in handled:
                why = why or Why.HANDLES_WIDGET
                use.read(WidgetIdentity.key(name))
    use.once = Reason(why) if why else use.once
    return outputs
