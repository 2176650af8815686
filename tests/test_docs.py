"""The manual's examples and links. docs/contributing.md says what each kind of fence means."""

import re
import shlex

import pytest
from command_line import ROOT, Folder

from nbgraph.engine.settings import NBGraph
from nbgraph.syntax.command import COMMANDS
from nbgraph.syntax.line import FLAGS

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
EXAMPLE = re.compile(r"(?ms)^```(python|console)\n(.*?)\n```\n(?:\n?```text\n(.*?)\n```$)?")
DURATION = re.compile(r"<?\d[\d.]* m?s\b")


def text(name):
    return PAGES[name].read_text("utf-8")


def assert_shows(expected, shown):
    for line in expected.splitlines():
        assert DURATION.sub("…", line.strip()) in DURATION.sub("…", shown), shown


@pytest.mark.parametrize("page", [name for name in PAGES if EXAMPLE.search(text(name))])
def test_examples_show_what_the_page_says(page, open_notebook, tmp_path):
    notebook, folder = open_notebook(extension="%load_ext nbgraph" not in text(page)), Folder(tmp_path)
    for kind, source, expected in EXAMPLE.findall(text(page)):
        if kind == "python":
            error = re.match(r"([A-Z]\w+): ", expected)
            assert_shows(expected, notebook_output(notebook, source, error and error[1]))
            continue
        notebook.save()
        for session in re.split(r"(?m)^\$ ", source)[1:]:
            command, _, printed = session.partition("\n")
            assert_shows(printed, folder.call(*shlex.split(command)).stdout)


def notebook_output(notebook, source, fails):
    """A node that the page shows twice is one cell, edited."""
    named = re.match(r"%%node (\w+)", source)
    cell_id = named[1] if named else f"cell{len(notebook.cells)}"
    notebook.cells[cell_id] = source
    answer = notebook.execute(source, cell_id)
    assert answer.error.startswith(fails) if fails else not answer.error, answer.error
    assert "Warning:" not in answer.text
    return answer.text


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text(page))

    assert [each for each in targets if not (PAGES[page].parent / each).exists()] == []


def test_reference_has_every_option_command_and_setting():
    settings = NBGraph.class_trait_names(config=True)
    names = [*FLAGS, *COMMANDS["run"], *(f"%graph {name}" for name in COMMANDS), *settings]

    assert [name for name in names if not re.search(f"`{name}[` ]", text("reference.md"))] == []
