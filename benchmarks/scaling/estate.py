"""An invented warehouse that can grow in four ways, and a hub that holds it."""

import csv
import io
import json
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import headwater
from benchmarks import query_history
from headwater.hub.operations import by_route

Event = dict[str, Any]
Files = Mapping[str, object]
"""By path: text, or a value to save as JSON."""

NAMESPACE = "snowflake://bench"
TODAY = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)
SHARED = "SHOP.DW.CALENDAR"


class Size(NamedTuple):
    """Chains of tables, in which each is made from the one before. Every chain begins by joining `SHARED`."""

    history: int = 5
    """Nights."""
    width: int = 4
    """Columns of each table."""
    depth: int = 3
    """Tables in each chain."""
    assets: int = 1
    """Chains."""

    @property
    def columns(self) -> list[str]:
        return [f"C{number}" for number in range(self.width)]

    @property
    def steps(self) -> list[tuple[int, int]]:
        """The chain and the level of each table that a job makes."""
        return [(chain, level) for chain in range(self.assets) for level in range(1, self.depth + 1)]

    @property
    def nights(self) -> list[datetime]:
        return [TODAY - timedelta(days=ago) for ago in reversed(range(self.history))]

    def select(self, source: str, level: int = 0) -> str:
        joined = f" JOIN {SHARED} AS d ON d.DAY = s.C0" * (level == 1)
        return f"SELECT {', '.join(f's.{name}' for name in self.columns)} FROM {source} AS s{joined}"

    def statement(self, chain: int, level: int) -> str:
        return f"CREATE OR REPLACE TABLE {table(chain, level)} AS {self.select(table(chain, level - 1), level)}"


def table(chain: int, level: int) -> str:
    return f"SHOP.DW.T{chain}_{level}"


def dataset(name: str) -> Event:
    return {"namespace": NAMESPACE, "name": name}


def run(size: Size, chain: int, level: int, night: datetime, state: str = "COMPLETE", nulls: int = 0) -> Event:
    """With its SQL, a schema, column lineage and column metrics."""
    source, rows = dataset(table(chain, level - 1)), 1_000 + night.toordinal() % 5
    direct = {"transformations": [{"type": "DIRECT", "subtype": "IDENTITY"}]}
    lineage = {name: {"inputFields": [source | direct | {"field": name}]} for name in size.columns}
    metrics = {name: {"nullCount": nulls * (name == "C1"), "sum": 7 * rows} for name in size.columns}
    facets = {
        "schema": {"fields": [{"name": name, "type": "NUMBER"} for name in size.columns]},
        "columnLineage": {"fields": lineage},
        "dataQualityMetrics": {"rowCount": rows, "columnMetrics": metrics},
    }
    sql = {"sql": {"query": size.statement(chain, level)}}
    return {
        "eventType": state,
        "eventTime": (night + timedelta(seconds=level)).isoformat(),
        "job": {"namespace": "bench", "name": f"load_{chain}_{level}", "facets": sql},
        "run": {"runId": str(uuid.uuid4())},
        "inputs": [source, *[dataset(SHARED)] * (level == 1)],
        "outputs": [dataset(table(chain, level)) | ({"facets": facets} if state == "COMPLETE" else {})],
    }


def runs(size: Size) -> Iterator[Event]:
    """On the last night a column turns half null, and every third job fails."""
    for night in size.nights:
        for chain, level in size.steps:
            fails = night == TODAY and level % 3 == 2
            yield run(size, chain, level, night, "FAIL" if fails else "COMPLETE", 500 * (night == TODAY))


def lines(events: Iterable[Event]) -> str:
    return "".join(json.dumps(each) + "\n" for each in events)


def sheet(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    csv.writer(text := io.StringIO()).writerows([header, *rows])
    return text.getvalue()


def snowflake_history(statements: Iterable[tuple[datetime, str]]) -> str:
    rows = (
        [uuid.uuid4(), sql, "SHOP", "DW", number, "ANN", "SUCCESS", *[f"{time:%F %T} +0000"] * 2]
        for number, (time, sql) in enumerate(statements)
    )
    return sheet(query_history.COLUMNS.upper().split(), rows)


def catalog(size: Size) -> Files:
    """Each chain has a tagged column at its top, and a report at its end."""
    assets: dict[str, object] = {}
    for chain in range(size.assets):
        assets[table(chain, 1)] = {"owner": f"team{chain}", "columns": {"C1": {"tags": ["pii"]}}}
        assets[f"report{chain}"] = {"kind": "report"}
    links = [{"from": table(chain, size.depth), "to": f"report{chain}"} for chain in range(size.assets)]
    return {"catalog.yml": f"assets: {json.dumps(assets)}\nlinks: {json.dumps(links)}\n"}


def connectors(size: Size) -> Event:
    connector = "com.wepay.kafka.connect.bigquery.BigQuerySinkConnector"
    sink = {"connector.class": connector, "project": "shop", "defaultDataset": "raw"}
    configs = {f"sink{chain}": sink | {"topics": f"topic{chain}"} for chain in range(size.assets)}
    status = {"connector": {"state": "RUNNING"}, "tasks": [{"id": 0, "state": "RUNNING"}]}
    return {name: {"info": {"config": each}, "status": status} for name, each in configs.items()}


def save(folder: Path, files: Files) -> Path:
    for name, body in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body if isinstance(body, str) else json.dumps(body))
    return folder


class Estate:
    """`first`, `last` and `job` are of the first chain."""

    def __init__(self, hub: headwater.Hub, size: Size, folder: Path) -> None:
        self.hub, self.size, self._folder, self._numbers = hub, size, folder, count()
        self.first, self.last, self.job = table(0, 1), table(0, size.depth), "bench/load_0_1"

    def fill(self) -> None:
        size = self.size
        reads = (
            (night + timedelta(hours=1), f"SELECT C0 FROM {table(chain, size.depth)}")
            for night in size.nights
            for chain in range(size.assets)
        )
        self.ingest({"events.jsonl": lines(runs(size))})
        self.ingest({"history.csv": snowflake_history(reads)}, namespace=NAMESPACE)
        self.ingest(catalog(size))

    def number(self) -> int:
        """A new one each time, so that a repeated write is not a duplicate."""
        return next(self._numbers)

    def saved(self, files: Files) -> Path:
        (folder := self._folder / str(self.number())).mkdir(parents=True)
        return save(folder, files)

    def ingest(self, files: Files, **options: Any) -> None:
        stored(self.hub.ingest(self.saved(files), **options))

    def ask(self, route: str, **arguments: object) -> Any:
        return self.hub.backend.call(by_route()[route](**arguments))

    def fqn(self, name: str) -> str:
        return str(self.ask("lookup", asset=name))


def stored(report: headwater.IngestReport) -> None:
    if report.rejected or not report.accepted:
        raise SystemExit(f"An input of the benchmark was not stored: {report}")
