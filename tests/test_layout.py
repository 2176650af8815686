"""The rules of docs/contributing.md that import-linter cannot hold."""

import ast
import logging
import re
import sys

import pytest
from command_line import ROOT

from nbgraph import fallbacks
from nbgraph.library import libraries
from nbgraph.notebook.cell import Cell
from nbgraph.resources.key import kinds

SOURCE = ROOT / "nbgraph"
TREES = {path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
FRONT_ENDS = ("views/", "ipython/", "cli/", "__init__.py")
SQLITE_URIS = ("libraries/sqlite3.py",)
NBFORMAT_CELLS = {"cli/adoption.py", "session/reading.py"}
DEPENDENCIES = {"workers/typed.py": "pydantic", "workers/cluster.py": "dask", "workers/pool.py": "dask"}
DEPENDENCIES |= {"store/shared/fsspec.py": "fsspec"}
"""Files that use a library, as opposed to following it."""


def nodes(kind, outside=()):
    found = ((name, node) for name, tree in TREES.items() if not name.startswith(outside) for node in ast.walk(tree))
    return [(name, node) for name, node in found if isinstance(node, kind)]


def test_the_core_imports_and_looks_up_no_library():
    names = {package for each in libraries.all for package in each.packages} - sys.stdlib_module_names
    outside = ("libraries/", *FRONT_ENDS)
    texts = [(file, node.value) for file, node in nodes(ast.Constant, outside) if isinstance(node.value, str)]
    texts += [(file, node.module) for file, node in nodes(ast.ImportFrom, outside)]
    texts += [(file, node.name) for file, node in nodes(ast.alias, outside)]
    named = {(file, text.partition(".")[0]) for file, text in texts if re.fullmatch(r"[\w.]+", text)}
    places = {(file, name) for file, name in named if name in names and name != "dask"}

    assert places - DEPENDENCIES.items() == set()


def test_no_code_spells_out_a_key():
    prefixes = tuple(f"{prefix}:" for prefix in kinds if prefix)
    texts = [(file, node.value) for file, node in nodes(ast.Constant, SQLITE_URIS) if isinstance(node.value, str)]

    assert libraries.all
    assert [(file, text) for file, text in texts if text in prefixes] == []


def test_only_the_notebook_assigns_to_a_cell_and_one_file_to_its_status():
    fields = {*vars(Cell), *vars(Cell("cell", True))}
    stores = [(file, node) for file, node in nodes(ast.Attribute) if isinstance(node.ctx, ast.Store)]
    to_cells = {file for file, node in stores if node.attr in fields and re.search(r"\bcell$", ast.unparse(node.value))}

    assert {file.partition("/")[0] for file in to_cells - NBFORMAT_CELLS} == {"notebook"}
    assert {file for file, node in stores if ast.unparse(node).endswith("cell.status")} == {"notebook/statuses.py"}


def test_the_front_ends_do_not_reach_through_the_session():
    texts = {ast.unparse(node) for file, node in nodes(ast.Attribute) if file.startswith(FRONT_ENDS)}
    deep = {
        text
        for text in texts
        if re.search(r"(session|batch)\.(_|engine|(?!settings|queued|cells|document)\w+\.)", text)
    }

    assert deep == set()


def test_a_fallback_raises_in_the_tests_and_logs_for_users(monkeypatch, caplog):
    with pytest.raises(fallbacks.HiddenFault):
        fallbacks.fall_back("restoring", KeyError("ours"))

    monkeypatch.setattr(fallbacks, "IS_STRICT", False)
    with caplog.at_level(logging.DEBUG, "nbgraph"):
        fallbacks.fall_back("restoring", KeyError("ours"))

    assert [(each.message, each.exc_info[0]) for each in caplog.records] == [("restoring", KeyError)]
