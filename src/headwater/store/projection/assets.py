"""Updates the rows of the assets that a batch affects, at a cost that doesn't grow with history."""

from collections import defaultdict

from headwater.model.keys import key_of, name_key, pack
from headwater.model.lineage import crowding
from headwater.model.lineage.edge_resolver import present
from headwater.model.lineage.writes import Summary, Write, essential
from headwater.store import schema
from headwater.store.db.database import Row, Session
from headwater.store.graph import assets, jobs
from headwater.store.graph.assets import CurrentEdges, StoredSummary
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.past.writes import WriteHistory
from headwater.store.graph.values import Values
from headwater.store.projection.older_writes import OlderWrites, feeders_of
from headwater.store.projection.skipped_jobs import update_skipped
from headwater.store.projection.writes import WriteChanges

_MOST_FRESH = 8


def update_assets(
    session: Session,
    values: Values,
    changes: WriteChanges,
    rejudged: set[str],
    remerged: set[str],
    stale_after: dict[int, int | None],
) -> set[str]:
    """`rejudged` names have the writes that they had. `remerged` assets have gained or lost names.

    Returns the assets whose columns may have changed.
    """
    facts = StoredFacts(session, values)
    rejudged = rejudged | jobs.outputs(session, changes.dbt_tables)
    facts.load_names([*changes.added, *changes.removed, *rejudged, *remerged])
    added, removed = _by_asset(changes.added, facts), _by_asset(changes.removed, facts)
    affected = {*added, *removed, *remerged, *(facts.shown.get(name, name) for name in rejudged)}
    if not affected:
        return set()
    readers = assets.consumers(session, remerged)
    keys = {asset: name_key(asset) for asset in affected}
    rows = assets.own_rows(session, readers.union(keys.values()))
    keys |= {asset: name_key(asset) for asset in rows.keys() - affected}
    old_shapes = {asset: {write.shape for write in row.summary.writes} for asset, row in rows.items()}
    rows |= {asset: StoredSummary(asset, Summary(), []) for asset in affected - rows.keys()}

    _delete_writes(session, changes.removed)
    facts.load(
        [write for row in rows.values() for write in row.summary.writes]
        + [write for group in (*added.values(), *removed.values()) for write in group]
    )
    reread = set(remerged)
    for asset in (asset for asset, row in rows.items() if row.is_crowded):
        older, lost = OlderWrites(session, values, facts, rows[asset]), removed.get(asset, ())
        if asset in remerged or keys[asset] in readers or not older.can_lose(lost, added.get(asset, ())):
            older.forget()
            reread.add(asset)
        else:
            older.bring_back_for(lost)
    _update_summaries(session, facts, rows, added, removed, reread)
    session.put(schema.WRITES, _write_rows(changes.added, facts))

    stale_after |= {key: job.stale_after for key, job in jobs.load(session, facts.jobs - stale_after.keys()).items()}
    saved, emptied, fed, unfed, reshaped = [], [], [], [], set()
    for asset, row in rows.items():
        key, writes = keys[asset], row.summary.writes
        shapes = {write.shape for write in writes}
        if shapes != old_shapes.get(asset) or key in readers or asset in reread:
            old, new = set(row.feeders), feeders_of(asset, writes, facts)
            fed += [(source, key) for source in new - old]
            unfed += [] if row.is_crowded else [(source, key) for source in old - new]
            row.feeders = sorted(new)
        if asset in removed or (len(shapes) > 1 and len({facts.shape(shape).schema for shape in shapes}) > 1):
            reshaped.add(asset)
        if len(shapes) > crowding.MOST_SHAPES:
            OlderWrites(session, values, facts, row).move_out()
        if writes:
            dropped, edges = (False, None) if row.is_crowded else present(asset, writes, facts, stale_after)
            saved.append((key, pack(CurrentEdges(asset, dropped, edges)), pack(row)))
        elif asset in old_shapes:
            emptied.append(key)
    session.rows_in("DELETE FROM hw_assets WHERE key {keys}", emptied)
    session.put(schema.ASSETS, sorted(saved))
    session.many("DELETE FROM hw_feeds WHERE source = ? AND target = ?", unfed)
    session.put(schema.FEEDS, sorted(fed))
    repeating = [job for job, cadence in stale_after.items() if cadence is not None] if rejudged else []
    update_skipped(session, facts, rows, (added, removed), repeating)
    return reshaped


def _by_asset(by_name: dict[str, list[Write]], facts: StoredFacts) -> dict[str, list[Write]]:
    if not facts.shown:
        return by_name
    found: dict[str, list[Write]] = defaultdict(list)
    for name, writes in by_name.items():
        found[facts.shown.get(name, name)] += writes
    return found


def _update_summaries(
    session: Session,
    facts: StoredFacts,
    rows: dict[str, StoredSummary],
    added: dict[str, list[Write]],
    removed: dict[str, list[Write]],
    reread: set[str],
) -> None:
    """Runs while hw_writes has lost the removed writes and not yet gained the added ones."""
    history = WriteHistory(session, facts)
    absorbed = {asset for asset in reread if facts.shown.get(asset, asset) != asset}
    histories = facts.histories(reread - absorbed)
    for asset in reread:
        facts.load(writes := histories.get(asset, []))
        rows[asset].summary = Summary(essential(writes, asset, facts), [])
    for asset in removed.keys() - reread:
        summary, gone = rows[asset].summary, set(removed[asset])
        settled = gone.difference(summary.fresh)
        summary.fresh = [write for write in summary.fresh if write not in gone]
        if settled:
            rows[asset].summary = history.without(rows[asset], settled)
    for asset in added.keys() - removed.keys():
        summary = rows[asset].summary
        if summary.fresh:
            summary.settled, summary.fresh = essential(summary.writes, asset, facts), []

    # A family that had dropped out of a summary counts again when it gains a member.
    lacking = {
        asset: families - {write.family for write in rows[asset].summary.writes}
        for asset, writes in added.items()
        if (families := {write.family for write in writes if write.family})
    }
    for asset, siblings in history.of_families(lacking).items():
        rows[asset].summary.settled += siblings
    for asset, writes in added.items():
        summary = rows[asset].summary
        summary.fresh += writes
        if len(summary.fresh) > _MOST_FRESH:
            summary.settled, summary.fresh = essential(summary.writes, asset, facts), []


def _write_rows(by_name: dict[str, list[Write]], facts: StoredFacts) -> list[Row]:
    """`until` is when the write last changed what the graph shows, if that is later than `since`."""
    rows = set()
    for name, writes in by_name.items():
        key = name_key(name)
        for write in writes:
            body, family, until = pack(write), write.family ^ key if write.family else None, write.seen
            if write.claims:
                until = max(until, *(claim.time for claim in facts.claims(write.claims)))
            rows.add((key, write.since, key_of(body), family, body, until if until > write.since else None))
    return sorted(rows)


def _delete_writes(session: Session, removed: dict[str, list[Write]]) -> None:
    rows = {(name_key(name), write.since, key_of(pack(write))) for name, writes in removed.items() for write in writes}
    session.many("DELETE FROM hw_writes WHERE name = ? AND since = ? AND key = ?", sorted(rows))
