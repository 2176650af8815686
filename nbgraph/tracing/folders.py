"""Whether a result is good in another folder, and what its paths are there."""

import os
import re
from collections.abc import Sequence
from glob import escape, has_magic

from nbgraph.resources.interpreter import SearchPath, WorkingDirectory
from nbgraph.resources.key import Key
from nbgraph.resources.world import World
from nbgraph.tracing import file_use
from nbgraph.tracing.resource_use import ResourceUse
from nbgraph.tracing.trace import Result, Trace
from nbgraph.values.digests import salted


def with_fixed_paths(result: Result, use: ResourceUse) -> Result:
    fixed = _fixed_paths(result, use, os.path.join(use.world[WorkingDirectory].default, ""))
    return result._replace(trace=result.trace._replace(fixed=fixed))


def _fixed_paths(result: Result, use: ResourceUse, folder: str) -> tuple[str, ...] | None:
    """None if the result may depend on where its folder is, or if there is no telling which paths would move."""
    seen, trace = use.seen, result.trace
    if "user" in seen.knows_folder or WorkingDirectory.key() in (*use.job.state, *trace.writes) or has_magic(folder):
        return None
    if _knows_its_file(use.world, trace) or (seen.knows_folder and _holds(result, folder.removesuffix(os.sep))):
        return None
    spelled = (os.path.expanduser(text) for text in use.job.references.paths)
    written_out = {path for text in spelled if os.path.isabs(text) and (path := file_use.absolute(text))}
    given = seen.absolute | written_out
    roots = tuple(os.path.join(os.path.dirname(path.partition("*")[0]) if "*" in path else path, "") for path in given)
    fixed = []
    for key in (key for key in (*trace.reads, *trace.writes) if key.kind.is_at_path):
        is_inside = os.path.join(key.name, "").startswith(folder)
        if not key.kind.is_on_disk:
            if not is_inside and SearchPath.key() in use.job.state:
                return None
            fixed += [] if is_inside else [key.name]
        elif key.name in given or (not is_inside and key.name.startswith(roots)):
            # A library that asks for the folder does so to spell a relative path in full.
            if is_inside != bool(seen.knows_folder) or (is_inside and key.name in written_out):
                return None
            fixed += [] if is_inside else [key.name]
        elif key.name.startswith(roots) and not seen.knows_folder:
            return None
    return tuple(fixed)


def fixed_in_all(traces: Sequence[Trace]) -> tuple[str, ...] | None:
    """For a result that consists of these."""
    fixed = {path for trace in traces for path in trace.fixed or ()}
    for trace in traces:
        paths = (key.name for key in (*trace.reads, *trace.writes) if key.kind.is_at_path)
        if trace.fixed is None or (fixed and fixed.intersection(paths).difference(trace.fixed)):
            return None
    return tuple(fixed)


def _knows_its_file(world: World, trace: Trace) -> bool:
    paths = {key.name for key in trace.reads}
    used = (local for local in list(world.modules.loaded.values()) if local.path in paths)
    return any("__file__" in references.reads for local in used for _, references in local.definitions)


def _holds(result: Result, text: str) -> bool:
    held = [result.trace.shown, *(saved.stream for saved in result.trace.writes.values())]
    held += [blob for version in result.versions.values() for blob in (version.memory or {}).values()]
    pattern = re.compile(re.escape(os.fsencode(text)))
    return any(pattern.search(data) for data in held if data and not isinstance(data, str))


def moved(trace: Trace, folder: str, world: World, salt: bytes) -> Trace | None:
    """A stored trace as if it had been made in this folder, unless it depends on its own."""
    if trace.fixed is None or escape(folder) != folder:
        return None
    fixed = set(trace.fixed)

    def shifted(path: str, old: str, new: str) -> str:
        return os.path.normpath(os.path.join(new, os.path.relpath(path, old)))

    def here(key: Key) -> Key:
        stays = not key.kind.is_at_path or key.name in fixed
        return key if stays else key.kind.key(shifted(key.name, trace.folder, folder))

    def digest_here(key: Key, was: str) -> str:
        if (new := here(key)) == key:
            return was
        there = world[key.kind].digest_as_if(new.name, lambda path: shifted(path, folder, trace.folder))
        return salted(world.digest(new), salt) if there and salted(there, salt) == was else was

    return trace._replace(
        reads={here(key): digest_here(key, was) for key, was in trace.reads.items()},
        writes={here(key): saved for key, saved in trace.writes.items()},
        folder=folder,
    )
