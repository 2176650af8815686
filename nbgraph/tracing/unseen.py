"""What a cell does for an effect that no resource shows, such as setting a log level or loading an extension."""

import re
import types
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key, Versioned
from nbgraph.resources.setups import IPYTHON
from nbgraph.syntax.code import Code
from nbgraph.values.passes import can_change
from nbgraph.values.walk import constant_name

CONFIGURES = re.compile(
    r"set(?!diff|xor)|capture[A-Z]|\w+_limit$|add[_A-Z]|register|enable|disable|basicConfig|(dict|file)Config|config|init(_|$)|use(_|$)"
    r"|output_notebook|extension$|install|patch|apply$"
)
FULLY_SEEN = ("warnings", "time", "gc", "builtins", "IPython", "os")
"""Packages whose bare calls leave nothing behind that is not a resource of its own."""
HARMLESS_MAGICS = {"time", "timeit", "prun", "capture", "run", "writefile", "cd", "env", "pwd", "who", "whos"}
HARMLESS_MAGICS |= {"html", "HTML", "markdown", "latex", "svg", "SVG", "javascript", "js"}
SHELL_MAGICS = {"!", "sx", "system", "bash", "sh", "script", "pip", "conda", "uv", "ls", "cat", "rm", "cp", "mv"}
FORMATTING_MAGICS = ("config", "precision", "pprint")
"""IPython's own."""


@dataclass
class Unseen:
    configured: set[str] = field(default_factory=set)
    """Packages whose users below depend on this cell."""
    once: Reason | None = None
    uses_shell: bool = False


def find_unseen(
    code: Code, namespace: Mapping[str, Any], touched: Collection[Key], local: Collection[str], did_something: bool
) -> Unseen:
    """`touched` holds the keys of the resources that it was seen to write, and `local` the local modules."""
    found, shape = Unseen(), code.shape

    def is_explained(package: str) -> bool:
        state = [key.kind for key in touched if issubclass(key.kind, Versioned)]
        if package in local:
            return any(kind.explains_local_calls for kind in state)
        owner = libraries.of(package).sets_state_of or package
        return any(kind.module == owner and kind.explains_its_module for kind in state)

    for root, called, handed in shape.direct_calls:
        if any(_is_data(namespace.get(name or "")) for name in handed):
            continue
        package = _package_of(namespace.get(root))
        if package and package not in FULLY_SEEN and not libraries.of(package).is_fully_seen:
            if not is_explained(package) and (_configures(called) or not did_something):
                found.configured.add(package)
    for root, called in shape.decorators:
        if _configures(called) and (package := _package_of(namespace.get(root))):
            found.configured.add(package)
    for root in shape.assigns_into:
        if (package := _package_of(namespace.get(root))) and not is_explained(package):
            found.configured.add(package)
    for name, line in code.magics:
        found.uses_shell |= name in SHELL_MAGICS
        if name not in HARMLESS_MAGICS and name not in SHELL_MAGICS:
            found.once = Reason(Why.MAGIC, name)
        if name in (*FORMATTING_MAGICS, *libraries.words.magics) and "NBGraph" not in line and line.strip() != "inline":
            found.configured.add(IPYTHON)
    if code.imports and (shape.only_imports or "__future__" in code.imports):
        found.once = Reason(Why.ONLY_IMPORTS)
    return found


def _configures(called: str) -> bool:
    return bool(CONFIGURES.match(called)) or called in libraries.words.configures


def _is_data(value: Any) -> bool:
    """A call that is handed a table, a model or a graph is about that, and not about its library."""
    home = str(type(value).__module__)
    is_setting = "." not in home and libraries.of(home).is_a_setting is not None
    is_plain = home == "builtins" or is_setting or isinstance(value, type | types.FunctionType)
    return not is_plain and can_change(type(value))


def _package_of(value: Any) -> str | None:
    """The package of a module, a logger, or a library's own function, class or object."""
    if isinstance(value, types.ModuleType):
        home = getattr(value, "__name__", None)
    elif setters := [each for each in libraries.having("is_a_setting") if each.is_a_setting(value)]:
        home = setters[0].name
    elif isinstance(value, type | types.FunctionType):
        home = value.__module__
    else:
        home = type(value).__module__ if constant_name(value) else None
    return home.partition(".")[0] if isinstance(home, str) and home != "__main__" else None
