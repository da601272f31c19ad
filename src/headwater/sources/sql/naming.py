"""From the tables and files in SQL to OpenLineage datasets."""

import os
from pathlib import Path
from typing import NamedTuple

from headwater.model.names import fqn
from headwater.model.names.openlineage import locate, to_fqn
from headwater.model.names.systems import BY_SCHEME
from headwater.sql.results import Table

_DIALECT_OF = {"mssql": "tsql", "awsathena": "athena", "unitycatalog": "databricks", "fabric-warehouse": "tsql"}
_CASE_SENSITIVE = ("bigquery", "mysql", "clickhouse")
_USUAL_SCHEMA = {"postgres": "public", "redshift": "public", "snowflake": "public", "tsql": "dbo", "duckdb": "main"}
_WITHOUT_SCHEMAS = ("mysql", "hive", "teradata", "clickhouse", "sqlite")


class Dataset(NamedTuple):
    namespace: str
    name: str

    @property
    def fqn(self) -> str:
        return to_fqn(*self).fqn

    @property
    def json(self) -> dict[str, str]:
        return self._asdict()


def dialect_of(namespace: str) -> str:
    """A guess, which the analyser may not know."""
    scheme = locate(namespace).scheme
    scheme = BY_SCHEME[scheme].schemes[0] if scheme in BY_SCHEME else scheme
    return _DIALECT_OF.get(scheme, scheme)


def file_dataset(location: str, folders: tuple[Path, ...] = ()) -> Dataset:
    """A relative path is a local file if it exists in one of the folders, and otherwise just a name."""
    if location.startswith("@"):
        return Dataset("stage", location[1:].rstrip("/"))
    if "://" in location or location.startswith(("file:", "dbfs:")):
        scheme, host, path = locate(location)
        if scheme in ("azure", "https") and host.endswith(".core.windows.net"):
            container, _, path = path.lstrip("/").partition("/")
            return Dataset(f"abfss://{container}@{host}", path or "/")
        return Dataset(f"{scheme}://{host}", path.partition("?")[0] or "/")
    if location.startswith("/") or location[1:3] in (":\\", ":/"):
        return Dataset("file", os.path.realpath(location) if os.path.exists(location.partition("*")[0]) else location)
    for folder in folders:
        if os.path.exists(folder / location.partition("*")[0]):
            return Dataset("file", os.path.realpath(folder / location))
    return Dataset(fqn.CUSTOM, location.removeprefix("./"))


class Naming:
    def __init__(self, namespace: str, dialect: str, database: str | None = None, schema: str | None = None) -> None:
        self._namespace, self._dialect = namespace, dialect
        if database and dialect not in _WITHOUT_SCHEMAS:
            schema = schema or _USUAL_SCHEMA.get(dialect)
        # Where there are no schemas, the two words mean one thing.
        self._levels = (database or schema,) if dialect in _WITHOUT_SCHEMAS else (database, schema)

    @property
    def defaults(self) -> tuple[str, ...]:
        return tuple(filter(None, self._levels)) if all(self._levels) else ()

    def dataset(self, table: Table) -> Dataset:
        parts = [*zip(table.parts, table.quoted or [False] * len(table.parts), strict=True)]
        for level in reversed(self._levels[: max(0, len(self._levels) + 1 - len(parts))]):
            if not level:
                break
            parts.insert(0, (level, False))
        return Dataset(self._namespace, ".".join(self._spelled(*part) for part in parts))

    def _spelled(self, part: str, is_quoted: bool) -> str:
        system = BY_SCHEME.get(locate(self._namespace).scheme)
        if system:  # which folds names by itself
            needs_quotes = system.prefix != "bigquery" and ("." in part or (is_quoted and self._dialect != "duckdb"))
            return '"' + part.replace('"', '""') + '"' if needs_quotes else part
        keeps_case = self._dialect in _CASE_SENSITIVE or (is_quoted and self._dialect == "postgres")
        return part if keeps_case or self._namespace != fqn.CUSTOM else part.lower()
