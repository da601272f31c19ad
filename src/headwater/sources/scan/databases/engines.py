"""Reaches a database through SQLAlchemy, without writing to it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from sqlalchemy import URL, Connection, Enum, NullPool, create_engine, inspect
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, SQLAlchemyError

from headwater.model.events.contents import SchemaColumn
from headwater.sources import UsageError, missing_extra
from headwater.sources.masking import mask_text
from headwater.sources.scan.columns import UnreadableFileError
from headwater.sources.scan.databases import postgres
from headwater.sources.scan.databases.code import code_of
from headwater.sources.scan.databases.relations import ScannedCatalog, ScannedTable, first_line

_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "pg_catalog", "mysql", "sys")


def sqlite_url(path: str) -> URL:
    return URL.create("sqlite", database=Path(path).as_uri(), query={"mode": "ro", "uri": "true"})


def usable(url: URL) -> URL:
    """With the driver that Headwater installs, where none is named. Raises if the driver is missing."""
    if url.drivername in ("postgres", "postgresql"):
        url = url.set(drivername="postgresql+psycopg")
    if url.drivername.startswith("postgresql+psycopg") and "connect_timeout" not in url.query:
        url = url.update_query_dict({"connect_timeout": "10"})
    try:
        url.get_dialect().import_dbapi()
    except (NoSuchModuleError, ImportError) as error:
        if url.drivername == "postgresql+psycopg":
            raise missing_extra("postgres", "Scanning PostgreSQL") from None
        hint = "Files can be at s3:// and gs://. For a database, install its SQLAlchemy dialect and driver."
        raise UsageError(f"{url.drivername}:// can't be scanned: {error}.", hint=hint) from None
    return url


def catalog(url: URL, schemas: set[str]) -> ScannedCatalog:
    try:
        with create_engine(url, poolclass=NullPool).connect() as connection:
            if connection.dialect.name == "postgresql":
                return postgres.catalog(connection, schemas)
            found = _of_sqlite(connection) if connection.dialect.name == "sqlite" else inspected(connection, schemas)
            code = code_of(connection)
            return ScannedCatalog(
                list(found), code and [each for each in code if _is_wanted(connection, each.schema, schemas)]
            )
    except SQLAlchemyError as error:
        raise unreadable(url, error) from None


def unreadable(url: URL, error: Exception) -> UnreadableFileError:
    said = first_line(error)
    for secret in filter(None, [url.password, url.password and quote(url.password, safe="")]):
        said = said.replace(secret, "***")
    return UnreadableFileError(f"It can't be read: {mask_text(said)}.")


def _of_sqlite(connection: Connection) -> Iterator[ScannedTable]:
    """SQLAlchemy's own reflection would give types as it understands them, and not as they were declared."""
    run = connection.exec_driver_sql
    listed = run("SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name").all()
    kinds = run("PRAGMA table_list")  # which SQLite before 3.37 answers with nothing
    shadows = {row.name for row in kinds if row.type == "shadow"} if kinds.returns_rows else set()
    for name, type, sql in listed:
        if name in shadows or name.startswith("sqlite_"):
            continue
        relation = ScannedTable(None, name, is_view=type == "view", definition=sql if type == "view" else None)
        try:
            columns = run("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1", (name,))
            relation.columns = [SchemaColumn(column, declared or None, None, ()) for column, declared in columns]
            if not relation.is_view:
                quoted = connection.dialect.identifier_preparer.quote_identifier(name)
                relation.rows = run(f"SELECT count(*) FROM {quoted}").scalar()
        except DBAPIError as error:
            relation.fault = f"It can't be read: {first_line(error)}."
        yield relation


def _is_wanted(connection: Connection, schema: str | None, schemas: set[str]) -> bool:
    if not schemas and connection.dialect.name in ("mysql", "mariadb") and connection.dialect.default_schema_name:
        schemas = {connection.dialect.default_schema_name}  # there, the other schemas are other databases
    return schema is None or (schema.lower() not in _SYSTEM_SCHEMAS and (not schemas or schema in schemas))


def inspected(connection: Connection, schemas: set[str]) -> Iterator[ScannedTable]:
    """Any other database, as far as its dialect can tell. No rows are counted."""
    inspector = inspect(connection)
    for schema in sorted(inspector.get_schema_names()):
        if not _is_wanted(connection, schema, schemas):
            continue
        views = set(inspector.get_view_names(schema))
        for name in sorted(views.union(inspector.get_table_names(schema))):
            relation = ScannedTable(schema, name, is_view=name in views)
            try:
                for column in inspector.get_columns(name, schema):
                    type = "ENUM" if isinstance(column["type"], Enum) else str(column["type"])
                    type_known = None if type == "NULL" else type
                    relation.columns.append(SchemaColumn(column["name"], type_known, column.get("comment"), ()))
                with suppress(NotImplementedError):
                    relation.definition = inspector.get_view_definition(name, schema) if relation.is_view else None
                with suppress(NotImplementedError):
                    relation.comment = inspector.get_table_comment(name, schema)["text"]
            except SQLAlchemyError as error:
                relation.fault = f"It can't be read: {first_line(error)}."
            yield relation
