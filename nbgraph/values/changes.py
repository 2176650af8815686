"""Mutation: which versions a cell changed in place, and which names that writes."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from nbgraph.traversal import reach
from nbgraph.values.digests import digest_of
from nbgraph.values.seal import seal
from nbgraph.values.version import ReadBlob, Version, with_dependents
from nbgraph.values.walk import Survey

Visible = Callable[[str], Version | None]
"""The version of a variable that a cell sees."""


def owners(versions: Iterable[Version]) -> list[Version]:
    return list(reach(versions, lambda version: version.links))


def release(versions: Iterable[Version]) -> list[Version]:
    """These, and all that hold their parts. Returns them."""
    released = with_dependents(versions)
    for version in released:
        version.release()
    return released


def make_ready(inputs: Collection[Version], blobs: ReadBlob, survey: Survey) -> list[Version]:
    """Load these and note how they stand. Returns those that have changed unseen, as by a callback."""
    for version in inputs:
        version.load(blobs, survey.namespace)
    if not (changeable := [version for version in inputs if not version.saved.frozen]):
        return []
    surprises = [version for version in owners(changeable) if not version.watch(survey)]
    for version in surprises:
        version.become(seal({version.name: version.value}, version.links, survey)[version.name])
        version.watch(survey)
    return surprises


class Handling(NamedTuple):
    """What a cell's code says of how it treats its inputs."""

    uses: bool = True
    """Whether what is opaque counts as changed."""
    drawn_on: Collection[str] = ()
    """The names that it calls methods of. An aggregate behind one is not worth looking through."""
    changes: Collection[str] = ()
    mentions: Collection[str] = ()


def find_changed(
    inputs: Iterable[Version], visible: Visible, survey: Survey, how: Handling, glanced: Mapping[Version, bool]
) -> list[Version]:
    """What has changed since `make_ready`. `glanced` says of some inputs whether they have through their own names."""
    inputs, uses, drawn_on = list(inputs), how.uses, how.drawn_on
    named = (each for each in inputs if each.name in drawn_on and (each.aggregates or each.saved.borrows_aggregates))
    verdicts = {owner: True for owner in owners(named) if owner.aggregates}
    # What is taken out of an aggregate can only be linked to an owner that has a name here.
    nameless = (each for each in owners(inputs) if uses and each.aggregates and visible(each.name) is not each)
    verdicts |= dict.fromkeys(nameless, True)

    verdicts |= {each: True for each, has_changed in glanced.items() if has_changed}

    # A change to an object that is not understood need not show in its pickle.
    verdicts |= {each: True for each in inputs if each.is_remade and each.name in how.changes}

    def is_blind(version: Version) -> bool:
        is_watched = version.watches and all(watch.holds(how.mentions) for watch in version.watches)
        return bool(version.saved.opaque) and not (is_watched and version.name not in drawn_on)

    def has_changed(version: Version) -> bool:
        if version not in verdicts:
            verdicts[version] = uses if is_blind(version) else version.has_changed(survey)
        return verdicts[version]

    def around(version: Version) -> Iterable[Version]:
        yield from (each for each in version.owners() if (version.is_remade and each.is_remade) or has_changed(each))
        yield from (other for other in version.neighbours() if not other.saved.opaque and has_changed(other))

    inputs += owners(each for each in inputs if each.saved.borrows_aggregates or each.is_remade)
    return list(reach((each for each in inputs if glanced.get(each, True) and has_changed(each)), around))


def reached_by(changed: Iterable[Version], visible: Visible) -> list[Version]:
    """All that a change to these takes with it: what holds their parts, and owners that have no name here.

    A rewritten value could not be linked to such an owner, so it becomes the owner itself.
    """
    found: dict[Version, None] = {}
    rewritten = list(changed)
    while rewritten:
        nameless = (each for each in owners(rewritten) if visible(each.name) is not each)
        more = [each for each in with_dependents([*rewritten, *nameless]) if each not in found]
        found.update(dict.fromkeys(more))
        rewritten = [each for each in more if each.links and visible(each.name) is each]
    return list(found)


def sharers(name: str, visible: Visible) -> list[str]:
    """The other names that a mutation through this one would write."""
    reached = reached_by([version], visible) if (version := visible(name)) else []
    return sorted(each.name for each in reached if each is not version and visible(each.name) is each)


def holding_digest(name: str, visible: Visible) -> str:
    """Which of the names that this one was linked to still are the objects that it holds."""
    version = visible(name)
    return digest_of(*sorted(link.name for link in version.links if visible(link.name) is link)) if version else ""


def sharing_digest(name: str, visible: Visible) -> str:
    return digest_of(*sharers(name, visible))
