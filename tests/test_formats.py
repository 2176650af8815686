"""What an earlier release stored opens whole. The stores were written by those releases, with stores/make.py."""

import pickle
import pickletools
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from stores.make import CELLS, FAILING

from nbgraph.resources.variables import variables_of
from nbgraph.store import cache, journal
from nbgraph.store.records import unpack
from nbgraph.tracing.trace import EPOCH, versions_of
from nbgraph.values.version import Lost

STORES = Path(__file__).with_name("stores")
WITH_EFFECTS = ["format-1-effects", "format-2", "format-3"]
SOURCES = {cell.split()[1]: cell for cell in (*CELLS, *FAILING) if cell.startswith("%%node")}


@contextmanager
def database(home, name):
    path = home / "cache" / "traces.db" if name == "cache" else home / "journal" / "journal.db"
    with closing(sqlite3.connect(path)) as db, db:
        yield db


@pytest.fixture
def open_store(open_notebook, tmp_path):
    """A notebook on a copy of a store, as if that had been written in the notebook's folder."""

    def open_one(name, folder=tmp_path / "work"):
        with database(shutil.copytree(STORES / name, tmp_path / "home"), "journal") as db:
            tables = db.execute("select name from sqlite_master where type = 'table' and sql like '%folder%'")
            for (table,) in tables.fetchall():
                db.execute(f"update {table} set folder = ?", [repr(str(folder))])
        notebook = open_notebook()
        for name in ("plain", "arrays", "frames", "classes", "tools"):
            notebook.run(SOURCES[name], ticks=False)
        return notebook

    return open_one


def attempts(notebook, node):
    return notebook[f"get_ipython().run_line_magic('graph', 'log {node}').outcome.tolist()"]


def test_there_is_a_store_of_each_format():
    assert {f"format-{n}" for n in range(1, max(cache.FORMAT, journal.FORMAT) + 1)} <= {
        p.name for p in STORES.iterdir()
    }


@pytest.mark.parametrize("name", ["format-1", *WITH_EFFECTS])
def test_every_trace_and_value_of_the_cache_is_read(name, tmp_path):
    home = shutil.copytree(STORES / name, tmp_path / "home")
    with database(home, "cache") as db:
        keys = [key for (key,) in db.execute("select key from traces order by used")]
    versions, values, shown = {}, {}, []
    with closing(cache.Cache(home / "cache", pytest.fail)) as store:
        for key in keys:
            (trace,) = store.find(key)
            assert trace.epoch == {"format-2": 2, "format-3": 4}.get(name, 1)
            shown += pickle.loads(trace.shown) if trace.shown else []
            versions |= (written := variables_of(versions_of(trace, versions.get)))
            for variable, version in written.items():
                if variable == "double" and sys.version_info[:2] != (3, 11):
                    with pytest.raises(Lost):  # Its bytecode would crash this Python.
                        version.load(store.blobs.get, values)
                else:
                    values[variable] = version.load(store.blobs.get, values)

    assert (values["number"], values["table"]) == (7, {"rows": [1, 2], "tags": {"a"}})
    assert values["rows"] is values["table"]["rows"]
    values["grid"][-2] = 4
    assert values["tail"].tolist() == [4, 5]
    assert (values["frame"].v.tolist(), values["column"].tolist()) == ([1.5, 2.5], [2.5, 3.5])
    assert (type(values["point"]), values["point"].x, values["point"].y) == (values["Point"], 1, 2)
    assert shown == [{"output_type": "stream", "name": "stdout", "text": "hello\n"}]
    assert "double" not in values or values["double"](2) == 4


@pytest.mark.parametrize("name", ["format-1", *WITH_EFFECTS])
def test_an_effect_with_a_key_stays_done_and_its_decision_on_record(open_store, name):
    notebook = open_store(name)

    notebook.run(SOURCES["pay"], ticks=False)

    assert (notebook.states["pay"], notebook["receipt"], attempts(notebook, "pay")) == (
        "fresh",
        ["paid", 7],
        ["computed"],
    )
    with database(notebook.home, "journal") as db:
        assert ("pay", "approve", "user") in db.execute("select node, verdict, who from decisions").fetchall()
        assert db.execute("pragma user_version").fetchone() == (journal.FORMAT,)


@pytest.mark.parametrize("name", WITH_EFFECTS)
def test_other_keys_stay_done_or_unknown(open_store, name):
    notebook = open_store(name)

    notebook.run(SOURCES["daily"], ticks=False)
    notebook.run(SOURCES["big"], ticks=False)
    notebook.run(SOURCES["cut"], ticks=False, fails="has not reported back")

    assert notebook["posted, int(bulk[-1])"] == ("2026-03-01", 8999)
    assert [attempts(notebook, node) for node in ("daily", "big", "cut")] == [["computed"], ["computed"], ["cancelled"]]


def test_the_history_of_format_3_follows_its_project_with_code_and_values(open_store):
    notebook = open_store("format-3")

    notebook.run(SOURCES["plain"].replace("7", "8"), ticks=False)

    assert notebook["__import__('nbgraph').history('plain').number.tolist()"][::-1][:2] == [8, 7]
    assert notebook["__import__('nbgraph').value('arrays', 'tail', run=1).tolist()"] == [0, 5]
    assert "- number, table = 7" in notebook.ask("%graph diff plain 1").text


@pytest.mark.parametrize("name", ["format-2", "format-3"])
def test_a_default_key_stays_done(open_store, name):
    notebook = open_store(name)

    notebook.run(SOURCES["mail"], ticks=False)

    assert (notebook["sent, copy.v.tolist()"], attempts(notebook, "mail")) == ((14, [3, 5]), ["computed"])


@pytest.mark.parametrize("moved", [False, True])
def test_a_default_key_of_format_1_is_asked_about(open_store, tmp_path, moved):
    notebook = open_store("format-1-effects", tmp_path / ("gone" if moved else "work"))
    before = [] if moved else ["computed"]

    for node in ("mail", "each"):
        notebook.run(SOURCES[node], ticks=False, fails="an earlier release")
        notebook.ask(f"%graph resolve {node} done")
    notebook.restart()
    assert notebook["sent, copy.v.tolist(), told"] == (14, [3, 5], [10, 20])
    assert (attempts(notebook, "mail"), attempts(notebook, "each")) == (before, before * 2)

    notebook.run(SOURCES["plain"].replace("7,", "8,"), ticks=False)
    notebook.ask("%graph run")
    assert (notebook["sent"], attempts(notebook, "mail")) == (16, [*before, "computed"])


def test_a_secret_that_format_1_stored_is_erased_once_it_is_recognised(open_store):
    notebook = open_store("format-1-effects")
    stored = lambda: any(b"made-up-0123" in path.read_bytes() for path in notebook.home.rglob("*.db*"))  # noqa: E731
    assert stored()

    notebook.run(SOURCES["login"])

    assert not stored()


def test_a_migration_that_fails_leaves_the_old_format_whole(tmp_path):
    home = shutil.copytree(STORES / "format-1-effects", tmp_path / "home")
    with database(home, "journal") as db:
        db.execute("drop table footprints")
        effects = db.execute("select * from effects").fetchall()

    with pytest.raises(journal.JournalUnavailable):
        journal.Journal(home / "journal", "here").entries_where("1")

    with database(home, "journal") as db:
        assert (db.execute("pragma user_version").fetchone(), db.execute("select * from effects").fetchall()) == (
            (1,),
            effects,
        )


def test_traces_of_another_epoch_are_not_served(notebook):
    notebook.run("%%node a\nx = 1")
    notebook.ask(f"import nbgraph.store.shelf as shelf\nshelf.EPOCH = {EPOCH + 1}\n%reload_ext nbgraph")

    notebook.run("%%node a\nx = 1")

    assert notebook.ran == ["a"]


def test_records_have_named_fields_and_pickles_name_one_module_of_nbgraph(notebook):
    for name in ("plain", "arrays", "frames", "classes", "tools"):
        notebook.run(SOURCES[name])
    notebook.run("%%node more\nimport matplotlib.figure as f\nfigure = f.Figure()\nwith open('a', 'w') as file: pass")

    with database(notebook.home, "cache") as db:
        records = [unpack(record) for (record,) in db.execute("select record from traces")]
    streams = [saved["stream"] for record in records for saved in record["writes"].values() if "stream" in saved]
    words = {
        word
        for stream in streams
        if isinstance(stream, bytes)
        for _, word, _ in pickletools.genops(stream)
        if isinstance(word, str)
    }

    assert {word for word in words if word.startswith("nbgraph")} == {"nbgraph.stored"}
