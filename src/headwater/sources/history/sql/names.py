"""Gives each table and file of a history the one name that `scan`, dbt and Airflow give it."""

import re
from collections.abc import Mapping
from functools import lru_cache

from headwater.sources.analysis import Table
from headwater.sources.history.executions import Warehouse
from headwater.sources.history.sql.shapes import TEMPORARY_PREFIX
from headwater.sources.names import Dataset, Naming, file_dataset

TEMPORARY = "temporary"
"""The namespace of a session's own tables. No event has it."""

_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)')
_IS_FILE = re.compile(r"\w+:/|[/@]")
_ID = "[0-9a-f_]{32,36}"
_SCRATCH = re.compile(
    rf"(?i)__dbt_(?:tmp|backup|new_data)\w*\"?$|(?:^|\.)\"?(?:fivetran_\w+_staging\"?\.|segment_{_ID}|staging_\w+_{_ID}"
    r"|ge_te?mp_|gx_temp_|snowpark_temp_|volt_tt_)"
)
_DBT_SUFFIX = re.compile(r'(?i)__dbt_(?:tmp|new_data)\w*(?="?$)')


@lru_cache(maxsize=16_384)
def is_scratch(dataset: Dataset) -> bool:
    """Whether it is named like a table that a tool fills only to use it up."""
    return dataset.namespace == TEMPORARY or bool(_SCRATCH.search(dataset.name))


def built_by(scratch: Dataset) -> Dataset | None:
    """The model's table, for a table of dbt's own."""
    name, count = _DBT_SUFFIX.subn("", scratch.name)
    return Dataset(scratch.namespace, name) if count and scratch.namespace != TEMPORARY else None


def table_named(name: str) -> Table:
    if _IS_FILE.match(name):
        return Table((re.sub(r"(?<=://)[^/@:]*:[^@]*@|\?.*", "", name),), (True,), is_file=True)
    parts = _PART.findall(name)
    return Table(tuple("".join(each).replace('""', '"') for each in parts), tuple(not each[2] for each in parts))


class TableNames:
    def __init__(self, warehouse: Warehouse, namespace: str, settings: Mapping[str, str]) -> None:
        self._warehouse, self._settings, self.namespace = warehouse, settings, namespace
        self._system_part = re.compile(warehouse.system_tables, re.IGNORECASE)
        self.dataset = lru_cache(maxsize=32_768)(self._dataset)
        self._naming = lru_cache(maxsize=1_024)(self._new_naming)

    def _new_naming(self, database: str | None, schema: str | None) -> Naming:
        database, schema = (
            database or self._settings.get("default_database"),
            schema or self._settings.get("default_schema"),
        )
        if self._warehouse.dialect == "databricks" and database:
            schema = schema or "default"
        return Naming(self.namespace, self._warehouse.dialect, database, schema)

    def _dataset(self, table: Table, database: str | None, schema: str | None) -> Dataset | None:
        """None for a table of the system's own, and for a file whose name was a literal."""
        if table.is_file:
            return None if "?" in str(table) else file_dataset(str(table))
        if self._system_part.fullmatch(".".join(table.parts[-3:])):
            return None
        if table.parts[-1].startswith(TEMPORARY_PREFIX):
            return Dataset(TEMPORARY, table.parts[-1].lower())
        naming = self._naming(database, schema)
        found = naming.dataset(table)
        if self._warehouse.dialect == "databricks":
            return Dataset(found.namespace, found.name.lower())
        # Quotes that change nothing must not make a second name.
        quoted = list(table.quoted)
        for index in range(len(quoted)):
            quoted[index] = False
            quoted[index] = naming.dataset(Table(table.parts, tuple(quoted))).fqn != found.fqn
        return naming.dataset(Table(table.parts, tuple(quoted)))

    def temporary(self, table: Table, database: str | None, schema: str | None) -> Dataset:
        """What it is called if it is temporary."""
        found = self._warehouse.temporaries_have_schemas and self.dataset(table, database, schema)
        return Dataset(TEMPORARY, found.name if found else str(table).lower())

    def prefix(self, kind: str, name: str, database: str | None) -> str | None:
        """How the names of the tables in a SCHEMA or a DATABASE begin."""
        rest = "._._" if kind == "DATABASE" and self._warehouse.has_schemas else "._"
        found = self.dataset(table_named(name + rest), database, None)
        return found.name.removesuffix(rest) + "." if found else None

    def is_complete(self, table: Table, database: str | None, schema: str | None) -> bool:
        return table.is_file or self._naming(database, schema).is_complete(table)

    def search_path(self, database: str | None, schema: str | None) -> list[str]:
        listed = (schema or self._settings.get("default_schema") or "").split(",")
        return [name for each in listed if (name := each.strip()) and "$user" not in name]
