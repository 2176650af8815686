"""Cards for cells without names: their lines, their sections, and what is folded."""

from dataclasses import replace
from itertools import combinations

import pytest
from views.pictures import HOSTILE, generated

from nbgraph.session import Box, Edge, Picture
from nbgraph.syntax.outline import places_of
from nbgraph.views.faces import line_of
from nbgraph.views.folding import fold
from nbgraph.views.layout import CARD_HEIGHT, lay_out
from nbgraph.views.outline import outline_of
from nbgraph.views.svg import still
from nbgraph.views.timing import outlook


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("# Look\npop[:, 2010]", "pop[:, 2010]"),
        ("import numpy as np\nx = np.arange(9)\ny = np.sin(x)\nplt.plot(x, y)\nplt.show()", "y = np.sin(x)"),
        ("%%time\nmodel = Forest()\nmodel.fit(X, y)\nmodel", "model.fit(X, y)"),
        ("@cache\ndef area(r):\n    return r\narea(2)", "def area(r)"),
        ("!head data.csv", "!head data.csv"),
        ("df = pd.read_csv('data/births-1969-2008.csv')", "df = pd.read_csv('data/births-1969-2008.csv')"),
        ("password = 'hunter2'", "password = '…'"),
        ("client = Client('sk-a1B2c3D4e5F6g7H8i9')", "client = Client('…')"),
        ("db = connect('postgres://ann:hunter2@db/shop')", "db = connect('…')"),
    ],
)
def test_the_line_that_a_card_shows(code, line):
    assert line_of(Box("cell", is_named=False, code=code)) == line


def test_cells_are_numbered_under_their_last_heading():
    cells = [("markdown", "# Title\n## The [`df`](x.html) *way* ##"), ("code", "a"), ("code", " ")]
    cells += [("markdown", "```\n# a comment\n```\n#### Small"), ("raw", "# raw"), ("code", "b")]
    places = places_of((str(at), *cell) for at, cell in enumerate(cells))
    assert [places["1"], places["5"]] == [(1, "The df way"), (2, "The df way")]


def test_only_a_cell_that_looks_at_one_branch_is_folded():
    lookers = [Box(name, is_named=False, only_looks=True) for name in ("one", "chain", "join")]
    lookers += [Box("named", only_looks=True), Box("broken", state="failed", is_named=False, only_looks=True)]
    ends = [("a", "b"), ("a", "one"), ("a", "chain"), ("b", "chain"), ("b", "join"), ("c", "join")]
    edges = [Edge(*each, "inferred") for each in [*ends, ("a", "named"), ("a", "broken")]]
    boxes = fold(Picture([*map(Box, "abc"), *lookers], edges)).boxes
    folded = {box.name: [each.name for each in box.folded] for box in boxes}
    assert folded == {"a": ["one"], "b": ["chain"], "c": [], "join": [], "named": [], "broken": []}


def test_each_card_lies_in_its_section_and_the_picture_stays_narrow():
    picture = generated(60)
    boxes = [replace(box, heading=f"{HOSTILE} {n // 7}") for n, box in enumerate(picture.boxes)]
    layout = lay_out(outline_of(picture := replace(picture, boxes=boxes)))
    assert layout.width < 960
    for n, frame in enumerate(layout.frames):
        assert layout.bands[n // 7].top < frame.y < layout.bands[n // 7].bottom - CARD_HEIGHT
    for a, b in combinations(layout.frames, 2):
        assert abs(a.x - b.x) >= a.width or abs(a.y - b.y) >= CARD_HEIGHT
    assert "<b " not in still(picture)


def test_a_fan_is_labelled_once():
    edges = [Edge("a", name, "inferred", ("df",)) for name in "bcde"]
    routes = lay_out(outline_of(Picture(list(map(Box, "abcde")), edges))).routes
    assert [route.crowded for route in routes] == [False, True, True, True]


def test_the_outlook_counts_what_is_drawn_and_would_run():
    boxes = [Box("tools", only_imports=True, is_due=True), Box("waits"), Box("a", is_due=True, usual_seconds=1e-4)]
    assert [outlook(Picture(boxes[:count])) for count in (0, 2, 3)] == ["", "imports", "1 node"]
