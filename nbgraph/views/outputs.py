"""A node's outputs in the forms that frontends and files take."""

import html
import re
from collections.abc import Iterable
from typing import Any

from nbgraph.session import CellInfo, Output, users_traceback

ANSI = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
STDERR = "application/vnd.jupyter.stderr"


def quiet(text: str) -> Output:
    markup = f'<div style="opacity:.6;font-size:85%;white-space:pre-wrap">{html.escape(text)}</div>'
    data = {"text/plain": text, "text/html": markup} if text else {}
    return {"output_type": "display_data", "data": data, "metadata": {}}


def traceback_of(error: BaseException, shell: Any) -> list[str]:
    if render := getattr(error, "_render_traceback_", None):
        return list(render())
    if isinstance(error, SyntaxError):
        return list(shell.SyntaxTB.structured_traceback(type(error), error, []))
    return list(shell.InteractiveTB.structured_traceback(type(error), error, users_traceback(error), tb_offset=0))


def of_cell(cell: CellInfo, shell: Any) -> list[Output]:
    """What stands under the cell as things are, in nbformat's terms."""
    if cell.error and cell.state not in ("stale", "blocked", "waiting"):
        name, stack = type(cell.error).__name__, traceback_of(cell.error, shell)
        error = {"output_type": "error", "ename": name, "evalue": str(cell.error), "traceback": stack}
        return [*native(cell.unkept_outputs), error]
    return native(cell.outputs if cell.is_node else cell.unkept_outputs)


def native(outputs: Iterable[Output]) -> list[Output]:
    return [
        {key: value for key, value in output.items() if key != "transient"}
        | ({"execution_count": None} if output["output_type"] == "execute_result" else {})
        for output in outputs
        if output["output_type"] != "update_display_data"
    ]


def as_display(output: Output) -> tuple[dict[str, Any], dict[str, Any]]:
    """Data and metadata, for a place that only takes displays."""
    if "data" in output:
        return output["data"], output["metadata"]
    text = output["text"].removesuffix("\n") if "text" in output else "\n".join(output["traceback"])
    text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n")) if "\r" in text else text
    return {"text/plain": text} | ({} if output.get("name") == "stdout" else {STDERR: text}), {}


def merged(outputs: list[Output]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Several outputs as one display."""
    if len(outputs) < 2:
        return as_display(outputs[0]) if outputs else ({}, {})
    bundles = [as_display(output)[0] for output in outputs]
    data = {
        "text/plain": "\n".join(bundle.get("text/plain", "") for bundle in bundles),
        "text/html": "".join(map(_markup, bundles)),
    }
    return data | next(({"image/png": each["image/png"]} for each in bundles if "image/png" in each), {}), {}


def _markup(bundle: dict[str, Any]) -> str:
    if markup := bundle.get("text/html") or bundle.get("image/svg+xml"):
        return f"<div>{markup}</div>"
    for kind in ("image/png", "image/jpeg"):
        if kind in bundle:
            return f'<div><img src="data:{kind};base64,{html.escape(bundle[kind])}"></div>'
    return f"<pre>{html.escape(ANSI.sub('', bundle.get('text/plain', '')))}</pre>"
