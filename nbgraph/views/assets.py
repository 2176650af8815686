"""The browser's code, as the single strings that anywidget takes."""

import re
from functools import cache
from pathlib import Path

from nbgraph.views.faces import LOOKS

# A wheel holds js/widget inside the package; a checkout has it at the top.
PACKAGED = Path(__file__).with_name("js")
FOLDER = PACKAGED if PACKAGED.is_dir() else Path(__file__).parents[2] / "js" / "widget"
IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";$', re.MULTILINE)
COMMENT = re.compile(r"/\*.*?\*/|^\s*//[^\n]*", re.MULTILINE | re.DOTALL)


def _read(name: str) -> str:
    # Every view saves its own copy in the notebook, so comments and indentation are left out.
    text = COMMENT.sub("", (FOLDER / name).read_text(encoding="utf-8"))
    return "\n".join(filter(None, map(str.strip, text.splitlines())))


@cache
def script(entry: str) -> str:
    """A module after all that it imports. They share one scope, so top-level names must differ."""
    bodies: dict[str, str] = {}

    def add(name: str) -> None:
        if name not in bodies:
            text = _read(name)
            for imported in IMPORT.findall(text):
                add(imported)
            bodies[name] = IMPORT.sub("", text)

    add(entry)
    return "".join(bodies.values())


@cache
def style(*names: str) -> str:
    tones = "".join(f".nbg [data-look={name}]{{--tone:{look.colour}}}" for name, look in LOOKS.items())
    rules = " ".join(map(_read, names)).replace("\n", " ")
    return re.sub(r" ?([{};]) ?|([:,]) ", r"\1\2", rules) + tones
