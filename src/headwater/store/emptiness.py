"""Says which tables are empty. Most hubs leave many so, and one statement then spares a look-up in each."""

from headwater.store import schema
from headwater.store.db.database import HubTable, Session

_OFTEN_EMPTY = [
    table.name
    for table in (
        schema.CLAIMS,
        schema.CONTAINER_ALIASES,
        schema.DELETED,
        schema.FILES,
        schema.JOB_VERSIONS,
        schema.MERGES,
        schema.OUTDATED_USES,
        schema.PATTERNS,
        schema.REDACTED,
        schema.SERIES,
        schema.SKIPS,
        schema.USED_SCHEMAS,
        schema.USES,
    )
]
_PROBE = "SELECT " + ", ".join(f"EXISTS (SELECT 1 FROM {name})" for name in _OFTEN_EMPTY)


def is_empty(session: Session, table: HubTable) -> bool:
    """True is certain. A table that this very transaction has emptied may still give False."""
    if session.empty_tables is None:
        [filled] = session.rows(_PROBE)
        session.empty_tables = {name for name, has_rows in zip(_OFTEN_EMPTY, filled, strict=True) if not has_rows}
    return table.name in session.empty_tables
