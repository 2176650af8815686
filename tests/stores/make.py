"""Write the store of the present format, once, when the format is new: `python tests/stores/make.py`.

Use the oldest NumPy and pandas allowed, and no pyarrow, so that every supported environment can read its values.
"""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

from nbgraph.executors.shell import new_shell
from nbgraph.store.database import FORMAT

CELLS = [
    "%%node plain\nprint('hello')\nnumber, table = 7, {'rows': [1, 2], 'tags': {'a'}}\nrows = table['rows']",
    "%%node arrays\nimport numpy as np\ngrid = np.zeros(9000, 'i8')\ngrid[-1] = 5\ntail = grid[-2:]",
    "%%node frames\nimport pandas as pd\nframe = pd.DataFrame({'v': [1.5, 2.5]})\ncolumn = frame.v + 1",
    "%%node classes\nclass Point:\n    x = 1\npoint = Point()\npoint.y = 2",
    "%%node pay --effect --key 17 --approve 36500d\nreceipt = ['paid', number]",
    "%graph approve pay",
]

if __name__ == "__main__":
    home = Path(__file__).absolute().with_name(f"format-{FORMAT}")
    os.environ.update(NBGRAPH_HOME=str(home), LOGNAME="user")
    home.mkdir()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shell = new_shell()
        for cell in ("%load_ext nbgraph", *CELLS, "%unload_ext nbgraph"):
            shell.run_cell(cell).raise_error()
    with contextlib.closing(sqlite3.connect(home / "journal" / "journal.db", isolation_level=None)) as journal:
        for table in ("attempts", "effects", "decisions", "footprints"):
            journal.execute(f"update {table} set folder = 'here'")
        journal.execute("vacuum")
