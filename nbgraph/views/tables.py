"""`%graph status` and `%graph log` as DataFrames."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nbgraph.session import LoggedAttempt, Picture, Summary

if TYPE_CHECKING:
    import pandas as pd

STATUS_COLUMNS = ("state", "reason", "seconds", "size", "attempts")


def status_rows(picture: Picture) -> dict[str, dict[str, object]]:
    nodes = (box for box in picture.boxes if box.kind == "node")
    return {box.name: {column: getattr(box, column) for column in STATUS_COLUMNS} for box in nodes}


def status(picture: Picture) -> "pd.DataFrame":
    import pandas as pd

    rows = status_rows(picture)
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="node"), list(STATUS_COLUMNS))
    return table.astype({"seconds": float})


def log(attempts: Sequence[LoggedAttempt]) -> "pd.DataFrame":
    import pandas as pd

    table = pd.DataFrame(attempts, columns=list(LoggedAttempt._fields))
    table["node"] = [label.removesuffix("[]") for label in table.pop("label")]
    table.insert(4, "seconds", table["end"] - table["start"])
    for column in ("start", "end"):
        table[column] = pd.to_datetime(table[column], unit="s", utc=True)
    for column in ("inputs", "outputs"):
        table[column] = [", ".join(map(_summary, summaries)) for summaries in table[column]]
    return table


def _summary(summary: Summary) -> str:
    name, kind, shape, size, digest = summary
    return f"{name}: {kind}{f'[{shape}]' if shape else ''} {size:,} B #{digest[:8]}"
