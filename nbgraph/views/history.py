"""Past results as a DataFrame, as text and for the widget."""

import json
import math
from base64 import b64encode
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from nbgraph.durations import duration
from nbgraph.session import Comparison, Output, PastResult, PastResults
from nbgraph.syntax.edits import changed_lines
from nbgraph.views import outputs
from nbgraph.views.words import printable, shortened

if TYPE_CHECKING:
    import pandas as pd

MOST_CHANGED, MOST_LINES, LONGEST_TEXT = 5, 20, 20_000
IMAGES = ("image/png", "image/jpeg")


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_CHANGED} more" if len(names) > MOST_CHANGED else ""
    return ", ".join(names[:MOST_CHANGED]) + more


def _fate(result: PastResult) -> str:
    said = ["current"] * result.is_current + ["pinned"] * result.is_pinned
    return ", ".join([*said, f"gone: {_some(result.gone)}"] if result.gone else said) or "stored"


def table(past: PastResults) -> "pd.DataFrame":
    import pandas as pd

    results = past.results
    columns = {label: [each.cells.get(label) for each in results] for label in (*past.settings, *past.outputs)}
    columns |= {
        "when": [datetime.fromtimestamp(int(each.made)) for each in results],  # type: ignore[misc]
        "seconds": [round(each.seconds, 3) for each in results],
        "changed": [_some(each.changed) for each in results],
        "values": [_fate(each) for each in results],
    }
    return pd.DataFrame(columns, pd.Index([each.number for each in results], name="run", dtype=int))


def as_text(frame: "pd.DataFrame") -> str:
    return (
        "\n".join(map(printable, frame.reset_index().to_string(index=False).split("\n")))
        if len(frame)
        else "no results"
    )


def as_json(frame: "pd.DataFrame") -> str:
    rows = frame.reset_index().astype(object)
    return json.dumps(rows.where(rows.notna(), None).to_dict("records"), indent=2, default=datetime.isoformat)


def _text_of(shown: Sequence[Output]) -> str:
    return "\n".join(
        str(outputs.as_display(each)[0].get("text/plain", ""))
        for each in shown
        if "name" not in each or each["name"] == "stdout"
    )


def _sections(comparison: Comparison) -> dict[str, Sequence[str]]:
    sections = {f"code of `{node}`": lines for node, lines in comparison.code.items()}
    sections |= {"inputs": comparison.inputs, "outputs": comparison.outputs}
    return {title: lines for title, lines in sections.items() if lines}


def told(comparison: Comparison) -> str:
    sections, (old, new) = _sections(comparison), comparison.shown
    if old is not None and new is not None and old != new:
        lines = changed_lines(*(outputs.ANSI.sub("", _text_of(each)) for each in (old, new)))
        more = [f"and {len(lines) - MOST_LINES:,} more lines"] if len(lines) > MOST_LINES else []
        sections["shown"] = lines[:MOST_LINES] + more or ["differs; `%graph` shows both"]
    heading = "`{}`, from run {} to run {}".format(comparison.node, *comparison.numbers)
    body = [line for title, lines in sections.items() for line in (title, *(f"  {each}" for each in lines))]
    return "\n".join([heading, *(printable(line.expandtabs(4)) for line in body or ["nothing differs"])])


def for_widget(past: PastResults) -> dict[str, Any]:
    def cell(value: object) -> object:
        """JSON has no NaN, and a browser no long integers."""
        is_number = isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < math.inf
        return value if is_number and abs(value) < 2**53 else "" if value is None else str(value)  # type: ignore[arg-type]

    labels = [*past.settings, *past.outputs]
    rows = [
        {
            "run": each.number,
            "cells": [cell(each.cells.get(label)) for label in labels],
            "made": each.made,
            "took": duration(each.seconds),
            "changed": _some(each.changed),
            "gone": _some(each.gone),
            "pinned": each.is_pinned,
            "current": each.is_current,
        }
        for each in past.results
    ]
    return {"labels": labels, "settings": len(past.settings), "rows": rows}


def side_by_side(comparison: Comparison) -> dict[str, Any]:
    return {
        "node": comparison.node,
        "runs": comparison.numbers,
        "sections": [[title, list(lines)] for title, lines in _sections(comparison).items()],
        "shown": [None if each is None else [*map(_displayed, outputs.native(each))] for each in comparison.shown],
    }


def _displayed(output: Output) -> dict[str, str]:
    """A picture or text, and never markup."""
    data = outputs.as_display(output)[0]
    for kind in data.keys() & IMAGES:
        encoded = data[kind] if isinstance(data[kind], str) else b64encode(data[kind]).decode()
        return {"image": f"data:{kind};base64,{encoded}"}
    if "image/svg+xml" in data:
        return {"image": "data:image/svg+xml;base64," + b64encode(data["image/svg+xml"].encode()).decode()}
    return {"text": shortened(outputs.ANSI.sub("", data.get("text/plain", "")), LONGEST_TEXT)}
