"""What makes a node stale, besides variables."""

import os
import random
import shutil
import tempfile

import pytest


def test_a_file_is_followed_by_its_contents(notebook):
    notebook.write("sales.csv", "11")
    notebook.run("%%node load\nunits = int(open('sales.csv').read())")
    notebook.run("%%node total\ntotal = units * 2")

    notebook.write("sales.csv", "11")
    assert set(notebook.states.values()) == {"fresh"}

    notebook.write("other.csv", "12")
    shutil.copystat(notebook.folder / "sales.csv", notebook.folder / "other.csv")
    shutil.copy2(notebook.folder / "other.csv", notebook.folder / "sales.csv")
    assert "sales.csv changed" in notebook.ask("%graph why total").text
    notebook.ask("%graph run")
    assert notebook["total"] == 24


def test_listings_globs_and_missing_files(notebook):
    notebook.write("in/a.txt", "")
    notebook.run("%%node imports\nimport glob, os\nfrom pathlib import Path")
    notebook.run("%%node listed\nlisted = len(os.listdir('in'))")
    notebook.run("%%node matched\nmatched = len(glob.glob('in/*.txt')) + len(list(Path().glob('*.csv')))")
    notebook.run("%%node probed\nprobed = Path('in/b.txt').exists()")

    notebook.write("in/b.log", "")
    notebook.save()
    notebook.ask("%graph run")
    assert notebook.ran == ["listed"]

    notebook.write("in/b.txt", "")
    notebook.ask("%graph run")
    assert notebook["listed, matched, probed"] == (3, 2, True)


def test_any_one_of_many_files_is_followed(notebook):
    for number in range(400):
        notebook.write(f"parts/{number:03}", "1")
    notebook.run("%%node total\ntotal = sum(int(open(f'parts/{n:03}').read()) for n in range(400))")

    notebook.write("parts/399", "2")
    notebook.restart()

    assert notebook["total"] == 401


def test_a_written_file_is_an_edge_and_is_made_again(notebook):
    notebook.run("%%node head\nwith open('out.txt', 'w') as f: f.write('a')")
    notebook.run("%%node tail\nwith open('out.txt', 'a') as f: f.write('b')")
    notebook.run("%%node read\ntext = open('out.txt').read()")

    notebook.run("%%node tail\nwith open('out.txt', 'a') as f: f.write('c')")
    assert notebook["text"] == "ac"

    (notebook.folder / "out.txt").unlink()
    notebook.ask("%graph run")
    assert (notebook.ran, (notebook.folder / "out.txt").read_text()) == (["head", "tail"], "ac")


def test_local_modules_are_reloaded_and_rewound(notebook):
    notebook.write("kit/__init__.py", "")
    notebook.write("kit/rates.py", "RATE = 2\nOPTIONS = {'extra': 0}\n")
    notebook.write("kit/money.py", "from . import rates\ndef gross(v): return v * rates.RATE + rates.OPTIONS['extra']")
    notebook.run("%%node imports\nfrom kit.money import gross\nfrom kit.rates import OPTIONS")
    notebook.run("%%node before\nbefore = gross(1)")
    notebook.run("%%node tune\nOPTIONS['extra'] += 10")
    notebook.run("%%node after\nafter = gross(1)")

    notebook.write("kit/rates.py", "RATE = 3\nOPTIONS = {'extra': 0}\n")
    notebook.ask("%graph run")
    notebook.run("%%node tune\nOPTIONS['extra'] += 20")
    notebook.run("%%node before\nbefore = gross(2)")
    assert notebook["before, after"] == (6, 23)

    notebook.write("kit/rates.py", "RATE = 3  # a comment\nOPTIONS = {'extra': 0}\n")
    notebook.restart()
    assert notebook.ran == []


def test_a_file_behind_a_modules_memo_reaches_every_caller(notebook):
    notebook.write("rate.txt", "1")
    notebook.write("rates.py", "import functools\n@functools.cache\ndef rate(): return int(open('rate.txt').read())")
    notebook.run("%%node one\nimport rates\none = rates.rate()")
    notebook.run("%%node two\ntwo = rates.rate() * 2")

    notebook.write("rate.txt", "5")
    notebook.ask("%graph run")

    assert notebook["one, two"] == (5, 10)


def test_a_module_is_taken_from_where_the_path_now_leads(notebook):
    notebook.write("v1/model.py", "def name(): return 1")
    notebook.write("v2/model.py", "def name(): return 2")
    notebook.run("%%node pick\nimport sys\nsys.path.insert(0, 'v1')\nimport model")
    notebook.run("%%node use\nused = model.name()")

    notebook.run("%%node pick\nimport sys\nsys.path.insert(0, 'v2')\nimport model")

    assert notebook["used"] == 2


def test_an_installed_package_is_followed_by_its_version_and_its_files(open_notebook, tmp_path):
    site = tmp_path / "site-packages"
    (site / "Shapes_Kit-1.0.dist-info").mkdir(parents=True)
    (site / "Shapes_Kit-1.0.dist-info" / "RECORD").write_text("shapes.py,,\n")
    (site / "shapes.py").write_text("def sides(): return 3\n")
    notebook = open_notebook(env={"PYTHONPATH": str(site)})
    notebook.run("%%node use\nimport shapes\nsides = slow('count', shapes.sides())", ticks=False)
    notebook.restart()
    assert notebook.ran == []

    (site / "shapes.py").write_text("def sides(): return 40\n")
    (site / "Shapes_Kit-1.0.dist-info").rename(site / "Shapes_Kit-2.0.dist-info")
    notebook.restart()
    assert notebook["sides"] == 40

    (site / "shapes.py").write_text("def sides(): return 500\n")
    (site / "Shapes_Kit-2.0.dist-info" / "RECORD").write_text("shapes.py,sha256=other,\n")
    notebook.restart()
    assert notebook["sides"] == 500


STATE = {
    "environment": ("os.environ['STAGE'] = str({})", "os.environ.get('STAGE')"),
    "directory": ("os.chdir('d{}')", "os.path.basename(os.getcwd())"),
    "warnings": ("warnings.simplefilter(['', 'error', 'ignore'][{}])", "warnings.filters[0][0]"),
    "decimal": ("decimal.getcontext().prec = {}", "str(decimal.Decimal(1) / 3)"),
    "random": ("random.seed({})", "random.random()"),
    "numpy generator": ("np.random.set_state(np.random.RandomState({}).get_state())", "np.random.rand()"),
    "numpy options": ("np.set_printoptions(precision={})", "str(np.ones(1) / 3)"),
    "pandas": ("pd.set_option('display.precision', {})", "str(pd.Series([1 / 3]))"),
    "matplotlib": ("plt.rcParams['lines.linewidth'] = {}", "plt.Line2D([], []).get_linewidth()"),
    "sklearn": ("sklearn.set_config(working_memory={})", "sklearn.get_config()['working_memory']"),
}


def test_global_state_follows_the_notebooks_order(open_notebook, tmp_path):
    notebook, clean = open_notebook(), open_notebook(root=tmp_path / "clean", extension=False)
    imports = "import decimal, os, random, warnings, sklearn, numpy as np, pandas as pd, matplotlib.pyplot as plt"
    for each in (notebook, clean):
        each.write("d1/x", ""), each.write("d2/x", "")
        each.run(f"%%node imports\n{imports}")
    results = f"[{', '.join(f'r{index}' for index in range(len(STATE)))}]"
    for index, (setting, reading) in enumerate(STATE.values()):
        for each, value in ((notebook, 1), (clean, 2)):
            each.run(f"%%node set{index}\n{setting.format(value)}")
            each.run(f"%%node get{index}\nr{index} = {reading}")
    before = notebook[results]

    for index, (setting, _) in enumerate(STATE.values()):
        notebook.run(f"%%node set{index}\n{setting.format(2)}")
    assert notebook[results] == clean[results]
    assert all(was != now for was, now in zip(before, notebook[results], strict=True))

    notebook.restart()
    assert notebook.ran == ["set0"]
    now = "os.environ['STAGE'], random.random(), np.random.rand(), pd.options.display.precision"
    assert notebook[now] == clean[now]


@pytest.mark.slow
def test_torchs_generator_is_followed(notebook):
    pytest.importorskip("torch")
    notebook.run("%%node seed\nimport torch\ntorch.manual_seed(1);")
    notebook.run("%%node draw\ndraw = torch.rand(1).item()")

    notebook.run("%%node seed\nimport torch\ntorch.manual_seed(2);")

    assert notebook["draw == torch.rand(1, generator=torch.Generator().manual_seed(2)).item()"]


def test_an_option_spares_nodes_that_do_not_use_it(notebook):
    notebook.run("%%node options\nimport pandas as pd\npd.set_option('display.max_rows', 5)")
    notebook.run("%%node total\ntotal = int(pd.Series([1, 2]).sum())")

    notebook.run("%%node options\nimport pandas as pd\npd.set_option('display.max_rows', 50)")

    assert notebook.ran == ["options"]


def test_a_query_built_at_run_time_reads_its_names(notebook):
    notebook.write("query.txt", "v > @limit")
    notebook.run("%%node limit\nimport pandas as pd\nlimit = 0")
    notebook.run("%%node count\ncount = len(pd.DataFrame({'v': [1, 2]}).query(open('query.txt').read()))")

    notebook.run("%%node limit\nimport pandas as pd\nlimit = 1")

    assert notebook["count"] == 1


def test_verify_names_what_a_clean_run_gives_differently(notebook):
    notebook.run("%%node steady\nx = [1]")
    notebook.run("%%node lucky\nimport os\nticket = os.urandom(8).hex()")
    before = notebook["ticket"]

    said = notebook.ask("%graph verify").text

    assert "lucky differs in `ticket`" in said and "1 of 2" in said
    assert notebook["ticket"] == before


def test_verify_compares_large_values_by_their_contents(notebook):
    notebook.run("%%node rows\nimport os\nrows = [str(i) for i in range(100_000)]")
    notebook.run("%%node words\nwords = [w if os.urandom(1) < b'a' else w[:1] + w[1:] for w in ['ab'] * 100_000]")
    notebook.run("%%node lucky\nrows[-1] = os.urandom(8).hex()")
    notebook.run("%%node more\nrows.append('end')")

    said = notebook.ask("%graph verify").text

    assert "lucky differs in `rows`" in said and "3 of 4" in said


def test_a_library_that_draws_as_it_loads_does_so_for_its_first_importer(open_notebook, tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    (site / "lottery.py").write_text("import random\nticket = random.getrandbits(24), random.random()")
    notebook = open_notebook()
    notebook.run(f"%%node path\nimport random, sys\nsys.path.append({str(site)!r})")
    notebook.run("%%node seed\nrandom.seed(1)")
    notebook.run("%%node first\nimport lottery")
    notebook.run("%%node second\nimport lottery\nx = random.random()")

    for seed in (1, 2):
        notebook.run(f"%%node seed\nrandom.seed({seed})")
        notebook.run("%%node first\nimport lottery, json")

        clean = random.Random(seed)
        clean.getrandbits(24), clean.random()
        assert notebook["x"] == clean.random()
    assert "4 of 4" in notebook.ask("%graph verify").text


def test_ignoring_more_warnings_reruns_only_what_warned(notebook):
    notebook.run("%%node setup\nimport warnings\nimport numpy as np")
    notebook.run("%%node quiet\nquiet = int(np.ones(2).sum())")
    notebook.run("%%node loud\nloud = str(np.ones(1) / 0)")

    notebook.run("%%node setup\nimport warnings\nimport numpy as np\nwarnings.filterwarnings('ignore')")

    assert notebook.ran == ["setup", "loud"]
    assert "Warning" not in notebook.shown("loud")


def test_a_file_that_an_unknown_library_is_handed_by_name_is_followed(open_notebook, tmp_path):
    (site := tmp_path / "site-packages").mkdir()
    (site / "native.py").write_text("import ctypes\ndef readable(p): return ctypes.CDLL(None).access(p.encode(), 4)")
    notebook = open_notebook(env={"PYTHONPATH": str(site)})
    notebook.write("model.bin", "1")
    notebook.run("%%node load\nimport native\nfound = native.readable('model.bin')")

    notebook.write("model.bin", "2")

    assert "model.bin changed" in notebook.ask("%graph why load").text


def test_code_that_looks_up_names_depends_on_all_above(notebook):
    notebook.run("%%node one\nv1 = 1")
    notebook.run("%%node lookup\nfound = globals()['v' + '1']")

    notebook.run("%%node one\nv1 = 2")

    assert notebook["found"] == 2


def test_another_python_has_other_results(notebook):
    notebook.run("%%node a\nx = 1")
    notebook.restart(run_all=False)
    notebook.ask("import nbgraph.store.shelf as shelf\nshelf.PYTHON = 'cpython 4.0.0'\n%reload_ext nbgraph")

    notebook.run("%%node a\nx = 1")

    assert notebook.ran == ["a"]


@pytest.mark.slow
def test_a_restored_seed_reaches_torchs_gpus(notebook):
    pytest.importorskip("torch")
    notebook.run("%%node seed\nimport torch\ntorch.manual_seed(7);")
    notebook.restart(run_all=False)
    notebook.ask("import torch\nseeds = []\nvars(torch.cuda)['manual_seed_all'] = seeds.append")

    notebook.run("%%node seed\nimport torch\ntorch.manual_seed(7);")

    assert (notebook.ran, notebook["seeds[-1]"]) == ([], 7)


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="no shared memory")
def test_a_file_in_shared_memory_is_data(notebook):
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm", buffering=1) as file:
        file.write("1\n")
        notebook.run(f"%%node read\ntext = open({file.name!r}).read()")

        file.write("2\n")
        notebook.ask("%graph run")

    assert notebook["text"] == "1\n2\n"
