"""What follows from a node's code and options, before it has run."""

from nbgraph.notebook.cell import Source
from nbgraph.resources.variables import FromDep
from nbgraph.syntax.code import Code
from nbgraph.syntax.line import split_each
from nbgraph.syntax.options import Options
from nbgraph.syntax.references import References, join

MERGES = ("list", "first", "last", "dict")


def source_of(text: str, code: Code, options: Options, was: Source) -> Source:
    merged = tuple(FromDep.key(name, dep) for name, _ in options.merge for dep in options.deps) if options.merge else ()
    return Source(
        text, code, _references(code, options), merged, _identity(code, options), was.is_unrun, None, was.run_as
    )


def _identity(code: Code, options: Options) -> str:
    identity = code.digest + options.meaning
    if options.is_composite:
        joins = options.merge, options.merge and options.deps
        loop = options.until, options.max_steps, options.budget
        identity += repr(
            (options.when, *joins, options.each, *loop, options.effect, options.key, bool(options.approve))
        )
    return identity


def body_references(code: Code, options: Options) -> References:
    if not options.typed:
        return code.references
    return code.references._replace(reads=code.references.reads.union(dict(code.shape.inputs)))


def _references(code: Code, options: Options) -> References:
    references = body_references(code, options)
    if not options.is_composite:
        return references
    given = {name for name, _ in options.merge}
    before = [options.when, options.key, *(how for _, how in options.merge if how not in MERGES)]
    if options.each:
        target, items = split_each(options.each)
        given.update(Code(f"{target} = 0").binds)
        before.append(items)
    after = join(Code(text).references for text in (options.until, options.budget) if text)
    after = after._replace(reads=after.reads.difference(code.surely_binds))
    references = join([references, after, *(Code(text).references for text in before if text)])
    return references._replace(reads=frozenset(references.reads - given))
