"""The estate's statements, as each system's query history has them."""

from datetime import datetime, timedelta

from .estate import Files, Size, lines, sheet

Rows = list[dict[str, str]]


def statements(size: Size) -> list[tuple[datetime, str]]:
    return [
        (night + timedelta(seconds=level), size.statement(chain, level))
        for night in size.nights
        for chain, level in size.steps
    ]


def _inserts(size: Size, database: str = "SHOP.") -> list[tuple[datetime, str]]:
    """For the systems that have no CREATE OR REPLACE TABLE, or no level above the schema."""
    return [
        (
            at,
            sql.replace("CREATE OR REPLACE TABLE", "INSERT INTO")
            .replace(" AS SELECT", " SELECT")
            .replace("SHOP.", database),
        )
        for at, sql in statements(size)
    ]


def _rows(said: list[tuple[datetime, str]], id: str, text: str, time: str, **alike: str) -> Rows:
    return [{id: str(number), text: sql, time: f"{at:%F %T} +0000"} | alike for number, (at, sql) in enumerate(said, 1)]


def snowflake(size: Size) -> Rows:
    return _rows(statements(size), "query_id", "query_text", "end_time", execution_status="SUCCESS", session_id="1")


def databricks(size: Size) -> Rows:
    return _rows(statements(size), "statement_id", "statement_text", "end_time", execution_status="FINISHED")


def redshift(size: Size) -> Rows:
    """A text of over 4,000 characters is in SYS_QUERY_TEXT."""
    rows = _rows(_inserts(size), "query_id", "query_text", "end_time", status="success", session_id="1")
    pieces = [
        {"query_id": row["query_id"], "sequence": str(start // 4_000), "text": row["query_text"][start : start + 4_000]}
        for row in rows
        for start in range(0, len(row["query_text"]), 4_000)
    ]
    return [row | {"query_text": row["query_text"][:4_000]} for row in rows] + pieces


def clickhouse(size: Size) -> Rows:
    return _rows(_inserts(size, ""), "query_id", "query", "event_time", type="QueryFinish")


def mysql(size: Size) -> Rows:
    return _rows(_inserts(size, ""), "server_id", "argument", "event_time", command_type="Query", thread_id="7")


def bigquery(size: Size) -> Files:
    header = ["project_id", "job_id", "job_type", "statement_type", "state", "creation_time", "end_time", "query"]
    rows = (
        ["shop", f"job{number}", "QUERY", "CREATE_TABLE_AS_SELECT", "DONE", *[f"{at:%F %T} UTC"] * 2, sql]
        for number, (at, sql) in enumerate(statements(size))
    )
    return {"jobs.csv": sheet(header, rows)}


def postgres(size: Size) -> Files:
    line = "{:%F %T}.000 UTC [7] etl@shop LOG:  statement: {}\n"
    return {"postgresql.log": "".join(line.format(at, sql) for at, sql in _inserts(size))}


def exported(rows: Rows) -> Files:
    """A file for each view."""
    views = dict.fromkeys(tuple(row) for row in rows)
    return {f"{n}.jsonl": lines(row for row in rows if tuple(row) == view) for n, view in enumerate(views)}
