"""The store's tables as they are now. Backup, rebuild, verify, redaction and pruning all work from this list.

A new table needs a line here and a statement in `migrations`. The text index is each database's own, and is not listed.
"""

from dataclasses import dataclass
from enum import Enum, auto

from headwater.store.db.database import HubTable


class Role(Enum):
    SETTINGS = auto()
    """The hub's format, and settings that are read from the log."""
    LOG = auto()
    """A backup carries it."""
    STATE = auto()
    """The log can't make it again, so a backup carries it, and redaction rewrites it."""
    PROJECTION = auto()
    """A rebuild makes it from the log, and `verify` compares it with a replay."""
    INDEX = auto()
    """A rebuild makes it too, but it may lag behind the log, so it is not compared."""


@dataclass(frozen=True, kw_only=True)
class StoreTable(HubTable):
    role: Role
    key: list[str]
    """Its first columns."""
    pruned_by: str | None
    """The column that has an asset's name, if its rows go when pruning removes that name."""


TABLES: list[StoreTable] = []


def with_role(*roles: Role) -> list[StoreTable]:
    return [table for table in TABLES if table.role in roles]


def _table(
    name: str,
    role: Role,
    key: str,
    rest: str = "",
    *,
    updates: str = "",
    keeps_first: bool = False,
    pruned_by: str | None = None,
) -> StoreTable:
    """A column is an integer unless `:bytes` or `:text` follows its name.

    Putting a row whose key is there already `updates` some columns, or `keeps_first`, or is an error.
    """
    columns = {column: kind or "int" for each in f"{key} {rest}".split() for column, _, kind in [each.partition(":")]}
    keys, on_conflict = list(columns)[: len(key.split())], "ON CONFLICT DO NOTHING" * keeps_first
    if changes := ", ".join(f"{column} = excluded.{column}" for column in updates.split()):
        on_conflict = f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {changes}"
    TABLES.append(StoreTable(name, columns, on_conflict, role=role, key=keys, pruned_by=pruned_by))
    return TABLES[-1]


META = _table("hw_meta", Role.SETTINGS, "name:text", "value")

# The log, its seals, and the hashes of the records that were redacted.
LOG = _table(
    "hw_log",
    Role.LOG,
    "position",
    "kind received occurred sender:text evidence:text content_hash:bytes fingerprint codec body:bytes",
)
SEALS = _table(
    "hw_seals",
    Role.LOG,
    "number",
    "first_position last_position sealed root:bytes previous:bytes public_key:bytes signature:bytes hints:bytes",
)
REDACTED = _table("hw_redacted", Role.LOG, "redaction position", "leaf:bytes fingerprint digest:bytes")

# How far the followers and the sources have got, and the lineage derived from SQL.
CURSORS = _table("hw_cursors", Role.STATE, "follower:text", "position")
POSITIONS = _table("hw_positions", Role.STATE, "key", "value:bytes", updates="value")
DERIVATIONS = _table(
    "hw_derivations", Role.STATE, "key", "position revision result", updates="position revision result"
)
AWAITED_SCHEMAS = _table("hw_awaited_schemas", Role.STATE, "name derivation", "fqn:bytes", keeps_first=True)
USED_SCHEMAS = _table("hw_used_schemas", Role.STATE, "name until derivation")
REDERIVATIONS = _table("hw_rederivations", Role.STATE, "position", "due failures", updates="due failures")

# Rejected records, what was published or refused, the Data Lineage API's replies, and access.
REJECTED = _table("hw_rejected", Role.STATE, "id", "body:bytes")
SENT = _table("hw_sent", Role.STATE, "key", "value", updates="value")
SET_ASIDE = _table("hw_set_aside", Role.STATE, "outlet key", "body:bytes", updates="body")
REPLIES = _table("hw_replies", Role.STATE, "key", "collection received body:bytes")
TOKENS = _table("hw_tokens", Role.STATE, "hash:bytes", "body:bytes", updates="body")
CLAIMS = _table("hw_claims", Role.STATE, "name", "body:bytes", updates="body")

# Names, and the aliases and symlinks that merge them.
NAMES = _table(
    "hw_names",
    Role.PROJECTION,
    "key",
    "reported fqn:bytes backwards:bytes leaf:bytes place:bytes",
    updates="reported",
    pruned_by="key",
)
NAME_HOLDERS = _table(
    "hw_name_holders", Role.PROJECTION, "name holder occurred version:bytes", keeps_first=True, pruned_by="name"
)
PATTERNS = _table("hw_patterns", Role.PROJECTION, "root key", "fqn:bytes", keeps_first=True, pruned_by="key")
FILES = _table("hw_files", Role.PROJECTION, "folder key", keeps_first=True, pruned_by="key")
DELETED = _table("hw_deleted", Role.PROJECTION, "name", "occurred", updates="occurred")
LINKS = _table("hw_links", Role.PROJECTION, "key", "name other body:bytes", updates="name other body", pruned_by="name")
MERGES = _table("hw_merges", Role.PROJECTION, "name", "asset body:bytes", pruned_by="name")
CONTAINER_ALIASES = _table("hw_container_aliases", Role.PROJECTION, "key", "body:bytes")

# Jobs and their runs.
JOBS = _table("hw_jobs", Role.PROJECTION, "key", "body:bytes", updates="body")
JOB_OUTPUTS = _table("hw_job_outputs", Role.PROJECTION, "job name", "until", keeps_first=True, pruned_by="name")
JOB_VERSIONS = _table("hw_milestones", Role.PROJECTION, "job kind occurred version:bytes", "position", keeps_first=True)
SERIES = _table("hw_series", Role.PROJECTION, "series job", "started", updates="started")
ROUTINES = _table("hw_routines", Role.PROJECTION, "title job", keeps_first=True)
RUNS = _table(
    "hw_runs",
    Role.PROJECTION,
    "key:bytes",
    "job started parent:bytes root:bytes body:bytes",
    updates="started parent root body",
)
HEARTBEATS = _table("hw_heartbeats", Role.PROJECTION, "run:bytes position", "body:bytes", keeps_first=True)
NOTABLE_RUNS = _table("hw_notable_runs", Role.PROJECTION, "name occurred run:bytes", keeps_first=True)

# The graph. `hw_values` has the schemas and shapes that the other tables refer to by hash.
VALUES = _table("hw_values", Role.PROJECTION, "key", "body:bytes", keeps_first=True)
READ_SCHEMAS = _table("hw_read_schemas", Role.PROJECTION, "name value", "seen", pruned_by="name")
WRITES = _table("hw_writes", Role.PROJECTION, "name since key", "family body:bytes until", keeps_first=True)
ASSETS = _table("hw_assets", Role.PROJECTION, "key", "present:bytes summary:bytes", updates="present summary")
OLDER_WRITES = _table("hw_older_writes", Role.PROJECTION, "asset key", "until body:bytes", updates="until body")
FEEDS = _table("hw_feeds", Role.PROJECTION, "source target", keeps_first=True)

# The catalog.
PROPERTIES = _table(
    "hw_statements", Role.PROJECTION, "name aspect", "occurred body:bytes", updates="occurred body", pruned_by="name"
)
PAST_PROPERTIES = _table(
    "hw_past_statements",
    Role.PROJECTION,
    "name aspect occurred value",
    "body:bytes",
    keeps_first=True,
    pruned_by="name",
)
EDITS = _table("hw_notes", Role.PROJECTION, "name position", "source body:bytes")
ENTRIES = _table("hw_entries", Role.PROJECTION, "key", "name body:bytes", updates="name body")
PROCESSES = _table("hw_processes", Role.PROJECTION, "key", "parent job position body:bytes", updates="body")
USAGE = _table("hw_usage", Role.PROJECTION, "name occurred position", "body:bytes", keeps_first=True)
RUN_DETAILS = _table("hw_run_details", Role.PROJECTION, "run:bytes", "body:bytes", updates="body")

# What makes a skipped job count again. Which jobs are skipped depends on when their events came.
SKIPS = _table("hw_skips", Role.INDEX, "cause asset shape", keeps_first=True)

# The followers' queues, and the indexes that they keep of search and of column uses.
UNPARSED = _table("hw_unparsed", Role.INDEX, "position", "lane kind occurred")
SCRIPT_STEPS = _table("hw_script_steps", Role.INDEX, "scope position", keeps_first=True)
UNINDEXED = _table("hw_unindexed", Role.INDEX, "key", keeps_first=True)
SEARCH_DOCUMENTS = _table(
    "hw_documents",
    Role.INDEX,
    "id",
    "key fqn:bytes title:text name:text columns:text labels:text prose:text filters:text",
)
OUTDATED_USES = _table("hw_outdated_uses", Role.INDEX, "key kind", "position", updates="position")
USES = _table("hw_uses", Role.INDEX, "job", "body:bytes")
READERS = _table("hw_readers", Role.INDEX, "name job")
