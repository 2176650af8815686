"""Whose code a file holds: Python's, an installed package's, or the user's."""

import os
import site
import sys
import sysconfig
from functools import lru_cache

OWN = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
STANDARD = os.path.dirname(os.__file__) + os.sep
SITES = tuple(
    dict.fromkeys(
        os.path.join(folder, "")
        for folder in (
            # On Windows these include the prefix itself, which holds the standard library.
            *(folder for folder in site.getsitepackages() if folder not in (sys.prefix, sys.base_prefix)),
            site.getusersitepackages(),
            sysconfig.get_path("purelib"),
            *(entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages"))),
        )
    )
)
INSTALLED = (STANDARD, OWN, *SITES)
SHELL = ("IPython", "ipykernel", "pexpect", "ptyprocess", "decorator.py")
HIDDEN = "<nbgraph importlib._bootstrap>"
"""The file name of our wrappers. `warnings` passes over frames so named when it looks for the caller."""


def is_installed(path: str) -> bool:
    return path.startswith(INSTALLED) or f"{os.sep}site-packages{os.sep}" in path


def is_ours(filename: str) -> bool:
    return filename == HIDDEN or filename.startswith(OWN)


@lru_cache(4096)
def is_plumbing(filename: str) -> bool:
    """Code that only passes a request on: the standard library's, IPython's and ours."""
    if is_ours(filename) or filename.startswith("<frozen"):
        return True
    for folder in SITES:
        if filename.startswith(folder):
            return filename[len(folder) :].partition(os.sep)[0] in SHELL
    return filename.startswith(STANDARD)
