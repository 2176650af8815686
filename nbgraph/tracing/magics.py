"""What a cell's magics do that no hook sees."""

from nbgraph.library import libraries
from nbgraph.reasons import Reason, Why
from nbgraph.syntax.code import Code

UNDERSTOOD = {"time", "timeit", "prun", "capture", "run", "writefile", "cd", "env", "pwd", "who", "whos"}
UNDERSTOOD |= {"html", "HTML", "markdown", "latex", "svg", "SVG", "javascript", "js"}
OF_THE_SHELL = {"!", "sx", "system", "bash", "sh", "script", "pip", "conda", "uv", "ls", "cat", "rm", "cp", "mv"}
FORMATTING = ("config", "precision", "pprint")
"""IPython's own."""


def uses_shell(code: Code) -> bool:
    return any(name in OF_THE_SHELL for name, _ in code.magics)


def sets_formats(code: Code) -> bool:
    formatting = (line for name, line in code.magics if name in (*FORMATTING, *libraries.words.magics))
    return any("NBGraph" not in line and line.strip() != "inline" for line in formatting)


def why_once(code: Code) -> Reason | None:
    """Why it has to run in each kernel."""
    others = (name for name, _ in code.magics if name not in UNDERSTOOD and name not in OF_THE_SHELL)
    return next((Reason(Why.MAGIC, name) for name in others), None)
