"""Superset's exports, and a real Superset on a real PostgreSQL."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml

import headwater
from headwater.store.log import log
from tests.support.bi import columns, warnings, write
from tests.support.checkout import ROOT
from tests.support.postgres import execute, free_port
from tests.support.waiting import eventually

SUPERSET = Path(os.environ.get("HEADWATER_TEST_SUPERSET", ROOT / ".venv-superset/bin/python"))
DATASET = {
    "uuid": "s",
    "table_name": "t",
    "schema": "public",
    "database_uuid": "d",
    "columns": [*({"column_name": name} for name in "abcd"), {"column_name": "twice", "expression": "b * 2"}],
    "metrics": [{"metric_name": "a", "expression": "SUM(c)"}],
}
VIRTUAL = """SELECT x AS a, y AS b FROM u
    {% if filter_values('z') %} WHERE z IN {{ filter_values('z') | where_in }} {% endif %}"""
CASES = [
    ({"groupby": ["a"], "entity": "d"}, {}, "t.a"),
    ({"groupby": ["twice"], "metrics": ["a"]}, {}, "t.b t.c"),
    ({"query_mode": "raw", "all_columns": ["a"], "groupby": ["b"], "order_by_cols": ['["d", true]']}, {}, "t.a t.d"),
    ({"metric": {"aggregate": "MAX", "column": {"column_name": "a"}}, "granularity_sqla": "d"}, {}, "t.a"),
    ({"x_axis": {"sqlExpression": "lower(unlisted)"}, "adhoc_filters": [{"subject": "d"}]}, {}, "t.d t.unlisted"),
    (
        {"groupby": ["a"]},
        {"sql": VIRTUAL, "columns": [{"column_name": "a"}, {"column_name": "b"}], "metrics": []},
        "u.x u.z",
    ),
]


def export(folder, params, dataset):
    files = {
        "databases/d.yaml": {
            "uuid": "d",
            "database_name": "Shop",
            "sqlalchemy_uri": "postgresql://ada:hunter2@db/shop",
        },
        "datasets/Shop/t.yaml": DATASET | dataset,
        "charts/c.yaml": {
            "uuid": "c",
            "slice_name": "Chart",
            "viz_type": "table",
            "dataset_uuid": "s",
            "params": params,
        },
        "dashboards/b.yaml": {
            "uuid": "b",
            "dashboard_title": "Board",
            "position": {"x": {"type": "CHART", "meta": {"uuid": "c"}}},
        },
    }
    return write(folder / "export", {name: yaml.safe_dump(body) for name, body in files.items()})


@pytest.mark.parametrize(("params", "dataset", "expected"), CASES)
def test_a_charts_settings(local_hub, tmp_path, params, dataset, expected):
    archive = shutil.make_archive(tmp_path / "all", "zip", export(tmp_path, params, dataset).parent, "export")
    assert warnings(local_hub.ingest(archive)) == []
    assert columns(local_hub, "Board") == expected


def test_no_login_or_filter_value_is_stored_even_of_a_rejected_file(local_hub, tmp_path):
    folder = export(tmp_path, {"adhoc_filters": [{"subject": "a", "comparator": "hunter2"}]}, {})
    write(folder, {"databases/bad.yaml": "sqlalchemy_uri: [postgresql://ada:hunter2@db"})
    report = local_hub.ingest(folder)
    with local_hub.backend.store.read() as session:
        stored = [each.body for each in log.records_at(session, [1, 2, 3]).values()]
    assert (report.accepted, report.rejected) == (3, 1)
    assert "columnLineage" in str(stored)
    assert "hunter2" not in str([stored, report, local_hub.rejected()])


def test_yaml_that_expands_without_bound_is_refused(local_hub, tmp_path):
    lines = [f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]" for n in range(40)]
    write(tmp_path, {"chart.yaml": "\n".join(["slice_name: &a0 [x]", *lines])})
    assert "too many values" in warnings(local_hub.ingest(tmp_path))[0]


@pytest.fixture
def superset(tmp_path):
    """A client that is signed in as its admin."""
    if not SUPERSET.exists():
        pytest.skip("Superset is not installed. `make test` installs it.")
    settings = {
        "SECRET_KEY": "only for this test " * 3,
        "SQLALCHEMY_DATABASE_URI": f"sqlite:///{tmp_path}/superset.db?check_same_thread=false",
        "WTF_CSRF_ENABLED": False,
        "TALISMAN_ENABLED": False,
        "FAB_API_MAX_PAGE_SIZE": 1,
    }
    write(tmp_path, {"settings.py": "\n".join(f"{name} = {value!r}" for name, value in settings.items())})
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {
        "SUPERSET_CONFIG_PATH": f"{tmp_path}/settings.py",
        "SUPERSET_HOME": str(tmp_path),
        "SCARF_ANALYTICS": "false",
    }
    port = free_port()
    command = [SUPERSET, "-P", ROOT / "tests/support/superset_server.py", str(port)]
    with (
        (tmp_path / "log").open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1/", timeout=120) as client,
    ):

        def signed_in():
            assert server.poll() is None, (tmp_path / "log").read_text()[-2000:]
            with suppress(httpx.ConnectError):
                return client.post("security/login", json={"username": "ada", "password": "secret", "provider": "db"})

        try:
            eventually(signed_in, seconds=400)
            client.headers["Authorization"] = f"Bearer {signed_in().json()['access_token']}"
            yield client
        finally:
            server.terminate()


@pytest.fixture
def hub_in_file(tmp_path):
    with headwater.connect(tmp_path / "hub.db") as opened:
        yield opened


@pytest.mark.slow
@pytest.mark.service
def test_check_names_a_real_dashboard_when_its_column_is_dropped(
    hub_in_file, postgres_database, superset, tmp_path, monkeypatch
):
    def made(kind, **body):
        answer = superset.post(f"{kind}/", json=body)
        assert answer.is_success, answer.text
        return answer.json()["id"]

    def checked(column):
        path = write(tmp_path, {"drop.sql": f"ALTER TABLE orders DROP COLUMN {column}"}) / "drop.sql"
        arguments = ["--hub", tmp_path / "hub.db", "check", path, "--namespace", postgres_database]
        return subprocess.run([sys.executable, "-m", "headwater", *arguments], capture_output=True, text=True)

    execute(postgres_database, "CREATE TABLE orders (week date, amount numeric, country text, note text)")
    database = made("database", database_name="Shop", sqlalchemy_uri=postgres_database)
    dataset = made("dataset", database=database, schema="public", table_name="orders")
    board = made("dashboard", dashboard_title="Weekly revenue")
    revenue = {"expressionType": "SQL", "sqlExpression": "SUM(amount)", "label": "Revenue"}
    charts = {
        "Revenue by week": {"groupby": ["week"], "metrics": [revenue]},
        "Orders by country": {"groupby": ["country"], "metrics": ["count"]},
    }
    for title, params in charts.items():
        given = {
            "datasource_id": dataset,
            "datasource_type": "table",
            "dashboards": [board],
            "params": json.dumps(params),
        }
        made("chart", slice_name=title, viz_type="table", **given)

    monkeypatch.setenv("SUPERSET_USERNAME", "ada")
    monkeypatch.setenv("SUPERSET_PASSWORD", "secret")
    url = str(superset.base_url)
    hub_in_file.scan(postgres_database)
    assert warnings(hub_in_file.pull("superset", url)) == []
    about = hub_in_file.show("Weekly revenue").business
    assert (about.owners, about.url) == (
        ["Ada Byron <ada@example.com>"],
        url.replace("api/v1", f"superset/dashboard/{board}"),
    )
    broken, safe = checked("amount"), checked("note")
    assert (broken.returncode, safe.returncode) == (1, 0), broken.stderr + safe.stdout
    assert broken.stdout.splitlines()[2].startswith("  Weekly revenue (superset:dashboard.")
    assert "chart Revenue by week" in broken.stdout
    assert "Orders by country" not in broken.stdout

    superset.delete(f"dashboard/{board}").raise_for_status()
    hub_in_file.pull("superset", url)
    assert "Weekly revenue" not in checked("amount").stdout
