"""The freshness test and the statuses, on a graph with no kernel, store or patches."""

import time

import pytest

from nbgraph.notebook.cell import Cell
from nbgraph.notebook.freshness import changes_since
from nbgraph.notebook.order import CellGraph
from nbgraph.notebook.scope import CellScope
from nbgraph.notebook.statuses import Statuses
from nbgraph.reasons import Reason, Why
from nbgraph.resources.files import File
from nbgraph.resources.interpreter import WarningFilters, WorkingDirectory
from nbgraph.resources.key import Checked, Key, kinds
from nbgraph.resources.variables import FromDep, Variable
from nbgraph.resources.world import World
from nbgraph.store.records import decode, encode
from nbgraph.syntax.options import Options
from nbgraph.tracing.namespace import Namespace
from nbgraph.tracing.trace import Result, Trace
from nbgraph.tracing.workspace import Workspace
from nbgraph.values.saved import Saved
from nbgraph.values.version import Version

X = Variable.key("x")


class Cells:
    def __init__(self):
        self.statuses, self.world = Statuses(), World()
        self.graph = CellGraph(self.statuses.doubt)

    def add(self, writes=None, reads=(), **options):
        cell = Cell(f"cell{len(self.graph.order)}", True, Options(**options))
        versions = {key: Version(key.text, Saved(digest)) for key, digest in (writes or {}).items()}
        cell.result = Result(Trace({}, {}), versions, [])
        self.graph.insert(cell)
        self.graph.update(cell, frozenset(reads), frozenset(versions))
        self.statuses.set(cell, "fresh")
        return cell

    def changes(self, cell, reads=None, writes=None, **more):
        trace = Trace(reads or {}, {key: Saved(digest) for key, digest in (writes or {}).items()}, **more)
        workspace = Workspace(Namespace({}), self.world, None, None)
        return changes_since(trace, CellScope(self.graph, self.statuses.unsettled, workspace, cell))


@pytest.fixture
def cells():
    return Cells()


@pytest.mark.parametrize(
    ("was", "now", "why"), [("1", "1", None), ("1", "2", Why.CHANGED), ("1", "", Why.GONE), ("", "1", Why.NEW)]
)
def test_a_read_is_held_against_the_nearest_writer_above(cells, was, now, why):
    cells.add({X: "0"})
    cells.add({X: now})
    reader = cells.add()
    cells.add({X: "9"})

    assert cells.changes(reader, {X: was}) == ([Reason(why, X)] if why else [])


def test_a_written_file_must_be_as_its_last_writer_left_it(cells, tmp_path):
    (path := tmp_path / "made.txt").write_text("one")
    digest = cells.world.digest(key := File.key(str(path)))
    first, last = cells.add({key: "earlier"}), cells.add({key: digest})
    assert cells.changes(first, writes={key: "earlier"}) == cells.changes(last, writes={key: digest}) == []

    path.write_text("other")
    assert cells.changes(last, writes={key: digest}) == [Reason(Why.MADE_ALTERED, key)]
    path.unlink()
    assert cells.changes(last, writes={key: digest}) == [Reason(Why.MADE_MISSING, key)]


def test_a_file_that_the_node_itself_changed_is_no_change(cells, tmp_path):
    (path := tmp_path / "log.txt").write_text("before, and its line")
    digest = cells.world.digest(key := File.key(str(path)))
    cell = cells.add({key: digest})
    assert cells.changes(cell, {key: "before"}, {key: digest}) == []

    path.write_text("something else")
    assert Reason(Why.CHANGED, key) in cells.changes(cell, {key: "before"}, {key: digest})


def test_state_whose_use_cannot_be_seen_counts_for_every_node_below(cells):
    above, _, below = cells.add(), cells.add({WorkingDirectory.key(): "elsewhere"}), cells.add()
    cells.graph.always_read |= {WorkingDirectory.key()}

    assert cells.changes(above) == []
    assert [str(each) for each in cells.changes(below)] == ["the working directory changed"]


@pytest.mark.parametrize(("filters", "warned", "holds"), [("ignore-1", 0, 1), ("ignore-1", 1, 0), ("error-1", 0, 0)])
def test_ignoring_more_warnings_spares_a_node_that_showed_none(cells, filters, warned, holds):
    cells.add({WarningFilters.key(): filters})

    assert (cells.changes(cells.add(), {WarningFilters.key(): ""}, warned=warned) == []) == holds


def test_keep_runs_out(cells):
    cell = cells.add(keep=60)

    assert cells.changes(cell, made=time.time() - 30) == []
    assert cells.changes(cell, made=time.time() - 90) == [Reason(Why.EXPIRED)]


def test_a_new_kind_of_resource_is_one_class(cells, monkeypatch):
    monkeypatch.setitem(kinds, "level", None)

    class Level(Checked):
        prefix, description, now = "level", "the level of {}", "low"

        def digest(self, name):
            return self.now

    cell, stored = cells.add(), encode(Trace({Level.key("the river"): "low"}, {}))
    assert cells.changes(cell, decode(stored).reads) == []

    Level.now = "high"
    assert [str(each) for each in cells.changes(cell, decode(stored).reads)] == ["the level of the river changed"]
    monkeypatch.delitem(kinds, "level")
    assert decode(stored) is None


@pytest.mark.parametrize("key", [X, FromDep.key("x", "dep"), File.key("/a:b@c.csv"), WorkingDirectory.key()])
def test_a_key_is_read_back_from_its_text(key):
    assert Key.parse(key.text) == key


def test_doubt_reaches_all_below_and_nothing_else(cells):
    y = Variable.key("y")
    top, beside = cells.add({X: "1"}), cells.add()
    middle = cells.add({y: "1"}, [X])
    bottom = cells.add(reads=[y])

    cells.statuses.doubt(middle)

    assert cells.statuses.unsettled == {middle, bottom}
    assert top.is_settled and beside.is_settled


def test_a_blocked_cell_names_the_first_cause(cells):
    top, middle, bottom = cells.add(), cells.add(), cells.add()
    cells.statuses.set(top, "failed", Reason(Why.QUOTED, "KeyError"))

    cells.statuses.hold_behind(middle, top)
    cells.statuses.hold_behind(bottom, middle)

    assert (bottom.state, bottom.status.cause, str(bottom.status.reason)) == ("blocked", top, "`cell0` failed")
