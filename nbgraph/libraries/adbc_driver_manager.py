"""ADBC reaches its server outside Python."""

from nbgraph.library import Library

library = Library("adbc_driver_manager")
library.connects("Connection.__init__", "adbc_driver_manager.dbapi")
