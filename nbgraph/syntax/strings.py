"""Names and paths that hide in strings."""

import re

from nbgraph.library import libraries

EVALUATORS = frozenset({"eval", "exec", "timeit"})

WORD = re.compile(r"(?<![\w.])[^\W\d]\w*")
SQL = re.compile(r"(?is)\bselect\b.*\bfrom\b|^\s*(?:from|describe|summarize|pivot|unpivot|copy|insert)\s")
SQL_TABLE = re.compile(r"(?i)(?:\b(?:from|join|describe|summarize|(?:un)?pivot|copy)\s+|,\s*)\"?([^\W\d]\w*)")
MARKED = re.compile(r"(?<![\w.])@([^\W\d]\w*)")
QUOTED = re.compile(r"'([^'\n]+)'|\"([^\"\n]+)\"")
PATH = re.compile(r"[^\n\0<>|]*[^\n\0<>|\s/.]\.[A-Za-z]\w{0,9}")
SQL_DATE = re.compile(
    r"(?i)\b((now|today|getdate|curdate|get_current_time(stamp)?)\(\)|current_(date|time|timestamp)\b|sysdate\b)"
    r"|(date|time|julianday|unixepoch)\([^)]*'now'"
)
LONGEST = 20_000


def is_evaluator(called: str) -> bool:
    """Whether a call of this name looks up the names in a string among its caller's variables."""
    return called in EVALUATORS or called in libraries.words.evaluates or called in libraries.words.evaluates_marked


def words(text: str) -> list[str]:
    return WORD.findall(text)


def names_in(text: str) -> list[str]:
    """The variables that this would name as a query, a formula or SQL, if it looks like one."""
    if not 1 < len(text) < LONGEST:
        return []
    if "~" in text and not text.startswith(("~/", "~\\")):
        return words(text)
    names = MARKED.findall(text) if "@" in text else []
    return names + SQL_TABLE.findall(text) if SQL.search(text) else names


def quoted(text: str) -> list[str]:
    return [single or double for single, double in QUOTED.findall(text)]


def asks_the_date(text: str) -> bool:
    return 10 < len(text) < LONGEST and bool(SQL_DATE.search(text) and re.search(r"(?i)\bselect\s", text))


def paths_like(pieces: list[str]) -> list[str]:
    """A pattern, if these pieces of an f-string may make a file's name. `*` stands for each that is computed."""
    text = re.sub(r"\*+", "*", "".join(pieces))
    return [text] if "*" in text and len(text) < 1024 and PATH.fullmatch(text) and " " not in text else []


def paths_in(text: str) -> list[str]:
    """What may be a file's name: the whole string, or a quoted part of SQL."""
    if "." not in text or len(text) > LONGEST:
        return []
    candidates = quoted(text) if SQL.search(text) else [text]
    return [path for path in candidates if len(path) < 1024 and PATH.fullmatch(path)]
