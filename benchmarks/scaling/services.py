"""Stand-ins on loopback that tell of the estate, and the pulls that ask them. Their own CPU time is counted too."""

import gzip
import io
import json
import os
import zipfile
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

import headwater
from benchmarks import bi
from tests.support import cloud
from tests.support.dataplex import Lineage
from tests.support.kafka import Cluster
from tests.support.stand_ins import page, standing_in

from . import estate, query_logs
from .estate import Size, stored, table

_PAGE = 100
_LOGINS = """SNOWFLAKE_PASSWORD SNOWFLAKE_DISABLE_PLATFORM_DETECTION DATABRICKS_TOKEN LOOKERSDK_CLIENT_ID POWERBI_TOKEN
    LOOKERSDK_CLIENT_SECRET TABLEAU_TOKEN_NAME TABLEAU_TOKEN METABASE_API_KEY SUPERSET_USERNAME SUPERSET_PASSWORD"""
_DATABASE = {"id": 1, "name": "shop", "hostName": "db", "port": 5432}

Answer = Callable[[str, dict[str, str], Any], object]
"""To a path, a query and a body. The query also has the URL of the `server`."""


def pull(service: str, answer: Answer, location: str, folder: Path, /, address: str = "url", **settings: str) -> None:
    """With made-up logins in place of any real ones."""
    logins = dict.fromkeys(_LOGINS.split(), "1")
    logins |= {"SNOWFLAKE_HOME": str(folder), "DATABRICKS_CONFIG_FILE": str(folder / "none")}

    def answering(path: str, query: dict[str, str]) -> object:
        body = gzip.decompress(server.body) if server.body[:1] == b"\x1f" else server.body
        return answer(path, query | {"server": server.url}, json.loads(body) if body[:1] == b"{" else {})

    with patch.dict(os.environ, logins), standing_in(answering) as server, headwater.connect(location) as hub:
        stored(hub.pull(service, set={address: server.url, **settings}, kafka_server="kafka:9092"))


def consume(location: str, folder: Path) -> None:
    events = (folder / "events.jsonl").read_bytes().splitlines()
    with closing(Cluster()) as cluster, headwater.connect(location) as hub:
        cluster.create("lineage", 4)
        cluster.send("lineage", events, 4)
        stored(report := hub.consume("lineage", bootstrap_servers=cluster.servers, until_caught_up=True))
    if report.accepted != len(events):
        raise SystemExit("The mock broker has dropped some events. Use a smaller scale.")


def pull_dataplex(location: str, folder: Path) -> None:
    with Lineage() as google, headwater.connect(location) as hub:
        for event in map(json.loads, (folder / "events.jsonl").read_text().splitlines()):
            name, time = event["job"]["name"], event["eventTime"]
            run = google.add_run(google.add_process(name, name, "CUSTOM"), event["run"]["runId"], time)
            source, target = (f"bigquery:{event[side][0]['name'].lower()}" for side in ("inputs", "outputs"))
            google.add_event(run, [(source, target)], time)
        stored(hub.pull("dataplex", project="shop", location="us", endpoint=google.url))


def bigquery(size: Size) -> Answer:
    def job(chain: int, level: int) -> cloud.Job:
        source, target = (table(chain, each).lower() for each in (level - 1, level))
        return cloud.Job(size.select(source), target, [source])

    jobs = [job(*step).api(night) for night in reversed(size.nights) for step in size.steps]

    def answer(path: str, query: dict[str, str], body: Any) -> object:
        low, high = int(query.get("minCreationTime", 0)), int(query.get("maxCreationTime", 2**62))
        return page("jobs", [j for j in jobs if low <= int(j["statistics"]["creationTime"]) <= high], query, 1_000)

    return answer


def transfers(size: Size) -> Answer:
    config = f"projects/{cloud.NUMBER}/locations/eu/transferConfigs/load"
    runs = [
        cloud.s3_transfer(table=f"t{chain}", minute=night) | {"name": f"{config}/runs/{chain}-{night}"}
        for night in range(size.history)
        for chain in range(size.assets)
    ]
    return lambda path, query, _: (
        page("transferRuns", runs, query, _PAGE) if path.endswith("/runs") else {"transferConfigs": [{"name": config}]}
    )


def kafka_connect(size: Size) -> Answer:
    listing = estate.connectors(size)
    return lambda path, *_: listing if path.endswith("/connectors") else {}


def snowflake(size: Size) -> Answer:
    rows = query_logs.snowflake(size)
    sizes = {"nullable": True, "scale": 0, "precision": 0, "length": 100_000, "byteLength": 100_000}
    columns = [{"name": name.upper(), "type": "text"} | sizes for name in rows[0]]
    session = {"token": "t", "masterToken": "m", "sessionId": 1, "parameters": [], "sessionInfo": {}}
    session |= {"validityInSeconds": 3600, "masterValidityInSeconds": 3600}

    def answer(path: str, query: dict[str, str], body: Any) -> object:
        cells = [list(row.values()) for row in rows] if "account_usage" in body.get("sqlText", "") else []
        result = {"rowtype": columns, "rowset": cells, "total": len(cells), "returned": len(cells)}
        result |= {"queryId": "q", "queryResultFormat": "json", "statementTypeId": 4096}
        return {"success": True, "data": session if path.endswith("login-request") else result}

    return answer


def databricks(size: Size) -> Answer:
    rows = query_logs.databricks(size)

    def answer(path: str, query: dict[str, str], body: Any) -> object:
        if path == "/storage":
            return [list(row.values()) for row in rows]
        links = [{"external_link": f"{query['server']}/storage"}] * ("query.history" in body.get("statement", ""))
        manifest = {"schema": {"columns": [{"name": name} for name in rows[0]]}, "total_chunk_count": len(links)}
        done = {"statement_id": "s", "status": {"state": "SUCCEEDED"}, "manifest": manifest}
        return done | {"result": {"chunk_index": 0, "external_links": links}} if body else {}

    return answer


def looker(size: Size) -> Answer:
    """A dashboard and an explore for each chain."""
    ids = [{"id": str(chain)} for chain in range(size.assets)]

    def answer(path: str, query: dict[str, str], body: Any) -> object:
        *_, kind, id = path.split("/")
        tile = {"id": id, "result_maker": {"query": {"model": "m", "view": f"v{id}", "fields": [f"v{id}.n"]}}}
        measures = [{"name": f"{id}.n", "type": "sum", "sql": "${TABLE}.n"}]
        answers: Mapping[str, object] = {
            "4.0": {"access_token": "t", "token_type": "Bearer", "expires_in": 3600} if id == "login" else [],
            "dashboards": {"id": id, "title": id, "dashboard_elements": [tile]},
            "explores": {"view_name": id, "sql_table_name": f"s.{id}", "fields": {"measures": measures}},
            "connections": {"dialect_name": "postgres", "host": "db", "port": "5432", "database": "shop"},
        }
        return ids[int(query["offset"]) :][:_PAGE] * (kind == "dashboards") if id == "search" else answers[kind]

    return answer


def tableau(size: Size) -> Answer:
    def of_chain(id: str) -> dict[str, object]:
        column = {"name": "n", "table": {"id": f"t{id}"}}
        return {
            "sheets": {"id": f"s{id}", "name": id, "datasourceFields": [{"id": f"f{id}"}]},
            "embeddedDatasources": {"id": f"e{id}", "name": id, "upstreamTables": [{"id": f"t{id}"}]},
            "fields": {"id": f"f{id}", "name": "n", "datasource": {"id": f"e{id}"}, "upstreamColumns": [column]},
            "databaseTables": {
                "id": f"t{id}",
                "fullName": f"s.t{id}",
                "connectionType": "postgres",
                "database": _DATABASE,
            },
        }

    chains = [of_chain(str(chain)) for chain in range(size.assets)]
    user = "<user id='u' name='ann' siteRole='ServerAdministrator'/>"

    def answer(path: str, query: dict[str, str], body: Any) -> object:
        if not path.endswith("graphql"):
            inner = user if "/users/" in path else f"<credentials token='t'><site id='s'/>{user}</credentials>"
            return f"<tsResponse xmlns='http://tableau.com/api'>{inner}</tsResponse>"
        kind, start = body["query"].split()[1].partition("(")[0], int(body["variables"]["afterToken"] or 0)
        nodes = [each[kind] for each in chains[start : start + _PAGE] if kind in each]
        more = {"hasNextPage": start + _PAGE < len(chains), "endCursor": str(start + _PAGE)}
        return {"data": {f"{kind}Connection": {"nodes": nodes, "pageInfo": more}}}

    return answer


def powerbi(size: Size) -> Answer:
    def model(id: int) -> object:
        source = f'PostgreSQL.Database("db", "shop"){{[Schema="s",Item="t{id}"]}}[Data]'
        return {"id": f"m{id}", "name": f"M{id}", "tables": [{"name": "T", "source": [{"expression": source}]}]}

    reports = [{"id": f"r{id}", "name": f"R{id}", "datasetId": f"m{id}"} for id in range(size.assets)]
    scan = {"workspaces": [{"id": "w", "reports": reports, "datasets": list(map(model, range(size.assets)))}]}
    answers = {"modified": [{"id": "w"}], "scanResult/scan": scan}
    return lambda path, *_: answers.get(path.partition("/workspaces/")[2], {"id": "scan", "status": "Succeeded"})


def metabase(size: Size) -> Answer:
    cards = {f"card/{name.removesuffix('.json')}": card for name, card in bi.metabase(size.assets).items()}
    database = {"id": 1, "name": "shop", "engine": "postgres", "details": {"host": "db", "dbname": "shop"}}
    items = [{"model": "card", "id": number + 1} for number in range(size.assets)]
    answers = cards | {"collection": [{"id": 1}], "collection/1/items": items, "database": {"data": [database]}}
    return lambda path, *_: answers.get(path.removeprefix("/api/"), database | {"tables": []})


def superset(size: Size) -> Answer:
    files = bi.superset(size.assets)

    def answer(path: str, query: dict[str, str], body: Any) -> object:
        if not path.endswith("/export/"):
            charts = [{"id": id, "uuid": f"c{id}"} for id in range(size.assets)] * ("/chart/" in path)
            return {"access_token": "t", "result": charts, "count": len(charts)}
        with zipfile.ZipFile(export := io.BytesIO(), "w") as archive:
            archive.writestr("export/databases/shop.yaml", "uuid: x\nsqlalchemy_uri: postgresql://db/shop")
            for id in query["q"].strip("!()").split(","):
                for name in (f"charts/{id}.yaml", f"datasets/shop/{id}.yaml"):
                    archive.writestr(f"export/{name}", str(files[name]))
        return 200, export.getvalue()

    return answer
