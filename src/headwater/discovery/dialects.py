"""Tells a dialect from the words that only it has."""

import re
from collections import Counter
from collections.abc import Iterable

_MARKS = {
    "bigquery": r"`[\w-]+\.[\w-]+\.[\w*-]+`|\b(?:safe_cast|safe_divide|int64|float64|_table_suffix|countif)\b",
    "snowflake": r"\b(?:iff\s*\(|lateral flatten|timestamp_[nl]tz|transient table|use (?:warehouse|role)|zeroifnull)",
    "tsql": r"(?m:^\s*go\s*$)|\[dbo\]|\bdbo\.|\b(?:nvarchar|nolock|set nocount|datetime2|uniqueidentifier)\b",
    "oracle": r"\b(?:varchar2|from dual|package body|dbms_\w+|rownum|connect by)\b",
    "postgres": r"\b(?:plpgsql|(?:big)?serial|jsonb|on conflict|create extension|timestamptz|search_path)\b",
    "redshift": r"\b(?:distkey|sortkey|diststyle|iam_role)\b",
    "mysql": r"\b(?:auto_increment|engine\s*=\s*innodb|on duplicate key)\b|(?m:^delimiter )",
    "databricks": r"databricks notebook|\b(?:streaming (?:live )?table|using delta|zorder by|live\.\w|cloud_files)",
    "spark": r"\b(?:lateral view|insert overwrite table|stored as (?:parquet|orc|textfile)|using parquet)\b",
    "clickhouse": r"\b\w*mergetree\b|\b(?:lowcardinality|uint(?:8|16|32|64))\b",
    "duckdb": r"\b(?:read_csv(?:_auto)?|read_parquet|read_json_auto)\s*\(",
}
_ALSO_ON = {"postgres": ("redshift", "duckdb", "sqlite"), "spark": ("databricks",), "databricks": ("spark",)}


def may_run_on(guess: str | None, dialect: str) -> bool:
    """Whether a system borrowed some of the words that led to the guess."""
    return dialect in _ALSO_ON.get(guess or "", ())


def likely_dialect(texts: Iterable[str]) -> str | None:
    """The one that the most files show signs of."""
    votes = Counter(name for text in texts for name, mark in _MARKS.items() if re.search(mark, text, re.IGNORECASE))
    return max(votes, key=votes.__getitem__, default=None)
