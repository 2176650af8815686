"""Whether a run's result may depend on this kernel's hash seed."""

from collections.abc import Mapping
from typing import Any

from nbgraph.syntax import set_order
from nbgraph.syntax.code import Code
from nbgraph.syntax.encoding import definition_of
from nbgraph.syntax.references import References
from nbgraph.tracing.setup_calls import helpers_of
from nbgraph.values.version import Version

SETS = ("set", "frozenset")


def sets_among(inputs: Mapping[str, Version | None]) -> list[str]:
    found = []
    for name, each in inputs.items():
        if each and not (each.saved.frozen and each.saved.type != "frozenset"):
            if each.saved.type in SETS:
                found.append(name)
            elif set_order.HOLDS_SETS in each.saved.references.mentions:
                found.append(name + set_order.AMONG_ITEMS)
    return found


def makes_order(code: Code, references: References, sets: list[str], namespace: dict[str, Any]) -> bool:
    """Itself, or through the notebook's functions. `sets` are the variables that hold one."""
    if not sets and references.mentions.isdisjoint(set_order.CUES):
        return False
    helpers = (definition_of(each.__code__) for each in helpers_of(references, namespace)[0])
    return set_order.makes_order([code.tree, *filter(None, helpers)], sets)
