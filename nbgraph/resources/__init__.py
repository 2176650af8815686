"""One module for each kind of thing that a node can touch."""
