"""Notebooks with nodes under other programs than JupyterLab, and the extension coming and going."""

import pexpect
import pytest
from command_line import Folder, tagged
from harness import PATIENCE

CELLS = (
    "%load_ext nbgraph",
    tagged("size = 4", "parameters"),
    "%%node rows\nrows = list(range(size))",
    "%%node --deps rows\nrows.append(10)",
    "%%node total\ntotal = sum(rows)\nprint('total', total)\ntotal * 2",
    "print(rows)",
)
NBCLIENT = """
import nbclient, nbformat
nbformat.write(nbclient.execute(nbformat.read("nb.ipynb", 4)), "out.ipynb")
"""
RUNNERS = {
    "nbclient": ["python", "-c", NBCLIENT],
    "nbconvert": ["jupyter-nbconvert", "--to", "notebook", "--execute", "nb.ipynb", "--output", "out.ipynb"],
    "papermill": ["papermill", "nb.ipynb", "out.ipynb"],
}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_runner_gives_each_output_and_shares_the_cache(folder, runner):
    folder.save(*CELLS)

    for is_cached in (False, True):
        folder.call(*RUNNERS[runner])
        *_, total, rows = folder.shown("out.ipynb")
        assert total.startswith("total 16\n32\n")
        assert ("cached" in total) == is_cached
        assert rows == "[0, 1, 2, 3, 10]\n"

    assert folder.nbgraph("run", "nb.ipynb").ran == []


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_runner_fails_with_a_node(folder, runner):
    folder.save(CELLS[0], "%%node bad\n1 / 0")

    assert "ZeroDivisionError" in folder.call(*RUNNERS[runner], exits=1).stderr


@pytest.mark.slow
def test_papermill_parameters_reach_the_nodes(folder):
    folder.save(*CELLS)

    folder.call(*RUNNERS["papermill"], "-p", "size", "2")

    assert folder.shown("out.ipynb")[-2].startswith("total 11\n")
    assert folder.nbgraph("run", "nb.ipynb", "-p", "size=2").ran == []
    assert "total 13" in folder.nbgraph("run", "out.ipynb", "-p", "size=3").lines


def test_terminal_ipython(folder):
    argv = ["--no-banner", "--simple-prompt", "--colors=nocolor", "--no-confirm-exit"]
    terminal = pexpect.spawn("ipython", argv, PATIENCE, cwd=folder.path, env=folder.env, encoding="utf-8")

    def enter(text):
        terminal.send(text + "\n")
        terminal.expect(r"In \[\d+\]: ")
        return terminal.before

    terminal.expect_exact("In [1]: ")
    enter("%load_ext nbgraph")
    enter("size = 4")
    enter("%%node rows\nrows = list(range(size))\n\n")
    assert "total 6" in enter("%%node total\nprint('total', sum(rows))\n\n")
    enter("size = 5")
    assert "total 10" in enter("%graph run")
    assert "total 20" in enter("%%node rows\nrows = [size] * 4\n\n")
    assert "rows" in enter("%graph")
    terminal.sendline("exit")
    terminal.expect(pexpect.EOF)
    assert terminal.wait() == 0


def test_a_line_in_a_terminal_replaces_only_one_whose_names_it_binds_again(folder):
    lines = ["import os", "import sys", "a, b, rows = 1, 2, []", "a = 5", "rows.append(1)", "rows.append(2)"]
    lines = ["%load_ext nbgraph", "%config NBGraph.all_cells = True", *lines, "print((os.__name__, a, b, rows))"]

    done = folder.call("ipython", "--simple-prompt", "--no-confirm-exit", input="\n".join(lines) + "\n")

    assert "('os', 5, 2, [1, 2])" in done.stdout


def test_all_cells_makes_a_notebook_cached_and_reactive(notebook, folder):
    notebook.run("%config NBGraph.all_cells = True", id="setting")
    notebook.run("tick('size')\nsize = 4", id="size")
    notebook.run("tick('other')\nother = 1", id="other")
    notebook.run("tick('total')\ntotal = sum(range(size))\ntotal", id="total")

    notebook.run("tick('size')\nsize = 5", id="size")
    assert notebook.ran == ["size", "total"]
    assert notebook.shown("total").startswith("10\n")

    notebook.restart()
    assert notebook.ran == []
    assert notebook["size, other, total"] == (5, 1, 10)
    assert folder.nbgraph("run", "analysis.ipynb").ran == []


OURS = """
def ours():
    import builtins, functools, sys, threading, types

    shell, found = get_ipython(), []

    def is_ours(thing, depth=0):
        kind = type(thing)
        if issubclass(kind, types.ModuleType):
            return False
        if kind is types.FunctionType:
            return thing.__globals__["__name__"].startswith("nbgraph")
        if kind in (types.MethodType, staticmethod, classmethod):
            return is_ours(thing.__func__)
        if kind in (functools.partial, property):
            return is_ours(thing.func if kind is functools.partial else thing.fget)
        if kind in (list, tuple, dict) and depth < 2:
            return any(is_ours(each, depth + 1) for each in (thing.values() if kind is dict else thing))
        return str(kind.__module__).startswith("nbgraph")

    modules = [each for name, each in list(sys.modules.items()) if not name.startswith(("nbgraph", "__m"))]
    classes = {value for each in modules for value in list(vars(each).values()) if type(value) is type}
    parts = [value for value in vars(shell).values() if type(value).__module__.startswith(("IPy", "ipyk"))]
    for owner in (*modules, *classes, shell, *parts, shell.kernel.comm_manager, sys.stdout, sys.stderr):
        if not str(getattr(owner, "__dict__", {}).get("__module__")).startswith("nbgraph"):
            attributes = list(getattr(owner, "__dict__", {}).items())
            found += [f"{owner!r:.60}.{name}" for name, value in attributes if is_ours(value)]
    return found + [each.name for each in threading.enumerate() if "nbgraph" in each.name]
"""


def test_unload_leaves_no_hook_or_patch(notebook):
    notebook.write("data.csv", "a\n1\n2\n")
    notebook.run(
        "%%node load\nimport os, random, sqlite3, numpy, pandas, matplotlib.pyplot\n"
        "total = int(pandas.read_csv('data.csv').a.sum())"
    )
    notebook.ask(OURS)
    assert notebook["ours()"]

    notebook.ask("%unload_ext nbgraph")

    assert notebook["ours()"] == []
    assert notebook["total"] == 3
    notebook.run("%%node again\nx = 1", fails="%%node")


def test_reload_keeps_values_and_the_cache(notebook):
    notebook.run("%%node a\na = [1]")
    notebook.run("%%node b\nb = a + [2]")

    notebook.ask("%reload_ext nbgraph")
    notebook.ask("%load_ext nbgraph")
    assert notebook["b"] == [1, 2]
    notebook.run("%%node a\na = [1]")
    notebook.run("%%node b\nb = a + [2]")
    assert notebook.ran == []

    notebook.run("%%node a\na = [3]")
    assert notebook.ran == ["a", "b"]
    assert notebook["b"] == [3, 2]


def test_autoreload_and_nbgraph_agree_on_an_edited_module(notebook):
    pytest.importorskip("IPython.extensions.autoreload")  # IPython 7's needs a module that Python no longer has.
    notebook.write("rates.py", "def rate():\n    return 1\n")
    notebook.run("%load_ext autoreload\n%autoreload 2")
    notebook.run("%%node imports\nfrom rates import rate")
    notebook.run("%%node price\nprice = 10 * rate()")
    notebook.run("%%node other\nother = 1")

    notebook.write("rates.py", "def rate():\n    return 25\n")
    notebook.ask("%graph run")
    assert "price" in notebook.ran
    assert "other" not in notebook.ran
    assert notebook["price"] == 250

    notebook.ask("%graph run")
    assert notebook.ran == []
