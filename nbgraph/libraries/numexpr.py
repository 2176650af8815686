"""numexpr: an expression names the caller's variables."""

from nbgraph.library import Library, Words

library = Library("numexpr", words=Words(evaluates={"evaluate"}))
