"""Seeing a library ask the system for randomness: for a generator of its own, or for an object's name."""

import os
import random

from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches


def install(patches: Patches) -> None:
    patches.spy(os, "urandom", _asks)
    patches.spy(random, "_urandom", _asks)  # As `secrets` does, and NumPy through that.


def _asks(seen: Observation, *_: object) -> None:
    seen.has_entropy = True
