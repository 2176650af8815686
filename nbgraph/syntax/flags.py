"""Splitting a magic's line into words, and reading flags from them."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from nbgraph.errors import BadOption, suggestion

SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
QUOTING, FLAG = re.compile(r"[\"'\\#]"), re.compile(r"--?[A-Za-z]")


@dataclass(frozen=True)
class Flag:
    takes: Literal["none", "one", "optional", "many"] = "none"
    read: Callable[[str], Any] = str
    alone: Any = True
    """The value of a flag that is given with no word after it."""
    commas: bool = True


def duration(word: str) -> float:
    if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+)([smhd]?)", word)):
        raise ValueError("a duration such as 90, 1.5s, 10m, 2h or 7d")
    return float(match[1]) * SECONDS[match[2]]


def whole(least: int) -> Callable[[str], int]:
    def read(word: str) -> int:
        if not word.isdecimal() or int(word) < least:
            raise ValueError(f"a whole number from {least} up")
        return int(word)

    return read


def one_of(*choices: str) -> Callable[[str], str]:
    def read(word: str) -> str:
        if word not in choices:
            raise ValueError(" or ".join(choices))
        return word

    return read


def split(line: str) -> list[str]:
    if not QUOTING.search(line):
        return line.split()
    # Only a `#` that starts a word begins a comment, as in a shell; shlex would also cut `a#b`.
    uncommented = re.sub(r"""("[^"]*"|'[^']*')|(?:^|\s)#.*""", lambda match: match[1] or "", line)
    # Outside quotes, a backslash is part of a Windows path unless it stands before a space or a quote.
    literal = re.sub(r"""("(?:\\.|[^"])*"|'[^']*'|\\[\s"'#])|\\""", lambda match: match[1] or r"\\", uncommented)
    try:
        return shlex.split(literal)
    except ValueError as error:
        raise BadOption(f"{error} in `{line.strip()}`.") from None


def read_flags(words: list[str], flags: Mapping[str, Flag]) -> tuple[list[str], dict[str, Any]]:
    """The words that belong to no flag, and each flag's value under its name as an identifier."""
    groups: list[tuple[str, list[str]]] = [("", [])]
    for word in words:
        if word[:1] == "-" and FLAG.match(word) and " " not in word.partition("=")[0]:
            name, equals, value = word.partition("=")
            if name[:2] in flags:
                name, equals, value = name[:2], name[2:] or equals, name[2:] or value
            groups.append((name, [value] if equals else []))
        else:
            groups[-1][1].append(word)
    loose = groups[0][1]
    values: dict[str, Any] = {}
    for name, given in groups[1:]:
        if name not in flags:
            raise BadOption(f"There is no option `{name}`.{suggestion(name, flags)}")
        flag, field = flags[name], name.lstrip("-").replace("-", "_")
        if flag.takes == "many" and flag.commas:
            given = [part for word in given for part in word.split(",") if part]
        if not given and flag.takes in ("one", "many"):
            raise BadOption(f"`{name}` needs a value.")
        count = {"none": 0, "many": len(given)}.get(flag.takes, 1)
        loose += given[count:]
        read = [_read(name, flag, word) for word in given[:count]]
        if flag.takes == "many":
            values[field] = tuple(dict.fromkeys([*values.get(field, ()), *read]))
        else:
            values[field] = read[0] if read else flag.alone
    return loose, values


def _read(name: str, flag: Flag, word: str) -> Any:
    try:
        return flag.read(word)
    except ValueError as wanted:
        raise BadOption(f"`{name}` takes {wanted}, not `{word}`.") from None
