"""Reading a notebook from disk."""

import warnings
from pathlib import Path
from typing import Any

from nbgraph.errors import BadNotebook


def read_notebook(path: Path) -> Any:
    """An .ipynb of any version, or a script in percent format, as nbformat 4."""
    import nbformat

    try:
        text = path.read_text("utf-8-sig")
        with warnings.catch_warnings(action="ignore"):
            if path.suffix.lower() == ".py":
                import jupytext

                notebook = jupytext.reads(text, "py:percent")
            else:
                # Not `nbformat.reads`, which logs every fault of form that Jupyter itself puts up with.
                notebook = nbformat.convert(nbformat.reader.reads(text), 4)
        for cell in notebook.cells:
            cell.source = cell.source.replace("\r\n", "\n")
        names = (
            notebook.metadata.get("kernelspec", {}).get("language"),
            notebook.metadata.get("language_info", {}).get("name"),
        )
    except OSError as error:
        raise BadNotebook(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise BadNotebook(f"{path} is not a notebook: it is not UTF-8 text.") from None
    except Exception as error:
        cause = str(error).partition("\n")[0][:100]
        raise BadNotebook(f"{path} is not a notebook ({cause}).") from None
    if not (language := next(filter(None, names), "python")).lower().startswith(("python", "ipython")):
        raise BadNotebook(f"{path} is a notebook for {language}, and nbgraph runs only Python.")
    return notebook
