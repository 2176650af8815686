"""`%graph steps`: the real scheduler on the learner's own graph, one step at a time."""

import json
from dataclasses import replace

import traitlets

from nbgraph.durations import duration
from nbgraph.scheduler.messages import Task
from nbgraph.session import Controls
from nbgraph.views.assets import script, style
from nbgraph.views.base import NotebookWidget
from nbgraph.views.faces import face_of
from nbgraph.views.lessons import kahn, refusal, what_if
from nbgraph.views.outline import to_draw
from nbgraph.views.pacing import on_main_thread
from nbgraph.views.timing import critical_path, finish_time, tasks_of, usual_cost

MOST_WORKERS = 16
UNTIMED_SECONDS = 1.0


class StepsWidget(NotebookWidget):
    _esm = script("steps.js")
    _css = style("drawing.css", "frame.css", "steps.css")

    lesson = traitlets.Dict().tag(sync=True, to_json=lambda value, _: json.dumps(value, separators=(",", ":")))
    """Sent as one string, since a notebook file would give each of its many values an indented line."""
    speedup = traitlets.Dict().tag(sync=True)

    topic = traitlets.Enum(["order", "change", "cycle"], "order").tag(sync=True)
    workers = traitlets.Int(1, min=1).tag(sync=True)
    changed = traitlets.Unicode().tag(sync=True)
    unchanged = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def __init__(self, controls: Controls) -> None:
        self._tasks: list[Task] = []
        self._cycle: list[str] = []
        super().__init__(controls)
        self.observe(lambda _: on_main_thread(self._teach), ["topic", "workers", "changed", "unchanged"])

    def refresh(self) -> None:
        whole = self.controls.picture()
        # A lesson is about the graph's own shape, and not the notebook's sections.
        self._picture = picture = replace(whole, boxes=[replace(box, heading="") for box in whole.boxes])
        nodes = to_draw(replace(picture, refused_cycle=()), imports=False).boxes
        costs = {box.name: usual_cost(box) for box in nodes if box.kind == "node"}
        tasks = tasks_of(picture, {name: UNTIMED_SECONDS if c is None else c for name, c in costs.items()})
        if tasks != self._tasks or not self.speedup:
            self._tasks = tasks
            self.speedup = _speedup(tasks) | {"untimed": sum(cost is None for cost in costs.values())}
        if list(picture.refused_cycle) != self._cycle:
            self._cycle = list(picture.refused_cycle)
            self.topic = "cycle" if self._cycle else "order"
        self._teach()

    def _teach(self) -> None:
        cycle = self._cycle if self.topic == "cycle" else []
        picture = to_draw(replace(self._picture, refused_cycle=cycle), imports=False)
        if cycle:
            steps = [refusal(cycle)]
        elif self.topic == "order":
            steps = kahn(self._tasks, self.workers) if self._tasks else []
        elif any(box.name == self.changed for box in picture.boxes):
            steps = what_if(picture, self.changed, self.unchanged)
        else:
            steps = []
        faces = {box.name: face_of(box) for box in picture.boxes if box.kind != "node"}
        with self.hold_sync():
            self.draw(picture)
            self.lesson = {"topic": self.topic, "steps": steps, "faces": faces, "refused": bool(self._cycle)}


def _speedup(tasks: list[Task]) -> dict[str, object]:
    """The finish time for each number of workers, to one past the first that reaches the critical path."""
    path, floor = critical_path(tasks)
    times = [finish_time(tasks, 1)]
    while len(times) < MOST_WORKERS and (len(times) < 4 or times[-2] > floor * 1.000001):
        times.append(finish_time(tasks, len(times) + 1))
    return {
        "times": [[seconds, duration(seconds)] for seconds in times],
        "floor": [floor, duration(floor)],
        "critical": path,
    }
