"""Random editing of random notebooks, held against running the cells from the top with no nbgraph."""

import ast
import contextlib
import io
import itertools
import random
import shutil
import signal
import sys
import tempfile
import types
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

FIRST = """\
import random
import numpy as np
import pandas as pd
import helper
from pathlib import Path
random.seed(1)
a, b, c = [1], [2, [3]], [4]
n, m = 1, 2
x, y = np.arange(6), np.arange(6, 12)
df = pd.DataFrame({"p": [1, 2, 3], "q": [4, 5, 6]})
other = df
stream = (i for i in range(10**6))
class Box:
    made = 0
    def __init__(self, held):
        Box.made += 1
        self.held = held
box = Box([0])
def f(v):
    return v + n
Path("made.txt").write_text("0")
cfg = {"p": 1, "q": 2, "rows": [0]}
def work(v):
    return v
def column(table, name):
    return int(table[name].sum()) % 97
def setting():
    return cfg["p"]
"""
STATEMENTS = [
    "{L} = [{K}, {N}]",
    "{L} = {L}",
    "{L} = list({L})",
    "{L} = [{K}, {L}]",
    "{L} = {L} + [{K}]",
    "{L} = next((each for each in {L} if isinstance(each, list)), [{K}])",
    "{L}.append({K})",
    "{L}.append([{N}])",
    "{L}[0] = {N}",
    "b[-1] = list(b[-1]) if isinstance(b[-1], list) else {K}",
    "{L} += [{K}]",
    "box.held.append({K})",
    "box.held = {L}",
    "box = Box({L})",
    "{L} = box.held",
    "{N} = {K}",
    "{N} += len({L})",
    "{N} = f({K})",
    "{N} = int({A}.sum()) % 97",
    "{N} = int({L} is {L})",
    "{N} = Box.made + isinstance(box, Box)",
    "if {N} % 2: {N} = {K}",
    "if {N} % 2: {L}.append({K})",
    "def f(v):\n    return v * {K} + {N}",
    "def f(v):\n    {L}.append(v)\n    return v",
    "{A} = {A}[::-1]",
    "{A} = {A}[::2]",
    "{A} = {A}.copy()",
    "{A} += {K}",
    "{A}[0] = {N} % 97",
    "{N} = next(stream)",
    "stream = (i * {K} for i in range(10**6))",
    "{N} = random.randrange(100)",
    "random.seed({K})",
    "{N} = int(open('given.txt').read())",
    "{N} = helper.scale({K})",
    "helper.RATE = {K}",
    "Path('made.txt').write_text(str({N}))",
    "with open('made.txt', 'a') as file: file.write('{K}')",
    "{N} = len(Path('made.txt').read_text())",
    "extra = {N}",
    "assert {N} != 3",
    "{F} = {F}",
    "{F} = {F}.assign(q={N} % 97)",
    "{F}['p'] += {K}",
    "{F}.loc[0, 'q'] = {K}",
    "{F}.iloc[:] = {F}.to_numpy()[::-1].copy()",
    "{N} = int({F}['p'].sum() + {F}['q'].iloc[0]) % 97",
    "print({N}, len({L}))",
    "print({F}['p'].tolist(), {A}.tolist())",
]
SLOW_STATEMENTS = [
    "{N} = work(int({F}['{C}'].sum()) % 97)",
    "{N} = work(int({F}.{C}.iloc[0]) + len({F})) % 97",
    "{N} = column({F}, '{C}')",
    "{N} = work({F}.shape[1])",
    "{F}['{C}'] = work({F}['{C}'] % 5 + {K})",
    "{F}['r'] = work({K})",
    "{F}.index = work([{K}, 0, 9])",
    "cfg['{C}'] = {K}",
    "cfg['{C}'] = work({N})",
    "cfg = dict(cfg, {C}={K})",
    "cfg['rows'] = {L}",
    "cfg['rows'].append(work({K}))",
    "{N} = work(cfg['{C}'])",
    "{N} = work(len(cfg['rows'])) + setting()",
    "{N} = work(len(box.held))",
    "{L} = work({L})",
    "{L} = work([{K}, box.held])",
    "{A} = work({A}[::-1])",
    "work({L}.append({N}))",
    "np.add(x, {K}, out=x)",
    "for k in range({K}): {L}.append(f(k))",
    "for k in [1, {K}]:\n    {A} += k\n    if k > 2: {N} = work(k)",
    "for k in range({K}):\n    {F}.loc[{F}.index[0], '{C}'] += k\n    print(k, random.randrange(9))",
    "while len({L}) < {K}:\n    a.append(0); b.append(0); c.append(0)",
    "try:\n    {N} = work({K} // ({N} % 2))\nexcept ZeroDivisionError:\n    print('even')",
]
FILLERS = {"C": "pq", "L": "abc", "N": "nm", "A": "xy", "K": "12345", "F": ["df", "other"]}
PLAIN = [
    "own = {K}",
    "own = [{K}]",
    "own = np.arange({K})",
    "print(n, len(a), df.shape)",
]
"""A plain cell is never run again unasked, so these write nothing that depends on a node."""


@st.composite
def statements(draw, templates=(*STATEMENTS, "{N} = int(np.sum(own))")):
    head, *parts = draw(st.sampled_from(templates)).split("{")
    return head + "".join(draw(st.sampled_from(FILLERS[part[0]])) + part[2:] for part in parts)


bodies = st.lists(statements(), min_size=1, max_size=3).map("\n".join)
places = st.integers(0, 20)
actions = st.one_of(
    st.tuples(st.sampled_from(["edit", "insert"]), places, bodies),
    st.tuples(st.just("plain"), places, statements(PLAIN)),
    st.tuples(st.just("declare"), places, st.just("")),
    st.tuples(st.just("interrupt"), places, st.tuples(bodies, st.floats(0, 1), st.none() | st.integers(0, 300))),
    st.tuples(st.sampled_from(["delete", "undo", "restart", "rerun", "move", "file", "module"]), places, st.just("")),
)


slow_statements = statements(SLOW_STATEMENTS) | statements(STATEMENTS)
line_edits = st.one_of(
    st.tuples(st.just("line"), places, st.tuples(places, st.integers(0, 1), slow_statements | st.just("pass"))),
    st.tuples(st.sampled_from(["undo", "restart", "move", "file", "module"]), places, st.just("")),
)


def portrait(namespace):
    """The values, and which of them are one object."""
    numbers = {}

    def draw(value):
        if isinstance(value, list):
            is_new = id(value) not in numbers
            number = numbers.setdefault(id(value), len(numbers))
            return (number, [draw(item) for item in value]) if is_new else number
        return value.tolist() if isinstance(value, np.ndarray) else value

    seen = {name: draw(namespace.get(name)) for name in ("a", "b", "c", "n", "m", "x", "y", "extra")}
    return seen | {
        "box": (draw(namespace["box"].held), type(namespace["box"]) is namespace["Box"], namespace["Box"].made),
        "views": np.shares_memory(namespace["x"], namespace["y"]),
        "frames": (namespace["df"].to_dict(), namespace["other"].to_dict(), namespace["df"] is namespace["other"]),
        "settings": [(key, draw(value)) for key, value in namespace["cfg"].items()],
        "rate": namespace["helper"].RATE,
        "random": hash(random.getstate()[1]),
        "made": Path("made.txt").read_text(),
    }


class Interrupter:
    """Counts the calls that a node's cell makes, and interrupts at two of them, as a user's Ctrl-C would."""

    def __init__(self, shell, first=None, gap=None):
        self.shell, self.first, self.gap, self.calls = shell, first, gap, 0

    def __enter__(self):
        def node(text):
            # A hook that raises is removed, so each interrupt has its own.
            sys.settrace(self.count)
            sys.setprofile(self.repeat)
            try:
                type(self.shell.nbgraph).node(self.shell.nbgraph, text)
            finally:
                sys.settrace(None)
                sys.setprofile(None)

        self.shell.nbgraph.node = node
        # Python drops an interrupt that lands in a finaliser, and reports it to this hook.
        self.hook, sys.unraisablehook = sys.unraisablehook, id
        return self

    def __exit__(self, *_):
        del self.shell.nbgraph.node
        sys.unraisablehook = self.hook

    def count(self, *_):
        self.calls += 1
        if self.calls == self.first:
            signal.raise_signal(signal.SIGINT)

    def repeat(self, frame, event, _):
        if event == "call" and self.gap is not None and self.first and self.calls >= self.first:
            self.gap -= 1
            if self.gap == -1:
                signal.raise_signal(signal.SIGINT)


class Editing:
    def __init__(self, shell, root):
        self.shell, self.root = shell, root
        self.cells = {"first": FIRST}
        self.plain = "own = 0"
        """A plain cell that stands right below the first node."""
        self.declares = False
        """Whether each node names the one above it in --deps, which changes no value."""
        self.history = []
        self.names = (f"n{number}" for number in itertools.count())
        self.ran = []
        self.write_helper(2)
        Path("given.txt").write_text("7")

    @staticmethod
    def write_helper(offset):
        Path("helper.py").write_text(f"RATE = 1\ndef scale(v):\n    return v * RATE + {offset}\n")

    def start(self):
        sys.modules.pop("helper", None)
        self.shell.reset(new_session=False)
        self.shell.extension_manager.load_extension("nbgraph")
        self.run("first")
        self.shell.run_cell(self.plain, cell_id="plain")
        for name in list(self.cells)[1:]:
            self.run(name)

    def stop(self):
        self.shell.extension_manager.unload_extension("nbgraph")

    def text_of(self, name):
        above = list(self.cells)[: list(self.cells).index(name)]
        deps = f"--deps {above[-1]}" if self.declares and above else ""
        return f"%%node {name} {deps}\ntick.append(1)\n{self.cells[name]}"

    def arrange(self):
        """As the Lab extension does, or else as a front end that tells only the order."""
        ids = ["first", "plain", *list(self.cells)[1:]]
        if self.declares:
            # Twice, since a moved node's new dep is refused while that still names the node.
            for _ in range(2):
                self.shell.nbgraph.session.sync(
                    [(id, self.text_of(id) if id in self.cells else self.plain) for id in ids]
                )
        self.shell.nbgraph.session.arrange(ids)

    def run(self, name):
        self.arrange()
        self.shell.run_cell(self.text_of(name), cell_id=name)

    def apply(self, kind, place, body):
        names = list(self.cells)[1:]
        name = names[place % len(names)] if names else None
        if kind in ("insert", "move") and (kind == "insert" or name):
            name, body = (next(self.names), body) if kind == "insert" else (name, self.cells.pop(name))
            items = list(self.cells.items())
            items.insert(1 + place * 7 % len(items), (name, body))
            self.cells = dict(items)
            self.run(name)
        elif kind == "edit" and name:
            self.history.append((name, self.cells[name]))
            self.cells[name] = body
            self.run(name)
        elif kind == "line" and name:
            index, replaced, line = body
            lines = [*map(ast.unparse, ast.parse(self.cells[name]).body)]
            lines[index % len(lines) : index % len(lines) + replaced] = [line]
            self.apply("edit", place, "\n".join(lines))
        elif kind == "interrupt" and name:
            body, share, gap = body
            # A first edit measures how long such a run is, and a second is cut somewhere within that.
            with Interrupter(self.shell) as measured:
                self.apply("edit", place, f"{body}\n0")
            with Interrupter(self.shell, 1 + int(share * measured.calls), gap):
                self.apply("edit", place, body)
        elif kind == "undo" and self.history and self.history[-1][0] in self.cells:
            name, self.cells[name] = self.history.pop()
            self.run(name)
        elif kind == "delete" and name:
            del self.cells[name]
            self.arrange()
        elif kind == "plain":
            self.plain = body if body.startswith("own") else self.plain
            self.shell.run_cell(body, cell_id="plain" if body == self.plain else "scratch")
        elif kind == "declare":
            self.declares = True
            self.arrange()
        elif kind == "rerun":
            self.run(name or "first")
        elif kind == "file":
            Path("given.txt").write_text(str(place))
        elif kind == "module":
            self.write_helper(place)
        elif kind == "restart":
            self.stop()
            self.start()

    def clean_run(self):
        """The portrait and the outputs that a new process would give in a copy of the folder. None if a cell fails."""
        copy = self.root / "clean"
        shutil.copytree(".", copy, dirs_exist_ok=True)
        helper, namespace, state = types.ModuleType("helper"), {}, random.getstate()
        exec(Path("helper.py").read_text(), vars(helper))
        with contextlib.chdir(copy), pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "helper", helper)
            patch.setattr(random, "seed", random._inst.seed)
            try:
                printed = {}
                for name, body in self.cells.items():
                    with contextlib.redirect_stdout(io.StringIO()) as output:
                        exec(f"{body}\n{self.plain}" if name == "first" else body, namespace)
                    printed[name] = output.getvalue()
                return portrait(namespace), printed
            except AssertionError:
                return None
            finally:
                random.setstate(state)

    def check(self):
        wanted = self.clean_run()
        result = self.shell.run_cell("%graph run", cell_id="scratch")
        if wanted is None:
            assert isinstance(result.error_in_exec, AssertionError)
            return
        result.raise_error()
        nodes = self.shell.nbgraph.session.nodes()
        printed = {node.name: "".join(each.get("text", "") for each in node.outputs) for node in nodes}
        assert (portrait(self.shell.user_ns), printed) == wanted
        self.ran.clear()
        self.shell.run_cell("%graph run", cell_id="scratch").raise_error()
        assert self.ran == []


@pytest.fixture(scope="module")
def shell():
    main = sys.modules["__main__"]
    yield InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


@contextlib.contextmanager
def editing_in_a_new_folder(shell, jobs, bodies):
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as patch:
        (folder := Path(root, "work")).mkdir()
        patch.chdir(folder)
        patch.syspath_prepend(folder)
        patch.setenv("NBGRAPH_HOME", str(Path(root, "home")))
        shell.config.NBGraph.jobs = jobs
        editing = Editing(shell, Path(root))
        patch.setattr("builtins.tick", editing.ran, raising=False)
        editing.cells |= zip(editing.names, bodies, strict=False)
        with contextlib.redirect_stdout(io.StringIO()):
            editing.start()
            try:
                yield editing
            finally:
                editing.stop()


@pytest.mark.parametrize("gap", [None, 0, 40])
def test_a_change_in_place_is_made_once_wherever_it_is_interrupted(shell, gap):
    change = "for row in a: row[0] += 1\nx += 1\nwith open('made.txt', 'a') as file: file.write('1')\n{}"
    cells = ["a = [[k] for k in range(3)]\nb = a\nc = a[0]\ny = x[1:]", change.format(0), "n = sum(r[0] for r in b)"]
    with editing_in_a_new_folder(shell, 1, cells) as editing:
        with Interrupter(shell) as measured:
            editing.apply("edit", 1, change.format(-1))
        for moment in range(1, measured.calls, measured.calls // 40):
            with Interrupter(shell, moment, gap):
                editing.apply("edit", 1, change.format(moment))
            editing.check()
        editing.apply("restart", 0, "")
        editing.check()


@pytest.mark.parametrize("jobs", [1, 3])
@seed(1)
@settings(
    max_examples=12,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(start=st.lists(bodies, min_size=2, max_size=6), steps=st.lists(actions, min_size=4, max_size=10))
def test_any_editing_ends_in_the_values_of_a_clean_run(shell, jobs, start, steps):
    with editing_in_a_new_folder(shell, jobs, start) as editing:
        editing.check()
        for step in steps:
            editing.apply(*step)
            editing.check()


@pytest.mark.parametrize("jobs", [1, 3])
def test_edits_of_single_lines_among_slow_steps_end_in_the_values_of_a_clean_run(shell, jobs, monkeypatch):
    monkeypatch.setattr("nbgraph.steps.step.SLOW", 0)  # Every statement is a slow one.
    restored = []

    @seed(1)
    @settings(
        max_examples=8, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    @given(
        start=st.lists(st.lists(slow_statements, min_size=3, max_size=6).map("\n".join), min_size=2, max_size=4),
        steps=st.lists(line_edits, min_size=4, max_size=8),
    )
    def edit(start, steps):
        with editing_in_a_new_folder(shell, jobs, start) as editing:
            for step in [("check", 0, ""), *steps]:
                editing.apply(*step)
                editing.check()
                restored.extend(line.restored for node in shell.nbgraph.session.nodes() for line in node.lines)

    edit()
    assert sum(restored) > 100
