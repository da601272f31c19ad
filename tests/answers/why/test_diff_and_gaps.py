import pytest

import headwater
from tests.support.events import column_lineage, dataset, dataset_event, day, lifecycle, run, schema, send, short


def nightly(number, inputs, owner, query, **columns):
    facets = {
        "schema": schema(*columns),
        "columnLineage": column_lineage(**columns),
        "ownership": {"owners": [{"name": owner}]},
    }
    return run("load", number, inputs, [dataset("orders", **facets)], sql={"query": f"{query} -- {number}"})


def changes(found):
    return [
        (c.kind, c.change, short(c.fqn), c.column or (c.source and short(c.source)) or c.after) for c in found.changes
    ]


def test_diff_lists_a_drop_that_leaves_the_edges_standing(hub):
    send(hub, run("load", 1, "raw", "orders"), run("sum", 1, "orders", "sums"), run("try", 1, "raw", "scratch"))
    send(hub, run("tidy", 3, [], [lifecycle("orders", "DROP"), lifecycle("scratch", "DROP")]))
    send(hub, run("load", 5, "raw", "orders"))
    dropped = ("asset", "removed", "orders", None)
    assert changes(hub.diff("sums", from_=day(2), to=day(4))) == [dropped]
    assert changes(hub.diff(from_=day(2), to=day(4))) == [dropped, ("edge", "removed", "scratch", "raw")]
    assert changes(hub.diff("sums", from_=day(4))) == [("asset", "added", "orders", None)]
    assert changes(hub.diff("sums", from_=day(2))) == []


def test_diff_lists_a_jobs_code_under_the_asset_that_was_asked_about(hub):
    send(hub, *(run("both", number, "raw", "a z", sql={"query": f"SELECT {number}"}) for number in (1, 3)))
    send(hub, run("on", 1, "z", "a"))
    assert changes(hub.diff("z", from_=day(2))) == [("code", "changed", "z", "SELECT 3")]


def test_diff(any_hub):
    for number in (1, 2):
        send(
            any_hub,
            nightly(number, "raw rates", "sales", "SELECT 1", id="raw.id", total="raw.gross", rate="rates.rate"),
        )
    send(any_hub, nightly(3, "raw fx", "finance", "SELECT 2", id="raw.id", total="raw.net", fx="fx.rate"))
    send(any_hub, run("other", 3, "x", "y"), run("report", 3, "orders unrelated", "board"))
    assert changes(any_hub.diff(from_=day(1.5), to=day(2.5))) == []
    assert changes(any_hub.diff("orders", from_=day(2.5))) == [
        ("edge", "added", "board", "orders"),
        ("edge", "added", "orders", "fx"),
        ("edge", "removed", "orders", "rates"),
        ("column", "added", "orders", "fx"),
        ("column", "removed", "orders", "rate"),
        ("column_edge", "added", "orders", "total"),
        ("column_edge", "removed", "orders", "total"),
        ("code", "changed", "orders", "SELECT 2 -- 3"),
        ("owner", "changed", "orders", "finance"),
    ]
    assert len(any_hub.diff(from_=day(2.5)).changes) == 11

    any_hub.annotate("y", owner="ops")
    any_hub.link("x", to="y", hide=True)
    assert changes(any_hub.diff(from_=day(9))) == [("edge", "removed", "y", "x"), ("owner", "added", "y", "ops")]
    with pytest.raises(headwater.UsageError, match="later than"):
        any_hub.diff(from_=day(2), to=day(1))


def test_a_run_that_outlasts_a_later_one_does_not_hide_the_change_of_code(local_hub):
    old, new = {"query": "SELECT 1"}, {"query": "SELECT 2"}
    send(local_hub, run("j", 1, "a", "b", lasts=3, sql=old), *(run("j", n, "a", "b", sql=new) for n in (2, 6)))
    found = [local_hub.diff("b", from_=day(start), to=day(end)).changes for start, end in ((1.5, 5), (3, 5), (5, 7))]
    assert [[(c.before, c.after) for c in each if c.kind == "code"] for each in found] == [
        [("SELECT 1", "SELECT 2")],
        [],
        [],
    ]


def test_gaps_come_most_used_first_and_go_when_mended(any_hub, tmp_path):
    (tmp_path / "broken.sql").write_text("CREATE TABLE t AS SELECT (((")
    (tmp_path / "star.sql").write_text("CREATE TABLE dw.copy AS SELECT a FROM dw.x, dw.y")
    flags = {"dialect": "bigquery", "default_database": "shop"}
    any_hub.ingest(tmp_path / "broken.sql", tmp_path / "star.sql", **flags)
    send(any_hub, run("both", 1, "a b", "x y"), run("one", 1, "x", "z"), run("typo", 1, "Z", "w"))
    any_hub.annotate("bigquery:shop", owner="data")
    any_hub.link("z", to="custom:deck")
    report = any_hub.gaps()
    listed = [gap for gap in report.gaps if gap.kind != "no_column_lineage"]
    assert [(gap.kind, gap.fqn and short(gap.fqn), gap.used_by) for gap in listed] == [
        ("assumed_edges", "x", 3),
        ("assumed_edges", "y", 1),
        ("possible_duplicate", "Z", 1),
        ("unparsed_sql", None, 0),
        ("unresolved_columns", "copy", 0),
        ("no_owner", "custom:deck", 0),
    ]
    assert (report.counts["assumed_edges"], any_hub.gaps(limit=1).truncated) == (2, True)
    (tmp_path / "broken.sql").write_text("CREATE TABLE dw.t AS SELECT 1 AS one")
    any_hub.ingest(tmp_path / "broken.sql", **flags)
    any_hub.retire(listed[4].job)
    any_hub.alias("Z", "z")
    assert {gap.kind for gap in any_hub.gaps().gaps} == {"assumed_edges", "no_column_lineage", "no_owner"}


def test_sql_in_a_run_that_did_not_parse(local_hub):
    send(local_hub, run("load", 1, "raw", "orders", sql={"query": "INSERT INTO orders SELECT ((("}))
    assert [(short(gap.fqn), gap.job) for gap in local_hub.gaps(kind="unparsed_sql").gaps] == [("orders", "etl/load")]


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        (("postgres://localhost", "db.public.t"), ("postgres://10.0.0.1", "db.public.t"), True),
        (("postgres://db", "db.public.t"), ("postgres://db.internal", "db.public.t"), True),
        (("postgres://prod", "db.public.t"), ("postgres://test", "db.public.t"), False),
        (("postgres://10.0.0.1", "db.public.t"), ("postgres://10.0.0.2", "db.public.t"), False),
        (("kafka://a", "clicks"), ("kafka://b", "clicks"), True),
        (("custom", "sales.t"), ("bigquery", "p.sales.t"), True),
        (("bigquery", "sales.t"), ("bigquery", "p.sales.t"), True),
        (("bigquery", "p.raw.t"), ("bigquery", "p.sales.t"), False),
        (("s3://a", "t.csv"), ("s3://b", "t.csv"), False),
    ],
)
def test_names_that_look_like_one_asset(local_hub, first, second, alike):
    send(local_hub, [dataset_event(1, {"namespace": namespace, "name": name}) for namespace, name in (first, second)])
    assert len(local_hub.gaps(kind="possible_duplicate").gaps) == alike


def test_a_description_of_a_table_is_no_code_of_its_writer(hub):
    send(hub, *(run("load", number, "raw", "orders") for number in (1, 2)))
    send(hub, dataset_event(1.5, dataset("orders", schema=schema("id"))))
    assert any("reports no SQL or code" in each.what for each in hub.why("orders", at=day(3)).unchecked)
