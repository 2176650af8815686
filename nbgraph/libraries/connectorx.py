"""ConnectorX reaches its server outside Python."""

from nbgraph.library import Library

library = Library("connectorx")
library.connects("read_sql")
