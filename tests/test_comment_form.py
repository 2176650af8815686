"""`#| node:`, which leaves a cell plain Python."""

import sys

import nbformat
import pytest
from command_line import Folder

PLAIN = ["import math\nimport os", "area = math.pi * 4", "%%time\nhalf = area / 2", "print(round(half, 2))"]


@pytest.mark.parametrize("line", ["#| node: b --deps a", "# | node: b --deps a", "#| echo: false\n#|node:b --deps a"])
def test_the_comment_means_what_the_magic_does(notebook, line):
    notebook.run("%%node a\nx = 1")
    notebook.run("%%node other\nx = 5")
    assert notebook.run(f"{line}\ntick('b')\nprint(x)", "b").text.startswith("1\n")
    notebook.run("%%node b --deps a\nprint(x)")
    assert notebook.ran == []
    notebook.run(f"{line}\ntick('b')\n1 / 0", "b", fails="ZeroDivisionError")
    notebook.run("#| node: b --dep a\nprint(x)", "b", fails="Did you mean `--deps`")


def test_the_comment_may_follow_a_magic_that_wraps_python(notebook):
    notebook.run("%%time\n#| node: a\ntick('a')\nx = 1", "a")
    notebook.restart()
    assert (notebook.ran, notebook.states, notebook["x"]) == ([], {"a": "fresh"}, 1)


@pytest.mark.slow
def test_an_adopted_notebook_is_linted_exported_and_run_without_nbgraph(tmp_path):
    folder = Folder(tmp_path)
    folder.save(*PLAIN)
    folder.nbgraph("adopt", "nb.ipynb", "-o", "new.ipynb", "--comments")
    for words in (["check", "--isolated", "--select", "F", "--fix"], ["format", "--isolated"]):
        folder.call(sys.executable, "-m", "ruff", *words, "new.ipynb")
    sources = [cell.source for cell in nbformat.read(folder.path / "new.ipynb", 4).cells]
    assert sources[1].endswith("| node: imports\nimport math")
    assert "6.28" in folder.nbgraph("run", "new.ipynb").lines
    assert folder.nbgraph("run", "new.ipynb").ran == ["imports"]

    folder.call(sys.executable, "-m", "nbconvert", "--to", "python", "new.ipynb")
    assert "\narea = math.pi * 4\n" in (folder.path / "new.py").read_text()
    (folder.path / "nbgraph.py").write_text("raise ModuleNotFoundError('nbgraph')")
    shown = folder.call(sys.executable, "-m", "nbconvert", "--execute", "--to", "markdown", "--stdout", "new.ipynb")
    assert "    6.28" in shown.stdout


@pytest.mark.slow
def test_a_script_in_percent_format(tmp_path):
    folder = Folder(tmp_path)
    (folder.path / "nb.py").write_text("# %%\n#| node: a --manual\nx = 1\n\n# %%\n# | node: b\nprint('b ran')\n")
    assert "--manual" in folder.nbgraph("run", "nb.py", "--dry-run").stdout
