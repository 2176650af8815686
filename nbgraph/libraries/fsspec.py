"""fsspec: an object that is read from a remote store is followed by its tag. All else there counts as the network."""

import importlib
import json
import re
from functools import partial
from glob import has_magic
from typing import Any
from weakref import WeakValueDictionary

from nbgraph.library import Library
from nbgraph.process import process
from nbgraph.reasons import Why
from nbgraph.resources.files import FOLDER
from nbgraph.resources.remote import RemoteObject, Tag
from nbgraph.tracing import readers
from nbgraph.tracing.context import current
from nbgraph.tracing.patches import Patches
from nbgraph.values.digests import ABSENT

ABOUT_ONE = {"_info", "_exists", "_isfile", "_isdir", "_size", "_cat", "_cat_file"}
GO_ON_WITH_ONE = re.compile(r"\w*fetch\w*|_?set_session|_connect|close_session|_close")
TAGS = ("ETag", "etag", "VersionId", "generation", "md5Hash", "blob_id")
NAMES_THE_SERVER = re.compile("endpoint|host|account_name|project")


class FileSystems(WeakValueDictionary[int, Any]):
    """Those that have been made in this process. They have the credentials, which are never stored."""


file_systems = process.one(FileSystems)


def _server(options: dict[str, Any]) -> list[str]:
    inner = (found for each in options.values() if isinstance(each, dict) for found in _server(each))
    return sorted([*(str(each) for name, each in options.items() if NAMES_THE_SERVER.search(name)), *inner])


def _store_of(system: Any) -> str:
    cls, options = type(system), system.storage_options
    return json.dumps([cls.__module__, cls.__name__, bool(options or system.storage_args), _server(options)])


def _tag(system: Any, path: str) -> str | None:
    system.invalidate_cache(path)
    try:
        details = system.info(path)
    except FileNotFoundError:
        return ABSENT
    return FOLDER if details["type"] == "directory" else next((str(details[n]) for n in TAGS if details.get(n)), None)


def _find_store(store: str) -> Tag | None:
    module, name, has_options, _ = json.loads(store)
    made = (each for each in list(file_systems.values()) if hasattr(each, "storage_options"))
    if system := next((each for each in made if _store_of(each) == store), None):
        return partial(_tag, system)
    return None if has_options else lambda path: _tag(getattr(importlib.import_module(module), name)(), path)


library = Library("fsspec", find_store=_find_store, takes_paths=lambda seen, system, *_: system.async_impl)


@library.on_import("fsspec.asyn")
def watch(asyn: Any, patches: Patches) -> None:
    """Each request to a remote store goes through `sync`, to a thread that keeps its connections open."""
    original = asyn.sync

    def sync(loop: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        if (seen := current()) is None:
            return original(loop, request, *args, **kwargs)
        name, system = getattr(request, "__name__", ""), getattr(request, "__self__", None)
        is_one = (
            args
            and isinstance(args[0], str)
            and not (name == "_cat" and (has_magic(args[0]) or kwargs.get("recursive")))
        )
        if name in ABOUT_ONE and is_one and system is not None:
            file_systems[id(system)] = system
            key = RemoteObject.at(library.name, _store_of(system), str(args[0]))
            readers.reads_remote(seen, key, partial(_tag, system), str(args[0]))
        elif not (GO_ON_WITH_ONE.fullmatch(name) or args[:1] in (("get_object",), ("head_object",))):
            seen.reach_outside(Why.NETWORK)
        seen.world[RemoteObject].requests += 1
        try:
            return original(loop, request, *args, **kwargs)
        finally:
            seen.world[RemoteObject].requests -= 1

    patches.wrap(asyn, "sync", sync)
    patches.spy(asyn.AsyncFileSystem, "__init__", lambda seen, args, _: file_systems.update({id(args[0]): args[0]}))
