import pytest


def test_an_edit_reruns_what_it_reaches_and_a_restart_nothing(notebook):
    notebook.run("%%node load\nrows = [3, 1, 2]")
    notebook.run("%%node tidy\nrows.sort()")
    notebook.run("%%node other\nlabel = 'x'")
    notebook.run("%%node first\nfirst = rows[0]")

    notebook.run("%%node tidy\nrows.sort(reverse=True)")
    assert (notebook.ran, notebook["rows, first"]) == (["tidy", "first"], ([3, 2, 1], 3))

    notebook.restart()
    assert (notebook.ran, notebook["rows, first"]) == ([], ([3, 2, 1], 3))

    notebook.run("%%node tidy\nrows.sort()  # as it was")
    assert (notebook.ran, notebook["first"]) == ([], 1)


def test_equal_result_spares_descendants(notebook):
    notebook.run("%%node limit\nlimit = 2 + 2")
    notebook.run("%%node rows\nrows = list(range(limit))")

    notebook.run("%%node limit\nlimit = 4")

    assert (notebook.ran, notebook["rows"]) == (["limit"], [0, 1, 2, 3])


def test_a_reader_that_loses_its_source_follows_the_one_above(notebook):
    notebook.run("%%node load\nweights = [1, 1]")
    notebook.run("%%node tweak\ntrial = weights\ntrial[0] = 9")
    notebook.run("%%node total\ntotal = sum(weights)")

    notebook.run("%%node tweak\ntrial = [9]")
    assert notebook["total"] == 2

    notebook.delete("tweak")
    notebook.ask("pass")
    assert notebook["'trial' in globals()"] is False


def test_declared_branches_are_apart_and_a_hidden_writer_is_named_once(notebook):
    notebook.run("%%node load\nrows = [1]")
    notebook.run("%%node left --deps load\nrows.append(2)")

    assert "not from `left`" in notebook.run("%%node right --deps load\nn = len(rows)").text
    assert "not from" not in notebook.run("%%node right --deps load\nn = len(rows) * 10").text
    assert notebook["n, rows, __import__('nbgraph').value('load', 'rows')"] == (10, [1, 2], [1])


def test_branches_each_get_their_own_run_of_a_generator(notebook):
    notebook.run("%%node source\nnumbers = (n for n in range(3))")
    notebook.run("%%node low --deps source\nlow = min(numbers)")
    notebook.run("%%node high --deps source\nhigh = max(numbers)")

    notebook.ask("%graph run")

    assert (notebook.ran, notebook["low, high"]) == ([], (0, 2))


def test_modes(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node seed\nimport random\nrandom.seed(1)")
    notebook.run("%%node load\nrows = [1]")
    notebook.run("%%node grow\nextend = rows.extend([2])")
    notebook.run("%%node aside\nunused = 0")
    notebook.run("%%node total\nfrom random import randrange\ntotal = sum(rows) + randrange(100)")
    assert notebook.ran == []

    notebook.ask("%graph run total")
    assert (notebook.ran, notebook["total"]) == (["seed", "load", "grow", "total"], 3 + 17)

    notebook.ask("%config NBGraph.mode = 'lazy'")
    notebook.run("%%node load\nrows = [5]")
    assert notebook.ran == ["load"]
    assert "stale" in notebook.ask("print(total)").text
    assert "total" in notebook.ask("%graph run --dry-run").text
    assert notebook.ran == []


def test_out_manual_and_no_store(notebook):
    notebook.run("%%node size --no-store\nsize = 2")
    notebook.run("%%node model --manual --out model\nscratch = [0]\nmodel = scratch * size")

    assert "held: model" in notebook.run("%%node size --no-store\nsize = 3").text
    assert notebook["model, 'scratch' in globals()"] == ([0, 0], False)

    notebook.ask("%graph run model")
    notebook.restart()
    assert (notebook.ran, notebook["model"]) == (["size"], [0, 0, 0])


def test_an_unnamed_node_is_called_after_what_it_defines(notebook):
    notebook.run("%%node\nprices = [1]", id="one")
    notebook.run("%%node\nprices = prices * 2", id="two")
    notebook.ask("%graph remove prices_2")

    assert (notebook.states, notebook["prices"]) == ({"prices": "fresh"}, [1])


def test_await_runs_on_the_kernels_loop(notebook):
    notebook.run("import asyncio\nloop = id(asyncio.get_running_loop())")
    notebook.run("%%node n\nn = 1")
    notebook.run("%%node wait\nawait asyncio.sleep(0)\nseen = n, id(asyncio.get_running_loop()) == loop")

    notebook.run("%%node n\nn = 2")

    assert notebook["seen"] == (2, True)


def test_a_figure_is_rewound_with_all_that_holds_its_parts(notebook):
    notebook.run("%%node axes\nimport matplotlib.pyplot as plt\nfig, (ax, _) = plt.subplots(2)\nlines = ax.plot([1])")
    notebook.run("%%node key\nlegend = ax.legend(['a'])")
    notebook.run("%%node more\nax.axhline(3, label='old')\nax.legend();")
    notebook.restart()
    assert (notebook.ran, notebook["legend.axes is ax, legend is ax.get_legend()"]) == ([], (True, False))

    notebook.run("%%node more\nax.axhline(4, label='new');")

    assert notebook.ran == ["more"]
    assert notebook["len(ax.lines), ax.lines[1].get_label(), lines[0] is fig.axes[0].lines[0]"] == (2, "new", True)


def test_a_slider_keeps_its_position_and_an_old_one_is_a_hit(notebook):
    notebook.run("%%node knob\nimport ipywidgets\nknob = ipywidgets.IntSlider(1)")
    notebook.run("%%node square\nsquare = knob.value ** 2")
    notebook.ask("knob.value = 3")
    notebook.ask("%graph run")
    notebook.run("%%node knob\nimport ipywidgets\nknob = ipywidgets.IntSlider(1)\nspare = 0")
    assert notebook["knob.value, square"] == (3, 9)

    notebook.ask("knob.value = 1")
    notebook.ask("%graph run")
    assert (notebook.ran, notebook["square"]) == ([], 1)


def test_why_after_a_forced_run(notebook):
    notebook.run("%%node a\nx = 1")
    notebook.ask("%graph run a --force")
    assert "last ran because it was forced" in notebook.ask("%graph why a").text

    notebook.run("%%node a\nx = 1")

    assert notebook.ask("%graph why a").text == "`a` is fresh. It was restored from the cache\n"


@pytest.mark.parametrize("first", ["", "1"], ids=["gains", "loses"])
def test_verify_names_a_variable_that_only_one_run_defines(notebook, first):
    notebook.ask(f"import builtins\nbuiltins.__dict__.update(unseen={first!r})")
    notebook.run("%%node a\nif unseen: rows = [1]")
    notebook.ask("builtins.__dict__.update(unseen=not unseen)")

    assert "a differs in `rows`" in notebook.ask("%graph verify").text


@pytest.mark.parametrize("make", ["rows = [1]\nother = rows", "other = [1]\nrows = other"])
def test_a_change_in_place_reaches_an_alias_that_is_no_longer_rebound(notebook, make):
    notebook.run(f"%%node make\n{make}")
    notebook.run("%%node rebind\nrows = [0]")
    notebook.run("%%node change\nother.append(2)")

    notebook.run("%%node rebind\npass")
    assert notebook["rows, rows is other"] == ([1, 2], True)

    notebook.run("%%node rebind\nrows = [0]")
    notebook.delete("rebind")
    notebook.ask("%graph run")
    assert notebook["rows, rows is other"] == ([1, 2], True)
