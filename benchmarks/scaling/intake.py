"""The estate as each kind of source tells of it, for an empty hub."""

import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from random import Random
from typing import NamedTuple

import httpx

import headwater
from benchmarks import audit_logs, bi
from tests.support.servers import served

from . import estate, query_logs, services
from .estate import NAMESPACE, SHARED, TODAY, Files, Size, lines, sheet, stored, table


def _ingest(location: str, folder: Path, **options: str) -> None:
    with headwater.connect(location) as hub:
        stored(hub.ingest(folder, **options))  # type: ignore[arg-type]


_ingest_sql = partial(_ingest, namespace=NAMESPACE)


class Intake(NamedTuple):
    files: Callable[[Size], Files]
    grows: str
    """The ways in which this kind of input can grow."""
    take: Callable[[str, Path], None] = _ingest


def _post(location: str, folder: Path) -> None:
    with served(location) as url, httpx.Client(base_url=url, timeout=None, trust_env=False) as client:
        for event in (folder / "events.jsonl").read_bytes().splitlines():
            headers = {"Content-Type": "application/json"}
            client.post("/api/v1/lineage", content=event, headers=headers).raise_for_status()


def _of_database(method: str, location: str, folder: Path) -> None:
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript((folder / "tables.txt").read_text())
    with headwater.connect(location) as hub:
        stored(getattr(hub, method)(folder / "shop.db"))


def _scan_files(location: str, folder: Path) -> None:
    with headwater.connect(location) as hub:
        stored(hub.scan(folder))


def _events(size: Size) -> Files:
    return {"events.jsonl": lines(estate.runs(size))}


def _model(chain: int, level: int) -> str:
    return f"t{chain}_{level}"


def _dbt(size: Size) -> Files:
    nodes = {
        f"model.shop.{_model(chain, level)}": {
            "unique_id": f"model.shop.{_model(chain, level)}",
            "resource_type": "model",
            "package_name": "shop",
            "database": "SHOP",
            "schema": "DW",
            "name": _model(chain, level),
            "config": {"materialized": "table"},
            "depends_on": {"nodes": [f"model.shop.{_model(chain, level - 1)}"] * (level > 1)},
            "compiled_code": size.select(table(chain, level - 1)),
        }
        for chain, level in size.steps
    }
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "generated_at": TODAY.isoformat(),
        "adapter_type": "snowflake",
        "project_name": "shop",
    }
    return {"manifest.json": {"metadata": metadata, "nodes": nodes, "sources": {}}}


def _dataform(size: Size) -> Files:
    files = {"workflow_settings.yaml": "defaultProject: shop\ndefaultDataset: dw\n"}
    for chain, level in size.steps:
        source = f'${{ref("{_model(chain, level - 1)}")}}' if level > 1 else SHARED
        files[f"definitions/{_model(chain, level)}.sqlx"] = f'config {{ type: "table" }}\n{size.select(source)}'
    return files


def _sqlmesh(size: Size) -> Files:
    model = "MODEL (name {}, kind FULL);\n{}"
    return {"config.yaml": "model_defaults:\n  dialect: snowflake\n"} | {
        f"models/{_model(chain, level)}.sql": model.format(table(chain, level), size.select(table(chain, level - 1)))
        for chain, level in size.steps
    }


def _audit_log(size: Size) -> Files:
    chance = Random(5)
    hours, queries = range(size.history), range(len(size.steps))
    return {"audit.jsonl": lines(audit_logs.run(number, hour, chance)[0] for hour in hours for number in queries)}


def _lineage_log(size: Size) -> Files:
    rows = (
        [_model(chain, level), table(chain, level - 1), table(chain, level), f"{night:%F %T}"]
        for night in size.nights
        for chain, level in size.steps
    )
    return {"log.csv": sheet(["step_name", "input_tables", "output_table", "run_at"], rows)}


def _edits(size: Size) -> Files:
    links = [{"from": _model(chain, level - 1), "to": _model(chain, level)} for chain, level in size.steps]
    described = {"owner": "ann", "columns": {name: {"description": "A number."} for name in size.columns}}
    assets = {_model(*step): described for step in size.steps}
    return {"catalog.yml": f"assets: {json.dumps(assets)}\nlinks: {json.dumps(links)}\n"}


def _tables(size: Size) -> Files:
    columns, row = ", ".join(f"{name} INTEGER" for name in size.columns), ", ".join("1" * size.width)
    script = "CREATE TABLE {0} ({1}); INSERT INTO {0} VALUES ({2});"
    return {"tables.txt": f"BEGIN; {''.join(script.format(_model(*step), columns, row) for step in size.steps)} END;"}


def _narrower_tables(size: Size) -> Files:
    """A profile writes a dozen aggregates for each column, so the usual widths would take minutes."""
    return _tables(size._replace(width=max(2, size.width // 10)))


def _csv_files(size: Size) -> Files:
    return {f"{_model(*step)}/data.csv": sheet(size.columns, [range(size.width)]) for step in size.steps}


def _bi_project(tool: Callable[[int], Files], size: Size) -> Files:
    return tool(size.assets)


_CODE, _RUNS = "width depth assets", "history width depth assets"
_GOOGLE = {"address": "endpoint", "project": "shop"}


def _history(rows: Callable[[Size], query_logs.Rows], namespace: str) -> Intake:
    return Intake(lambda size: query_logs.exported(rows(size)), _RUNS, partial(_ingest, namespace=namespace))


def _pull(stand_in: Callable[[Size], services.Answer], grows: str = "assets", **settings: str) -> Intake:
    """Its input is compared by the size of the estate's events."""

    def take(location: str, folder: Path) -> None:
        size = Size(*json.loads((folder / "size.json").read_text()))
        services.pull(stand_in.__name__.replace("_", "-"), stand_in(size), location, folder, **settings)

    return Intake(lambda size: {**_events(size), "size.json": size}, grows, take)


INTAKE = {
    "event files": Intake(_events, _RUNS),
    "events over HTTP": Intake(_events, _RUNS, _post),
    "consume": Intake(_events, _RUNS, services.consume),
    "SQL files": Intake(lambda s: {f"{_model(*step)}.sql": s.statement(*step) for step in s.steps}, _CODE, _ingest_sql),
    "one SQL script": Intake(lambda s: {"all.sql": ";\n".join(s.statement(*x) for x in s.steps)}, _CODE, _ingest_sql),
    "dbt": Intake(_dbt, _CODE, _ingest_sql),
    "Dataform": Intake(_dataform, _CODE),
    "SQLMesh": Intake(_sqlmesh, _CODE, _ingest_sql),
    "Snowflake history": Intake(
        lambda s: {"q.csv": estate.snowflake_history(query_logs.statements(s))}, _RUNS, _ingest_sql
    ),
    "PostgreSQL log": Intake(query_logs.postgres, _RUNS, partial(_ingest, namespace="postgres://db:5432")),
    "Databricks history": _history(query_logs.databricks, "databricks://bench"),
    "Redshift history": _history(query_logs.redshift, "redshift://db:5439"),
    "ClickHouse history": _history(query_logs.clickhouse, "clickhouse://db:8123"),
    "MySQL history": _history(query_logs.mysql, "mysql://db:3306"),
    "BigQuery jobs": Intake(query_logs.bigquery, _RUNS),
    "BigQuery audit log": Intake(_audit_log, "history assets"),
    "lineage log": Intake(_lineage_log, "history depth assets"),
    "Kafka Connect": Intake(
        lambda s: {"connectors.json": estate.connectors(s)}, "assets", partial(_ingest, kafka_server="kafka:9092")
    ),
    "catalog file": Intake(_edits, _CODE),
    "scan of a database": Intake(_tables, "width assets", partial(_of_database, "scan")),
    "scan of files": Intake(_csv_files, "width assets", _scan_files),
    "profile": Intake(_narrower_tables, "width assets", partial(_of_database, "profile")),
    "pull bigquery": _pull(services.bigquery, _RUNS, **_GOOGLE),
    "pull transfers": _pull(services.transfers, "history assets", location="eu", **_GOOGLE),
    "pull dataplex": Intake(_events, "history depth assets", services.pull_dataplex),
    "pull snowflake": _pull(services.snowflake, _RUNS, address="endpoint", account="bench", user="ann"),
    "pull databricks": _pull(services.databricks, _RUNS, warehouse="w"),
    "pull kafka-connect": _pull(services.kafka_connect),
    **{f"pull {name}": _pull(getattr(services, name)) for name in bi.TOOLS},
} | {
    name: Intake(partial(_bi_project, tool), "assets", partial(_ingest, namespace="postgres://db/shop"))
    for name, tool in bi.TOOLS.items()
}
