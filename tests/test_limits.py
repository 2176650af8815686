"""What docs/limits.md says that nbgraph cannot see, and that the way round it works."""

import sys
import textwrap

import pytest

READ_IN_C = "ctypes.CDLL(None).access(b'fl' + b'ag', 0) == 0"


def test_a_slow_read_by_unknown_native_code_is_found_by_verify_and_followed_with_reads(notebook):
    notebook.run(f"%%node cheap\nimport ctypes\ncheap = {READ_IN_C}")
    notebook.run(f"%%node blind\nblind = slow('blind', {READ_IN_C})")
    notebook.run(f"%%node told --reads flag\ntold = slow('told', {READ_IN_C})")

    notebook.write("flag", "")
    notebook.restart()

    assert notebook["cheap, told"] == (True, True)
    assert "blind differs" in notebook.ask("%graph verify").text


def test_a_file_that_unknown_native_code_makes_needs_writes(notebook):
    notebook.run("%%node make --writes made\nimport ctypes\nfd = ctypes.CDLL(None).creat(b'ma' + b'de', 0o600)")

    (notebook.folder / "made").unlink()
    notebook.ask("%graph run")

    assert (notebook.folder / "made").exists()


def test_an_unseeded_draw_is_restored_unless_always(notebook):
    notebook.run("%%node kept\nimport random\nkept = random.random()")
    notebook.run("%%node anew --always\nanew = random.random()")
    kept, anew = notebook["kept, anew"]

    notebook.restart()

    assert notebook["kept"] == kept and notebook["anew"] != anew


def test_a_deleted_call_is_not_undone_and_what_ran_under_it_is_stale(notebook):
    notebook.run("%%node setup\nimport calendar\ncalendar.setfirstweekday(6)")
    notebook.run("%%node use\nfirst = calendar.firstweekday()")

    notebook.run("%%node setup\nimport calendar")
    assert notebook.states["use"] == "stale"
    assert "only a restart undoes" in notebook.shown("use")

    notebook.restart()
    assert notebook["first"] == 0


def test_an_object_that_a_library_was_set_up_with_is_rewound(notebook):
    notebook.run("%%node sink\nimport io, logging\nsink = io.StringIO()")
    notebook.run("%%node hook\nlogging.getLogger('x').addHandler(logging.StreamHandler(sink))")
    notebook.run("%%node say\nlogging.getLogger('x').error('one')")

    notebook.run("%%node say\nlogging.getLogger('x').error('two')")

    assert notebook["sink.getvalue()"] == "two\n"


def test_ipythons_history_makes_a_node_volatile(notebook):
    notebook.run("%%node first\n1")

    assert "uses IPython's history" in notebook.run("%%node second\nsecond = _").text


@pytest.mark.parametrize(
    ("made", "claim"),
    [
        ("--no-store\nx = (1, 2.5); y = x", "x is y"),
        ("--no-store\nimport numpy as np\nbig = np.zeros(10**5)", "big.flags.owndata"),
        ("\nimport abc\nclass Shape(abc.ABC): pass\nShape.register(int);", "isinstance(1, Shape)"),
    ],
)
def test_what_a_restore_would_lose_is_kept_by_running_again(notebook, made, claim):
    notebook.run(f"%%node make {made}")

    notebook.restart()

    assert notebook[claim] is True


def test_a_new_module_that_hides_an_old_one_is_used_in_the_next_kernel(notebook):
    notebook.write("late/util.py", "def which(): return 'late'")
    notebook.run("%%node use\nimport sys\nsys.path.append('late')\nimport util\nwhich = util.which()")
    notebook.write("util.py", "def which(): return 'near'")

    notebook.restart()

    assert notebook["which"] == "near"


def test_a_comment_that_is_read_by_reflection_needs_force(notebook):
    source = "%%node define\nimport inspect\ndef f():\n    return 1  # {}"
    notebook.run(source.format("old"))
    notebook.run(source.format("new"))

    notebook.ask("%graph run define --force")
    notebook.run("%%node read\ncomment = inspect.getsource(f)[-4:-1]")

    assert notebook["comment"] == "new"


def test_an_open_figure_is_drawn_on_once(open_notebook):
    notebook = open_notebook(env={"MPLBACKEND": "agg"})
    notebook.run("%%node open\nimport matplotlib.pyplot as plt\nplt.figure();")
    notebook.run("%%node draw\nplt.plot([1]);")

    notebook.run("%%node draw\nplt.plot([2]);")
    assert notebook["len(plt.gca().lines)"] == 1

    notebook.restart()
    assert notebook["len(plt.gca().lines)"] == 1


def test_running_an_insert_again_repeats_it(notebook):
    notebook.run("%%node connect\nimport sqlite3\ncon = sqlite3.connect('a.db')\ncon.execute('create table t (v)');")
    for _ in range(2):
        notebook.run("%%node insert\ncon.execute('insert into t values (1)');")

    assert notebook["con.execute('select count(*) from t').fetchone()"] == (2,)


def test_a_large_plain_value_that_a_plain_cell_has_changed_blocks_a_node_between(notebook):
    notebook.run("import numpy as np\nbig = np.zeros(1_000_000)", id="make")
    notebook.run("big += 1")

    said = notebook.run("%%node between\nfirst = big[0]", after="make").text

    assert "cannot be put back" in said and notebook.ran == []


def test_what_reruns_more_than_it_must(notebook):
    notebook.run("%%node load\nimport pandas as pd\ndf = pd.DataFrame({'today': [1], 'b': [1]})")
    notebook.run("%%node column\nb = int(df.b[0])")
    notebook.run("%%node dated\nt = int(df.today[0])")
    notebook.run("%%node leaves\nleft = (n for n in 'ab')")
    notebook.run("%%node tidy --out kept\nspare = (n for n in 'ab')\nkept = 1")

    notebook.run("%%node load\nimport pandas as pd\ndf = pd.DataFrame({'today': [2], 'b': [1]})")
    assert notebook.ran == ["load", "column", "dated"]
    notebook.restart()
    assert notebook.ran == ["dated", "leaves"]


def test_an_inserted_cell_stands_last_until_the_notebook_is_saved(notebook):
    notebook.run("%%node first\nx = 1")
    notebook.run("%%node reader\ny = x")
    notebook.run("%%node inserted\nx = 2")
    assert notebook["y"] == 1

    notebook.run("%%node inserted\nx = 2", after="first")

    assert notebook["y"] == 2


def test_a_secret_from_a_file_needs_no_store(notebook):
    def is_on_disk(text):
        return any(text in path.read_bytes() for path in notebook.home.rglob("*") if path.is_file())

    notebook.write("one", "first-secret")
    notebook.write("two", "second-secret")

    notebook.run("%%node stored\none = open('one').read()")
    notebook.run("%%node kept --no-store\ntwo = open('two').read()")

    assert (is_on_disk(b"first-secret"), is_on_disk(b"second-secret")) == (True, False)


UNDER_A_CAP = """import psutil, resource
resource.setrlimit(resource.RLIMIT_DATA, (psutil.Process().memory_info().data + 300_000_000, -1))"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this cap")
@pytest.mark.parametrize("items", ["itertools.count()", "range(1_000_000)"])
def test_too_many_items_are_refused_before_any_branch_runs(notebook, items):
    notebook.run("%%node setup\nimport itertools\nkept = 1")
    notebook.ask(UNDER_A_CAP)

    notebook.run(f"%%node fan --each 'n in {items}'\nsquare = n * n", fails="has more than 100,000 items")

    assert (notebook.ran, notebook["kept"]) == ([], 1)


BRANCHES = "if k == 0:\n    got = 0\n" + "".join(f"elif k == {n}:\n    got = slow('s', {n})\n" for n in range(1, 400))
DEEP = {
    "elif": BRANCHES,
    "elif in a function": f"def pick(k):\n{textwrap.indent(BRANCHES, '    ')}    return got\ngot = pick(k)",
    "elif in a module": "import deep\ngot = deep.pick(k)",
    "a sum": "got = k" + " + 0" * 900,
    "a chain": "got = int(str(k)" + ".strip()" * 300 + ")",
}


@pytest.mark.parametrize("way", DEEP)
def test_code_nests_as_deeply_as_in_ipython(notebook, way):
    notebook.write("deep.py", DEEP["elif in a function"].rpartition("\n")[0])
    notebook.run("%%node choose\nk = 399")
    for options in ("", " --on process", " --effect"):
        notebook.run(f"%%node deep{options}\n{DEEP[way]}\ngot += {len(options)}", ticks=False)
        assert notebook["got"] == 399 + len(options)
    assert "deep" in notebook.ask("%graph export graph.mmd\nprint(open('graph.mmd').read())").text
