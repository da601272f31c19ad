import pytest

import headwater
from tests.support.database import another_writer
from tests.support.events import column_lineage, dataset, dataset_event, run, schema, send, short


@pytest.fixture
def estate(any_hub):
    tables = {
        "customers": {"schema": schema("id", "emailAddress")},
        "raw_customers_v2": {"schema": schema("id")},
        "orders": {"schema": schema("id", "customer_id")},
        "churn": {"documentation": {"description": "Scores for customers who may leave the café."}},
        "客户订单表": {},
    }
    send(any_hub, [dataset_event(1, dataset(name, **facets)) for name, facets in tables.items()])
    send(any_hub, run("dump", 1, "s3://lake/customers.csv", "kafka://broker/clicks"))
    return any_hub


def found(hub, text="", **filters):
    return [short(hit.fqn) for hit in hub.search(text, **filters).hits]


def test_names_rank_above_columns_above_descriptions(estate):
    assert found(estate, "customers") == ["customers", "s3:lake.`customers.csv`", "raw_customers_v2", "churn"]
    assert found(estate, "Customer")[-2:] == ["orders", "churn"]
    assert found(estate, "dw.customers")[0] == "customers"
    assert found(estate, "s3a://lake/customers.csv") == ["s3:lake.`customers.csv`"]


def test_any_part_of_a_word_fits(estate):
    texts = {
        "stomers v2": "raw_customers_v2",
        "ADDRESS": "customers",
        "cafe": "churn",
        "订单": "客户订单表",
        "rd": None,
    }
    assert {text: found(estate, text) for text in texts} == {text: [hit] if hit else [] for text, hit in texts.items()}
    assert estate.search("address").hits[0].columns == ["emailAddress"]
    assert found(estate, "ordersco") == found(estate, "scorders") == []


def test_the_text_is_never_a_query_language(estate):
    for text in ('"', "%", "' OR 1=1 --", "a & !b:*", "NEAR(x y)", "\\", "\0"):
        assert found(estate, text) == []
    assert found(estate, '"orders"*') == ["orders"]
    with pytest.raises(headwater.UsageError, match="more than 40 words"):
        estate.search("a " * 41)


def test_filters_follow_edits(estate):
    estate.annotate("orders", owner="Sales data <sales@example.com>", tag="tier=gold")
    estate.annotate("customers", column="emailAddress", tag="PII")
    estate.annotate("churn", kind="ML model")
    for owner in ("sales data", "sales@example.com", "sales"):
        assert found(estate, owner=owner) == ["orders"]
    assert found(estate, tag="tier") == found(estate, "gold") == found(estate, "sales") == ["orders"]
    assert [(hit.name, hit.columns) for hit in estate.search(tag="pii").hits] == [("customers", ["emailAddress"])]
    assert (found(estate, kind="model"), found(estate, kind="topic")) == (["churn"], ["kafka:`broker:9092`.clicks"])
    assert found(estate, "customers", platform="s3a") == ["s3:lake.`customers.csv`"]
    estate.annotate("orders", owner="finance", untag="tier=gold")
    estate.rebuild()
    assert found(estate, owner="sales") == found(estate, "gold") == []


def test_pages_add_up_to_the_whole(estate):
    pages = [estate.search(limit=3, offset=offset) for offset in (0, 3, 6)]
    assert [(page.total, len(page.hits), page.truncated) for page in pages] == [
        (7, 3, True),
        (7, 3, True),
        (7, 1, False),
    ]
    assert [hit for page in pages for hit in page.hits] == estate.search().hits


def test_columns_come_and_go_with_the_schema(hub):
    for number, (column, other) in enumerate([("alpha", "beta"), ("beta", "alpha"), ("alpha", "beta")]):
        send(hub, run("load", number, "raw", [dataset("t", schema=schema(column))]))
        assert (found(hub, column), found(hub, other)) == (["t"], [])
    send(hub, run("copy", 5, "source", [dataset("target", columnLineage=column_lineage(made="source.used"))]))
    assert (found(hub, "made"), found(hub, "used")) == (["target"], ["source"])


def test_a_search_does_not_wait_out_a_long_write(hub):
    send(hub, run("load", 1, "raw", "orders"))
    hub.annotate("orders", description="Checked")
    with another_writer(hub):
        assert (found(hub, "orders"), found(hub, "checked")) == (["orders"], [])
    assert found(hub, "checked") == ["orders"]


def test_a_word_finds_the_assets_that_inherit_a_tag(any_hub):
    hub = any_hub
    for source, target in (("people", "staged"), ("staged", "mailing")):
        send(hub, run(target, 1, source, [dataset(target, columnLineage=column_lineage(email=f"{source}.email"))]))
    send(hub, run("dump", 1, "staged", "opaque"))
    hub.annotate("people", column="email", tag="privacy=PII")
    hub.annotate("mailing", owner="ana", tag="gold")
    assert found(hub, "pii") == found(hub, "privacy=pii") == ["people", "staged", "mailing"]
    assert found(hub, "mail pii", owner="ana") == found(hub, "pii", tag="gold") == found(hub, "gold pii") == ["mailing"]
    result = hub.search("pii")
    assert (result.hits[2].columns, [short(gap.target) for gap in result.gaps]) == (["email"], ["opaque"])
    hub.annotate("staged", column="email", untag="privacy=PII")
    assert found(hub, "pii") == ["people"]


def test_what_the_page_calls_an_asset_finds_it(hub):
    report = dataset("7c41e0aa-0000-4000-8000-000000000000", "looker_studio")
    send(hub, run("copy", 1, "gs://lake/in.csv abfss://box@account.dfs.core.windows.net/x", [report]))
    wanted = {"Cloud Storage": "gcs", "Azure Storage": "abs", "Report 7c41e0aa": "custom", "Looker Studio": "custom"}
    assert {text: [hit.platform for hit in hub.search(text).hits] for text in wanted} == {
        text: [platform] for text, platform in wanted.items()
    }


def test_a_column_is_named_after_its_table(any_hub):
    tables = {
        "region_summary": schema("region_code", "region", "orders"),
        "region_summary_region": schema("id"),
        "dw": schema("orders"),
        "orders": schema("orders", "addr.city"),
    }
    send(any_hub, [dataset_event(1, dataset(name, schema=columns)) for name, columns in tables.items()])
    wanted = {
        "region_summary.region": ("region_summary", "region"),
        "bigquery:shop.dw.REGION_SUMMARY.region_c": ("region_summary", "region_code"),
        "summary code": ("region_summary", "region_code"),
        "region_summary": ("region_summary", None),
        "dw.orders": ("orders", None),
        "orders.orders": ("orders", "orders"),
        "orders.addr.city": ("orders", "addr.city"),
    }
    best = {text: any_hub.search(text).hits[0] for text in wanted}
    assert {text: (short(hit.fqn), hit.column) for text, hit in best.items()} == wanted
