"""lxml opens files outside Python, and keeps its trees there."""

from typing import Any

from nbgraph.library import Library
from nbgraph.values.walk import Walk

library = Library("lxml")
library.reads("parse", "lxml.etree")


@library.reduces("_Element", "_ElementTree")
def reduce_element(element: Any, walk: Walk) -> Any:
    root = (element if hasattr(element, "getroot") else element.getroottree()).getroot()
    walk.opaque.append(root)  # All that is in one tree then shares it.
    return walk.give_up(element)
