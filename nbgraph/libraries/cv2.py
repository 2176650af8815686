"""OpenCV opens files outside Python."""

from nbgraph.library import Library

library = Library("cv2")
library.reads("imread imreadmulti")
library.writes("imwrite imwritemulti")
