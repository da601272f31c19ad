"""Decides which old runs, heartbeats and profiles must be kept, so that pruning changes no current answer."""

import sqlite3

from headwater.model.events import jobs as job_rules
from headwater.store.db.database import Session
from headwater.store.log import cursors, derivations, scripts
from headwater.store.log.retention import FEWEST_RUNS
from headwater.store.pruning.survey import Survey, damaged

_ALL = 2**62
_UNBEATEN = """
    SELECT * FROM (
        SELECT *, max(seen) OVER (
            PARTITION BY {group} ORDER BY started DESC, id DESC, seen DESC
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS beaten_until
        FROM writes WHERE seen < :before {condition})
    WHERE beaten_until IS NULL OR seen > beaten_until
"""
_LEADERS = f"CREATE TABLE leaders AS {_UNBEATEN.format(group='kind', condition='')}"
_LIVE_FAMILIES = """
    AND family IN (
        SELECT family FROM leaders WHERE family UNION SELECT family FROM writes WHERE family AND seen >= :before)
"""
_KEPT_RUNS = {
    "the first of each kind of write, for first_seen": (
        "SELECT run FROM (SELECT run, min(since) FROM writes GROUP BY kind)"
    ),
    "the latest of each kind, as the graph stood at the time": "SELECT run FROM leaders",
    "those that count together with one of the latest": (
        f"SELECT run FROM ({_UNBEATEN.format(group='kind, family', condition=_LIVE_FAMILIES)})"
    ),
    "the drop that each asset was last revived from": """
        SELECT run FROM (
            SELECT run, row_number() OVER (PARTITION BY asset ORDER BY seen DESC, started DESC, id DESC) AS place
            FROM (
                SELECT *, sum(is_write) OVER (
                    PARTITION BY asset ORDER BY seen DESC, started DESC, id DESC, is_write DESC
                    ROWS UNBOUNDED PRECEDING) AS later_writes
                FROM writes WHERE seen < :before AND asset IN (SELECT asset FROM writes WHERE is_drop))
            WHERE is_drop AND later_writes)
        WHERE place = 1""",
    "each change of an asset's schema": """
        SELECT run FROM (
            SELECT run, schema, lag(schema) OVER (PARTITION BY asset ORDER BY since, seen, started, id) AS former
            FROM writes WHERE schema IS NOT NULL)
        WHERE schema IS NOT former""",
    "each job's last event": "SELECT key FROM (SELECT key, max(last) FROM runs WHERE job GROUP BY job)",
    "each job's last success": (
        "SELECT key FROM (SELECT key, max(completed) FROM runs WHERE job AND completed GROUP BY job)"
    ),
}
_OLD_PROFILES = """
    INSERT INTO doomed SELECT position, NULL, 0, 0 FROM (
        SELECT *, lag(content) OVER (PARTITION BY job ORDER BY time, version) AS former FROM descriptions)
    WHERE is_profile AND content = former AND position NOT IN needed
"""
"""One that brought a change of schema is kept."""
_OF_NEEDED_EVENTS = "SELECT run FROM needed JOIN marks USING (position)"
_CLAIMANTS = """
    WITH RECURSIVE below (key) AS (
        SELECT :key UNION SELECT runs.key FROM runs JOIN below ON parent = below.key
        UNION SELECT runs.key FROM runs JOIN below ON root = below.key)
    SELECT key, min(started) FROM below JOIN runs USING (key) WHERE key <> :key GROUP BY contents
"""
_WITH_ANCESTORS = """
    WITH RECURSIVE above (key) AS (
        SELECT :key UNION SELECT parent FROM runs JOIN above USING (key)
        UNION SELECT root FROM runs JOIN above USING (key))
    SELECT key FROM above
"""


def choose(session: Session, survey: Survey, *, force: bool) -> dict[str, int]:
    """Fills the scratch table `doomed`. Returns the publishers that hold old events back, with their counts."""
    scratch, given = survey.scratch, {"before": survey.before}
    scratch.execute(_LEADERS, given)
    for sql in _KEPT_RUNS.values():
        _keep(scratch, sql, given)
    scratch.execute("INSERT OR IGNORE INTO needed SELECT position FROM latest")
    _need(scratch, derivations.unparsed_after(session, cursors.position_of(session, "sql"), _ALL))
    _need(scratch, scripts.positions_after(session, cursors.position_of(session, "scripts"), _ALL))
    unsent = {} if force else _need_unsent(session, scratch)
    _keep(scratch, _OF_NEEDED_EVENTS, {})
    scratch.execute("CREATE TABLE followed (key PRIMARY KEY) WITHOUT ROWID")
    while _keep_claimants(scratch) + _keep_scripts(session, scratch) + _keep_recent(scratch) + _keep_groups(survey):
        pass
    scratch.execute(
        "CREATE TABLE doomed AS SELECT position, run, is_idle, kept FROM marks JOIN runs ON key = run"
        " WHERE NOT kept OR (is_idle AND position NOT IN needed) ORDER BY position"
    )
    scratch.execute("INSERT INTO doomed SELECT position, NULL, 0, 0 FROM usage WHERE position NOT IN needed")
    scratch.execute(_OLD_PROFILES)
    for (position,) in scratch.execute("SELECT position FROM doomed WHERE position NOT IN (SELECT position FROM old)"):
        raise damaged(position)
    return unsent


def _keep(scratch: sqlite3.Connection, runs: str, values: dict[str, int] | dict[str, bytes]) -> int:
    return scratch.execute(f"UPDATE runs SET kept = 1 WHERE key IN ({runs}) AND NOT kept", values).rowcount


def _need(scratch: sqlite3.Connection, positions: list[int]) -> None:
    scratch.executemany("INSERT OR IGNORE INTO needed VALUES (?)", zip(positions))


def _need_unsent(session: Session, scratch: sqlite3.Connection) -> dict[str, int]:
    unsent = {}
    for follower, position in sorted(session.rows("SELECT follower, position FROM hw_cursors")):
        if follower.startswith("publish "):
            scratch.execute("INSERT OR IGNORE INTO needed SELECT position FROM old WHERE position > ?", [position])
            [(unsent[follower],)] = scratch.execute("SELECT count(*) FROM old WHERE position > ?", [position])
    return {follower: count for follower, count in unsent.items() if count}


def _keep_claimants(scratch: sqlite3.Connection) -> int:
    """A child run's claim overrides its parent's edges, so the first run to make each claim is kept."""
    added = 0
    has_gone = "EXISTS (SELECT 1 FROM runs c WHERE c.{} = runs.key)"
    waiting = (
        "SELECT key FROM runs WHERE kept AND (has_claims OR is_open) AND key NOT IN followed"
        f" AND ({has_gone.format('parent')} OR {has_gone.format('root')})"
    )
    for (key,) in scratch.execute(waiting):
        scratch.execute("INSERT INTO followed VALUES (?)", [key])
        for claimant, _ in scratch.execute(_CLAIMANTS, {"key": key}).fetchall():
            added += _keep(scratch, _WITH_ANCESTORS, {"key": claimant})
    return added


def _keep_scripts(session: Session, scratch: sqlite3.Connection) -> int:
    """A script's lineage is rebuilt from all its statements, so they are kept or pruned together."""
    kept = "SELECT 1 FROM marks JOIN runs ON key = run WHERE position = ? AND NOT kept"
    position = 0
    while steps := scripts.positions_after(session, position, 2_000):
        position = steps[-1]
        staying = [step for step in steps if not scratch.execute(kept, [step]).fetchone()]
        _need(scratch, [step for script in scripts.scripts_of(session, staying) for step in script])
    return _keep(scratch, _OF_NEEDED_EVENTS, {}) if position else 0


def _keep_groups(survey: Survey) -> int:
    """Without its DROP, a temporary table would seem to be there still."""
    scratch, added = survey.scratch, 0
    kept = {survey.spent.group_of.get(key) for (key,) in scratch.execute("SELECT key FROM runs WHERE kept")}
    for group in filter(None, kept):
        added += sum(_keep(scratch, ":key", {"key": key}) for key in group.runs)
    return added


def _keep_recent(scratch: sqlite3.Connection) -> int:
    """Keeps enough of each job's latest runs that its edges go stale at the same time, and it uses the same columns."""
    latest = (
        "SELECT started, key, coalesce(parent, x''), kind FROM runs WHERE job = ? AND kept >= ?"
        f" ORDER BY started DESC, key DESC LIMIT {job_rules.RECENT_RUNS}"
    )

    def judged(runs: list[tuple[int, bytes, bytes, int]]) -> object:
        return job_rules.stale_after([run[:3] for run in runs]), list(dict.fromkeys(run[3] for run in runs))

    added = 0
    for (job,) in scratch.execute("SELECT DISTINCT job FROM runs WHERE job AND NOT kept").fetchall():
        recent, kept = (scratch.execute(latest, [job, least]).fetchall() for least in (0, 1))
        count = len(recent)
        while count > FEWEST_RUNS:
            if judged(sorted({*recent[: count - 1], *kept}, reverse=True)[: job_rules.RECENT_RUNS]) != judged(recent):
                break
            count -= 1
        added += sum(_keep(scratch, ":key", {"key": start[1]}) for start in recent[:count] if start not in kept)
    return added
