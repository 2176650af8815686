"""What a failed or interrupted node leaves, and updates that would take too long to run unasked."""

import time

import pytest

SEARCH = """%%node search
import time
for n in range(500):
    trials.append(n)
    if n == 2:
        tick("third")
        time.sleep(60)
finished = True"""


def interrupt(notebook, source, id):
    notebook.cells[id] = source
    sent = notebook.send(source, id)
    while "third" not in notebook.take_ran():
        time.sleep(0.02)
    notebook.manager.interrupt_kernel()
    return notebook.wait(sent)


@pytest.fixture
def interrupted(notebook):
    notebook.run("%%node start\ntrials = []\nsame = trials")
    assert "KeyboardInterrupt" in interrupt(notebook, SEARCH, "search").error
    return notebook


def test_an_interrupt_leaves_the_namespace_as_in_a_plain_kernel(interrupted):
    assert interrupted["trials, same is trials, n"] == ([0, 1, 2], True, 2)
    assert interrupted.states["search"] == "stale"


def test_a_cell_works_on_what_was_left_until_that_is_accepted(interrupted):
    interrupted.run("%%node best\nbest = max(trials)\nbest")
    assert (interrupted.ran, interrupted["best"], interrupted.states["best"]) == (["best"], 2, "stale")
    assert "`%graph accept search`" in interrupted.shown("best")
    interrupted.ask("%graph accept search")
    assert set(interrupted.states.values()) == {"fresh"}
    interrupted.restart()
    assert (interrupted["best, trials"], "third" in interrupted.ran) == ((2, [0, 1, 2]), False)


@pytest.mark.parametrize(
    "cell",
    ["%%node next\nprint(finished)", "%%node next --effect\nprint(trials)", "%%node next --after search\nprint(1)"],
)
def test_what_must_not_go_on_from_a_partial_result_is_blocked(interrupted, cell):
    interrupted.run(cell)
    assert interrupted.ran == []
    assert "`search` was interrupted" in interrupted.shown("next")


def test_an_accepted_result_ends_with_its_inputs_and_with_force(notebook):
    notebook.run("%%node start\ntrials = []")
    notebook.run("%%node search\nimport os\ntrials.append(1)\nos.read(0, -1)", fails="OSError")
    notebook.ask("%graph accept search")
    notebook.ask("%graph run search --force", fails="OSError")
    notebook.ask("%graph accept search")
    notebook.run("%%node start\ntrials = [0]")
    assert (notebook.states["search"], notebook["trials"]) == ("failed", [0, 1])


def test_a_whole_result_takes_the_place_of_an_accepted_one(open_notebook, tmp_path):
    notebook = open_notebook()
    notebook.run("%%node search\ntrials = [1]\nassert not hasattr(tick, 'fails')\ntrials.append(2)")
    notebook["setattr(tick, 'fails', 1)"]
    notebook.ask("%graph run search --force", fails="AssertionError")
    notebook.ask("%graph accept search")
    notebook.restart()
    assert notebook["trials"] == [1]
    notebook.ask("%graph run search --force")
    notebook.restart()
    assert notebook["trials"] == [1, 2]


def test_an_accepted_result_is_stored_without_what_was_still_open(notebook):
    notebook.run("%%node search\nitems = (n for n in range(9))\ntrials = [next(items)]\n1 / 0", fails="ZeroDivision")
    notebook.ask("%graph accept search")
    notebook.restart()
    assert (notebook.ran, notebook["trials"]) == ([], [0])
    assert "stored without `items`" in notebook.ask("%graph why search").text


def test_only_what_is_left_and_up_to_date_can_be_accepted(interrupted):
    interrupted.ask("%graph accept start", fails="nothing to accept")
    interrupted.ask("%config NBGraph.mode = 'lazy'")
    interrupted.run("%%node start\ntrials = [9]")
    interrupted.ask("%graph accept search", fails="`trials` changed")


def test_a_failed_node_is_not_tried_again_while_its_inputs_are_the_same(notebook):
    notebook.run("%%node start\nn = 0")
    notebook.run("%%node divide\nm = 1 / n", fails="ZeroDivisionError")
    notebook.run("%%node start\nn = 1 - 1")
    assert (notebook.ran, notebook.states["divide"]) == (["start"], "failed")
    notebook.run("%%node start\nn = 1")
    assert (notebook.ran, notebook["m"]) == (["start", "divide"], 1)


def test_names_that_a_failed_run_did_not_reach_keep_their_values(notebook):
    notebook.run("%%node work\nrows = [1]\nmodel = 'old'")
    notebook.run("%%node more\nrows.append(2)")
    notebook.run("%%node work\nrows = [5]\n1 / 0\nmodel = 'new'", fails="ZeroDivisionError")
    assert notebook["rows, model"] == ([5], "old")


def test_a_run_that_swallowed_an_interrupt_is_not_cached(notebook):
    body = "def train():\n    try:\n        time.sleep(0.2)\n        tick('third')\n        time.sleep(1)\n"
    body += "    except KeyboardInterrupt:\n        return 'early'\n    return 'whole'"
    interrupt(notebook, f"%%node fit\nimport time\n{body}\nmodel = train()", "fit")
    assert notebook["model"] == "early"
    notebook.restart()
    assert notebook["model"] == "whole"


@pytest.fixture
def limited(notebook):
    notebook.ask("%config NBGraph.auto_limit = 0.35")
    notebook.run("%%node rate\nrate, depths, title = 1, [1, 2, 3, 4], 'a'", ticks=False)
    sweep = "%%node sweep\nprint(title)\nscores = []\nfor depth in depths:\n    scores.append(slow('s', rate * depth))"
    notebook.run(sweep, ticks=False)
    return notebook


def test_a_long_update_is_held_with_its_time_and_keeps_its_old_result(limited):
    answer = limited.run("%%node rate\nrate, depths, title = 2, [1, 2, 3, 4], 'b'", ticks=False)
    assert (limited.ran, limited["scores"], limited.states["sweep"]) == ([], [1, 2, 3, 4], "stale")
    assert "held: sweep (it needs about 5" in answer.text
    assert limited.shown("sweep").startswith("a\n")
    limited.ask("%graph run")
    assert limited["scores"] == [2, 4, 6, 8]


def test_what_is_restored_does_not_count_towards_the_limit(limited):
    limited.run("%%node rate\nrate, depths, title = 1, [5, 1, 2, 3, 4], 'b'", ticks=False)
    assert (limited.ran, limited["scores"]) == (["s"], [5, 1, 2, 3, 4])


def test_one_new_value_is_not_held_when_the_loop_makes_a_model_of_it(limited):
    sweep = "%%node sweep\nscores = []\nfor depth in depths:\n    model = [depth]\n    scores += slow('m', model)"
    limited.run(sweep, ticks=False)
    limited.run("%%node rate\nrate, depths, title = 1, [5, 1, 2, 3, 4], 'b'", ticks=False)
    assert (limited.ran, limited["scores"]) == (["m"], [5, 1, 2, 3, 4])


def test_a_hold_is_not_taken_for_an_error_that_the_cell_catches(notebook):
    notebook.ask("%config NBGraph.auto_limit = 0.1")
    notebook.run("%%node rate\nrate = 1")
    notebook.run("%%node fit\ntry:\n    model = slow('s', rate)\nexcept:\n    model = None")
    notebook.run("%%node rate\nrate = 2")
    assert (notebook.states["fit"], notebook["model"]) == ("stale", 1)


def test_time_outside_any_step_is_held_too(notebook):
    notebook.ask("%config NBGraph.auto_limit = 0.2")
    notebook.run("%%node rate\nrate = 1")
    notebook.run("%%node wait\nimport time\ntime.sleep(0.3)\ncopy = rate")
    notebook.run("%%node rate\nrate = 2")
    assert notebook.ran == ["rate"]
    notebook.ask("%config NBGraph.auto_limit = None")
    notebook.run("%%node rate\nrate = 3")
    assert notebook["copy"] == 3
