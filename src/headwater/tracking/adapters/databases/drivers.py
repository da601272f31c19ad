"""What differs between DB-API drivers: how a connection names its database, and what can be asked of it."""

import re
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Any

from headwater.sources.names.datasets import dialect_of
from headwater.sources.names.locations import Database as Location
from headwater.sql.results import Table
from headwater.tracking.capture.recording import Schema

_SETTING = re.compile(r"(\w[\w ]*)=\{?([^;}]*)")
_ODBC_SCHEMES = {"sql server": "mssql", "postgres": "postgres", "mysql": "mysql", "snowflake": "snowflake"}


class Driver:
    """Any driver. It is asked nothing, since a query of ours could show in the script's session or in its bill."""

    can_ask_afterwards = True
    """Whether a question leaves the result of the script's last statement alone."""

    def __init__(self, scheme: str, *, autocommits: bool = False) -> None:
        self.scheme, self._autocommits = scheme, autocommits

    @property
    def dialect(self) -> str:
        return dialect_of(f"{self.scheme}://")

    def location(self, connection: Any, given: Mapping[str, Any]) -> Location | None:
        """`given` holds the arguments of `connect`, if the run saw that call."""
        text = given.get("dsn")
        settings = {key.strip().lower(): value for key, value in _SETTING.findall(text if type(text) is str else "")}
        settings |= given

        def setting(*names: str) -> str | None:
            for value in [*map(settings.get, names), *(getattr(connection, name, None) for name in names)]:
                if value and type(value) in (str, bytes, int):
                    return value.decode() if isinstance(value, bytes) else str(value)
            return None

        named = [scheme for word, scheme in _ODBC_SCHEMES.items() if word in str(settings.get("driver")).lower()]
        scheme, host = self.scheme or next(iter(named), ""), setting("account", "host", "server", "server_hostname")
        if address := re.fullmatch(r"(?:.*@)?(?://)?([\w.-]+(?::\d+)?)/([\w.]+)", setting("dsn") or ""):
            return Location(f"{scheme}://{address[1]}", self.dialect, address[2]) if scheme else None
        if not (scheme and host):
            return None
        host, port = host.removeprefix("tcp:").replace(",", ":"), None if scheme == "snowflake" else setting("port")
        namespace = f"{scheme}://{host}" + (f":{port}" if port and ":" not in host else "")
        database = setting("database", "db", "dbname", "catalog", "service_name")
        return Location(namespace, dialect_of(namespace), database, setting("schema"))

    def in_transaction(self, connection: Any) -> bool | None:
        """None if the driver doesn't say."""
        return None

    def autocommits(self, connection: Any) -> bool:
        setting = getattr(connection, "autocommit", None)
        return setting if isinstance(setting, bool) else self._autocommits

    def has_failed(self, connection: Any) -> bool:
        """Whether the transaction can only be rolled back."""
        return False

    def columns(self, connection: Any, table: Table) -> Schema | None:
        return None

    def schema_of(self, connection: Any, name: Table) -> str | None:
        """Where a bare name is found, or else would be created."""
        return None


class MySqlDriver(Driver):
    can_ask_afterwards = False

    def columns(self, connection: Any, table: Table) -> Schema | None:
        """An error doesn't end a transaction here."""
        name = ".".join("`" + part.replace("`", "``") + "`" for part in table.parts)
        with suppress(Exception), closing(connection.cursor()) as cursor:
            cursor.execute(f"SHOW COLUMNS FROM {name}")
            rows = [list(row.values() if isinstance(row, dict) else row)[:2] for row in cursor.fetchall()]
            texts = [[each if isinstance(each, str) else each.decode() for each in row] for row in rows]
            return [(column, kind) for column, kind in texts]
        return None

    def in_transaction(self, connection: Any) -> bool | None:
        status = getattr(connection, "server_status", None)
        return bool(status & 1) if isinstance(status, int) else None

    def autocommits(self, connection: Any) -> bool:
        """mysql-connector's `autocommit` property would send a query."""
        getter = getattr(connection, "get_autocommit", None)
        return bool(getter() if getter else getattr(connection, "_autocommit", False))


DRIVERS: dict[str, Driver] = {
    **dict.fromkeys(("pymysql", "MySQLdb", "mysql.connector", "mariadb"), MySqlDriver("mysql")),
    **dict.fromkeys(("oracledb", "cx_Oracle"), Driver("oracle")),
    "pg8000": Driver("postgres"),
    "redshift_connector": Driver("redshift"),
    "pymssql": Driver("mssql"),
    "pyodbc": Driver(""),
    "snowflake.connector": Driver("snowflake", autocommits=True),
    "trino.dbapi": Driver("trino", autocommits=True),
    "databricks.sql": Driver("unitycatalog", autocommits=True),
}
"""By module. SQLite's and PostgreSQL's are added when they are imported."""


def driver_of(connection: object) -> Driver | None:
    modules = {kind.__module__.partition(".")[0] for kind in type(connection).__mro__}
    return next((driver for name, driver in DRIVERS.items() if name.partition(".")[0] in modules), None)
