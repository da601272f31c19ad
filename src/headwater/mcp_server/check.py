"""The `check` tool. It is written by hand because a model has SQL as text, where `Hub.check` takes files."""

import tempfile
from pathlib import Path
from typing import Annotated

import msgspec
from pydantic import Field

from headwater.hub.hub import Hub
from headwater.model import limits
from headwater.model.errors import HeadwaterError, UsageError

_QUERY_FILE = "query.sql"


def check(
    hub: Hub,
    sql: Annotated[str, Field(description="Whole statements, such as CREATE TABLE … AS SELECT or ALTER TABLE.")],
    dialect: Annotated[str | None, Field(description="Such as bigquery, snowflake or postgres.")] = None,
    namespace: Annotated[str | None, Field(description="The tables' OpenLineage namespace.")] = None,
    default_database: str | None = None,
    default_schema: str | None = None,
    var: Annotated[dict[str, str] | None, Field(description="Values for placeholders.")] = None,
) -> object:
    """Whether changed SQL removes, renames or retypes a column that is still used. Nothing is run or stored.

    The verdict is safe, breaking, or unknown if something could not be analysed or `blind_spots` may hide a use.
    A column whose logic changes is listed as redefined, with all that it reaches.
    """
    if len(content := sql.encode(errors="replace")) > limits.EVENT_BYTES:
        raise UsageError(f"The SQL is larger than {limits.EVENT_BYTES // limits.MIB} MiB.", hint="Send less.")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, _QUERY_FILE)).write_bytes(content)
        try:
            report = hub.check(
                path,
                format="sql",
                dialect=dialect,
                namespace=namespace,
                default_database=default_database,
                default_schema=default_schema,
                var=var,
            )
        except HeadwaterError as error:
            error.where = error.where and error.where.replace(str(path), _QUERY_FILE)
            raise
    spelled = msgspec.json.encode(str(path))[1:-1]
    return msgspec.json.decode(msgspec.json.encode(report).replace(spelled, _QUERY_FILE.encode()))
