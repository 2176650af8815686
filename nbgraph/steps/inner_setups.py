"""A slow step that sets a library up. It simply runs, unless the set-up lies in a function that it calls."""

import ast
from collections.abc import Collection

from nbgraph.reasons import Reason, Why
from nbgraph.resources.key import Key
from nbgraph.resources.module_data import ModuleData
from nbgraph.syntax.code import Code
from nbgraph.syntax.idioms import called_name
from nbgraph.syntax.sites import Site
from nbgraph.tracing.observation import Observation
from nbgraph.tracing.setup_calls import SETS, Found, Place
from nbgraph.tracing.setup_use import setups_of
from nbgraph.tracing.workspace import Workspace


def own_setups(site: Site, workspace: Workspace, written: Collection[Key]) -> set[str]:
    """The packages that its own statements set up."""
    followed = {key.name.partition(".")[0] for key in written if key.kind is ModuleData}
    code = Code.of([each for each in site.identity if isinstance(each, ast.stmt)])
    found = setups_of(code, workspace.namespace.values, workspace.world)
    return {each.package for each, place in found if not (place.actions.name or place.is_import)} - followed


def repeat_setups(site: Site, workspace: Workspace, seen: Observation) -> None:
    """The step has been restored. Make those of its functions' set-ups that need nothing from the call."""
    called = {called_name(node) for each in site.nodes for node in ast.walk(each) if isinstance(node, ast.Call)}
    for found, place in setups_of(site.code, workspace.namespace.values, workspace.world):
        if place.is_import or not place.actions.name or workspace.world.modules.is_local(found.package):
            continue
        if place.actions.name in called and _stands_alone(found, place):
            imports = [each for each in place.actions.statements if isinstance(each, ast.Import | ast.ImportFrom)]
            exec(compile(ast.Module([*imports, found.action.statement], []), "<set-up>", "exec"), place.scope, {})
        elif (note := Reason(Why.SKIPPED_SETUP, site.line, found.action.name)) not in seen.notes:
            seen.notes.append(note)


def _stands_alone(found: Found, place: Place) -> bool:
    action = found.action
    names = {node.id for node in ast.walk(action.statement) if isinstance(node, ast.Name)}
    is_a_setting = action.kind == "assignment" or (action.kind == "call" and SETS.match(action.name))
    is_sure = action.statement in place.actions.statements and not action.name.startswith("init")
    return bool(is_a_setting and is_sure and names.isdisjoint(place.actions.locals))
