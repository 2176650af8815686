"""Libraries that nbgraph has no file for. What is cheap runs again, what is slow does not, and the rest is said."""

import textwrap

import pytest

KIT = """
import types

options = types.SimpleNamespace(scale=1)
words = ["a"]
hooks = []
_precision = [1]

def precision(digits): _precision[0] = digits
def set_precision(digits):
    was, _precision[0] = _precision[0], digits
    return was
def register(hook): hooks.append(hook)
def measure(value): return value * options.scale * _precision[0] + sum(hook() for hook in hooks)

class Page:
    '''Its pickle leaves out its notes, and its lines come back as others.'''
    def __init__(self, *lines):
        self.lines, self.notes = [Line(each) for each in lines], []
    def __reduce__(self): return Page, tuple(each.text for each in self.lines)

class Line:
    def __init__(self, text): self.text = text
"""


@pytest.fixture
def notebook(open_notebook, tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    (site / "kit.py").write_text(KIT)
    notebook = open_notebook(env={"PYTHONPATH": str(site)})
    notebook.run("%%node imports\nimport kit", ticks=False)
    return notebook


def test_a_cheap_use_runs_in_each_kernel_and_when_asked_and_a_slow_one_does_not(notebook):
    source = "%%node use\ncheap = kit.measure(2)\ndear = slow('dear', kit.measure(3))"
    notebook.run(source)
    notebook.run("%%node below\ntotal = cheap + dear")

    notebook.restart()
    assert (notebook.ran, notebook["total"]) == (["use"], 5)

    notebook.run(source)
    assert notebook.ran == ["use"]
    assert "uses kit, which nbgraph does not follow" in notebook.ask("%graph why use").text


def test_a_node_whose_only_use_is_slow_is_served_whole(notebook):
    notebook.run("%%node use\nsize = 3\ndear = slow('dear', kit.measure(size))")

    notebook.restart()

    assert (notebook.ran, notebook["dear"]) == ([], 3)


def test_keep_serves_it_all_the_same(notebook):
    notebook.run("%%node use --keep\ncheap = kit.measure(2)")

    notebook.restart()

    assert (notebook.ran, notebook["cheap"]) == ([], 2)


SETTINGS = {
    "a call of any name": "kit.precision({})",
    "a call whose result is kept": "was = kit.set_precision({})",
    "an assignment": "kit.options.scale = {}",
    "beside other work": "rows = [1, 2]\nkit.precision({})\nprint(rows)",
    "through a variable": "digits = {}\nkit.precision(digits)",
    "in a helper": "def prepare(digits):\n    kit.precision(digits)\nprepare({})",
    "in a method": "class Run:\n    def start(self):\n        kit.options.scale = {}\nRun().start()",
    "under an import in a helper": "def prepare():\n    from kit import options\n    options.scale = {}\nprepare()",
}


@pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)
def test_a_setting_reaches_the_slow_work_below_it_and_is_made_in_each_kernel(notebook, setting):
    notebook.run(f"%%node setting\n{setting.format(2)}")
    notebook.run("%%node use\ndear = slow('dear', kit.measure(10))")

    notebook.run(f"%%node setting\n{setting.format(3)}")
    assert notebook["dear"] == 30

    notebook.restart()
    assert (notebook.ran, notebook["dear, kit.measure(1)"]) == (["setting"], (30, 3))


def test_other_lines_beside_a_setting_do_not_cost_the_slow_work_below(notebook):
    notebook.run("%%node setting\nkit.precision(2)\ntitle = 'a'")
    notebook.run("%%node use\ndear = slow('dear', kit.measure(10))")

    notebook.run("%%node setting\nkit.precision(2)\ntitle = 'b'")

    assert notebook.ran == ["setting"]


def test_a_setting_in_a_local_module_follows_its_edits(notebook):
    notebook.write("style.py", "import kit\ndef apply():\n    kit.precision(2)\n")
    notebook.run("%%node setting\nimport style\nstyle.apply()")
    notebook.run("%%node use\ndear = slow('dear', kit.measure(10))")

    notebook.write("style.py", "import kit\ndef apply():\n    kit.precision(40)\n")
    notebook.ask("%graph run")

    assert notebook["dear"] == 400


@pytest.mark.parametrize("setting", ["kit.options.scale = {}", "kit.precision({})"])
def test_each_node_sees_the_setting_above_it(notebook, setting):
    notebook.run(f"%%node first\n{setting.format(2)}")
    notebook.run("%%node between\nbetween = kit.measure(1)")
    notebook.run(f"%%node second\n{setting.format(5)}")

    notebook.run("%%node between\nbetween = kit.measure(10)")

    assert notebook["between, kit.measure(1)"] == (20, 5)
    assert set(notebook.states.values()) == {"fresh"}


def test_a_deleted_assignment_is_undone(notebook):
    notebook.run("%%node setting\nkit.options.scale = 2\nkit.options.extra = 1\nkit.words.append('b')")
    notebook.run("%%node use\nseen = kit.measure(1), hasattr(kit.options, 'extra'), list(kit.words)")

    notebook.run("%%node setting\npass")

    assert notebook["seen"] == (1, False, ["a"])


def test_what_cannot_be_undone_is_stale_and_does_not_outlive_the_kernel(notebook):
    notebook.run("%%node setting\nkit.precision(2)")
    notebook.run("%%node use\ndear = slow('dear', kit.measure(10))")
    notebook.run("%%node below\nbelow = dear + 1")

    said = notebook.run("%%node setting\npass").text
    assert "stale: use" in said and "settings of kit that only a restart undoes" in notebook.shown("use")
    assert [notebook.states[name] for name in ("setting", "use", "below")] == ["fresh", "stale", "stale"]

    notebook.run("%%node use\ndear = slow('dear', kit.measure(10))\nmore = 1")
    assert notebook.ran == ["use"]

    notebook.restart()
    assert notebook["below"] == 11
    assert set(notebook.states.values()) == {"fresh"}


def test_a_setting_below_spoils_neither_the_imports_nor_a_result_that_stays_the_same(notebook):
    notebook.run("%%node above\nlines = len(kit.Page('a').lines)")
    notebook.run("%%node setting\nkit.precision(2)")

    notebook.run("%%node imports\nimport kit\ntitle = 'a'")
    notebook.run("%%node above\nlines = len(kit.Page('a').lines)")

    assert notebook.ran == ["above"] and set(notebook.states.values()) == {"fresh"}


def test_a_local_modules_connection_and_function_attributes_are_as_in_a_clean_run(notebook):
    connect = "def connect():\n    global con\n    con = sqlite3.connect(':memory:')\n"
    notebook.write("own.py", f"import sqlite3\ncon = None\n{connect}def count():\n    count.n += 1\ncount.n = 0")
    notebook.run("%%node start\nimport own\nown.connect()")
    notebook.run("%%node count\nown.count()")

    notebook.run("%%node count\nown.count();")
    notebook.restart()

    assert notebook["own.count.n, own.con.execute('select 1').fetchone()"] == (1, (1,))


def test_a_restored_step_makes_its_helpers_setting_or_says_that_it_has_not(notebook):
    helper = "def train(digits):\n    {}\n    return slow('train', 1)\nmodel = train(3)"
    notebook.run("%%node fixed\n" + helper.format("kit.options.scale = 2"))
    notebook.run("%%node given\n" + helper.format("kit.set_precision(digits)"))

    notebook.restart()

    assert (notebook.ran, notebook["kit.options.scale"]) == (["fixed", "given"], 2)
    assert "restored without its `set_precision`" in notebook.shown("given")


def test_a_function_that_a_library_holds_follows_its_globals(notebook):
    notebook.run("%%node hook\ndef bonus():\n    return BONUS\nkit.register(bonus)")
    notebook.run("%%node bonus\nBONUS = 1")
    notebook.run("%%node use\ndear = slow('dear', kit.measure(10))")

    notebook.run("%%node bonus\nBONUS = 5")

    assert notebook["dear"] == 15


def test_an_object_is_made_again_and_not_copied(notebook):
    notebook.run("%%node make\npage = kit.Page('a', 'b')\npage.notes.append('made')")
    notebook.run("%%node take\nline = page.lines[0]")
    notebook.run("%%node change\nline.text += '!'\npage.notes.append('one')")
    notebook.run("%%node look\nseen = page.lines[0].text, list(page.notes)")

    said = notebook.run("%%node change\nline.text += '?'\npage.notes.append('two')").text

    assert notebook["seen"] == ("a?", ["made", "two"])
    assert "ran again for their values: make, take" in said


def test_a_change_through_a_part_reaches_the_whole(notebook):
    notebook.run("%%node make\npage = kit.Page('a')\nline = page.lines[0]")
    notebook.run("%%node change\nline.text += '!'")
    notebook.run("%%node look\nseen = page.lines[0].text")

    notebook.run("%%node change\nline.text += '?'")

    assert notebook["seen"] == "a?"


def test_a_change_that_no_pickle_shows_reaches_its_readers(notebook):
    notebook.run("%%node make\npage = kit.Page('a')")
    notebook.run("%%node change\npage.notes.append('one')")
    notebook.run("%%node look\nseen = list(page.notes)")

    notebook.run("%%node change\npage.notes.append('two')")

    assert notebook["seen"] == ["two"]


def test_an_unseeded_draw_beside_a_cheap_use_does_not_cost_the_slow_work_below(notebook):
    notebook.run("%%node split\nimport random\npicked = random.random()\nscaled = kit.measure(picked)")
    notebook.run("%%node fit\nmodel = slow('fit', scaled)")
    model = notebook["model"]

    notebook.restart()

    assert (notebook.ran, notebook["model"]) == (["split"], model)


def test_a_remade_node_no_longer_says_cached(notebook):
    notebook.run("%%node make\nnumbers = (n for n in range(3))\nprint('made')")
    notebook.run("%%node use\nfirst = next(numbers)")

    said = notebook.run("%%node use\nfirst = next(numbers) + 1").text

    assert notebook.ran == ["make", "use"] and "ran again for their values: make" in said


def test_a_thread_that_outlives_its_cell_prints_into_no_other(notebook):
    start = """import threading
    go = threading.Event()
    late = threading.Thread(target=lambda: go.wait() and print("late"))
    late.start()"""
    notebook.run("%%node start\n" + textwrap.dedent("    " + start))

    notebook.run("%%node other\ngo.set()\nlate.join()\nprint('own')")

    assert notebook["__import__('nbgraph')._session().nodes()[-1].outputs[0]['text']"] == "own\n"


@pytest.mark.slow
def test_a_compiled_function_from_a_plain_cell_is_said_to_be_old(notebook):
    pytest.importorskip("numba")
    define = "import numba\n@numba.njit\ndef amplify(v):\n    return v * GAIN"
    notebook.run(define, id="define")
    notebook.run("%%node gain\nGAIN = 2")
    notebook.run("%%node use\nout = amplify(5)")

    notebook.run("%%node gain\nGAIN = 3")
    assert notebook.states["use"] == "stale" and "compiled with other globals" in notebook.shown("use")

    notebook.run(define, id="define")
    notebook.ask("%graph run use")
    assert (notebook["out"], notebook.states["use"]) == (15, "fresh")


@pytest.mark.slow
def test_the_elements_of_one_native_tree_change_together(notebook):
    pytest.importorskip("lxml")
    notebook.run("%%node make\nfrom lxml import etree\nroot = etree.XML('<a><b>1</b></a>')\nleaf = root[0]")
    notebook.run("%%node change\nleaf.text += '2'")
    notebook.run("%%node look\ntext = etree.tostring(root)")

    notebook.run("%%node change\nleaf.text += '3'")

    assert notebook["text"] == b"<a><b>13</b></a>"


MODELS = {
    "optuna": ("m = optuna.create_study()", "m.optimize(lambda t: t.suggest_float('x', 0, 1), 3)", "m.best_value"),
    "xgboost": ("d = xgboost.DMatrix(X, y)", "m = xgboost.train({'nthread': 1}, d, 2)", "m.predict(d).tolist()"),
    "keras": (
        "m = keras.Sequential([keras.layers.Dense(1)])\nm.compile('adam', 'mse')",
        "m.fit(X, y, verbose=0)",
        "m.predict(X, verbose=0).tolist(), int(m.optimizer.iterations)",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("library", MODELS)
def test_slow_work_on_an_object_that_a_cheap_node_makes_is_not_repeated(open_notebook, library):
    pytest.importorskip("torch" if library == "keras" else library)
    make, train, ask = MODELS[library]
    target, _, call = train.rpartition(" = ") if train.startswith("m = ") else ("done", "", train)
    notebook = open_notebook(env={"KERAS_BACKEND": "torch"})
    notebook.run(f"%%node data\nimport {library}, numpy as np\nX, y = np.eye(4, dtype='f4'), np.arange(4.0)")
    notebook.run(f"%%node make\n{make}")
    notebook.run(f"%%node train\n{target} = slow('work', {call})")
    found = notebook[ask]

    notebook.restart()
    assert "work" not in notebook.ran and notebook[ask] == found

    notebook.run(f"%%node train\n{target} = slow('work', {call})\nmore = 1")
    assert "work" not in notebook.ran and notebook[ask] == found
