"""An IPython shell for a process that has no kernel, so that magics, `display` and figures work there too."""

import builtins
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nbgraph.library import libraries
from nbgraph.tracing import output
from nbgraph.tracing.context import diverted
from nbgraph.tracing.tracer import tracer


def current_shell(needed: bool) -> Any:
    """None if there is none and none is needed: importing IPython takes a while."""
    module = sys.modules.get("IPython.core.interactiveshell")
    if module and module.InteractiveShell.initialized():
        return module.InteractiveShell.instance()
    if not needed:
        return None
    main = sys.modules["__main__"]
    with diverted():
        shell = new_shell()
    sys.modules["__main__"] = main
    output.intercept_late(shell)
    return shell


def environment_of_a_kernel() -> dict[str, str]:
    return {name: value for library in libraries.all for name, value in library.environment_without_kernel.items()}


def act_as_a_kernel() -> None:
    """Output that is made here is shown in notebooks."""
    for library in libraries.all:
        if library.without_kernel:
            tracer.when_imported(library.name, library.without_kernel)


def new_shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    class Shell(InteractiveShell):
        def enable_gui(self, gui: Any = None) -> None:
            """There is no window to keep alive."""

        def init_virtualenv(self) -> None:
            """As in a kernel, an environment that happens to be activated does not count."""

    shell: Any = Shell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.display_formatter.active_types = shell.display_formatter.format_types
    vars(builtins)["get_ipython"] = shell.get_ipython
    return shell


@contextmanager
def as_user_namespace(shell: Any, values: dict[str, Any]) -> Iterator[None]:
    """Magics act on the shell's namespace, so another notebook's must be that for the time being."""

    class Module:
        pass

    module, was = Module(), (shell.user_module, shell.user_ns)
    module.__dict__ = values
    shell.user_module, shell.user_ns = module, values
    try:
        yield
    finally:
        shell.user_module, shell.user_ns = was
