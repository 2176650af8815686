"""Stories for the teaching view, as lists of steps. Nothing here runs a node."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NotRequired, TypedDict

from nbgraph.durations import duration
from nbgraph.scheduler.messages import Task
from nbgraph.scheduler.rehearsal import Moment, rehearse
from nbgraph.session import Picture
from nbgraph.views.faces import Face
from nbgraph.views.words import counted, listed

QUEUE_SHOWN = 12


class Slide(TypedDict):
    say: str
    faces: dict[str, Face]
    """Only those that this step changes."""
    ready: NotRequired[list[str]]
    running: NotRequired[list[str]]
    clock: NotRequired[str]


def kahn(tasks: Sequence[Task], workers: int) -> list[Slide]:
    costs = {task.name: task.cost for task in tasks}
    count = "Count the edges into each node. That is its in-degree: the number of nodes that it waits for."
    degrees = {task.name: _pending(len(task.needs)) for task in tasks}
    slides = [Slide(say=count, faces=degrees, ready=[], running=[], clock=duration(0))]
    clock = 0.0
    for moment in rehearse(tasks, workers):
        clock = moment.clock
        slides += _slides_at(moment, costs)
    say = f"The queue is empty and every node is done, after {duration(clock)} with {counted(workers, 'worker')}."
    return [*slides, Slide(say=say, faces={}, ready=[], running=[], clock=duration(clock))]


def _pending(degree: int) -> Face:
    return Face(look="pending", caption=f"waits for {degree}" if degree else "waits for nothing", degree=degree)


def _slides_at(moment: Moment, costs: dict[str, float]) -> Iterator[Slide]:
    """The scheduler frees and starts nodes in one move; a learner sees them one at a time."""
    entries, done = moment.scheduler.entries, moment.finished
    queue = moment.started + moment.scheduler.ready
    running = sorted(moment.scheduler.running.difference(moment.started))

    def slide(say: str, faces: dict[str, Face]) -> Slide:
        shown = queue[:QUEUE_SHOWN] + [f"+{len(queue) - QUEUE_SHOWN}"] * (len(queue) > QUEUE_SHOWN)
        return Slide(say=say, faces=faces, ready=shown, running=running.copy(), clock=duration(moment.clock))

    touched = entries[done].children if done else queue
    freed = [name for name in touched if not entries[name].waits_for]
    faces = {name: _pending(len(entries[name].waits_for)) for name in touched}
    faces |= {name: Face(look="ready", caption="ready", degree=0) for name in freed}
    joins = f"{listed(freed)} {'joins' if len(freed) == 1 else 'join'} the ready queue"
    if done is None:
        yield slide(f"With an in-degree of 0, {joins}.", faces)
    else:
        faces[done] = Face(look="fresh", caption=f"done at {duration(moment.clock)}")
        if not touched:
            yield slide(f"`{done}` finishes, and no node was waiting for it.", faces)
        else:
            then = f"at 0, {joins}" if freed else "nothing reaches 0 yet"
            yield slide(f"`{done}` finishes, so the in-degree of {listed(touched)} falls by one; {then}.", faces)
    for name in moment.started:
        why = "first in the notebook" if moment.scheduler.jobs == 1 else "head of the longest chain of work"
        choice = f": of the {len(queue)} that are ready, it is the {why}" if len(queue) > 1 else ""
        queue.remove(name)
        running.append(name)
        face = Face(look="running", caption=f"takes {duration(costs[name])}")
        yield slide(f"A free worker takes `{name}` from the queue{choice}.", {name: face})


def what_if(picture: Picture, changed: str, unchanged: Collection[str] = ()) -> list[Slide]:
    """Staleness spreading from one box. Nodes in `unchanged` are taken to rerun with an equal result."""
    children = defaultdict(list)
    for edge in picture.edges:
        if edge.kind != "after":
            children[edge.source].append(edge.target)
    nodes = [box.name for box in picture.boxes if box.kind == "node"]
    faces = {name: Face(look="fresh", caption="fresh") for name in nodes}
    faces[changed] = Face(look="stale", caption="changed")
    slides = [Slide(say=f"Suppose that `{changed}` changes.", faces=faces)]
    stale, wave = {changed}, [changed]
    while wave:
        for name in wave:
            if name in unchanged:
                say = f"`{name}` reruns and gives an equal result, so staleness stops there: early cutoff."
                slides.append(Slide(say=say, faces={name: Face(look="cached", caption="reruns, same result")}))
        sources = [name for name in wave if name not in unchanged and set(children[name]) - stale]
        wave = list(dict.fromkeys(c for name in sources for c in children[name] if c not in stale))
        stale.update(wave)
        if wave:
            verbs = "reads from {}, so it goes" if len(wave) == 1 else "read from {}, so they go"
            faces = {name: Face(look="stale", caption="stale") for name in wave}
            slides.append(Slide(say=f"{listed(wave)} {verbs.format(listed(sources))} stale.", faces=faces))
    rerun = len(stale.intersection(nodes))
    say = f"{rerun} of {counted(len(nodes), 'node')} would run again, and {len(nodes) - rerun} would be spared."
    return [*slides, Slide(say=say, faces={})]


def refusal(cycle: Sequence[str]) -> Slide:
    say = (
        f"{' → '.join(f'`{name}`' for name in cycle)} was refused: each waits for the one before it, "
        "so no in-degree on this cycle could ever reach 0."
    )
    return Slide(say=say, faces={name: Face(look="failed", caption="on the cycle") for name in cycle})
