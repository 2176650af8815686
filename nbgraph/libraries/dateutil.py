"""dateutil: time zones and offsets cannot change."""

from nbgraph.library import Library

library = Library("dateutil", "six", is_understood=True, unchanging=("dateutil",))
