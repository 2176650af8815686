"""What an earlier release stored opens whole."""

import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nbgraph.executors.remote import versions_of
from nbgraph.store.cache import Cache
from nbgraph.store.database import FORMAT

STORES = Path(__file__).with_name("stores")


@pytest.fixture(params=range(1, FORMAT + 1))
def home(request, tmp_path):
    return shutil.copytree(STORES / f"format-{request.param}", tmp_path / "home")


def test_every_trace_and_value_of_the_cache_is_read(home):
    with closing(sqlite3.connect(home / "cache" / "traces.db")) as db:
        keys = [key for (key,) in db.execute("select key from traces order by used")]
    versions, values, shown = {}, {}, []
    with closing(Cache(home / "cache", pytest.fail)) as cache:
        for key in keys:
            (trace,) = cache.find(key)
            shown += pickle.loads(trace.shown) if trace.shown else []
            versions |= (written := versions_of(trace, versions.get))
            values |= {name: version.load(cache.blobs.get, values) for name, version in written.items()}

    assert (values["number"], values["table"]) == (7, {"rows": [1, 2], "tags": {"a"}})
    assert values["rows"] is values["table"]["rows"]
    values["grid"][-2] = 4
    assert values["tail"].tolist() == [4, 5]
    assert (values["frame"].v.tolist(), values["column"].tolist()) == ([1.5, 2.5], [2.5, 3.5])
    assert (type(values["point"]), values["point"].x, values["point"].y) == (values["Point"], 1, 2)
    assert shown == [{"output_type": "stream", "name": "stdout", "text": "hello\n"}]


def test_the_journal_still_keeps_an_effect_from_happening_again(home, open_notebook):
    notebook = open_notebook()
    with closing(sqlite3.connect(home / "journal" / "journal.db")) as db, db:
        for table in ("attempts", "effects", "decisions", "footprints"):
            db.execute(f"update {table} set folder = ?", [repr(str(notebook.folder))])

    notebook.run("%%node plain\nnumber = 7")
    notebook.run("%%node pay --effect --key 17 --approve\nreceipt = ['paid', number]", ticks=False)

    assert notebook.states == {"plain": "fresh", "pay": "fresh"}
    assert notebook["receipt, get_ipython().run_line_magic('graph', 'log pay').outcome.tolist()"] == (
        ["paid", 7],
        ["computed"],
    )
