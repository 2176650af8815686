"""Where the journal cannot tell whether an operation has happened, the node is unknown and asks."""

import pytest

PAY = "with open('paid.txt', 'a') as bank: print(amount, file=bank)\nreceipt = f'{amount} paid'"
KEYS = pytest.mark.parametrize("key", ["--key 17", ""], ids=["given key", "default key"])


def payments(notebook):
    return (notebook.folder / "paid.txt").read_text().split()


def move(notebook, name="moved"):
    notebook.stop()
    notebook.folder = notebook.folder.rename(notebook.folder.with_name(name))
    notebook.path = notebook.folder / notebook.path.name
    notebook.start()


@KEYS
@pytest.mark.parametrize(("answer", "paid"), [("done", ["5"]), ("retry", ["5", "5"])])
def test_a_renamed_folder_asks_once(notebook, key, answer, paid):
    notebook.run("%%node order\namount = 5")
    notebook.run(f"%%node pay --effect {key}\n{PAY}")
    old = str(notebook.folder)
    move(notebook)

    assert old in notebook.restart(fails="%graph resolve pay done").error
    assert (notebook.states["pay"], payments(notebook)) == ("unknown", ["5"])
    notebook.ask(f"%graph resolve pay {answer}")
    notebook.restart()

    assert (notebook["receipt"], payments(notebook)) == ("5 paid", paid)


def test_paths_and_files_of_a_renamed_folder_are_no_new_inputs(notebook):
    notebook.write("orders.txt", "a")
    notebook.run("%%node order\nfrom pathlib import Path\namount, orders = 5, Path('orders.txt').absolute()")
    notebook.run(f"%%node pay --effect\norders.read_text()\n{PAY}")
    notebook.write("orders.txt", "b")
    notebook.ask("%graph run")
    move(notebook)

    notebook.restart(fails="may or may not have happened")
    notebook.ask("%graph resolve pay done")
    assert payments(notebook) == ["5", "5"]

    notebook.write("orders.txt", "c")
    notebook.ask("%graph run")
    assert payments(notebook) == ["5", "5", "5"]


def test_one_answer_settles_all_branches_after_a_move(notebook):
    notebook.run("%%node order\namounts = [1, 2, 3]")
    notebook.run(f"%%node pay --effect --each 'amount in amounts' --key amount --approve\n{PAY}")
    notebook.ask("%graph approve pay")
    move(notebook)

    notebook.restart(fails="2 more of its branches")
    notebook.ask("%graph resolve pay done")

    assert (notebook["receipt"], payments(notebook)) == (["1 paid", "2 paid", "3 paid"], ["1", "2", "3"])


@pytest.mark.parametrize("env", [{}, {"JPY_SESSION_NAME": ""}], ids=["named", "nameless"])
def test_two_notebooks_with_one_node_name_and_key(open_notebook, env):
    one, two = open_notebook("one.ipynb", env=env), open_notebook("two.ipynb", env=env)
    one.run("%%node order\namount = 1")
    one.run(f"%%node pay --effect --key 17\n{PAY}")
    two.run("%%node order\namount = 2")

    two.run(f"%%node pay --effect --key 17\n{PAY}", fails="may or may not have happened")
    two.ask("%graph resolve pay retry")

    one.restart(), two.restart()
    assert (one["receipt"], two["receipt"], payments(one)) == ("1 paid", "2 paid", ["1", "2"])


def test_a_name_that_two_notebooks_have_had_in_turn(open_notebook):
    first = open_notebook("Untitled.ipynb")
    first.run(f"%%node pay --effect --key 17\namount = 1\n{PAY}", id="cell-a")
    first.stop()

    second = open_notebook("Untitled.ipynb")

    second.run(f"%%node pay --effect --key 17\namount = 2\n{PAY}", id="cell-b", fails="may or may not")


def test_a_node_that_is_renamed_without_was(notebook):
    notebook.run(f"%%node pay --effect --key 17\namount = 1\n{PAY}", ticks=False)
    notebook.run("%%node mail --effect --key 17\nsent = 1")
    notebook.cells["pay"] = notebook.cells["pay"].replace("%%node pay", "%%node charge")

    notebook.restart(fails="`pay` of the notebook analysis")

    assert payments(notebook) == ["1"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "API_TOKEN = 'first-token-1234'\ntool = {'token': API_TOKEN}",
            "API_TOKEN = 'other-token-5678'\ntool = {'token': API_TOKEN}",
        ),
        ("import sqlite3\ntool = sqlite3.connect('a.db')", "import sqlite3\ntool = sqlite3.connect('a.db', timeout=9)"),
        ("tool = iter(n for n in [1])", "import os\ntool = iter(n for n in [1])"),
        ("tool = [1]", "tool = iter([1])"),
    ],
    ids=[
        "a renewed token",
        "a connection",
        "an unrelated edit beside what is opaque",
        "a value that loses its encoding",
    ],
)
def test_a_change_that_may_not_matter_asks(notebook, before, after):
    notebook.run(f"%%node order\namount = 5\n{before}")
    notebook.run(f"%%node pay --effect\ntool\n{PAY}")
    notebook.run(f"%%node order\namount = 5\n{after}")

    notebook.ask("%graph run", fails="no telling whether `tool`")
    notebook.ask("%graph resolve pay done")
    notebook.restart()
    assert payments(notebook) == ["5"]

    notebook.run(f"%%node order\namount = 6\n{after}")
    notebook.ask("%graph run")
    assert payments(notebook) == ["5", "6"]


def test_a_client_that_two_effects_share_survives_a_restart_and_a_new_password(notebook):
    notebook.write(".env", "SMTP_PASSWORD=c0rrect-horse-9")
    client = "import argparse\nclient = argparse.Namespace(login=open('.env').read().split('=')[1], calls=[])"
    notebook.run(f"%%node tools\n{client}")
    for amount in (1, 2):
        notebook.run(f"%%node pay{amount} --effect\nclient.calls.append(1)\namount = {amount}\n{PAY}")
    notebook.restart()
    assert set(notebook.states.values()) == {"fresh"}

    notebook.write(".env", "SMTP_PASSWORD=c0rrect-horse-10")
    notebook.restart(fails="no telling whether `client`")

    assert payments(notebook) == ["1", "2"]


def test_only_what_went_into_a_value_makes_it_another(notebook):
    notebook.run("%%node data\nrows, other = [1], 1")
    notebook.run("%%node tools\ntool = (n for n in rows)\naside = other + 1")
    notebook.run(f"%%node pay --effect\namount = sum(tool)\n{PAY}")

    notebook.run("%%node data\nrows, other = [2], 1")
    notebook.ask("%graph run")
    notebook.run("%%node data\nrows, other = [2], 2")
    notebook.ask("%graph run", fails="no telling whether `tool`")

    assert payments(notebook) == ["1", "2"]


def test_an_edited_module_asks(notebook):
    notebook.write("shop.py", "def price(): return 5")
    notebook.run(f"%%node pay --effect\nimport shop\namount = shop.price()\n{PAY}")
    notebook.write("shop.py", "def price(): return 5\ndef other(): pass")

    notebook.ask("%graph run", fails="no telling whether `shop.py`")

    assert payments(notebook) == ["5"]


def test_a_model_is_another_input_only_if_it_is_another_model(notebook):
    fit = "%%node fit\nfrom sklearn.linear_model import Ridge\nmodel = Ridge({}).fit(xs, [1, 2])"
    notebook.run("%%node data\nxs = [[1], [2]]")
    notebook.run(fit.format(1))
    notebook.run(f"%%node deploy --effect\namount = model.alpha, xs[0][0]\n{PAY.replace('(amount', '(*amount')}")

    for cell in (fit.format(1) + "\nprint(model)", fit.format(2), "%%node data\nxs = [[0], [2]]", fit.format(2)):
        notebook.run(cell)
        notebook.ask("%graph run")
    notebook.ask("%graph cache clear")
    notebook.restart()

    assert payments(notebook) == ["1", "1", "2", "1", "2", "0"]


@pytest.mark.parametrize(
    "ending",
    [
        "try: os.kill(os.getpid(), 2); time.sleep(60)\nexcept KeyboardInterrupt: pass\nraise OSError('cancelled')",
        "try: raise KeyboardInterrupt\nexcept KeyboardInterrupt: raise OSError('cancelled')",
        "raise SystemExit",
    ],
)
def test_an_interrupt_that_a_library_turns_into_an_error_is_still_one(notebook, ending):
    cell = f"%%node pay --effect --retry 1 --backoff 0\nimport os, time\namount = 1\n{PAY}\n{ending}"

    notebook.run(cell, fails="UnknownOutcome")

    assert payments(notebook) == ["1"]


@pytest.mark.parametrize("place", ["main", "thread", "process"])
def test_only_its_own_exception_means_not_done(notebook, place):
    cell = f"%%node pay --effect --on {place}\namount = 1 / len(open('go').read())\n{PAY}"
    notebook.write("go", "")
    notebook.run(cell, fails="ZeroDivisionError")
    notebook.write("go", "y")

    notebook.run(cell)

    assert payments(notebook) == ["1.0"]
