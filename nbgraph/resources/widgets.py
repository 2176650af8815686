"""Widgets: a node that reads one depends on its trait values, and one that shows it on which widget it is."""

from collections.abc import Iterator
from typing import Any

from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.seal import seal
from nbgraph.values.version import Version
from nbgraph.values.walk import Survey

VIEW = "application/vnd.jupyter.widget-view+json"


def widgets_in(version: Version | None) -> Iterator[Any]:
    if version and version.widgets:
        from nbgraph.values.libraries.widgets import with_children

        yield from with_children(version.widgets)


def traits_digest(version: Version | None, survey: Survey) -> str:
    if not (widgets := list(widgets_in(version))):
        return ABSENT
    from nbgraph.values.libraries.widgets import traits

    return seal({"traits": [traits(widget) for widget in widgets]}, (), survey)["traits"].digest


def identity_digest(version: Version | None) -> str:
    return digest_of(*(widget.model_id for widget in widgets_in(version)))
