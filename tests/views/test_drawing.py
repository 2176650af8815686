import json
from dataclasses import replace
from itertools import combinations
from xml.etree import ElementTree

import pytest
from pygraphviz import AGraph
from views.pictures import HOSTILE, Holder, diamond, generated

from nbgraph.errors import BadOption
from nbgraph.session import Box, Edge, Picture, Span
from nbgraph.views.export import FORMATS, export
from nbgraph.views.layout import CARD_HEIGHT, lay_out
from nbgraph.views.outline import outline_of
from nbgraph.views.steps import StepsWidget
from nbgraph.views.timing import timeline
from nbgraph.views.tree import tree
from nbgraph.views.widget import GraphWidget


def with_long_edges(count):
    edges = [Edge(f"n{a}", f"n{b}", "inferred") for b in range(1, count) for a in {0, b - 1}]
    return Picture([Box(f"n{n}") for n in range(count)], edges)


@pytest.mark.parametrize("picture", [diamond(), generated(30), generated(200, 60), with_long_edges(300)])
def test_cards_do_not_overlap(picture):
    for a, b in combinations(lay_out(outline_of(picture)).frames, 2):
        assert a.x + a.width <= b.x or b.x + b.width <= a.x or abs(a.y - b.y) >= CARD_HEIGHT


def test_a_change_of_state_keeps_the_scene():
    notebook = Holder(diamond())
    widget = GraphWidget(notebook)
    scene = widget.scene

    notebook.become(replace(diamond(), boxes=[Box(name, state="fresh", cached=True) for name in "abcd"]))

    assert widget.scene is scene
    assert widget.status["faces"]["d"]["look"] == "cached"
    widget.close()
    assert not notebook.listeners


def test_a_group_opens():
    widget = GraphWidget(Holder(Picture([Box("sub", inner=diamond())])))
    widget.inside = ["sub"]
    assert widget.scene["names"] == list("abcd")


@pytest.mark.parametrize("view", [GraphWidget, StepsWidget])
def test_a_view_of_30_nodes_saves_under_100_kb(view):
    widget = view(Holder(generated(30)))
    data, _ = widget._repr_mimebundle_()
    assert {"image/svg+xml", "text/plain", "application/vnd.jupyter.widget-view+json"} <= set(data)
    saved = len(json.dumps([widget._still(), widget.get_state()], indent=1, ensure_ascii=False).encode())
    print(f"{view.__name__} saves {saved:,} bytes")
    assert saved < 100_000


def test_names_stay_text(tmp_path):
    picture = Picture([Box(HOSTILE), Box("b")], [Edge(HOSTILE, "b", "declared", ("<i>",))])
    shown = HOSTILE.replace("\x07", "\ufffd")
    for suffix in FORMATS:
        export(picture, tmp_path / f"g{suffix}")

    assert {shown, "<i>"} <= set(ElementTree.parse(tmp_path / "g.svg").getroot().itertext())
    drawn = AGraph(str(tmp_path / "g.dot")).draw(format="svg", prog="dot")
    assert {shown, "<i>"} <= set(ElementTree.fromstring(drawn).itertext())
    assert not any(part in (tmp_path / "g.mmd").read_text() for part in ("<b ", "<i>", "`", "%%"))
    assert (tmp_path / "g.png").read_bytes().startswith(b"\x89PNG")
    assert GraphWidget(Holder(picture))._still()["text/html"].count('"') == 6


@pytest.mark.parametrize("suffix", FORMATS)
def test_an_empty_graph_exports(tmp_path, suffix):
    export(Picture(), tmp_path / f"g{suffix}")
    assert (tmp_path / f"g{suffix}").stat().st_size


@pytest.mark.parametrize(("name", "message"), [("g.gif", "names no format"), ("no/g.svg", "cannot be written")])
def test_a_bad_export_says_why(tmp_path, name, message):
    with pytest.raises(BadOption, match=message):
        export(diamond(), tmp_path / name)


def test_a_parallel_run_has_lanes_and_a_critical_path(tmp_path):
    spans = [Span(n, n, start, end, "computed") for n, start, end in [("b", 1, 6), ("c", 1, 3), ("d", 6, 7)]]
    picture = replace(diamond(), timeline=[Span("a", "a", 0, 1, "cached", saved=12), *spans])
    export(picture, tmp_path / "t.json")

    events = json.loads((tmp_path / "t.json").read_text())["traceEvents"]
    assert {event["name"]: event["tid"] for event in events if event["ph"] == "X"} == {"a": 1, "b": 1, "c": 2, "d": 1}
    assert timeline(picture)["critical"] == ["a", "b", "d"]
    assert dict(timeline(picture)["facts"])["Saved by the cache"] == "12.0 s"


def test_the_tree_names_each_node_once():
    assert tree(diamond()).splitlines() == [
        "↻ a  stale · usually 1.0 s",
        "├─ ↻ b  stale · usually 5.0 s",
        "└─ ↻ c  stale · usually 2.0 s",
        "   └─ ↻ d  stale · usually 1.0 s  (also from b)",
    ]
    assert len(tree(with_long_edges(2000)).splitlines()) == 2000


def test_without_pygraphviz_a_graph_is_drawn_and_a_png_is_refused(open_notebook, tmp_path):
    (tmp_path / "lacking").mkdir()
    (tmp_path / "lacking/pygraphviz.py").write_text("raise ModuleNotFoundError('pygraphviz')")
    notebook = open_notebook(env={"PYTHONPATH": str(tmp_path / "lacking")})
    notebook.run("%%node first\nx = 1")
    notebook.run("%%node second\ny = x")

    assert "second" in notebook.ask("%graph").text
    notebook.ask("%graph export graph.png", fails="needs pygraphviz")
