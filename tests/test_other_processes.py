"""Pools of processes and shell commands that a node starts by itself."""

import pytest

TASKS = "def read(n):\n    return int(open(f'n{n}.txt').read())\n"
POOLS = {
    "spawn": "with multiprocessing.get_context('spawn').Pool(1) as pool:\n    found = pool.map(tasks.read, [0])",
    "fork": "with multiprocessing.get_context('fork').Pool(1) as pool:\n    found = list(pool.imap(tasks.read, [0]))",
    "futures": "with concurrent.futures.ProcessPoolExecutor(1) as pool:\n    found = list(pool.map(tasks.read, [0]))",
    "joblib": "found = joblib.Parallel(2)(joblib.delayed(tasks.read)(n) for n in [0])",
}


@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_a_file_that_a_worker_reads_is_an_edge(notebook, pool):
    notebook.write("tasks.py", TASKS)
    notebook.run("%%node write\nopen('n0.txt', 'w').write('1');")
    notebook.run(f"%%node read --keep\nimport concurrent.futures, joblib, multiprocessing, tasks\n{pool}")

    notebook.run("%%node write\nopen('n0.txt', 'w').write('2');")

    assert notebook["found"] == [2]


def test_joblibs_workers_follow_an_environment_variable(notebook):
    notebook.run("%%node stage\nimport os, joblib\nos.environ['STAGE'] = 'a'")
    notebook.run("%%node ask\nfound = joblib.Parallel(2)(joblib.delayed(lambda: os.getenv('STAGE'))() for _ in 'x')")

    notebook.run("%%node stage\nimport os, joblib\nos.environ['STAGE'] = 'b'")

    assert notebook["found"] == ["b"]


@pytest.mark.parametrize(
    "command",
    ["import os\nos.system('echo {} > made');", "import subprocess\nsubprocess.run(['sh', '-c', 'echo {} > made']);"],
)
def test_a_file_that_a_command_names_is_an_edge(notebook, command):
    notebook.run(f"%%node make\n{command.format(1)}")
    notebook.run("%%node read\nvalue = int(open('made').read())")

    notebook.run(f"%%node make\n{command.format(2)}")

    assert notebook["value"] == 2
    assert "`make`" in notebook.ask("%graph why read").text


def test_a_file_that_a_script_writes_unnamed_reaches_its_reader(notebook):
    notebook.write("make.sh", "echo $1 > made")
    notebook.run("%%node make\n!sh make.sh 1")
    notebook.run("%%node read\nvalue = int(open('made').read())")

    notebook.run("%%node make\n!sh make.sh 2")

    assert notebook["value"] == 2
