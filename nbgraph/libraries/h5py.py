"""h5py opens files outside Python."""

from nbgraph.library import Library

library = Library("h5py")
library.opens("File.__init__")
