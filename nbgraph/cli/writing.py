"""Writing a notebook: with a run's outputs, and all at once or not at all."""

import os
import warnings
from pathlib import Path
from typing import Any

import nbformat

from nbgraph.errors import BadOption
from nbgraph.session import Batch
from nbgraph.views import outputs


def check_destination(destination: Path, source: Path | None = None) -> Path:
    """Before any work is done. Gives the path as it will still be once the directory has changed."""
    if source and destination.exists() and source.exists() and destination.samefile(source):
        raise BadOption(f"{destination} is the notebook itself, which is never changed. Name another file.")
    if destination.is_dir():
        raise BadOption(f"{destination} is a folder. Name a file.")
    if not destination.absolute().parent.is_dir():
        raise BadOption(f"There is no folder {destination.parent} to write {destination.name} in.")
    return destination.absolute()


def fill_in(batch: Batch, shell: Any, params: list[str]) -> None:
    count = 0
    for index, saved in enumerate(batch.document.cells):
        if saved.cell_type == "code":
            cell = batch.cells.get(index)
            shown = outputs.of_cell(cell, shell) if cell else []
            if cell and cell.is_node and cell.state != "fresh" and not cell.error:
                shown.append(outputs.quiet(f"{cell.state} · {cell.reason}"))
            has_run = cell and (cell.error or (cell.is_node and cell.is_settled) or cell in batch.plain_done)
            saved.execution_count = (count := count + 1) if has_run else None
            numbered = (each | {"execution_count": count} if "execution_count" in each else each for each in shown)
            saved.outputs = [nbformat.from_dict(each) for each in numbered]
    batch.document.metadata.pop("widgets", None)
    batch.document.metadata["nbgraph"] = {"parameters": params}


def write(document: Any, destination: Path) -> None:
    document.nbformat_minor = max(document.nbformat_minor, 5)
    document.metadata.setdefault("kernelspec", {"name": "python3", "display_name": "Python 3", "language": "python"})
    with warnings.catch_warnings(action="ignore"):
        document = nbformat.validator.normalize(document, strip_invalid_metadata=True)[1]
    if destination.suffix.lower() == ".py":
        import jupytext

        text = jupytext.writes(document, "py:percent")
    else:
        text = nbformat.writes(document) + "\n"
    unfinished = destination.with_name(f".{destination.name}.{os.getpid()}.part")
    try:
        unfinished.write_text(text, "utf-8", "replace")
        unfinished.replace(destination)
    except OSError as error:
        unfinished.unlink(missing_ok=True)
        raise BadOption(f"{destination} cannot be written: {error.strerror}.") from None
