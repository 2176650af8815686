from dataclasses import replace

from views.pictures import Holder, diamond

from nbgraph.views.lessons import what_if
from nbgraph.views.steps import StepsWidget


def final_looks(steps):
    return {name: face["look"] for step in steps for name, face in step["faces"].items()}


def test_workers_bring_the_finish_down_to_the_critical_path():
    widget = StepsWidget(Holder(diamond()))
    assert [seconds for seconds, _ in widget.speedup["times"]] == [9, 7, 7, 7]
    assert widget.speedup["critical"] == ["a", "b", "d"]

    widget.workers = 2

    assert ["b", "c"] in [step["running"] for step in widget.lesson["steps"]]
    assert set(final_looks(widget.lesson["steps"]).values()) == {"fresh"}


def test_early_cutoff_needs_every_path_to_be_cut():
    assert final_looks(what_if(diamond(), "a", ["b"]))["d"] == "stale"
    assert final_looks(what_if(diamond(), "a", ["b", "c"]))["d"] == "fresh"


def test_a_refused_cycle_is_drawn_with_the_node_that_was_never_added():
    widget = StepsWidget(Holder(replace(diamond(), refused_cycle=["new", "a", "b", "new"])))
    assert widget.lesson["topic"] == "cycle"
    assert "new" in widget.scene["names"]
    assert widget.scene["svg"].count("edge refused") == 3
