"""Time nbgraph against plain IPython on many kinds of work: `python benchmarks/wide.py [GROUP…]`.

Each case runs in a new process, in a new folder, on an empty cache. Times are of `run_cell` on an in-process shell.
"""

import contextlib
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

IMPORTS = "import numpy as np, pandas as pd"
VALUES = {
    "1 GB frame": "big = pd.DataFrame({c: np.random.rand(16_000_000) for c in 'abcdefgh'})",
    "object column, 1M strings": "big = pd.DataFrame({'s': pd.Series([*map(hex, range(10**6))], dtype=object)})",
    "1M small dicts": "big = [{'id': i, 'name': str(i)} for i in range(10**6)]",
    "fitted forest": "from sklearn.ensemble import RandomForestRegressor as F\n"
    "big = F(100).fit(np.random.rand(10_000, 2), np.random.rand(10_000))",
    "sparse matrix, 10M entries": "import scipy.sparse as sp\nbig = sp.eye(10**7, format='csr')",
    "polars frame, 320 MB": "import polars as pl\nbig = pl.DataFrame({c: np.random.rand(10**7) for c in 'abcd'})",
    "Arrow table, 320 MB": "import pyarrow as pa\nbig = pa.table({c: np.random.rand(10**7) for c in 'abcd'})",
    "10,000 columns": "big = pd.DataFrame(np.random.rand(1000, 10_000))",
}
LOOPS = {
    "arithmetic loop": ("", "total = 0\nfor i in range(10**7): total += i % 7"),
    "pandas loop": ("df = pd.DataFrame({'a': range(100)})", "total = sum(df[df.a > i].a.sum() for i in range(5000))"),
    "10,000 small files": (
        "import os\nos.mkdir('d')\nfor i in range(10_000): open(f'd/{i}', 'w').write('1,2\\n' * 500)",
        "total = 0\nfor name in os.listdir('d'):\n    with open('d/' + name) as f: total += len(f.read().split())",
    ),
    "1,000 CSV files": (
        "for i in range(1000): open(f'{i}.csv', 'w').write('1,2\\n' * 500)",
        "total = sum(len(pd.read_csv(f'{i}.csv')) for i in range(1000))",
    ),
    "2 GB file": (
        "with open('big', 'wb') as f:\n    for _ in range(200): f.write(b'1\\n' * 5_000_000)",
        "with open('big', 'rb') as f: total = sum(c.count(b'\\n') for c in iter(lambda: f.read(2**20), b''))",
    ),
}
SHAPES = {
    "chain": lambda i: [i - 1],
    "fan": lambda i: [0],
    "layers": lambda i: [max(i - 20, 0), max(i - 19 - 20 * (i % 20 == 19), 0)] if i >= 20 else [0],
}


class Shell:
    def __init__(self):
        from nbgraph.workers.shell import new_shell

        self.shell = new_shell()

    def time(self, *cells):
        """Seconds for these cells. A node's name is its cell's id."""
        began = time.perf_counter()
        for cell in cells:
            name = cell.split()[1] if cell.startswith("%%node") else None
            self.shell.run_cell(cell, cell_id=name or f"plain {hash(cell)}").raise_error()
        return time.perf_counter() - began

    def restart(self):
        self.shell.extension_manager.unload_extension("nbgraph")
        self.shell.reset(new_session=False)
        self.time("%load_ext nbgraph")


def value(name):
    shell, cell = Shell(), f"%%node make\n{IMPORTS}\n{VALUES[name]}"
    shell.time(IMPORTS, VALUES[name], "del big")
    plain = shell.time(VALUES[name])
    shell.restart()
    row = {"make, plain": plain, "make, node": shell.time(cell)}
    row["a node reads it"] = min(shell.time(f"%%node read\nn = big is {each}") for each in (None, True, False))
    row["a plain cell looks"] = shell.time("big is None")
    shell.restart()
    return row | {"restore": shell.time(cell)}


def loop(name):
    shell, (setup, work) = Shell(), LOOPS[name]
    shell.time(IMPORTS, setup)
    plain = min(shell.time(work) for _ in range(3))
    shell.time("%load_ext nbgraph")
    first = shell.time(f"%%node work\n{work}")
    again = min(shell.time(f"%%node work\n{work}\nturn = {turn}") for turn in range(3))
    return {"plain": plain, "node, first": first, "node, edited": again, "nothing to do": shell.time("%graph run")}


def graph(name):
    shape, edges, count = name.split(", ")

    def cell(i, extra=""):
        parents = sorted(set(SHAPES[shape](i))) if i else []
        deps = " --deps " + " ".join(f"n{each}" for each in parents) if parents and edges == "declared" else ""
        return f"%%node n{i}{deps}\nv{i} = ({' + '.join(['1', *(f'v{each}' for each in parents)])}{extra}) % 1000003"

    shell, count = Shell(), int(count.replace(",", ""))
    cells = [cell(i) for i in range(count)]
    shell.time("%load_ext nbgraph", "%%node warm\nwarm = 1")
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row = {"first run": shell.time(*cells)}
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1000
    row |= {"edit near the end": shell.time(cell(count - 3, " + 1")), "run all again": shell.time(*cells)}
    shell.restart()
    return row | {"restart": shell.time(*cells), "memory": f"{megabytes:.0f} MB"}


def feature(name):
    shell, cells = Shell(), [f"%%node n{i}\nv{i} = {f'v{i // 2}' if i else 0} + 1" for i in range(1000)]
    if name == "%load_ext":
        return {"time": shell.time("%load_ext nbgraph")}
    shell.time("%load_ext nbgraph", IMPORTS)
    if name.startswith("1,000 nodes beside"):
        shell.time("%%node fill --each 'i in range(100_000)'\nx = i")
        shell.restart()
        return {"time": shell.time(*cells)}
    if name.startswith("nbgraph "):
        Path("n.py").write_text(
            "".join(f"# %%\n# {cell}\n" for cell in cells[: int(name.split()[-2].replace(",", ""))])
        )
        command = [sys.executable, "-m", "nbgraph", name.split()[1].strip(","), "n.py"]
        subprocess.run([*command[:3], "run", "n.py"], check=True, capture_output=True)
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return {"time": time.perf_counter() - began}
    if "1,000 nodes" in name:
        shell.time(*cells)
    return {"time": shell.time(FEATURES[name])}


FEATURES = {
    "%load_ext": "",
    "--each, 1,000 items": "%%node each --each 'i in range(1000)'\nx = i",
    "--each, 10,000 items": "%%node each --each 'i in range(10_000)'\nx = i",
    "--each, 1,000 items, -j 2": "%config NBGraph.jobs = 2\nget_ipython().run_cell_magic"
    "('node', 'each --each \"i in range(1000)\"', 'x = i')",
    "--until, 100 steps": "%%node loop --until 'x == 100'\nx = globals().get('x', 0) + 1",
    "--effect": "%%node effect --effect\nx = 1",
    "first node --on process": "%%node far --on process\nx = 1",
    "nbgraph.status(), 1,000 nodes": "import nbgraph; table = nbgraph.status()",
    "%graph export .svg, 1,000 nodes": "%graph export graph.svg",
    "%graph verify, 1,000 nodes": "%graph verify",
    "1,000 nodes beside 100,000 traces": "",
    "nbgraph run, all cached, 10 nodes": "",
    "nbgraph run, all cached, 1,000 nodes": "",
    "nbgraph status, 1,000 nodes": "",
}
GROUPS = {
    "values": (value, VALUES),
    "loops": (loop, LOOPS),
    "graphs": (
        graph,
        [f"{s}, {e}, {n}" for s in SHAPES for e in ("declared", "inferred") for n in ("1,000", "10,000")],
    ),
    "features": (feature, FEATURES),
}


def measured(group, name):
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"NBGRAPH_HOME": str(Path(folder, "home")), "IPYTHONDIR": str(Path(folder, "ipython"))}
        command = [sys.executable, os.path.abspath(__file__), "--case", group, name]
        return json.loads(subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE).stdout)


def shown(figure):
    if isinstance(figure, str):
        return figure
    return (
        f"{figure:.2f} s" if figure >= 1 else f"{figure * 1000:.0f} ms" if figure >= 0.01 else f"{figure * 1000:.1f} ms"
    )


def main(arguments):
    if arguments[:1] == ["--case"]:
        with contextlib.redirect_stdout(io.StringIO()):
            row = GROUPS[arguments[1]][0](arguments[2])
        return print(json.dumps(row))
    for group in arguments or GROUPS:
        for index, name in enumerate(GROUPS[group][1]):
            row = measured(group, name)
            if not index:
                print(f"\n| {group} | {' | '.join(row)} |\n|{'---|' * (len(row) + 1)}")
            print(f"| {name} | {' | '.join(map(shown, row.values()))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
