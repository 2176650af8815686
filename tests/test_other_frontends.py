"""A real kernel that is sent what VS Code, Colab and Quarto send."""

import json

import pytest

LOAD = "%load_ext nbgraph"
ALL_CELLS = f"{LOAD}\n%config NBGraph.all_cells = True"


class Frontend:
    """`cells` has each cell's text, by a handle that is never saved."""

    def __init__(self, notebook, **cells):
        self.notebook, self.cells = notebook, cells

    def request(self, text, metadata=None, store_history=True):
        answer = self.notebook.wait(self.notebook.send(text, "asked", metadata or {}, store_history))
        assert not answer.error, answer.error
        return self.notebook.shown("asked")

    def run(self, handle):
        return self.request(self.cells[handle], self.metadata(handle))

    def run_all(self):
        """What the last cell prints first."""
        return [self.run(handle) for handle in self.cells][-1].partition("\n")[0]

    def insert(self, before, **new):
        cells = list(self.cells.items())
        at = list(self.cells).index(before)
        self.cells = dict([*cells[:at], *new.items(), *cells[at:]])


class VSCode(Frontend):
    def __init__(self, notebook, has_ids, **cells):
        super().__init__(notebook, **cells)
        self.has_ids = has_ids
        self.request(f"__vsc_ipynb_file__ = {str(notebook.path)!r}", store_history=False)
        self.save()

    def metadata(self, handle):
        return {"cellId": f"vscode-notebook-cell:{self.notebook.path}#W{handle}sZmlsZQ%3D%3D"}

    def save(self):
        cells = [
            {"cell_type": "code", "source": text.replace("\n", "\r\n").splitlines(True)}
            | ({"id": f"id-{handle}"} if self.has_ids else {})
            for handle, text in self.cells.items()
        ]
        self.notebook.path.write_text(json.dumps({"cells": cells}))


class Colab(Frontend):
    def metadata(self, handle):
        return {"colab": {"cell_id": handle}}


class Quarto(Frontend):
    def metadata(self, handle):
        return {}

    def render(self):
        self.request("import json\n%reset -f\ndef ojs_define(): pass", store_history=False)
        return self.run_all()


@pytest.fixture
def kernel(open_notebook):
    return open_notebook(extension=False, env={"JPY_SESSION_NAME": ""})


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("header", ["%%node {}\n", ""], ids=["named", "all_cells"])
def test_vs_code_cells_are_found_in_the_saved_file(kernel, has_ids, header):
    def node(name, code):
        return header.format(name) + code

    first = LOAD if header else ALL_CELLS
    editor = VSCode(kernel, has_ids, load=first, a=node("a", "x = 1"), b=node("b", "x = 10"), c=node("c", "print(x)"))
    assert editor.run_all() == "10"

    del editor.cells["b"]
    editor.save()
    assert editor.run_all() == "1"

    editor.insert("c", new=node("new", "x += 2"))
    editor.save()
    editor.run("new")
    assert editor.run("c").startswith("3\n")

    del editor.cells["a"]
    editor.insert("new", again=node("a", "x = 5"))
    editor.save()
    assert editor.run_all() == "7"

    editor.insert("c", unsaved=node("unsaved", "x *= 2"))
    assert editor.run_all() == "14"
    editor.cells["unsaved"] = node("unsaved", "x *= 3")
    editor.save()
    assert editor.run_all() == "21"

    editor.cells = {handle: editor.cells[handle] for handle in ("load", "again", "unsaved", "new", "c")}
    editor.save()
    assert editor.run("c").startswith("17\n")
    assert len(kernel.states) == 4


def test_vs_codes_own_requests_are_no_nodes(kernel):
    editor = VSCode(kernel, True, load=ALL_CELLS, a="x = 1")
    editor.run_all()
    asked = "import json as _VSCODE_json\nprint(_VSCODE_json.dumps(x))\ndel _VSCODE_json"
    assert [editor.request(asked, store_history=False) for _ in range(2)] == ["1\n", "1\n"]
    assert kernel.states == {"x": "fresh"}


def test_colab_cells_keep_their_place_and_run_all_shows_the_order(kernel):
    colab = Colab(kernel, load=LOAD, rate="rate = 1", a="%%node a\nx = rate", b="%%node b\nx *= 10")
    colab.cells["c"] = "%%node c\nprint(x)"
    assert colab.run_all() == "10"
    colab.cells["rate"] = "rate = 2"
    colab.run("rate")
    assert colab.run("c").startswith("20\n")

    del colab.cells["b"]
    assert colab.run_all() == "2"
    del colab.cells["a"]
    colab.insert("c", again="%%node a\nx = -rate", new="%%node new\nx -= 1")
    assert colab.run_all() == "-3"


def test_quarto_renders_again_in_the_same_kernel(kernel):
    slow = "%%node a\ntick('a')\nx = rate"
    quarto = Quarto(kernel, load=LOAD, rate="rate = 1", a=slow, b="%%node b\nx *= 10", c="%%node c\nprint(x)")
    assert quarto.render() == "10"
    quarto.cells["rate"] = "rate = 2"
    del quarto.cells["b"]
    assert quarto.render() == "2"
    quarto.cells["rate"] = "rate = 1"
    assert quarto.render() == "1"
    assert kernel["bool(__import__('nbgraph').status().reason['a'] == 'cached')"]


def test_running_everything_again_with_no_ids_and_no_reset(kernel):
    console = Quarto(kernel, load=LOAD, first="rate = 1", a="%%node a\nx = rate", second="rate = 5")
    console.cells["b"] = "%%node b\nprint(x, rate)"
    assert console.run_all() == "1 5"
    console.cells["first"] = "rate = 2"
    assert console.run_all() == "2 5"
