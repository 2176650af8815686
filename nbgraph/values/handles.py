"""Objects of the standard library that hold something besides data: files, locks, generators, paths."""

import ast
import gc
import io
import os
import re
import sys
from typing import Any

from nbgraph.syntax.references import References, references_of
from nbgraph.values import rebuild
from nbgraph.values.walk import Walk, handles

FACTS = ("name", "mode", "encoding", "filename")


def spent(obj: Any, stands_in: bool = False) -> Any:
    """With `stands_in`, the object may still have answers, and a node that uses it needs the real one."""
    facts: dict[str, Any] = {"_stands_in": True} if stands_in else {}
    for name in FACTS:
        try:
            if isinstance(fact := getattr(obj, name), str):
                facts[name] = fact
        except Exception:
            continue
    text = repr(obj) if isinstance(obj, io.IOBase) else f"<{type(obj).__name__}>"
    return rebuild.Spent, (text, facts)


@handles("_io._IOBase")
def reduce_file(file: Any, walk: Walk) -> Any:
    for name in ("stdout", "stderr", "stdin"):
        if file is getattr(sys, name):
            walk.named.add(id(file))
            return rebuild.module_attribute, ("sys", name)
    if file.closed:
        return spent(file)
    if isinstance(file, io.StringIO | io.BytesIO):
        return walk.standard(file)
    is_started_afresh = re.search("[wx]", str(getattr(file, "mode", ""))) and isinstance(getattr(file, "name", 0), str)
    walk.files += [file] if is_started_afresh else []
    return walk.give_up(file, outside=file.writable() and not is_started_afresh)


@handles("_csv.writer", "_csv.Writer")
def reduce_csv_writer(writer: Any, walk: Walk) -> Any:
    files = [getattr(part, "__self__", None) for part in gc.get_referents(writer)]
    if any(getattr(file, "closed", False) for file in files):
        return spent(writer)
    for file in filter(None, files):
        walk.reduce(file) if isinstance(file, io.IOBase) else walk.give_up(file, outside=True)
    return walk.give_up(writer)


@handles("builtins.generator")
def reduce_generator(generator: Any, walk: Walk) -> Any:
    if generator.gi_frame is None:
        return rebuild.exhausted, ()
    if generator.gi_frame.f_globals is walk.survey.namespace:
        walk.references.append(references_of(generator.gi_code))
    return walk.give_up(generator)


@handles("_thread.lock", "_thread.RLock")
def reduce_lock(lock: Any, walk: Walk) -> Any:
    if not repr(lock).startswith("<unlocked"):
        return walk.give_up(lock)
    return rebuild.lock, (type(lock).__name__ == "RLock",)


@handles("weakref.finalize", "tempfile.TemporaryDirectory", "tempfile._TemporaryFileWrapper", "mmap.mmap")
def reduce_finalized(obj: Any, walk: Walk) -> Any:
    return walk.give_up(obj)


@handles("weakref.WeakKeyDictionary", "weakref.WeakValueDictionary")
def reduce_weak_mapping(mapping: Any, walk: Walk) -> Any:
    return type(mapping), (), None, None, iter(mapping.items())


@handles("http.CookieJar", "http.CookiePolicy")
def reduce_cookies(obj: Any, walk: Walk) -> Any:
    """Each request notes the time in them."""
    maker, arguments, state, *_ = walk.standard(obj)
    return maker, arguments, {name: value for name, value in state.items() if name != "_now"}


@handles("re.Match")
def reduce_match(found: Any, walk: Walk) -> Any:
    """What is left of a parsing loop must not keep its node from being restored."""
    for method, start in (("search", found.pos), ("fullmatch", found.pos), ("match", found.start())):
        arguments = found.re, method, found.string, start, found.endpos
        if (again := rebuild.match(*arguments)) and again.regs == found.regs:
            return rebuild.match, arguments
    return walk.give_up(found)


@handles("pathlib.PurePath")
def reduce_path(path: Any, walk: Walk) -> Any:
    if path.suffix and len(walk.references) < 1000:
        walk.references.append(References(paths=frozenset({os.fspath(path)})))
    return walk.standard(path)


@handles("builtins.sentinel")
def reduce_sentinel(mark: Any, walk: Walk) -> Any:
    """`pickle` would look one of the notebook's up by its name."""
    if mark.__module__ != "__main__":
        walk.modules.add(mark.__module__)
        return NotImplemented
    return rebuild.sentinel, (type(mark), mark.__name__, repr(mark))


@handles("itertools.count")
def reduce_count(counter: Any, walk: Walk) -> Any:
    """It does not pickle from Python 3.14, and each plot with categories holds one."""
    try:
        return type(counter), ast.literal_eval(repr(counter).partition("(")[2][:-1] + ",")
    except (ValueError, SyntaxError):
        return walk.give_up(counter)
