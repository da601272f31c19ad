"""Artifacts that the real dbt writes for the test project."""

import json
import math
import shutil
from pathlib import Path

import pytest

import headwater
from headwater.sources.dbt import profiles
from tests.support.database import log_records
from tests.support.dbt import run_dbt
from tests.support.events import column_pairs, exported, pairs

PREFIX = "custom:`duckdb://library.duckdb`.library.main."
ADDITIONS = Path(__file__).with_name("dbt_additions")


def local(names):
    return {name.replace(PREFIX, "") for name in names}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The catalog is from one invocation, and the manifest and the results from the next."""
    project = shutil.copytree(ADDITIONS, tmp_path_factory.mktemp("dbt") / "project")
    transport = {
        "OPENLINEAGE__TRANSPORT": json.dumps({"type": "file", "log_file_path": f"{project}/../ol", "append": True})
    }
    for program, *arguments in (["dbt", "seed"], ["dbt", "docs", "generate"], ["dbt-ol", "build"]):
        done = run_dbt(project, program, *arguments, **transport)
        assert (project / "target" / "manifest.json").exists(), done.stdout[-500:]
    shutil.move(next(project.parent.glob("ol*")), project / "events.txt")
    return project


@pytest.fixture
def target(built, tmp_path):
    return shutil.copytree(built / "target", tmp_path / "target")


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def events_of(hub, job):
    events = [json.loads(record.body) for record in log_records(hub)]
    return [event for event in events if job in event.get("job", {}).get("name", "")]


def test_a_target_folder(any_hub, built):
    report = any_hub.ingest(built / "target")
    assert [problem for problem in report.problems if "model.library.broken" not in problem.where] == []
    assert local(pairs(any_hub.upstream("fines"))) == {
        "raw_loans>loans",
        "loans>long_loans",
        "long_loans>overdue",
        "overdue>custom:dbt_exposure.library.fines",
    }
    assert local(column_pairs(any_hub.upstream("overdue", column="days_late"))) == {
        "long_loans.days_out>overdue.days_late",
        "loans.days_out>long_loans.days_out",
        "loans.days_out>long_loans.",
        "raw_loans.days>loans.days_out",
        "raw_loans.returned>loans.",
    }
    copies = local(column_pairs(any_hub.downstream("raw_books", column="genre", depth=1)))
    assert {"raw_books.genre>book_history.genre", "raw_books.genre>shelf.genre"} <= copies
    assert any_hub.ingest(built / "target").accepted == 0


def test_descriptions_owners_tags_and_results(local_hub, target):
    local_hub.ingest(target / "manifest.json")
    facets = events_of(local_hub, "model.library.overdue")[0]["outputs"][0]["facets"]
    assert facets["documentation"]["description"] == "Loans that came back late."
    assert facets["ownership"]["owners"] == [{"name": "circulation"}, {"name": "Front desk <desk@example.com>"}]
    assert [tag["key"] for tag in facets["tags"]["tags"]] == ["daily"]
    [tested] = events_of(local_hub, "accepted_values")[-1]["inputs"]
    [assertion] = tested["inputFacets"]["dataQualityAssertions"]["assertions"]
    assert (assertion["column"], assertion["success"], tested["name"]) == ("days_late", False, "library.main.overdue")

    tables = exported(local_hub)
    states = {row["job"].split(".")[2]: (row["state"], row["error"]) for row in tables["runs"]}
    assert (states["loans"], states["broken"][0], "no_such_column" in states["broken"][1]) == (
        ("COMPLETE", ""),
        "FAIL",
        True,
    )
    columns = {(row["fqn"].removeprefix(PREFIX), row["column"]): row for row in tables["columns"]}
    assert (columns["overdue", "days_late"]["description"], columns["raw_loans", "days"]["type"]) == (
        "Days past nine.",
        "INTEGER",
    )


def test_the_assets_are_those_that_dbt_ol_names(tmp_path, built):
    names = []
    for number, path in enumerate([built / "events.txt", built]):
        with headwater.connect(tmp_path / f"{number}.db") as hub:
            assert hub.ingest(path).rejected == 0
            names.append(local(row["fqn"] for row in exported(hub)["assets"]))
    assert {"loans", "overdue", "raw_books"} <= names[0]
    assert names[1] == names[0]


def test_a_manifest_without_compiled_sql_erases_no_column_lineage(hub, target):
    def uncompile(manifest):
        for node in manifest["nodes"].values():
            node.pop("compiled_code", None)

    def join_by_hand(manifest):
        manifest["nodes"]["model.library.overdue"]["compiled_code"] += (
            " where exists (select from desk.holidays h where h.day)"
        )

    edit(target / "manifest.json", join_by_hand)
    hub.ingest(target)
    before = column_pairs(hub.upstream("overdue", column="days_late"))
    edit(target / "manifest.json", uncompile)
    (target / "catalog.json").unlink()
    report = hub.ingest(target)
    assert "no compiled SQL" in report.problems[0].cause
    assert column_pairs(hub.upstream("overdue", column="days_late")) == before
    assert any("holidays.day" in pair for pair in before)


@pytest.mark.parametrize("order", ["123", "132", "321", "312"])
def test_a_model_that_a_newer_manifest_lacks_has_no_edges(local_hub, target, order):
    whole = (target / "manifest.json").read_text()
    for month in ["9", *order]:
        manifest = json.loads(whole)
        manifest["metadata"]["generated_at"] = f"{2999 if month == '9' else 2025}-0{month}-01T00:00:00Z"
        if month in "23":
            del manifest["nodes"]["model.library.shelf"]
        (target / "manifest.json").write_text(json.dumps(manifest))
        assert local_hub.ingest(target).rejected == (month == "9")
    found = [local(pairs(local_hub.upstream("shelf", at=at))) for at in ("2025-01-15", "2025-02-15", None)]
    assert found == [{"raw_books>shelf"}, set(), set()]


def test_a_forgotten_namespace_is_reported_and_can_be_put_right(local_hub, target):
    edit(target / "manifest.json", lambda manifest: manifest["metadata"].update(adapter_type="postgres"))
    assert "--namespace" in local_hub.ingest(target).problems[0].cause
    local_hub.ingest(target, namespace="postgres://db")
    assert [edge.source for edge in local_hub.upstream("fines", depth=1).edges] == [
        "postgresql:`db:5432`.library.main.overdue"
    ]
    with pytest.raises(headwater.NotFoundError, match="any more"):
        local_hub.upstream("custom:library.main.overdue")


def test_not_a_number_in_a_models_meta(local_hub, target):
    edit(
        target / "manifest.json", lambda manifest: manifest["nodes"]["model.library.loans"].update(meta={"x": math.nan})
    )
    assert (local_hub.ingest(target).rejected, local(pairs(local_hub.upstream("loans")))) == (0, {"raw_loans>loans"})


def test_a_damaged_artifact_costs_only_itself(local_hub, target):
    (target / "catalog.json").write_text((target / "catalog.json").read_text()[:900])
    report = local_hub.ingest(target)
    assert [problem.where for problem in report.problems if problem.kind == "rejected"] == [f"{target}/catalog.json"]
    assert local(pairs(local_hub.upstream("loans"))) == {"raw_loans>loans"}
    (target / "manifest.json").unlink()
    assert "manifest.json" in local_hub.ingest(target / "run_results.json").problems[0].cause


@pytest.mark.parametrize(
    ("output", "namespace"),
    [
        (
            """type: postgres, host: "{{ env_var('DB') }}", port: "{{ env_var('P', 5433) | as_number }}" """,
            "postgres://pg:5433",
        ),
        ("""type: postgres, host: "{{ env_var('NOT_SET') }}", port: 5432""", None),
        ("type: snowflake, account: xy1.eu-west-1", "snowflake://xy1.eu-west-1.aws"),
        ("type: spark, host: h, method: thrift", "spark://h:10001"),
    ],
)
def test_the_namespace_comes_from_the_profile(tmp_path, monkeypatch, output, namespace):
    monkeypatch.setenv("DB", "pg")
    (tmp_path / "dbt_project.yml").write_text("profile: p")
    (tmp_path / "profiles.yml").write_text(f"p: {{target: dev, outputs: {{dev: {{type: other}}, prod: {{{output}}}}}}}")
    assert profiles.from_profile(tmp_path / "target", output.split()[1].rstrip(","), "prod") == namespace


def test_the_catalog_is_filled_from_dbt(local_hub, built):
    local_hub.ingest(built / "target")
    loans, fines = local_hub.show("loans"), local_hub.show("fines")
    assert [(each.state, each.job.rpartition(".")[2]) for each in loans.operational.runs] == [("COMPLETE", "loans")]
    assert (fines.kind, fines.business.owners) == ("report", ["Finance"])
    overdue = local_hub.show("overdue")
    business, [assertion] = overdue.business, overdue.operational.assertions
    assert (business.description, business.tags) == ("Loans that came back late.", ["daily"])
    assert [contact.email for contact in business.contacts] == [None, "desk@example.com"]
    assert [(column.name, column.description) for column in business.columns] == [("days_late", "Days past nine.")]
    assert (assertion.column, assertion.success) == ("days_late", False)
    assert local_hub.show("broken").operational.runs[0].error
    assert [(each.fqn, each.last_run is not None) for each in local_hub.impact("long_loans").assets][-1] == (
        f"{PREFIX}overdue",
        True,
    )


def test_check_of_a_manifest(local_hub, target):
    local_hub.ingest(target)
    assert local_hub.check(target / "manifest.json").changes == []

    def rename(manifest):
        model = manifest["nodes"]["model.library.loans"]
        model["compiled_code"] = model["compiled_code"].replace("days_out", "length")

    edit(target / "manifest.json", rename)
    change = local_hub.check(target / "manifest.json").changes[0]
    assert (change.fqn, change.column, change.change) == (f"{PREFIX}loans", "days_out", "renamed")
    assert "long_loans" in local(user.fqn for user in change.users)
