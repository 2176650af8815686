"""Parsing the user's code, however deeply Python lets it nest."""

import ast
import sys

FRAMES_A_LEVEL, USUAL_LIMIT = 8, 1000
SHORT = 200
"""No shorter text nests deeply enough to matter."""


def parse(source: str | bytes, filename: str = "<cell>") -> ast.Module:
    """Each `elif` is a level, as is each term of a sum. All that reads a tree recurses, so this makes room for it."""
    tree = ast.parse(source, filename)
    if len(source) > SHORT and (frames := FRAMES_A_LEVEL * _depth_of(tree)) > USUAL_LIMIT // 2:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), USUAL_LIMIT + frames))
    return tree


def _depth_of(tree: ast.AST) -> int:
    depth, level = 0, [tree]
    while level := [child for node in level if type(node) is not ast.Name for child in ast.iter_child_nodes(node)]:
        depth += 1
    return depth
