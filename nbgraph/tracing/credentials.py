"""Recognising secrets: by the name that they go under, by their shape, and by the file that they come from.

A wrong guess keeps every result that holds the same text out of the cache. So a name that has other meanings, as
`token` has in a tokenizer, counts only with a value that looks generated.
"""

import os
import re
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from nbgraph.resources.secrets import secrets

MOST_AT_ONCE = 32
"""A value with more is a table of them. It is not stored, and following each would slow every node."""

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SURELY = re.compile(
    r"\w*passw(or)?d|passphrase|\w+_pwd|\w*secret|(\w+_)?(api|access|private|secret|license|account)_?key"
    r"|(\w+_)?(api|access|auth|bearer|bot|refresh|hf|github|gitlab|slack)_?token"
)
PERHAPS = re.compile(r"\w*token|(\w+_)?(pass|pw|pwd|auth|authorization|credentials?|creds|dsn|pat)")
OF_A_TOKENIZER = re.compile(r"(pad|eos|bos|sos|unk|sep|cls|mask|oov|start|end|stop|special)_token")
PUBLIC = {"user", "username", "name", "email", "host", "port", "url", "uri", "endpoint", "file", "path", "dir", "sock"}
PUBLIC |= {"type", "method", "mode", "provider", "backend", "scope", "pattern", "prompt", "col", "column", "field"}
"""As a name's last word, these say that it is about a secret, and is none."""

NO_SECRET = re.compile(r"(?i)true|false|none|null|string|object|category|pass(word)?|secret|(.)\2*|[<\[].*[>\]]")
TEMPLATE = re.compile(r"\{\w*[^{}]*\}|%\(\w+\)s|^\$[A-Z_]+$|^%s$")
GENERATED = re.compile(r"(?![/~.]|\w+://)(?=.*[\d_+=-])(?=.*[A-Za-z])(?=.*\d|.{16})[\w+/=.~:-]{12,}", re.ASCII)
RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16}")

CUES = ("pass", "pw", "secret", "token", "key", "auth", "cred", "dsn", "://")
ASSIGNED = re.compile(
    r"""(?<![\w-])([A-Za-z_][\w-]{1,63})["']?\]?(?: *: *str)? *[:=] *[bru]?"""
    r"""(?:"([^"\n\0\ufffd]{4,4096})"|'([^'\n\0\ufffd]{4,4096})'|([\w+/=.~-]{4,4096})(?![\w(\[]))""",
    re.ASCII,
)
IN_URL = re.compile(r"://[^/:@\s\0-\x1f\ufffd]{0,256}:([^/@\s\"'\0-\x1f\ufffd]{1,256})@")
ISSUED = re.compile(
    r"(?<![a-z-])(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|hf_|xox[abp]-|AIza)(?=[\w-]*\d)[\w-]{20,}", re.ASCII
)
ISSUERS = ("sk-", "k_live_", "gh", "glpat-", "hf_", "xox", "aiza")
"""Services start their keys with a mark of their own, so that leaks can be found."""
ANY_SIGN, SHORT = re.compile("|".join(CUES + ISSUERS)), 200
"""In short text, one search is quicker than one for each."""
DOTENV = re.compile(r"\.env(\.(?!example|sample|template)[\w.-]+)?|[\w.-]+\.env")
DOTENV_LINE = re.compile(r"""(?m)^[ \t]*(?:export +)?([\w.]+) *= *(?:"([^"]*)"|'([^']*)'|(.*?)(?: +#.*)?\s*$)""")


class Holds(Enum):
    NOTHING = "no secret"
    RANDOM = "one if the value has a long run of letters and digits"
    GENERATED = "one if the value is no word"
    SECRET = "one whatever the value"


@lru_cache(4096)
def _what_it_holds(name: str, is_variable_of_environment: bool) -> Holds:
    words = [word.lower() for word in WORD.findall(name)]
    if not words or words[-1] in PUBLIC or OF_A_TOKENIZER.fullmatch(whole := "_".join(words).removesuffix("_value")):
        return Holds.NOTHING
    if SURELY.fullmatch(whole) or (name.isupper() and whole.endswith("token")):
        return Holds.SECRET
    starts = ["_".join(words[:end]) for end in range(1, len(words) + 1)]
    if any(SURELY.fullmatch(start) or PERHAPS.fullmatch(start) for start in starts):
        return Holds.SECRET if is_variable_of_environment and whole != "pwd" else Holds.GENERATED
    return Holds.RANDOM if whole.endswith("key") else Holds.NOTHING


def _is_secret(holds: Holds, value: str) -> bool:
    if holds is Holds.NOTHING or len(value) < 4 or NO_SECRET.fullmatch(value):
        return False
    if holds is Holds.SECRET:
        return True
    return bool(GENERATED.fullmatch(value) and (holds is Holds.GENERATED or RANDOM.search(value)))


def in_variable(name: str, value: str | None, *, is_in_hand: bool) -> None:
    """An environment variable's."""
    if not value:
        return
    origin, holds = f"the environment variable {name}", _what_it_holds(name, True)
    if "@" in value and (found := IN_URL.search(value)):
        secrets.add(_of_url(found), origin, is_in_hand=is_in_hand)
    elif _is_secret(holds, value) or (holds is Holds.RANDOM and len(value) >= 8) or ISSUED.fullmatch(value):
        secrets.add(value, origin, is_in_hand=is_in_hand)


def _of_url(found: re.Match[str]) -> str:
    password = found[1]
    return password if _is_secret(Holds.SECRET, password) else f":{password}@"


def may_stand_in(text: str) -> bool:
    """Quick, and false only if there is no name or URL here that could mark a secret."""
    lowered = text.lower()
    return any(cue in lowered for cue in CUES)


def in_text(text: str) -> None:
    """In code, output or a string: `password="…"`, `"api_key": "…"`, a URL, or a key of a well-known shape."""
    lowered = text.lower()
    if len(text) < SHORT and not ANY_SIGN.search(lowered):
        return
    found: list[tuple[str, str]] = []
    if "@" in text and "://" in text:
        urls = (each for each in IN_URL.finditer(text) if not TEMPLATE.search(each[1]) and each[1].strip("*x"))
        found += [(_of_url(each), "the password in a URL") for each in urls]
    if any(map(lowered.__contains__, ISSUERS)):
        found += [(key, "an API key") for key in ISSUED.findall(text)]
    if ("=" in text or ":" in text) and any(map(lowered.__contains__, CUES)):
        for name, double, single, bare in ASSIGNED.findall(text):
            holds, value = _what_it_holds(name, False), double or single or bare
            # With no quotes it may be a variable's name, or the next word of a sentence.
            is_literal = not bare or (GENERATED.fullmatch(bare) and re.search(r"\d", bare))
            if is_literal and _is_secret(holds, value) and not TEMPLATE.search(value):
                found.append((value, f"`{name}`"))
    for secret, origin in found[:MOST_AT_ONCE]:
        secrets.add(secret, origin)


def in_items(items: Iterable[tuple[Any, Any]]) -> None:
    """Variables, a dict's items, or an object's attributes."""
    if not (texts := [(name, value) for name, value in items if type(value) is str and type(name) is str]):
        return
    bare = ((name, value.strip().removeprefix("Bearer ").removeprefix("Basic ")) for name, value in texts)
    found = ((name, value) for name, value in bare if _is_secret(_what_it_holds(name[:64], False), value))
    for name, value in islice(found, MOST_AT_ONCE):
        secrets.add(value, f"`{name}`")


def is_dotenv(path: str) -> bool:
    return ".env" in path and DOTENV.fullmatch(os.path.basename(path)) is not None and os.path.isfile(path)


def in_dotenv(path: str) -> None:
    try:
        text = Path(path).read_text("utf-8-sig", "replace")
    except OSError:
        return  # The cell that opens it is about to hear of that.
    for name, *spellings in DOTENV_LINE.findall(text):
        in_variable(name, value := "".join(spellings), is_in_hand=True)
        if _is_secret(Holds.RANDOM, value):
            secrets.add(value, f"{name} in {os.path.basename(path)}")
