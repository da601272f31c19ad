"""Stores a row for each written asset, with its current edges and the summary of writes behind them.

A crowded asset has the older part of its summary in hw_older_writes. There each shape has a row, with the time `until`
which it may make edges current. The rows without that time answer questions about all of those at once.
A replaced job of a series has that time too, but it holds only while its reasons do: see model/lineage/skipping.py.
"""

from collections.abc import Collection, Iterator

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headwater.model import times
from headwater.model.keys import key_of, name_key, pack
from headwater.model.lineage.edge_resolver import PresentEdge
from headwater.model.lineage.skipping import Skipped
from headwater.model.lineage.writes import Summary
from headwater.store.db.database import Session

_FIRST_READ, _GROWTH = 6, 6

SCHEMAS_KEY = 0
"""Of the row that says when the older writes had each schema."""


class CurrentEdges(Struct, array_like=True, gc=False):
    asset: str
    dropped: bool
    edges: list[PresentEdge] | None
    """None for a crowded asset, which is resolved when it is read."""


class StoredSummary(Struct, array_like=True, gc=False):
    asset: str
    summary: Summary
    feeders: list[int]
    """Its rows in hw_feeds: every asset that feeds it in any view."""
    moved_until: int | None = None
    """For a crowded asset: no write that was seen later has left the row."""
    skipped: list[Skipped] = []
    until_review: int = 0
    """How many more jobs must leave the row before the replaced ones are looked for."""

    @property
    def is_crowded(self) -> bool:
        return self.moved_until is not None


_decode_present = msgspec.msgpack.Decoder(CurrentEdges).decode
_decode_kept = msgspec.msgpack.Decoder(StoredSummary).decode


def current_edges(session: Session, keys: Collection[int]) -> Iterator[CurrentEdges]:
    return map(_decode_present, session.values_in("SELECT present FROM hw_assets WHERE key {keys}", keys))


def own_rows(session: Session, keys: Collection[int]) -> dict[str, StoredSummary]:
    """Without the older writes of crowded assets."""
    rows = session.rows_in("SELECT summary FROM hw_assets WHERE key {keys}", keys)
    return {each.asset: each for each in (_decode_kept(body) for (body,) in rows)}


def kept(session: Session, keys: Collection[int], at: int = times.BEFORE_ALL) -> dict[str, StoredSummary]:
    """With `at`, a crowded asset lacks the writes that had ended by then."""
    rows = own_rows(session, keys)
    return {asset: with_older(session, row, times.BEFORE_ALL if row.skipped else at) for asset, row in rows.items()}


def with_older(session: Session, row: StoredSummary, floor: int) -> StoredSummary:
    """Without the writes that had ended by then, or could be skipped."""
    if not row.is_crowded:
        return row
    sql = "SELECT body FROM hw_older_writes WHERE asset = ? AND until > ?"
    rest = [_decode_kept(body) for (body,) in session.rows(sql, name_key(row.asset), min(floor, times.AFTER_ALL - 1))]
    settled = row.summary.settled + [write for each in rest for write in each.summary.settled]
    feeders = sorted({*row.feeders}.union(*(each.feeders for each in rest)))
    return replace(row, summary=Summary(settled, row.summary.fresh), feeders=feeders)


def floors(session: Session, asset: int, at: int) -> Iterator[int]:
    """Times before `at`, after which ever more of the older writes end. The last leaves out none."""
    sql = "SELECT until FROM hw_older_writes WHERE asset = ? AND until <= ? ORDER BY until DESC LIMIT 1 OFFSET ?"
    count = _FIRST_READ
    while rows := session.rows(sql, asset, min(at, times.AFTER_ALL - 1), count):
        yield rows[0][0]
        count *= _GROWTH
    yield times.BEFORE_ALL


def has_ended_writes(session: Session, asset: int) -> bool:
    sql = "SELECT until FROM hw_older_writes WHERE asset = ? AND until < ? ORDER BY until LIMIT 1"
    return bool(session.rows(sql, asset, times.AFTER_ALL))


def older(session: Session, asset: int, keys: Collection[int]) -> dict[int, StoredSummary]:
    """By shape, or by one of the keys here."""
    rows = session.rows_in("SELECT key, body FROM hw_older_writes WHERE key {keys} AND asset = ?", keys, asset)
    return {key: _decode_kept(body) for key, body in rows}


def first_writes_key(job: int, source: str) -> int:
    """Of the row that says when the job's ended writes first had each edge from the source."""
    return key_of(pack((job, source)))


def naming_key(asset: str) -> int:
    """Of the row with writes that name each column of the asset, among those that may be current."""
    return key_of(pack((asset,)))


def first_consumers(session: Session, asset: str, most: int) -> list[int]:
    rows = session.rows("SELECT target FROM hw_feeds WHERE source = ? ORDER BY target LIMIT ?", name_key(asset), most)
    return [target for (target,) in rows]


def consumers(session: Session, assets: Collection[str]) -> set[int]:
    return set(session.values_in("SELECT target FROM hw_feeds WHERE source {keys}", list(map(name_key, assets))))
