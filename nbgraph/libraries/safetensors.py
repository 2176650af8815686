"""safetensors opens files outside Python."""

from nbgraph.library import Library

library = Library("safetensors")
library.reads("load_file", "safetensors.torch")
library.writes("save_file", "safetensors.torch")
