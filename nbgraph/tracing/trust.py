"""Whether a node's result may be served from the cache: only if all its cheap statements are understood."""

import ast
from collections.abc import Collection, Iterable, Mapping

from nbgraph.reasons import Reason, Why
from nbgraph.resources.module_data import ModuleData
from nbgraph.resources.understanding import first_unfollowed, package_of
from nbgraph.resources.world import World
from nbgraph.syntax.code import Code
from nbgraph.syntax.references import References, join
from nbgraph.tracing.job import Job
from nbgraph.tracing.trace import SLOW, SlowLine
from nbgraph.values.version import Version
from nbgraph.values.walk import home_of

SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)
IS_NO_STEP = (Why.GIVES_NOTHING, Why.SETS_UP)


def find_unfollowed(
    job: Job,
    written: Mapping[str, Version],
    used: Collection[str],
    world: World,
    lines: Iterable[SlowLine],
    seconds: float,
) -> Reason | None:
    """`used` are all the modules that the attempt may have used."""
    modules = world.modules
    if not (first_unfollowed(used, job.references) or (modules.loaded and not modules.loaded.keys().isdisjoint(used))):
        return None
    homes, references = _reached(_cheap_part(job.code, lines, seconds), job, written)
    found = [references]
    for local, _, inner in modules.reached(modules.behind(homes), references.mentions):
        scope = vars(local.module)
        for name in sorted(
            world[ModuleData].unfollowed.get(home := local.module.__name__, set()) & (inner.reads | inner.stores)
        ):
            return Reason(Why.UNFOLLOWED, f"{home}.{name}")
        values = {name: scope[name] for name in inner.reads if name in scope}
        homes.update(filter(None, map(home_of, values.values())))
        homes.update(inner.imports if inner not in local.on_import else ())
        # A function that it has imported by name is as good as mentioned with its module.
        named = (f".{getattr(value, '__name__', '')}" for value in values.values() if callable(value))
        found.append(References(mentions=inner.mentions.union(named)))
    first = first_unfollowed(homes, join(found))
    return Reason(Why.UNFOLLOWED, first) if first else None


def uses_package(package: str, job: Job, written: Mapping[str, Version], world: World) -> bool:
    """As opposed to only importing it."""
    return package in map(package_of, world.modules.behind(_reached(job.code, job, written)[0]))


def _cheap_part(code: Code, lines: Iterable[SlowLine], seconds: float) -> Code:
    if seconds < SLOW:
        return code
    body, lines = code.tree.body, list(lines)
    if not lines:
        # One statement that is slow as a whole, such as a cell under `%%capture`.
        return Code.of([]) if len(body) == 1 and code.magics else code
    if any(line.not_kept and line.not_kept.why not in IS_NO_STEP for line in lines):
        return Code.of([])  # The node is then the least that can be restored in that line's place.
    slow = {line.line for line in lines if not line.not_kept}
    wholly = (*SIMPLE, ast.For, ast.While, ast.With)
    return Code.of([each for each in body if not (isinstance(each, wholly) and each.lineno in slow)])


def _reached(code: Code, job: Job, written: Mapping[str, Version]) -> tuple[set[str], References]:
    """The modules behind the values that this code uses or makes, and the references of all that it can call."""
    found, met = [code.references], set[str]()
    homes = set(code.references.imports).difference(code.imports)
    if not all(name in written for name in code.imported_names):
        homes.update(code.imports)  # There is no telling what it did with a name that is gone.
    for references in found:
        for name in references.mentions.union(references.reads) - met:
            met.add(name)
            for version in filter(None, (job.inputs.get(name), written.get(name))):
                homes.update(version.saved.modules, version.saved.references.imports)
                found.append(version.saved.references)
    made = (written[name].saved for name in code.binds if name in written and name not in code.imported_names)
    homes.update(home for saved in made for home in saved.modules)
    return homes, join([code.references._replace(imports=frozenset()), *found[1:]])
