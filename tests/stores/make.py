"""Write a store with the nbgraph that is installed, once, when its format is new: `python tests/stores/make.py NAME`.

Use the oldest NumPy and pandas allowed, and no pyarrow, so that every supported environment can read its values.
"""

import contextlib
import os
import sqlite3
import sys
import tempfile
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

CELLS = [
    "%%node plain\nprint('hello')\nnumber, table = 7, {'rows': [1, 2], 'tags': {'a'}}\nrows = table['rows']",
    "%%node arrays\nimport numpy as np\ngrid = np.zeros(9000, 'i8')\ngrid[-1] = 5\ntail = grid[-2:]",
    "%%node frames\nimport pandas as pd\nframe = pd.DataFrame({'v': [1.5, 2.5]})\ncolumn = frame.v + 1",
    "%%node classes\nclass Point:\n    x = 1\npoint = Point()\npoint.y = 2",
    "%%node tools\nimport datetime\ndef double(v):\n    return abs(2 * v)\nday = datetime.date(2026, 3, 1)",
    "%%node login\nAPI_TOKEN = 'made-up-' + '0123456789'",
    "%%node pay --effect --key 17 --approve 36500d\nreceipt = ['paid', number]",
    "%graph approve pay",
    "%%node mail --effect\nsent, copy = double(number), frame * 2",
    "%%node daily --effect --key '(day, number)'\nposted = str(day)",
    "%%node each --effect --each 'n in rows'\ntold = n * 10",
]
FAILING = [
    "%%node cut --effect --key 18\nraise KeyboardInterrupt",
    "%%node big --effect --key 19\nbulk = np.arange(9000)",  # Format 1's release raised once it had recorded this.
]

if __name__ == "__main__":
    home = Path(__file__).absolute().with_name(sys.argv[1])
    os.environ.update(NBGRAPH_HOME=str(home), LOGNAME="user")
    home.mkdir()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        for cell in ("%load_ext nbgraph", *CELLS):
            shell.run_cell(cell).raise_error()
        for cell in FAILING:
            shell.run_cell(cell)
        shell.run_cell("%unload_ext nbgraph").raise_error()
    with contextlib.closing(sqlite3.connect(home / "journal" / "journal.db", isolation_level=None)) as journal:
        for (table,) in journal.execute(
            "select name from sqlite_master where type = 'table' and sql like '%folder%'"
        ).fetchall():
            journal.execute(f"update {table} set folder = ?", [repr("here")])
        journal.execute("vacuum")
