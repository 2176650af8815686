"""Volatile nodes, and what an automatic update holds back."""

from web import counting_server


def test_what_is_volatile_and_what_is_not(notebook):
    notebook.write("driver.py", "apilevel = '2.0'\ndef connect(): return 1")
    notebook.write("kit.py", "import datetime\ndef day(): return datetime.date.today().day\ndef one(): return 1")
    notebook.run("%%node imports\nimport datetime, driver, kit, random, sqlite3, subprocess, sys, time")
    volatile = {
        "date": "datetime.date.today().year",
        "helper": "kit.day()",
        "child": "subprocess.call([sys.executable, '-c', ''])",
        "database": "driver.connect()",
    }
    steady = {"timing": "time.time()", "chance": "random.random()", "innocent": "kit.one()"}
    for name, value in (volatile | steady).items():
        assert ("not cached" in notebook.run(f"%%node {name}\n{name}_ = {value}").text) == (name in volatile)
    notebook.run("%%node kept --keep 1h\nkept = datetime.datetime.now().microsecond")
    notebook.run("%%node asked --always\nasked = 1")
    notebook.run("%%node below\nbelow = date_ > 2000")

    notebook.restart()
    assert notebook.ran == [*volatile, "timing", "asked"]

    notebook.ask("%graph run")
    assert notebook.ran == []


def test_keep_runs_out(notebook):
    notebook.run("%%node brief --keep 0.001\nx = 1")

    assert "--keep has run out" in notebook.ask("%graph why brief").text


def test_keep_caches_a_query_over_a_connection(notebook):
    notebook.run("%%node connect\nimport sqlite3\ncon = sqlite3.connect('shop.db')")
    notebook.run("%%node query --keep\nrows = con.execute('select 7').fetchall()")

    notebook.restart()

    assert (notebook.ran, notebook["rows"]) == (["connect"], [(7,)])


def test_an_edit_above_repeats_no_outside_write(notebook):
    notebook.write("ledger.txt", "")
    with counting_server() as (address, requests):
        notebook.run("%%node n\nimport sqlite3, urllib.request\nn = 1")
        notebook.run(f"%%node send\nurllib.request.urlopen(f'{address}/send/{{n}}').close()")
        notebook.run(f"%%node ping --always\nurllib.request.urlopen(f'{address}/ping/{{n}}').close()")
        notebook.run("%%node book\nwith open('ledger.txt', 'a') as f: print(n, file=f)")
        notebook.run("%%node report\nwith open('report.txt', 'w') as g: print(n, file=g)")
        notebook.write("report.txt", "my own notes")

        said = notebook.run("%%node n\nimport sqlite3, urllib.request\nn = 2").text

    assert "held: send, book, report" in said
    assert requests == ["/send/1", "/ping/1", "/ping/2"]
    assert [(notebook.folder / name).read_text() for name in ("ledger.txt", "report.txt")] == ["1\n", "my own notes"]


def test_a_connection_to_a_file_is_never_rewound(notebook):
    notebook.run("%%node connect\nimport sqlite3\ncon = sqlite3.connect('a.db')\ncon.execute('create table t (v)');")
    notebook.run("%%node insert\ncon.execute('insert into t values (1)'); con.commit()")
    notebook.run("%%node count\ncount = con.execute('select count(*) from t').fetchone()")

    notebook.run("%%node count\ncount = con.execute('select count(v) from t').fetchone()")

    assert (notebook.ran, notebook["count"]) == (["count"], (1,))


def test_a_node_that_failed_after_an_outside_write_is_held_too(notebook):
    with counting_server() as (address, requests):
        notebook.run("%%node n\nimport urllib.request\nn = 0")
        notebook.run(f"%%node send\nurllib.request.urlopen('{address}/sent').close()\n1 / n", fails="ZeroDivision")

        assert "held: send" in notebook.run("%%node n\nimport urllib.request\nn = 1").text

    assert requests == ["/sent"]
