"""What a node can touch: `Key`, and one class for each kind. A library's kinds are in its own file."""

# A kind is registered by being defined, and a stored key may name any.
from nbgraph.resources import (  # noqa: F401
    environment,
    files,
    generators,
    interpreter,
    module_data,
    modules,
    packages,
    remote,
    setups,
    variables,
    widgets,
)
