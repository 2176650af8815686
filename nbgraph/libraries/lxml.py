"""lxml opens files outside Python."""

from nbgraph.library import Library

library = Library("lxml")
library.reads("parse", "lxml.etree")
