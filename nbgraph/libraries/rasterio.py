"""rasterio opens files outside Python."""

from nbgraph.library import Library

library = Library("rasterio")
library.opens("open")
