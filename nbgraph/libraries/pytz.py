"""pytz: time zones cannot change."""

from nbgraph.library import Library

library = Library("pytz", is_understood=True, unchanging=("pytz",))
