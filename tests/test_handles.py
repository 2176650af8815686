"""Connections, open files and what a `with` block leaves."""

import pytest
from web import counting_server

CONNECTIONS = {
    "sqlite3": ("import sqlite3\ncon = sqlite3.connect(':memory:')", "con.execute({!r}).fetchall()"),
    "duckdb": ("import duckdb\ncon = duckdb.connect()", "con.execute({!r}).fetchall()"),
    "sqlalchemy": (
        "import sqlalchemy\ncon = sqlalchemy.create_engine('sqlite://').connect()",
        "con.exec_driver_sql({!r}).fetchall()",
    ),
}


@pytest.mark.parametrize(
    "library", [pytest.param(each, marks=[] if each == "sqlite3" else pytest.mark.slow) for each in CONNECTIONS]
)
def test_queries_stand_apart_and_a_write_reaches_those_below(notebook, library):
    connect, ask = CONNECTIONS[library]
    write = ask.removesuffix(".fetchall()")
    notebook.run(f"%%node connect\n{connect}\n{write.format('create table t (v int)')};")
    notebook.run(f"%%node fill\n_ = {write.format('insert into t values (1), (2)')}")
    notebook.run(f"%%node low\nlow = {ask.format('select min(v) from t')}[0][0]")
    notebook.run(f"%%node high\nhigh = {ask.format('select max(v) from t')}[0][0]")

    notebook.run(f"%%node low\nlow = {ask.format('select min(v) - 1 from t')}[0][0]")
    assert notebook.ran == ["low"]

    notebook.run(f"%%node fill\n_ = {write.format('insert into t values (7)')}")
    assert notebook["low, high"] == (6, 7)


def test_a_function_that_is_added_to_a_connection_reaches_its_queries(notebook):
    notebook.run("%%node connect\nimport sqlite3\ncon = sqlite3.connect(':memory:')")
    notebook.run("%%node define\ncon.create_function('f', 0, lambda: 1)")
    notebook.run("%%node ask\nv = con.execute('select f()').fetchone()[0]")

    notebook.run("%%node define\ncon.create_function('f', 0, lambda: 2)")

    assert notebook["v"] == 2


def test_a_query_that_asks_the_date_is_never_restored(notebook):
    ask = "con.execute(\"select strftime('%s', 'now'), date('now')\").fetchone()"
    define = f"import sqlite3\ndef ask():\n    con = sqlite3.connect(':memory:')\n    return {ask}"
    notebook.run(f"%%node ask\n{define}\nnow = slow('ask', ask())", ticks=False)

    notebook.restart()

    assert notebook.ran == ["ask"]


@pytest.mark.slow
@pytest.mark.parametrize("client", ["requests.Session()", "httpx.Client()"])
def test_downloads_on_one_session_stand_apart(notebook, client):
    with counting_server() as (url, _):
        notebook.run(f"%%node session\nimport {client.partition('.')[0]}\nsession = {client}")
        notebook.run(f"%%node one\none = session.get('{url}/1').status_code")
        notebook.run(f"%%node two\ntwo = session.get('{url}/2').status_code")

        notebook.run(f"%%node one\none = session.get('{url}/3').status_code")

    assert (notebook.ran, notebook.states["two"]) == (["one"], "fresh")


def test_a_file_that_several_nodes_write_through_one_handle_starts_afresh(notebook):
    notebook.run("%%node start\nout = open('report.txt', 'w')\nout.write('head ');")
    notebook.run("%%node body\nprint('one', file=out, flush=True)")

    notebook.run("%%node body\nprint('two', file=out, flush=True)")

    assert (notebook.folder / "report.txt").read_text() == "head two\n"


def test_slow_work_that_writes_to_a_log_is_not_repeated_for_a_node_below(notebook):
    notebook.run("%%node start\nlog = open('log.txt', 'w')")
    notebook.run("%%node fit\nimport time\nprint(time.sleep(1.1), file=log)")
    notebook.run("%%node last\nprint('one', file=log)")

    notebook.run("%%node last\nprint('two', file=log)")

    assert notebook.ran == ["last"]


def test_what_a_slow_with_block_leaves_is_made_again_only_for_a_node_that_uses_it(notebook):
    block = "with zipfile.ZipFile('a.zip') as archive:\n    text = slow('read', archive.read('x.txt'))"
    notebook.run(
        "import zipfile\nwith zipfile.ZipFile('a.zip', 'w') as made:\n    made.writestr(zipfile.ZipInfo('x.txt'), '1')"
    )
    notebook.run(f"%%node read\n{block}", ticks=False)

    notebook.restart()
    assert notebook.ran == []

    notebook.run("%%node names\nnames = archive.namelist()")
    assert notebook["names"] == ["x.txt"]


def test_a_counter_is_restored_where_it_stood(notebook):
    notebook.run("%%node make\nimport itertools\nids, halves = itertools.count(1), itertools.count(0, 0.5)")
    notebook.run("%%node use\ntaken = [next(ids), next(halves)]")
    notebook.restart()
    assert (notebook.ran, notebook["next(ids), next(halves)"]) == ([], (2, 0.5))
