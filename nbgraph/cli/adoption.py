"""Writing `%%node` lines into a plain notebook, without running it."""

import contextlib
import itertools
from typing import Any

import nbformat

from nbgraph.cli.deps import Flowchart
from nbgraph.syntax import control
from nbgraph.syntax.code import Code, Transform
from nbgraph.syntax.line import WRAPPER, parse_line, split_cell
from nbgraph.syntax.naming import natural_name

LOADER = "%load_ext nbgraph"
OPTIONAL_LOADER = f"try:\n    {LOADER}\nexcept ModuleNotFoundError:\n    pass  # The notebook runs without it too."


def _with_line(source: str, line: str, as_comment: bool) -> str:
    if not as_comment:
        return f"%%node {line}\n{source}"
    at = wrapper.end() if (wrapper := WRAPPER.match(source)) else 0
    return f"{source[:at]}#| node: {line}\n{source[at:]}"


def adopt(document: Any, transform: Transform, as_comments: bool = False) -> int:
    """Returns how many cells were made nodes."""
    cells = [cell for cell in document.cells if cell.cell_type == "code"]
    headed = [split_cell(cell.source) for cell in cells]
    taken = {parse_line(parts[1]).name for parts in headed if parts}
    parsed = []
    for cell, parts in zip(cells, headed, strict=True):
        with contextlib.suppress(SyntaxError):
            parsed.append((cell, Code(parts[2] if parts else cell.source, transform)))
    chart = Flowchart([code for _, code in parsed])
    count = 0
    for cell, code in parsed:
        # There is no place for a comment in a cell of another language.
        is_foreign = as_comments and cell.source.lstrip().startswith("%%") and not WRAPPER.match(cell.source)
        if is_foreign or split_cell(cell.source) or not control.is_node(cell.source, all_cells=True):
            chart.add(None, code)
            continue
        base = natural_name(code)
        names = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
        taken.add(name := next(each for each in names if each not in taken))
        deps = chart.add(name, code)
        cell.source = _with_line(cell.source, " ".join([name, "--deps", *deps] if deps else [name]), as_comments)
        count += 1
    if cells and not control.LOADS.search(cells[0].source):
        loader = nbformat.v4.new_code_cell(OPTIONAL_LOADER if as_comments else LOADER)
        document.cells.insert(document.cells.index(cells[0]), loader)
    return count
