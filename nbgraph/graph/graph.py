"""The cells in notebook order, and the edges that their reads and writes imply."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from nbgraph.errors import AmbiguousName, Cycle
from nbgraph.graph.vertex import Vertex
from nbgraph.resources.key import Key
from nbgraph.resources.variables import FromDep, Variable
from nbgraph.syntax.options import Options
from nbgraph.traversal import reach

position = attrgetter("position")


class Graph[V: Vertex]:
    """Keeps edges current. Each vertex whose sources may have changed is passed to `rewired`."""

    def __init__(self, rewired: Callable[[V], None]) -> None:
        self.order: list[V] = []
        self.nodes: dict[str, V] = {}
        self.writers: dict[Key, list[V]] = {}
        self.readers: dict[Key, list[V]] = {}
        self._former: dict[str, V] = {}
        self._named_by: dict[str, set[V]] = {}
        self._looking_down: set[V] = set()
        self._rewired = rewired

    def node(self, name: str) -> V | None:
        return self.nodes.get(name) or self._former.get(name)

    def deps(self, vertex: V) -> list[V]:
        return [dep for name in vertex.options.deps if (dep := self.node(name))]

    def missing(self, vertex: V) -> list[str]:
        return [name for name in (*vertex.options.deps, *vertex.options.after) if not self.node(name)]

    def insert(self, vertex: V, index: int | None = None) -> None:
        if index is None or index >= len(self.order):
            vertex.position = self.order[-1].position + 1 if self.order else 0
        else:
            if self.order[index].position - self.order[index - 1].position < 1e-6:
                self._renumber()
            vertex.position = (self.order[index - 1].position + self.order[index].position) / 2
        insort(self.order, vertex, key=position)

    def index(self, vertex: V) -> int:
        return bisect_left(self.order, vertex.position, key=position)

    def reorder(self, order: Sequence[V]) -> None:
        self.order = list(order)
        self._renumber()
        for vertices in (*self.writers.values(), *self.readers.values()):
            vertices.sort(key=position)
        self._looking_down = {vertex for vertex in order if self._looks_down(vertex)}
        for vertex in order:
            self._wire(vertex)

    def remove(self, vertex: V) -> None:
        self.update(vertex, frozenset(), frozenset())
        self.declare(vertex, None, Options())
        del self.order[self.index(vertex)]

    def refuse_cycle(self, vertex: V | None, name: str, options: Options) -> None:
        """Raise if declaring this would close a cycle."""
        names = {name, *options.was}
        if not (names & {*options.deps, *options.after} or any(map(self._named_by.get, names))):
            return
        if vertex and vertex.name == name and vertex.options == options:
            return
        came_from: dict[str, str] = {}
        pending = [(dep, name) for dep in (*options.deps, *options.after)]
        while pending:
            current, child = pending.pop()
            if current in names:
                path = [name, child]
                while path[-1] != name:
                    path.append(came_from[path[-1]])
                raise Cycle(path)
            if current not in came_from and (found := self.node(current)) and found is not vertex:
                came_from[current] = child
                pending += [(dep, current) for dep in (*found.options.deps, *found.options.after)]

    def declare(self, vertex: V, name: str | None, options: Options) -> None:
        """Give a node its name and options; no name withdraws it."""
        old, deps_changed = vertex.options, vertex.options.deps != options.deps
        names = {vertex.name, *old.was} if self.nodes.get(vertex.name) is vertex else set()
        if names:
            del self.nodes[vertex.name]
        for former in old.was:
            self._former.pop(former, None)
        for dep in (*old.deps, *old.after):
            self._named_by[dep].discard(vertex)
        vertex.options = options
        if name is not None:
            vertex.name = name
            self.nodes[name] = vertex
            self._former.update(dict.fromkeys(options.was, vertex))
            names ^= {name, *options.was}
        for dep in (*options.deps, *options.after):
            self._named_by.setdefault(dep, set()).add(vertex)
        naming = [child for each in names for child in self._named_by.get(each, ())]
        for each in (vertex, *naming):
            (self._looking_down.add if self._looks_down(each) else self._looking_down.discard)(each)
        if naming or (deps_changed and self._named_by.get(vertex.name)):
            for each in reach([vertex, *naming], self._declared_children):
                self._wire(each)
        elif vertex.reads or vertex.parents:
            self._wire(vertex)

    def update(self, vertex: V, reads: frozenset[Key], writes: frozenset[Key]) -> None:
        changed = writes ^ vertex.writes
        self._reindex(self.readers, vertex, vertex.reads, reads)
        self._reindex(self.writers, vertex, vertex.writes, writes)
        rewire = reads != vertex.reads or not vertex.parents
        vertex.reads, vertex.writes = reads, writes
        if rewire:
            self._wire(vertex)
        if changed:
            self.rewire_readers(vertex, changed)

    def rewire_readers(self, writer: V, keys: Iterable[Key]) -> None:
        affected: set[V] = set()
        for key in keys:
            if readers := self.readers.get(key):
                affected.update(readers[bisect_right(readers, writer.position, key=position) :])
        if self._looking_down:
            affected.update(reach(self._declared_children(writer), self._declared_children))
        for reader in affected:
            self._wire(reader)

    def source(self, reader: V, key: Key) -> V | None:
        """The cell that `reader` takes this resource from."""
        consulted = self.consulted(reader, key)
        return consulted[-1] if consulted and not consulted[-1].skipped else None

    def consulted(self, reader: V, key: Key) -> list[V]:
        """The skipped writers that were passed over, and last the source, if there is one."""
        if key.kind is FromDep:
            return self._declared(Variable.key(key.name), [found] if (found := self.node(key.part)) else [])
        writers = self.writers.get(key)
        if not writers:
            return []
        index = bisect_left(writers, reader.position, key=position)
        consulted: list[V] = []
        if len(writers) == index == 1 and not self._looking_down:
            return writers
        if reader.options.deps and key.kind.is_variable and any(writer.is_node for writer in writers):
            consulted = self._declared(key, self.deps(reader))
            if consulted and not consulted[-1].skipped:
                return consulted
        later = set(reach([reader], self._declared_children)) if self._looking_down else ()
        while (index := index - 1) >= 0:
            if writers[index] not in later:
                consulted.append(writers[index])
                if not writers[index].skipped:
                    break
        return consulted

    def nearest_above(self, reader: V, key: Key) -> V | None:
        writers = self.writers.get(key, ())
        index = bisect_left(writers, reader.position, key=position)
        return writers[index - 1] if index else None

    def _declared(self, key: Key, deps: list[V]) -> list[V]:
        def beyond(vertex: V) -> list[V]:
            return [] if key in vertex.writes and not vertex.skipped else self.deps(vertex)

        found = [vertex for vertex in reach(deps, beyond) if key in vertex.writes]
        sources = [vertex for vertex in found if not vertex.skipped]
        if len(sources) > 1:
            upstream = set(reach((dep for each in sources for dep in self.deps(each)), self.deps))
            sources = sorted((vertex for vertex in sources if vertex not in upstream), key=position)
        if len(sources) > 1:
            raise AmbiguousName(
                f"{key} is written by both `{sources[0].name}` and `{sources[1].name}`, and neither "
                f"follows the other.\nDrop one from --deps, or join them with --merge {key.name}=list."
            )
        return [vertex for vertex in found if vertex.skipped] + sources

    def _wire(self, vertex: V) -> None:
        options = vertex.options
        parents = {dep: None for name in (*options.deps, *options.after) if (dep := self.node(name))}
        for key in vertex.reads:
            try:
                for source in self.consulted(vertex, key):
                    parents[source] = None
            except AmbiguousName:
                continue  # Both writers are ancestors already, and running the node reports it.
        parents.pop(vertex, None)
        for parent in vertex.parents:
            parent.children.discard(vertex)
        for parent in parents:
            parent.children.add(vertex)
        vertex.parents = parents
        self._rewired(vertex)

    def _declared_children(self, vertex: V) -> list[V]:
        names = (vertex.name, *vertex.options.was)
        return [child for name in names for child in self._named_by.get(name, ())]

    def _looks_down(self, vertex: V) -> bool:
        names = (*vertex.options.deps, *vertex.options.after)
        return any((dep := self.node(name)) and dep.position > vertex.position for name in names)

    def _renumber(self) -> None:
        for index, vertex in enumerate(self.order):
            vertex.position = index

    @staticmethod
    def _reindex(index: dict[Key, list[V]], vertex: V, old: frozenset[Key], new: frozenset[Key]) -> None:
        for key in old - new:
            vertices = index[key]
            del vertices[bisect_left(vertices, vertex.position, key=position)]
            if not vertices:
                del index[key]
        for key in new - old:
            insort(index.setdefault(key, []), vertex, key=position)
