"""What Python 3.15 adds to the language."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="it needs Python 3.15")


def test_lazy_imports_are_followed_like_others(notebook):
    notebook.write("helper.py", "lazy import inner\ndef rate():\n    return inner.RATE")
    notebook.write("inner.py", "RATE = 2")
    notebook.run("%%node imports\nlazy import helper, not_installed\nlazy from fractions import Fraction")
    notebook.run("%%node use\ngot = str(Fraction(1, helper.rate()))")
    notebook.restart()
    assert ("use" in notebook.ran, notebook["got"]) == (False, "1/2")

    notebook.write("inner.py", "RATE = 30")
    notebook.ask("%graph run")
    assert notebook["got"] == "1/30"
    notebook.run("%%node missing\nnot_installed.work()", fails="not_installed")


def test_new_values_and_comprehensions_are_restored(notebook):
    notebook.run("%%node make\nUNSET, parts = sentinel('UNSET'), [1]\nfixed = frozendict(parts=parts, mark=UNSET)")
    notebook.run(
        "%%node use\nflat, joined = [*each for each in [parts] * 2], {**each for each in [fixed]}\ntext = t'{flat}!'"
    )
    notebook.run("%%node change\nfixed['parts'].append(2)")
    notebook.restart()

    assert notebook.ran == []
    assert notebook["parts, flat, joined['mark'] is UNSET, text.values[0] is flat"] == ([1, 2], [1, 1], True, True)
