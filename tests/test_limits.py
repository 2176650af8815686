"""What docs/limits.md says that nbgraph cannot see, and that the way round it works."""

import pytest

READ_IN_C = "ctypes.CDLL(None).access(b'fl' + b'ag', 0) == 0"


def test_a_file_that_unknown_native_code_opens_needs_reads(notebook):
    notebook.run(f"%%node blind\nimport ctypes\nblind = {READ_IN_C}")
    notebook.run(f"%%node told --reads flag\ntold = {READ_IN_C}")

    notebook.write("flag", "")
    notebook.ask("%graph run")

    assert notebook["blind, told"] == (False, True)
    assert "blind differs" in notebook.ask("%graph verify").text


def test_a_file_that_unknown_native_code_makes_needs_writes(notebook):
    notebook.run("%%node make --writes made\nimport ctypes\nfd = ctypes.CDLL(None).creat(b'ma' + b'de', 0o600)")

    (notebook.folder / "made").unlink()
    notebook.ask("%graph run")

    assert (notebook.folder / "made").exists()


def test_the_clock_and_unseeded_chance_are_cached_unless_always(notebook):
    notebook.run("%%node kept\nimport random, time\nkept = time.time(), random.random()")
    notebook.run("%%node anew --always\nanew = time.time(), random.random()")
    kept, anew = notebook["kept, anew"]

    notebook.restart()

    assert notebook["kept"] == kept and notebook["anew"] != anew


def test_an_unknown_setting_is_not_undone_and_what_ran_under_it_is_not_stored(notebook):
    notebook.run("%%node setup\nimport calendar\ncalendar.setfirstweekday(6)")
    notebook.run("%%node use\nfirst = calendar.firstweekday()")

    notebook.run("%%node setup\nimport calendar")
    assert notebook["first"] == 6
    assert "only a restart undoes" in notebook.shown("use")

    notebook.restart()
    assert notebook["first"] == 0


def test_an_object_that_a_library_holds_is_not_rewound(notebook):
    notebook.run("%%node sink\nimport io, logging\nsink = io.StringIO()")
    notebook.run("%%node hook\nlogging.getLogger('x').addHandler(logging.StreamHandler(sink))")
    notebook.run("%%node say\nlogging.getLogger('x').error('one')")

    notebook.run("%%node say\nlogging.getLogger('x').error('two')")

    assert notebook["sink.getvalue()"] == "one\ntwo\n"


def test_ipythons_history_is_no_input(notebook):
    notebook.run("%%node first\n1")

    assert "uses IPython's history" in notebook.run("%%node second\nsecond = _").text


@pytest.mark.parametrize(
    ("made", "claim"),
    [
        ("x = (1, 2.5); y = x", "x is y"),
        ("import abc\nclass Shape(abc.ABC): pass\nShape.register(int);", "isinstance(1, Shape)"),
    ],
)
def test_what_a_restore_loses_no_store_keeps(notebook, made, claim):
    notebook.run(f"%%node make\n{made}")
    notebook.restart()
    assert notebook[claim] is False

    notebook.run(f"%%node make --no-store\n{made}")
    notebook.restart()
    assert notebook[claim] is True
