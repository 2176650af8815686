"""An IPython shell for a process that has no kernel, so that magics, `display` and figures work there too."""

import builtins
import sys
from typing import Any

from nbgraph.executors import capture
from nbgraph.resources import observation

INLINE_BACKEND = "module://matplotlib_inline.backend_inline"


def current_shell(needed: bool) -> Any:
    """None if there is none and none is needed: importing IPython takes a while."""
    module = sys.modules.get("IPython.core.interactiveshell")
    if module and module.InteractiveShell.initialized():
        return module.InteractiveShell.instance()
    if not needed:
        return None
    main = sys.modules["__main__"]
    with observation.diverted():
        shell = new_shell()
    sys.modules["__main__"] = main
    capture.intercept_late(shell)
    return shell


def new_shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell: Any = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.enable_gui = lambda gui=None: None
    shell.display_formatter.active_types = shell.display_formatter.format_types
    vars(builtins)["get_ipython"] = shell.get_ipython
    return shell
