"""Each blind spot is in `gaps`, and is named by the answers that it could change, and by no others."""

import pytest

import headwater
from tests.answers.impact.test_uses import CUSTOMERS, FLAGS, checked, hit, store
from tests.support.events import column_lineage, dataset, run, schema, send, short
from tests.support.servers import command

DROP_EMAIL = "ALTER TABLE dw.customers DROP COLUMN email"


@pytest.fixture
def shop(local_hub, tmp_path):
    store(local_hub, tmp_path, customers=CUSTOMERS, stock="CREATE TABLE dw.stock (sku STRING, count INT64)")
    return local_hub


def blind(hub):
    return [gap for gap in hub.gaps().gaps if gap.kind != "no_owner"]


def kinds(answer):
    return [spot.kind for spot in answer.blind_spots]


@pytest.mark.parametrize(
    ("facets", "kind"),
    [
        ({}, "no_column_lineage"),
        ({"columnLineage": {"fields": ["id"]}}, "no_column_lineage"),
        (
            {"schema": schema("id", "domain"), "columnLineage": column_lineage(id="customers.id")},
            "partial_column_lineage",
        ),
        (
            {"schema": schema("id"), "columnLineage": column_lineage(id="customers.id", total="customers.email")},
            "doubtful_columns",
        ),
        ({"columnLineage": column_lineage(id="customers.mail")}, "doubtful_columns"),
    ],
)
def test_column_lineage_that_falls_short(shop, tmp_path, facets, kind):
    send(shop, run("ids", 1, "customers", [dataset("ids", **facets)]))
    [gap] = blind(shop)
    assert (gap.kind, short(gap.fqn), gap.job, bool(gap.hint)) == (kind, "ids", "etl/ids", True)
    assert hit(shop, "customers", "email")[0] == {"ids": "possibly"}
    report = checked(shop, tmp_path, DROP_EMAIL)
    assert (report.verdict, kinds(report), kinds(shop.impact("customers", column="email"))) == (
        "unknown",
        [kind],
        [kind],
    )
    assert kinds(shop.impact("customers")) == kinds(shop.impact("stock", column="sku")) == []
    assert checked(shop, tmp_path, "ALTER TABLE dw.stock DROP COLUMN sku").verdict == "safe"
    assert checked(shop, tmp_path, "ALTER TABLE dw.customers ADD COLUMN age INT64").verdict == "safe"


def test_a_column_that_is_listed_with_no_source_is_no_gap(shop):
    lineage = column_lineage(id="customers.id", loaded="")
    send(shop, run("ids", 1, "customers", [dataset("ids", schema=schema("id", "loaded"), columnLineage=lineage)]))
    assert blind(shop) == []


@pytest.mark.parametrize("way", ["file", "event"])
def test_a_call_that_is_not_followed(shop, tmp_path, way):
    if way == "file":
        store(shop, tmp_path, nightly="CALL dw.refill()")
    else:
        send(shop, run("nightly", 1, [], [], sql={"query": "CALL refill()"}))
    [gap] = blind(shop)
    assert (gap.kind, "nightly" in gap.job, "refill" in gap.detail) == ("unparsed_sql", True, True)
    assert kinds(shop.impact("customers")) == ["unparsed_sql"]
    assert checked(shop, tmp_path, DROP_EMAIL).verdict == "unknown"
    send(shop, run("other", 1, "postgres://db/shop.public.a", "postgres://db/shop.public.b"))
    assert kinds(shop.impact("shop.public.a")) == ([] if way == "file" else ["unparsed_sql"])
    shop.retire(gap.job)
    assert checked(shop, tmp_path, DROP_EMAIL).verdict == "safe"


def test_sql_that_does_not_parse_bears_on_what_it_names(shop, tmp_path):
    store(shop, tmp_path, odd="SELECT email FROM dw.customers WHERE (((")
    asked = [("customers", "email"), ("customers", "city"), ("stock", None)]
    assert [kinds(shop.impact(name, column=column)) for name, column in asked] == [["unparsed_sql"], [], []]


def test_an_unresolved_column_hides_no_reader_or_source_of_its_table(shop, tmp_path):
    store(shop, tmp_path, ids="CREATE TABLE dw.ids AS SELECT c.id, nope FROM (SELECT id FROM dw.customers) c")
    assert [gap.kind for gap in blind(shop)] == ["unresolved_columns"]
    assert kinds(shop.impact("ids", column="id")) == kinds(shop.why("ids")) == []


def test_a_hidden_edge(shop, tmp_path):
    store(shop, tmp_path, mails="CREATE TABLE dw.mails AS SELECT email FROM dw.customers")
    shop.link("customers", to="mails", hide=True)
    assert [(gap.kind, short(gap.fqn)) for gap in blind(shop)] == [("hidden_edge", "mails")]
    assert (shop.impact("customers").assets, kinds(shop.impact("customers"))) == ([], ["hidden_edge"])
    assert (checked(shop, tmp_path, DROP_EMAIL).verdict, kinds(shop.impact("stock"))) == ("unknown", [])


def test_a_likely_twin(shop, tmp_path):
    (tmp_path / "mails.sql").write_text("CREATE TABLE mails AS SELECT email FROM dw.customers")
    shop.ingest(tmp_path / "mails.sql")
    [gap] = blind(shop)
    assert (gap.kind, "headwater alias" in gap.hint) == ("possible_duplicate", True)
    assert [kinds(shop.impact("shop.dw.customers", column=name)) for name in ("email", "city")] == [[gap.kind], []]
    assert checked(shop, tmp_path, DROP_EMAIL).verdict == "unknown"
    assert checked(shop, tmp_path, "ALTER TABLE dw.customers DROP COLUMN city").verdict == "safe"


def test_a_name_beside_an_unnested_array(local_hub, tmp_path):
    store(local_hub, tmp_path, lines="CREATE TABLE dw.lines AS SELECT sku FROM dw.orders, UNNEST(items) AS item")
    assert hit(local_hub, "orders", "items")[0] == {"lines": "fails"}
    assert [(gap.kind, "field of the unnested" in gap.detail) for gap in blind(local_hub)] == [
        ("unresolved_columns", True)
    ]
    assert kinds(local_hub.impact("orders", column="sku")) == ["unresolved_columns"]


def test_a_name_in_a_subquery_that_may_be_the_outer_querys(shop, tmp_path):
    sql = "CREATE TABLE dw.ids AS SELECT id FROM dw.customers WHERE EXISTS (SELECT 1 FROM dw.bans WHERE who = email)"
    store(shop, tmp_path, ids=sql)
    assert [hit(shop, "customers", name)[0] for name in ("email", "city")] == [{"ids": "possibly"}, {}]
    assert checked(shop, tmp_path, DROP_EMAIL).verdict == "unknown"
    store(shop, tmp_path, bans="CREATE TABLE dw.bans (who STRING)", ids=sql)
    assert (blind(shop), checked(shop, tmp_path, DROP_EMAIL).verdict) == ([], "breaking")


def test_a_tracked_run_that_recorded_nothing(tmp_path):
    line = ["--hub", tmp_path / "hub.db", "run", tmp_path / "raw.py"]
    (tmp_path / "raw.py").write_text("import psycopg\n")
    assert "No read or write was recorded" in command(*line).stderr
    with headwater.connect(tmp_path / "hub.db") as hub:
        store(hub, tmp_path, customers=CUSTOMERS)
        assert [(gap.kind, "raw" in gap.job) for gap in blind(hub)] == [("untracked_run", True)]
        assert checked(hub, tmp_path, DROP_EMAIL).verdict == "unknown"
        step = "headwater.step('copy', inputs='s3://lake/a', outputs='s3://lake/b')"
        (tmp_path / "raw.py").write_text(f"import headwater\nwith {step}:\n    pass\n")
        assert command(*line).stderr == ""
        assert hub.check(tmp_path / "change.sql", **FLAGS).verdict == "safe"


def test_missing_owners_bury_no_blind_spot(tmp_path):
    with headwater.connect(tmp_path / "hub.db") as hub:
        chain = [dataset(f"t{n + 1}", columnLineage=column_lineage(a=f"t{n}.a")) for n in range(30)]
        send(
            hub,
            [each for n, out in enumerate(chain) for each in run(f"j{n}", 1, f"t{n}", [out])],
            run("last", 1, "t30", "end"),
        )
        assert (hub.gaps().gaps[0].job, hub.gaps().counts["no_owner"]) == ("etl/last", 32)
    shown = command("--hub", tmp_path / "hub.db", "gaps").stdout
    assert ("etl/last" in shown, "dw.t1 " in shown, "32 no owner" in shown) == (True, False, True)
