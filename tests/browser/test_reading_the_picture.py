"""The widget on a notebook of unnamed cells, and its buttons in awkward moments."""

import re
import shutil

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

LOAD = "%load_ext nbgraph"


def test_a_long_notebook_of_unnamed_cells(lab):
    cells = [f"{LOAD}\n%config NBGraph.all_cells = True", "%graph", "# Load", "pop = [1, 2]", "print(pop[0], id)"]
    cells += ["## *Steps*", "size = len(pop)", "step0 = size", *(f"step{n + 1} = step{n} + 1" for n in range(20))]
    lab.write_notebook(new_notebook(cells=[(new_markdown_cell if c[0] == "#" else new_code_cell)(c) for c in cells]))
    lab.open()
    lab.run_all()
    view, details = lab.page.locator(".nbg"), lab.page.locator(".nbg .details")
    expect(view.locator(".fates")).to_have_text("Last run: 24 ran")
    expect(view.locator(".section")).to_have_text(["Load", "Steps"])
    expect(lab.card("pop")).to_contain_text(re.compile(r"pop = \[1, 2\]cell 3 · computed.*\+1"))
    assert lab.card("pop").bounding_box()["height"] > 38

    view.get_by_label("Search nodes").fill("pop[0]")
    expect(view.locator(".card.lit")).to_contain_text(["pop = "])
    view.get_by_label("Search nodes").fill("")
    lab.card("pop").click()
    expect(details.locator(".code")).to_have_text("pop = [1, 2]")
    lab.button("Rerun").click()
    expect(view.locator(".fates")).to_have_text("Last run: 1 ran · 23 spared")
    lab.button("Unfold").click()
    expect(lab.card("show_pop").locator(".fate")).to_have_text("ran")

    lab.run(3, "pop = [3, 2]")
    expect(view.locator(".fates")).to_have_text("Last run: 3 ran · 21 spared")
    lab.run(3, "pop = [1, 2]")
    expect(lab.card("size").locator(".fate")).to_have_text("restored")
    expect(lab.card("step0").locator(".fate")).to_have_text("spared")

    lab.activate(6)
    lab.command("nbgraph:force")
    expect(lab.card("size").locator(".fate")).to_have_text("ran")

    lab.restart()
    expect(view.locator(".gone")).to_be_visible()
    expect(lab.button("Run stale")).to_be_hidden()


def test_a_rejection_is_taken_back_and_a_double_click_approves_once(lab):
    send = "%%node send --effect --approve\nprint(x, file=open('sent', 'a'), flush=True)"
    lab.open(LOAD, "%graph", "%%node a\nx = 1", send, "%%node after --deps send\ny = 1")
    lab.run_all()
    lab.expect_looks(send="waiting", after="blocked")
    expect(lab.button("Run stale")).to_be_disabled()
    lab.card("send").click()
    lab.button("Reject").click()
    lab.button("Approve after all").dblclick()
    lab.expect_looks(send="fresh", after="fresh")
    lab.settle()
    expect(lab.page.locator(".nbg .banner")).to_be_hidden()
    assert (lab.folder / "sent").read_text() == "1\n"
    lab.button("Timeline").click()
    expect(lab.page.locator(".nbg .span .name")).to_have_text(["send", "after"])


def test_a_side_view_of_a_copy_goes_to_the_copy(lab):
    lab.open(LOAD, "%graph", "%%node a\nx = 1", "%%node b\ny = x")
    lab.run_all()
    lab.activate(0)
    shutil.copy(lab.path, lab.folder / "copy.ipynb")
    lab.page.evaluate("window.original = jupyterapp.shell.currentWidget; 0")
    lab.command("docmanager:open", path=f"{lab.name}/copy.ipynb")
    lab.wait_for_kernel()
    lab.page.evaluate("window.copy = jupyterapp.shell.currentWidget; 0")
    lab.run_all()
    lab.activate(1)
    lab.command("notebook:create-output-view")
    lab.page.locator('.jp-LinkedOutputView .card[data-name="a"]').click()
    assert lab.page.evaluate("[original, copy].map(panel => panel.content.activeCellIndex)") == [0, 2]
