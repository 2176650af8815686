"""Approvals and effects from the command line."""

import re
import shlex
import signal

import pytest
from command_line import Folder

PAY = "with open('payments', 'a') as file:\n    file.write(f'{amount} ')\nreceipt = f'paid {amount}'"


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def payments(folder):
    return (folder.path / "payments").read_text().split() if (folder.path / "payments").exists() else []


def suggested(done, command):
    return shlex.split(re.search(rf"`nbgraph ({command} [^`]*)`", done.stdout)[1])


def test_approval_covers_one_amount_once(folder):
    folder.save("amount = 5", f"%%node pay --effect --approve\n{PAY}", "text = receipt", "%%node tell\nprint(text)")
    waiting = folder.nbgraph("run", "nb.ipynb", "-p", "amount=7", exits=3)
    assert payments(folder) == []

    assert "paid 7" in folder.nbgraph(*suggested(waiting, "approve")).lines
    folder.nbgraph("cache", "clear")
    assert "paid 7" in folder.nbgraph("run", "nb.ipynb", "-p", "amount=7").lines
    folder.nbgraph("run", "nb.ipynb", exits=3)

    assert payments(folder) == ["7"]


def test_rejected_node_is_skipped_with_its_dependents(folder):
    folder.save("amount = 5", f"%%node pay --effect --approve\n{PAY}", "%%node tell --deps pay\nreceipt")

    done = folder.nbgraph("reject", "nb.ipynb", "pay")

    assert "tell: skipped · `pay` was skipped" in done.lines
    assert "rejected it" in folder.nbgraph("run", "nb.ipynb").stdout
    assert payments(folder) == []


def test_approval_given_here_holds_in_a_kernel(folder, notebook):
    notebook.run("amount = 5")
    notebook.run(pay := f"%%node pay --effect --approve\n{PAY}", ticks=False)
    notebook.save()

    folder.nbgraph("approve", "analysis.ipynb", "pay")
    notebook.run(pay, ticks=False)

    assert notebook["receipt"] == "paid 5"
    assert payments(folder) == ["5"]


@pytest.mark.parametrize(("outcome", "paid"), [("done", ["5"]), ("retry", ["5", "5"])])
def test_effect_that_was_cut_off_waits_to_be_resolved(folder, outcome, paid):
    crash = "import os\nif os.path.exists('crash'):\n    os.remove('crash')\n    os.kill(os.getpid(), 9)"
    folder.save("amount = 5", f"%%node pay --effect\n{PAY}\n{crash}")
    (folder.path / "crash").touch()
    folder.nbgraph("run", "nb.ipynb", exits=-signal.SIGKILL)

    assert "`nbgraph resolve nb.ipynb pay done`" in folder.nbgraph("run", "nb.ipynb", exits=3).stdout
    folder.nbgraph("resolve", "nb.ipynb", "pay", outcome)
    folder.nbgraph("run", "nb.ipynb")

    assert payments(folder) == paid


def test_only_a_run_performs_an_effect(folder):
    folder.save("amount = 5", f"%%node pay --effect\n{PAY}")

    for words in (["status"], ["verify"], ["run", "--dry-run"]):
        folder.nbgraph(*words, "nb.ipynb")
    assert "has no --approve" in folder.nbgraph("approve", "nb.ipynb", "pay", exits=2).stderr
    assert "not unknown" in folder.nbgraph("resolve", "nb.ipynb", "pay", "retry", exits=2).stderr

    assert payments(folder) == []
