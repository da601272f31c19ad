from datetime import UTC, datetime, timedelta

import pytest

import headwater
from tests.support.events import dataset, dataset_event, day, declaration, event, run, schema, send, symlinks

ORDERS = "bigquery:shop.dw.orders"


def counted(name, rows, **facets):
    return dataset(name, **facets) | {"outputFacets": {"outputStatistics": {"rowCount": rows, "size": 10 * rows}}}


def checked(name, **outcomes):
    assertions = [{"assertion": check, "column": "id", "success": ok} for check, ok in outcomes.items()]
    return dataset(name) | {"inputFacets": {"dataQualityAssertions": {"assertions": assertions}}}


def test_what_is_unknown_is_not_zero(any_hub):
    send(any_hub, run("load", 1, "raw", "orders"))
    shown = any_hub.show("raw")
    technical = shown.technical
    assert (technical.rows, technical.bytes, technical.partition_keys, technical.updated_at) == (None,) * 4
    assert (shown.business.description, shown.business.owners, shown.operational.runs) == (None, [], [])
    assert shown.operational.freshness.late is None
    assert any_hub.show("orders").operational.runs[0].rows is None


def test_facets_fill_all_three_parts(any_hub):
    address = {
        "name": "address",
        "type": "RECORD",
        "fields": [{"name": "city", "type": "STRING", "description": "Town"}],
    }
    facets = {
        "schema": {"fields": [{"name": "id", "type": "INT64"}, address]},
        "documentation": {"description": "One row an order."},
        "ownership": {"owners": [{"name": "Sales data <sales@example.com>"}, {"name": "team:finance #fin-data"}]},
        "tags": {"tags": [{"key": "tier", "value": "gold"}, {"key": "pii", "value": "true", "field": "address.city"}]},
        "storage": {"storageLayer": "iceberg", "fileFormat": "Parquet"},
    }
    send(any_hub, run("load", 1, "raw", [counted("orders", 0, **facets)], lasts=0.5, run_id="r1"))
    shown = any_hub.show("orders")
    technical, business, [ran] = shown.technical, shown.business, shown.operational.runs
    assert (technical.rows, technical.bytes, technical.rows_basis, technical.format) == (0, 0, "last write", "parquet")
    assert [(c.name, c.type, [f.name for f in c.fields]) for c in technical.columns] == [
        ("id", "INT64", []),
        ("address", "RECORD", ["city"]),
    ]
    assert (technical.updated_at, business.description, business.tags) == (day(1.5), "One row an order.", ["tier=gold"])
    assert [(c.name, c.email, c.address) for c in business.contacts] == [
        ("Sales data", "sales@example.com", None),
        ("team:finance", None, "#fin-data"),
    ]
    assert [(c.name, c.description, c.tags) for c in business.columns] == [("address.city", "Town", ["pii"])]
    assert (ran.run_id, ran.job, ran.state, ran.duration_seconds, ran.rows) == ("r1", "etl/load", "COMPLETE", 43_200, 0)

    column = any_hub.show("orders.address.city")
    assert (column.subject, column.column, column.technical.columns[0].type) == ("column", "address.city", "STRING")
    assert (column.business.description, column.business.tags, column.business.owners_from) == ("Town", ["pii"], ORDERS)
    assert any_hub.show("orders", column="ADDRESS.city").business == column.business
    with pytest.raises(headwater.NotFoundError) as raised:
        any_hub.show("orders", column="adress")
    assert raised.value.candidates[0] == "address"


@pytest.mark.parametrize("order", [1, -1])
def test_the_latest_statement_stands_and_silence_erases_nothing(hub, order):
    documented = {"fields": [{"name": "id", "type": "INT64", "description": "The key"}]}
    events = [
        dataset_event(
            1, dataset("orders", documentation={"description": "old"}, ownership={"owners": [{"name": "a"}]})
        ),
        dataset_event(2, dataset("orders", documentation={"description": "new"}, schema=documented)),
        dataset_event(3, dataset("orders", documentation={"description": ""}, schema={"fields": [{"name": "id"}]})),
        dataset_event(4, dataset("orders", ownership={"_deleted": True})),
    ]
    send(hub, *events[::order])
    shown = hub.show("orders")
    assert (shown.business.description, shown.business.owners) == ("new", [])
    assert (shown.business.columns[0].description, shown.technical.columns[0].type) == ("The key", "INT64")


def test_a_count_of_the_table_outranks_the_rows_that_a_run_appended(hub):
    metrics = {"dataQualityMetrics": {"rowCount": 5_000, "bytes": 70_000, "columnMetrics": {}}}
    send(hub, run("check", 1, [dataset("orders") | {"inputFacets": metrics}], []))
    send(hub, run("load", 2, "raw", [counted("orders", 12)]))
    technical = hub.show("orders").technical
    assert (technical.rows, technical.bytes, technical.rows_basis) == (5_000, 70_000, "counted")
    assert technical.measured_at < technical.updated_at


def measured(kind, when, run_id, total, column="amount", **options):
    metrics = {"dataQualityMetrics": {"rowCount": 100, "columnMetrics": {column: {"sum": total}}}}
    table = dataset("orders", schema=schema("amount")) | {"outputFacets": metrics}
    return event(kind, "load", when, [], [table], run_id=run_id, **options)


def sums(hub):
    history = hub.show("orders", column="amount").operational.values.history
    return [point.value for each in history if (each.metric, each.basis) == ("sum", "table") for point in each.points]


@pytest.mark.parametrize(("order", "pace"), [(1, 1), (-1, 1), (-1, 0)])
def test_a_run_is_one_point_of_a_columns_history(hub, order, pace):
    totals = [500, 510, 505, 495]
    events = [
        measured(kind, number + after * pace, f"run-{number}", total - missing)
        for number, total in enumerate(totals)
        for kind, after, missing in (("START", 0, 400), ("RUNNING", 0.25, 90), ("COMPLETE", 0.5, 0))
    ]
    send(hub, *events[::order])
    assert (sums(hub), hub.show("orders").operational.values.measurements) == (totals, 4)


def test_a_run_may_report_its_columns_one_at_a_time(hub):
    send(hub, [measured("RUNNING", 1, "r", 500), measured("COMPLETE", 1.1, "r", 7, column="tax")])
    assert sums(hub) == [500]


def test_a_stream_has_a_point_for_each_new_value(hub):
    send(hub, [measured("RUNNING", when, "r", total, streaming=True) for when, total in enumerate([5, 5, 6, 7, 7])])
    assert sums(hub) == [5, 6, 7]


def test_failed_and_running_runs_are_listed_with_the_asset(any_hub):
    failed = run("load", 2, "raw", "orders", end="FAIL", run_id="failed")
    failed[1]["run"]["facets"] = {"errorMessage": {"message": "disk full"}, "headwater_actor": {"name": "ops"}}
    send(any_hub, run("load", 1, "raw", "orders", run_id="good"), failed[1], failed[0])
    send(any_hub, run("load", 3, None, None, end="FAIL", run_id="mute"), run("load", 4, "raw", "other", end="FAIL"))
    send(any_hub, event("START", "backfill", 5, "raw", "orders", run_id="going"))
    operational = any_hub.show("orders").operational
    assert [(each.run_id, each.state, each.error, each.actor) for each in operational.runs] == [
        ("going", "RUNNING", None, None),
        ("mute", "FAIL", None, None),
        ("failed", "FAIL", "disk full", "ops"),
        ("good", "COMPLETE", None, None),
    ]
    assert operational.freshness.last_written_at == day(1.01)
    few = any_hub.show("orders", runs=2).operational
    assert (len(few.runs), few.more_runs, operational.more_runs) == (2, True, False)


def test_a_failure_is_found_behind_many_runs_for_other_outputs(hub):
    send(hub, run("app", 1, "raw", "orders", end="FAIL", run_id="old"))
    send(hub, [each for n in range(30) for each in run("app", 2 + n, "raw", f"t{n}")])
    assert [each.run_id for each in hub.show("orders").operational.runs] == ["old"]


def test_assertions_give_their_latest_outcome(hub):
    send(hub, run("load", 1, "raw", "orders"), run("test", 2, [checked("orders", unique=False, not_null=True)], []))
    send(hub, run("test", 3, [checked("orders", not_null=False)], [], end="FAIL"))
    operational = hub.show("orders").operational
    assert [(a.name, a.success, a.at) for a in operational.assertions] == [
        ("not_null", False, day(3.01)),
        ("unique", False, day(2.01)),
    ]
    assert [each.job for each in operational.runs] == ["etl/load"]


def test_schema_history_has_each_change_even_one_that_was_undone(hub):
    retyped = {"fields": [{"name": "id", "type": "INT64"}, {"name": "note", "type": "STRING"}]}
    for number, fields in enumerate([schema("id", "total")] * 2 + [retyped, schema("id", "total")], 1):
        send(hub, run("load", number, "raw", [dataset("orders", schema=fields)]))
    assert [(c.at, c.added, c.removed, c.retyped) for c in hub.show("orders").technical.schema_history] == [
        (day(4.01), ["total"], ["note"], ["id: INT64 → STRING"]),
        (day(3.01), ["note"], ["total"], ["id: STRING → INT64"]),
        (day(1.01), ["id", "total"], [], []),
    ]


@pytest.mark.parametrize(("missed", "late"), [(0, False), (2, True)])
def test_freshness_goes_by_the_assets_own_rhythm(local_hub, missed, late):
    now = datetime.now(UTC)
    send(
        local_hub, [e for n in range(missed, 9) for e in run("load", now - timedelta(days=n, hours=3), "raw", "orders")]
    )
    freshness = local_hub.show("orders").operational.freshness
    assert (freshness.usual_interval_seconds, freshness.late) == (86_400, late)


def test_a_path_gives_its_format_and_partition_keys(local_hub):
    send(local_hub, run("dump", 1, "orders", "s3://lake/orders/day=2025-03-01/region=eu/part-0001.parquet"))
    shown = local_hub.show("s3://lake/orders")
    assert (shown.kind, shown.technical.format, shown.technical.partition_keys) == (
        "file",
        "parquet",
        ["day", "region"],
    )
    assert shown.container == "s3:lake"


def test_a_merged_asset_has_what_is_said_under_each_name(hub):
    send(hub, run("dump", 1, "raw", [dataset("s3://lake/orders", documentation={"description": "By path."})]))
    hub.annotate("s3://lake/orders", owner="lake-team")
    send(hub, dataset_event(2, dataset("s3://lake/orders", symlinks=symlinks("orders"))))
    shown = hub.show("s3://lake/orders")
    assert (shown.fqn, shown.names) == (ORDERS, [ORDERS, "s3:lake.orders"])
    assert (shown.business.description, shown.business.owners, len(shown.operational.runs)) == (
        "By path.",
        ["lake-team"],
        1,
    )
    assert [hit.fqn for hit in hub.search("lake", owner="lake-team").hits] == [ORDERS]


def test_a_job_and_a_run(any_hub):
    facets = {"documentation": {"description": "Nightly."}, "ownership": {"owners": [{"name": "ops"}]}}
    send(any_hub, declaration("load", 0, "raw", "orders", **facets))
    send(any_hub, run("load", 1, "raw", [counted("orders", 7)], run_id="r1", sql={"query": "SELECT 1"}))
    job = any_hub.show("load")
    assert (job.subject, job.fqn, job.business.description, job.business.owners) == (
        "job",
        "etl/load",
        "Nightly.",
        ["ops"],
    )
    assert (job.technical.inputs, job.technical.outputs, job.technical.sql) == (
        ["bigquery:shop.dw.raw"],
        [ORDERS],
        "SELECT 1",
    )
    ran = any_hub.show("r1")
    assert (ran.subject, ran.technical.rows, ran.operational.runs) == ("run", 7, job.operational.runs)

    send(any_hub, run("orders", 2, "raw", "copy", run_id="r1"))
    assert (any_hub.show("orders").subject, any_hub.show(job="orders").subject) == ("asset", "job")
    with pytest.raises(headwater.AmbiguousNameError):
        any_hub.show(run="r1")
    assert any_hub.show(run="r1", job="load").fqn == "etl/load"
    with pytest.raises(headwater.NotFoundError):
        any_hub.show("nothing_like_it")
