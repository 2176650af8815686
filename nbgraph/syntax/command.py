"""The `%graph` line."""

import ast
import re
from typing import Any

from nbgraph.errors import BadOption, suggestion
from nbgraph.syntax.flags import Flag, read_flags, split, whole
from nbgraph.syntax.line import PLACE

USAGE = {
    "why": "NODE",
    "log": "[NODE]",
    "history": "NODE",
    "diff": "NODE [RUN] [RUN]",
    "pin": "NODE [RUN]",
    "unpin": "NODE [RUN]",
    "export": "FILE",
    "accept": "NODE",
    "approve": "NODE",
    "reject": "NODE",
    "resolve": "NODE done|retry",
    "remove": "NODE",
    "cache": "[clear|prune]",
}
COMMANDS: dict[str, dict[str, Flag]] = {
    "run": {
        "--force": Flag(),
        "--dry-run": Flag(),
        "-j": Flag("one", whole(1)),
        "--on": PLACE,
        "--keep-going": Flag(),
    },
    **{name: {} for name in ("status", "steps", "verify", "push", *USAGE)},
}

RUN = re.compile(r"-?[1-9][0-9]{0,8}")
SUPPLIES = re.compile(r"\s*resolve\s+(\S+)\s+done\s+([^#\s].*)")


def _keywords(text: str) -> dict[str, str]:
    """`a=1, b="x"`, as in a call: each name with its expression."""
    try:
        call = ast.parse(f"outputs({text}\n)", mode="eval").body
    except SyntaxError:
        call = ast.Constant(None)
    if not isinstance(call, ast.Call) or call.args or not all(each.arg for each in call.keywords):
        raise BadOption(f'Give outputs as in a Python call, such as `receipt="A-17", fee=2`, not `{text}`.')
    return {str(each.arg): ast.unparse(each.value) for each in call.keywords}


def parse_command(line: str) -> tuple[str, list[str], dict[str, Any]]:
    """The command (`show` for a bare `%graph`), its words and its flags."""
    if found := SUPPLIES.fullmatch(line):
        return "resolve", [found[1], "done"], {"outputs": _keywords(found[2])}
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
        fits &= all(RUN.fullmatch(word) for word, slot in zip(words, slots, strict=False) if slot == "[RUN]")
        if not fits or any(len(among) > 1 and w not in among for w, among in zip(words, choices, strict=False)):
            raise BadOption(f"Use it as `{' '.join(['%graph', name, *slots])}`.")
    return name, words, flags
