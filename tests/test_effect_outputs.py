"""What an effect made cannot be made again, so it is kept, or named as lost and supplied."""

import shutil
import sqlite3
from contextlib import closing

import nbformat
import pytest
from command_line import ROOT, Folder
from harness import eventually

CUT = "raise KeyboardInterrupt"


@pytest.fixture
def order_flow(notebook):
    shutil.copytree(ROOT / "notebooks" / "data", notebook.folder / "data")
    cells = nbformat.read(ROOT / "notebooks" / "order_flow.ipynb", 4).cells
    for source in (
        cell.source for cell in cells if cell.cell_type == "code" and not cell.source.startswith(("%l", "%g"))
    ):
        notebook.run(source, id=None if source.startswith("%%node") else "order", ticks=False)
    return notebook


def bank(notebook):
    return (notebook.folder / "output" / "payments.csv").read_text().split()


@pytest.mark.parametrize("cut", ["interrupt", "kill"])
def test_an_order_ships_once_its_cut_off_payment_is_confirmed(order_flow, cut):
    notebook = order_flow
    slow = notebook.cells["payment"].replace("\nreceipt =", "\ntick('paid')\n__import__('time').sleep(600)\nreceipt =")
    notebook.run(slow, ticks=False)
    sent = notebook.send("%graph approve payment", "scratch")
    eventually(notebook.take_ran)
    if cut == "interrupt":
        notebook.manager.interrupt_kernel()
        notebook.wait(sent)
    else:
        notebook.restart(fails="resolve payment done")

    said = notebook.ask("%graph resolve payment done").text
    notebook.restart()

    assert "worked out `receipt` from its inputs" in said
    assert (notebook["outcome"], bank(notebook)) == ("Shipping 2 x teapot: 48 paid for A-1001", ["A-1001,48"])


def test_the_approver_hears_that_the_key_was_performed_with_other_inputs(order_flow):
    notebook = order_flow
    assert "amount = 48" in notebook.shown("payment")
    notebook.ask("%graph approve payment")
    notebook.run(notebook.cells["order"].replace("quantity = 2", "quantity = 3"), id="order")

    asked = notebook.ask("%graph run").text
    assert notebook.states["payment"] == "waiting"
    assert (
        "amount = 72" in asked and "the key A-1001 was performed with other inputs (amount was 48, and is 72)" in asked
    )

    notebook.ask("%graph approve payment")
    assert "amount was 48, and is 72" in notebook.shown("payment") and "cached" not in notebook.shown("payment")
    assert "amount was 48, and is 72" in notebook.restart().text
    assert (notebook.states["payment"], bank(notebook)) == ("fresh", ["A-1001,48"])


def test_what_the_body_had_made_is_kept_and_the_rest_can_be_supplied(notebook):
    notebook.run("%%node basket\nitems = [1]\norder = {'items': items}")
    body = f"items.append(2)\nfirst = len(items)\n{CUT}\nsecond = str(first)"
    notebook.run(f"%%node pay --effect\n{body}", fails="KeyboardInterrupt")
    notebook.restart(fails="resolve pay done")

    said = notebook.ask("%graph resolve pay done").text
    assert "`first`" in said and "as it stood when it was cut off" in said and "lost: `second`" in said
    assert notebook["first, order, order['items'] is items"] == (2, {"items": [1, 2]}, True)
    assert "%graph resolve pay done second=" in notebook.run("%%node use\nused = second * 2").text
    assert notebook.states["use"] == "blocked"

    notebook.ask("%graph resolve pay done secnd=1", fails="Did you mean `second`")
    notebook.ask("%graph resolve pay done second=nowhere", fails="NameError")
    notebook.ask("%graph resolve pay done second 1", fails="as in a Python call")
    notebook.ask("%graph resolve pay done second=f'#{first} '")
    notebook.ask("%graph cache clear")
    notebook.restart()
    assert ("pay" in notebook.ran, notebook["used"]) == (False, "#2 #2 ")


def test_outputs_are_supplied_from_the_command_line(tmp_path):
    folder = Folder(tmp_path)
    folder.save("%%node pay --effect\nimport os\nos._exit(9)\nreceipt = os.getpid()", "%%node tell\nprint([receipt])")
    folder.nbgraph("run", "nb.ipynb", exits=9)

    assert "['A-17']" in folder.nbgraph("resolve", "nb.ipynb", "pay", "done", "receipt=A-17").lines


def lose_the_class(notebook):
    notebook.write("till.py", "")


def damage_the_record(notebook):
    with closing(sqlite3.connect(notebook.home / "journal" / "journal.db")) as db, db:
        db.execute("update operations set record = substr(record, 2)")


@pytest.mark.parametrize("loss", [lose_the_class, damage_the_record])
def test_an_output_that_cannot_be_loaded_is_named_and_blocks_its_reader(notebook, loss):
    notebook.write("till.py", "class Receipt: pass")
    notebook.run("%%node before\nreceipt = 'an old one'")
    notebook.run("%%node pay --effect --key 1 --out receipt\nreceipt = __import__('till').Receipt()")
    notebook.run("%%node ship --deps pay\nshipped = str(receipt)")
    notebook.ask("%graph cache clear")
    loss(notebook)

    notebook.restart()

    assert "lost: `receipt`" in notebook.shown("pay") and "cached" not in notebook.shown("pay")
    assert ("pay" in notebook.ran, notebook.states["ship"], notebook["'receipt' in globals()"]) == (
        False,
        "blocked",
        False,
    )


def test_an_output_that_is_added_after_it_happened_is_lost_too(notebook):
    notebook.run("%%node pay --effect --key 1\nreceipt = 1")

    said = notebook.run("%%node pay --effect --key 1\nreceipt, number = 1, 2").text

    assert notebook.ran == [] and "other code" in said and "lost: `number`" in said


def test_a_name_that_comes_to_share_what_it_changed_is_not_fresh_and_wrong(notebook):
    notebook.run("%%node basket\nitems = [1]")
    notebook.run("%%node add --effect\nitems.append(2)")

    notebook.run("%%node alias\norder = {'items': items}", after="basket")

    assert "lost: `order`" in notebook.shown("add") and notebook["items, 'order' in globals()"] == ([1, 2], False)


def test_outputs_outlive_the_cache_with_their_classes(notebook):
    types = "import dataclasses, enum, numpy as np\nclass Tier(enum.Enum): A = 1\n@dataclasses.dataclass\nclass Bill:"
    notebook.run(f"%%node types\n{types}\n    tier: Tier\n    lines: object")
    notebook.run("%%node pay --effect\nbill = Bill(Tier.A, np.arange(100_000))\nprint('paid')")

    notebook.ask("%graph cache clear")
    notebook.restart()

    assert notebook["type(bill) is Bill, bill.tier is Tier.A, int(bill.lines[-1])"] == (True, True, 99_999)
    assert (notebook.ran, notebook.shown("pay")[:5]) == (["types"], "paid\n")


def test_this_kernel_keeps_what_the_journal_cannot(notebook):
    cell = "%%node open_account --effect --each 'n in [1, 2]'\npassword = f'new-password-{n}'"
    notebook.run(cell)

    notebook.ask("%graph run open_account --force")
    assert (notebook.ran, notebook["password"]) == ([], ["new-password-1", "new-password-2"])

    assert "lost: `password`" in notebook.restart().text


def test_branches_with_one_key_are_one_operation(notebook):
    notebook.run("%%node mail --effect --each 'who in \"aba\"'\nsent = who * 2")

    assert (notebook.ran, notebook["sent"]) == (["mail"] * 2, ["aa", "bb", "aa"])
