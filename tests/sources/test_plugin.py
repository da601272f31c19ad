import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import headwater
from headwater import UnavailableError, UsageError
from headwater.sources.io import http
from tests.support.checkout import ROOT
from tests.support.events import column_pairs, dataset, dataset_event, schema, send
from tests.support.servers import command
from tests.support.stand_ins import standing_in

EXAMPLE = ROOT / "examples" / "plugin"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The folder into which pip has installed the example's wheel."""
    built, site = tmp_path_factory.mktemp("wheel"), tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", built], cwd=EXAMPLE, check=True)
    install = ["-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--target", site, *built.glob("*.whl")]
    subprocess.run([sys.executable, *install], check=True)
    return site


@pytest.fixture
def copy_tool():
    queues = {"nightly": ["2025-03-02 shop.dw.a shop.dw.b"], "other": ["2025-03-02 shop.dw.x shop.dw.y"]}
    with standing_in(lambda _, query: queues[query["queue"]][int(query["after"]) :]) as service:
        service.queues = queues
        yield service


def first_on_the_path(folder):
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def test_a_source_from_another_package(any_hub, installed, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    send(any_hub, dataset_event(0, dataset("a", schema=schema("id"))))
    log = tmp_path / "march.copies"
    log.write_text("2025-03-02 shop.dw.a shop.dw.b\nnonsense\n")
    first = any_hub.ingest(log, set={"team": "ops"})
    log.write_text(log.read_text() + "2025-03-03 shop.dw.b shop.dw.c\n")
    second = any_hub.ingest(log)

    assert [(each.accepted, each.duplicates, each.rejected) for each in (first, second)] == [(1, 0, 1), (1, 0, 0)]
    trace = any_hub.upstream("b", column="id")
    assert (column_pairs(trace), trace.edges[0].job) == ({"a.id>b.id"}, "ops/copy.shop.dw.b")


def test_it_pulls_with_a_setting_of_its_own_and_resumes(any_hub, installed, copy_tool, monkeypatch):
    monkeypatch.syspath_prepend(installed)
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0)
    settings = {"queue": "nightly", "team": "ops"}
    assert any_hub.pull("copy-log", copy_tool.url, set=settings).accepted == 1
    copy_tool.queues["nightly"].append("2025-03-03 shop.dw.b shop.dw.c")
    copy_tool.fault = lambda *_: (503, "busy")
    with pytest.raises(UnavailableError, match="The copy tool is busy"):
        any_hub.pull("copy-log", copy_tool.url, set=settings)
    copy_tool.fail_next("drop", (429, "slow down"))
    second = any_hub.pull("copy-log", copy_tool.url, set=settings)

    assert (second.accepted, second.duplicates) == (1, 0)
    assert {edge.job for edge in any_hub.upstream("c").edges} == {"ops/copy.shop.dw.b", "ops/copy.shop.dw.c"}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({}, "`pull copy-log` needs a --queue. The queue whose copies are read."),
        ({"set": {"queue": ""}}, "needs a --queue"),
        ({"set": {"queue": "nightly", "taem": "ops"}}, "(?s)takes no --taem.*--team  The namespace of the jobs"),
        ({"set": {"queue": "nightly"}, "since": "2025-01-01"}, "takes no --since"),
    ],
)
def test_its_settings_are_checked_before_it_is_asked(local_hub, installed, copy_tool, monkeypatch, arguments, said):
    monkeypatch.syspath_prepend(installed)
    with pytest.raises(UsageError, match=said):
        local_hub.pull("copy-log", copy_tool.url, **arguments)
    assert copy_tool.requests == []


def test_its_settings_are_flags_of_the_command(installed, copy_tool, tmp_path):
    options, hub = {"env": first_on_the_path(installed)}, tmp_path / "hub.db"
    shown = " ".join(command("pull", "copy-log", "--help", **options).stdout.split())
    assert "--queue VALUE The queue whose copies are read. [required]" in shown
    assert "--endpoint" not in shown
    url = copy_tool.url.replace("//", "//ada:hunter22@")
    done = command("--hub", hub, "pull", "copy-log", url, "--queue", "other", "--set", "team=ops", **options)

    assert (done.returncode, done.stdout) == (0, "1 accepted, 0 duplicates, 0 rejected, 0 ignored\n")
    with headwater.connect(hub) as opened:
        assert [edge.job for edge in opened.upstream("y").edges] == ["ops/copy.shop.dw.y"]
    assert b"hunter22" not in hub.read_bytes()


def test_a_broken_plug_in_is_named_and_stops_no_other_service(local_hub, tmp_path, monkeypatch):
    (about := tmp_path / "broken-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[headwater.sources]\nbroken = no_such_module:Broken\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UsageError, match="'broken' can't be loaded"):
        local_hub.pull("broken")
    with pytest.raises(UsageError, match="needs a URL"):
        local_hub.pull("kafka-connect")
    assert command("pull", "--help", env=first_on_the_path(tmp_path)).returncode == 0


def test_a_built_in_source_is_one_folder(copy_tool, tmp_path):
    package = tmp_path / "src" / "headwater"
    shutil.copytree(ROOT / "src" / "headwater", package, ignore=shutil.ignore_patterns("static"))
    (folder := package / "sources" / "copy_log").mkdir()
    (folder / "__init__.py").touch()
    text = (EXAMPLE / "copy_log.py").read_text()
    (folder / "source.py").write_text(text.replace("(Source):\n", '(Source):\n    name = "copies"\n'))
    arguments = ["--hub", tmp_path / "hub.db", "pull", "copies", copy_tool.url, "--queue", "nightly", "--json"]
    assert json.loads(command(*arguments, env=first_on_the_path(package.parent)).stdout)["accepted"] == 1


def test_every_folder_of_sources_is_a_package_since_import_linter_sees_no_other():
    folders = {path.parent for path in (ROOT / "src/headwater/sources").rglob("*.py")}
    assert [folder for folder in folders if not (folder / "__init__.py").exists()] == []


REPORTS = """
from headwater.sources import SQL_NAMING, Setting, Source

class Reports(Source):
    known_settings, pull_settings = SQL_NAMING, (Setting("query"),)

    def pull(self, context):
        yield from items_of("takings", "Takings", context.settings["query"], context)
"""


def test_the_manuals_recipe_for_a_reports_sql(local_hub, tmp_path, monkeypatch):
    recipe = re.search(r"(?s)## Lineage from SQL.*?```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text())
    (tmp_path / "bi_reports.py").write_text(recipe[1] + REPORTS)
    (about := tmp_path / "bi_reports-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: bi-reports\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[headwater.sources]\nreports = bi_reports:Reports\n")
    monkeypatch.syspath_prepend(tmp_path)
    send(local_hub, dataset_event(0, dataset("a", schema=schema("id"))))

    def pull(query):
        return local_hub.pull("reports", set={"query": query, "namespace": "bigquery", "default_database": "shop"})

    assert [pull("SELECT * FROM dw.a").accepted for _ in range(2)] == [1, 0]
    assert local_hub.show("takings").kind == "report"
    assert pull("SELEC ((").warnings == 1
    assert [edge.source_column for edge in local_hub.upstream("takings", column="id").edges] == ["id"]
    pull("SELECT id FROM dw.b")
    assert [edge.source for edge in local_hub.upstream("takings").edges] == ["bigquery:shop.dw.b"]


def test_finding_the_sources_loads_no_large_library():
    code = """
import sys
from headwater.sources import analysis, events, io, masking, names, registry
registry.load_sources(None), registry.services()
print(sorted({"dateutil", "google.auth", "httpx", "jinja2", "sqlalchemy", "sqlglot", "yaml"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
