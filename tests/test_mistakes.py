"""Bad input gets a short message with the way out, and loses nothing."""

from harness import eventually


def test_refused_cells_leave_the_graph_as_it_was(notebook):
    notebook.run("%%node a\nx = 1")
    notebook.run("%%node b --deps a\ny = x + 1")

    refusals = [
        notebook.run("%%node a\nx = (", fails="SyntaxError"),
        notebook.run("%%node a --dpes b\nx = 2", fails="Did you mean `--deps`"),
        notebook.run("%%node a --deps b\nx = 2", fails="a → b → a"),
        notebook.run("%%node a\nx = 3", id="another", fails="%graph remove a"),
        notebook.ask("%graph why bb", fails="Did you mean `b`"),
    ]

    assert not any("nbgraph/" in answer.text or answer.text.count("\n") > 6 for answer in refusals)
    assert (notebook.states, notebook["x, y"]) == ({"a": "fresh", "b": "fresh"}, (1, 2))


def test_an_unknown_dep_blocks_and_suggests(notebook):
    notebook.run("%%node load\nx = 1")

    assert "Did you mean `load`" in notebook.run("%%node use --deps laod\ny = x").text

    notebook.ask("%graph run", fails="`use` is blocked")


def test_a_traceback_has_the_users_lines_and_none_of_ours(notebook):
    notebook.run("%%node helpers\ndef share(parts):\n    return 10 // parts")
    notebook.restart()

    text = notebook.run("%%node use\nkept = 5\nshare(0)", fails="ZeroDivisionError").text

    assert "----> 4 share(0)" in text and "return 10 // parts" in text
    assert "nbgraph" not in text and "get_ipython" not in text
    assert notebook["kept"] == 5


def test_debug_opens_in_the_frame_that_failed(notebook):
    notebook.run("%%node use\ndef f(clue):\n    return 1 / 0\nf('found me')", fails="ZeroDivisionError")
    notebook.answers = ["print(clue)", "q"]

    assert "found me\n" in notebook.ask("%debug").text


def test_an_interrupt_leaves_the_node_stale_and_its_input_as_it_was_written(notebook):
    notebook.run("%%node load\nrows = [1]")
    body = "import time\nrows.append(2)\ntick('slow')\nwhile True: time.sleep(0.01)"
    sent = notebook.send(f"%%node slow\n{body}", "slow")
    eventually(notebook.take_ran)

    notebook.manager.interrupt_kernel()
    answer = notebook.wait(sent)

    assert "KeyboardInterrupt" in answer.error and "nbgraph" not in answer.text
    assert (notebook.states, notebook["rows"]) == ({"load": "fresh", "slow": "stale"}, [1, 2])
    assert notebook["__import__('nbgraph').value('load', 'rows')"] == [1]


def test_a_failure_below_is_named_and_shown_under_its_own_cell(notebook):
    notebook.run("%%node parts\nparts = 2")
    notebook.run("%%node share\nshare = 10 // parts")
    notebook.run("%%node label\nlabel = str(share)")

    notebook.run("%%node parts\nparts = 0")

    assert "failed: share" in notebook.shown("parts") and "blocked: label" in notebook.shown("parts")
    assert "10 // parts" in notebook.shown("share")
    assert notebook.states == {"parts": "fresh", "share": "failed", "label": "blocked"}
