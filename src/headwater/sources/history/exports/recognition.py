"""Tells each system's exports by their columns, and its logs by their lines."""

import re
from collections.abc import Collection

POSTGRES_CSVLOG = re.compile(
    r'(?m)^"?\d{4}-\d\d-\d\d [^,\n]{8,40},[^\n]{0,300}?,"?[0-9a-f]{6,}\.[0-9a-f]+"?,'
    r'"?\d+"?,[^\n]*,"?[A-Z]{3,7}"?,"?\w{1,5}"?,'
)
POSTGRES_LINE = re.compile(
    r"(?m)^([^\t\n].{0,400}?|)(?<![A-Z])(LOG|ERROR|FATAL|PANIC|DETAIL|STATEMENT|HINT|CONTEXT|WARNING|NOTICE|INFO|DEBUG|QUERY"
    r"|LOCATION):  (?:([0-9A-Z]{5}): )?"
)
POSTGRES_LOG = re.compile(
    rf"{POSTGRES_CSVLOG.pattern}|^[^\n{{]{{0,400}}LOG:  (?:\w{{5}}: )?(?:statement:|execute |duration:"
    r"|starting PostgreSQL|checkpoint |connection (?:received|authorized)|database system)"
)
MYSQL_LOG = re.compile(
    r"(?m)^Time\s+Id\s+Command\s+Argument$"
    r"|^(?:\d{6} [ \d]\d:\d\d:\d\d|\d{4}-\d\d-\d\dT\S+|\t)\t *\d+ (?:Query|Connect)\t"
)


def _has(keys: Collection[str], *choices: str) -> bool:
    """Each choice lists columns, of which one must be there."""
    return all(any(name in keys for name in choice.split()) for choice in choices)


def is_snowflake(keys: Collection[str]) -> bool:
    is_access = _has(keys, "query_id", "direct_objects_accessed objects_modified")
    return is_access or _has(keys, "query_id", "query_text", "execution_status")


def is_databricks(keys: Collection[str]) -> bool:
    is_lineage = _has(keys, "source_table_full_name target_table_full_name source_table_name", "event_time")
    return is_lineage or _has(keys, "statement_id", "statement_text", "execution_status")


def is_redshift(keys: Collection[str]) -> bool:
    if _has(keys, "query_id"):
        return _has(keys, "query_text", "status") or _has(keys, "sequence", "text")
    others = {"user_id", "isolation_level", "transaction_start_time", "commit_start_time", "commit_end_time"}
    is_only_that = len(set(keys) - others - {"", "index_level_0", "unnamed_0"}) <= 2 or _has(
        keys, "commit_end_time isolation_level"
    )
    return _has(keys, "transaction_id", "status") and is_only_that


def is_postgres(keys: Collection[str]) -> bool:
    return _has(keys, "queryid userid dbid", "query", "calls") or _has(
        keys, "error_severity", "message", "timestamp log_time"
    )


def is_mysql(keys: Collection[str]) -> bool:
    is_summary = _has(keys, "digest_text", "count_star sum_errors")
    return (
        is_summary
        or _has(keys, "thread_id", "command_type", "argument")
        or _has(keys, "thread_id", "sql_text", "event_id")
    )


def is_clickhouse(keys: Collection[str]) -> bool:
    is_dated = _has(keys, "event_time event_time_microseconds")
    return is_dated and (_has(keys, "query", "query_id", "type") or _has(keys, "view_name", "view_query"))
