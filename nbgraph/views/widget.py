"""`%graph`: the live picture, with its details and buttons."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import traitlets

from nbgraph.durations import duration
from nbgraph.session import Box, Controls, Details, Picture, Port
from nbgraph.syntax.parameters import literal_or_text
from nbgraph.views import history, words
from nbgraph.views.assets import script, style
from nbgraph.views.base import NotebookWidget
from nbgraph.views.faces import face_of, look_of
from nbgraph.views.folding import fold
from nbgraph.views.outline import to_draw
from nbgraph.views.pacing import Paced, on_main_thread
from nbgraph.views.timing import fates, outlook, timeline

MOST_PAST_RUNS = 8


class GraphWidget(NotebookWidget):
    _esm = script("graph.js")
    _css = style("drawing.css", "frame.css", "graph.css", "history.css")

    status = traitlets.Dict().tag(sync=True)
    """Each box's face, and the kernel's clock if a node is running: the browser's may differ."""
    summary = traitlets.Dict().tag(sync=True)
    timeline = traitlets.Dict().tag(sync=True)
    details = traitlets.Dict().tag(sync=True)
    code = traitlets.Dict().tag(sync=True)
    """Of each cell, for the details and the search."""
    problem = traitlets.Unicode().tag(sync=True)

    selected = traitlets.Unicode().tag(sync=True)
    show_imports = traitlets.Bool(False).tag(sync=True)
    unfolded = traitlets.Bool(False).tag(sync=True)
    inside = traitlets.List(traitlets.Unicode()).tag(sync=True)
    """The groups that have been opened, outermost first."""

    def __init__(self, controls: Controls) -> None:
        self._boxes: dict[str, Box] = {}
        self._fates: dict[str, str] = {}
        self._hidden: set[str] = set()
        self._send_faces = Paced(self._publish)
        super().__init__(controls)
        self.observe(lambda _: on_main_thread(self._redraw.now), ["show_imports", "unfolded", "inside"])
        self.observe(lambda _: on_main_thread(self._describe), "selected")
        self.on_msg(lambda _, message, __: on_main_thread(lambda: self._obey(message)))

    def refresh(self) -> None:
        self._send_faces.cancel()
        whole = self.controls.picture()
        picture = self._opened(whole)
        folded = fold(picture)
        self.draw(to_draw(picture if self.unfolded else folded, imports=self.show_imports))
        self._boxes = {box.name: box for box in self._drawn.boxes}
        self._hidden = {box.name for box in picture.boxes} - self._boxes.keys()
        imports = {box.name for box in picture.boxes if box.only_imports}
        found = {name: fate for name, fate in fates(picture).items() if name not in imports}
        tally = Counter(found.values())
        self._fates = found if len(tally) > 1 else {}
        self._send_faces.now()
        self.code = {box.name: box.code for box in picture.boxes if box.code}
        self.summary = {
            "outlook": outlook(whole),
            "imports": len(imports),
            "folded": len(picture.boxes) - len(folded.boxes),
            "fates": " · ".join(f"{tally[each]} {each}" for each in ("ran", "restored", "spared") if tally[each]),
            "cycle": list(picture.refused_cycle),
        }
        self.timeline = timeline(picture)
        self._describe()

    def during_run(self, names: Collection[str]) -> None:
        if not self.inside:
            boxes = filter(None, map(self.controls.box, names))
            for box in boxes:
                if known := self._boxes.get(box.name):
                    self._boxes[box.name] = replace(box, folded=known.folded)
                elif not (box.only_imports or box.name in self._hidden):
                    self._boxes[box.name] = box
            self._send_faces.soon()

    def _publish(self) -> None:
        boxes = list(self._boxes.values())
        if len(boxes) > len(self._drawn.boxes):
            # A node on its first run is shown at once. Its edges are known only when the run has ended.
            self.draw(replace(self._drawn, boxes=boxes))
        faces = {box.name: face_of(box) for box in boxes}
        for name in self._fates.keys() & faces.keys():
            faces[name]["fate"] = self._fates[name]
        running = any(face["look"] == "running" for face in faces.values())
        self.status = {"faces": faces, "clock": time.time() if running else 0}

    def _opened(self, picture: Picture) -> Picture:
        for depth, name in enumerate(self.inside):
            inner = next((box.inner for box in picture.boxes if box.name == name), None)
            if inner is None:
                self.inside = self.inside[:depth]
                break
            picture = inner
        return picture

    def _describe(self) -> None:
        box = next((box for box in self._drawn.boxes if box.name == self.selected), None)
        if box is None or box.kind != "node" or self.inside or self.controls.box(box.name) is None:
            self.details = {}
        else:
            past = history.for_widget(self.controls.history(box.name))
            self.details = _details(box.name, self.controls.details(box.name)) | {"history": past}

    def _obey(self, message: dict[str, Any]) -> None:
        action, nodes = message["action"], message["nodes"]
        self.problem = ""
        try:
            if action == "compare":
                self.send(history.side_by_side(self.controls.compare(nodes[0], *message["runs"])))
                return
            if action in ("pin", "unpin"):
                getattr(self.controls, action)(nodes[0], *message["runs"])
            elif action in ("run", "force"):
                self.controls.run(nodes, force=action == "force")
            # A second click on a verdict finds that the first has been heard.
            elif (box := self.controls.box(nodes[0])) is None or message.get("look", look_of(box)) == look_of(box):
                typed = message.get("outputs", {}).items()
                self.controls.decide(nodes[0], action, {name: repr(literal_or_text(text)) for name, text in typed})
        # A click has no cell to raise in.
        except KeyboardInterrupt:
            self.problem = "Interrupted."
        except Exception as error:
            self.problem = f"{type(error).__name__}: {error}"
        self._redraw.now()


def _details(name: str, details: Details) -> dict[str, Any]:
    past = sorted(details.past, key=lambda run: -run.start)[:MOST_PAST_RUNS]
    return {
        "name": name,
        "why": list(details.why),
        "error": details.error,
        "wanted": list(details.wanted),
        "accepts": details.can_accept,
        "rejected": details.is_rejected,
        "lines": [
            [f"{each.number}: {each.label}", each.fate.replace("`", ""), duration(each.seconds)]
            for each in details.lines
        ],
        "inputs": _ports(details.inputs),
        "outputs": _ports(details.outputs),
        "past": [[run.start, run.outcome, duration(run.seconds), run.place] for run in past],
    }


def _ports(ports: Sequence[Port]) -> list[list[str]]:
    """What is to be approved first, and then the largest, which puts data above modules and functions."""
    ordered = sorted(ports, key=lambda port: (not port.preview, -port.size))
    return [
        [port.name, port.preview, ""]
        if port.preview
        else [port.name, port.type, port.shape, words.size(port.size) if port.size else ""]
        for port in ordered
    ]
