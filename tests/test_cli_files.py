"""Notebooks as people save them, and files that are none."""

import json

import nbformat
import pytest
from command_line import Folder, document, tagged

CELLS = ("%load_ext nbgraph", "%%node word\nword = '''café\nau lait'''", "%%node show\nprint(repr(word))")
SCRIPT = """\
# %%
# %load_ext nbgraph

# %% [markdown]
# # Notes

# %%
# %%node word
word = '''café
au lait'''

# %%
# %%node show --deps word
print(repr(word))
"""


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def as_version_3():
    cells = [nbformat.v3.new_code_cell(input=source) for source in CELLS]
    return nbformat.writes(nbformat.v3.new_notebook(worksheets=[nbformat.v3.new_worksheet(cells=cells)]))


def without_ids():
    saved = json.loads(nbformat.writes(document(*CELLS))) | {"nbformat_minor": 2, "metadata": {}}
    for cell in saved["cells"]:
        del cell["id"]
    return json.dumps(saved)


def with_one_id_twice():
    saved = document(*CELLS)
    saved.cells[2].id = saved.cells[1].id
    return json.dumps(saved)


def untidy():
    raw, skipped = nbformat.v4.new_raw_cell("%%node raw\n1 / 0"), tagged("1 / 0", "skip-execution")
    return json.dumps(document(CELLS[0], "", raw, f"\n{CELLS[1]}", "# a note", skipped, f"# why\n{CELLS[2]}"))


def from_windows():
    text = json.dumps(document(*(cell.replace("\n", "\r\n") for cell in CELLS)), indent=1, ensure_ascii=False)
    return "\ufeff" + text.replace("\n", "\r\n")


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        *((".ipynb", make) for make in (as_version_3, without_ids, with_one_id_twice, untidy, from_windows)),
        (".py", lambda: SCRIPT),
        (".PY", lambda: SCRIPT.replace("\n", "\r\n")),
    ],
)
def test_saved_forms_give_the_same_result(folder, suffix, text):
    path = folder.path / "mes données" / f"été 1{suffix}"
    path.parent.mkdir()
    path.write_bytes(text().encode())

    done = folder.nbgraph("run", path, "-o", "résultat 1.ipynb")

    assert (done.ran, done.stderr) == (["word", "show"], "")
    assert folder.shown("résultat 1.ipynb")[-1] == "'café\\nau lait'\n"


def test_a_log_that_takes_only_ascii_gets_escapes(folder):
    folder.save(*CELLS)

    done = folder.nbgraph("run", "nb.ipynb", env=folder.env | {"PYTHONIOENCODING": "ascii"})

    assert r"'caf\xe9\nau lait'" in done.lines


def for_r():
    saved = document("x <- 1")
    saved.metadata.kernelspec = {"name": "ir", "display_name": "R", "language": "R"}
    return json.dumps(saved).encode()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "cannot be read"),
        (b"", "not a notebook"),
        (b"a,b\n1,2\n", "not a notebook"),
        (b'{"name": "a package"}', "not a notebook"),
        (b"\x89PNG\r\n\x1a\n", "not a notebook"),
        (for_r(), "a notebook for R"),
    ],
    ids=["missing", "empty", "table", "other json", "picture", "R"],
)
def test_other_files_get_one_line(folder, content, said):
    if content is not None:
        (folder.path / "nb.ipynb").write_bytes(content)

    (line,) = folder.nbgraph("run", "nb.ipynb", exits=2).stderr.splitlines()

    assert "nb.ipynb" in line
    assert said in line
