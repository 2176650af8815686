"""`nbgraph adopt`, and unchanged notebooks at the command line."""

import nbformat
import pytest
from command_line import Folder, document
from hypothesis import given, settings
from hypothesis import strategies as st

from nbgraph.cli.adoption import adopt
from nbgraph.graph.graph import Graph
from nbgraph.graph.vertex import Vertex
from nbgraph.resources.variables import Variable
from nbgraph.syntax.line import parse_line, split_cell

ANALYSIS = (
    "import pandas as pd",
    "df = pd.DataFrame({'a': [1, None, 3], 'b': [4, 5, 6]})",
    "df.head()",
    "df.dropna(inplace=True)",
    "total = int(df.a.sum())",
    "most = int(df.b.max())",
    "print('result', total, most)",
)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def headers(*cells):
    adopt(saved := document(*cells), str)
    return [parts[1] for cell in saved.cells if (parts := split_cell(cell.source))]


def test_unchanged_notebook_is_cached_cell_by_cell(folder):
    folder.save(*ANALYSIS)
    assert "result 4 6" in folder.nbgraph("run", "nb.ipynb").lines

    folder.save(*ANALYSIS[:5], "most = int(df.b.min())", ANALYSIS[6])
    again = folder.nbgraph("run", "nb.ipynb")

    assert "result 4 4" in again.lines
    assert set(again.ran) - {"imports"} == {"most", "show_total"}


def test_adopted_notebook_equals_the_plain_run(folder):
    source = folder.save(nbformat.v4.new_markdown_cell("# Title"), *ANALYSIS, "", "%who")
    before = source.read_bytes()

    folder.nbgraph("adopt", "nb.ipynb", "-o", "nodes.ipynb")

    cells = [cell.source for cell in nbformat.read(folder.path / "nodes.ipynb", 4).cells]
    assert cells[:2] == ["# Title", "%load_ext nbgraph"]
    assert [cell.partition("\n")[2] for cell in cells[2:-2]] == list(ANALYSIS)
    assert cells[-2:] == ["", "%who"]
    assert source.read_bytes() == before
    assert folder.nbgraph("verify", "--plain", "nodes.ipynb").lines == [
        "7 of 7 nodes equal a clean run",
        "every node sees what it would in a plain run",
    ]


def test_names_and_deps_read_well():
    assert headers(*ANALYSIS)[:-1] == [
        "imports",
        "df",
        "show_df --deps df",
        "update_df --deps df",
        "total --deps update_df",
        "most",
    ]


def test_branches_that_only_read_plain_data_are_declared():
    assert headers("rows = [1, 2]", "total = sum(rows)", "most = max(rows)", "share = most / total") == [
        "rows",
        "total --deps rows",
        "most --deps rows",
        "share --deps total most",
    ]


@pytest.mark.parametrize(
    "between",
    [
        ["scramble(rows)"],
        ["alias = rows", "alias[0] = 5"],
        ["box = {'rows': rows}", "box['rows'].clear()"],
        ["def grow():\n    rows.append(1)", "grow()"],
        ["def swap():\n    global rows\n    rows = []", "swap()"],
        ["def grow():\n    globals()['ro' + 'ws'].append(1)", "grow()"],
        ["exec('rows = []')"],
        ["from somewhere import *"],
    ],
)
def test_an_edge_in_doubt_is_left_to_inference(between):
    assert headers("rows = [1, 2]", *between, "total = sum(rows)")[-1] == "total"


def test_adopting_twice_changes_nothing():
    adopt(saved := document("%%node x\ny = 1", "x = y", "x = ("), str)
    once = [cell.source for cell in saved.cells]

    assert adopt(saved, str) == 0
    assert [cell.source for cell in saved.cells] == once
    assert once[2:] == ["%%node x_2\nx = y", "x = ("]


STEPS = (
    "{0} = [1]",
    "{0} = {1}",
    "{0} = list({1})",
    "{0} = [{1}]",
    "{0}, {1} = [len({1})], [2]",
    "{0}.append(len({1}))",
    "{0} += [3]",
    "print({0}, {1})",
    "def f():\n    {0}.append(4)",
    "def f():\n    global {0}\n    {0} = [len({1})]",
    "f()",
)
NAME = st.sampled_from("abcd")


class Watched(dict):
    def __getitem__(self, name):
        self.reads.add(name)
        return super().__getitem__(name)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.builds(str.format, st.sampled_from(STEPS), NAME, NAME), max_size=10))
def test_deps_never_change_a_source(steps):
    cells = ["a = [0]", "b = [0]", "c, d = [0], [0]", "def f():\n    pass", *steps]
    graph, space = Graph(lambda vertex: None), Watched()

    def contents():
        return {name: (value, repr(value)) for name, value in space.items() if name != "__builtins__"}

    for source, line in zip(cells, headers(*cells), strict=True):
        before, space.reads, options = contents(), set(), parse_line(line)
        exec(source, space)
        writes = {
            name
            for name, (value, shown) in contents().items()
            if name not in before or value is not before[name][0] or shown != before[name][1]
        }
        graph.insert(vertex := Vertex(options.name, is_node=True))
        graph.declare(vertex, options.name, options)
        graph.update(vertex, frozenset(map(Variable.key, space.reads)), frozenset(map(Variable.key, writes)))

        for key in map(Variable.key, space.reads):
            assert graph.source(vertex, key) is graph.nearest_above(vertex, key)
