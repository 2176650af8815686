"""The widget, the extension and the teaching view, in real JupyterLab and Notebook."""

import re
from pathlib import Path

import nbformat
import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

LOAD = "%load_ext nbgraph"
TOUR = Path(__file__).parents[2] / "notebooks/tour.ipynb"
RUN_STALE = '[data-jp-item-name="nbgraph:run-stale"]'
DIAMOND = [
    "%%node tools\nimport os, time",
    "%%node load\nrows = list(range(int(open('count.txt').read())))",
    "%%node left --deps load\ntime.sleep(0.3)\ntotal = sum(rows)",
    "%%node right\ntop = max(rows)",
    "%%node report\nprint('report', total, top)",
]


def test_a_newcomer_edits_the_tour_and_restarts(lab):
    tour = nbformat.read(TOUR, as_version=4)
    place = {cell.source.split()[1]: n for n, cell in enumerate(tour.cells) if cell.source.startswith("%%node")}
    view = next(n for n, cell in enumerate(tour.cells) if cell.source == "%graph")
    lab.write_notebook(tour)
    lab.open()
    lab.run_all()
    lab.expect_looks(load="fresh", clean="fresh", model="fresh", plot="fresh")

    lab.restart()
    lab.run_all()
    lab.expect_looks(load="cached", clean="cached", summary="cached", model="cached", plot="cached")
    expect(lab.output(place["plot"]).locator("img")).to_have_count(1)

    lab.run(place["model"], tour.cells[place["model"]].source.replace("What the forest relies on", "Features"))
    expect(lab.output(place["model"])).to_contain_text("cross_val_predict, fit restored, saved")
    lab.card("model").click()
    expect(lab.page.locator(".nbg .details")).to_contain_text(re.compile(r"Slow lines4: cross_val_predictwas restored"))

    lab.run(place["model"], tour.cells[place["model"]].source.replace("300", "40"))
    lab.expect_looks(model="fresh", plot="fresh", load="cached", clean="cached", summary="cached")
    expect(lab.output(place["plot"]).locator("img")).to_have_count(1)

    lab.page.locator(".noUi-handle").press("ArrowRight")
    expect(lab.output(place["decide"])).to_contain_text("At 0.55")
    lab.expect_looks(decide="fresh")
    lab.page.locator(".noUi-handle").press("ArrowLeft")
    expect(lab.output(place["decide"])).to_contain_text("At 0.50")
    lab.expect_looks(decide="cached")
    expect(lab.output(view).locator("img")).to_be_hidden()


def test_approving_an_effect_and_supplying_what_it_lacks(lab):
    pay = "%%node pay --effect --key 17 --approve\nraise KeyboardInterrupt\nreceipt = str(amount)"
    lab.open(LOAD, "%graph", "%%node order\namount = 72", pay, "%%node ship\nprint('shipped', receipt)")
    lab.run_all()
    details = lab.page.locator(".nbg .details")
    lab.card("pay").click()
    expect(details.locator(".entry")).to_contain_text(["amount72"])

    lab.button("Approve").click()
    lab.expect_looks(pay="unknown")
    details.get_by_role("textbox", name="receipt").fill("<b>A-17</b>")
    lab.button("It happened").click()

    expect(lab.output(4)).to_contain_text("shipped <b>A-17</b>")
    expect(lab.output(3)).to_contain_text("took `receipt` as supplied")


def test_accepting_what_an_interrupted_node_left(lab):
    search = (
        "%%node search\ntrials = []\nfor n in range(99):\n    if n == 18: raise KeyboardInterrupt\n    trials += [n]"
    )
    lab.open(LOAD, "%graph", search, "%%node best\nprint('best', max(trials))")
    lab.run_all()
    lab.run(3)
    expect(lab.output(3)).to_contain_text(re.compile("best 17.*left unfinished", re.DOTALL))

    lab.card("search").click()
    lab.button("Accept what it left").click()

    lab.expect_looks(search="fresh", best="fresh")
    expect(lab.output(2)).to_contain_text("accepted as it was left")
    expect(lab.output(3)).not_to_contain_text("unfinished")


def test_exploring_the_graph(lab):
    (lab.folder / "count.txt").write_text("4")
    lab.open(LOAD, "%graph", *DIAMOND)
    lab.run_all()
    page, canvas, details = lab.page, lab.page.locator(".nbg .canvas"), lab.page.locator(".nbg .details")
    lab.expect_looks(**{"count.txt": "file", "report": "fresh"})
    expect(lab.card("left")).to_contain_text(re.compile(r"computed · [\d.]+ m?s"))
    expect(canvas.locator(".names")).to_contain_text(["rows", "total"])
    expect(canvas.locator(".edge.declared")).to_have_count(1)

    expect(lab.card("tools")).to_have_count(0)
    lab.button("Imports").click()
    expect(lab.card("tools")).to_have_count(1)
    lab.button("Imports").click()
    expect(lab.card("tools")).to_have_count(0)

    lab.card("left").click()
    expect(canvas.locator(".card:not(.lit)")).to_contain_text(["right"])
    expect(details).to_contain_text(re.compile("Inputs.*rows.*list.*Outputs.*total.*int.*Attempts"))
    canvas.press("ArrowRight")
    expect(lab.card("report")).to_have_attribute("aria-selected", "true")
    canvas.press("Escape")
    expect(details).to_be_hidden()
    canvas.press("/")
    page.keyboard.type("rig")
    expect(canvas.locator(".card.lit")).to_contain_text(["right"])
    page.keyboard.press("Enter")
    expect(details.locator("header")).to_have_text("right")
    page.keyboard.press("Escape")
    canvas.press("Escape")

    lab.button("Fit").click()
    fitted = lab.card("load").bounding_box()
    lab.button("Zoom in").click()
    zoomed = lab.card("load").bounding_box()
    assert zoomed["width"] > fitted["width"]
    canvas.drag_to(canvas, source_position={"x": 9, "y": 9}, target_position={"x": 109, "y": 9})
    assert lab.card("load").bounding_box()["x"] == pytest.approx(zoomed["x"] + 100, abs=2)
    canvas.press("f")
    assert lab.card("load").bounding_box()["x"] == pytest.approx(fitted["x"], abs=1)

    lab.card("report").click()
    lab.card("report").click()
    expect(lab.cell(6)).to_have_class(re.compile("jp-mod-active"))
    expect(lab.cell(6)).to_be_in_viewport()

    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(canvas).to_have_css("background-color", "rgb(20, 23, 29)")
    lab.command("apputils:change-theme", theme="JupyterLab Light")
    expect(canvas).to_have_css("background-color", "rgb(248, 249, 251)")


def test_buttons_run_and_the_timeline_follows(lab):
    (lab.folder / "count.txt").write_text("4")
    lab.open(LOAD, "%graph", *DIAMOND, "%config NBGraph.mode = 'lazy'", "%%node send --approve\nprint('sent', top)")
    lab.run_all()
    details = lab.page.locator(".nbg .details")
    lab.expect_looks(send="waiting")
    lab.card("send").click()
    lab.button("Approve").click()
    expect(lab.output(8)).to_contain_text("sent 3")
    lab.card("load").evaluate("card => { card.dataset.kept = 'yes' }")

    (lab.folder / "count.txt").write_text("5")
    lab.run(3)
    lab.expect_looks(left="stale", right="stale", report="stale")
    expect(lab.button("Run stale")).to_contain_text(re.compile(r"4 nodes · \D+\d"))
    lab.card("right").click()
    expect(details).to_contain_text(re.compile("Why.*rows"))
    lab.button("Run to here").click()
    lab.expect_looks(right="fresh", left="stale")
    lab.button("Run stale").click()
    expect(lab.output(6)).to_contain_text("report 10 4")
    lab.button("Timeline").click()
    expect(lab.page.locator(".nbg .span.critical")).to_contain_text(["left", "report"])
    expect(lab.page.locator(".nbg .facts")).to_contain_text("Saved by the cache")
    lab.button("Force").click()
    expect(lab.page.locator(".nbg .span")).to_contain_text(["right"])
    expect(lab.card("load")).to_have_attribute("data-kept", "yes")

    lab.card("send").click()
    lab.button("Run to here").click()
    lab.button("Reject").click()
    lab.expect_looks(send="skipped")
    lab.run(5, "%%node right\ntop = max(rows) / 0")
    lab.card("right").click()
    expect(details.locator(".error")).to_contain_text("ZeroDivisionError")


def test_a_running_node_shows_its_time_and_progress(lab):
    # Not through `os`, where the files would be inputs, and their coming would make the nodes stale.
    gate = "import posix, time\ndef hold(name):\n    while not posix.access(name, 0): time.sleep(0.02)"
    fan = "%%node fan --each 'n in range(3)'\nhold(f'open{n}')\nsquare = n * n"
    lab.open(LOAD, "%graph", gate, "%%node slow\nhold('go')\nx = 1", fan, "%graph run slow --force")
    (lab.folder / "open0").touch()
    lab.command("notebook:run-all-cells", wait=False)
    lab.expect_looks(slow="running")
    lab.expect_marks({3: "running"})
    expect(lab.card("slow")).to_contain_text(re.compile(r"running · \d"))
    (lab.folder / "go").touch()
    expect(lab.card("fan")).to_contain_text("1/3")
    (lab.folder / "go").unlink()
    (lab.folder / "open1").touch()
    (lab.folder / "open2").touch()
    expect(lab.card("slow")).to_contain_text(re.compile(r"s of ~\d"))
    (lab.folder / "go").touch()
    expect(lab.card("fan")).to_contain_text("×3")


def test_the_kernel_follows_edits_moves_and_deletions(lab):
    lab.open(LOAD, "%%node a\nx = 1", "%%node b\nx = 2", "%%node show\nprint('x is', x)", "%graph")
    lab.run_all()
    lab.expect_marks({1: "fresh", 2: "fresh", 3: "fresh"})

    lab.edit(3, "%%node show\nprint('x is now', x)")
    lab.expect_marks({3: "stale"})
    lab.run(2, "%%node b\nx = 3")
    expect(lab.mark(3)).to_have_attribute("title", re.compile("edited"))
    expect(lab.output(3)).not_to_contain_text("x is 3")
    lab.button("Run stale").click()
    expect(lab.output(3)).to_contain_text("x is now 3")

    lab.activate(2)
    lab.command("notebook:move-cell-up")
    lab.expect_marks({3: "stale"})
    lab.button("Run stale").click()
    expect(lab.output(3)).to_contain_text("x is now 1")

    lab.activate(2)
    lab.command("notebook:delete-cell")
    expect(lab.card("a")).to_have_count(0)

    lab.reload()
    expect(lab.mark(1)).to_be_attached()
    lab.run(1, "%%node b\nx = 4")
    expect(lab.output(2)).to_contain_text("x is now 4")
    lab.expect_looks(show="fresh")
    lab.command("docmanager:save")
    outputs = nbformat.read(lab.path, as_version=4).cells[2].outputs
    assert [output.text for output in outputs if output.output_type == "stream"] == ["x is now 4\n"]


def test_run_all_runs_each_node_once_and_the_button_needs_no_run_all(lab):
    tally = "%%node tally --always\nprint(y, file=open('tally.txt', 'a'), flush=True)"
    manual = "%%node publish --manual\nopen('published', 'w').close()"
    lab.open(LOAD, "%%node a\nx = 1", "k = x + 1", "%%node b\ny = k * 10\nprint('y is', y)", tally, manual, "%graph")
    lab.page.locator(RUN_STALE).click()
    lab.expect_looks(a="fresh", b="fresh", tally="fresh", publish="stale")
    expect(lab.output(3)).to_contain_text("y is 20")
    assert not (lab.folder / "published").exists()

    lab.edit(3, "%%node b\ny = k * 100")
    lab.run_all()
    assert (lab.folder / "tally.txt").read_text().split() == ["20", "200"]

    lab.restart()
    expect(lab.mark(1)).to_have_count(0)
    lab.page.locator(RUN_STALE).click()
    lab.expect_marks({1: "cached", 3: "cached"})


def test_without_the_extension_and_then_without_a_kernel(lab):
    lab.page.route("**/extensions/nbgraph/**", lambda route: route.abort())
    lab.open(LOAD, "%graph", "%%node first\nx = 1", "%%node second\nprint('x is', x)", "")
    lab.run_all()
    lab.run(2, "%%node first\nx = 2")
    expect(lab.output(3)).to_contain_text("x is 2")
    lab.expect_looks(second="fresh")
    expect(lab.page.locator(RUN_STALE)).to_have_count(0)

    lab.cell(4).locator(".cm-content").click()
    lab.page.keyboard.type("%%node third --deps sec")
    lab.page.keyboard.press("Tab")
    lab.page.locator(".jp-Completer-item", has_text="second").click()
    expect(lab.cell(4).locator(".cm-content")).to_have_text("%%node third --deps second")

    lab.restart()
    lab.reload()
    still = lab.output(1).locator("img")
    expect(still).to_be_visible()
    assert "second" in still.get_attribute("src")
    assert still.evaluate("image => image.naturalWidth") > 0


def test_stepping_through_the_scheduler(lab):
    nodes = [
        "%%node a\nx = 1",
        "%%node b --deps a\ny = x",
        "%%node c --deps a\nz = x",
        "%%node d --deps b c\nw = y + z",
    ]
    lab.open(LOAD, "%config NBGraph.mode = 'declare'", *nodes, "%graph steps", "%graph status")
    lab.run_all()
    say, ready = lab.page.locator(".nbg .say"), lab.page.locator(".nbg .tray.ready .chip")
    expect(lab.card("d").locator(".degree")).to_have_text("2")
    for _ in range(3):
        lab.button("Next").click()
    expect(say).to_contain_text("a finishes")
    expect(ready).to_have_text(["b", "c"])
    lab.button("Back").click()
    lab.expect_looks(a="running", b="pending")

    expect(lab.page.locator(".nbg .finish")).to_have_text("Finishes in 4.0 s")
    lab.page.get_by_label("Workers").fill("2")
    expect(lab.page.locator(".nbg .finish")).to_have_text("Finishes in 3.0 s")

    lab.button("What if").click()
    lab.card("b").click()
    lab.expect_looks(b="stale", d="fresh")
    lab.button("Next").click()
    lab.expect_looks(a="fresh", b="stale", c="fresh", d="stale")
    lab.expect_marks(dict.fromkeys(range(2, 6), "stale"))

    lab.run(2, "%%node a --deps d\nx = 1")
    expect(say).to_contain_text("was refused")
    expect(lab.page.locator(".nbg .edge.refused")).to_have_count(3)


def test_a_subgraph_opens_while_comms_travel_on_subshells(lab):
    lab.write(LOAD, "%%node inner\nx = 1")
    lab.path.rename(lab.folder / "child.ipynb")
    outer = "%%node outer\nimport nbgraph, threading\nx = nbgraph.run('child.ipynb')['x']"
    lab.open(LOAD, outer, "%graph")
    lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.session.kernel.commsOverSubshells = 'perComm'")
    lab.run_all()
    lab.edit(1, outer + "\nprint(threading.current_thread().name)")
    lab.button("Run stale").click()
    expect(lab.output(1)).to_contain_text("MainThread")

    lab.card("outer").click()
    lab.button("Open group").click()
    expect(lab.card("inner")).to_be_visible()
    lab.button("Notebook").click()
    expect(lab.card("outer")).to_be_visible()


def test_a_thousand_nodes_draw(lab):
    setup = f"import sys\nsys.path.append({str(Path(__file__).parents[1])!r})\nfrom views.pictures import *"
    lab.open(setup + "\nfrom nbgraph.views.widget import GraphWidget", "GraphWidget(Holder(generated(1000, 30)))")
    lab.run(0)
    lab.activate(1)
    milliseconds = lab.page.evaluate("""async () => {
        const began = performance.now();
        void jupyterapp.commands.execute("notebook:run-cell");
        while (!document.querySelector(".nbg .card")) await new Promise(requestAnimationFrame);
        await new Promise(requestAnimationFrame);
        return performance.now() - began;
    }""")
    print(f"1,000 nodes drawn in {milliseconds:.0f} ms")
    expect(lab.page.locator(".nbg .card")).to_have_count(1000)


def test_notebook_7(lab):
    lab.write(LOAD, "%%node a\nx = 1", "%%node b\nprint('x is', x)", "%graph")
    lab.visit("notebooks")
    lab.page.locator(RUN_STALE).click()
    lab.expect_looks(a="fresh", b="fresh")
    lab.expect_marks({1: "fresh", 2: "fresh"})
    expect(lab.output(2)).to_contain_text("x is 1")


def test_the_button_takes_every_cell_for_a_node_under_all_cells(lab):
    lab.open(f"{LOAD}\n%config NBGraph.all_cells = True", "x = 1", "y = x + 1\nprint('y is', y)", "%graph")
    lab.page.locator(RUN_STALE).click()
    expect(lab.output(2)).to_contain_text("y is 2")

    lab.edit(1, "x = 10")
    lab.page.locator(RUN_STALE).click()

    expect(lab.output(2)).to_contain_text("y is 11")
    lab.expect_marks({1: "fresh", 2: "fresh"})


def test_a_node_under_a_setting_that_cannot_be_undone_is_marked_stale(lab):
    first = "%%node setting\nimport calendar\ncalendar.setfirstweekday(6)"
    lab.open(LOAD, first, "%%node use\nday = calendar.firstweekday()", "%%node show\nprint('day', day)", "%graph")
    lab.run_all()
    lab.expect_marks({1: "fresh", 2: "fresh", 3: "fresh"})

    lab.run(1, "%%node setting\nimport calendar")

    lab.expect_marks({1: "fresh", 2: "stale", 3: "stale"})
    expect(lab.output(2)).to_contain_text("only a restart undoes")
    lab.restart()
    lab.run_all()
    expect(lab.output(3)).to_contain_text("day 0")
    lab.expect_looks(use="fresh", show="fresh")
