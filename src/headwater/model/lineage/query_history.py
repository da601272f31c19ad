"""Jobs that are known only from a query history. They give way to a producer that reports the same work."""

import re

HISTORY_NAMESPACE = "query-history"

_CHANGE = re.compile(
    rf"(?:{HISTORY_NAMESPACE}|bigquery)/.+:(insert|update|delete|merge|truncate|overwrite):[0-9a-f]{{12}}"
)


def rank_of(job: str | None) -> int:
    """0 for a producer's job, 1 for one from a statement's text, and 2 for one from a warehouse's lineage alone."""
    return 0 if not job or not job.startswith(f"{HISTORY_NAMESPACE}/") else 2 if job.endswith(":write") else 1


def change_by(job: str | None) -> str | None:
    """The verb of a job that is one statement with no tag, and that changes rows."""
    found = _CHANGE.fullmatch(job or "")
    return found[1].upper() if found else None
