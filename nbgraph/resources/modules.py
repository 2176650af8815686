"""Local modules: what each was loaded from, and forgetting those that have been edited."""

import ast
import contextlib
import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from nbgraph.reasons import Reason
from nbgraph.resources import files
from nbgraph.resources.installation import is_installed
from nbgraph.resources.key import Checked, Key, Past, Sight
from nbgraph.resources.understanding import is_understood
from nbgraph.syntax.actions import Actions
from nbgraph.syntax.parsing import parse
from nbgraph.syntax.references import References, references_of
from nbgraph.traversal import reach
from nbgraph.values.digests import ABSENT, digest_of
from nbgraph.values.encoding import Encoder, checksum


class Source(Checked):
    """A module's file, digested without its comments and layout."""

    prefix = "source"
    is_drawn = is_at_path = may_not_matter = True

    def __init__(self, world: Any) -> None:
        super().__init__(world)
        self._meanings: dict[str, str] = {}
        self._encodings: dict[str, str] = {}

    def digest(self, name: str) -> str:
        return self._remembered(name, self._meanings, lambda tree: digest_of(ast.dump(tree)))

    def lasting_digest(self, key: Key, scope: Sight, folder: str) -> str:
        return self._remembered(key.name, self._encodings, lambda tree: checksum(Encoder().text(tree)))

    def _remembered(self, path: str, by_contents: dict[str, str], digest: Callable[[ast.Module], str]) -> str:
        contents = self.world[files.File].digest(path)
        if contents != ABSENT and contents not in by_contents:
            tree = _parse(path)
            by_contents[contents] = digest(tree) if tree else contents
        return by_contents.get(contents, ABSENT)

    @classmethod
    def describe(cls, name: str) -> str:
        return files.shown(name)

    @classmethod
    def feeds_effect(cls, key: Key, past: Past, scope: Sight, folder: str) -> bool:
        return True


def _parse(path: str) -> ast.Module | None:
    try:
        return parse(Path(path).read_bytes(), path)
    except (OSError, SyntaxError, ValueError):
        return None


def local_path(module: object) -> str | None:
    scope = getattr(module, "__dict__", {}) if isinstance(module, ModuleType) else {}
    path = scope.get("__file__")
    if isinstance(path, str) and not is_installed(path) and scope.get("__name__") not in ("__main__", "__mp_main__"):
        return os.path.abspath(path)
    return None


class LocalModule:
    def __init__(self, module: ModuleType, path: str, reads: dict[Key, str]) -> None:
        self.module, self.path = module, path
        self.reads = reads
        """Its source, and all that it read as it was imported."""
        self.effects: dict[Key, Any] = {}
        """The global state that importing it set."""
        self.volatile: Reason | None = None
        self.imported: set[str] = set()
        self.undo: list[Callable[[], object]] = []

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
    def definitions(self) -> list[tuple[str, References]]:
        """Each function and method by name. What runs on import has none, and special methods their class's."""
        found: list[tuple[str, References]] = []

        def collect(code: CodeType, name: str) -> None:
            inner = [each for each in code.co_consts if isinstance(each, CodeType)]
            if code.co_flags & 1:  # CO_OPTIMIZED: a function, as opposed to a module or a class
                found.append((name, references_of(code)))
                return
            flat = tuple(None if isinstance(each, CodeType) else each for each in code.co_consts)
            found.append(("", references_of(code.replace(co_consts=flat))))
            for each in inner:
                collect(each, name if each.co_name.startswith(("__", "<")) else each.co_name)

        collect(compile(ast.Module(self._body, []), self.path, "exec", dont_inherit=True), "")
        return found

    @property
    def _body(self) -> list[ast.stmt]:
        return [s for s in self._tree.body if not (isinstance(s, ast.If) and "__main__" in ast.dump(s.test))]

    @cached_property
    def on_import(self) -> list[References]:
        return [references for name, references in self.definitions if not name]

    @cached_property
    def actions(self) -> dict[str, list[Actions]]:
        """Under the same names as `definitions`."""
        found = {"": [top := Actions(self._body)]}
        for definition in top.definitions:
            is_class = isinstance(definition, ast.ClassDef)
            for each in Actions(definition.body).definitions if is_class else [definition]:
                if not isinstance(each, ast.ClassDef):
                    name = definition.name if each.name.startswith("__") else each.name
                    found.setdefault(name, []).extend(Actions.of(each).with_definitions())
        return found


class LocalModules:
    def __init__(self, world: Any) -> None:
        self._world = world
        self.loaded: dict[str, LocalModule] = {}
        self.ever_loaded: set[str] = set()
        self._has_packages = False

    def note(self, name: str, module: ModuleType) -> LocalModule | None:
        if (path := local_path(module)) is None:
            return None
        self.loaded[name] = local = LocalModule(module, path, {Source.key(path): self._world[Source].digest(path)})
        self.ever_loaded.add(name)
        self._has_packages |= "." in name
        return local

    def behind(self, names: Iterable[str]) -> set[str]:
        """These modules with their packages and submodules, and all that the local ones among them import."""
        found = set(names)
        if not self.loaded:
            return found
        if self._has_packages:
            found.update([name for name in self.loaded if any(name.startswith(f"{each}.") for each in found)])
        pending = list(found)
        while pending:
            name = pending.pop()
            more = {name.rpartition(".")[0] or name, *(self.loaded[name].imports if name in self.loaded else ())}
            pending += more - found
            found |= more
        return found

    def is_local(self, package: str) -> bool:
        return any(name.partition(".")[0] == package for name in self.loaded)

    def sources_behind(self, names: Iterable[str]) -> list[str]:
        """A digest of each source and file that these modules were loaded from."""
        found = (self.loaded[name] for name in self.behind(names) & self.loaded.keys())
        return sorted(digest for local in found for digest in local.reads.values())

    def reached(
        self, names: Collection[str], mentions: Collection[str]
    ) -> Iterator[tuple[LocalModule, str, References]]:
        """What these modules run on import, and each of their functions that code with these mentions may reach."""
        modules = (self.loaded[name] for name in sorted(self.loaded.keys() & names))
        definitions = [(local, *each) for local in modules for each in local.definitions]
        said = {word.lstrip(".") for word in mentions} | {""}
        while reached := [each for each in definitions if each[1] in said]:
            yield from reached
            definitions = [each for each in definitions if each[1] not in said]
            said.update(word.lstrip(".") for *_, references in reached for word in references.mentions)

    def asks_the_date(self, names: Collection[str], mentions: Collection[str]) -> bool:
        is_local = not self.loaded.keys().isdisjoint(names)
        return is_local and any(references.asks_the_date for *_, references in self.reached(names, mentions))

    def _has_moved(self, name: str) -> bool:
        found = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
        spec = next(filter(None, found), None)
        return not (spec and spec.origin and os.path.abspath(spec.origin) == self.loaded[name].path)

    def _registered_in(self, name: str) -> Iterator[str]:
        """The modules whose objects of other libraries it used as it loaded. Those may hold its old classes."""
        local = self.loaded[name]
        said = {word.lstrip(".") for references in local.on_import for word in references.mentions}
        for other in self.behind(local.imports) & self.loaded.keys():
            scope = vars(self.loaded[other].module)
            if any(not is_understood(type(scope[word]).__module__) for word in said & scope.keys()):
                yield other

    def forget_edited(self, digest: Callable[[Key], str], imports: Collection[str], also: Collection[str]) -> set[str]:
        """Make the next import load these afresh, and all that import them.

        Among `imports`, that includes any that the search path does not now lead to, and all of the packages in `also`.
        """
        edited = {
            name for name, local in self.loaded.items() if any(digest(key) != was for key, was in local.reads.items())
        }
        edited.update(name for name in imports if name in self.loaded and "." not in name and self._has_moved(name))
        edited.update(name for name in self.loaded if name.partition(".")[0] in also)
        if edited:
            edited.update(reach(list(edited), self._registered_in))
            edited |= {name for name, local in self.loaded.items() if self.behind(local.imports) & edited}
            edited |= {name for name in self.loaded if any(name.startswith(f"{each}.") for each in edited)}
            importlib.invalidate_caches()
        for name in edited:
            local = self.loaded.pop(name)
            sys.modules.pop(name, None)
            while local.undo:
                local.undo.pop()()
            package, _, attribute = name.rpartition(".")
            if getattr(sys.modules.get(package), attribute, None) is local.module:
                delattr(sys.modules[package], attribute)
        return edited
