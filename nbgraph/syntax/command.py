"""The `%graph` line."""

from typing import Any

from nbgraph.errors import BadOption, suggestion
from nbgraph.syntax.flags import Flag, read_flags, split, whole
from nbgraph.syntax.line import PLACE

COMMANDS: dict[str, dict[str, Flag]] = {
    "run": {
        "--force": Flag(),
        "--dry-run": Flag(),
        "-j": Flag("one", whole(1)),
        "--on": PLACE,
        "--keep-going": Flag(),
    },
    **{
        name: {}
        for name in "status why log steps export verify approve reject resolve remove cache".split()  # noqa: SIM905
    },
}
USAGE = {
    "why": "NODE",
    "log": "[NODE]",
    "export": "FILE",
    "approve": "NODE",
    "reject": "NODE",
    "resolve": "NODE done|retry",
    "remove": "NODE",
    "cache": "[clear|prune]",
}


def parse_command(line: str) -> tuple[str, list[str], dict[str, Any]]:
    """The command (`show` for a bare `%graph`), its words and its flags."""
    name, *rest = split(line) or [""]
    if not name:
        return "show", [], {}
    if name not in COMMANDS:
        hint = suggestion(name, COMMANDS) or f" The commands are {', '.join(COMMANDS)}."
        raise BadOption(f"There is no command `%graph {name}`.{hint}")
    words, flags = read_flags(rest, COMMANDS[name])
    if name != "run":
        slots = USAGE.get(name, "").split()
        fits = sum(not slot.startswith("[") for slot in slots) <= len(words) <= len(slots)
        choices = (slot.strip("[]").split("|") for slot in slots)
        if not fits or any(len(among) > 1 and w not in among for w, among in zip(words, choices, strict=False)):
            raise BadOption(f"Use it as `{' '.join(['%graph', name, *slots])}`.")
    return name, words, flags
