"""The engine by itself: no shell, no magics and no views."""

from contextlib import closing
from dataclasses import replace

import pytest

from nbgraph.engine import commands
from nbgraph.engine.engine import Engine
from nbgraph.engine.plan import Plan
from nbgraph.engine.screen import Screen
from nbgraph.engine.settings import NBGraph
from nbgraph.reasons import Why
from nbgraph.tracing.namespace import Namespace
from nbgraph.workers.body import complete


class Bare(Screen):
    def __init__(self):
        self.engine = Engine(None, Namespace.private(), NBGraph(), self, None, False)
        self.ended = []

    def end(self, cell):
        self.ended.append((cell.name, cell.state))

    def declare(self, line, body):
        return self.engine.notebook.editing.declare(f"%%node {line}\n{body}", line.split()[0])

    def run(self, *cells, **how):
        """What was attempted or restored, and how that went."""
        self.engine.timeline, self.ended = [], []
        complete(commands.update(self.engine, replace(Plan(cells, named=bool(cells), follows=True), **how)))
        return [(each.name, each.outcome) for each in self.engine.timeline]

    def __getitem__(self, name):
        return self.engine.workspace.namespace.values[name]


@pytest.fixture
def bare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NBGRAPH_HOME", str(tmp_path / "home"))
    with closing((made := Bare()).engine):
        yield made


def test_a_node_is_confirmed_restored_or_attempted_in_that_order(bare):
    bare.declare("a", "a = 2")
    bare.declare("b", "b = a * 10")
    assert bare.run() == [("a", "computed"), ("b", "computed")]

    assert bare.run(bare.declare("a", "a = 1 + 1")) == [("a", "computed")]
    assert bare.run(bare.declare("a", "a = 3")) == [("a", "computed"), ("b", "computed")]
    assert bare.run(bare.declare("a", "a = 2")) == [("a", "cached"), ("b", "cached")]
    assert bare["b"] == 20


def test_a_program_runs_only_its_new_steps(bare):
    bare.declare("items", "items = [1, 2]")
    squares = bare.declare("squares --each 'n in items'", "square = n * n")
    bare.run()

    done = bare.run(bare.declare("items", "items = [1, 2, 3]"))

    assert done[1:] == [("squares[0]", "cached"), ("squares[1]", "cached"), ("squares[2]", "computed")]
    assert (bare["square"], squares.last_run.progress) == ([1, 4, 9], (3, 3))


def test_a_failure_is_retried_and_then_blocks_what_is_below(bare):
    failing = bare.declare("a --retry 2 --backoff 0", "a = 1 / 0")
    below = bare.declare("b", "b = a")

    assert bare.run() == [("a", "failed")] * 3
    assert bare.ended == [("a", "failed"), ("b", "blocked")]
    assert (below.status.cause, type(failing.last_run.error)) == (failing, ZeroDivisionError)


@pytest.mark.parametrize(("option", "why"), [("--manual", Why.MANUAL), ("--effect", Why.EFFECT)])
def test_a_follower_is_held_for_a_reason_that_is_data(bare, option, why):
    bare.declare("a", "a = 1")
    bare.run(held := bare.declare(f"b {option}", "b = a"))

    assert bare.run(bare.declare("a", "a = 2")) == [("a", "computed")]
    assert (held.state, held.status.hold.why, bare["b"]) == ("stale", why, 1)


@pytest.mark.parametrize("place", ["main", "thread", "process"])
def test_every_worker_gives_the_same_result(bare, place):
    bare.declare("a --on main", "a = [1]\nalias = a")
    bare.declare("b", "a.append(2)")

    bare.run(on=place)

    assert bare.engine.timeline[-1].place == place
    assert bare["alias"] == [1, 2] and bare["alias"] is bare["a"]


def test_an_inspection_runs_nothing(bare):
    bare.run(bare.declare("a", "a = 1"))
    new = bare.declare("b", "b = a")

    assert bare.run(is_inspection=True) == []
    assert new.state == "stale"
