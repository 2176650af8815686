"""`tick` and `slow` for kernels and their workers. Their file is opened now, so that no node is seen to write to it."""

import builtins
import os
import time

_ticks = os.open(os.environ["TICKS"], os.O_WRONLY | os.O_APPEND)
stalls = []
"""The seconds that the next calls of `slow` take, for a test that interrupts one."""


def tick(name):
    os.write(_ticks, f"{name} ".encode())


def slow(name, value=None):
    """A stand-in for a long computation."""
    tick(name)
    time.sleep(stalls.pop() if stalls else 0.13)
    return value


builtins.tick, builtins.slow, builtins.stalls = tick, slow, stalls
