"""Writing `%%node` lines into a plain notebook, without running it."""

import contextlib
import itertools
import re
from typing import Any

import nbformat

from nbgraph.cli.deps import Flowchart
from nbgraph.syntax import control
from nbgraph.syntax.code import Code, Transform
from nbgraph.syntax.line import parse_line, split_cell
from nbgraph.syntax.naming import natural_name

LOADS = re.compile(r"(?m)^[ \t]*%(re)?load_ext[ \t]+nbgraph\b")


def adopt(document: Any, transform: Transform) -> int:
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
        if split_cell(cell.source) or not control.is_node(cell.source, all_cells=True):
            chart.add(None, code)
            continue
        base = natural_name(code)
        names = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
        taken.add(name := next(each for each in names if each not in taken))
        deps = chart.add(name, code)
        cell.source = f"%%node {' '.join([name, '--deps', *deps] if deps else [name])}\n{cell.source}"
        count += 1
    if cells and not LOADS.search(cells[0].source):
        document.cells.insert(document.cells.index(cells[0]), nbformat.v4.new_code_cell("%load_ext nbgraph"))
    return count
