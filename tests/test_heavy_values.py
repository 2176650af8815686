"""Large values take shortcuts. Each must give what a plain kernel does, and hold no more than that needs."""

import pickle
import random

import pytest

from nbgraph.values.opcodes import holds_a_set

ROWS = """%%node make
import dataclasses, datetime, math
import numpy as np, pandas as pd
@dataclasses.dataclass
class Row:
    number: int
    tags: list
    def grow(self):
        self.tags.append('grown')
@dataclasses.dataclass(slots=True)
class Slim:
    tags: list
common, grid = ['common'], np.zeros(10)
rows = [Row(n, [n]) for n in range(20_000)]
rows[6].tags = rows[7].tags
book = {'rows': rows[:5], 'slim': [Slim([n]) for n in range(20_000)], 'common': common}
book |= {'view': grid[2:], 'gap': math.nan}
frames = {n: pd.DataFrame({'a': np.arange(40) + n}) for n in range(600)}
k = 3"""
STATE = (
    "[r.tags for r in rows[:5]], [r.tags for r in book['rows']], book['slim'][7].tags, common, book['common'],"
    " grid.tolist(), frames[3].iloc[0].to_dict(), frames[3].index.name, len(rows), rows[6].tags is rows[7].tags"
)
CHANGES = [
    "rows[3].tags.append(1)",
    "rows[k].grow()",
    "rows[3].tags = []",
    "rows[6].tags = list(rows[6].tags)",
    "k = 4\nrows[k].grow()",
    "first = rows[0]\nfirst.tags.clear()",
    "def grow(each):\n    each[1].grow()\ngrow(rows)",
    "print(len(rows))\neval('ro' + 'ws').pop()",
    "print(len(rows))\n%time rows.pop()",
    "book['slim'][7].tags.append(2)",
    "book['common'].append(len(book))",
    "book['view'][0] = 5",
    "frames[3].a.array[0] = -1",
    "frames[3]['b'] = 1",
    "frames[3].index.name = 'named'",
]


def test_a_change_through_a_part_is_a_write_and_is_undone(notebook, open_notebook):
    plain = open_notebook("plain.ipynb", extension=False)
    notebook.run(ROWS, ticks=False)
    notebook.run("%%node touch\nprint(rows[0].number, len(book), frames[3].a.sum())", ticks=False)
    notebook.run(f"%%node report\nstate = repr(({STATE}))", ticks=False)
    for at, change in enumerate(CHANGES):
        plain.run(ROWS, ticks=False)
        plain.run(change)
        notebook.run(f"%%node touch\n{change}", ticks=False)
        if at % 5 == 4:
            notebook.restart()
        assert notebook["state"] == plain[f"repr(({STATE}))"] == notebook[f"repr(({STATE}))"], change


def test_a_large_value_comes_back_with_what_it_shared(notebook):
    notebook.run(ROWS)
    notebook.run("%%node pick\nlater, one, days = rows[10:], rows[12].tags, [datetime.date(2000, 1, 1)] * 99")
    notebook.restart()

    assert notebook.ran == []
    assert all(
        notebook["later[0] is rows[10], one is later[2].tags, type(rows[-1]) is Row, book['rows'][4] is rows[4]"]
    )
    assert all(notebook["book['common'] is common, book['view'].base is grid, book['gap'] is math.nan"])


@pytest.mark.parametrize("then", ["", "\nrows[-1].append(1)", "; rows[-1].append(1)"])
def test_a_slow_line_and_its_node_each_store_a_large_value_as_they_leave_it(notebook, then):
    source = "%%node make\nrows = slow('s', [[n, str(n) * 9] for n in range(20_000)])"
    notebook.run(source + then)
    notebook.restart()
    assert (notebook.ran, notebook["len(rows[-1])"]) == ([], 3 if then else 2)

    notebook.run(source + "\nlength = len(rows[-1])")
    assert (notebook.ran, notebook["length"]) == (["make"], 2)


def test_a_look_at_a_part_goes_through_no_other(notebook):
    notebook.run("%%node make\nclass Odd(int):\n    __reduce_ex__ = lambda *_: tick('pickled') or (int, (1,))")
    notebook.run("%%node rows\nrows = [[n] for n in range(100_000)] + [Odd()]")

    notebook.run("%%node look\nprint(rows[0][0], len(rows))")
    assert notebook.ran == ["look"]
    notebook.run("%%node look\nprint(sum(1 for each in rows))")
    assert notebook.ran == ["look", "pickled"]


FRAME = "%%node make\nimport gc, weakref, numpy as np, pandas as pd\ndf = pd.DataFrame({'a': np.zeros(400_000)})"
ALIVE = "sum(type(each) is pd.DataFrame and len(each) > 9999 for each in (gc.collect() * [] or gc.get_objects()))"


@pytest.mark.parametrize("limit", [None, 1_000_000])
def test_a_name_that_is_bound_again_and_again_holds_one_value(notebook, limit):
    notebook.run(f"%config NBGraph.cache_limit = {limit}")
    notebook.run(FRAME)
    for number in range(5):
        notebook.run(f"%%node step{number}\ndf = df * 2 + {number}")
    assert notebook[ALIVE] == 1

    notebook.run("%%node step3\ndf = df * 2")
    assert (notebook[ALIVE], notebook["float(df.a[0])"]) == (1, 20)
    assert notebook["float(__import__('nbgraph').value('step2', 'df').a[0])"] == 4


def test_a_rebound_name_still_shares_with_another_and_not_with_its_past(notebook):
    notebook.run("%%node make\nrows = [[n, 'x' * 20 + str(n)] for n in range(40_000)]")
    notebook.run("%%node some\nrows = rows[1:]")
    notebook.run("%%node change\nrows[0].append('changed')")
    notebook.run("%%node before --deps make\nlength = len(rows[1])")
    assert notebook["length"] == 2

    notebook.run("%%node alias\nevery = rows", after="make")
    notebook.ask("%graph run")
    notebook.restart()
    assert notebook["every[1][-1], every[1] is rows[0]"] == ("changed", True)


def test_frames_share_their_equal_columns_on_disk(notebook):
    notebook.run(
        "%%node make\nimport numpy as np, pandas as pd\ndf = pd.DataFrame({n: np.ones(10**5) * n for n in range(4)})"
    )
    for number in range(4, 8):
        notebook.run(f"%%node add{number}\ndf = df.copy()\ndf[{number}] = {number}.0")
    notebook.restart()

    assert sum(path.stat().st_size for path in (notebook.home / "cache/blobs").iterdir()) == 8 * 800_000
    assert (notebook.ran, notebook["df.iloc[-1].tolist()"]) == ([], list(range(8)))


def test_a_set_is_told_from_data_that_spells_its_opcode():
    def chunks(value):
        found = []
        pickle.Pickler(type("Sink", (), {"write": staticmethod(found.append)})(), 5).dump(value)
        return [bytes(each) for each in found]

    numbers = random.Random(0)
    signs = b"\x91\x94\x8f\x94("
    data = [*range(70_000), *(numbers.random() for _ in range(50_000)), signs, signs * 99, signs * 20_000, set(), 2**99]

    assert not holds_a_set(chunks(data))
    for at in (0, 38_000, 100_000, len(data)):
        for each in ({1}, frozenset("a")):
            assert holds_a_set(chunks([*data[:at], each, *data[at:]]))
