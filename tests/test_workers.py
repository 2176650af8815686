"""Threads, processes and Dask give what the main thread would."""

import os
import subprocess
import sys

import pytest
from harness import SITE, eventually

PLACES = ["thread", "process", pytest.param("dask", marks=pytest.mark.slow)]
MEET = """\
import os, time
open(f"{me}.here", "w").close()
while not os.path.exists(f"{other}.here"): time.sleep(0.01)
"""
HANG = "import os, time\ntick(f'pid:{os.getpid()}')\nwhile True: time.sleep(0.01)"


def is_alive(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def hung_worker(notebook):
    return int(eventually(lambda: [word for word in notebook.take_ran() if word.startswith("pid:")])[0][4:])


@pytest.mark.parametrize("place", PLACES)
def test_a_node_keeps_everything_off_the_main_thread(notebook, place):
    notebook.write("helper.py", "def offset(): return int(open('offset.txt').read())")
    notebook.write("offset.txt", "1")
    types = "import enum, helper, numpy as np\nclass Tier(enum.Enum): A = 1\nrows, grid = [1], np.ones(500_000)"
    notebook.run(f"%%node types\n{types}\nalias = rows")
    body = "grid += helper.offset()\ntier = Tier.A\nprint('said', grid[0])\ndisplay('shown')\n6 * 7"
    notebook.run(f"%%node work --on {place}\n{body}")
    notebook.run(f"%%node grow --on {place}\nrows.append(2)")
    assert notebook.shown("work") == "said 2.0\n'shown'\n42\n"
    assert notebook["tier is Tier.A, alias, alias is rows"] == (True, [1, 2], True)

    notebook.write("offset.txt", "2")
    notebook.ask("%graph run")
    notebook.write("helper.py", "def offset(): return 10 * int(open('offset.txt').read())")
    notebook.ask("%graph run")
    assert notebook.shown("work").startswith("said 21.0\n")
    assert set(notebook["get_ipython().run_line_magic('graph', 'log work').place.tolist()"]) == {place}

    notebook.restart()
    assert (notebook.ran, notebook["float(grid[-1])"]) == ([], 21)
    assert "1 // 0" in notebook.run(f"%%node bad --on {place}\nx = 1 // 0", fails="ZeroDivisionError").text


@pytest.mark.parametrize("place", ["thread", "process"])
def test_branches_overlap_and_each_prints_under_its_own_cell(notebook, place):
    notebook.ask("%config NBGraph.mode = 'declare'")
    for me, other in ("ab", "ba"):
        notebook.run(f"%%node {me} --timeout 60 --out {me}\nme, other = {me!r}, {other!r}\n{MEET}print(me)\n{me} = 1")

    notebook.ask(f"%graph run -j 2 --on {place}")

    assert [notebook.shown(name)[:2] for name in "ab"] == ["a\n", "b\n"]


def test_what_is_shown_of_one_branch_is_not_stored_as_output_of_another(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node slow\nimport time\ntime.sleep(0.5)\nprint('tortoise')")
    notebook.run("%%node quick\nprint('hare')")
    notebook.ask("%graph run -j 2 --on thread")

    notebook.restart(run_all=False)
    said = notebook.run("%%node slow\nimport time\ntime.sleep(0.5)\nprint('tortoise')")

    assert notebook.ran == [] and "tortoise" in said.text
    assert "hare" not in str(
        [message["content"] for message in said.messages if message["msg_type"] != "execute_input"]
    )


@pytest.mark.parametrize("place", ["thread", "process"])
def test_figures_and_a_seeded_generator_are_not_mixed_up(notebook, place):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node setup\nimport matplotlib.pyplot as plt, numpy as np\nnp.random.seed(1)")
    for name in "abc":
        notebook.run(f"%%node {name}\n{name} = np.random.rand()\nplt.plot([{name}]);")

    notebook.ask(f"%graph run -j 3 --on {place}")

    assert notebook["[a, b, c] == np.random.RandomState(1).rand(3).tolist()"]
    assert [sum("image/png" in each["data"] for each in notebook.outputs[name]) for name in "abc"] == [1, 1, 1]


def test_a_file_with_a_computed_name_keeps_the_notebooks_order(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node write\nimport time\ntime.sleep(0.3)\nopen('f' + 'x', 'w').write('made');")
    notebook.run("%%node read\ntext = open('f' + 'x').read()")

    notebook.ask("%graph run -j 2")

    assert notebook["text"] == "made"


def test_what_cannot_travel_stays_home_or_is_refused(notebook):
    notebook.run("%%node source\nnumbers = (n for n in range(3))")
    notebook.run("%%node total --on process\ntotal = sum(numbers)", fails="cannot be sent")

    notebook.run("%%node total --on thread\ntotal = sum(numbers)")

    assert notebook["total"] == 3


def test_retries_start_clean_and_are_logged(notebook):
    notebook.run("import logging\nheard = logging.getLogger('nbgraph')\nheard.setLevel('INFO')\nlogging.basicConfig()")
    notebook.run("%%node load\nimport os\nseen = ['private']")
    flaky = "seen.append(1)\nif os.fstat(__import__('sitecustomize')._ticks).st_size < 18: raise OSError('private')"

    said = notebook.run(f"%%node flaky --retry 5 --backoff 0.001\n{flaky}").text

    assert (notebook.ran, notebook["seen"]) == (["flaky"] * 3, ["private", 1])
    assert "flaky: attempt 2 failed on main" in said
    log = notebook["get_ipython().run_line_magic('graph', 'log flaky').astype(str).to_dict('list')"]
    assert log["outcome"] == ["failed", "failed", "computed"]
    assert "seen: list[2]" in log["outputs"][-1] and "private" not in str(log)
    notebook.run("%%node typo --retry 5\nundefined", fails="NameError")
    assert notebook.ran == ["typo"]
    notebook.run("%%node named --retry 1 --backoff 0 --retry-on NameError\nundefined", fails="NameError")
    assert notebook.ran == ["named"] * 2


@pytest.mark.parametrize("place", ["main", "thread", "process"])
def test_a_timeout_ends_a_node_that_swallows_errors(notebook, place):
    body = "import time\nwhile True:\n    try: time.sleep(0.01)\n    except Exception: pass"

    notebook.run(f"%%node stuck --timeout 0.2 --on {place}\n{body}", fails="NodeTimeout")

    assert notebook.states == {"stuck": "failed"}


def test_an_automatic_timeout_goes_by_earlier_runs(notebook):
    notebook.run("%%node work --timeout auto\nx = 1")

    notebook.run("%%node work --timeout auto\nimport time\ntime.sleep(600)", fails="NodeTimeout")

    assert notebook.states == {"work": "failed"}


def test_keep_going_finishes_other_branches(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node bad\nx = 1 / 0")
    notebook.run("%%node below\ny = x")
    notebook.run("%%node aside\nz = 1")

    notebook.ask("%graph run", fails="ZeroDivisionError")
    assert notebook.states == {"bad": "failed", "below": "blocked", "aside": "stale"}
    notebook.ask("%graph run --keep-going", fails="ZeroDivisionError")
    assert notebook.states == {"bad": "failed", "below": "blocked", "aside": "fresh"}


@pytest.mark.parametrize("place", PLACES[1:])
@pytest.mark.parametrize("ending", ["interrupt", "kill"])
def test_a_run_that_is_cut_off_keeps_what_finished_and_leaves_no_worker(notebook, place, ending):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node quick\nx = 1")
    notebook.run(f"%%node slow --deps quick\n{HANG}")
    sent = notebook.send(f"%graph run --on {place}", "scratch")
    worker = hung_worker(notebook)

    if ending == "interrupt":
        notebook.manager.interrupt_kernel()
        assert "KeyboardInterrupt" in notebook.wait(sent).error
    else:
        os.kill(notebook.manager.provisioner.pid, 9)
    eventually(lambda: not is_alive(worker))

    notebook.cells["slow"] = "%%node slow --deps quick\ntick('slow')\ny = x"
    notebook.restart()
    assert notebook.ran == ["slow"]


@pytest.fixture
def cluster(notebook, tmp_path):
    """A scheduler and two workers on loopback, each in a folder of its own. Gives the scheduler."""
    import distributed

    env = os.environ | {"PYTHONPATH": str(SITE), "TICKS": str(tmp_path / "analysis.ran"), "NBGRAPH_HOME": os.devnull}
    common = ["--host", "127.0.0.1", "--scheduler-file", str(tmp_path / "scheduler.json"), "--no-dashboard"]
    scheduler = ["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0"]
    started = []
    for number, command in enumerate([scheduler, worker, worker]):
        (folder := tmp_path / f"dask{number}").mkdir()
        started.append(subprocess.Popen([sys.executable, "-m", "dask", *command, *common], cwd=folder, env=env))
    try:
        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
            started[0].address = client.scheduler.address
        yield started[0]
    finally:
        for process in started:
            process.kill()
            process.wait()


@pytest.mark.slow
def test_a_real_cluster_needs_no_shared_disk_and_survives_a_dead_worker(notebook, cluster, tmp_path):
    notebook.run(f"%config NBGraph.dask = {cluster.address!r}")
    notebook.run("%%node load\nimport os, time, numpy as np\ngrid = np.ones(500_000)")
    flag = tmp_path / "killed"
    body = f"tick(f'pid:{{os.getpid()}}')\nwhile not os.path.exists({str(flag)!r}): time.sleep(0.01)"
    cell = f"%%node work --on dask --retry 1 --backoff 0.5\n{body}\ndoubled, folder = grid * 2, os.getcwd()"
    sent = notebook.send(cell, "work")

    os.kill(victim := hung_worker(notebook), 9)
    eventually(lambda: not is_alive(victim))
    flag.write_text("")

    assert not notebook.wait(sent).error
    assert notebook["float(doubled.sum()), os.path.basename(folder)[:4]"] == (1_000_000, "dask")
    assert notebook["get_ipython().run_line_magic('graph', 'log work').error.tolist()"] == ["WorkerDied", ""]


@pytest.mark.slow
def test_an_effect_is_unknown_when_the_scheduler_dies_under_it(notebook, cluster):
    notebook.run(f"%config NBGraph.dask = {cluster.address!r}")
    sent = notebook.send(f"%%node pay --effect --key 1 --on dask --retry 2 --backoff 0\n{HANG}", "pay")
    hung_worker(notebook)

    cluster.kill()

    assert "%graph resolve pay done" in notebook.wait(sent).error
    notebook.run("%%node pay --effect --key 1\npass", fails="%graph resolve pay done")
    assert (notebook.ran, notebook.states) == ([], {"pay": "unknown"})


def test_a_long_run_shows_progress(notebook):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node quick\nx = 1")
    notebook.run("%%node slow --on thread\nimport time\ntime.sleep(3)\ny = x")

    assert "1 of 2 done · running slow" in notebook.ask("%graph run").text
    assert notebook.shown("scratch").startswith("2 ran in")
