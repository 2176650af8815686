"""What `%config NBGraph.…` sets."""

from traitlets import Bool, Dict, Enum, Float, Int, Unicode
from traitlets.config import Configurable


class NBGraph(Configurable):
    mode = Enum(
        ["auto", "lazy", "declare"],
        "auto",
        help="Running a node's cell also updates its descendants, leaves them stale, or only registers it.",
    ).tag(config=True)
    auto_limit = Float(30, min=0, allow_none=True, help="A node known to need more seconds is not run unasked.").tag(
        config=True
    )
    jobs = Int(1, min=1, help="How many nodes run at once.").tag(config=True)
    resources = Dict(value_trait=Int(min=1), help="Slots for each name in --uses.").tag(config=True)
    dask = Unicode(None, allow_none=True, help="The address of a Dask scheduler.").tag(config=True)
    cache_limit = Int(None, min=0, allow_none=True, help="The most bytes that the cache holds.").tag(config=True)
    shared = Unicode(None, allow_none=True, help="A folder or fsspec URL where a team keeps results.").tag(config=True)
    all_cells = Bool(False, help="Whether every cell is a node.").tag(config=True)
