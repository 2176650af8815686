"""Following libraries that open files and connections outside Python, where no audit event is raised."""

import os
import re
from functools import partial
from types import ModuleType
from typing import Any

from nbgraph.library import PathTakers, libraries
from nbgraph.reasons import Why
from nbgraph.resources.key import Key
from nbgraph.resources.remote import RemoteObject, Tag
from nbgraph.syntax import strings
from nbgraph.tracing import file_use
from nbgraph.tracing.context import diverted
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.patches import Patches
from nbgraph.traversal import reach


def watch(patches: Patches, takers: PathTakers, module: ModuleType) -> None:
    spy = connects if takers.mode == "connect" else partial(_takes_path, takers.mode)
    for dotted in takers.names:
        holder, _, name = dotted.rpartition(".")
        owner = getattr(module, holder, None) if holder else module
        if name in getattr(owner, "__dict__", ()):
            patches.spy(owner, name, spy)
        elif not takers.are_optional:
            raise AttributeError(f"{takers.module} has no {dotted}")


def _paths(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], tuple[Any, ...]]:
    """The first argument that is a path or a list of them, and the arguments after it."""
    named = [value for name, value in kwargs.items() if re.search("path|file|source|where|dir$|^name|^f$", name)]
    for index, value in enumerate([*args[:2], *named]):
        paths = list(value) if isinstance(value, list | tuple) else [value]
        if paths and all(isinstance(path, str | os.PathLike) for path in paths):
            return paths, args[index + 1 :]
    return [], ()


def _takes_path(mode: str, seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    paths, rest = _paths(args, kwargs)
    if mode == "mode":
        given = kwargs.get("mode", rest[0] if rest and isinstance(rest[0], str) else None)
        mode = "u" if given is None else "r" if given in ("r", "rb") else "w" if given[0] in "wx" else "u"
    system = kwargs.get("filesystem")
    if any(each.takes_paths and each.takes_paths(seen, system, paths, mode) for each in libraries.behind(type(system))):
        return
    for path in paths:
        file_use.use(seen, path, mode)


def reads_remote(seen: Observation, key: Key, tag: Tag, path: str) -> None:
    if key not in seen.checked:
        with diverted():
            found = seen.world[RemoteObject].ask(tag, path)
        if found is None:
            return seen.reach_outside(Why.NETWORK)
        for each in reach([seen], lambda inner: filter(None, [inner.outer])):
            each.checked.setdefault(key, found)
    return None


def connects(seen: Observation, *_: Any) -> None:
    seen.reach_outside(Why.CONNECTION)


def watch_driver(patches: Patches, module: ModuleType) -> None:
    """Any module with a `connect` that follows the Python database API."""
    scope = getattr(module, "__dict__", {})
    if "apilevel" in scope and callable(scope.get("connect")):
        if not libraries.of(module.__name__).is_embedded_database:
            patches.spy(module, "connect", connects)


def runs_sql(seen: Observation, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """A spy for a call whose first string is SQL that may name variables and files."""
    given = [*args, *kwargs.values()]
    sql = next((value for value in given if isinstance(value, str)), "")
    seen.names.update(strings.SQL_TABLE.findall(sql))
    if strings.asks_the_date(sql):
        seen.cannot_be_checked(Why.DATE)
    lists = [each.values() if isinstance(each, dict) else each for each in given if type(each) in (list, tuple, dict)]
    parameters = [os.fspath(item) for items in lists for item in items if isinstance(item, str | os.PathLike)]
    for text in (*strings.quoted(sql), *parameters[:100]):
        if re.search(rf"(?i)\bto\s+'{re.escape(text)}'", sql):
            file_use.use(seen, text, "w")
        elif re.search(rf"(?i)\battach\s+(database\s+)?'{re.escape(text)}'", sql):
            file_use.use_database(seen, text)
        elif strings.PATH.fullmatch(text) or (re.search(r"\w/", text) and re.search(r"(?i)read_|glob", sql)):
            file_use.use(seen, text, "r")
