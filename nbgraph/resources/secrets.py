"""Text that must never reach the disk: what `getpass` returned, and secret-looking environment variables."""

import base64
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

SECRET_NAME = re.compile(
    r"(?i)(^|_)(\w*TOKEN|\w*SECRET\w*|PASS|\w*PASSW\w+|PASSPHRASE|PWD(?<=_PWD)|CREDENTIALS?|(API|ACCESS|PRIVATE)_?KEY|AUTH|DSN|PAT)(_|$)"
)
PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")

_forms: set[bytes] = set()
_seen_forms: set[bytes] = set()
"""The forms of those that a cell has had in hand. Only these are looked for in large buffers."""


def add(text: str, *, seen: bool = True) -> None:
    if not text:
        return
    raw = text.encode("utf-8", "surrogateescape")
    forms = {raw, quote(raw, safe="").encode(), text.encode("utf-32-le", "surrogatepass")}
    # Base64 spells it in three ways, by where it starts; the ends mix with what is around it.
    shifted = (base64.b64encode(b"\0" * shift + raw)[4 if shift else 0 : -4] for shift in range(3))
    forms.update(form for form in shifted if len(form) >= 8)
    _forms.update(forms)
    _seen_forms.update(forms if seen else ())


def add_variable(name: str, value: str | None, *, seen: bool) -> None:
    if value and "@" in value and (password := PASSWORD_IN_URL.search(value)):
        add(password[1] if len(password[1]) >= 4 else value, seen=seen)
    elif value and len(value) >= 4 and value.lower() not in ("true", "false"):
        if SECRET_NAME.search(name) or (name.upper().endswith("KEY") and len(value) >= 8):
            add(value, seen=seen)


def known() -> bool:
    return bool(_forms)


def are_in_hand() -> bool:
    """Whether a cell has had any."""
    return bool(_seen_forms)


def are_in(data: Iterable[Any]) -> bool:
    """`bytes` are pickles and output, where text is. Any other buffer is the memory of an array."""
    for buffer in data:
        view = memoryview(buffer)
        forms = _forms if view.nbytes < 2**20 or isinstance(buffer, bytes) else _seen_forms
        overlap = max(map(len, forms), default=0)
        for start in range(0, view.nbytes if forms else 0, 2**20):
            chunk = bytes(view[start : start + 2**20 + overlap])
            if any(form in chunk for form in forms):
                return True
    return False
