"""Slow statements inside a cell: each is restored when it can be, and the cell ends as a plain one would."""

import re

import pytest


def run(notebook, body, name="work", **how):
    """Gives the slow calls that were made."""
    notebook.run(f"%%node {name}\n{body}", name.split()[0], ticks=False, **how)
    return notebook.ran


def plainly(open_notebook, tmp_path, cells, expression):
    plain = open_notebook(root=tmp_path / "plain", extension=False)
    for cell in cells:
        plain.run(cell)
    return plain[expression]


IN_PLACE = {
    "array and its view": (
        "import numpy as np\nx = np.zeros(4)\nhalf = x[2:]\ndef work(a):\n    a += slow('s', 1)",
        "work(x)",
        "(x.tolist(), half.tolist(), half.base is not None and np.shares_memory(x, half))",
    ),
    "frame": (
        "import pandas as pd\ndf = pd.DataFrame({'a': [1, 2]})\nsame = df\n"
        "def work(t):\n    t['b'] = slow('s', t.a * 2)",
        "work(df)",
        "(df.to_dict('list'), same is df)",
    ),
    "one cell of a frame": (
        "import pandas as pd\ndf = pd.DataFrame({'a': [1, 2]})\ndef work():\n    df.loc[0, 'a'] += slow('s', 5)",
        "work()",
        "df.a.tolist()",
    ),
    "lists in a column": (
        "import pandas as pd\nfirst = [1]\ndf = pd.DataFrame({'a': [first, [2]], 'b': 0})",
        "n = slow('s', len(df['a'].map(lambda each: each.append(0))))",
        "(first, df.a.tolist(), n)",
    ),
    "attributes": (
        "class Box:\n    made = 0\nbox = Box()\nbox.old = 1\nheld = [box]\n"
        "def work():\n    del box.old\n    box.new = slow('s', [box])\n    Box.made += 1",
        "work()",
        "(vars(held[0]).keys() == {'new'}, box.new[0] is box, Box.made)",
    ),
    "globals": (
        "count, gone = 0, 1\ndef work():\n    global count, gone, new\n"
        "    count += slow('s', 1)\n    new = []\n    del gone",
        "work()",
        "(count, new, 'gone' in globals())",
    ),
    "containers": (
        "from collections import *\nd, q, c, s = defaultdict(list), deque(maxlen=2), Counter(), {1}\n"
        "def work():\n    d['k'].append(slow('s', 1)); q.extend('abc'); c.update('aa'); s.clear()",
        "work()",
        "(dict(d), list(q), dict(c), len(s), d['other'])",
    ),
    "generator and iterator": (
        "import numpy as np\nrng, items = np.random.default_rng(0), iter([1, 2, 3])",
        "a = slow('s', (rng.random(), next(items)))\nb = rng.random(), next(items)",
        "(a, b)",
    ),
    "result that holds an operand": (
        "import numpy as np\nx, rows = np.arange(6), [[1], [2]]",
        "part, row = slow('s', (x[::2], rows[1]))\npart[0] = 9\nrow.append(3)",
        "(x.tolist(), rows)",
    ),
    "estimator": (
        "from sklearn.ensemble import RandomForestRegressor\nX, y = [[0], [1], [2]], [0, 1, 4]\n"
        "model = RandomForestRegressor(3, random_state=0)\nmodels = {'forest': model}",
        "fitted = model.fit(slow('s', X), y)",
        "(fitted is model, models['forest'].predict(X).tolist())",
    ),
    "loop of quick turns": (
        "import time\nrows, flag = [], True",
        "flag = False\nfor i in range(60):\n    time.sleep(0.003)\n    rows.append(i)\n    if i == 7:\n"
        "        flag = True\nelse:\n    tick('s')",
        "(len(rows), i, flag)",
    ),
    "with block": (
        "import time",
        "with open('out.txt', 'w') as file:\n    tick('s')\n    time.sleep(0.13)\n    file.write('x')",
        "(file.closed, open('out.txt').read())",
    ),
    "options and module data": (
        "import os, pandas as pd\ndef work():\n    pd.set_option('display.precision', slow('s', 2))\n    return 1",
        "one = work()",
        "pd.get_option('display.precision')",
    ),
}


@pytest.mark.parametrize("case", IN_PLACE)
def test_a_restored_step_leaves_what_a_plain_run_does(notebook, open_notebook, tmp_path, case):
    if case == "frame":
        pytest.importorskip("pandas", "3")  # Without copy-on-write, a new column cannot be put in again.
    setup, body, expression = IN_PLACE[case]
    wanted = plainly(open_notebook, tmp_path, [setup, body], expression)
    run(notebook, setup, "setup")
    assert run(notebook, body) == ["s"]
    assert (run(notebook, f"above = 1\n{body}\nbelow = 1"), notebook[expression]) == ([], wanted)
    notebook.cells["work"] += "\nbelow = 2"
    notebook.restart()
    assert (notebook.ran, notebook[expression]) == ([], wanted)


PARTS = {
    "attribute": ("class C:\n    rate, title = {}, {}\ncfg = C()", "cfg.rate"),
    "dataclass": (
        "import dataclasses\n@dataclasses.dataclass\nclass C:\n    rate: int\n    title: int\ncfg = C({}, {})",
        "cfg.rate",
    ),
    "nested key": ("cfg = dict(model=dict(rate={}, title={}))", "cfg['model']['rate']"),
    "get": ("cfg = dict(rate={}, title={})", "cfg.get('rate', 0) + cfg.get('absent', 0)"),
    "argument": ("cfg = dict(rate={}, title={})\ndef f(c, key):\n    return c[key]", "f(cfg, 'rate')"),
    "pandas": ("import pandas as pd\ndf = pd.DataFrame(dict(a=[{}], b=[{}]))", "int(df.a.sum()) * len(df)"),
    "polars": ("import polars as pl\ndf = pl.DataFrame(dict(a=[{}], b=[{}]))", "df['a'].sum() * df.select('a').height"),
    "computed names": (
        "import pandas as pd\ndf, names, n = pd.DataFrame(dict(a1=[{}], b=[{}], c=0)), ['c'], 1",
        "int(df[names + ['c']].sum().sum() + df[f'a{n}'].sum())",
    ),
    "long polars": (
        "import polars as pl\ndf = pl.DataFrame(dict(a=['{}'] * 20_000, b=[{}] * 20_000))",
        "int(df['a'].max())",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", PARTS)
def test_a_step_follows_the_part_that_it_takes_and_no_other(notebook, case):
    setup, taken = PARTS[case]
    run(notebook, setup.format(1, 1), "setup")
    run(notebook, f"got = slow('s', {taken})")
    assert (run(notebook, setup.format(1, 2), "setup"), notebook["got"]) == ([], 1)
    assert (run(notebook, setup.format(3, 2), "setup"), notebook["got"]) == (["s"], 3)


NO_PARTS = {
    "property": ("class C:\n    other = {}\n    rate = property(lambda self: self.other)\ncfg = C()", "cfg.rate"),
    "method": ("class C:\n    other = {}\n    def rate(self):\n        return self.other\ncfg = C()", "cfg.rate()"),
    "missing key": (
        "class D(dict):\n    def __missing__(self, key):\n        return self['other']\ncfg = D(other={})",
        "cfg['rate']",
    ),
    "default": ("cfg = dict(other={})", "cfg.get('rate', cfg['other'])"),
    "key from a loop": ("cfg, key = dict(a=0, b={}), 'a'", "sum(cfg[key] for key in 'ab')"),
    "query": ("import pandas as pd\ndf, low = pd.DataFrame(dict(a=[1, 2, 3])), {}", "4 - len(df.query('a >= @low'))"),
    "sql": (
        "import duckdb, pandas as pd\ndf = pd.DataFrame(dict(a=[0], b=[{}]))",
        "int(df.a.sum()) + duckdb.sql('select max(b) from df').fetchall()[0][0]",
    ),
    "changed on the way": (
        "cfg = dict(rate=0, other={})\ndef move():\n    cfg['rate'] = cfg['other']\n    return 0",
        "move() + cfg['rate']",
    ),
    "globals": ("rate = {}", "globals()['ra' + 'te']"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", NO_PARTS)
def test_what_only_looks_like_a_part_follows_the_whole(notebook, case):
    setup, taken = NO_PARTS[case]
    run(notebook, setup.format(1), "setup")
    run(notebook, f"got = slow('s', {taken})")
    run(notebook, setup.format(2), "setup")
    assert notebook["got"] == 2


ABOVE = {
    "environment": ("import os\nos.environ['MODE'] = '{}'", "int(os.environ['MODE'])"),
    "file": ("open('n.txt', 'w').write('{}')", "int(open('n.txt').read())"),
    "module data": ("import helper\nhelper.RATE = {}", "helper.rate()"),
    "seed": ("import random\nrandom.seed({})", "{0.134: 1, 0.956: 2}[round(random.random(), 3)]"),
    "hidden setting": ("import sys\nsys.setrecursionlimit(5000 + {})", "sys.getrecursionlimit() - 5000"),
    "setting under a test": (
        "import sys\nsys.setrecursionlimit(5001)\nif {} == 2:\n    sys.setrecursionlimit(5002)",
        "sys.getrecursionlimit() - 5000",
    ),
    "setting in a helper": (
        "import sys\ndef prepare():\n    sys.setrecursionlimit(5000 + {})\nprepare()",
        "sys.getrecursionlimit() - 5000",
    ),
    "setting that is kept": ("import sys\nold = sys.setrecursionlimit(5000 + {})", "sys.getrecursionlimit() - 5000"),
    "local class": ("from helper import Config\nsetattr(Config, 'rate', {})", "Config.rate"),
    "lazy plan": (
        "import polars as pl\nopen('t.csv', 'w').write('a\\n{}\\n')\nplan = pl.scan_csv('t.csv')",
        "plan.collect().item()",
    ),
    "memo": (
        "import functools\nopen('n.txt', 'w').write('{}')\n"
        "load = functools.cache(lambda: int(open('n.txt').read()))\nload()",
        "load()",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", ABOVE)
def test_a_step_follows_what_a_line_above_it_sets(notebook, case):
    above, taken = ABOVE[case]
    notebook.write("helper.py", "RATE = 0\ndef rate():\n    return RATE\nclass Config:\n    rate = 0\n")
    for number in (1, 2):
        run(notebook, f"{above.format(number)}\ngot = slow('s', {taken})")
        assert notebook["got"] == number
    assert run(notebook, f"{above.format(2)}\ngot = slow('s', {taken})\nbelow = 1") == []


def test_a_step_inside_a_with_block_follows_the_context(notebook):
    body = "import decimal\nwith decimal.localcontext(prec={}):\n    got = slow('s', str(decimal.Decimal(1) / 3))"
    run(notebook, body.format(2))
    run(notebook, body.format(3))
    assert notebook["got"] == "0.333"


def test_a_node_follows_what_its_restored_step_read(notebook):
    notebook.write("n.txt", "1")
    notebook.write("lazy.py", "FACTOR = 1\n")
    body = (
        "def load():\n    import lazy\n    return slow('s', lazy.FACTOR * int(open('n' + '.txt').read()))\ngot = load()"
    )
    run(notebook, body)
    notebook.cells["work"] += "\nbelow = 1"
    notebook.restart()
    assert notebook.ran == []
    for name, text, wanted in (("lazy.py", "FACTOR = 10\n", 10), ("n.txt", "2", 20)):
        notebook.write(name, text)
        notebook.ask("%graph run")
        assert notebook["got"] == wanted


def test_a_file_that_a_step_wrote_is_made_again(notebook):
    body = "from pathlib import Path\nPath('out.txt').write_text(slow('s', 'x'))\nbelow = {}"
    run(notebook, body.format(1))
    assert run(notebook, body.format(2)) == []
    (notebook.folder / "out.txt").unlink()
    notebook.ask("%graph run")
    assert (notebook.ran, (notebook.folder / "out.txt").read_text()) == (["s"], "x")


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("slow('s')", "gives no value"),
        (
            "def log():\n    with open('log.txt', 'a') as file:\n        file.write(slow('s', 'x'))\nlog()",
            "changes log.txt",
        ),
        ("items = (i for i in range(9))\nfirst = slow('s', next(items))", "a generator that cannot be checked"),
        ("items = slow('s', (i for i in range(9)))", "gives a generator"),
        ("import matplotlib.pyplot as plt\nplt.figure()\nn = len(plt.plot(slow('s', [1])))", "matplotlib has open"),
        (
            "import contextlib, io, sys\nsys.stdout, was = io.StringIO(), sys.stdout\n"
            "n = slow('s', 1)\nsys.stdout = was",
            "redirected",
        ),
        (
            "import threading, time\nthreading.Thread(target=time.sleep, args=[0.5]).start()\nn = slow('s', 1)",
            "beside a thread",
        ),
    ],
)
def test_a_step_that_cannot_be_repeated_runs_and_says_why(notebook, body, why):
    run(notebook, body)
    assert run(notebook, f"{body}\nbelow = 1") == ["s"]
    assert why in notebook.ask("%graph why work").text


def test_a_query_on_a_connection_of_its_own_is_restored_until_the_database_changes(notebook):
    import sqlite3

    def store(number):
        with sqlite3.connect(notebook.folder / "data.db") as db:
            db.executescript(f"drop table if exists t; create table t as select {number} as n")
        db.close()

    body = """import sqlite3
def load():
    db = sqlite3.connect("data.db")
    return slow("s", db.execute("select n from t").fetchone()[0]), db.close()
got, _ = load()
below = {}"""
    store(1)
    run(notebook, body.format(1))
    assert run(notebook, body.format(2)) == []
    store(2)
    assert (run(notebook, body.format(3)), notebook["got"]) == (["s"], 2)


def test_an_operand_too_large_to_digest_first_is_not_taken_for_unchanged(notebook):
    setup = "rows = [[n] for n in range(300_000)]\ndef bump():\n    rows[0][0] += slow('s', 1)\n    return rows[0][0]"
    run(notebook, setup, "setup")
    for below in range(3):
        run(notebook, f"got = bump()\nbelow = {below}")
        assert notebook["got, rows[0]"] == (1, [1])


def test_a_fit_on_a_large_array_survives_an_edit_above_it(notebook):
    run(notebook, "import numpy as np\nX = np.ones(40_000_000)\ndef fit(a):\n    return slow('s', len(a))", "setup")
    run(notebook, "n = fit(X)")
    assert run(notebook, "print('start')\nabove = 1\nn = fit(X)") == []


def test_a_large_input_that_the_node_leaves_alone_needs_no_digest_beforehand(notebook):
    run(notebook, "import numpy as np\nX = np.ones(5_000_000)", "setup")
    run(notebook, "n = slow('s', X.sum())")
    assert run(notebook, "above = 1\nn = slow('s', X.sum())") == []
    for body in ("np.subtract(X, slow('add', -1), out=X)", "X += 1\nnp.subtract(X, slow('add', -1), out=X)"):
        assert run(notebook, body, "change") == ["add"]
    assert notebook["float(X[0])"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("place", ["thread", "process", "dask"])
def test_steps_are_shared_by_all_workers(notebook, place):
    body = "print('before')\ngot = slow('s', [print('during')])\nprint({})"
    assert run(notebook, body.format(1), f"work --on {place}") == ["s"]
    assert run(notebook, body.format(2), f"work --on {place}") == []
    assert notebook.shown("work").startswith("before\nduring\n2\n")
    assert (run(notebook, body.format(3)), notebook["got"]) == ([], [None])


@pytest.mark.slow
def test_steps_are_kept_on_a_cluster_that_the_user_has_started(notebook):
    pytest.importorskip("distributed")
    notebook.ask("import distributed\ndistributed.Client(n_workers=1, dashboard_address=None, host='127.0.0.1');")
    body = "got = slow('s', 1)\nbelow = {}"
    assert [run(notebook, body.format(number), "work --on dask") for number in (1, 2)] == [["s"], []]
    notebook.ask("distributed.default_client().shutdown()")


def test_branches_keep_their_own_steps(notebook):
    body = "import random\ndraw = slow('s', random.random())\nbelow = {}"
    run(notebook, body.format(1), "work --each 'i in range(3)'")
    draws = notebook["draw"]
    assert run(notebook, body.format(2), "work --each 'i in range(3)'") == []
    assert (notebook["draw"], len(set(draws))) == (draws, 3)


def test_equal_cells_draw_apart_through_a_restart(notebook):
    body = "import random\ndraw = slow('s', random.random())"
    run(notebook, body, "one")
    run(notebook, body, "two")
    both = "[__import__('nbgraph').value(node, 'draw') for node in ('one', 'two')]"
    draws = notebook[both]
    notebook.restart()
    assert (notebook.ran, notebook[both], len(set(draws))) == ([], draws, 2)


def test_twice_in_a_row_draws_again_and_keeps_what_does_not_draw(notebook):
    body = (
        "import numpy as np, pandas as pd\ntable = slow('load', pd.DataFrame({'a': range(999)}))\n"
        "picked = slow('pick', table.sample(5).a.tolist())\nown = slow('own', np.random.default_rng().random())"
    )
    run(notebook, body)
    first = notebook["picked, own"]
    assert run(notebook, body) == ["pick", "own"]
    assert all(new != old for new, old in zip(notebook["picked, own"], first, strict=True))
    seeded = "import random\nrandom.seed(0)\nn = slow('s', random.random())"
    assert (run(notebook, seeded, "seeded"), run(notebook, seeded, "seeded")) == (["s"], [])


@pytest.mark.parametrize(
    "body",
    [
        "from sklearn.model_selection import train_test_split\nrows, _ = train_test_split(list(range(99)))\n"
        "got = fit(rows)",
        "import numpy as np\nrng = np.random.default_rng()\ngot = fit(rng.random(3).tolist())",
        "import random\ngot = []\nfor _ in range(2):\n    order = random.sample(range(99), 5)\n    got += fit(order)",
    ],
)
def test_a_quick_draw_above_a_slow_step_is_kept_until_it_is_asked_for_again(notebook, body):
    run(notebook, "def fit(rows):\n    return slow('fit', list(rows))", "setup")
    run(notebook, body)
    first = notebook["got"]
    notebook.cells["work"] += "\nbelow = 1"
    notebook.restart()
    assert (notebook.ran, notebook["got"]) == ([], first)
    assert "fit" in run(notebook, f"{body}\nbelow = 1")
    assert notebook["got"] != first


def test_a_quick_draw_that_feeds_nothing_slow_is_made_again_after_an_edit(notebook):
    body = "import random\ndef double(n):\n    return 2 * n\nn = random.random()\nm = double(n)\nbelow = {}"
    run(notebook, body.format(1))
    first = notebook["n"]
    run(notebook, body.format(2))
    assert (notebook["n"] != first, notebook.shown("work")) == (True, "")


def test_force_does_away_with_a_step_that_is_no_longer_slow(notebook):
    body = "def load():\n    return getattr(tick, 'unseen', 0) or slow('s', 1)\nn = load()\nbelow = {}"
    run(notebook, body.format(1))
    notebook["setattr(tick, 'unseen', 2)"]
    notebook.ask("%graph run work --force")
    run(notebook, body.format(2))
    assert notebook["n"] == 2


def test_a_call_that_was_quick_becomes_a_step_once_it_is_slow(notebook):
    notebook.write("job.py", "def run():\n    if open('mode').read():\n        print(slow('s', 1))\n")
    for mode, ran in (("", []), ("slow", ["s"]), ("slow", ["s"]), ("slow", [])):
        notebook.write("mode", mode)
        assert run(notebook, f"import job\njob.run()\nbelow = {notebook['len(In)']}") == ran


@pytest.mark.parametrize(
    "body",
    [
        "got = thing.value",
        "got = thing + 1",
        "assert slow('s', 1)\ngot = 1",
        "%time got = slow('s', 1)",
        "got = await later()",
        "if slow('s', True):\n    got = 1",
        "try:\n    got, other = slow('s', [1, 2])\nfinally:\n    pass",
        "for got in range(40, 0, -1):\n    if got == 9:\n        print(slow('s', got))\n    print('BELOW')",
    ],
)
def test_any_statement_can_be_a_step(notebook, body):
    setup = """class Thing:
    value = property(lambda self: slow("s", 1))
    def __add__(self, other):
        return slow("s", other)
async def later():
    return slow("s", 1)
thing = Thing()"""
    run(notebook, setup, "setup")
    assert run(notebook, body) == ["s"]
    assert (run(notebook, body.replace("BELOW", "other") + "\nbelow = 1"), notebook["got"]) == ([], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    ["from xgboost import XGBRegressor as Model", "from lightgbm import LGBMRegressor as Model"],
)
def test_a_boosted_model_is_fitted_once(notebook, model):
    pytest.importorskip(model.split()[1])
    run(notebook, f"{model}\nimport numpy as np\nX = np.arange(200.0).reshape(100, 2)\ny = X[:, 0] ** 2", "setup")
    body = "model = Model(n_estimators=3, n_jobs=1)\nmodel.fit(X, slow('fit', y))\n"
    body += "first = slow('use', model.predict(X))[0]"
    run(notebook, body)
    first = notebook["float(first), float(model.predict(X)[-1])"]
    notebook.cells["work"] += "\nbelow = 1"
    notebook.restart()
    assert (notebook.ran, notebook["float(first), float(model.predict(X)[-1])"]) == ([], first)


def test_twice_in_a_row_samples_a_polars_frame_again(notebook):
    pytest.importorskip("polars")
    run(notebook, "import polars as pl\ndf = pl.DataFrame({'a': range(9999)})", "setup")
    for body in (
        "picked = df.sample(9)['a'].to_list()",
        "picked = df.select(pl.col('a').shuffle())['a'].to_list()[:9]",
    ):
        run(notebook, body)
        first = notebook["picked"]
        run(notebook, body)
        assert notebook["picked"] != first


def test_a_step_holds_on_to_nothing(notebook):
    body = """import weakref, numpy as np
big = np.ones(10**5)
gone = weakref.ref(big)
part = slow("s", big + 1)
other = weakref.ref(part)
del big, part
freed = gone() is None, other() is None
del gone, other
below = {}"""
    for number in (1, 2):
        run(notebook, body.format(number))
        assert notebook["freed"] == (True, True)


def test_output_keeps_its_order_and_its_kind(notebook):
    body = """from IPython.display import clear_output
def work():
    print("gone")
    clear_output()
    display("shown")
    return slow("s", 5)
print("gone too")
n = work()
print("{}")
n"""
    run(notebook, body.format("first"))
    assert run(notebook, body.format("second")) == []
    assert re.fullmatch(r"'shown'\nsecond\n5\nran in .+ · work restored, saved .+\n", notebook.shown("work"))


def test_a_traceback_is_that_of_a_plain_cell(notebook, open_notebook, tmp_path):
    body = "def work(n):\n    return 1 / slow('s', n)\nfor n in [1, 0]:\n    kept = work(n)\n    print(kept)"
    plain = open_notebook(root=tmp_path / "plain", extension=False)
    wanted = plain.run(f"# %%node work\n{body}", fails="ZeroDivisionError").text
    got = notebook.run(f"%%node work\n{body}", ticks=False, fails="ZeroDivisionError").text
    cell_name = re.compile(r"In\[\d+\]|ipykernel_\d+.\d+\.py in (<module>|<cell line: \d+>\(\))?")
    assert cell_name.sub("", got) == cell_name.sub("", wanted)


def test_loops_keep_their_meaning(notebook, open_notebook, tmp_path):
    body = """log = []
class Once:
    def __init__(self):
        self.n = 0
    def __iter__(self):
        log.append("iter")
        return self
    def __next__(self):
        self.n += 1
        if self.n > 500:
            raise StopIteration
        return self.n
def closing():
    try:
        yield from range(999)
    finally:
        log.append("closed")
for n in Once():
    if n % 2:
        continue
    last = abs(n)
else:
    log.append(last)
import numpy as np
for size in (3, 300):
    for item in np.arange(size).flat:
        last = abs(int(item))
    log.append(last)
for stop in (1, 700):
    for n in closing():
        if abs(n) == stop:
            break
    else:
        log.append("never")
    log.append(n)
    while abs(n):
        n -= 1
        try:
            int("x")
        except ValueError:
            continue
    else:
        log.append("ended")"""
    run(notebook, body)
    assert notebook["log"] == plainly(open_notebook, tmp_path, [body], "log")


@pytest.mark.parametrize(
    "timing",
    [
        "began = time.perf_counter()\nn = slow('s', 1)\ntook = time.perf_counter() - began",
        "def now():\n    return time.time()\nbegan = now()\nn = slow('s', 1)\ntook = now() - began",
        "class Timer:\n    def __enter__(self):\n        self.began = time.time()\n        return self\n"
        "    def __exit__(self, *_):\n        self.took = time.time() - self.began\n"
        "with Timer() as timer:\n    n = slow('s', 1)\ntook = timer.took",
    ],
)
def test_a_stopwatch_shows_what_the_work_takes(notebook, timing):
    run(notebook, f"import time\n{timing}")
    run(notebook, f"import time\n{timing}\nbelow = 1")
    assert notebook["took"] > 0.12


def test_why_names_the_line_and_the_part(notebook):
    frame = "import pandas as pd\ndf = pd.DataFrame(dict(km=[{}], fare=[{}]))"
    run(notebook, frame.format(1, 1), "load")
    run(notebook, "a = slow('a', df['km'].sum())\nb = slow('b', df.fare.sum())")
    run(notebook, frame.format(2, 1), "load")
    said = re.sub(r", \d+ ms", "", notebook.ask("%graph why work").text)
    assert 'line 2 (slow) ran because `df["km"]` changed\n  line 3 (slow) was restored\n' in said


def test_a_secret_in_a_step_never_reaches_the_disk(open_notebook):
    notebook = open_notebook(env={"API_TOKEN": "hunter2-hunter2-4711"})
    run(notebook, "import os\nheaders = slow('s', {'x': os.environ['API_TOKEN']})\ndel headers")
    run(notebook, "early = slow('s', ['correct' + 'horse' + '4711'])\npassword = early.pop()", "late")
    notebook.stop(kill=False)
    stored = b"".join(path.read_bytes() for path in notebook.home.rglob("*") if path.is_file())
    assert (b"hunter2" in stored, b"correcthorse" in stored) == (False, False)


def test_keep_and_force_and_verify_reach_the_steps(notebook):
    run(notebook, "n = slow('s', 1)")
    for command in ("run work --force", "verify"):
        notebook.ask(f"%graph {command}")
        assert notebook.ran == ["s"]
    run(notebook, "m = slow('k', 1)", "kept --keep 1s")
    notebook.ask("__import__('time').sleep(1.1)")
    notebook.ask("%graph run")
    assert notebook.ran == ["k"]


@pytest.mark.slow
def test_training_in_torch_goes_on_exactly_where_it_was(notebook, open_notebook, tmp_path):
    pytest.importorskip("torch")
    body = """import torch
torch.manual_seed(0)
net = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
optimizer = torch.optim.Adam(net.parameters())
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
loader = torch.utils.data.DataLoader(torch.randn(32, 3), batch_size=8, shuffle=True)
def epoch():
    for batch in loader:
        optimizer.zero_grad()
        (loss := net(batch).square().mean()).backward()
        optimizer.step()
    return slow("epoch", loss.item())
losses = []
for _ in range({}):
    losses.append(epoch())
    schedule.step()"""
    run(notebook, body.format(3))
    notebook.cells["work"] = f"%%node work\n{body.format(5)}"
    notebook.restart()
    assert notebook.ran == ["epoch"] * 2
    everything = "losses, [each.tolist() for each in net.state_dict().values()]"
    assert notebook[everything] == plainly(open_notebook, tmp_path, [body.format(5)], everything)
