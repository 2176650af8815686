"""A fresh mark tells of the output beside it, whatever is done to the notebook."""

import re

import nbformat
import pytest

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

LOAD = "%load_ext nbgraph"
ALL_CELLS = f"{LOAD}\n%config NBGraph.all_cells = True"
ROWS, SHOW = "rows = [5, 7, 200]", "print('sum', sum(rows))"


def test_outputs_come_back_after_a_failure_an_interrupt_a_typo_and_a_clearing(lab):
    first = "%%node a\nx = 1\nprint('x is', x)"
    lab.open(LOAD, first, "%%node b\ny = 10 // x", "%%node c\nprint('y is', y)", "%%node quiet\nz = 1")
    lab.run_all()

    lab.run(1, first.replace("1", "0"))
    expect(lab.output(3)).to_contain_text("blocked · `b` failed")
    lab.run(1, first)
    expect(lab.output(3)).to_contain_text("y is 10")
    expect(lab.output(3)).not_to_contain_text("blocked")

    for broken in (first + "\nraise KeyboardInterrupt", first + "("):
        lab.run(1, broken)
        lab.expect_marks({1: "stale"})
        lab.edit(1, first)
        lab.run_stale()
        lab.expect_fresh(1, 2, 3)
        assert lab.saved_text(1, 3) == ["x is 1\n", "y is 10\n"]

    lab.command("notebook:clear-all-cell-outputs")
    lab.expect_marks({1: "stale", 3: "stale"})
    lab.expect_fresh(2, 4)
    lab.reload()
    lab.expect_fresh(2)
    assert lab.saved_text(1, 3) == ["", ""]
    lab.run_stale()
    lab.expect_fresh(1, 3)
    assert lab.saved_text(1, 3) == ["x is 1\n", "y is 10\n"]


@pytest.mark.parametrize("header", ["", "%%node\n"], ids=["all_cells", "node"])
def test_a_cell_counts_from_when_it_stands_in_the_notebook(lab, header):
    tools = "def trim(values):\n    values.pop()"
    lab.open(LOAD if header else ALL_CELLS, *(header + each for each in (tools, ROWS, "trim(rows)", SHOW)))
    lab.run_all()

    lab.activate(3)
    lab.command("notebook:cut-cell")
    lab.expect_marks({3: "stale"})
    lab.activate(2)
    lab.command("notebook:paste-cell-below")
    lab.run(4)
    lab.expect_fresh(3, 4)
    assert lab.saved_text(4) == ["sum 12\n"]

    lab.insert(4, header + "rows = rows[1:]")
    lab.expect_marks({4: "stale", 5: "stale"})
    lab.run(5)
    expect(lab.output(5)).to_contain_text("sum 7")

    lab.insert(5, header + "open('ran', 'w').close()\ntrim(rows)")
    lab.run(6)
    expect(lab.output(6)).to_contain_text("stale · cell 6 has not run as it stands, and may change `rows`")
    assert not (lab.folder / "ran").exists()
    lab.run_stale()
    expect(lab.output(6)).to_contain_text("sum 0")

    lab.edit(5, "# trim(rows)")
    lab.run(6)
    expect(lab.output(6)).to_contain_text("sum 7")
    lab.expect_fresh(6)


def test_a_reload_during_a_run_ends_with_its_result(lab):
    gate = "import posix, time\nwhile k > 2 and not posix.access('go', 0): time.sleep(0.02)"
    lab.open(ALL_CELLS, "k = 0", "k = 2", f"{gate}\nprint('result', k * 10)")
    lab.run_all()
    lab.run(2, "k = 4", wait=False)
    lab.expect_marks({3: "running"})
    # What a widget's view does on a page that has outlived its comm. The kernel logs "No such comm".
    lab.page.evaluate("""async () => {
        const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
        kernel.commsOverSubshells = "perComm";
        const comm = kernel.createComm("jupyter.widget", "gone");
        await comm.subshellStarted;
        await comm.send({}).done;
    }""")
    lab.command("docmanager:save")
    lab.page.reload()
    expect(lab.output(3)).to_contain_text("result 20")
    expect(lab.mark(3)).to_have_count(0)
    (lab.folder / "go").touch()
    lab.expect_fresh(3)
    assert lab.saved_text(3) == ["result 40\n"]


def test_a_saved_file_shows_with_no_cell_run(lab):
    (lab.folder / "a.csv").write_text("1")
    (lab.folder / "helper.py").write_text("k = 1")
    cells = "print(open('a.csv').read())", "import helper\nprint(helper.k)", "import glob\nprint(glob.glob('*.txt'))"
    lab.open(LOAD, *(f"%%node n{n}\n{text}" for n, text in enumerate(cells, 1)), "%graph")
    lab.run_all()
    for index, name in enumerate(["a.csv", "helper.py", "new.txt"], 1):
        lab.expect_fresh(index)
        (lab.folder / name).write_text("k = 22")
        lab.expect_marks({index: "stale"})
        lab.expect_looks(**{f"n{index}": "stale"})


def test_the_button_runs_each_cell_once_and_goes_past_broken_ones(lab):
    hit = "!echo hit >> hits.txt"
    lab.open(hit, LOAD, "%config NBGraph.all_cells = True", hit + "2", "oops(", "1 / 0", ROWS, SHOW)
    lab.run_stale()
    expect(lab.output(7)).to_contain_text("sum 212")
    expect(lab.page.locator(".jp-toast-message")).to_contain_text(re.compile("cell 5 cannot run.*cell 6 failed: Zero"))
    assert [(lab.folder / name).read_text() for name in ("hits.txt", "hits.txt2")] == ["hit\n"] * 2


def test_the_saved_outputs_are_those_of_plain_jupyter(lab):
    lab.open(ALL_CELLS, ROWS, "len(rows)", SHOW)

    def saved():
        lab.run_all()
        lab.command("docmanager:save")
        return nbformat.read(lab.path, as_version=4).cells

    first = saved()
    lab.restart()
    assert saved() == first
    expect(lab.output(3)).to_contain_text("cached · saved")
    lab.run(1, "rows = [1]")
    expect(lab.output(3)).to_contain_text(re.compile(r"sum 1\s*updated in"))
    lab.edit(1, ROWS)
    lab.restart()
    assert saved() == first
    lab.edit(1, "rows = [1]")
    lab.run_all()
    assert lab.saved_text(3) == ["sum 1\n"]


def test_an_edit_shows_while_the_kernel_is_busy(lab):
    lab.open(ALL_CELLS, ROWS, SHOW, "import posix, time\nwhile not posix.access('go', 0): time.sleep(0.02)")
    lab.command("notebook:run-all-cells", wait=False)
    lab.expect_marks({2: "fresh", 3: "running"})
    lab.edit(1, "rows = []")
    lab.expect_marks({1: "stale", 2: "stale"})
    (lab.folder / "go").touch()


def test_a_plain_cell_that_is_edited_or_gone_makes_its_readers_stale(lab):
    lab.open(LOAD, "k = 2", "%%node a\nprint(k)", "%%node b\nrows = [1]", "%%node c\nn = 1", "%%node d\nprint(rows)")
    lab.run_all()
    lab.edit(1, "k = 2  # two")
    lab.edit(4, "%%node c\nn = len(rows)")
    lab.settle()
    assert [cell["look"] for cell in lab.snapshot()[2:]] == ["fresh", "fresh", "stale", "fresh"]

    lab.edit(1, "k = 4")
    expect(lab.mark(2)).to_have_attribute("title", re.compile("cell 2 has not run as it stands, and may change `k`"))
    lab.run_stale()
    lab.expect_fresh(2)
    assert lab.saved_text(2) == ["4\n"]

    lab.activate(1)
    lab.command("notebook:delete-cell")
    lab.expect_marks({1: "stale"})
    lab.insert(1, "m = k + 1")
    lab.edit(2, "%%node a\nprint(m)")
    lab.run_stale()
    expect(lab.mark(2)).to_have_attribute("title", re.compile("`k` comes from a cell that is no longer there"))
