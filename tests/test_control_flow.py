import nbformat
import pytest


def save(notebook, name, *sources):
    nbformat.write(nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, sources)]), notebook.folder / name)


def test_routes_skip_and_join(notebook):
    notebook.run("%%node order\nweight = 2")
    notebook.run("%%node parcel --when 'weight < 30'\nfee = 5")
    notebook.run("%%node freight --when 'weight >= 30'\nfee, pallets = 80, 1")
    notebook.run("%%node crane\ncrane = pallets")
    notebook.run("%%node bill --deps parcel freight --merge fee=list\ndue = sum(fee)")
    assert [notebook.states[name] for name in ("freight", "crane")] == ["skipped"] * 2

    notebook.run("%%node order\nweight = 40")
    assert notebook["fee, due, crane"] == ([80], 80, 1)

    notebook.restart()
    assert (notebook.ran, notebook["due"]) == ([], 80)


def test_a_merge_is_in_declared_order_whichever_finishes_first(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node slow\nimport time\ntime.sleep(0.3)\nword, table = 'a', {'k': 1}")
    notebook.run("%%node fast\nword, table = 'b', {'k': 2}")
    notebook.run("%%node glue\ndef glue(a, b): return a + b")
    notebook.run("%%node join --deps slow fast --merge word=glue\nsaid = word")
    notebook.run("%%node clash --deps slow fast --merge table=dict\ntable")

    notebook.ask("%graph run -j 3 --keep-going", fails="both `slow` and `fast` give the key 'k'")

    assert notebook["said"] == "ab"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--when 'flags > 0'", "--when flags > 0 of `work` failed with ValueError"),
        ("--until missing", "--until missing of `work` failed with NameError"),
        ("--each 'x in 5'", "--each x in 5 of `work` failed with TypeError"),
    ],
)
def test_a_bad_expression_names_its_node_and_option(notebook, options, said):
    notebook.run("%%node flags\nimport pandas as pd\nflags = pd.Series([1, 0])")

    assert "nbgraph/" not in notebook.run(f"%%node work {options}\ny = 1", fails=said).text


def test_typed_ports(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node load --typed\nrows: list[int] = [1]")
    notebook.run("%%node shout --typed\nrows: list[str]\nloud = rows")
    for command in ("%graph run shout", "%graph run"):
        notebook.ask(command, fails="`shout` takes `rows: list[str]`, but `load` gives `rows: list[int]`")
        assert notebook.ran == []

    notebook.run("%%node load\nimport pandas as pd\nrows = [1]\ntable = pd.DataFrame()")
    notebook.ask("%graph run", fails="`load` gives list (rows[0] is int)")

    notebook.run("%%node shout --typed\ntable: pd.DataFrame\nloud: int = '1'")
    notebook.ask("%graph run", fails="`shout` declares `loud: int`, but it gives str")


@pytest.mark.parametrize("how", ["", "--on thread", "--on process"])
def test_a_fan_out_caches_each_item_by_its_content(notebook, how):
    notebook.ask("%config NBGraph.jobs = 2" if how else "pass")
    notebook.run("%%node types\nimport dataclasses\n@dataclasses.dataclass\nclass Job: n: int")
    notebook.run("%%node jobs\njobs = {'a': Job(1), 'b': Job(2)}")
    notebook.run(f"%%node work --each 'k, job in jobs.items()' --out done {how}\nprint(k)\ndone = Job(job.n * 10)")

    notebook.run("%%node jobs\njobs = {'c': Job(3), 'a': Job(1), 'b': Job(2)}")

    assert notebook.ran == ["jobs", "work"]
    assert notebook["done == [Job(30), Job(10), Job(20)], 'k' in globals()"] == (True, False)
    assert notebook.shown("work").startswith("c\na\nb\n")


def test_branches_draw_in_turn_from_a_seeded_generator(notebook):
    notebook.run("%%node seed\nimport random\nrandom.seed(1)")

    notebook.run("%%node draw --each 'i in range(4)'\nx = random.random() if i else 0")

    assert notebook["x[1:] == (lambda r: [r.random() for _ in range(3)])(random.Random(1))"]


def test_ten_thousand_branches(notebook):
    notebook.run("%%node squares --each 'i in range(10_000)'\nsquare = i * i", ticks=False)

    assert notebook["square == [i * i for i in range(10_000)]"]


def test_a_loop_resumes_and_says_why_it_ended(notebook):
    notebook.run("%%node start\npath = [8]")
    body = "path.append(path[-1] // 2)"
    notebook.run(f"%%node halve --until 'path[-1] == 1' --max-steps 2\n{body}", fails="limit of 2 steps")
    assert notebook["path"] == [8]
    notebook.cells["halve"] = f"%%node halve --until 'path[-1] == 1'\ntick('halve')\n{body}"

    notebook.restart()

    assert (notebook.ran, notebook["path"]) == (["halve"], [8, 4, 2, 1])
    assert "came true after 3 steps" in notebook.ask("%graph why halve").text
    notebook.run("%%node swing --until False\npath = path[::-1]", fails="no progress")
    notebook.run("%%node spend --until False --budget 'len(path) < 6'\npath = [*path, 0]", id="swing", fails="budget")
    wait = "import time\ntime.sleep(0.05)\npath = [*path, 0]"
    notebook.run(f"%%node slow --until False --timeout 0.3\n{wait}", id="swing", fails="NodeTimeout")


def test_a_subgraph_is_stale_with_its_file_and_with_what_it_reads(notebook):
    notebook.write("inner/rate.txt", "2")
    cells = ["%%node rate\ntick('rate')\nrate = int(open('rate.txt').read())", "n = 1", "%%node cost\ncost = rate * n"]
    save(notebook, "inner/cost.ipynb", *cells)
    notebook.run("%%node outer\nimport nbgraph\ncost = nbgraph.run('inner/cost.ipynb', params={'n': 5})['cost']")
    assert notebook["cost, 'rate' in globals()"] == (10, False)

    save(notebook, "inner/cost.ipynb", *cells, "%%node more\ncost += 1")
    notebook.ask("%graph run")
    assert (notebook.ran, notebook["cost"]) == (["outer"], 11)

    notebook.write("inner/rate.txt", "3")
    notebook.restart()
    assert (notebook.ran, notebook["cost"]) == (["outer", "rate"], 16)


def test_a_notebook_that_runs_itself_is_refused_by_name(notebook):
    save(notebook, "other.ipynb", "%%node back\nimport nbgraph\nnbgraph.run('analysis.ipynb')")
    notebook.save()

    said = notebook.run("%%node outer\nimport nbgraph\nnbgraph.run('other.ipynb')", fails="RunsItself").text

    assert "analysis.ipynb → other.ipynb → analysis.ipynb" in said
