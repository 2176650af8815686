"""formulaic: a formula names the caller's variables."""

from nbgraph.library import Library, Words
from nbgraph.syntax import strings

library = Library("formulaic", words=Words(evaluates={"model_matrix"}), names_in_compiled=("formulaic", strings.words))
