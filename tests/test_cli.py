"""Running notebooks with the `nbgraph` command."""

import json
import os
import signal
import subprocess

import nbformat
import pexpect
import pytest
from command_line import Folder, tagged
from harness import PATIENCE, eventually

CHAIN = (
    "%load_ext nbgraph",
    "%%node limit\nlimit = 4",
    "%%node rows --deps limit\nrows = list(range(limit))",
    "%%node total --deps rows\ntotal = sum(rows)\nprint('total', total)",
)


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def test_runs_only_what_is_stale_and_shows_cached_output(folder):
    folder.save(*CHAIN)
    assert folder.nbgraph("run", "nb.ipynb").ran == ["limit", "rows", "total"]

    folder.save(CHAIN[0], "%%node limit\nlimit = 2 + 2", *CHAIN[2:])
    again = folder.nbgraph("run", "nb.ipynb")

    assert again.ran == ["limit"]
    assert "total 6" in again.lines
    assert again.lines[-1].startswith("1 ran, 2 cached")
    assert again.stderr == ""
    assert "\x1b" not in again.stdout


def test_cache_is_shared_with_a_kernel_both_ways(folder, notebook):
    frame = "%%node frame\nimport pandas as pd\nframe = pd.DataFrame({'a': range(size)})\nframe"
    total = "%%node total\ndef double(x):\n    return 2 * x\ntotal = double(int(frame.a.sum()))"
    notebook.run("size = 4", id="size")
    notebook.run(frame, ticks=False)
    notebook.save()
    assert folder.nbgraph("run", "analysis.ipynb").ran == []

    folder.save("%load_ext nbgraph", "size = 4", frame, total, name="copy.ipynb")
    assert folder.nbgraph("run", "work/copy.ipynb", cwd=folder.path.parent).ran == ["total"]

    assert "cached" in notebook.run(total, ticks=False).text
    assert notebook["total, double(1)"] == (12, 2)


def test_named_nodes_run_with_their_ancestors_only(folder):
    folder.save(*CHAIN, "%%node by_hand --manual\nprint(limit)")

    assert folder.nbgraph("run", "nb.ipynb", "rows").ran == ["limit", "rows"]
    assert folder.nbgraph("run", "nb.ipynb", "rows", "--force").ran == ["rows"]
    everything = folder.nbgraph("run", "nb.ipynb")
    assert everything.ran == ["total"]
    assert "`nbgraph run nb.ipynb by_hand`" in everything.lines[-1]
    assert folder.nbgraph("run", "nb.ipynb", "by_hand").ran == ["by_hand"]


def test_status_dry_run_and_export_run_nothing(folder):
    folder.save(*CHAIN[:3], "open('plain.txt', 'w').close()", "!touch shell.txt", CHAIN[3])
    folder.nbgraph("run", "nb.ipynb", "rows")

    status = json.loads(folder.nbgraph("status", "nb.ipynb", "--json").stdout)
    would = folder.nbgraph("run", "nb.ipynb", "--dry-run")
    folder.nbgraph("export", "nb.ipynb", "graph.mmd")

    assert {name: row["state"] for name, row in status.items()} == {
        "limit": "fresh",
        "rows": "fresh",
        "total": "stale",
    }
    assert set(status["rows"]) == {"state", "reason", "seconds", "size", "attempts"}
    assert [line.partition(":")[0] for line in would.lines] == ["total"]
    assert "total" in (folder.path / "graph.mmd").read_text()
    assert not list(folder.path.glob("*.txt"))
    assert folder.nbgraph("status", "nb.ipynb").lines[2].split()[:2] == ["total", "stale"]


def test_jobs_overlap_on_a_first_run(folder):
    (folder.path / "meeting.py").write_text("import threading\nwait = threading.Barrier(2, timeout=60).wait")
    body = "import meeting\nmeeting.wait()\n{} = 1"
    folder.save(f"%%node a\n{body.format('a')}", "print('a is', a)", f"%%node b\n{body.format('b')}")

    done = folder.nbgraph("run", "nb.ipynb", "-j", "2")

    assert sorted(done.ran) == ["a", "b"]
    assert "a is 1" in done.lines


def test_failure_shows_the_users_lines_and_keeps_what_finished(folder):
    folder.save(*CHAIN[:2], "%%node bad\nshare = limit / 0", "%%node other\nother = 1")

    failed = folder.nbgraph("run", "nb.ipynb", exits=1)

    assert failed.ran == ["limit"]
    assert "share = limit / 0" in failed.stderr
    assert "ZeroDivisionError" in failed.lines[-1]
    assert "nbgraph/" not in failed.stderr
    assert folder.nbgraph("run", "nb.ipynb", "--keep-going", exits=1).ran == ["other"]


@pytest.mark.parametrize(
    ("cells", "words", "exits", "said"),
    [
        (CHAIN, ["totl"], 2, "Did you mean `total`?"),
        (CHAIN, ["-p", "limt=3"], 2, "Did you mean `limit`"),
        (CHAIN, ["-p", "limit"], 2, "NAME=VALUE"),
        (CHAIN, ["-o", "nb.ipynb"], 2, "never changed"),
        (CHAIN, ["-o", "nowhere/out.ipynb"], 2, "no folder nowhere"),
        (["%%node a --dep b\na = 1"], [], 2, "--deps"),
        (["%%node a --deps b\na = 1", "%%node b --deps a\nb = 1"], [], 2, "cycle"),
        (["%%node a\na = 1", "%%node a\na = 2"], [], 2, "already the node `a`"),
        (["%%node a\na = 1", "%%node b\nb = ("], [], 1, "cell 2, line 2"),
        (["%%node a --deps absent\na = 1"], [], 1, "`absent`, which is not defined"),
    ],
)
def test_a_mistake_gets_a_message_and_runs_nothing(folder, cells, words, exits, said):
    folder.save(*cells)

    done = folder.nbgraph("run", "nb.ipynb", *words, exits=exits)

    assert said in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert done.ran == []


def test_parameter_overrides_a_name_wherever_it_is_defined(folder):
    folder.save(
        "label = 'default'",
        "%%node limit\nif label:\n    limit = 1 / 0\n    limit = limit + 1\nlow, high = 0, 1",
        "%%node show\nprint(repr(label), limit, low, high)",
    )
    given = ["-p", "limit=4", "-p", "high=[1, 2]", "-p", "label=2026-10-11"]

    assert "'2026-10-11' 5 0 [1, 2]" in folder.nbgraph("run", "nb.ipynb", *given).lines
    assert "'b' 5 0 [1, 2]" in folder.nbgraph("run", "nb.ipynb", *given, "-p", "label=b").lines
    assert folder.nbgraph("run", "nb.ipynb", *given).ran == []


@pytest.mark.parametrize("header", ["", "%%node settings\n"])
def test_parameters_tag_holds_the_defaults(folder, header):
    folder.save(
        tagged(f"{header}size = 1\nrate = 0.5", "parameters"),
        "%%node first\nscale = 1\nprint(size, rate, scale)",
        "%%node second\nsize = 100\nprint(size)",
    )

    done = folder.nbgraph("run", "nb.ipynb", "-p", "size=7", "-p", "scale=3")

    assert {"7 0.5 3", "100"} <= set(done.lines)


def test_output_notebook_has_each_output_under_its_cell(folder):
    source = folder.save(
        *CHAIN,
        nbformat.v4.new_markdown_cell("# Notes"),
        "total + 1",
        "%%node figure\nimport matplotlib.pyplot as plt\nplt.plot(rows);",
    )
    before = source.read_bytes()

    for _ in ("computed", "cached"):
        folder.nbgraph("run", "nb.ipynb", "-o", "out.ipynb", "-j", "2")
        assert folder.shown("out.ipynb")[:5] == ["", "", "", "total 6\n", "7\n"]
        (figure,) = nbformat.read(folder.path / "out.ipynb", 4).cells[-1].outputs
        assert "image/png" in figure.data

    assert source.read_bytes() == before
    assert sorted(each.name for each in folder.path.iterdir()) == ["nb.ipynb", "out.ipynb"]


def test_output_notebook_is_written_after_a_failure(folder):
    folder.save("%%node bad\nprint('so far')\nx = {}['key']", "%%node after\nprint(x)")

    folder.nbgraph("run", "nb.ipynb", "-o", "out.ipynb", exits=1)

    failed, after = folder.shown("out.ipynb")
    assert failed.startswith("so far\n")
    assert "KeyError" in failed
    assert after == "blocked · `bad` failed\n"


def test_progress_is_a_bar_on_a_terminal(folder):
    folder.save(*CHAIN[:2], "%%node slow\nslow = limit, input('Go on? ')")
    command = pexpect.spawn("nbgraph run nb.ipynb", cwd=folder.path, env=folder.env, timeout=PATIENCE)

    command.expect(r"\[\.+\] 0/2 limit ")
    command.expect(r"\[#+\.+\] 1/2 slow ")
    command.expect_exact("Go on? ")
    command.sendline("yes")
    command.expect_exact("\r\x1b[Kslow: ran")
    command.expect_exact("2 ran")
    command.expect(pexpect.EOF)

    assert command.wait() == 0


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_finished(folder, sent):
    folder.save(*CHAIN, "%%node slow\nimport time\nopen('began', 'w').close()\ntime.sleep(600)")
    command = subprocess.Popen(
        ["nbgraph", "run", "nb.ipynb", "-o", "out.ipynb"],
        cwd=folder.path,
        env=folder.env,
        stdout=subprocess.DEVNULL,
        # A shell starts its background jobs with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    eventually((folder.path / "began").exists, PATIENCE)

    os.kill(command.pid, sent)

    assert command.wait(PATIENCE) == 130
    assert folder.shown("out.ipynb")[3] == "total 6\n"
    assert folder.nbgraph("run", "nb.ipynb", "total").ran == []


def test_verify_names_a_node_that_differs(folder):
    folder.save(*CHAIN)
    assert "3 of 3 nodes equal a clean run" in folder.nbgraph("verify", "nb.ipynb").lines

    folder.save(*CHAIN, "%%node stamp\nimport time\nstamp = time.time_ns()")
    assert "stamp differs in `stamp`" in folder.nbgraph("verify", "nb.ipynb", exits=1).lines


def test_verify_plain_refuses_deps_that_change_a_result(folder):
    folder.save("%%node a\nx = 1", "%%node b\nx = 2", "%%node c --deps a\ny = x")

    assert "`c` takes `x` from `a`" in folder.nbgraph("verify", "nb.ipynb").stdout
    assert "plain run" in folder.nbgraph("verify", "--plain", "nb.ipynb", exits=1).stderr


def test_cache_is_shown_and_cleared(folder):
    folder.save(*CHAIN)
    folder.nbgraph("run", "nb.ipynb")

    assert folder.nbgraph("cache").stdout.startswith("3 results")
    assert folder.nbgraph("cache", "clear").stdout.startswith("0 results")
    assert folder.nbgraph("run", "nb.ipynb").ran == ["limit", "rows", "total"]
