"""Registering a saved notebook's cells, settings and parameters in a session, without running any."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from traitlets import TraitError

from nbgraph.engine.engine import Engine
from nbgraph.engine.settings import NBGraph
from nbgraph.errors import BadOption, suggestion
from nbgraph.notebook.cell import Cell
from nbgraph.syntax import control, parameters, strings
from nbgraph.syntax.code import Code
from nbgraph.syntax.outline import places_of


def load(engine: Engine, document: Any, params: Mapping[str, Any]) -> dict[int, Cell]:
    """The cells that have something to run, by their index in the document."""
    saved = {
        index: cell
        for index, cell in enumerate(document.cells)
        if cell.cell_type == "code" and "skip-execution" not in _tags(cell)
    }
    for cell in saved.values():
        _configure(engine.settings, cell.source)
    all_cells = engine.settings.all_cells or not any(control.is_node(cell.source, False) for cell in saved.values())
    engine.notebook.has_lasting_ids = False
    engine.notebook.editing.arrange([str(index) for index in saved])
    engine.notebook.places = places_of((str(at), cell.cell_type, cell.source) for at, cell in enumerate(document.cells))
    # As in papermill, what a `parameters` cell defines is a default that the cells below may change.
    tagged = {index for index, cell in saved.items() if _tags(cell) & {"parameters", "injected-parameters"}}
    elsewhere = set(params)
    cells = {}
    for index, source in saved.items():
        names = set(params if index in tagged else elsewhere)
        if cell := _declare(engine, index, source.source, all_cells, names):
            cells[index] = cell
            elsewhere.difference_update(cell.code.binds if index in tagged else ())
    _give(engine, params, {word for cell in cells.values() for word in strings.words(cell.source.text)})
    return cells


def _tags(cell: Any) -> set[str]:
    return set(cell.get("metadata", {}).get("tags", ()))


def _configure(settings: NBGraph, text: str) -> None:
    for name, value in control.SETTING.findall(text):
        try:
            if name != "mode" and settings.has_trait(name):
                setattr(settings, name, eval(value, {}))
        except (TraitError, NameError, SyntaxError) as error:
            raise BadOption(f"%config NBGraph.{name} ={value} cannot be used here: {error}") from None


def _declare(engine: Engine, index: int, text: str, all_cells: bool, names: set[str]) -> Cell | None:
    edit = partial(parameters.override, names=names) if names else None
    editing = engine.notebook.editing
    try:
        if control.is_node(text, all_cells):
            engine.carry_journal(cell := editing.declare(text, str(index), edit))
            return cell
        if control.has_code(text := control.without_own_lines(text)):
            code = Code(text, editing.transform, edit=edit)
            return editing.place_plain(text, code, str(index), f"#{index + 1}")
    except SyntaxError as error:
        error.filename = f"<cell {index + 1}>"
        raise
    return None


def _give(engine: Engine, params: Mapping[str, Any], words: set[str]) -> None:
    """Under its own name too, for a notebook that only reads it."""
    for name in params.keys() - words:
        raise BadOption(f"The notebook has no `{name}` to override.{suggestion(name, words)}")
    values = {prefix + name: value for name, value in params.items() for prefix in ("", parameters.PREFIX)}
    engine.workspace.namespace.values.update(values)
    engine.notebook.plain.adopt_foreign(values)
