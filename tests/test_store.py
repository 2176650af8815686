"""No fault of the store costs a result, a kernel or a wrong value."""

import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from harness import play_forks

from nbgraph.store.cache import Cache
from nbgraph.tracing.trace import Trace

BIG = "%%node big\nimport numpy as np\nbig = np.arange(1_000_000)"
TOTAL = 499_999_500_000


def blobs(notebook):
    return sorted((notebook.home / "cache" / "blobs").iterdir())


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def truncate(path):
    with path.open("r+b") as file:
        file.truncate(4096)


def alter(path):
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(b"\xff" * 8)


@pytest.mark.slow
def test_a_kill_at_any_point_of_a_write_leaves_right_values(tmp_path):
    assert play_forks(tmp_path, "kills") == [[-signal.SIGKILL, 0]] * 80


@pytest.mark.parametrize("damage", [truncate, alter, lambda path: path.unlink()], ids=["truncated", "altered", "gone"])
def test_a_damaged_blob_is_a_miss_even_while_it_is_mapped(notebook, damage):
    notebook.run(BIG)
    damage(*blobs(notebook))
    notebook.restart()
    assert (notebook.ran, notebook["int(big.sum())"]) == (["big"], TOTAL)

    notebook.restart()
    assert notebook.ran == []
    damage(*blobs(notebook))
    notebook.run("%%node total\ntotal = int(big.sum())")
    assert notebook["total"] == TOTAL


def test_a_damaged_database_is_started_anew(notebook):
    notebook.run("%%node a\nx = 1")
    notebook.stop(kill=False)
    (notebook.home / "cache" / "traces.db").write_bytes(b"not a database" * 1000)
    notebook.start()

    notebook.restart()
    assert notebook.ran == ["a"]
    notebook.restart()
    assert (notebook.ran, notebook["x"]) == ([], 1)


def test_an_altered_trace_is_a_miss(notebook):
    notebook.run("%%node a\nx = 'right'")
    with closing(sqlite3.connect(notebook.home / "cache" / "traces.db")) as db, db:
        (record,) = db.execute("select record from traces").fetchone()
        db.execute("update traces set record = ?", [record.replace(b"right", b"wrong")])

    notebook.restart()

    assert (notebook.ran, notebook["x"]) == (["a"], "right")


def test_a_cache_deleted_under_a_live_kernel(notebook):
    notebook.run(BIG)
    notebook.run("%%node double\nbig *= 2")
    shutil.rmtree(notebook.home)

    notebook.run("%%node double\nbig *= 3")
    assert notebook["int(big.sum())"] == 3 * TOTAL

    notebook.restart()
    assert notebook.ran == []


def test_a_full_disk_gets_one_warning(notebook):
    notebook.run("import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (500_000, -1))")

    said = notebook.run(BIG).text + notebook.run("%%node double\nbig *= 2").text
    said += notebook.run("%%node double\nbig *= 3").text

    assert said.count("not being saved") == 1
    assert (notebook.ran, notebook["int(big.sum())"], blobs(notebook)) == (["double"], 3 * TOTAL, [])


def test_a_home_that_cannot_be_written_gets_one_warning(open_notebook, tmp_path):
    (tmp_path / "file").write_text("")
    notebook = open_notebook(env={"NBGRAPH_HOME": str(tmp_path / "file" / "home")})

    said = notebook.run("%%node a\nrows = [1]").text + notebook.run("%%node b\nrows.append(2)").text

    assert (said.count("not being saved"), notebook["rows"]) == (1, [1, 2])
    notebook.run("%%node c --effect\nsent = 1", fails="journal")
    assert notebook.ran == []


def test_four_kernels_share_a_store_while_one_prunes(open_notebook):
    pruner, *workers = [open_notebook(f"n{number}.ipynb") for number in range(4)]
    pruner.run("%config NBGraph.cache_limit = 3_000_000")
    for worker in workers:
        worker.run("%%node make\nimport numpy as np\nbig = np.zeros(100_000, int)")
        worker.run("%%node add\nbig += 1")
        worker.run("%%node total\ntotal = int(big.sum())")

    for turn in range(25):
        numbers = [(turn + offset) % 7 for offset in range(3)]
        cell = "%%node make\nimport numpy as np\nbig = np.full(100_000, {})"
        sent = [worker.send(cell.format(number), "make") for worker, number in zip(workers, numbers, strict=True)]
        pruner.ask("%graph cache prune" if turn % 3 else "%graph cache clear")
        assert [worker.wait(each).error for worker, each in zip(workers, sent, strict=True)] == [""] * 3
        assert [worker["total"] for worker in workers] == [(number + 1) * 100_000 for number in numbers]


def test_two_notebooks_in_a_folder_may_use_the_same_names(open_notebook):
    notebooks = [open_notebook("one.ipynb"), open_notebook("two.ipynb")]
    for number, notebook in enumerate(notebooks):
        notebook.run(f"%%node load\nx = {number}")
        notebook.run("%%node use\ny = x + 10")

    for number, notebook in enumerate(notebooks):
        notebook.restart()
        assert (notebook.ran, notebook["y"]) == ([], number + 10)


@pytest.mark.parametrize(
    ("made", "claim"),
    [
        ("class P(int):\n    def __reduce_ex__(self, _): raise OSError\nx = P(3)", "x == 3"),
        ("class U(int):\n    def __reduce_ex__(self, _): return divmod, (1, 0)\nx = U(3)", "x == 3"),
        ("x = None\nfor _ in range(50_000): x = [x]", "len(x[0][0]) == 1"),
    ],
    ids=["fails to pickle", "fails to unpickle", "nests too deeply"],
)
def test_what_cannot_be_restored_is_recomputed(notebook, made, claim):
    notebook.run("%%node other\nother = 1")
    notebook.run(f"%%node make\n{made}")

    notebook.restart()

    assert (notebook.ran, notebook[claim]) == (["make"], True)


def test_the_limit_holds_and_drops_what_is_cheap_first(notebook):
    notebook.run("%%node dear\nimport numpy as np, time\ntime.sleep(1)\ndear = np.arange(250_000)")
    notebook.run("%config NBGraph.cache_limit = 12_000_000")
    for number in range(15):
        notebook.run(f"%%node cheap{number}\nx{number} = np.full(250_000, {number})")
        assert size_of(notebook.home / "cache") <= 12_000_000
    notebook.run("%%node huge\nhuge = np.ones(2_000_000)")
    assert size_of(notebook.home / "cache") <= 12_000_000

    notebook.restart()

    assert "dear" not in notebook.ran and "huge" in notebook.ran
    assert notebook["int(x3[0]), int(huge.sum())"] == (3, 2_000_000)


@pytest.mark.slow
def test_large_things_fit_in_1024_descriptors(notebook):
    notebook.run("import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))")
    notebook.run("%%node arrays\nimport numpy as np\narrays = [np.full(66_000, n) for n in range(2000)]")
    columns = "{f'c{n}': np.full(100, n, 'f8' if n % 2 else 'i8') for n in range(10_000)}"
    notebook.run(f"%%node wide\nimport pandas as pd\nwide = pd.DataFrame({columns})")
    notebook.run("%%node loud\nfor _ in range(100): print('x' * 999_999)")

    printed = notebook.restart().text

    assert (notebook.ran, printed.count("x")) == ([], 100 * 999_999)
    assert notebook["sum(int(each[-1]) for each in arrays), int(wide['c9999'].sum())"] == (1_999_000, 999_900)
    notebook.ask("%graph cache clear")


def test_a_store_of_a_later_format_is_left_alone(notebook):
    notebook.run("%%node a\nx = 1")
    with closing(sqlite3.connect(notebook.home / "cache" / "traces.db")) as db:
        db.execute("pragma user_version = 99")

        assert "newer nbgraph" in notebook.restart().text
        assert (notebook["x"], db.execute("select count(*) from traces").fetchone()) == (1, (1,))


def test_an_error_that_is_no_damage_deletes_nothing(notebook):
    notebook.run("%%node a\nx = 1")
    with closing(sqlite3.connect(notebook.home / "cache" / "traces.db")) as db:
        db.execute("alter table traces rename to aside")
        assert "no such table" in notebook.run("%%node b\ny = 2").text
        db.execute("alter table aside rename to traces")

    notebook.restart()

    assert notebook.ran == ["b"]


def test_threads_that_look_at_once_each_find_their_own_trace(tmp_path):
    with closing(Cache(tmp_path, pytest.fail)) as cache, ThreadPoolExecutor(4) as pool:
        for number in range(4):
            cache.put(str(number), Trace({}, {}, seconds=number), {})

        def look(number):
            return {tuple(trace.seconds for trace in cache.find(str(number))) for _ in range(3000)}

        assert list(pool.map(look, range(4))) == [{(number,)} for number in range(4)]
