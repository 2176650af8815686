"""Golden tests. If one fails, users' effects would happen again: mend the code, and never the expectation.

CI runs them on the oldest and the newest Python, NumPy and pandas.
"""

import ast
import sqlite3
from contextlib import closing

import pytest

from nbgraph.values.encoding import Encoder, NoEncoding, checksum

IMPORTS = """\
import collections, dataclasses, datetime as dt, decimal, enum, fractions, functools, pathlib, re, types, typing, uuid
import numpy as np, pandas as pd, pydantic
"""
DEFINITIONS = '''\
rate = 2
def fee(amount, *, least=1.5):
    """What it costs."""
    total = [f"{each!r:>{rate}} of {amount:.2f}" for each in (1, 2)]
    return max(amount * rate, least), total
def adder(n):
    return lambda v: v + n
pair = [lambda: 1, lambda: adder(2)]
@functools.cache
def remembered(v): return v
class Tier(enum.Enum):
    GOLD = 1
@dataclasses.dataclass
class Order:
    amount: int
    tier: Tier = Tier.GOLD
    @property
    def due(self): return self.amount
class Line(typing.NamedTuple):
    item: str
order, line, add = Order(3), Line("tea"), adder(1)
frame = pd.DataFrame({"n": [1, 2], "s": ["a", None], "t": pd.to_datetime(["2026-03-01", None]), "f": [0.5, np.nan]})
'''


def text_of(expression):
    scope = {"__name__": "__main__"}
    exec(IMPORTS, scope)
    return Encoder().text(eval(expression, scope))


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("[None, True, 1, 1.0, 'é']", '["list",[null,true,1,1.0,"\\u00e9"]]'),
        ("{'b': {2, 1}, 'a': (1,)}", '["dict",[["a",["list",[1]]],["b",["set",[1,2]]]]]'),
        ("b'abc'", '["bytes","ba7816bf8f01cfea414140de5dae2223"]'),
        ("range(3)", '["range",[0,3,1]]'),
        ("dt.datetime(2026, 3, 1, 9, tzinfo=dt.UTC)", '["time","2026-03-01T09:00:00+00:00"]'),
        ("pd.Timestamp('2026-03-01')", '["time","2026-03-01T00:00:00"]'),
        ("dt.timedelta(hours=25)", '["duration",1,3600,0]'),
        ("decimal.Decimal('1.50')", '["Decimal","1.50"]'),
        ("uuid.UUID(int=1)", '["UUID","00000000-0000-0000-0000-000000000001"]'),
        ("pathlib.Path('a', 'b.csv')", '["path","a/b.csv"]'),
        (
            "[pathlib.Path, re.sub, np, np.sqrt, np.sum]",
            '["list",[["named","Path"],["named","sub"],["named","numpy"],["named","sqrt"],["named","sum"]]]',
        ),
        ("[np.int32(7), np.float64(0.5), np.str_('a')]", '["list",[7,0.5,"a"]]'),
        ("np.array([1, 2], 'i2')", '["array",[2],"i","0c730b69905c5ef7a4ca5269f7236540"]'),
        (
            "pd.Series(['a', None], ['x', 'y'], name='s')",
            '["series",["s",["index",[null],[["array",[2],["x","y"]]]]],["array",[2],["a",null]]]',
        ),
        (
            "pydantic.create_model('M', __module__='__main__', n=(int, 1))()",
            '["object",["class","M",[],{}],[["n",1]],null]',
        ),
        ("(ring := [1], ring.append(ring))[0]", '["list",[1,["cycle",0]]]'),
    ],
)
def test_data_is_written_as_documented(expression, text):
    assert text_of(expression) == text


def test_code_is_written_without_layout_or_empty_fields():
    assert Encoder().text(ast.parse("pay( 'a' )  # now")) == (
        '{"":"Module","body":[{"":"Expr","value":{"":"Call","args":[{"":"str","value":"a"}],'
        '"func":{"":"Name","id":"pay"}}}]}'
    )


@pytest.mark.parametrize(
    "ways",
    [
        ["pd.Series(['a', None])", "pd.Series(['a', np.nan], dtype=object)", "pd.Series(['a', None], dtype='string')"],
        [f"pd.Series(np.array(['2026-03-01', 'NaT'], 'M8[{unit}]'))" for unit in ("s", "us", "ns")],
        ["pd.DataFrame({'a': [1], 'b': [2]})", "pd.DataFrame([[1]], [0], ['a']).assign(b=2)"],
        ["np.arange(6).reshape(2, 3)", "np.asfortranarray(np.arange(6, dtype='>i4').reshape(2, 3))"],
    ],
)
def test_how_a_library_keeps_a_value_does_not_show(ways):
    assert len(set(map(text_of, ways))) == 1


@pytest.mark.parametrize("expression", ["np.random.default_rng(0)", "iter([])", "{'a': [pd.Series([1]).groupby([0])]}"])
def test_what_has_no_encoding_never_gains_one(expression):
    with pytest.raises(NoEncoding):
        text_of(expression)


@pytest.mark.slow
def test_tables_and_tensors_of_other_libraries():
    polars, pyarrow, torch = map(pytest.importorskip, ("polars", "pyarrow", "torch"))
    columns = {"n": [1, None]}

    assert Encoder().text(polars.DataFrame(columns)) == '["table",[["column","n",[1,null]]]]'
    assert Encoder().text(pyarrow.table(columns)) == '["table",[["column","n",[1,null]]]]'
    assert Encoder().text(torch.tensor([1, 2])) == text_of("np.array([1, 2])")


GOLDEN = {
    "rate": "f9f45f08594eda59b6e20379082f6cee",
    "fee": "c1eab3e197f0306e241c4a2cbe91a666",
    "add, pair, remembered": "9aaf4367b6965a3a193a36027adfd507",
    "order, Tier": "30bd828224b376e569dbd61f1a1d943d",
    "line": "eabe33e03f9aa197d6d236b61872ce25",
    "frame": "20c501ea8f5378f120d20e2b51eb0869",
    "generator": "65950e7b8b6de6e32e8dd1f0a04e9544",
}


def test_default_keys(notebook):
    notebook.run(f"%%node tools\n{IMPORTS}import nbgraph")
    notebook.run(f"%%node things\n{DEFINITIONS}", ticks=False)
    notebook.run("%%node chance\ngenerator = np.random.default_rng(rate)", ticks=False)

    keys = {}
    for number, inputs in enumerate(GOLDEN):
        notebook.run(f"%%node e{number} --effect\n{inputs}\nkey = nbgraph.operation_key()", ticks=False)
        keys[inputs] = notebook["key"]

    assert keys == GOLDEN


def test_given_keys(notebook):
    notebook.run("%%node keys\nimport nbgraph, datetime\nkeys = [17, 'A-1', ('a', 1), datetime.date(2026, 3, 1)]")

    notebook.run("%%node post --effect --each 'k in keys' --key k\nkey = nbgraph.operation_key()")

    assert notebook["key"] == ["17", "A-1", checksum('["list",["a",1]]'), checksum('["time","2026-03-01"]')]


def test_what_the_journal_holds_of_an_operation_and_an_approval(notebook):
    notebook.run("%%node first\npass")
    notebook.ask("%graph log")
    with closing(sqlite3.connect(notebook.home / "journal" / "journal.db")) as db:
        with db:
            db.execute("update salt set salt = x'00'")
        notebook.write("orders.txt", "a")
        notebook.write("fees.py", "def fee(): return f'{1:>2}'")
        notebook.run("%%node claim\nimport fees, glob, os\namount = 50\nos.environ['SHOP'] = 'north'", ticks=False)
        body = "amount, fees.fee(), open('orders.txt').read(), glob.glob('*.txt'), os.environ['SHOP']"
        notebook.run(f"%%node pay --effect --approve\n{body}", ticks=False)
        notebook.ask("%graph approve pay")

        held = db.execute("select key, outline, code, inputs, operations.reads, subject from operations, decisions")
        assert checksum(repr(held.fetchall())) == "5d8c022ae72d9d8cfce70f46ffcd1b81"
