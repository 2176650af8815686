"""Dask's collections, which read their files later. Running nodes on Dask is in `workers/cluster.py`."""

from nbgraph.library import Library
from nbgraph.values.plans import reduce_lazy

library = Library("dask")
library.reduces("DaskMethodsMixin")(reduce_lazy)
