def test_output_streams_live_and_comes_back_with_a_hit(notebook):
    source = "%%node show\nimport sys\nprint('one')\nprint('two', file=sys.stderr)\ndisplay('three')\n4"
    live = notebook.run(source)
    assert [each["msg_type"] for each in live.messages] == ["stream", "stream", "display_data", "execute_result"]
    assert notebook["_"] == 4

    notebook.restart()

    assert notebook.shown("show").startswith("one\ntwo\n'three'\n4\ncached · saved")


def test_a_descendants_output_is_replaced_under_its_own_cell(notebook):
    notebook.run("%%node n\nn = 2")
    live = notebook.run("%%node show\nfor i in range(n):\n    print('row', i, 'of', n)\n    display(i)")
    assert live.messages[0]["msg_type"] == "stream"
    assert notebook.shown("show") == "row 0 of 2\n0\nrow 1 of 2\n1\n"

    for n in (1, 4):
        notebook.run(f"%%node n\nn = {n}")
        rows = "".join(f"row {i} of {n}\n{i}\n" for i in range(n))
        assert notebook.shown("show").startswith(rows + "updated in")
        assert notebook.shown("n") == ""


def test_a_figure_is_shown_once_whether_drawn_or_restored(notebook):
    def images():
        return sum("image/png" in each.get("data", {}) for each in notebook.outputs["plot"])

    notebook.run("%%node data\nimport matplotlib.pyplot as plt\nheights = [1, 2]")
    notebook.run("%%node plot\nfig, ax = plt.subplots()\nax.plot(heights);")
    counts = [images()]
    notebook.run("%%node data\nimport matplotlib.pyplot as plt\nheights = [3, 2]")
    counts.append(images())
    notebook.restart()

    assert (notebook.ran, [*counts, images()]) == ([], [1, 1, 1])


def test_cleared_and_updated_displays_are_stored_as_they_ended(notebook):
    body = "print('gone')\nclear_output()\nhandle = display(0, display_id=True)\nhandle.update(9)"
    notebook.run(f"%%node show\nfrom IPython.display import clear_output\n{body}")

    notebook.restart()

    assert notebook.shown("show").startswith("9\ncached")


def test_a_log_handler_made_earlier_writes_to_the_node(notebook):
    notebook.run("%%node setup\nimport logging\nlogging.basicConfig(level='INFO', format='%(message)s')")
    notebook.run("%%node work\nlogging.info('working')\nx = 1")
    notebook.restart()
    assert notebook.ran == ["setup", "work"] and notebook.shown("work").startswith("working\n")

    notebook.run("%%node setup\nimport logging\nlogging.basicConfig(level='ERROR')")

    assert "working" not in notebook.shown("work")


def test_text_stays_text_when_outputs_are_joined(notebook):
    notebook.run("%%node n\nn = 0")
    notebook.run("%%node show\nprint('<b>' * n, end='')")

    notebook.run("%%node n\nn = 1")

    assert "<pre>&lt;b&gt;</pre>" in notebook.outputs["show"][-1]["data"]["text/html"]


def test_output_comes_back_to_a_node_that_was_blocked_and_needs_no_run(notebook):
    notebook.run("%%node a\nx = 1")
    notebook.run("%%node b\ny = 10 // x")
    notebook.run("%%node c\nprint('y is', y)")
    notebook.run("%%node a\nx = 0")
    assert notebook.shown("c") == "blocked · `b` failed\n"

    notebook.run("%%node a\nx = 1")

    assert (notebook.shown("c"), notebook.ran) == ("y is 10\n", [])
