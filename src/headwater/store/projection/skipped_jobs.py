"""Marks the older writes of replaced jobs, so that readers can skip them, and unmarks those that may count again."""

from collections import Counter
from collections.abc import Collection, Mapping

from headwater.model import times
from headwater.model.keys import key_of, name_key, pack
from headwater.model.lineage.crowding import MOST_SHAPES
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.model.lineage.series import names_of
from headwater.model.lineage.skipping import holds
from headwater.model.lineage.writes import Write
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty
from headwater.store.graph import assets
from headwater.store.graph.assets import StoredSummary
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.past.writes import WriteHistory
from headwater.store.graph.series import SeriesJudge

_MARK = "UPDATE hw_older_writes SET until = ? WHERE asset = ? AND key = ?"


def _job_cause(asset: str, name: str) -> int:
    return key_of(pack((asset, name)))


def update_skipped(
    session: Session,
    facts: StoredFacts,
    rows: Mapping[str, StoredSummary],
    changed: Collection[Mapping[str, list[Write]]],
    repeating: Collection[int],
) -> None:
    """`rows` are those of the assets that have changed, and `repeating` are jobs that have run more than once."""
    due = {name_key(asset): 0 for asset, row in rows.items() if row.is_crowded and row.until_review <= 0}
    if not is_empty(session, schema.SKIPS):
        causes = {*map(name_key, rows), *repeating}
        for asset in (asset for asset, row in rows.items() if row.skipped):
            labels = {facts.shape(write.shape).job_label or "" for each in changed for write in each.get(asset, ())}
            causes.update(_job_cause(asset, name) for label in labels for name in names_of(label))
        due |= _unmark(session, "cause", causes)
    for asset, row in assets.own_rows(session, due).items():
        row.until_review -= due[name_key(asset)]
        if row.is_crowded and row.until_review <= 0:
            _review(session, facts, row)
        session.rows("UPDATE hw_assets SET summary = ? WHERE key = ?", pack(row), name_key(asset))


def _unmark(session: Session, where: str, keys: Collection[int]) -> Counter[int]:
    """Returns how many jobs of each asset count again."""
    shapes = sorted(set(session.rows_in(f"SELECT asset, shape FROM hw_skips WHERE {where} {{keys}}", keys)))
    if shapes:
        session.rows_in(f"DELETE FROM hw_skips WHERE {where} {{keys}}", keys)
    session.many(_MARK, [(times.AFTER_ALL, *each) for each in shapes])
    return Counter(asset for asset, _ in shapes)


def _review(session: Session, facts: StoredFacts, row: StoredSummary) -> None:
    """The next review waits for as many jobs as this one read in vain, so that its cost for each job stays level."""
    asset, key, history = row.asset, name_key(row.asset), WriteHistory(session, facts)
    judge = SeriesJudge(session, facts, times.AFTER_ALL)
    resolver = EdgeResolver(asset, history.as_of([key], times.AFTER_ALL, is_enough=judge.is_enough)[asset], facts)
    skipping, row.until_review = judge.skipping(resolver), 0
    if not holds(row.skipped, skipping.limit, times.AFTER_ALL):  # a reason has lapsed, so every job is judged anew
        row.skipped, row.until_review = [], _unmark(session, "asset", [key]).total() // MOST_SHAPES
        resolver = EdgeResolver(asset, history.as_of([key], times.AFTER_ALL)[asset], facts)
        skipping = judge.skipping(resolver)
    sql = "SELECT key FROM hw_older_writes WHERE asset = ? AND until = ?"
    unmarked = {shape for (shape,) in session.rows(sql, key, times.AFTER_ALL)}
    unmarked -= {write.shape for write in row.summary.writes}
    skips = [each for each in skipping.skips() if each.shape in unmarked]
    session.many(_MARK, [(skip.since, key, skip.shape) for skip in skips])
    causes = {
        (cause, key, skip.shape)
        for skip in skips
        for cause in (
            facts.shape(skip.shape).job,
            *(_job_cause(asset, name) for name in skip.names),
            *map(name_key, skip.tables),
        )
    }
    session.put(schema.SKIPS, sorted(causes))
    row.skipped = skipping.with_skips(row.skipped, skips)
    row.until_review += len({write.shape for write in resolver.writes}) - len(skips)
