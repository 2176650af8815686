"""Where each code cell stands, as a reader would say it: by its number, and under which heading."""

import re
from collections.abc import Iterable
from typing import NamedTuple

FENCED = re.compile(r"(?ms)^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)")
HEADING = re.compile(r"(?m)^ {0,3}#{1,3}[ \t]+(.+?)[ \t#]*\r?$")
MARKUP = re.compile(r"[`*]|<[^>]*>|\]\([^)]*\)|\[(?=[^]]*\]\()")


class Place(NamedTuple):
    number: int
    """Among the code cells, from 1: the prompt that it has after Run All in a new kernel."""
    heading: str


def places_of(cells: Iterable[tuple[str, str, str]]) -> dict[str, Place]:
    """By id. Takes each cell's id, type and text."""
    places: dict[str, Place] = {}
    heading, number = "", 0
    for cell_id, kind, text in cells:
        if kind == "code":
            number += bool(text.strip())
            places[cell_id] = Place(number, heading)
        elif kind == "markdown" and (found := HEADING.findall(FENCED.sub("", text))):
            heading = MARKUP.sub("", found[-1]).strip()
    return places
