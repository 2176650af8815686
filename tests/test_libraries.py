"""A library is one file, which another package may bring, and which may no longer fit."""

import re
import subprocess
import sys

import pytest
from command_line import ROOT

WITHOUT_THE_TARGET = """\
import numpy._core.arrayprint as printing
del printing._make_options_dict
"""


@pytest.mark.slow
def test_the_manuals_example_follows_a_setting_across_restarts_edits_and_workers(open_notebook, tmp_path):
    blocks = dict(re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (ROOT / "docs/libraries.md").read_text("utf-8")))
    (project := tmp_path / "project").mkdir()
    (project / "nbgraph_mpmath.py").write_text(blocks["py"])
    (project / "pyproject.toml").write_text(blocks["toml"])
    target = tmp_path / "site-packages"
    subprocess.run(["uv", "pip", "install", "-q", "--python", sys.executable, "--target", target, project], check=True)
    notebook = open_notebook(env={"PYTHONPATH": str(target)})
    notebook.run("%%node imports\nimport os, mpmath")
    notebook.run("%%node precision\nmpmath.mp.dps = 30")

    notebook.run("%%node third --on process\nthird, pid = str(mpmath.mpf(1) / 3), os.getpid()")
    assert notebook["third, pid != os.getpid()"] == ("0." + "3" * 30, True)

    notebook.restart()
    assert (notebook.ran, notebook["mpmath.mp.dps"]) == ([], 30)

    notebook.run("%%node precision\npass")
    assert notebook["third, mpmath.mp.dps"] == ("0." + "3" * 15, 15)
    assert "mpmath's precision changed" in notebook.ask("%graph why third").text


def test_a_patch_without_its_target_warns_once_and_nothing_of_that_library_is_cached(open_notebook):
    notebook = open_notebook(extension=False, env={"NBGRAPH_STRICT": ""})
    notebook.ask(WITHOUT_THE_TARGET.replace("_core", "_core" if _has_core() else "core"))
    loading = notebook.ask("%load_ext nbgraph")
    first = notebook.execute(
        "%%node total\nimport numpy as np\ntick('total')\ntotal = int(np.arange(4).sum())", "total"
    )
    notebook.execute("%%node other\ntick('other')\nother = 1", "other")

    notebook.ask("%graph run total other")

    assert (loading.text + first.text).count("this version of numpy cannot be followed") == 1
    assert (notebook.ran, notebook["total"]) == (["total"], 6)


def _has_core():
    import numpy

    return numpy.__version__ >= "2"


@pytest.mark.parametrize("body", ["library.reads('gone')", "library.on_import()(lambda module, patches: module.gone)"])
def test_a_patch_that_fails_does_not_break_the_import(open_notebook, tmp_path, body):
    (info := tmp_path / "site-packages/plugin-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[nbgraph.libraries]\ngauge = plugin:library\n")
    (info.parent / "plugin.py").write_text(f"from nbgraph.library import Library\nlibrary = Library('gauge')\n{body}\n")
    (info.parent / "gauge.py").write_text("LEVEL = 3\n")
    notebook = open_notebook(env={"PYTHONPATH": str(info.parent), "NBGRAPH_STRICT": ""})

    said = notebook.run("%%node level\nimport gauge\nlevel = gauge.LEVEL").text
    notebook.restart()

    assert said.count("this version of gauge cannot be followed") == 1
    assert (notebook.ran, notebook["level"]) == (["level"], 3)


def test_a_file_that_is_handed_to_joblibs_workers_is_an_input(notebook):
    for number in range(12):
        notebook.write(f"days/{number}.txt", "1")
    notebook.run("%%node imports\nimport glob, pathlib\nfrom joblib import Parallel, delayed")
    notebook.run(
        "%%node load\nread = delayed(pathlib.Path.read_text)\n"
        "total = sum(map(int, Parallel(n_jobs=2)(read(pathlib.Path(p)) for p in sorted(glob.glob('days/*')))))"
    )
    notebook.restart()
    assert "load" not in notebook.ran

    notebook.write("days/9.txt", "5")
    notebook.restart()

    assert notebook["total"] == 16


def test_joblibs_workers_may_overwrite_the_files_that_they_are_handed(notebook):
    notebook.write("out.txt", "old")
    notebook.run("%%node imports\nimport pathlib\nfrom joblib import Parallel, delayed")
    save = "%%node save\ndone = Parallel(n_jobs=2)([delayed(pathlib.Path.write_text)(pathlib.Path('out.txt'), {!r})])"

    for text in ("one", "other"):
        notebook.run(save.format(text))

        assert (notebook.ran, notebook.states["save"]) == (["save"], "fresh")
        assert (notebook.folder / "out.txt").read_text() == text
