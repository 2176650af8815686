"""A notebook open in JupyterLab, as the tests drive it."""

import re
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import expect

PANEL = "jupyterapp.shell.currentWidget"


@dataclass
class Server:
    url: str
    token: str
    root: Path


class LabPage:
    def __init__(self, page, server, name):
        self.page, self.server, self.name = page, server, name
        # The cache is keyed by folder, so each test has its own.
        self.folder = server.root / name
        self.folder.mkdir()
        self.path = self.folder / "test.ipynb"

    def write(self, *sources):
        self.write_notebook(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(text) for text in sources]))

    def write_notebook(self, notebook):
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3", "language": "python"}
        nbformat.write(notebook, self.path)

    def visit(self, route):
        self.page.goto(f"{self.server.url}/{route}/{self.name}/test.ipynb?token={self.server.token}")

    def open(self, *sources):
        if sources:
            self.write(*sources)
        self.visit(f"lab/workspaces/{self.name}/tree")
        self.wait_for_kernel()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def reload(self):
        self.command("docmanager:save")
        self.page.reload()
        self.wait_for_kernel()

    def wait_for_kernel(self):
        kernel = f"window.{PANEL.replace('.', '?.')}?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.connectionStatus === 'connected'", timeout=60_000)
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)
        self.page.evaluate(f"async () => {{ await {kernel}.requestKernelInfo() }}")

    def restart(self):
        self.page.evaluate(f"async () => {{ await {PANEL}.sessionContext.restartKernel() }}")
        self.wait_for_kernel()

    def shut_down_kernels(self):
        api, headers = f"{self.server.url}/api/sessions", {"Authorization": f"token {self.server.token}"}
        for session in self.page.request.get(api, headers=headers).json():
            self.page.request.delete(f"{api}/{session['id']}", headers=headers)

    def command(self, name, *, wait=True, **arguments):
        call = f"{'await' if wait else 'void'} jupyterapp.commands.execute(name, args)"
        self.page.evaluate(f"async ([name, args]) => {{ {call} }}", [name, arguments])

    def activate(self, index):
        self.page.evaluate(f"index => {{ {PANEL}.content.activeCellIndex = index }}", index)

    def edit(self, index, source):
        setter = f"([index, text]) => {PANEL}.model.cells.get(index).sharedModel.setSource(text)"
        self.page.evaluate(setter, [index, source])

    def run(self, index, source=None, *, wait=True):
        if source is not None:
            self.edit(index, source)
        self.activate(index)
        self.command("notebook:run-cell", wait=wait)

    def run_all(self):
        self.command("notebook:run-all-cells")

    def run_stale(self):
        self.command("nbgraph:run-stale")

    def insert(self, index, source):
        insert = (
            f"([index, source]) => {{ {PANEL}.model.sharedModel.insertCell(index, {{cell_type: 'code', source}}) }}"
        )
        self.page.evaluate(insert, [index, source])

    def split(self, index, line):
        self.activate(index)
        self.page.evaluate(f"async () => {{ await {PANEL}.content.activeCell.ready }}")
        self.page.evaluate(f"line => {PANEL}.content.activeCell.editor.setCursorPosition({{line, column: 0}})", line)
        self.command("notebook:split-cell-at-cursor")

    def settle(self):
        """Until the kernel has heard of the last edit, and has answered."""
        for pause in (250, 150):
            self.page.wait_for_timeout(pause)
            kernel = f"{PANEL}.sessionContext.session.kernel"
            self.page.evaluate(f"async () => {{ await {kernel}.requestKernelInfo() }}")

    def snapshot(self):
        """Each cell's source, mark and output as it would be saved."""
        return self.page.evaluate(f"""() => {PANEL}.content.widgets.map((cell) => ({{
            source: cell.model.sharedModel.getSource(),
            look: cell.node.querySelector(".nbgraph-mark")?.dataset.look,
            said: cell.node.querySelector(".nbgraph-mark")?.title,
            text: (cell.model.outputs?.toJSON() ?? []).map((each) => each.text ?? each.output_type).join(""),
        }}))""")

    def saved_text(self, *indices):
        cells = self.snapshot()
        return [cells[index]["text"] for index in indices]

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def output(self, index):
        return self.cell(index).locator(".jp-OutputArea").first

    def mark(self, index):
        return self.cell(index).locator(".nbgraph-mark")

    def card(self, name):
        return self.page.locator(f'.nbg .card[data-name="{name}"]')

    def button(self, name):
        return self.page.locator(".nbg").get_by_role("button", name=name)

    def expect_looks(self, **looks):
        for name, look in looks.items():
            expect(self.card(name)).to_have_attribute("data-look", look)

    def expect_fresh(self, *indices):
        self.expect_marks(dict.fromkeys(indices, re.compile("fresh|cached")))

    def expect_marks(self, looks):
        for index, look in looks.items():
            expect(self.mark(index)).to_have_attribute("data-look", look)
