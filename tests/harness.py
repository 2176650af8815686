"""A notebook on a real kernel, with a model of what its frontend would show."""

import ast
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager
from kernel import QUIET_START, wait_until_heard

COLOURS = re.compile(r"\x1b\[[0-9;]*m")
PATIENCE = 120
SOCKETS = tempfile.TemporaryDirectory()
SITE = Path(__file__).parent / "site"


@dataclass
class Answer:
    """What came back for one request, whichever cell it was aimed at."""

    messages: list = field(default_factory=list)
    error: str = ""

    @property
    def text(self):
        return "".join(text_of(message["content"]) for message in self.messages)


def text_of(output):
    if "traceback" in output:
        return COLOURS.sub("", "\n".join(output["traceback"])) + "\n"
    if "data" in output:
        text = output["data"].get("text/plain", "")
        return COLOURS.sub("", text) + "\n" if text else ""
    return COLOURS.sub("", output.get("text", ""))


class Notebook:
    """`run` edits or adds a cell and runs it. `ran` lists the node bodies that the last action executed."""

    def __init__(self, root: Path, name="analysis.ipynb", extension=True, env=None):
        self.folder, self.home = root / "work", root / "home"
        self.folder.mkdir(exist_ok=True)
        self.path = self.folder / name
        self.cells = {}
        self.outputs = {}
        self.ran = []
        self.answers = []
        """What to type at each prompt for input."""
        self._root, self._extension, self._env = root, extension, env or {}
        self._deleted = []
        self._clears_next = set()
        self.start()

    def start(self):
        self._ledger = self._root / f"{self.path.stem}.ran"
        self._ledger.write_text("")
        # Two kernels that start at once may pick the same TCP port.
        ipc = {"transport": "ipc", "ip": f"{SOCKETS.name}/{os.urandom(4).hex()}"}
        self.manager = KernelManager(**({"ip": "127.0.0.1"} if os.name == "nt" else ipc))
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        self.manager._kernel_spec = KernelSpec(argv=argv, language="python")
        own = {"NBGRAPH_HOME": str(self.home), "JPY_SESSION_NAME": str(self.path), "TICKS": str(self._ledger)}
        own |= QUIET_START
        search = os.pathsep.join(filter(None, [str(SITE), self._env.get("PYTHONPATH")]))
        self.manager.start_kernel(cwd=self.folder, env=os.environ | own | self._env | {"PYTHONPATH": search})
        self.client = self.manager.client()
        self.client.start_channels()
        wait_until_heard(self.client)
        if self._extension:
            assert not self.execute("%load_ext nbgraph", "load-extension").error

    def stop(self, kill=True):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=kill)

    def run(self, source, id=None, after=None, fails=None, ticks=True):
        """A node's name is its cell's id. Any error fails the test, unless `fails` is part of it."""
        named = re.match(r"%%node (\w+)", source)
        id = id or (named[1] if named else f"plain{len(self.cells)}")
        if named and ticks and "\n%%" not in source:
            header, _, body = source.partition("\n")
            source = f"{header}\ntick({named[1]!r})\n{body}"
        self.cells[id] = source
        if after:
            order = [each for each in self.cells if each != id]
            order.insert(order.index(after) + 1, id)
            self.cells = {each: self.cells[each] for each in order}
            self.save()
        return self._checked(self.execute(self._as_run(source), id), fails)

    def ask(self, source, fails=None):
        """Run in a scratch cell that is never saved."""
        return self._checked(self.execute(source, "scratch"), fails)

    def delete(self, id):
        del self.cells[id]
        self._deleted.append(id)

    def write(self, name, text):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text) if isinstance(text, bytes) else path.write_text(text)

    def save(self):
        cells = {"load-extension": "%load_ext nbgraph", **self.cells}
        saved = [nbformat.v4.new_code_cell(source, id=id) for id, source in cells.items()]
        nbformat.write(nbformat.v4.new_notebook(cells=saved), self.path)

    def restart(self, kill=True, run_all=True, fails=None):
        self.save()
        self.stop(kill)
        self.start()
        whole, ran = Answer(), []
        for id, source in self.cells.items() if run_all else ():
            answer = self.execute(self._as_run(source), id)
            whole = Answer(whole.messages + answer.messages, answer.error)
            ran += self.ran
            if answer.error:
                break
        self.ran = ran
        return self._checked(whole, fails)

    def __getitem__(self, expression):
        """The value of an expression, whose `repr` must be a literal."""
        request = self.client.execute("", silent=True, user_expressions={"it": f"repr(({expression}))"})
        answer = self._reply(request)["user_expressions"]["it"]
        assert answer["status"] == "ok", f"{answer['ename']}: {answer['evalue']}"
        return ast.literal_eval(ast.literal_eval(answer["data"]["text/plain"]))

    @property
    def states(self):
        return self["__import__('nbgraph').status().state.to_dict()"]

    def shown(self, id):
        """The text that now stands under a cell."""
        return "".join(map(text_of, self.outputs.get(id, [])))

    def send(self, source, id, metadata=None, store_history=True):
        """Start a cell without waiting for it. By default, it is sent as JupyterLab would."""
        content = {"code": source, "silent": False, "store_history": store_history, "allow_stdin": True}
        content |= {"user_expressions": {}, "stop_on_error": False}
        if metadata is None:
            metadata = {"cellId": id, "deletedCells": self._deleted} if id else {}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self._deleted, self.outputs[id] = [], []
        self.client.shell_channel.send(request)
        return request["header"]["msg_id"], id

    def wait(self, sent):
        request, id = sent
        for typed in self.answers:
            self.client.get_stdin_msg(timeout=PATIENCE)
            self.client.input(typed)
        answer, self.answers = Answer(), []
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            is_mine = message["parent_header"].get("msg_id") == request
            if is_mine and message["content"].get("execution_state") == "idle":
                break
            if self._show(message, id if is_mine else None):
                answer.messages.append(message)
        reply = self._reply(request)
        if reply["status"] != "ok":
            answer.error = f"{reply['ename']}: {reply['evalue']}\n{answer.text}"
        self.ran = self.take_ran()
        return answer

    def execute(self, source, id=None):
        return self.wait(self.send(source, id))

    def take_ran(self):
        if ran := self._ledger.read_text().split():  # Otherwise a tick that comes just now would be wiped.
            self._ledger.write_text("")
        return ran

    def _as_run(self, source):
        return source if self._extension else re.sub(r"\A%%node.*\n", "", source)

    def _show(self, message, id):
        kind, content = message["msg_type"], message["content"]
        if kind == "update_display_data":
            for outputs in self.outputs.values():
                outputs[:] = [content if each.get("transient") == content["transient"] else each for each in outputs]
        elif kind == "clear_output":
            self._clears_next.add(id)
        elif kind in ("stream", "display_data", "execute_result", "error"):
            if id in self._clears_next:
                self._clears_next.remove(id)
                self.outputs[id] = []
            self.outputs.setdefault(id, []).append(content)
        else:
            return False
        return True

    def _reply(self, request):
        while (message := self.client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != request:
            continue
        return message["content"]

    @staticmethod
    def _checked(answer, fails):
        assert fails in answer.error if fails else not answer.error, answer.error or "it did not fail"
        return answer


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return result


def play_forks(folder, *arguments):
    """What a scenario of forks.py saw."""
    command = [sys.executable, str(Path(__file__).with_name("forks.py")), *arguments]
    env = os.environ | {"NBGRAPH_HOME": str(folder / "home"), "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.PIPE).stdout)
