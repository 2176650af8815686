"""Digesting, saving and restoring, with no kernel."""

import math
import sys

import numpy as np
import pandas as pd
import pytest

from nbgraph.values.seal import seal
from nbgraph.values.walk import Survey

PRELUDE = "import collections, dataclasses, enum, math, re, threading, numpy as np, pandas as pd\n"
COPY_ON_WRITE = pytest.mark.skipif(pd.__version__.startswith("2."), reason="pandas 2 lets code see a frame's blocks")


def written(source):
    namespace = {"__name__": "__main__"}
    exec(PRELUDE, namespace)
    before = set(namespace)
    exec(source, namespace)
    return seal({k: v for k, v in namespace.items() if k not in before and k[0] != "_"}, (), Survey(namespace))


def restored(source):
    namespace, copies = {"__name__": "__main__", "np": np, "pd": pd, "math": math, "sys": sys}, {}
    for name, version in written(source).items():
        copies[name] = version.copy(tuple(copies[link.name] for link in version.links))
        namespace[name] = copies[name].load(None, namespace)
    return namespace


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = {'a', 'b', 8, 0}", "x = {0, 8, 'b', 'a'}"),
        ("x = ['ab', 'ab']", "x = ['ab', ''.join('ab')]"),
        pytest.param(
            "x = pd.DataFrame({'a': [1], 'b': [2]})", "x = pd.DataFrame({'a': [1]}); x['b'] = 2", marks=COPY_ON_WRITE
        ),
        ("def x(): return 1", "# moved\n\ndef x():\n    return (1)"),
    ],
)
def test_interchangeable_values_have_one_digest(one, other):
    assert written(one)["x"].digest == written(other)["x"].digest


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = 1", "x = 1.0"),
        ("x = {'a': 1, 'b': 2}", "x = {'b': 2, 'a': 1}"),
        ("_ = []; x = [_, _]", "x = [[], []]"),
        ("x = pd.Categorical([1], [1, 2])", "x = pd.Categorical([1], [2, 1])"),
        ("x = np.zeros(10**6)", "x = np.zeros(10**6); x[777_777] = 1"),
        ("x = np.arange(4)", "x = np.arange(4).reshape(2, 2)"),
        ("x = (lambda k: lambda: k)(1)", "x = (lambda k: lambda: k)(2)"),
        ("x = (i for i in 'a')", "x = (i for i in 'a')"),
    ],
)
def test_values_that_can_be_told_apart_differ(one, other):
    assert written(one)["x"].digest != written(other)["x"].digest


@pytest.mark.parametrize(
    ("source", "claim"),
    [
        ("a = [[1]]; b = a[0]; c = {'k': b}", "a[0] is b is c['k']"),
        ("a = np.zeros(10**5); v = a[::-2]; d = {'a': a}", "v.fill(1) or (d['a'] is a and a.sum() == 50_000)"),
        ("a = np.zeros((4, 5))[:, :-1]; d = [a, a.reshape(4, 2, 2)]; r = a[1]", "r.fill(1) or d[1].sum() == 4"),
        ("a = np.zeros(2, 'i4, U3'); r = a.view(np.recarray)", "r.f0.fill(7) or a['f0'].tolist() == [7, 7]"),
        ("f = pd.DataFrame({'a': [1.0, 2]}); v = f.a.to_numpy()", "f.iloc.__setitem__((0, 0), 9) or v[0] == 9"),
        ("f = pd.DataFrame({'a': [1]}); g = f.copy(); f.note = 'x'", "f.note == 'x' and f.equals(g)"),
        ("x = [np.nan, math.nan]; s = pd.Series(['a', np.nan], dtype=object)", "np.nan in x and s[1] is np.nan"),
        ("m = re.search('(b+)', 'abbc')", "m.span(1) == (1, 3)"),
        ("d = {'a': 1}; keys = d.keys()", "d.update(b=2) or list(keys) == ['a', 'b']"),
        ("class E(enum.IntEnum): A = 1\nx = {E.A: 2}", "next(iter(x)) is E(1) is E.A"),
        ("@dataclasses.dataclass\nclass P: v: int = 1\nx = P()", "x == P(1) and type(x) is P"),
        ("class D(dict):\n def __init__(s): s.__dict__ = s\nx = D()", "setattr(x, 'k', 1) or x['k'] == 1"),
        ("class C:\n def __getstate__(s): return {}\nx = C(); x.kept = 1", "x.kept == 1"),
        ("class B(Exception):\n def __init__(s, n): super().__init__(f'row {n}')\nx = B(3)", "str(x) == 'row 3'"),
        ("x = [threading.Lock()]", "x[0].acquire()"),
    ],
)
def test_a_restored_value_behaves_as_the_original(source, claim):
    assert eval(claim, restored(source))


@COPY_ON_WRITE
def test_a_frame_made_by_assign_shares_its_parents_blobs():
    versions = written("a = pd.DataFrame({'x': np.arange(1e5), 'y': np.ones(10**5)}); b = a.assign(z=2.0)")

    assert len(versions["b"].saved.buffers) == 3
    assert set(versions["a"].saved.buffers) < set(versions["b"].saved.buffers)


def test_what_is_backed_by_a_file_is_opaque(tmp_path):
    source = f"import tempfile\nm = np.memmap({str(tmp_path / 'm')!r}, 'u1', 'w+', shape=4)\n"
    versions = written(source + f"t = tempfile.TemporaryDirectory(dir={str(tmp_path)!r})")

    assert (versions["m"].saved.opaque, versions["m"].saved.outside) == ("memmap", True)
    assert versions["t"].saved.stream is None


ANNOTATED = {
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass Point:\n    x: int\n    y: 'Point | None' = None",
    "pydantic": "import pydantic\nclass Point(pydantic.BaseModel):\n    x: int",
    "named tuple": "import typing\nclass Point(typing.NamedTuple):\n    x: int",
    "plain": "class Point:\n    Unit = int\n    x: Unit\n    def __init__(self, x: Unit) -> None: self.x = x",
}


@pytest.mark.parametrize("kind", ANNOTATED)
def test_an_annotated_class_is_restored_with_its_annotations(notebook, kind):
    notebook.run(f"%%node define\n{ANNOTATED[kind]}")
    notebook.run("%%node make\npoint = Point(x=1)")
    notebook.run("%%node look\nimport typing\nhint = typing.get_type_hints(Point)['x'].__name__")
    notebook.restart()
    assert notebook.ran == []
    assert notebook["point.x, Point(x=2).x, isinstance(point, Point), Point.__annotations__['x'] is int"] == (
        1,
        2,
        1,
        1,
    )
