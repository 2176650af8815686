"""Installing into an empty environment, on a machine without Node."""

import os
import shutil
import sys

import pytest
from command_line import ROOT, Folder

pytestmark = pytest.mark.slow
GIT = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")


@pytest.fixture
def folder(tmp_path):
    """Its PATH starts with the new environment, where Node and Graphviz only fail."""
    folder, env = Folder(tmp_path), tmp_path / "env"
    folder.call("uv", "venv", "--python", sys.executable, env)
    for name in ("node", "npm", "dot"):
        (env / "bin" / name).symlink_to(shutil.which("false"))
    folder.env |= {"PATH": f"{env / 'bin'}{os.pathsep}{os.environ['PATH']}", "VIRTUAL_ENV": str(env)}
    folder.env.pop("PYTHONPATH", None)
    return folder


@pytest.fixture
def source(folder, tmp_path):
    """A repository of the files as they are now, committed or not."""
    copy = tmp_path / "source"
    listed = folder.call(*GIT, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for words in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        folder.call(*GIT, *words, cwd=copy)
    return copy


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_copy_runs_a_node(folder, source, tmp_path, way):
    if way == "wheel":
        folder.call("uv", "build", source, "--out-dir", tmp_path / "dist")
    package = next(tmp_path.glob("dist/*.whl")) if way == "wheel" else f"git+{source.as_uri()}"
    folder.call("uv", "pip", "install", package, timeout=600)
    shutil.rmtree(source)

    folder.save("%load_ext nbgraph", "%%node answer\nprint(6 * 7)")
    assert "42" in folder.nbgraph("run", "nb.ipynb").lines

    (folder.path / "cell.py").write_text(
        "import nbgraph.views.widget\n"
        "get_ipython().run_cell('%%node answer\\nprint(6 * 7)')\n"
        "get_ipython().run_cell('%graph export graph.svg')"
    )
    assert "42\ncached" in folder.call("ipython", "--ext", "nbgraph", "cell.py").stdout
    assert "answer" in (folder.path / "graph.svg").read_text("utf-8")
    assert list(tmp_path.glob("env/share/jupyter/labextensions/*nbgraph*/package.json"))
