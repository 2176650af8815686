"""Local modules: what each was loaded from, and forgetting those that have been edited."""

import ast
import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from nbgraph.resources import file_use, files
from nbgraph.resources.observation import current
from nbgraph.resources.patches import Patches
from nbgraph.resources.places import is_installed
from nbgraph.syntax.clues import Clues, clues_of
from nbgraph.values.digests import ABSENT, digest_of


class Sources:
    """A module's file, digested without its comments and layout."""

    def __init__(self) -> None:
        self._meanings: dict[str, str] = {}

    def digest(self, name: str) -> str:
        contents = files.contents.digest(name)
        if contents != ABSENT and contents not in self._meanings:
            tree = _parse(name)
            self._meanings[contents] = digest_of(ast.dump(tree)) if tree else contents
        return self._meanings.get(contents, ABSENT)

    def describe(self, name: str) -> str:
        return files.shown(name)


def _parse(path: str) -> ast.Module | None:
    try:
        return ast.parse(Path(path).read_bytes())
    except (OSError, SyntaxError, ValueError):
        return None


def local_path(module: object) -> str | None:
    scope = getattr(module, "__dict__", {}) if isinstance(module, ModuleType) else {}
    path = scope.get("__file__")
    if isinstance(path, str) and not is_installed(path) and scope.get("__name__") not in ("__main__", "__mp_main__"):
        return os.path.abspath(path)
    return None


class LocalModule:
    def __init__(self, module: ModuleType, path: str, reads: dict[str, str]) -> None:
        self.module, self.path = module, path
        self.reads = reads
        """Its source, and all that it read as it was imported."""
        self.effects: dict[str, Any] = {}
        """The global state that importing it set."""
        self.volatile = ""
        self.imported: set[str] = set()

    @cached_property
    def _tree(self) -> ast.Module:
        return _parse(self.path) or ast.Module([], [])

    @cached_property
    def imports(self) -> set[str]:
        names = set(self.imported)
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                with contextlib.suppress(ImportError):
                    base = importlib.util.resolve_name("." * node.level + (node.module or ""), self.module.__package__)
                    names.update([base, *(f"{base}.{alias.name}" for alias in node.names)])
        return names

    @cached_property
    def definitions(self) -> list[tuple[str, Clues]]:
        """Each function and method by name. What runs on import has none, and special methods their class's."""
        found: list[tuple[str, Clues]] = []

        def collect(code: CodeType, name: str) -> None:
            inner = [each for each in code.co_consts if isinstance(each, CodeType)]
            if code.co_flags & 1:  # CO_OPTIMIZED: a function, as opposed to a module or a class
                found.append((name, clues_of(code)))
                return
            flat = tuple(None if isinstance(each, CodeType) else each for each in code.co_consts)
            found.append(("", clues_of(code.replace(co_consts=flat))))
            for each in inner:
                collect(each, name if each.co_name.startswith(("__", "<")) else each.co_name)

        body = [s for s in self._tree.body if not (isinstance(s, ast.If) and "__main__" in ast.dump(s.test))]
        collect(compile(ast.Module(body, []), self.path, "exec", dont_inherit=True), "")
        return found


class LocalModules:
    def __init__(self) -> None:
        self.loaded: dict[str, LocalModule] = {}
        self.sources = Sources()

    def note(self, name: str, module: ModuleType) -> LocalModule | None:
        if (path := local_path(module)) is None:
            return None
        self.loaded[name] = local = LocalModule(module, path, {f"source:{path}": self.sources.digest(path)})
        return local

    def behind(self, names: Iterable[str]) -> set[str]:
        """These modules with their packages and submodules, and all that the local ones among them import."""
        found = set(names)
        if not self.loaded:
            return found
        found.update([name for name in self.loaded if any(name.startswith(f"{each}.") for each in found)])
        pending = list(found)
        while pending:
            name = pending.pop()
            more = {name.rpartition(".")[0] or name, *(self.loaded[name].imports if name in self.loaded else ())}
            pending += more - found
            found |= more
        return found

    def asks_the_date(self, names: Collection[str], mentions: Collection[str]) -> bool:
        """Whether code with these mentions may reach a function of these modules that does."""
        definitions = [each for name in names if name in self.loaded for each in self.loaded[name].definitions]
        said = {word.lstrip(".") for word in mentions} | {""}
        while reached := [each for each in definitions if each[0] in said]:
            if any(clues.asks_the_date for _, clues in reached):
                return True
            definitions = [each for each in definitions if each[0] not in said]
            said.update(word.lstrip(".") for _, clues in reached for word in clues.mentions)
        return False

    def _has_moved(self, name: str) -> bool:
        found = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
        spec = next(filter(None, found), None)
        return not (spec and spec.origin and os.path.abspath(spec.origin) == self.loaded[name].path)

    def forget_edited(self, digest: Callable[[str], str], imports: Collection[str], also: Collection[str]) -> set[str]:
        """Make the next import load these afresh, and all that import them.

        Among `imports`, that includes any that the search path does not now lead to, and all of the packages in `also`.
        """
        edited = {
            name for name, local in self.loaded.items() if any(digest(key) != was for key, was in local.reads.items())
        }
        edited.update(name for name in imports if name in self.loaded and "." not in name and self._has_moved(name))
        edited.update(name for name in self.loaded if name.partition(".")[0] in also)
        if edited:
            edited |= {name for name, local in self.loaded.items() if self.behind(local.imports) & edited}
            edited |= {name for name in self.loaded if any(name.startswith(f"{each}.") for each in edited)}
            importlib.invalidate_caches()
        for name in edited:
            local = self.loaded.pop(name)
            sys.modules.pop(name, None)
            package, _, attribute = name.rpartition(".")
            if getattr(sys.modules.get(package), attribute, None) is local.module:
                delattr(sys.modules[package], attribute)
        return edited


def refuse_old_bytecode(patches: Patches) -> None:
    """Python trusts a `.pyc` after an edit that keeps the size and falls in the same second."""
    original = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, name: str) -> Any:
        path = str(loader.path)
        if not is_installed(path):
            if (seen := current()) and name not in sys.modules:
                file_use.use(seen, path, "r")  # It is being run from its file, not imported.
            cached = importlib.util.cache_from_source(path)
            source, bytecode = files.stamp_of(path), files.stamp_of(cached)
            if source and bytecode and not files.is_settled(source, bytecode[2]):
                return loader.source_to_code(loader.get_data(path), path)
        return original(loader, name)

    patches.wrap(SourceFileLoader, "get_code", get_code)
