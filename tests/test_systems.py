"""What differs between systems and file systems. These are also run under Wine."""

import os
import sqlite3
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from nbgraph import system
from nbgraph.store.blobs import Blobs
from nbgraph.store.cache import SCHEMA
from nbgraph.store.database import connect
from nbgraph.syntax.line import parse_line
from nbgraph.values.digests import digest_bytes

BLOB = os.urandom(2**20)


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        (r"data\raw\x.csv \\server\share", (r"data\raw\x.csv", r"\\server\share")),
        (r'"my data\x.csv" my\ file', (r"my data\x.csv", "my file")),
    ],
)
def test_a_path_keeps_its_backslashes(words, paths):
    assert parse_line(f"a --reads {words}").reads == paths


@pytest.mark.parametrize("test", ["exists", "isfile", "lexists"])
def test_asking_whether_a_file_exists_is_a_read(notebook, test):
    notebook.run(f"%%node a\nimport os\nfound = os.path.{test}('x.txt')")
    notebook.write("x.txt", "")
    notebook.restart()
    assert notebook["found"] is True


def test_a_size_is_a_read_and_a_subprocess_is_never_cached(notebook):
    notebook.write("x.txt", "1")
    notebook.run("%%node a\nimport os\nsize = os.stat('x.txt').st_size")
    notebook.run("%%node b\nimport subprocess, sys\nsubprocess.run([sys.executable, '-c', ''])")
    notebook.write("x.txt", "22")
    notebook.restart()
    assert (notebook["size"], notebook.ran) == (2, ["a", "b"])


def test_the_null_device_is_no_file(notebook):
    notebook.run("%%node a\nimport os\nwith open(os.devnull, 'w') as sink: sink.write('x')\ndel sink")
    notebook.restart()
    assert notebook.ran == []


@pytest.mark.skipif(not system.IGNORES_CASE, reason="names that differ in case are different files")
def test_a_file_is_the_same_in_any_case(notebook):
    notebook.run("%%node a\nimport pathlib\npathlib.Path('Out.txt').write_text('1')")
    notebook.run("%%node b\ntext = pathlib.Path('OUT.TXT').read_text()\ndel text")
    assert notebook["get_ipython().nbgraph.session.picture().edges[-1].names"][-1].endswith("Out.txt")


def test_a_timeout_ends_a_sleep_on_the_main_thread(notebook):
    notebook.run("%%node a --timeout 0.3\nimport time\ntime.sleep(100)", fails="NodeTimeout")


@pytest.mark.parametrize("alarm", [system.alarm, system._alarm_by_interrupt])
def test_an_alarm_rings_until_it_is_heard(alarm):
    def ring():
        rings.append(True)
        if len(rings) == 2:
            raise TimeoutError

    rings = []
    with pytest.raises(TimeoutError), alarm(0.05, ring):
        for _ in range(3000):
            time.sleep(0.01)


def test_the_cache_is_cleared_while_a_large_value_from_it_is_in_use(notebook):
    notebook.run("%%node a\nimport numpy as np\nbig = np.arange(500_000)")
    notebook.restart()
    notebook.ask("%graph cache clear")
    assert (notebook["int(big[-1])"], list(notebook.home.glob("cache/blobs/*"))) == (499_999, [])


def test_a_file_edited_while_its_node_runs_under_a_coarse_clock(notebook):
    coarse = "lambda path, found: int(found.st_mtime) // 2 * 2 * 10**9"
    notebook.run(f"import nbgraph.resources.files as files\nfiles.change_time = {coarse}")
    # The one stamp that such a file system would give both versions. The edit goes round Python's hooks.
    edit = "os.write(handle, b'2'); os.utime(path, (stamp, stamp))"
    notebook.run(
        "import os, time\nhandle, stamp = os.open(path := 'x.txt', os.O_WRONLY | os.O_CREAT), time.time() // 2 * 2\n"
        "time.sleep(stamp + 2 - time.time()); stamp += 2\n"
        "os.write(handle, b'1'); os.lseek(handle, 0, 0); os.utime(path, (stamp, stamp))"
    )
    notebook.run(f"%%node a\nwith open(path) as file: text = file.read()\ndel file\n{edit}; os.lseek(handle, 0, 0)")
    notebook.ask("%graph run")
    assert notebook["text"] == "2"


def test_a_blob_that_another_host_has_read_is_not_damaged(tmp_path):
    blobs, digest = Blobs(tmp_path), digest_bytes(BLOB)
    blobs.put(digest, BLOB)
    held = blobs.get(digest)
    os.utime(blobs.path(digest), (0, 10**9 + 7))
    assert (blobs.damaged_while_mapped(), bytes(held), blobs.has(digest)) == (set(), BLOB, True)


@pytest.mark.skipif(sys.platform == "win32", reason="its mounts are drives")
def test_a_store_on_a_network_has_no_write_ahead_log_and_maps_nothing(tmp_path, monkeypatch):
    path = tmp_path / "home" / "cache.db"
    with closing(connect(path, SCHEMA, "normal")) as db:
        salt = db.execute("select salt from salt").fetchone()
    mounts = [*psutil.disk_partitions(), SimpleNamespace(mountpoint=str(path.parent.resolve()), fstype="nfs4", opts="")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    system.is_on_network.cache_clear()

    connect(path, SCHEMA, "normal").close()
    (blobs := Blobs(path.parent)).put(digest_bytes(BLOB), BLOB)

    with closing(sqlite3.connect(path)) as db:
        assert db.execute("select * from pragma_journal_mode, salt").fetchone() == ("delete", *salt)
    assert type(blobs.get(digest_bytes(BLOB))) is bytearray
    assert not system.is_on_network(str(tmp_path))
