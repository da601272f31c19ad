"""The company's work across clouds, as the raw payloads that Google and Kafka Connect give."""

import base64
import json
import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

Json = dict[str, Any]

_DAYS = 14
_PROJECT, _NUMBER = "larkspur", "480000000001"
_REPORT = "7c41e0aa-52d9-4b1e-8f30-6a9d2be415c7"

SETTINGS = {f"project_number.{_NUMBER}": _PROJECT, "kafka_server": "kafka.larkspur.example:9092"}


class _Query(NamedTuple):
    statement_type: str
    reads: str
    writes: str | None
    rows: int
    sql: str


_QUERIES = [
    _Query(
        "CREATE_TABLE_AS_SELECT",
        "tracking.app_tracking",
        "tracking.visit_tracking",
        8_200,
        "CREATE OR REPLACE TABLE tracking.visit_tracking AS\n"
        "SELECT visit_id, user_id, MIN(seen_at) AS started_at, COUNT(screen) AS screens\n"
        "FROM tracking.app_tracking WHERE DATE(seen_at) <= '{day}' GROUP BY 1, 2",
    ),
    _Query(
        "INSERT",
        "tracking.app_tracking",
        "tracking.daily_performance",
        24,
        "INSERT INTO tracking.daily_performance (day, screen, mean_load_ms)\n"
        "SELECT DATE(seen_at), screen, AVG(load_ms) FROM tracking.app_tracking\n"
        "WHERE DATE(seen_at) = '{day}' GROUP BY 1, 2",
    ),
    _Query(
        "INSERT",
        "product.app_events",
        "product.daily_user_summary",
        3_100,
        "INSERT INTO product.daily_user_summary (day, user_id, events, spent)\n"
        "SELECT DATE(sent_at), user_id, COUNT(event_name), SUM(amount) FROM product.app_events\n"
        "WHERE DATE(sent_at) = '{day}' GROUP BY 1, 2",
    ),
    _Query(
        "SELECT",
        "product.daily_user_summary",
        None,
        28,
        "SELECT day, COUNT(DISTINCT user_id) AS active_users, SUM(spent) AS spent\n"
        "FROM `larkspur.product.daily_user_summary` WHERE day <= '{day}' GROUP BY day",
    ),
]


def payloads(today: date) -> Iterator[Json]:
    yield _connectors()
    for day in (today - timedelta(days=ago) for ago in range(_DAYS, 0, -1)):
        night = datetime.combine(day, time(1), UTC)
        yield _notification(night)
        for number, query in enumerate(_QUERIES, 1):
            yield _audit_entry(query, number, night + timedelta(minutes=20 * number))


def _connectors() -> Json:
    config = {
        "connector.class": "com.wepay.kafka.connect.bigquery.BigQuerySinkConnector",
        "topics": "app-events",
        "project": _PROJECT,
        "defaultDataset": "product",
        "sanitizeTopics": "true",
    }
    status = {"connector": {"state": "RUNNING"}, "tasks": [{"id": 0, "state": "RUNNING"}]}
    return {"app-events-to-bigquery": {"info": {"config": config}, "status": status}}


def _notification(night: datetime) -> Json:
    run = {
        "name": f"projects/{_NUMBER}/locations/us/transferConfigs/app-tracking/runs/run-{night:%Y%m%d}",
        "dataSourceId": "amazon_s3",
        "destinationDatasetId": "tracking",
        "params": {
            "data_path": "s3://larkspur-apps/app_tracking.csv",
            "destination_table_name_template": "app_tracking",
        },
        "state": "SUCCEEDED",
        "runTime": night.isoformat(),
        "startTime": night.isoformat(),
        "endTime": (night + timedelta(minutes=3)).isoformat(),
    }
    message = {"data": base64.b64encode(json.dumps(run).encode()).decode(), "messageId": f"{night:%Y%m%d}"}
    return {"message": message, "subscription": f"projects/{_PROJECT}/subscriptions/headwater"}


def _audit_entry(query: _Query, number: int, began: datetime) -> Json:
    def table(name: str) -> str:
        return "projects/{}/datasets/{}/tables/{}".format(_PROJECT, *name.split("."))

    ended, name = (began + timedelta(seconds=40)).isoformat(), f"job_{began:%Y%m%d}_{number}"
    config = {
        "query": query.sql.format(day=began.date() - timedelta(days=1)),
        "statementType": query.statement_type,
        "destinationTable": table(query.writes or f"_{'5e' * 20}.anon{'c3' * 20}"),
    }
    labels = {} if query.writes else {"requestor": "looker_studio", "looker_studio_report_id": _REPORT}
    rows = round(query.rows * random.Random(name).uniform(0.95, 1.05))
    statistics = {"referencedTables": [table(query.reads)], "outputRowCount": str(rows)}
    job = {
        "jobName": f"projects/{_PROJECT}/jobs/{name}",
        "jobConfig": {"type": "QUERY", "queryConfig": config, "labels": labels},
        "jobStatus": {"jobState": "DONE"},
        "jobStats": {"startTime": began.isoformat(), "endTime": ended, "queryStats": statistics},
    }
    payload = {
        "authenticationInfo": {"principalEmail": f"{'pipelines' if query.writes else 'reports'}@larkspur.example"},
        "methodName": "google.cloud.bigquery.v2.JobService.InsertJob",
        "metadata": {"jobChange": {"after": "DONE", "job": job}},
    }
    return {"insertId": name, "timestamp": ended, "protoPayload": payload}
