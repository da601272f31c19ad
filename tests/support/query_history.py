"""Writes query histories, and reads what a hub made of them in short."""

import json
import tempfile
from datetime import timedelta
from pathlib import Path

from headwater.model.names import fqn
from tests.support.events import day

SNOWFLAKE, POSTGRES = "snowflake://acme-prod", "postgres://db:5432"


def snowflake_rows(*statements, start=0, **shared):
    """A minute apart, from a day's number. Each is SQL, or SQL with the columns that differ."""
    rows = []
    for number, statement in enumerate(statements):
        sql, own = statement if isinstance(statement, tuple) else (statement, {})
        began = day(start) + timedelta(minutes=number)
        row = {"query_id": f"q{start}-{number}", "query_text": sql, "execution_status": "SUCCESS", "session_id": start}
        row |= {"user_name": "ETL", "database_name": "SHOP", "schema_name": "PUBLIC"}
        rows.append(row | {"start_time": str(began), "end_time": str(began + timedelta(seconds=3))} | shared | own)
    return rows


def postgres_log(*statements, start=0, user="etl"):
    """A line that begins in capitals and a colon, such as `ERROR:  …`, is logged as it is."""
    lines = []
    for number, text in enumerate(statements):
        message = text if text.partition(":  ")[1] else f"LOG:  statement: {text}"
        time = day(start) + timedelta(seconds=number)
        lines.append(f"{time:%F %T}.000 UTC [{int(start * 100) + 7}] {user}@shop " + message.replace("\n", "\n\t"))
    return "\n".join(lines) + "\n"


def read(hub, *histories, namespace=None, **options):
    """Each is a log's text or an export's rows, and becomes a file."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"history{number}") for number in range(len(histories))]
        for path, each in zip(paths, histories, strict=True):
            path.write_text(each if isinstance(each, str) else "".join(f"{json.dumps(row)}\n" for row in each))
        usual = POSTGRES if isinstance(histories[0], str) else SNOWFLAKE
        report = hub.ingest(paths, namespace=namespace or usual, **options)
    assert [each for each in report.problems if each.kind == "rejected"] == []
    return report


def short(name):
    return fqn.split(name)[1][-1].lower()


def assets(hub):
    return {hit.fqn for hit in hub.search("", limit=1_000, ever=True).hits}


def tables(hub):
    return set(map(short, assets(hub)))


def edges(hub):
    """Each as `source>target`, once for each job that has it."""
    found = (edge for asset in assets(hub) for edge in hub.upstream(asset, depth=1).edges if edge.target == asset)
    return sorted(f"{short(edge.source)}>{short(edge.target)}" for edge in found)


def origins(hub, table, column, type="DIRECT"):
    found = hub.upstream(table, column=column, depth=1).edges
    return {f"{short(edge.source)}.{edge.source_column.lower()}" for edge in found if edge.type == type}


def states(hub, table):
    return [run.state for run in reversed(hub.show(table).operational.runs)]


def reads(hub, table, column=None):
    """By user."""
    return {each.user: each.reads for each in hub.show(table, column=column).operational.usage.readers}
