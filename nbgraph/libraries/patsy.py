"""patsy: a formula names the caller's variables."""

from nbgraph.library import Library, Words
from nbgraph.syntax import strings

library = Library(
    "patsy",
    words=Words(evaluates={"dmatrix", "dmatrices"}),
    is_understood=True,
    fills_caches=True,
    names_in_compiled=("patsy", strings.words),
)
