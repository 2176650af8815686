"""The secrets that this process knows of, and finding them in what is about to be stored."""

import base64
import json
import os
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import quote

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


_known: dict[str, Secret] = {}
in_hand: dict[str, Secret] = {}
"""Those that a cell has had. The others only stand in the environment."""


def add(text: str, origin: str, *, is_in_hand: bool = True) -> None:
    if not text or text in in_hand:
        return
    secret = _known.get(text) or Secret(text, origin, _forms_of(text))
    if is_in_hand:
        in_hand[text] = secret
    if is_in_hand or secret.is_distinctive:
        _known[text] = secret


def _forms_of(text: str) -> tuple[bytes, ...]:
    raw = text.encode("utf-8", "surrogatepass")
    escaped = (quote(raw, safe=""), json.dumps(text)[1:-1], repr(text)[1:-1])
    forms = [raw, *(each.encode() for each in escaped), text.encode("utf-32-le", "surrogatepass")]
    # Base64 spells it in three ways, by where it starts; the ends mix with what is around it.
    shifted = (base64.b64encode(b"\0" * shift + raw)[4 if shift else 0 : -4] for shift in range(3))
    return tuple(dict.fromkeys([*forms, *(form for form in shifted if len(form) >= 8)]))


def known() -> bool:
    return bool(_known)


def find(data: Iterable[Any], folder: str = "", among: Iterable[Secret] | None = None) -> Secret | None:
    """One that stands in these buffers, other than as part of the folder's path.

    `bytes` are pickles and output, where text is. Any other buffer is the memory of an array.
    """
    wanted = list(_known.values() if among is None else among)
    for buffer in data if wanted else ():
        view = memoryview(buffer)
        is_bulk = view.nbytes >= CHUNK and not isinstance(buffer, bytes)
        if secrets := [each for each in wanted if each.text in in_hand] if is_bulk else wanted:
            if found := _find_in(view, secrets, folder):
                return found
    return None


def _find_in(view: memoryview, secrets: list[Secret], folder: str) -> Secret | None:
    overlap = max(len(form) for secret in secrets for form in secret.forms) if view.nbytes > CHUNK else 0
    for start in range(0, view.nbytes, CHUNK):
        chunk = bytes(view[start : start + CHUNK + overlap])
        for secret in secrets:
            text = chunk.replace(os.fsencode(folder), b"") if secret.text in folder else chunk
            if any(form in text for form in secret.forms):
                return secret
    return None


def blanked(text: str) -> str:
    """Text or JSON, without the secrets in it."""
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, BLANK).replace(json.dumps(secret)[1:-1], BLANK)
    return text
