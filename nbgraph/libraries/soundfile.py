"""soundfile opens files outside Python."""

from nbgraph.library import Library

library = Library("soundfile")
library.opens("SoundFile.__init__")
