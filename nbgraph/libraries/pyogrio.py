"""pyogrio, which GeoPandas reads through, opens files outside Python."""

from nbgraph.library import Library

library = Library("pyogrio")
library.reads("read read_arrow", "pyogrio.raw")
library.writes("write", "pyogrio.raw")
