"""Lines that speak to nbgraph or to the shell itself. A cell with one is never made a node unasked."""

import re

from nbgraph.syntax.line import split_cell

OWN_LINE = re.compile(r"(?m)^[ \t]*%(?:graph\b|(?:re|un)?load_ext[ \t]+nbgraph\b|config[ \t]+NBGraph\b).*$")
ONLY_GRAPH = re.compile(r"\s*%graph(?:[ \t]+(.*?))?\s*")
VIEW = re.compile(r"\s*%graph(\s+steps)?\s*")
LOADS = re.compile(r"(?m)^[ \t]*%(re)?load_ext[ \t]+nbgraph\b")
RESETS = re.compile(r"(?m)^%reset( +-[fs]+)* *$")
SETTING = re.compile(r"(?m)^[ \t]*%config[ \t]+NBGraph\.(\w+)[ \t]*=(.*)$")
INTERACTIVE = re.compile(
    r"(?m)\bnbgraph\.(?:status|value|history)\(|^\s*%(?:debug|history|hist|who|whos|reset|tb|pdb|load|edit|recall)\b"
    r"|\A\s*(?:\?.*|[\w.*]+\?\??|(?:exit|quit)(?:\(\))?)\s*\Z"
)
CODE_LINE = re.compile(r"(?m)^[ \t]*[^#\s]")


def has_code(text: str) -> bool:
    return CODE_LINE.search(text) is not None


def without_own_lines(text: str) -> str:
    """With the same line numbers."""
    return OWN_LINE.sub(lambda line: "" if line[0][0] == "%" else line[0].partition("%")[0] + "pass", text)


def is_node(text: str, all_cells: bool) -> bool:
    """The one test of whether a cell is a node."""
    if split_cell(text):
        return True
    return all_cells and has_code(text) and not OWN_LINE.search(text) and not INTERACTIVE.search(text)
