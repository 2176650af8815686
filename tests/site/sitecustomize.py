"""`tick(name)` for kernels and their workers. Its file is opened now, so that no node is seen to write to it."""

import builtins
import os

_ticks = os.open(os.environ["TICKS"], os.O_WRONLY | os.O_APPEND)


def tick(name):
    os.write(_ticks, f"{name} ".encode())


builtins.tick = tick
