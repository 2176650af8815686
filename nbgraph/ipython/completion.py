"""Tab completion of options, `%graph` commands and node names."""

import re
from collections.abc import Callable, Iterable

from IPython.core import completer
from IPython.core.interactiveshell import InteractiveShell

from nbgraph.syntax.command import COMMANDS, USAGE
from nbgraph.syntax.line import COMMENT, FLAGS

MAGIC_LINE = re.compile(rf"\s*(%%node|{COMMENT}|%graph)\s(.*?)([^\s,=]*)")
NODE_FLAGS = ("--deps", "--after")
NODE_COMMANDS = ("run", *(name for name, usage in USAGE.items() if "NODE" in usage))
CHOICES = {"--on": ("main", "thread", "process", "dask"), "--on-error": ("stop", "continue", "skip")}


def candidates(magic: str, before: list[str], word: str, nodes: Iterable[str]) -> Iterable[str] | None:
    """What can follow the words `before`. None leaves it to IPython, as for a path or an expression."""
    if before and before[-1] in CHOICES:
        return CHOICES[before[-1]]
    if magic != "%graph":
        flag = next((earlier for earlier in reversed(before) if earlier.startswith("--")), None)
        if word.startswith("-") or flag is None:
            return FLAGS
        return (name for name in nodes if name not in before) if flag in NODE_FLAGS else None
    if not before:
        return COMMANDS
    command, *given = before
    if word.startswith("-"):
        return COMMANDS.get(command, ())
    if command == "cache":
        return ("clear", "prune")
    if command == "resolve" and given:
        return ("done", "retry")
    return (name for name in nodes if name not in given) if command in NODE_COMMANDS else None


def install(shell: InteractiveShell, node_names: Callable[[], Iterable[str]]) -> Callable[[], None]:
    """Returns the way to uninstall it."""
    if not hasattr(completer, "context_matcher"):
        return lambda: None  # It came with IPython 8.6.

    def complete(context: completer.CompletionContext) -> completer.SimpleMatcherResult:
        if line := MAGIC_LINE.fullmatch(context.text_until_cursor):
            magic, before, word = line.groups()
            found = candidates(magic, re.findall(r"[^\s,=]+", before), word, node_names())
            if found is not None:
                # IPython replaces only its own token, which starts after the last dash or dot.
                kept = len(word) - len(context.token)
                texts = [
                    (context.token + text[len(word) :]) if kept < 0 else text[kept:]
                    for text in found
                    if text.startswith(word)
                ]
                return {
                    "completions": [completer.SimpleCompletion(text, type="param") for text in texts],
                    "suppress": True,
                }
        return {"completions": []}

    matcher = completer.context_matcher(priority=100, identifier="nbgraph")(complete)
    shell.Completer.custom_matchers.append(matcher)
    return lambda: shell.Completer.custom_matchers.remove(matcher)
