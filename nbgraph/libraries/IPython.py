"""IPython: what it displays is recorded, and the rest of its shell is not followed."""

from nbgraph.library import Library

library = Library("IPython", is_understood=True, unfollowed=r"register\w*|for_type\w*|set_\w+|run_cell|push|ev|ex")
