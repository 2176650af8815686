"""The order of a set of text differs between kernels, and results from two must not meet."""

import ast

import pytest

from nbgraph.syntax.set_order import makes_order

WORDS = "%%node words\nwords = 'ant bee cat dog eel fox gnu hen ibis jay koi lark mole newt owl pig'.split()"


@pytest.mark.parametrize(
    "source",
    [
        "list(set(a))",
        "[each for each in known]",
        "for each in set(a) - known: pass",
        "own = {x, y}\ndict(enumerate(own))",
        "known.pop()",
        "', '.join(known | {'a'})",
        "max(known, key=len)",
        "list(d.keys() & e.keys())",
        "hash(word) % 10",
        "by_key = defaultdict(set)\nlist(by_key['a'])",
        "by_key = {k: set(v) for k, v in pairs}\nfor key, found in by_key.items(): print(*found)",
    ],
)
def test_these_make_an_order(source):
    assert makes_order([ast.parse(source)], ["known"])


@pytest.mark.parametrize(
    "source",
    [
        "len(set(a))",
        "sorted(list(set(a)))",
        "word in known",
        "own = set(a) & known\nown.add(1)",
        "{each.lower() for each in known}",
        "sum(len(each) for each in known)",
        "df.a.isin(known)",
        "list({1, 2})",
        "class A:\n    def __hash__(self): return hash(self.a)",
    ],
)
def test_these_make_none(source):
    assert not makes_order([ast.parse(source)], ["known"])


def test_an_old_order_is_kept_until_a_new_one_is_made(notebook):
    notebook.run(WORDS)
    notebook.run("%%node encode\ndef classes():\n    return list(set(words))\ny = [*map(classes().index, words)]")
    notebook.run("%%node fit\nmodel = slow('fit', y)")

    notebook.restart()
    notebook.run("%%node count\ncount = len(set(words))")
    assert notebook.ran == ["count"]

    notebook.run("%%node decode\ndecoded = [classes()[n] for n in model]")
    assert notebook["decoded == words"]


def test_a_plain_cell_that_makes_an_order_is_told_that_the_old_one_is_stale(notebook):
    notebook.run(WORDS)
    notebook.run("%%node encode\ny = [list(set(words)).index(each) for each in words]")
    notebook.restart()

    assert "stale" in notebook.run("decoded = [list(set(words))[n] for n in y]").text
