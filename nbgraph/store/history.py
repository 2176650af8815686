"""Each result that a node has had, in the cache's database. A row holds small values itself, and names its blobs."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from nbgraph.store.records import decode, encode, pack, unpack
from nbgraph.tracing.trace import Trace
from nbgraph.traversal import reach

TABLES = (
    """create table if not exists nodes (
        id text primary key, folder text, notebook text, name text, is_named integer, cell text, code text, last text
    ) without rowid""",
    """create table if not exists history (
        node text, id text, number integer, added real, pinned text, above text, blobs text, facts blob, record blob,
        unique (node, id)
    )""",
)
MOST_OF_A_NODE, MOST_ROWS, TRIM_EVERY = 100, 20_000, 1024
LEAST_BYTES, MOST_BYTES = 200_000, 200 * 10**6
"""Between these, it may take a tenth of the cache's limit."""
SMALL = 4096
"""The bytes of pickle up to which a value stays as long as its row does."""
Ref = str
"""A row: its node's id, a dot, and its own."""


@dataclass(slots=True)
class KnownNode:
    """A node through all its names. But for the id, these are hints for the next kernel."""

    id: str
    folder: str = ""
    notebook: str = ""
    name: str = ""
    is_named: bool = False
    cell: str = ""
    code: str = ""
    last: str = ""


class Facts(NamedTuple):
    """What a row says besides its trace. The digests are salted."""

    text: str
    code: str
    key: str
    """Its trace's, in the cache."""
    inputs: dict[str, tuple[Ref, str]]
    """By name: the row that it came from, if any, and its digest."""
    given: dict[str, dict[str, Any]]
    """The scalars in each input that has no row. One that may not be stored is its digest, as bytes."""


class Row(NamedTuple):
    node: str
    id: str
    above: Sequence[Ref]
    facts: Facts
    trace: Trace
    number: int = 0
    is_pinned: bool = False

    @property
    def ref(self) -> Ref:
        return f"{self.node}.{self.id}"


def nodes_in(db: sqlite3.Connection, folder: str) -> list[KnownNode]:
    return [KnownNode(*row) for row in db.execute("select * from nodes where folder = ?", [folder])]


def folders(db: sqlite3.Connection) -> list[str]:
    return [folder for (folder,) in db.execute("select distinct folder from nodes")]


def add(db: sqlite3.Connection, nodes: Iterable[KnownNode], rows: Sequence[tuple[Row, bytes]], now: float) -> bool:
    """Each row comes with its trace as a record. One that is there keeps its number, and the rows above it.

    Whether it is time to trim.
    """
    db.executemany(
        "insert or replace into nodes values (?, ?, ?, ?, ?, ?, ?, ?)",
        [(n.id, n.folder, n.notebook, n.name, n.is_named, n.cell, n.code, n.last) for n in nodes],
    )
    db.executemany(
        """insert into history
        values (?1, ?2, 1 + coalesce((select max(number) from history where node = ?1), 0), ?3, null, ?4, ?5, ?6, ?7)
        on conflict (node, id) do update set added = ?3, blobs = ?5, record = ?7 where pinned is null""",
        [
            (row.node, row.id, now, " ".join(row.above), " ".join(row.trace.blobs), pack(tuple(row.facts)), record)
            for row, record in rows
        ],
    )
    return bool(db.execute("select max(rowid) from history").fetchone()[0] % TRIM_EVERY < len(rows))


def merge(db: sqlite3.Connection, node: str, into: str) -> None:
    """Its rows come after those that the other has."""
    (count,) = db.execute("select coalesce(max(number), 0) from history where node = ?", [into]).fetchone()
    db.execute("update or ignore history set node = ?, number = number + ? where node = ?", (into, count, node))
    db.execute("delete from nodes where id = ?", [node])


def rows_where(db: sqlite3.Connection, condition: str, *parameters: object) -> list[Row]:
    """In order, without those that are damaged."""
    sql = f"select node, id, above, facts, record, number, pinned from history where {condition} order by number"
    return [
        Row(node, id, above.split(), Facts(*facts), trace, number, pinned is not None)
        for node, id, above, packed, record, number, pinned in db.execute(sql, parameters)
        if (facts := unpack(packed)) and (trace := decode(record))
    ]


def rows_of(db: sqlite3.Connection, node: str) -> list[Row]:
    latest = f"select id from history where node = ?1 order by added desc, number desc limit {MOST_OF_A_NODE}"
    return rows_where(db, f"node = ?1 and (pinned is not null or id in ({latest}))", node)


def row_at(db: sqlite3.Connection, ref: Ref) -> Row | None:
    return next(iter(rows_where(db, "node = ? and id = ?", *ref.split("."))), None)


def pin(db: sqlite3.Connection, row: Row, needs: Iterable[str] | None) -> bool:
    """It `needs` blobs, and the keys of traces. None takes the pin away."""
    pinned = None if needs is None else " ".join(needs)
    return bool(db.execute("update history set pinned = ? where node = ? and id = ?", (pinned, *row[:2])).rowcount)


class Holdings(NamedTuple):
    named: Mapping[str, float]
    """Each blob that a row names, with when the last such row was added."""
    pinned: set[str]
    """Blobs and keys."""


def holdings(db: sqlite3.Connection) -> Holdings:
    rows = db.execute("select added, blobs, pinned from history where blobs != '' or pinned != '' order by added")
    found = rows.fetchall()
    named = {name: added for added, blobs, _ in found for name in blobs.split()}
    return Holdings(named, {name for *_, pinned in found for name in (pinned or "").split()})


def trim(db: sqlite3.Connection, budget: int) -> None:
    """Keep the latest rows, with those above them. Of those, the older lose all but their small values."""
    sql = (
        "select node || '.' || id, node, pinned, above, length(facts), length(record) from history order by added desc"
    )
    rows = {row[0]: row[1:] for row in db.execute(sql)}

    def with_those_above(refs: Iterable[Ref]) -> set[Ref]:
        return set(reach(refs, lambda ref: rows[ref][2].split() if ref in rows else ()))

    pinned = with_those_above(ref for ref, row in rows.items() if row[1] is not None)
    counts, kept, whole, small, large = Counter[str](), list[Ref](), set(pinned), 0, 0
    for ref, (node, _, _, facts, record) in rows.items():
        counts[node] += 1
        if counts[node] <= MOST_OF_A_NODE and len(kept) < MOST_ROWS and small <= budget / 2:
            kept.append(ref)
            small += facts + min(record, SMALL)
        if record <= SMALL or (large := large + record) <= budget / 2:
            whole.add(ref)
    staying = with_those_above(kept) | pinned
    remove(db, rows.keys() - staying)
    for row in filter(None, (row_at(db, ref) for ref in (staying - whole) & rows.keys())):
        record = encode(only_small(row.trace))
        db.execute("update history set record = ? where node = ? and id = ?", (record, row.node, row.id))
    db.execute("delete from nodes where id not in (select node from history)")


def remove(db: sqlite3.Connection, refs: Iterable[Ref]) -> None:
    rows = [ref.split(".") for ref in refs]
    db.executemany("delete from history where node = ? and id = ?", rows)
    db.executemany("update nodes set last = '' where id = ? and last = ?", rows)


def only_small(trace: Trace) -> Trace:
    def is_bulky(piece: object) -> bool:
        return isinstance(piece, bytes) and len(piece) > SMALL

    writes = {
        key: saved._replace(stream=None, table=None) if is_bulky(saved.stream) else saved
        for key, saved in trace.writes.items()
    }
    reads = trace.reads if len(trace.reads) < 100 else {}
    return trace._replace(reads=reads, writes=writes, shown=GONE if is_bulky(trace.shown) else trace.shown, inner=b"")


GONE = "gone"
"""In the place of outputs: the name of no blob."""
