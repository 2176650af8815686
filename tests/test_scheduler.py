"""The state machine alone: a test is a list of events."""

from collections import Counter

from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from nbgraph.scheduler import messages as m
from nbgraph.scheduler.machine import Scheduler
from nbgraph.scheduler.rehearsal import rehearse

SLOTS = {"db": 1, "gpu": 2}


@st.composite
def graphs(draw):
    """Tasks; for each, the needs that show only once it starts, and how many of its attempts go wrong."""
    tasks, hidden, mishaps = [], {}, {}
    for index in range(draw(st.integers(1, 10))):
        earlier = st.lists(st.sampled_from([task.name for task in tasks]), unique=True, max_size=3)
        name = f"t{index}"
        needs, hidden[name] = (draw(earlier), draw(earlier)) if tasks else ([], [])
        mishaps[name] = draw(st.sampled_from([0, 0, 0, 1, 3]))
        uses = draw(st.lists(st.sampled_from(list(SLOTS)), unique=True))
        on_error = draw(st.sampled_from(["continue", "continue", "stop"]))
        tasks.append(m.Task(name, needs, index, draw(st.integers(0, 5)), uses, draw(st.integers(0, 2)), 1, 9, on_error))
    return tasks, hidden, mishaps


@seed(1)
@settings(max_examples=400, deadline=None, database=None, phases=[Phase.generate])
@given(graphs(), st.integers(1, 4), st.randoms(use_true_random=False))
def test_any_order_of_answers_gives_the_serial_result(graph, jobs, chance):
    tasks, hidden, mishaps = graph
    by_name = {task.name: task for task in tasks}
    scheduler = Scheduler(jobs, SLOTS)
    running, values, tries, mail, late = {}, {}, Counter(), [m.Added(tasks)], []

    def compute(name, known):
        return hash((name, *(known[each] for each in (*by_name[name].needs, *hidden[name]))))

    for _ in range(5000):
        if not mail:
            break
        event = mail.pop(chance.randrange(len(mail)))
        if isinstance(event, m.Needs):
            event.tasks = [task for task in event.tasks if task.name not in values]
            if not all(scheduler.is_open(task.name) for task in event.tasks):
                event = m.Failed(event.name, event.attempt, retryable=False)
        is_current = not isinstance(event, m.Added) and running.get(event.name) == event.attempt
        if is_current and isinstance(event, m.Succeeded | m.Failed | m.Needs):
            del running[event.name]
            if isinstance(event, m.Succeeded):
                values[event.name] = compute(event.name, values)
        for command in scheduler.handle(event):
            name = command.name
            if isinstance(command, m.Start):
                assert name not in running and name not in values
                assert all(need in values for need in by_name[name].needs)
                running[name] = command.attempt
                if missing := [need for need in hidden[name] if need not in values]:
                    mail.append(m.Needs(name, command.attempt, [by_name[need] for need in missing]))
                    continue
                tries[name] += 1
                hangs_or_fails = chance.choice([m.Began, m.Failed])
                mail.append((hangs_or_fails if tries[name] <= mishaps[name] else m.Succeeded)(name, command.attempt))
            elif isinstance(command, m.Alarm):
                mail.append(m.Rang(name, command.attempt))
            elif isinstance(command, m.Abort):
                mail.append(m.Failed(name, command.attempt))
                late.append(m.Succeeded(name, command.attempt))
        # A worker that has been given up on may answer after all.
        mail += [answer for answer in late if running.get(answer.name) != answer.attempt]
        late = [answer for answer in late if running.get(answer.name) == answer.attempt]
        assert len(running) <= jobs
        assert all(sum(use in by_name[name].uses for name in running) <= most for use, most in SLOTS.items())

    assert scheduler.finished and not mail
    serial = {}
    for task in tasks:
        if mishaps[task.name] <= task.retries and all(need in serial for need in (*task.needs, *hidden[task.name])):
            serial[task.name] = compute(task.name, serial)
    assert values.items() <= serial.items() if scheduler.stopped else values == serial
    assert all(count <= by_name[name].retries + 1 for name, count in tries.items())


def test_the_longest_remaining_path_starts_first():
    tasks = [m.Task("a", cost=2), m.Task("b", cost=2), m.Task("c", cost=1), m.Task("d", ["c"], cost=3)]

    moments = [(moment.clock, moment.started) for moment in rehearse(tasks, jobs=2)]

    assert moments[0] == (0, ["c", "a"])
    assert moments[-1] == (4, [])


def test_each_retry_waits_twice_as_long():
    scheduler = Scheduler()
    (start,) = scheduler.handle(m.Added([m.Task("flaky", retries=3, backoff=1)]))
    pauses = []
    for _ in range(3):
        (alarm,) = scheduler.handle(m.Failed("flaky", start.attempt))
        pauses.append(alarm.seconds)
        (start,) = scheduler.handle(m.Rang("flaky", alarm.attempt))

    assert all(least <= pause <= least * 1.25 for least, pause in zip([1, 2, 4], pauses, strict=True))
    assert scheduler.handle(m.Failed("flaky", start.attempt)) == [m.GiveUp("flaky")]


def test_tasks_that_wait_for_each_other_are_blocked():
    commands = Scheduler().handle(m.Added([m.Task("a", ["b"]), m.Task("b", ["a"])]))

    assert commands == [m.Block("a", None), m.Block("b", None)]


def test_cancelling_aborts_what_runs_and_starts_no_more():
    scheduler = Scheduler()
    (start,) = scheduler.handle(m.Added([m.Task("a"), m.Task("b", rank=1)]))

    assert scheduler.handle(m.Cancelled()) == [m.Abort("a", start.attempt, timed_out=False)]
    assert scheduler.handle(m.Succeeded("a", start.attempt)) == []
    assert scheduler.finished
