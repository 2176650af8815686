"""Which libraries are understood. What uses any other is run again, unless it is slow."""

import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from nbgraph.library import NO_LIBRARY, libraries
from nbgraph.resources.installation import is_installed
from nbgraph.resources.standard_library import UNDERSTOOD
from nbgraph.syntax.references import References

EVERY_NAME = re.compile(".*")
OWN = ("", "__main__", "nbgraph")


def package_of(module: str) -> str:
    return module.partition(".")[0]


@lru_cache(1024)
def _stated(package: str) -> re.Pattern[str] | None:
    if (library := libraries.of(package)) is not NO_LIBRARY:
        pattern = library.unfollowed if library.is_understood else None
    else:
        pattern = "" if package in OWN else UNDERSTOOD.get(package, UNDERSTOOD.get(package.removeprefix("_")))
    return EVERY_NAME if pattern is None else re.compile(pattern) if pattern else None


def unfollowed_in(package: str) -> re.Pattern[str] | None:
    """Its names that are not understood, if any. The user's own modules are judged by what they use."""
    if (found := _stated(package)) is not EVERY_NAME:
        return found
    if (spec := getattr(sys.modules.get(package), "__spec__", None)) is None:
        return None
    homes = [spec.origin] if spec.origin else list(spec.submodule_search_locations or ())
    return found if package in sys.stdlib_module_names or any(map(is_installed, homes)) else None


def is_understood(module: str) -> bool:
    """As a whole. Single names in it may not be."""
    return unfollowed_in(package_of(module)) is not EVERY_NAME


def is_followed(package: str, name: str) -> bool:
    return not ((pattern := unfollowed_in(package)) and pattern.fullmatch(name))


def first_unfollowed(modules: Iterable[str], references: References) -> str | None:
    """Of what code with these references may use in these modules: a package, or a name in one."""
    patterns = {}
    for module in modules:
        if found := unfollowed_in(package := module.partition(".")[0]):
            patterns[package] = found
    if not patterns:
        return None
    if whole := [package for package, pattern in patterns.items() if pattern is EVERY_NAME]:
        return min(whole, key=lambda package: (package in sys.stdlib_module_names, package[0] == "_", package))
    names = {said.rpartition(".")[2] for said in (*references.mentions, *references.imports) if "." in said}
    found_names = (
        f"{each.lstrip('_')}.{name}" for each in patterns for name in filter(patterns[each].fullmatch, names)
    )
    return min(found_names, default=None)
