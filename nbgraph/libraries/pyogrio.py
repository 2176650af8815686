"""pyogrio, which GeoPandas reads through, opens files outside Python. A shapefile is several."""

import os
from functools import partial
from typing import Any

from nbgraph.library import Library
from nbgraph.tracing import file_use
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches

SIDECARS = (".dbf", ".shx", ".prj", ".cpg")
MODES = {"read": "r", "read_arrow": "r", "write": "w"}

library = Library("pyogrio")
library.reads("read read_arrow", "pyogrio.raw")
library.writes("write", "pyogrio.raw")


@library.on_import("pyogrio.raw")
def watch_sidecars(raw: Any, patches: Patches) -> None:
    for name, mode in MODES.items():
        patches.spy(raw, name, partial(_use_sidecars, mode))


def _use_sidecars(mode: str, seen: Observation, args: tuple[Any, ...], _: object) -> None:
    if args and isinstance(args[0], str | os.PathLike) and (path := os.fspath(args[0])).endswith(".shp"):
        for suffix in SIDECARS:
            file_use.use(seen, path.removesuffix(".shp") + suffix, mode)
