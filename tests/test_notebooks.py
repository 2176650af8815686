"""The example notebooks, on a kernel and at the command line."""

import shutil

import nbformat
import pytest
from command_line import ROOT, Folder

NOTEBOOKS = ROOT / "notebooks"
ONCE_IN_EACH_PROCESS = {"imports", "slider"}


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(NOTEBOOKS, tmp_path / "work", ignore=shutil.ignore_patterns("output", ".*"))
    return Folder(tmp_path)


def run_all(notebook, name):
    saved = nbformat.read(NOTEBOOKS / name, 4)
    nbformat.validate(saved)
    answers = [notebook.execute(cell.source, cell.id) for cell in saved.cells if cell.cell_type == "code"]
    assert [answer.error for answer in answers if answer.error] == []
    return "".join(answer.text for answer in answers)


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("*.ipynb")))
def test_notebook_runs_and_leaves_nothing_for_the_command(folder, open_notebook, name):
    notebook = open_notebook(name, extension=False)
    run_all(notebook, name)
    states = set(notebook.states.values())
    is_waiting = name == "order_flow.ipynb"

    assert "fresh" in states
    assert states <= {"fresh", "skipped", *(("waiting", "blocked") if is_waiting else ())}
    assert set(folder.nbgraph("run", name, exits=3 * is_waiting).ran) <= ONCE_IN_EACH_PROCESS


def test_text_pipeline_overlaps_its_branches_and_resumes(folder, open_notebook):
    notebook = open_notebook(extension=False)

    shown = run_all(notebook, "text_pipeline.ipynb")

    notebook.ask("log = %graph log")
    attempts = notebook["log.groupby('node').outcome.agg(list).to_dict()"]
    assert "The run failed: the store is locked" in shown
    assert attempts.pop("store") == ["failed", "computed"]
    assert all(outcomes == ["computed"] for outcomes in attempts.values())
    assert notebook["list(log[log.node.isin(['keywords', 'summary'])].place)"] == ["thread", "thread"]
    assert notebook["sorted(keywords['bees'])"] == ["bees", "hives", "honey"]
    assert len((folder.path / "output/scores.csv").read_text().splitlines()) == 5


def test_order_is_paid_once_or_put_on_back_order(folder):
    short = folder.nbgraph("run", "order_flow.ipynb", "-p", "quantity=5")
    assert "5 x teapot on back order: nothing charged" in short.lines

    folder.nbgraph("approve", "order_flow.ipynb", "payment")
    assert "Shipping 2 x teapot: 48 paid for A-1001" in folder.nbgraph("run", "order_flow.ipynb").lines
    assert (folder.path / "output/payments.csv").read_text() == "A-1001,48\n"


def test_a_new_log_costs_one_branch(folder, open_notebook):
    notebook = open_notebook(extension=False)
    assert "/checkout failed 40% of its requests on 2026-03-03" in run_all(notebook, "log_analysis.ipynb")

    notebook.write("data/logs/2026-03-05.log", "2026-03-05T09:00:00 GET / 200 20ms\n")
    notebook.ask("%graph run")

    assert notebook["len(requests), len(get_ipython().run_line_magic('graph', 'log parse'))"] == (161, 5)


def test_retrieval_refines_falls_back_and_abstains(folder, open_notebook):
    notebook = open_notebook(extension=False)
    assert "my refund come" in run_all(notebook, "retrieval.ipynb")
    assert notebook["reply"].startswith("Refunds")

    for question, fallback, reply in [
        ("How do I reset my password?", "skipped", "Passwords"),
        ("descalling a ketle", "fresh", "Descaling"),
        ("Do you sell bicycles?", "fresh", "The help pages do not answer"),
    ]:
        notebook.run(f"question = {question!r}\ngood_enough = 0.35", id="cell-2")
        notebook.ask("%graph run")
        assert notebook.states["letters"] == fallback
        assert notebook["reply"].startswith(reply)
