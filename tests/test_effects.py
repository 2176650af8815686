"""Effects and approvals."""

import getpass
import sqlite3
from collections import Counter
from contextlib import closing

import pytest
from harness import eventually, play_forks
from web import counting_server

UNKNOWN = 3


@pytest.mark.slow
def test_a_kill_at_any_point_never_gives_two_deliveries(tmp_path):
    with counting_server() as (address, requests):
        endings = play_forks(tmp_path, "effects", address)

    deliveries = Counter(requests)
    assert max(deliveries.values()) == 1
    outcomes = {(*ending, deliveries[f"/{key}"]) for key, ending in endings.items()}
    assert outcomes == {(0, 0, 1), (UNKNOWN, UNKNOWN, 0), (UNKNOWN, UNKNOWN, 1)}


def test_kernels_that_race_perform_an_operation_once(tmp_path):
    with counting_server() as (address, requests):
        endings = play_forks(tmp_path, "race", address)

    assert requests == [f"/{key}" for key in range(15)]
    assert all(0 in each and set(each) <= {0, UNKNOWN} for each in endings)


def test_nothing_but_a_new_operation_fires_an_effect(notebook):
    notebook.run("%%node connect\nimport sqlite3\ncon = sqlite3.connect('a.db')\nn = 1")
    insert = "con.execute('create table if not exists t (v)')\ncon.execute('insert into t values (?)', [n])"
    notebook.run(f"%%node book --effect\n{insert}\ncon.commit()\nreceipt, left = [n], (i for i in 'ab')")
    notebook.run("%%node use\nused = receipt * 2")

    for command in ("verify", "run --dry-run", "run book --force", "cache prune", "cache clear"):
        notebook.ask(f"%graph {command}")
    notebook.restart()
    assert notebook["con.execute('select v from t').fetchall(), used"] == ([(1,)], [1, 1])

    assert "held: book" in notebook.run("%%node connect\nimport sqlite3\ncon = sqlite3.connect('a.db')\nn = 2").text
    notebook.ask("%graph run")
    assert notebook["con.execute('select v from t').fetchall(), used"] == ([(1,), (2,)], [2, 2])


def test_a_file_that_an_effect_reads_is_an_input_and_one_that_it_writes_is_not(notebook):
    notebook.write("orders.txt", "a")
    notebook.run("%%node post --effect\nwith open('sent.txt', 'a') as f: f.write(open('orders.txt').read())")
    notebook.restart()
    notebook.write("orders.txt", "b")

    notebook.restart()
    notebook.restart()

    assert (notebook.folder / "sent.txt").read_text() == "ab"


@pytest.mark.parametrize("cut", ["interrupt", "timeout"])
def test_an_effect_that_is_cut_off_is_unknown_until_resolved(notebook, cut):
    cell = f"%%node pay --effect --retry 2 --timeout {0.2 if cut == 'timeout' else 600}\ntick('pay')\n"
    sent = notebook.send(cell + "import time\ntime.sleep(600)", "pay")
    eventually(notebook.take_ran)
    if cut == "interrupt":
        notebook.manager.interrupt_kernel()
    notebook.wait(sent)
    assert notebook.states == {"pay": "unknown"}

    notebook.ask("%graph run", fails="%graph resolve pay done")
    notebook.ask("%graph resolve pay done")

    assert (notebook.ran, notebook.states) == ([], {"pay": "fresh"})


def test_each_branch_of_an_effect_has_its_own_key(notebook):
    notebook.run("%%node people\nimport nbgraph\npeople = ['a', 'b']")
    notebook.run("%%node mail --effect --each 'who in people' --key who\nkey = nbgraph.operation_key()")
    notebook.run("%%node people\nimport nbgraph\npeople = ['a', 'b', 'c']")

    notebook.ask("%graph run")

    assert (notebook.ran, notebook["key"]) == (["mail"], ["a", "b", "c"])


def test_a_rename_keeps_history_and_journal(notebook):
    notebook.run("%%node mail --effect --key 17\nsent = 1")
    notebook.run("%%node after --deps mail\nseen = sent")
    notebook.cells["mail"] = "%%node notify --effect --key 17 --was mail\ntick('notify')\nsent = 1"

    notebook.restart()

    assert (notebook.ran, notebook.states) == ([], {"notify": "fresh", "after": "fresh"})
    assert notebook["len(get_ipython().run_line_magic('graph', 'log notify'))"] == 1


def test_an_approval_is_recorded_and_covers_only_what_was_approved(notebook):
    notebook.write("fees.py", "def fee(): return 1")
    notebook.run("%%node claim\nimport fees\namount = 50")
    assert "%graph approve refund" in notebook.run("%%node refund --approve 1h\npaid = amount + fees.fee()").text
    notebook.run("%%node note\nnoted = paid")
    notebook.restart()
    assert notebook.states == {"claim": "fresh", "refund": "waiting", "note": "blocked"}

    notebook.ask("%graph approve refund")
    assert notebook["noted"] == 51
    with closing(sqlite3.connect(notebook.home / "journal" / "journal.db")) as db:
        decisions = db.execute("select node, verdict, who, round(until - time) from decisions").fetchall()
    assert decisions == [("refund", "approve", getpass.getuser(), 3600)]

    notebook.write("fees.py", "def fee(): return 1000")
    notebook.restart()
    assert notebook.states["refund"] == "waiting"
    notebook.ask("%graph reject refund")
    assert notebook.states == {"claim": "fresh", "refund": "skipped", "note": "skipped"}


def test_an_approval_runs_out(notebook):
    notebook.run("%%node gate --approve 0.000001\nx = 1")

    notebook.ask("%graph approve gate")

    assert (notebook.ran, notebook.states) == ([], {"gate": "waiting"})


def test_neither_a_remade_input_nor_the_notebooks_own_write_is_a_new_operation(notebook):
    notebook.write("queue.txt", "a")
    notebook.run("%%node chart\nimport matplotlib.pyplot as plt\nfig, ax = plt.subplots()\nax.plot([1]);")
    notebook.run("%%node rows\nrows = [{'id': str(i), 'kind': 'ab'} for i in range(30_000)]")
    notebook.run("%%node batch\nbatch = [dict(row, sort='ab') for row in rows]")
    notebook.run("%%node post --effect\nsent = len(fig.axes), len(batch), open('queue.txt').read()")
    notebook.run("%%node empty\nopen('queue.txt', 'w').close()")

    notebook.restart()
    ran = notebook.ran
    notebook.ask("%graph run chart batch --force")
    notebook.ask("%graph run post")

    assert ("post" in ran + notebook.ran, notebook["sent"]) == (False, (1, 30_000, "a"))


def test_running_everything_ends_while_a_node_with_no_inputs_waits(notebook):
    notebook.run("%%node gate --approve\nis_open = True")

    assert "waiting: gate" in notebook.ask("%graph run").text
