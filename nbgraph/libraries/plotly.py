"""plotly: a figure is changed by calls that return it."""

from nbgraph.library import Library

library = Library("plotly", is_drawn_on=True)
