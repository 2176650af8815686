"""Every result that a node has had: the table, earlier values, differences and pins."""

import json

import pytest
from command_line import Folder


def history(notebook, node, *columns):
    return notebook[f"__import__('nbgraph').history({node!r})[{list(columns)}].values.tolist()"]


def columns(notebook, node):
    return notebook[f"list(__import__('nbgraph').history({node!r}))"][:-4]


def earlier(node, name, run):
    return f"__import__('nbgraph').value({node!r}, {name!r}, run={run})"


def stored(notebook):
    return b"".join(path.read_bytes() for path in notebook.home.rglob("*") if path.is_file())


def test_settings_come_from_dicts_keywords_plain_cells_and_sliders(notebook):
    notebook.run("import ipywidgets\nslider = ipywidgets.IntSlider(1)", "widgets")
    notebook.run("rate, kind = 10, 'flat'", "knobs")
    notebook.run("%%node config\nconfig = {'depth': 2, 'title': 'a'}")
    notebook.run("%%node fit\nmodel = [*dict(width=100).values(), config['depth'], rate, len(kind), slider.value] * 50")
    notebook.run("%%node judge\nscores = {'sum': sum(model[:5])}\nprint(len(model))")
    notebook.run("%%node config\nconfig = {'depth': 3, 'title': 'a'}")
    notebook.run(notebook.cells["fit"].replace("tick('fit')\n", "").replace("100", "200"))
    notebook.run("rate, kind = 20, 'steep'", "knobs")
    notebook.ask("%graph run")
    notebook.ask("slider.value = 5")
    notebook.ask("%graph run")

    settings = ['config["depth"]', "width", "rate", "kind", "slider.value"]
    assert sorted(columns(notebook, "judge")) == sorted([*settings, 'scores["sum"]', "output"])
    assert history(notebook, "scores", *settings, 'scores["sum"]', "output", "changed", "values") == [
        [2, 100, 10, "flat", 1, 117, 250, "", "stored"],
        [3, 100, 10, "flat", 1, 118, 250, "config", "stored"],
        [3, 200, 10, "flat", 1, 218, 250, "fit", "stored"],
        [3, 200, 20, "steep", 1, 229, 250, "", "stored"],
        [3, 200, 20, "steep", 5, 233, 250, "", "current"],
    ]
    assert b"steep" not in stored(notebook)
    notebook.restart()
    assert history(notebook, "judge", "rate", "kind")[2:4] == [[10, "(not stored)"], [20, "steep"]]


def test_an_undo_a_restart_and_an_equal_rerun_add_no_row(notebook):
    notebook.write("n.txt", "1")
    for source in ("x = int(open('n.txt').read())", "x = 2", "x = int(open('n.txt').read())  # again"):
        notebook.run(f"%%node a\n{source}")
    notebook.ask("%graph run a --force")
    notebook.restart()
    notebook.write("n.txt", "3")
    notebook.ask("%graph run")

    assert history(notebook, "a", "x", "changed") == [[1, ""], [2, "a"], [3, "a"]]
    assert "n.txt changed" in notebook.ask("%graph diff a 1 3").text


@pytest.mark.parametrize("way", ["in the kernel", "by its cell", "by its code", "by --was"])
def test_it_follows_a_node_that_is_renamed(notebook, way):
    notebook.run("%%node old\nx = 1", "cell", ticks=False)
    notebook.run("%%node old\nx = 2", "cell", ticks=False)
    if way != "in the kernel":
        notebook.cells.clear()
        notebook.restart()
    cell, option = "cell" if way in ("in the kernel", "by its cell") else "other", " --was old" * (way == "by --was")
    if way == "by its code":
        notebook.run("%%node new\nx = 2", cell, ticks=False)
    notebook.run(f"%%node new{option}\nx = 3", cell, ticks=False)
    notebook.cells[cell] = "%%node new\nx = 4"
    notebook.restart()

    assert history(notebook, "new", "x") == [[1], [2], [3], [4]]


def test_two_notebooks_in_a_folder_each_have_their_own_and_a_renamed_one_keeps_it(open_notebook):
    one, other = open_notebook("one.ipynb"), open_notebook("other.ipynb")
    one.run("%%node fit\nx = 1")
    one.save()
    other.run("%%node fit\nx = 2")
    other.save()
    one.path = one.path.rename(one.folder / "renamed.ipynb")
    one.restart(run_all=False)
    one.run("%%node fit\nx = 3")
    assert (history(one, "fit", "x"), history(other, "fit", "x")) == ([[1], [3]], [[2]])


def test_an_earlier_value_is_whole_with_the_parts_that_it_shared_then(notebook):
    notebook.run("%%node kinds\nimport numpy as np\nclass Model:\n    pass")
    notebook.run("%%node data\ngrid = np.arange(50_000)")
    notebook.run("%%node fit\nmodel = Model()\nmodel.rows = model.same = [1]\nmodel.tail = grid[-2:]")
    notebook.run("%%node data\ngrid = -np.arange(50_000)")
    notebook.restart()

    notebook.ask(f"old = {earlier('fit', 'model', 1)}\nold.rows.append(2)")

    assert notebook["old.tail.tolist(), old.same, isinstance(old, Model)"] == ([49_998, 49_999], [1, 2], True)
    assert notebook["model.tail.tolist(), model.rows"] == ([-49_998, -49_999], [1])
    assert notebook[f"int({earlier('fit', 'grid', 1)}[1]), {earlier('fit', 'model', 1)}.rows"] == (1, [1])


DIFFERENCES = {
    "pd.DataFrame({'a': [1, None, 3], 'b': list('xyz'), 'c': 0}); "
    "pd.DataFrame({'a': [1, None], 'b': ['x', None], 'd': 0})": [
        "rows: 3 → 2",
        "columns added: d",
        "columns removed: c",
        "b: 1 of 2 values",
    ],
    "pl.DataFrame({'a': [1, None], 'b': [1, 2]}); pl.DataFrame({'a': [2, None], 'b': [1.0, 2.0]})": [
        "a: 1 of 2 values",
        "b: Int64 → Float64",
    ],
    "np.array([[1, np.nan], [3, 4]]); np.array([[1, np.nan], [0, 0]])": ["2 of 4 values"],
    "np.zeros(3); np.zeros((2, 2))": ["shape 3 → 2×2"],
    "{'a': 1, 'b': {'c': 'x'}, 'gone': 0}; {'a': 1, 'b': {'c': 'y'}, 'new': 0}": [
        "keys added: new",
        "keys removed: gone",
        "b: c: 'x' → 'y'",
    ],
    "list(range(100)); [*range(99), 0, 0]": ["length 100 → 101", "1 of 100 items"],
    "types.SimpleNamespace(depth=2, name='a'); types.SimpleNamespace(depth=4, name='a')": ["depth: 2 → 4"],
    "1; 1.0": ["1 → 1.0"],
}


def test_values_are_compared_by_column_count_and_key(notebook):
    notebook.run("%%node imports\nimport types, numpy as np, pandas as pd, polars as pl")
    for pair, expected in DIFFERENCES.items():
        for source in pair.split("; "):
            notebook.run(f"%%node make\nv = {source}")
        said = notebook.ask("%graph diff make").text.partition("outputs\n  v:")[2]
        assert [line.strip() for line in said.strip().splitlines()] == expected


def test_a_diff_tells_of_code_above_inputs_and_what_was_shown(notebook):
    notebook.run("%%node settings\ndepth = 2\ncolour = 'red'", ticks=False)
    notebook.run("%%node report\nprint('same')\nprint(depth * 2)", ticks=False)
    notebook.ask("%graph diff report", fails="only one result")
    notebook.run("%%node settings\ndepth = 4\ncolour = 'red'", ticks=False)

    assert notebook.ask("%graph diff report").text.splitlines() == [
        "`report`, from run 1 to run 2",
        *("code of `settings`", "  - depth = 2", "  + depth = 4"),
        *("inputs", "  depth: 2 → 4"),
        *("shown", "  - 4", "  + 8"),
    ]
    notebook.ask("%graph diff report 1 7", fails="has no run 7. Its history has runs 1 to 2")
    notebook.ask("%graph diff report first", fails="Use it as `%graph diff NODE [RUN] [RUN]`")
    notebook.ask("%graph history reprot", fails="Did you mean `report`")
    notebook.ask(earlier("settings", "dept", 1), fails="left no `dept`. Did you mean `depth`")


def test_a_node_that_asks_for_past_results_is_not_served_from_the_cache(notebook):
    notebook.run("%%node judge\nimport nbgraph\nscore = 1")
    notebook.run("%%node best\nbest = int(nbgraph.history('judge').score.max())")
    notebook.run("%%node judge\nimport nbgraph\nscore = 2")
    notebook.restart()
    assert notebook["best"] == 2


def test_a_pin_and_small_results_outlive_the_eviction_of_large_ones(notebook):
    notebook.run("%config NBGraph.cache_limit = 10_000_000")
    source = "%%node fit\nimport numpy as np\nweights = np.full(400_000, {0})\nscore = {0}".format
    notebook.run(source(0))
    notebook.ask("%graph pin fit")
    for seed in range(1, 7):
        notebook.run(source(seed))

    rows = history(notebook, "fit", "score", "values")
    assert [score for score, _ in rows] == list(range(7))
    assert (rows[0][1], rows[1][1], rows[6][1]) == ("pinned", "gone: weights", "current")
    notebook.ask(earlier("fit", "weights", 2), fails="has left the cache")
    notebook.ask("%graph pin fit 2", fails="cannot be pinned: `weights` is gone")
    assert notebook[earlier("fit", "score", 2)] == 1

    notebook.ask("%config NBGraph.cache_limit = 1000")
    assert "(1 pinned)" in notebook.ask("%graph cache prune").text
    notebook.run(source(0))
    assert (notebook.ran, notebook["int(weights[-1])"]) == ([], 0)
    notebook.run(source(9))
    notebook.ask("%graph pin fit")
    notebook.ask("%graph unpin fit 1")
    notebook.ask("%graph cache prune")
    notebook.restart(run_all=False)
    assert notebook[f"int({earlier('fit', 'weights', -1)}[0])"] == 9
    assert history(notebook, "fit", "values")[0] == ["gone: weights"]


def test_it_is_bounded_and_keeps_its_numbers(notebook):
    notebook.run("%%node a\nx = 0", ticks=False)
    notebook.ask("%graph pin a")
    notebook.ask("for n in range(1, 1100):\n    get_ipython().nbgraph.node(f'%%node a\\nx = {n}')")

    assert notebook["list(__import__('nbgraph').history('a').index)"] == [1, *range(1001, 1101)]
    counting = f"__import__('sqlite3').connect({str(notebook.home / 'cache/traces.db')!r})"
    assert notebook[f"{counting}.execute('select count(*) from history').fetchone()[0]"] < 200


def test_it_holds_no_secret_and_nothing_of_no_store(notebook):
    notebook.run("%%node private --no-store\npin = 918273645\nphrase = 'unnamed-' + 'marker'  # private remark")
    notebook.run("%%node login\nAPI_TOKEN = 'made-up-0123456789'")
    notebook.run("%%node use\nsize = len(dict(password='other-made-up-98765')) + len(phrase + API_TOKEN) + pin % 2")
    notebook.run("%%node early\ncount = len('late-made-up-5555')")
    notebook.run("import os\nos.environ['SERVICE_KEY'] = 'late-made-up-5555'")
    notebook.ask("%graph run")

    assert history(notebook, "use", "size") == [[34]]
    for text in (b"made-up", b"unnamed-", b"private remark", (918273645).to_bytes(4, "little")):
        assert text not in stored(notebook)
    notebook.ask("%graph pin private", fails="has no history, since it is --no-store")


def test_the_command_line_shows_what_each_parameter_gave(tmp_path):
    folder = Folder(tmp_path)
    folder.save("%%node settings\ndepth = 1", "%%node judge\nscore = depth / 10")
    for depth in (2, 4):
        folder.nbgraph("run", "nb.ipynb", "-p", f"depth={depth}")

    rows = json.loads(folder.nbgraph("history", "nb.ipynb", "score", "--json").stdout)

    assert [(row["run"], row["depth"], row["score"]) for row in rows] == [(1, 2, 0.2), (2, 4, 0.4)]
    assert folder.nbgraph("history", "nb.ipynb", "judge").lines[2].split()[:3] == ["2", "4", "0.4"]
    assert "no node `nobody`" in folder.nbgraph("history", "nb.ipynb", "nobody", exits=2).stderr
