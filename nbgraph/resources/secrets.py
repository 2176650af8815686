"""The secrets that this process knows of, and finding them in what is about to be stored."""

import base64
import json
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import quote

from nbgraph.process import process

CHUNK = 2**20
BLANK = "•••"


class Secret(NamedTuple):
    text: str
    origin: str
    """Where it was found, as in `the environment variable API_TOKEN`."""
    forms: tuple[bytes, ...]

    @property
    def is_distinctive(self) -> bool:
        """Whether it is unlikely to stand in anything by chance, as `postgres` would."""
        return len(self.text) >= 12 or (len(self.text) >= 8 and not (self.text.isalpha() or self.text.isdigit()))


class Secrets:
    def __init__(self) -> None:
        self.known: dict[str, Secret] = {}
        self.in_hand: dict[str, Secret] = {}
        """Those that a cell has had. The others only stand in the environment."""

    def add(self, text: str, origin: str, *, is_in_hand: bool = True) -> None:
        if not text or text in self.in_hand:
            return
        secret = self.known.get(text) or Secret(text, origin, _forms_of(text))
        if is_in_hand:
            self.in_hand[text] = secret
        if is_in_hand or secret.is_distinctive:
            self.known[text] = secret

    def find(self, data: Iterable[Any], folder: str = "", among: Iterable[Secret] | None = None) -> Secret | None:
        """One that stands in these buffers, other than as part of the folder's path.

        `bytes` are pickles and output, where text is. Any other buffer is the memory of an array.
        """
        wanted = list(self.known.values() if among is None else among)
        for buffer in data if wanted else ():
            view = memoryview(buffer)
            is_bulk = view.nbytes >= CHUNK and not isinstance(buffer, bytes)
            sought = [each for each in wanted if each.text in self.in_hand] if is_bulk else wanted
            if sought and (found := _find_in(view, sought, folder)):
                return found
        return None

    def blanked(self, text: str, folder: str = "") -> str:
        """Text or JSON, without the secrets in it. In JSON, also without a folder's path."""
        if folder := json.dumps(folder.removesuffix(os.sep))[1:-1]:
            text = re.sub(re.escape(folder) + r'(?=[/\\"])', "<folder>", text)
        for secret in sorted(self.known, key=len, reverse=True):
            text = text.replace(secret, BLANK).replace(json.dumps(secret)[1:-1], BLANK)
        return text


secrets = process.one(Secrets)


def _forms_of(text: str) -> tuple[bytes, ...]:
    raw = text.encode("utf-8", "surrogatepass")
    escaped = (quote(raw, safe=""), json.dumps(text)[1:-1], repr(text)[1:-1])
    forms = [raw, *(each.encode() for each in escaped), text.encode("utf-32-le", "surrogatepass")]
    # Base64 spells it in three ways, by where it starts; the ends mix with what is around it.
    shifted = (base64.b64encode(b"\0" * shift + raw)[4 if shift else 0 : -4] for shift in range(3))
    return tuple(dict.fromkeys([*forms, *(form for form in shifted if len(form) >= 8)]))


def _find_in(view: memoryview, secrets: list[Secret], folder: str) -> Secret | None:
    overlap = max(len(form) for secret in secrets for form in secret.forms) if view.nbytes > CHUNK else 0
    for start in range(0, view.nbytes, CHUNK):
        chunk = bytes(view[start : start + CHUNK + overlap])
        for secret in secrets:
            text = chunk.replace(os.fsencode(folder), b"") if secret.text in folder else chunk
            if any(form in text for form in secret.forms):
                return secret
    return None
