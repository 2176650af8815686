"""Slow results follow a project to another folder, unless they depend on where it is."""

import shutil

import pytest

FILES = {"data/a.txt": "1", "data/b.txt": "2", "helper.py": "def double(n):\n    return 2 * n\n"}


def copied(notebook, to="copy/work"):
    """The notebook now runs in a copy of its folder. Gives the old one."""
    notebook.save()
    old, new = notebook.folder, notebook.folder.parent / to
    shutil.copytree(old, new)
    notebook.folder, notebook.path = new, new / notebook.path.name
    return old


@pytest.fixture
def project(notebook):
    for name, text in FILES.items():
        notebook.write(name, text)
    notebook.run("%%node imports\nimport glob, os, helper\nimport numpy as np\nfrom pathlib import Path", ticks=False)
    return notebook


@pytest.mark.parametrize(
    "reading",
    [
        "int(open('data/b.txt').read())",
        "helper.double(len(os.listdir('data'))) - int(open('data/b.txt').read())",
        "max(int(open(name).read()) for name in glob.glob('data/*.txt'))",
        "int(np.loadtxt('data/b.txt'))",
    ],
)
def test_a_copy_restores_while_its_own_files_match(project, reading):
    project.run(f"%%node work\ngot = slow('s', {reading})", ticks=False)
    old = copied(project)
    (old / "data/b.txt").write_text("5")
    project.restart()
    assert (project.ran, project["got"]) == ([], 2)
    project.write("data/b.txt", "3")
    project.ask("%graph run")
    assert (project.ran, project["got"]) == (["s"], project[reading])


@pytest.mark.parametrize(
    "asking", ["os.getcwd()", "Path.cwd().parent.name", "len(os.path.abspath('data'))", "place.folder()"]
)
def test_what_depends_on_the_folder_runs_again(project, asking):
    project.write("place.py", "def folder():\n    return len(__file__)\n")
    project.run(f"%%node work\nimport place\ngot = slow('s', {asking})", ticks=False)
    copied(project)
    project.restart()
    assert project["got"] == project[asking]


def test_a_path_written_in_full_stays_where_it_is(project):
    project.run(f"%%node work\nroot = {str(project.folder)!r}\ngot = slow('s', open(root + '/data/a.txt').read())")
    (copied(project) / "data/a.txt").write_text("7")
    project.restart()
    assert project["got"] == "7"


def test_a_file_beside_the_folder_moves_with_it_and_one_given_in_full_does_not(project, tmp_path):
    project.write("../beside.txt", "old")
    project.write("../fixed.txt", "fixed")
    project.run("%%node beside\na = slow('beside', open('../beside.txt').read())", ticks=False)
    project.run(f"%%node fixed\nb = slow('fixed', open({str(tmp_path / 'fixed.txt')!r}).read())", ticks=False)
    copied(project)
    project.write("../beside.txt", "new")
    project.restart()
    assert (project.ran, project["a, b"]) == (["beside"], ("new", "fixed"))


def test_a_file_that_a_node_writes_is_made_in_a_checkout_that_lacks_it(project):
    project.run("%%node work\ntext = slow('s', 'x')\nPath('out.txt').write_text(text)", ticks=False)
    copied(project)
    (project.folder / "out.txt").unlink()
    project.restart()
    assert (project.ran, (project.folder / "out.txt").read_text()) == ([], "x")


def test_an_edited_module_in_the_copy_counts(project):
    project.run("%%node work\ngot = slow('s', helper.double(2))", ticks=False)
    copied(project)
    project.write("helper.py", "def double(n):\n    return 3 * n\n")
    project.restart()
    assert project["got"] == 6
