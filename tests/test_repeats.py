"""A run ends, and never repeats an outside write of its own accord."""

import pytest

LOG = "print('x', file=open('log.txt', 'a'))"


def log(notebook):
    return (notebook.folder / "log.txt").read_text().split()


@pytest.mark.parametrize("options", ["", "--effect"])
@pytest.mark.parametrize("how", ["-j 2", "--on thread", "--on process"])
def test_a_change_off_the_main_thread_reaches_every_alias_in_one_run(notebook, how, options):
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node setup\nitems = [1]\norder = {'items': items}\ndef add(v): items.append(v)")
    notebook.run("%%node other\nimport time\ntime.sleep(0.3)")
    notebook.run(f"%%node grow {options}\nitems.append(2)\nadd(3)\n{LOG}")

    notebook.ask(f"%graph run {how}")

    assert (notebook["order, order['items'] is items"], log(notebook)) == (({"items": [1, 2, 3]}, True), ["x"])
    assert set(notebook.states.values()) == {"fresh"}


def test_an_attempt_that_does_not_count_is_not_repeated_once_it_has_written_outside(notebook):
    notebook.run("%%node setup\nitems = [1]\nstream = (n for n in items)\ndef add(v): items.append(v)")
    cell = f"%%node grow --on thread\nadd(2)\n{LOG}"

    said = notebook.run(cell).text
    assert "it adds to log.txt" in said and (notebook.states["grow"], log(notebook)) == ("blocked", ["x"])

    notebook.run(cell)
    assert (notebook["list(stream)"], notebook.states["grow"], log(notebook)) == ([1, 2], "fresh", ["x", "x"])


def test_a_node_that_ran_too_early_is_not_repeated_either(notebook):
    notebook.write("fx", "old")
    notebook.ask("%config NBGraph.mode = 'declare'")
    notebook.run("%%node write\nimport time\ntime.sleep(0.5)\nopen('f' + 'x', 'w').write('new');")
    notebook.run(f"%%node read\ntext = open('f' + 'x').read()\n{LOG}")

    notebook.ask("%graph run -j 2", fails="adds to log.txt")
    assert log(notebook) == ["x"]

    notebook.ask("%graph run")
    assert notebook["text"] == "new"


def test_a_redo_does_not_add_twice_to_a_file_that_a_node_makes(notebook):
    notebook.run("%%node make\nimport os\nopen('made.txt', 'w').write('a');")

    notebook.run("%%node add --on thread\nwith open('made.txt', 'a') as f: f.write('b')\nos.environ['SHOP'] = 'x'")

    assert (notebook.folder / "made.txt").read_text() == "ab"


def test_a_node_that_keeps_making_itself_stale_ends_blocked(notebook):
    """Its own tick stands in for another program that keeps writing to the file."""
    body = "open('../analysis.ran').read()\n__import__('time').sleep(0.02)\ntick('')\nopen('out.txt', 'w').close()"

    said = notebook.run(f"%%node follow\n{body}").text

    assert "keep changing" in said and len(notebook.ran) <= 5


THREADS = {
    "pool": "with ThreadPoolExecutor(1) as pool: pool.submit(work).result()",
    "thread": "(thread := Thread(target=work)).start(); thread.join()",
    "shared pool": "shared.POOL.submit(work).result()",
    "thread of a library": "shared.TASKS.put(work); shared.TASKS.join()",
}
SHARED = """\
import queue, threading, concurrent.futures
POOL, TASKS = concurrent.futures.ThreadPoolExecutor(1), queue.Queue()
def serve():
    while True:
        TASKS.get()(), TASKS.task_done()
threading.Thread(target=serve, daemon=True).start()
"""


@pytest.mark.parametrize("kind", THREADS)
def test_what_a_nodes_threads_do_is_its_own(notebook, kind):
    notebook.write("a.txt", "old")
    notebook.write("shared.py", SHARED)
    tools = "import shared, time\nfrom concurrent.futures import ThreadPoolExecutor\nfrom threading import Thread"
    notebook.run(f"%%node tools\n{tools}")
    notebook.ask("%config NBGraph.mode = 'declare'")
    work = "texts = []\ndef work(): texts.append(open('a' + '.txt').read()); print('read')"
    notebook.run(f"%%node load --deps tools --out texts\ntime.sleep(0.3)\n{work}\n{THREADS[kind]}")
    notebook.run("%%node other --deps tools\ntime.sleep(0.8)")
    notebook.ask("%graph run -j 2")
    is_known = kind != "thread of a library"
    assert not is_known or ("read" in notebook.shown("load"), "read" in notebook.shown("other")) == (True, False)

    notebook.write("a.txt", "new")
    notebook.ask("%graph run")

    assert notebook["texts"] == ["new"] and not (is_known and "other" in notebook.ran)
