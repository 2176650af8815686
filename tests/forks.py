"""Many short-lived shells, each forked from one that has done its imports, and each free to be killed.

Run as a script in the notebook's folder, with the name of a scenario. It prints what it saw, as JSON.
"""

import json
import os
import random
import signal
import sys
import time
import traceback

import numpy  # noqa: F401

import nbgraph.ipython.extension  # noqa: F401
from nbgraph.workers.shell import new_shell

shell = new_shell()


def forked(work, *arguments):
    """Starts it, and gives the child's id. The child exits 0 if `work` returns."""
    if child := os.fork():
        return child
    try:
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        shell.run_line_magic("load_ext", "nbgraph")
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def ending(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def compute(numbers, ready=None):
    for number in numbers:
        shell.run_cell(f"%%node big\nimport numpy\nbig = numpy.full(100_000, {number})", cell_id="big").raise_error()
        shell.run_cell("%%node total\ntotal = [int(big.sum())] * 30_000", cell_id="total").raise_error()
        assert shell.user_ns["total"] == [number * 100_000] * 30_000
        if ready and number == numbers[0]:
            os.write(ready, b".")


def kills():
    """A writer is killed at a random moment, and the next shell asks for all that it may have written."""
    chance, endings = random.Random(1), []
    for first in range(0, 80_000, 1000):
        readable, ready = os.pipe()
        writer = forked(compute, range(first, first + 1000), ready)
        os.close(ready)
        os.read(readable, 1)
        os.close(readable)
        time.sleep(chance.uniform(0, 0.01))
        os.kill(writer, signal.SIGKILL)
        endings.append([ending(writer), ending(forked(compute, range(first, first + 4)))])
        if first % 20_000 == 0:
            ending(forked(shell.run_cell, "%graph cache clear"))
    return endings


def handles_effects(frame):
    return type(frame.f_locals.get("self")).__name__ in ("Effect", "Journal")


def pay(address, key, lines_to_live=None):
    def count(frame, event, _):
        nonlocal lines_to_live
        # By what the code handles and not by its file, so that moving it cannot thin the test.
        if not ("ipython-input" in frame.f_code.co_filename or handles_effects(frame)):
            return None
        if event == "line" and (lines_to_live := lines_to_live - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return count

    body = f"import urllib.request, nbgraph\nurl = '{address}/' + nbgraph.operation_key()\nurllib.request.urlopen(url)"
    sys.settrace(None if lines_to_live is None else count)
    result = shell.run_cell(f"%%node pay --effect --key {key}\n{body}.close()", cell_id="pay")
    sys.settrace(None)
    os._exit(0 if result.success else 3 if type(result.error_in_exec).__name__ == "UnknownOutcome" else 1)


def effects(address):
    """Killed at each line around an effect in turn, then run twice more. Gives how those two ended, by key."""
    import urllib.request  # noqa: F401

    endings = {}
    while ending(forked(pay, address, key := len(endings), key)) == -signal.SIGKILL:
        endings[key] = [ending(forked(pay, address, key)) for _ in range(2)]
    return endings


def race(address):
    """Four shells go for each key at once."""
    return [[*map(ending, [forked(pay, address, key) for _ in range(4)])] for key in range(15)]


if __name__ == "__main__":
    print(json.dumps({"kills": kills, "effects": effects, "race": race}[sys.argv[1]](*sys.argv[2:])))
