"""Seeded sessions of editing in JupyterLab, against a clean run after every step."""

import contextlib
import io
import os
import random

import pytest

pytest.importorskip("playwright.sync_api")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

SEEDS = range(int(os.environ.get("NBGRAPH_SEEDS", "1")))
START = "import time\na, b, rows = 1, 2, [3]\ndef grow(values): values.append(len(values))"
FIXED = 2
"""The cells at the top that are left alone."""
LINES = ["a = {n}", "b = a + {n}", "a += b", "rows.append(a)", "rows = rows[-2:]", "grow(rows)", "b = sum(rows)"]
PRINTS = ["print(a)", "print(b, {n})", "print(rows)"]
BREAKS = ["1 / 0", "oops("]
SLOW = "time.sleep(0.5)"


class Editor:
    def __init__(self, lab, seed):
        self.lab, self.draw = lab, random.Random(seed)
        self.header = "%%node\n" * (seed % 2)
        self.undos = []
        load = "%load_ext nbgraph" + ("" if self.header else "\n%config NBGraph.all_cells = True")
        lab.open(load, self.header + START, *(self.new_text() for _ in range(5)))

    def new_text(self, first=None):
        lines = [*self.draw.sample(LINES, self.draw.randint(0, 2)), self.draw.choice(PRINTS)]
        return self.header + "\n".join([first, *lines] if first else lines).format(n=self.draw.randrange(9))

    def pick(self):
        index = self.draw.randrange(FIXED, len(self.lab.snapshot()))
        self.lab.activate(index)
        return index

    def edit(self, first=None):
        index = self.pick()
        self.undos.append((index, self.lab.snapshot()[index]["source"]))
        self.lab.edit(index, self.new_text(first))
        return index

    def edit_and_run(self):
        self.lab.run(self.edit(self.draw.choice([None, None, *BREAKS])))

    def undo_edit(self):
        index, text = self.undos.pop() if self.undos else (self.pick(), self.new_text())
        self.lab.edit(min(index, len(self.lab.snapshot()) - 1), text)

    def run(self):
        self.lab.run(self.pick())

    def insert(self):
        self.lab.insert(self.pick(), self.new_text())

    def move(self):
        self.lab.command("notebook:move-cell-up" if self.pick() > FIXED else "notebook:move-cell-down")

    def paste(self):
        if len(self.lab.snapshot()) > FIXED + 2:
            self.pick()
            self.lab.command(self.draw.choice(["notebook:cut-cell", "notebook:copy-cell"]))
            self.pick()
            self.lab.command("notebook:paste-cell-below")

    def delete_and_undo(self):
        self.pick()
        self.lab.command("notebook:delete-cell")
        self.lab.run(len(self.lab.snapshot()) - 1)
        self.lab.command("notebook:undo-cell-action")

    def split(self):
        lines = self.lab.snapshot()[index := self.pick()]["source"].count("\n")
        if lines > bool(self.header):
            self.lab.split(index, self.draw.randint(1 + bool(self.header), lines))

    def merge(self):
        if len(self.lab.snapshot()) > FIXED + 2 and self.pick() > FIXED:
            self.lab.command("notebook:merge-cell-above")

    def to_markdown_and_back(self):
        index = self.pick()
        self.lab.command("notebook:change-cell-to-markdown")
        self.lab.run(len(self.lab.snapshot()) - 1)
        self.lab.activate(index)
        self.lab.command("notebook:change-cell-to-code")

    def clear(self):
        self.pick()
        self.lab.command("notebook:clear-cell-output")

    def interrupt(self):
        self.lab.run(self.edit(SLOW), wait=False)
        self.lab.page.wait_for_timeout(self.draw.randrange(100, 500))
        self.lab.command("notebook:interrupt-kernel")

    def reload(self):
        self.lab.run(self.edit(SLOW), wait=False)
        self.lab.reload()

    def mend(self):
        for index, cell in enumerate(self.lab.snapshot()):
            first, *rest = cell["source"].split("\n")
            lines = [line for line in (first, *(each for each in rest if each != "%%node")) if line not in BREAKS]
            self.lab.edit(index, "\n".join(lines))


RUNS = [Editor.run, Editor.edit_and_run]
STEPS = [*RUNS * 3, Editor.edit, Editor.undo_edit, Editor.insert, Editor.move, Editor.paste, Editor.delete_and_undo]
STEPS += [Editor.split, Editor.merge, Editor.to_markdown_and_back, Editor.clear, Editor.interrupt, Editor.reload]


def clean_run(cells):
    """What each cell prints. It goes on after an error, as a person who runs the cells in turn would."""
    names, printed = {}, []
    for cell in cells[1:]:
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SyntaxError, ZeroDivisionError):
            exec(cell["source"].removeprefix("%%node").replace(SLOW, "pass"), names)
        printed.append(out.getvalue())
    return ["", *printed]


def check(lab, history):
    lab.settle()
    cells = lab.snapshot()
    wrong = [
        (index, cell["text"], right)
        for index, (cell, right) in enumerate(zip(cells, clean_run(cells), strict=True))
        if cell["look"] in ("fresh", "cached") and cell["text"] != right
    ]
    assert not wrong, "\n".join([*history, *map(str, cells)])
    return cells


@pytest.mark.parametrize("seed", SEEDS)
def test_every_output_under_a_fresh_mark_is_that_of_a_clean_run(lab, seed):
    editor, history = Editor(lab, seed), []
    lab.run_all()
    steps = editor.draw.sample(STEPS, len(STEPS))
    for turn, step in enumerate(steps, 1):
        step(editor)
        history.append(step.__name__)
        check(lab, history)
        if turn % 9 == 0:
            editor.mend()
            lab.run_stale()
            history.append("the button")
            cells = check(lab, history)
            nodes = [each for each in cells[1:] if each["source"].strip() and each["source"].startswith(editor.header)]
            assert {cell["look"] for cell in nodes} <= {"fresh", "cached"}, "\n".join([*history, *map(str, cells)])
