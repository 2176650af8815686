"""The installed `nbgraph` command, run in a folder of its own."""

import os
import subprocess
import sysconfig
from pathlib import Path

import nbformat
from harness import PATIENCE, text_of

SCRIPTS = Path(sysconfig.get_path("scripts"))
ROOT = Path(__file__).parent.parent


def document(*cells):
    """A string is a code cell."""
    made = [nbformat.v4.new_code_cell(cell) if isinstance(cell, str) else cell for cell in cells]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return nbformat.v4.new_notebook(cells=made, metadata={"kernelspec": kernel})


def tagged(source, tag):
    return nbformat.v4.new_code_cell(source, metadata={"tags": [tag]})


class Folder:
    """Laid out as the `notebook` fixture's, so that the two share a store."""

    def __init__(self, root):
        self.path = root / "work"
        self.path.mkdir(exist_ok=True)
        self.env = os.environ | {
            "NBGRAPH_HOME": str(root / "home"),
            "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
        }
        self.env.pop("VIRTUAL_ENV", None)

    def save(self, *cells, name="nb.ipynb"):
        (path := self.path / name).parent.mkdir(exist_ok=True)
        nbformat.write(document(*cells), path)
        return path

    def call(self, *argv, exits=0, **how):
        how = {"cwd": self.path, "env": self.env, "input": "", "timeout": PATIENCE} | how
        done = subprocess.run(argv, capture_output=True, text=True, **how)
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    def nbgraph(self, *words, **how):
        done = self.call("nbgraph", *words, **how)
        done.lines = done.stdout.splitlines()
        done.ran = [line.partition(":")[0] for line in done.lines if ": ran in " in line]
        return done

    def shown(self, name):
        """The text under each code cell of a notebook, which must be valid."""
        saved = nbformat.read(self.path / name, 4)
        nbformat.validate(saved)
        return ["".join(map(text_of, cell.outputs)) for cell in saved.cells if cell.cell_type == "code"]
