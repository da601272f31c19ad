"""The functions that connect to a database, and the way down from there to a table."""

import re
from dataclasses import dataclass, replace
from typing import Any

from headwater.sources.bi.core.connections import Address
from headwater.sources.bi.core.lineage import BiRelation, opaque
from headwater.sources.bi.core.snapshot import Snapshot

_PLATFORMS = {
    "Sql": "mssql",
    "PostgreSQL": "postgres",
    "MySQL": "mysql",
    "MariaDB": "mysql",
    "Oracle": "oracle",
    "Teradata": "teradata",
    "DB2": "db2",
    "AmazonRedshift": "redshift",
    "AmazonAthena": "athena",
    "Snowflake": "snowflake",
    "GoogleBigQuery": "bigquery",
    "GoogleBigQueryAad": "bigquery",
    "Databricks": "databricks",
    "DatabricksMultiCloud": "databricks",
    "Odbc": "",
    "OleDb": "",
}
_WITH_DATABASE = ("mssql", "postgres", "mysql", "db2", "redshift")
_NOT_KNOWN = "A parameter with no value, or a computed text, says what it reads."


@dataclass(frozen=True)
class ConnectedServer:
    """A connection, with as much of a table's name as has been chosen."""

    address: Address
    has_database: bool = False

    def query(self, snapshot: Snapshot, text: Any) -> BiRelation:
        if not isinstance(text, str):
            return opaque(_NOT_KNOWN, is_unread=True)
        return snapshot.connection(self.address).query(text)

    def in_schema(self, schema: str | None) -> "ConnectedServer":
        return replace(self, address=replace(self.address, schema=schema or self.address.schema))

    def related(self, column: str) -> dict[str, str | None] | None:
        """The table behind a column such as `Sales.Customer`, or `Date(ShipDateKey)` if several keys lead there."""
        if self.address.scheme not in (*_WITH_DATABASE, "oracle"):
            return None
        schema, _, name = column.partition("(")[0].rpartition(".")
        return {"Schema": schema or None, "Item": name}

    def item(self, snapshot: Snapshot, given: dict[str, Any]) -> "ConnectedServer | BiRelation":
        """One step down, such as `{[Name="x", Kind="Schema"]}`."""
        address, kind = self.address, given.get("Kind")
        if not all(isinstance(each, str | None) for each in given.values()):
            return opaque(_NOT_KNOWN, is_unread=True)
        database, schema = given.get("Catalog") or address.database, given.get("Schema") or address.schema
        name = given.get("Item") or given.get("Name")
        if name and "Item" not in given and kind not in ("Table", "View"):
            if kind == "Database" or (kind != "Schema" and not self.has_database):
                database, name = name, None
            elif kind == "Schema" or not (schema or address.scheme == "mysql"):
                schema, name = name, None
        if name:
            schema, name = name.split(".", 1) if "." in name and not schema else (schema, name)
            return snapshot.connection(replace(address, database=database, schema=None)).table(schema, name)
        return ConnectedServer(replace(address, database=database, schema=schema), True)


def connected(snapshot: Snapshot, function: str, arguments: list[Any]) -> ConnectedServer | BiRelation | None:
    """None if the function is no database's."""
    family, _, verb = function.partition(".")
    if (platform := _PLATFORMS.get(family)) is None:
        return None
    first, second = (each if isinstance(each, str) else None for each in [*arguments, None, None][:2])
    options = next((each for each in arguments if isinstance(each, dict)), {})
    if not platform:
        address = address_in(first or "")
    elif platform in ("bigquery", "athena"):  # whose argument is a DSN, or nothing
        address = Address(first or family, platform)
    else:
        first = first and re.sub(r"(?s).*@|;.*", "", first)  # it names the connection, so it must hold no login
        host, _, service = (first or "").partition("/") if platform == "oracle" else (first, "", "")
        database = second if platform in _WITH_DATABASE else service or options.get("Catalog") or None
        address = Address(host or family, platform, host or None, None, database if isinstance(database, str) else None)
    takes_database = verb == "Database" and platform in (*_WITH_DATABASE, "oracle", "teradata")
    server = ConnectedServer(address, takes_database or bool(address.database and platform))
    if verb == "Query" and not platform:
        return server.query(snapshot, second)
    return server.query(snapshot, options["Query"]) if "Query" in options else server


def address_in(text: str) -> Address:
    """Of a connection string, of which nothing else is kept."""
    pairs = re.findall(r"""([^=;]+)=\s*(\{[^}]*\}|"[^"]*"|'[^']*'|[^;]*)""", text)
    given = {key.strip().lower(): value.strip().strip("{}\"'") for key, value in pairs}
    host = given.get("data source") or given.get("server") or given.get("host")
    name = given.get("dsn") or host or (text if not pairs else None) or "ODBC"
    platform = given.get("driver") or given.get("provider") or ("mssql" if "initial catalog" in given else "")
    return Address(name, platform, host, given.get("port"), given.get("initial catalog") or given.get("database"))
