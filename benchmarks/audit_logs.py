"""How fast BigQuery's audit entries ingest, beside as many OpenLineage events in the same run.

python benchmarks/audit_logs.py [--queries 2000] [--runs 50] [--repeats 3]

Each query recurs hourly with other literals. The OpenLineage events tell of the same runs, one each, and come
with their column lineage, so their SQL is not parsed. Each `headwater ingest` goes into an empty hub.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import headwater

PRODUCER, SPEC = "https://example.com/bench", "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/"
FACET = {"_producer": PRODUCER, "_schemaURL": f"{SPEC}BaseFacet"}
COLUMNS = ["id", "day", "region", "status", "quantity", "amount"]
SELECT = (
    "SELECT o.id, o.day, c.region, o.status, SUM(o.quantity) AS quantity, SUM(o.amount * {rate}) AS amount\n"
    "FROM `{first}` AS o JOIN `{second}` AS c ON o.customer_id = c.id\n"
    "WHERE o.day >= DATE '{day}' AND o.batch = {batch} AND c.name != 'test {batch}' AND o.kind IN ({kinds})\n"
    "GROUP BY 1, 2, 3, 4"
)
STATEMENTS = {
    "CREATE_TABLE_AS_SELECT": "CREATE OR REPLACE TABLE `{target}` AS\n{select}",
    "INSERT": f"INSERT INTO `{{target}}` ({', '.join(COLUMNS)})\n{{select}}",
    "MERGE": "MERGE `{target}` t USING ({select}) s ON t.id = s.id\nWHEN MATCHED THEN UPDATE SET amount = s.amount\n"
    "WHEN NOT MATCHED THEN INSERT (id, amount) VALUES (s.id, s.amount)",
    "SELECT": "{select}",
}


def table(number: int) -> str:
    return f"bench.area{number // 100}.table{number}"


def run(number: int, hour: int, chance: random.Random) -> tuple[dict[str, Any], dict[str, Any]]:
    """One run of a query, as an audit entry and as an OpenLineage event."""
    kind, statement = list(STATEMENTS.items())[number % len(STATEMENTS)]
    target, first, second = table(number + 2), table(number // 2), table(number // 2 + 1)
    began = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hour, seconds=number)
    ended, rows, job_id = (began + timedelta(seconds=9)).isoformat(), chance.randrange(10**6), f"job_{number}_{hour}"
    kinds = ", ".join(str(chance.randrange(99)) for _ in range(chance.randint(1, 4)))
    select = SELECT.format(first=first, second=second, rate=chance.random(), day=began.date(), batch=rows, kinds=kinds)
    sql = f"/* {job_id} */ " + statement.format(target=target, select=select)
    written, *read = ("projects/{}/datasets/{}/tables/{}".format(*name.split(".")) for name in (target, first, second))
    config = {"query": sql, "statementType": kind, "destinationTable": written, "writeDisposition": "WRITE_TRUNCATE"}
    statistics = {"referencedTables": read, "outputRowCount": str(rows), "totalBilledBytes": str(rows * 80)}
    job = {
        "jobName": f"projects/bench/jobs/{job_id}",
        "jobConfig": {"type": "QUERY", "queryConfig": config},
        "jobStatus": {"jobState": "DONE"},
        "jobStats": {"startTime": began.isoformat(), "endTime": ended, "queryStats": statistics},
    }
    payload = {
        "@type": "type.googleapis.com/google.cloud.audit.AuditLog",
        "authenticationInfo": {"principalEmail": "etl@bench.iam.gserviceaccount.com"},
        "serviceName": "bigquery.googleapis.com",
        "methodName": "google.cloud.bigquery.v2.JobService.InsertJob",
        "resourceName": job["jobName"],
        "metadata": {"jobChange": {"after": "DONE", "job": job}},
    }
    log = "projects/bench/logs/cloudaudit.googleapis.com%2Fdata_access"
    inputs = [{"namespace": "bigquery", "name": name} for name in (first, second)]
    lineage = {name: {"inputFields": [inputs[name == "region"] | {"field": name}]} for name in COLUMNS}
    schema = FACET | {"fields": [{"name": name, "type": "INT64"} for name in COLUMNS]}
    output = {
        "facets": {"schema": schema, "columnLineage": FACET | {"fields": lineage}},
        "outputFacets": {"outputStatistics": FACET | {"rowCount": rows}},
    }
    return {"insertId": job_id, "logName": log, "timestamp": ended, "protoPayload": payload}, {
        "eventType": "COMPLETE",
        "eventTime": ended,
        "producer": PRODUCER,
        "schemaURL": f"{SPEC}RunEvent",
        "run": {"runId": str(uuid.UUID(int=chance.getrandbits(128)))},
        "job": {"namespace": "bench", "name": target, "facets": {"sql": FACET | {"query": sql}}},
        "inputs": inputs,
        "outputs": [{"namespace": "bigquery", "name": target} | output],
    }


def ingest(file: Path, queries: int) -> tuple[float, float]:
    """Its seconds on the clock, and of CPU in all its processes."""
    with tempfile.TemporaryDirectory() as folder:
        location, before = f"{folder}/hub.db", os.times()
        started = time.perf_counter()
        command = [sys.executable, "-m", "headwater", "--hub", location, "ingest", str(file)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds, cpu = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
        with headwater.connect(location) as hub:
            traced = hub.upstream(table(queries + 1), column="amount", depth=1).edges
        if len({edge.job for edge in traced}) != 1 or "amount" not in {edge.source_column for edge in traced}:
            sys.exit(f"{file.name} did not give the last table one job and its column lineage.")
        return seconds, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("queries", 2000), ("runs", 50), ("repeats", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options, chance = parser.parse_args(), random.Random(5)
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "audit.jsonl"), Path(folder, "openlineage.jsonl")
        with files[0].open("w") as entries, files[1].open("w") as events:
            for hour in range(options.runs):
                for number in range(options.queries):
                    for file, record in zip((entries, events), run(number, hour, chance), strict=True):
                        file.write(json.dumps(record) + "\n")
        rounds = [[ingest(file, options.queries) for file in files] for _ in range(options.repeats)]
    count = options.queries * options.runs
    print(f"{count:,} records, best of {options.repeats} | audit entries/s | OpenLineage events/s | ratio")
    for index, measure in enumerate(["on the clock", "in CPU time"]):
        audit, plain = (count / min(each[side][index] for each in rounds) for side in (0, 1))
        print(f"{measure} | {audit:,.0f} | {plain:,.0f} | {audit / plain:.2f}")


if __name__ == "__main__":
    main()
