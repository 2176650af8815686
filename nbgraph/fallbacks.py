"""Going on after an error without losing sight of it."""

import logging
import os
import sys

logger = logging.getLogger("nbgraph")
IS_STRICT = os.environ.get("NBGRAPH_STRICT") == "1"
"""The tests set this."""


class HiddenFault(BaseException):
    """What a fallback would have hidden. It is no `Exception`, so that the next fallback does not hide it again."""


def is_logging() -> bool:
    """Only once the user has turned to this logger: `basicConfig` alone must not fill their cells with our lines."""
    return bool(logger.level or logger.handlers)


def fall_back(what: str, error: BaseException, *, is_ours: bool = True) -> None:
    """Call this wherever an error is caught and the work goes on. Unless the user's code is behind it, it is a bug."""
    if is_ours and IS_STRICT:
        raise HiddenFault(what) from error
    if is_logging():
        logger.log(logging.WARNING if is_ours else logging.DEBUG, "%s", what, exc_info=error)


def warn(text: str) -> None:
    print(f"nbgraph: {text}", file=sys.stderr)
