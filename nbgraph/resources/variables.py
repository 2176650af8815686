"""Variables, and the facts about them that a node can depend on."""

from collections.abc import Mapping

from nbgraph.resources.key import Key, Kind, Sight
from nbgraph.values.changes import holding_digest, sharing_digest
from nbgraph.values.digests import ABSENT, digest_of


class Variable(Kind):
    prefix, description = "", "`{}`"
    is_variable = can_be_missing = True


class FromDep(Variable):
    """A variable as one of a `--merge`'s deps has it. The key's part is that dep."""

    prefix = "merged"


class Sharers(Kind):
    """Read by a node that changes the variable in place."""

    prefix, description = "shares", "which names share `{}`"

    def digest_in(self, key: Key, scope: Sight) -> str:
        return sharing_digest(key.name, scope.variable)


class Holdings(Kind):
    prefix, description = "holds", "which objects `{}` holds"

    def digest_in(self, key: Key, scope: Sight) -> str:
        return holding_digest(key.name, scope.variable)


class Origin(Kind):
    """Read in place of an opaque variable, by what does not mind who has used it since."""

    prefix, description = "origin", "the way `{}` is made"

    def digest_in(self, key: Key, scope: Sight) -> str:
        return version.saved.origin if (version := scope.variable(key.name)) else ABSENT


class VariableNames(Kind):
    prefix, description = "names", "the set of names above"

    def digest_in(self, key: Key, scope: Sight) -> str:
        return digest_of(
            *sorted(name for name in scope.variable_names() if (each := scope.variable(name)) and each.digest)
        )


class LinesAbove(Kind):
    """Read by a step whose operands were digested only after it had run, and so may have been otherwise before."""

    prefix, description = "above", "a line above it"


def variables_of[T](keyed: Mapping[Key, T]) -> dict[str, T]:
    return {key.name: each for key, each in keyed.items() if key.kind is Variable}


def keyed[T](variables: Mapping[str, T]) -> dict[Key, T]:
    return {Variable.key(name): each for name, each in variables.items()}


def in_order(digests: Mapping[Key, str]) -> list[tuple[str, str]]:
    """For a digest of them all."""
    return sorted((key.text, digest) for key, digest in digests.items())
