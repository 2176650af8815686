import pytest


def test_a_plain_step_blocks_until_it_is_run_again(notebook):
    notebook.run("%%node load\nrows = [1, 2]")
    notebook.run("rows.append(3)", id="extend")
    notebook.run("%%node total\ntotal = sum(rows)")

    said = notebook.run("%%node load\nrows = [10]").text
    assert "blocked: total" in said and "make it a node" in said

    notebook.run("rows.append(3)", id="extend")
    notebook.ask("%graph run")
    assert notebook["total"] == 13


@pytest.mark.parametrize("size", [3, 1_000_000])
def test_a_plain_value_is_put_back_for_each_run_of_a_node(notebook, size):
    notebook.run(f"import numpy as np\ngrid = np.zeros({size})")
    notebook.run("view = grid[:2]")
    notebook.run("%%node heat\ngrid += 1")

    notebook.run("%%node heat\ngrid += 5")
    assert notebook["view.tolist()"] == [5, 5]

    notebook.restart()
    assert (notebook.ran, notebook["view.tolist(), view.base is not None"]) == ([], ([5, 5], True))


def test_looking_is_not_writing_but_an_unforeseen_change_is(notebook):
    notebook.run("%%node load\nimport numpy as np\ngrid = np.arange(1e6)")
    notebook.run("grid.max()")
    notebook.run("%%node first\nfirst = float(grid[0])")
    notebook.run("%%node load\nimport numpy as np\ngrid = np.arange(1e6) + 1")
    assert notebook["first"] == 1

    notebook.run("np.negative(grid, grid);", after="load")
    notebook.ask("%graph run")
    assert notebook["first"] == -1


def test_a_name_that_a_plain_cell_drops_stays_but_feeds_no_node(notebook):
    notebook.run("old = 1", id="settings")
    notebook.run("new = 2", id="settings")

    notebook.run("%%node use\nused = old", fails="NameError")

    assert notebook["old, new"] == (1, 2)


def test_what_a_callback_changes_is_kept_and_seen(notebook):
    notebook.run("%%node clicks\nclicks = []")
    notebook.run("%%node count\ncount = len(clicks)")

    notebook["clicks.append('from outside any cell')"]
    notebook.run("%%node count\ncount = len(clicks)")

    assert notebook["count"] == 1


def test_a_cell_may_set_a_name_and_then_run_the_graph(notebook):
    notebook.run("rate = 1", id="settings")
    notebook.run("%%node cost\ncost = rate * 10")

    answer = notebook.run("rate = 2\n%graph run\nprint('now', cost)", id="settings")

    assert "now 20" in answer.text


def test_a_reset_namespace_is_filled_again_from_the_cache(notebook):
    notebook.run("%%node rows\nrows = [1]")
    notebook.ask("%reset -f")
    assert notebook["'rows' in globals()"] is False

    notebook.run("%%node rows\nrows = [1]")

    assert (notebook.ran, notebook["rows"]) == ([], [1])
