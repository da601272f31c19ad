import os
import socket
import subprocess
import sys
import time
from collections import Counter

import duckdb
import pytest

from headwater import UsageError, connect
from headwater.hub.operations.intake.configured import path_groups
from headwater.model import times
from tests.support import leaks, scans
from tests.support.events import pairs
from tests.support.waiting import eventually

MODELS = """
[sources.models]
ingest = "sql"
dialect = "bigquery"
default-database = "shop"
var = { zone = "dw" }
every = "1h"
"""
FILES = {
    "headwater.toml": MODELS,
    "sql/totals.sql": "CREATE TABLE ${zone}.totals AS SELECT day, amount FROM dw.orders",
    "sql/report.sql": "CREATE VIEW dw.report AS SELECT amount FROM dw.totals",
}


def test_a_failure_stops_no_other_source_and_is_a_blind_spot_until_it_is_mended(any_hub, repository):
    repository(FILES | {"headwater.toml": f'[sources.raw]\nscan = "raw.sqlite"\n{MODELS}'})
    report = any_hub.sync()
    assert [(each.name, each.status) for each in report.sources] == [("raw", "failed"), ("models", "ok")]
    assert (report.assets, report.new_assets) == (3, 3)
    assert "headwater impact bigquery:shop.dw.orders" in report.next
    for spots in (any_hub.impact("report").blind_spots, any_hub.why("report").blind_spots, any_hub.gaps().gaps[:1]):
        assert [(each.kind, "raw of shop" in each.detail) for each in spots] == [("stale_source", True)]
    repository({"sql/report.sql": FILES["sql/report.sql"] + " WHERE amount > 0"})
    redefined = any_hub.check("sql/report.sql")
    assert (redefined.verdict, [each.kind for each in redefined.blind_spots]) == ("safe", ["stale_source"])
    repository({"sql/report.sql": "CREATE VIEW dw.report AS SELECT 1 AS one FROM dw.totals"})
    assert any_hub.check("sql/report.sql").verdict == "unknown"

    scans.run("raw.sqlite", "CREATE TABLE visits (id INT)")
    assert [each.status for each in any_hub.sync("raw").sources] == ["ok"]
    assert any_hub.check("sql/report.sql").verdict == "safe"


def test_a_failing_source_is_an_incident_of_its_owner(hub, repository):
    repository({"headwater.toml": '[sources.raw]\nscan = "raw.sqlite"\nowner = "ana@example.com"'})
    hub.sync()
    assert [(each.cause, each.owners) for each in hub.status().incidents] == [("shop/raw", ["ana@example.com"])]


def test_a_source_that_misses_its_turns_is_a_blind_spot_until_it_is_forgotten(hub, repository, monkeypatch):
    repository(FILES)
    hub.sync()
    assert hub.impact("report").blind_spots == []
    later = times.now() + 4 * 60 * times.MINUTE
    monkeypatch.setattr(times, "now", lambda: later)
    assert "due every hour" in hub.impact("report").blind_spots[0].detail
    hub.sync(forget=["shop/models"])
    assert hub.impact("report").blind_spots == []


def test_only_this_projects_removed_sources_are_forgotten(hub, repository):
    repository(FILES | {"headwater.toml": f'project = "other"\n{MODELS}'})
    hub.sync()
    repository(FILES)
    hub.sync()
    repository({"headwater.toml": MODELS.replace("models", "scripts")})
    hub.sync()
    assert [(each.project, each.name) for each in hub.sources()] == [("other", "models"), ("shop", "scripts")]


@pytest.mark.parametrize("path", ["sql/totals.sql", "./sql", "."])
def test_commands_take_the_flags_of_the_source_that_holds_their_paths(hub, repository, path):
    repository(FILES)
    hub.ingest(path)
    assert pairs(hub.upstream("totals")) == {"orders>totals"}
    hub.sync()
    repository({"sql/totals.sql": "CREATE TABLE ${zone}.totals AS SELECT day FROM dw.orders"})
    assert hub.check(path).verdict == "breaking"
    hub.ingest(path, default_database="trial")
    assert len(hub.upstream("bigquery:trial.dw.totals").edges) == 1


def test_a_subfolder_uses_the_file_and_the_hub_of_its_repository(repository, monkeypatch):
    top = repository(FILES | {"sql/vendored/.git": ""})
    monkeypatch.delenv("HEADWATER_HUB", raising=False)
    monkeypatch.chdir("sql")
    with connect() as hub:
        hub.ingest("totals.sql")
        assert hub.upstream("bigquery:shop.dw.totals").edges
    assert list(top.rglob("headwater.db")) == [top / "headwater.db"]
    monkeypatch.chdir("vendored")
    with connect() as hub, pytest.raises(UsageError, match="no sources"):
        hub.sync()


def test_sources_that_share_a_folder_each_read_their_own_files(hub, repository):
    looker = '[sources.bi]\ningest = "sql"\nformat = "looker"\nnamespace = "bigquery"\ndefault_database = "shop"'
    old = '[sources.old]\ningest = "sql/old"\nformat = "sql"\nnamespace = "mysql://old:3306"\nvar = ["zone=erp"]'
    view = "view: totals { sql_table_name: dw.totals ;; dimension: day { sql: ${TABLE}.day ;; } }"
    files = {
        "headwater.toml": f'{MODELS}format = "sql"\n{looker}\n{old}',
        "sql/old/a.sql": "CREATE TABLE ${zone}.a AS SELECT x FROM erp.b",
        "sql/shop.model.lkml": f'connection: "dw"\n{view}',
    }
    repository(FILES | files)
    assert [each.report.accepted for each in hub.sync().sources] == [2, 1, 1]
    assert [edge.source for edge in hub.upstream("erp.a").edges] == ["mysql:`old:3306`.erp.b"]
    for path in ("sql/shop.model.lkml", "sql", "."):
        report = hub.ingest(path)
        assert (report.accepted, report.rejected, report.duplicates > 0) == (0, 0, True)


def test_the_files_beside_a_manifest_take_its_flags(repository):
    files = {"target/manifest.json": "{}", "target/run_results.json": "{}"}
    repository(files | {"headwater.toml": '[sources.dbt]\ningest = "target/manifest.json"\nnamespace = "x://y"'})
    rest, dbt = path_groups(["."], {})
    assert (
        [each.name for each in rest.apart] == [each.name for each in dbt.paths] == ["manifest.json", "run_results.json"]
    )


def test_scan_takes_the_database_of_a_dbt_project(hub, repository):
    profile = "shop: {target: a, outputs: {a: {type: duckdb, path: shop.duckdb}}}"
    repository({"dbt/dbt_project.yml": "profile: shop", "dbt/profiles.yml": profile})
    with duckdb.connect("dbt/shop.duckdb") as connection:
        connection.execute("CREATE TABLE orders (day DATE)")
    assert hub.scan("dbt:dbt").accepted == 1


def test_a_follower_outlasts_a_broken_file_and_runs_an_edited_source_at_once(hub, repository, monkeypatch, caplog):
    repository(FILES)
    edits, ran, sleep = [MODELS, "[sources", "", "", MODELS.replace('"shop"', '"new"'), None], [], time.sleep

    def pause(seconds):
        if seconds != 5:  # some other thread's
            return sleep(seconds)
        if (text := edits.pop(0)) is None:
            raise KeyboardInterrupt
        return repository({"headwater.toml": text})

    monkeypatch.setattr(time, "sleep", pause)
    hub.sync(follow=True, on_source=lambda _, result: result and ran.append(result.status))
    assert ran == ["ok", "ok"]
    assert hub.upstream("bigquery:new.dw.totals").edges
    assert caplog.text.count("No source is read until") == 2


def test_a_follower_says_once_that_the_hub_is_away(repository, monkeypatch, caplog):
    repository(FILES)
    rounds = iter(range(2))

    def pause(seconds):
        if seconds == 5 and next(rounds):
            raise KeyboardInterrupt

    monkeypatch.setattr(time, "sleep", pause)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with connect(f"http://127.0.0.1:{deaf.getsockname()[1]}") as hub:
            hub.sync(follow=True)
    assert caplog.text.count("The hub is away") == 1


def test_a_secret_comes_from_the_environment_and_is_never_stored(location, repository, monkeypatch):
    repository({"headwater.toml": '[sources.db]\nscan = "nosuch://reader:${SECRET}@127.0.0.1:1/shop"'})
    with connect(location) as hub:
        assert "SECRET is not set" in hub.sync().sources[0].error
        monkeypatch.setenv("SECRET", "open/sesame")
        assert "sesame" not in hub.sync().sources[0].error
    assert not leaks.leaks(leaks.stored(location), ["sesame"])


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('scan = "postgresql://me:hunter2@db/shop"', "holds a secret"),
        ('pull = "x"\napi_token = "hunter2"', "holds a secret"),
        ('ingest = "a"\nscan = "b"', "exactly one command"),
        ('ingest = "a"\nevery = "often"', "such as"),
        ('scan = "a"\nshema = "b"', "shema"),
        ('ingest = "a"\nwebhook = "${HOOK}"', "Move it to the top"),
        ('scan = "$DATABASE_URL"', "with braces"),
        ('ingest = "a"\nbefore = "dbt compile"', "not a list"),
    ],
)
def test_a_wrong_source_is_named(hub, repository, table, message):
    repository({"headwater.toml": f"[sources.odd]\n{table}"})
    with pytest.raises(UsageError, match=message) as raised:
        hub.sync()
    assert "sources.odd" in raised.value.where
    assert "hunter2" not in str(raised.value)


def test_a_mistyped_key_or_a_failed_program_fails_its_source(hub, repository):
    sources = f'{MODELS}dialekt = "x"\n[sources.built]\ningest = "sql"\nbefore = ["false"]'
    repository(FILES | {"headwater.toml": sources})
    errors = [each.error for each in hub.sync().sources]
    assert ("dialekt" in errors[0], "status 1" in errors[1]) == (True, True)


def test_one_of_several_followers_works_and_another_takes_over(location, repository):
    noting = f'before = ["{sys.executable}", "-c", "import os; print(os.getppid(), file=open(\'turns\', \'a\'))"]'
    top = repository(FILES | {"headwater.toml": MODELS.replace('"1h"', f'"1s"\n{noting}'), "turns": ""})
    connect(location).close()
    line = [sys.executable, "-m", "headwater", "--hub", str(location), "sync", "--follow"]
    followers = {each.pid: each for each in (subprocess.Popen(line, env=os.environ) for _ in range(2))}

    def turns():
        return Counter(map(int, (top / "turns").read_text().split()))

    try:
        eventually(lambda: turns().total() >= 3)
        [first] = turns()
        followers[first].kill()
        eventually(lambda: len(turns()) == 2)
    finally:
        for each in followers.values():
            each.kill()
            each.wait()
