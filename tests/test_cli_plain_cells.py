"""Plain cells between nodes, which the command runs as Run All would."""

import pytest
from command_line import Folder


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize("words", [[], ["-j", "2"], ["total"]])
def test_plain_cells_read_and_change_what_nodes_made(folder, words):
    folder.save(
        "%load_ext nbgraph\n%config NBGraph.mode = 'declare'\ndef grow(items):\n    items.append(10)",
        "%%node rows\nrows = [1, 2, 3]\nalias = rows",
        "grow(alias)",
        "print(rows.pop(0))",
        "%%node total\nprint('total', sum(rows))",
        "%graph run -j 8",
    )

    first, second = (folder.nbgraph("run", "nb.ipynb", *words) for _ in range(2))

    assert "total 15" in first.lines
    assert "total 15" in second.lines
    assert (first.ran, second.ran) == (["rows", "total"], [])


def test_plain_cell_sees_a_file_that_a_node_wrote_and_the_reverse(folder):
    folder.save(
        "%%node write\nfrom pathlib import Path\nPath('a' + '.txt').write_text('one');",
        "open('b.txt', 'w').write(open('a.txt').read() + ' two');",
        "%%node read\nprint(Path('b.txt').read_text())",
    )

    assert "one two" in folder.nbgraph("run", "nb.ipynb").lines


def test_failing_plain_cell_ends_the_run(folder):
    folder.save("%%node a\na = 0", "b = 1 / a", "%%node c\nc = 1")

    done = folder.nbgraph("run", "nb.ipynb", "-o", "out.ipynb", exits=1)

    assert done.ran == ["a"]
    assert "the plain cell #2 failed with ZeroDivisionError" in done.stderr
    assert "ZeroDivisionError" in folder.shown("out.ipynb")[1]


@pytest.mark.parametrize("option", ["", "--on-error continue", "--on-error skip"])
def test_failed_node_is_tried_once(folder, option):
    folder.save(
        f"%%node bad {option}\nwith open('tries', 'a') as file:\n    file.write('x')\nbad = 1 / 0",
        "print('one')",
        "%%node below\nbelow = bad",
        "print('two')",
        "%%node other\nother = 1",
    )

    done = folder.nbgraph("run", "nb.ipynb", "--keep-going", exits=0 if "skip" in option else 1)

    assert (folder.path / "tries").read_text() == "x"
    assert done.ran == ["other"]
    assert "skip" in option or "failed: bad (ZeroDivisionError" in done.lines[-1]


def test_no_node_runs_below_a_plain_cell_that_could_not(folder):
    folder.save("%%node a\nrate = 1", "%%node bad\nbad = 1 / 0", "rate = bad", "%%node use\nprint(rate)")

    done = folder.nbgraph("run", "nb.ipynb", "--keep-going", exits=1)

    assert done.ran == ["a"]
    assert "the plain cell #3 above it has not run" in done.stdout


def test_forced_node_above_a_plain_cell_runs_once(folder):
    folder.save("%%node a\na = 1", "b = a + 1", "%%node c\nc = b")

    assert folder.nbgraph("run", "nb.ipynb", "--force").ran == ["a", "c"]
    assert folder.nbgraph("run", "nb.ipynb", "a", "c", "--force").ran == ["a", "c"]


def test_plain_cell_does_not_set_off_an_effect_that_was_not_named(folder):
    folder.save("%%node send --effect\nsent = open('sent', 'w').write('x')", "n = sent", "%%node show\nn")

    folder.nbgraph("run", "nb.ipynb", "show", exits=1)

    assert not (folder.path / "sent").exists()


def test_magics_shell_lines_help_and_await_work(folder):
    folder.save(
        "%matplotlib inline\nwords = !echo one two",
        "len?",
        "import asyncio\nawait asyncio.sleep(0)",
        "%%node show\nawait asyncio.sleep(0)\nprint(words[0].split())",
    )

    done = folder.nbgraph("run", "nb.ipynb")

    assert "['one', 'two']" in done.lines
    assert "Return the number of items" in done.stdout
