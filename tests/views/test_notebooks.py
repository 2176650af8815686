"""The shipped notebooks and completion, on a real kernel with no browser."""

from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import run_kernel

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def private_folders(tmp_path, monkeypatch):
    for name in ("NBGRAPH_HOME", "IPYTHONDIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_CONFIG_DIR"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("name", "result"), [("tour", "false alarms"), ("course", "500 g of spaghetti")])
def test_it_runs_under_nbclient_and_its_html_has_the_picture(name, result):
    nbclient, nbconvert = pytest.importorskip("nbclient"), pytest.importorskip("nbconvert")
    notebook = nbclient.execute(nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4))

    page, _ = nbconvert.HTMLExporter().from_notebook_node(notebook)

    assert result in str([cell.get("outputs") for cell in notebook.cells])
    assert 'alt="The graph of this notebook"' in page


def test_tab_completes_options_commands_and_nodes():
    with run_kernel() as client:
        for code in ("%load_ext nbgraph", "%%node load\nx = 1"):
            client.execute_interactive(code, timeout=60)

        def completed(code):
            reply = client.complete(code, reply=True, timeout=60)["content"]
            return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

        assert completed("%%node b --de") == ["%%node b --deps"]
        assert completed("%%node b --no-s") == ["%%node b --no-store"]
        assert completed("%%node b --deps x,lo") == ["%%node b --deps x,load"]
        assert completed("%graph wh") == ["%graph why"]
        assert completed("%graph why ") == ["%graph why load"]
        assert completed("%graph run --fo") == ["%graph run --force"]
