"""From the tables and files in SQL to OpenLineage datasets."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from headwater.model.events.routines import RoutineCode
from headwater.model.names import fqn, globs
from headwater.model.names.openlineage import locate, to_fqn
from headwater.model.names.systems import BY_PREFIX, BY_SCHEME
from headwater.sql.results import Table

_DIALECT_OF = {"mssql": "tsql", "awsathena": "athena", "unitycatalog": "databricks", "fabric-warehouse": "tsql"}
_QUERY = re.compile(r"(?s)\?[\w-]+=.*")  # any other question mark is a wildcard
_CASE_SENSITIVE = ("bigquery", "mysql", "clickhouse")
_USUAL_SCHEMA = {"postgres": "public", "redshift": "public", "snowflake": "public", "tsql": "dbo", "duckdb": "main"}
_WITHOUT_SCHEMAS = ("mysql", "hive", "teradata", "clickhouse", "sqlite")
_SCHEMA_PARAMETER = re.compile(r"(?i)(?:search_path|[?&;](?:current)?schema)=([^&; ]+)")
_SEARCH_PATH_ENTRY = re.compile(r'\s*(?:"([^"]+)"|([^,]*[^,\s]))')


class Dataset(NamedTuple):
    """An asset as OpenLineage names it, such as `Dataset("postgres://db:5432", "shop.public.orders")`."""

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
        if scheme == "kafka":
            return Dataset(f"kafka://{host}", path.lstrip("/"))
        if scheme in ("azure", "https") and host.endswith(".core.windows.net"):
            container, _, path = path.lstrip("/").partition("/")
            return Dataset(f"abfss://{container}@{host}", path or "/")
        return Dataset(
            f"{scheme}://{host}", (path.partition("?")[0] if "http" in scheme else _QUERY.sub("", path)) or "/"
        )
    if location.startswith("/") or location[1:3] in (":\\", ":/"):
        return Dataset("file", os.path.realpath(location) if _is_there(Path(), location) else location)
    for folder in folders:
        if _is_there(folder, location):
            return Dataset("file", os.path.realpath(folder / location))
    return Dataset(fqn.CUSTOM, location.removeprefix("./"))


def _is_there(folder: Path, location: str) -> bool:
    """A pattern is, if the folder that it names is, or if it matches something."""
    if not globs.has_wildcard(location):
        return os.path.exists(folder / location)
    above = os.path.dirname(globs.fixed_start(location))
    return os.path.exists(folder / above) if above else any(glob.iglob(location, root_dir=folder))


def levels_of(name: str) -> list[str]:
    """The database and schema in the FQN of a table that has a namespace."""
    prefix, segments = fqn.split(name)
    instance = BY_PREFIX[prefix].instance if prefix in BY_PREFIX else (0,)
    return [level for index, level in enumerate(segments[:-1]) if index not in instance]


def _defaults_in(namespace: str) -> tuple[str | None, str | None]:
    """The database and the search path, as a connection's URL gives them."""
    location = locate(namespace)
    system = BY_SCHEME.get(location.scheme)
    if not system or not location.host or system.holds_paths or system.prefix in (fqn.CUSTOM, "bigquery", "kafka"):
        return None, None
    levels = levels_of(to_fqn(namespace, "_").fqn) if location.path.strip("/") or ";" in location.host else []
    database, _, schema = "".join(levels[:1]).partition("/")
    given = _SCHEMA_PARAMETER.search(unquote(location.path))
    return database or None, given[1] if given else schema or None


def beside_routine(table: Table, followed: Iterable[RoutineCode]) -> Dataset | None:
    """A table that a called body names in full is on the routine's server."""
    places = {
        (each.routine.namespace, each.dialect) for each in followed if len(each.routine.parts) == len(table.parts)
    }
    return Naming(*places.pop()).dataset(table) if len(places) == 1 and len(table.parts) > 1 else None


class Naming:
    """Gives the dataset for a table in SQL that runs on the server `namespace`, with a default database and schema."""

    def __init__(self, namespace: str, dialect: str, database: str | None = None, schema: str | None = None) -> None:
        self._namespace, self._dialect = namespace, dialect
        self._system = BY_SCHEME.get(locate(namespace).scheme)
        in_namespace, its_schema = _defaults_in(namespace)
        database, search_path = database or in_namespace, _SEARCH_PATH_ENTRY.findall(schema or its_schema or "")
        schemas = [quoted or plain for quoted, plain in search_path if "$user" not in (quoted, plain)]
        schema, self._later_schemas = (schemas or [None])[0], tuple(schemas[1:])
        self._exact_schemas = {quoted for quoted, _ in search_path if quoted}
        if database and dialect not in _WITHOUT_SCHEMAS:
            schema = schema or _USUAL_SCHEMA.get(dialect)
        # Where there are no schemas, the two words mean one thing.
        self._levels = (database or schema,) if dialect in _WITHOUT_SCHEMAS else (database, schema)

    @property
    def defaults(self) -> tuple[str, ...]:
        """The database, and then the search path."""
        return (*filter(None, self._levels), *self._later_schemas) if all(self._levels) else ()

    def is_complete(self, table: Table) -> bool:
        """Whether it is known what server, database and schema the table is in."""
        return table.is_foreign or (
            self._namespace != fqn.CUSTOM and all(self._levels[: max(0, len(self._levels) + 1 - len(table.parts))])
        )

    def dataset(self, table: Table) -> Dataset:
        if table.is_foreign:
            return Dataset(fqn.CUSTOM, str(table).lower())
        parts = [*zip(table.parts, table.quoted or [False] * len(table.parts), strict=True)]
        for level in reversed(self._levels[: max(0, len(self._levels) + 1 - len(parts))]):
            if not level:
                break
            parts.insert(0, (level, False))
        if len(parts) > 1 and parts[-2][0] in self._exact_schemas:
            parts[-2] = (parts[-2][0], True)
        return Dataset(self._namespace, ".".join(self.spelled(*part) for part in parts))

    def spelled(self, part: str, is_quoted: bool) -> str:
        if system := self._system:
            needs_quotes = system.prefix != "bigquery" and ("." in part or (is_quoted and self._dialect != "duckdb"))
            return '"' + part.replace('"', '""') + '"' if needs_quotes else (system.fold or str)(part)
        keeps_case = self._dialect in _CASE_SENSITIVE or (is_quoted and self._dialect == "postgres")
        return part if keeps_case or self._namespace != fqn.CUSTOM else part.lower()
