"""What a piece of code may touch when it runs, judged without running it."""

import dis
from collections.abc import Iterable
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from nbgraph.library import libraries
from nbgraph.syntax import strings

EVERYTHING = "*"
"""Among the mentions of code that can look up any global by a computed name."""

DATE_CALLS = frozenset({".now", ".utcnow", ".today", ".localtime", ".gmtime", ".asctime"}) | {
    f"time.{name}" for name in ("localtime", "gmtime", "ctime", "asctime", "strftime")
}


NO_NAMES: frozenset[str] = frozenset()


def names(found: Iterable[str]) -> frozenset[str]:
    """Most are empty, and can be one object."""
    return frozenset(found) or NO_NAMES


class References(NamedTuple):
    reads: frozenset[str] = frozenset()
    stores: frozenset[str] = frozenset()
    """Globals that a function assigns or deletes."""
    mentions: frozenset[str] = frozenset()
    """Every name, attribute (`.now`), attribute of a name (`time.ctime`) and word for the date (`'now'`)."""
    paths: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()

    @property
    def asks_the_date(self) -> bool:
        said = self.mentions
        if "'now'" in said and any(name in said or f".{name}" in said for name in libraries.words.parses_dates):
            return True
        if any(name.rpartition(".")[2] in said for name in self.imports & DATE_CALLS):
            return True
        return not said.isdisjoint(DATE_CALLS) or {".fromtimestamp", "time.time"} <= said


NO_REFERENCES = References()


def join(references: Iterable[References]) -> References:
    some = [each for each in references if each is not NO_REFERENCES]
    if len(some) < 2:
        return some[0] if some else NO_REFERENCES
    return References(*(frozenset().union(*field) for field in zip(*some, strict=True)))


def references_of_text(text: str) -> References:
    names, paths = strings.names_in(text), strings.paths_in(text)
    mentions = ["'now'"] if text in ("now", "today") else [".now"] if strings.asks_the_date(text) else []
    if not (names or paths or mentions):
        return NO_REFERENCES
    return References(frozenset(names), mentions=frozenset(mentions), paths=frozenset(paths))


@lru_cache(4096)
def references_of(code: CodeType) -> References:
    """The references of a function's code, with all that is nested in it."""
    reads, stores, mentions, imports, local = set(), set(), set(), set(), set()
    previous, pieces, patterns = None, [], []
    for step in dis.get_instructions(code):
        operation, name = step.opname, step.argval
        if operation in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS") and name not in local:
            reads.add(name)
        elif operation in ("STORE_GLOBAL", "DELETE_GLOBAL"):
            stores.add(name)
            reads.update([name] if operation == "DELETE_GLOBAL" else ())
        elif operation == "STORE_NAME" and name.startswith("__"):
            local.add(name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD"):
            mentions |= {f".{name}", f"{previous}.{name}"}
        elif operation.startswith("FORMAT_") or (operation == "LOAD_CONST" and isinstance(name, str)):
            pieces.append(name if operation == "LOAD_CONST" else "*")
        elif operation == "BUILD_STRING":
            patterns += strings.paths_like(pieces[-name:])
        elif operation == "BUILD_SET":
            mentions.add("set")
        elif operation == "IMPORT_NAME":
            imports.add(name)
        elif operation == "IMPORT_FROM":
            mentions.add(f".{name}")
        previous = name if isinstance(name, str) else None
    mentions |= reads
    if (
        reads & {"globals", "eval", "exec"}
        or not mentions.isdisjoint((".user_ns", ".__subclasses__"))
        or "__main__" in imports
        or {"sys.modules", "__name__"} <= mentions
    ):
        mentions.add(EVERYTHING)
    found = []
    evaluates = any(map(strings.is_evaluator, code.co_names))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found.append(references_of(constant))
        for text in constant if isinstance(constant, tuple) else (constant,):
            if isinstance(text, str):
                found.append(references_of_text(text))
                reads.update(strings.words(text) if evaluates else ())
    own = References(frozenset(reads), frozenset(stores), frozenset(mentions), frozenset(patterns), frozenset(imports))
    return join([own, *found])
