"""Taking back a link, and hiding a producer's edge."""

import pytest

import headwater
from headwater.answers.lineage.corrections import corrections, link_details
from headwater.model.log.changes import Link
from tests.support import events as ev
from tests.support.database import log_edit
from tests.support.events import column_pairs, pairs

RAW, ORDERS = "bigquery:shop.dw.raw", "bigquery:shop.dw.orders"
COLUMNS = {"raw.id>orders.id", "raw.sum>orders.total"}


def load(hub):
    orders = ev.dataset("orders", columnLineage=ev.column_lineage(id="raw.id", total="raw.sum"))
    ev.send(hub, ev.run("load", 1, "raw", [orders]))
    return hub


def columns(hub):
    return {pair for column in ("id", "total") for pair in column_pairs(hub.upstream("orders", column=column))}


def jobs(hub):
    return {edge.job for edge in hub.upstream("orders").edges}


def test_removing_a_link_leaves_the_producers_edge_and_says_so(any_hub):
    load(any_hub).link("raw", to="orders")
    report = any_hub.link("raw", to="orders", remove=True)
    assert (jobs(any_hub), columns(any_hub)) == ({"etl/load"}, COLUMNS)
    assert "still reported by etl/load" in report.notes[0]
    assert any_hub.link("raw", to="orders", remove=True).changes == []


def test_a_removed_link_does_not_hide_an_edge_that_comes_later(hub):
    hub.link(RAW, to=ORDERS)
    hub.link(RAW, to=ORDERS, remove=True)
    assert jobs(load(hub)) == {"etl/load"}


def test_the_wrong_flag_names_the_right_one(local_hub):
    load(local_hub).link("orders", to="custom:deck")
    with pytest.raises(headwater.UsageError, match=r"reported by etl/load.*--hide"):
        local_hub.link("raw", to="orders", remove=True)
    with pytest.raises(headwater.UsageError, match="--remove"):
        local_hub.link("orders", to="deck", hide=True)
    assert pairs(local_hub.upstream("deck")) == {"raw>orders", "orders>custom:deck"}


@pytest.mark.parametrize("undoing", [{"unhide": True}, {"hide": True, "undo": True}, {}], ids=str)
def test_a_hidden_edge_is_shown_as_such_and_returns_with_its_columns(any_hub, undoing):
    load(any_hub).link("raw", to="orders", hide=True, description="Only a test")
    assert (jobs(any_hub), columns(any_hub)) == (set(), set())
    for asset in ("raw", "orders", "orders.total"):
        [edge] = any_hub.show(asset).hidden
        assert (edge.source, edge.target, edge.job, edge.reason) == (RAW, ORDERS, "etl/load", "Only a test")
    any_hub.link("raw", to="orders", **undoing)
    any_hub.rebuild()
    assert ("etl/load" in jobs(any_hub), columns(any_hub), any_hub.show("raw").hidden) == (True, COLUMNS, [])


def test_unhiding_undoes_one_step_at_a_time(local_hub):
    load(local_hub).link("raw.sum", to="orders.total", hide=True)
    assert [len(local_hub.show(f"orders.{column}").hidden) for column in ("id", "total")] == [0, 1]
    local_hub.link("raw", to="orders", hide=True)
    with pytest.raises(headwater.UsageError, match="whole edge"):
        local_hub.link("raw.sum", to="orders.total", unhide=True)
    local_hub.link("raw", to="orders", unhide=True)
    assert columns(local_hub) == {"raw.id>orders.id"}
    local_hub.link("raw", to="orders", unhide=True)
    assert columns(local_hub) == COLUMNS


def test_a_link_that_is_made_again_has_its_column_links(local_hub):
    load(local_hub).link("orders.total", to="custom:deck", to_column="revenue")
    local_hub.link("orders", to="deck", remove=True, hide=True)
    assert local_hub.downstream("orders").edges == []
    local_hub.link("orders", to="custom:deck")
    assert column_pairs(local_hub.downstream("orders", column="total")) == {"orders.total>custom:deck.revenue"}


def test_a_removal_of_format_1_still_hides(hub):
    log_edit(load(hub), Link(RAW, ORDERS, remove=True), "local:ana")
    hub.rebuild()
    assert (jobs(hub), [edge.by for edge in hub.show("orders").hidden]) == (set(), ["local:ana"])
    hub.link("raw", to="orders", unhide=True)
    assert (jobs(hub), columns(hub)) == ({"etl/load"}, COLUMNS)


def test_a_dated_catalog_file_counts_from_its_date(hub, tmp_path):
    load(hub)
    (file := tmp_path / "catalog.yml").write_text("assets: {orders: {owner: Ana}}\nlinks: [{from: orders, to: deck}]")
    assert hub.ingest(file, set={"declared_at": "2999-01-01"}).rejected == 2
    assert hub.ingest(file, set={"declared_at": "2025-06-01"}).accepted == 2
    hub.rebuild()
    for at, owners, readers in (("2025-05-31", [], 0), ("2025-06-02", ["Ana"], 1)):
        assert (hub.show("orders", at=at).business.owners, len(hub.downstream("orders", at=at).edges)) == (
            owners,
            readers,
        )


def test_a_dated_edit_shows_when_it_was_really_made(hub, tmp_path):
    load(hub).annotate("orders", tag=["pii"])
    (file := tmp_path / "catalog.yml").write_text(
        "assets: {orders: {untag: [pii]}}\nlinks: [{from: raw, to: orders, hide: true}]"
    )
    hub.ingest(file, set={"declared_at": "2025-06-01"})
    shown = hub.show("orders")
    untagged, hid, tagged = shown.business.history
    assert untagged.at > hid.at > tagged.at
    assert untagged.what.endswith("untagged pii (counts from 2025-06-01 00:00 UTC)")
    assert tagged.what.endswith("tagged pii")
    with hub.backend.store.read() as session:
        listed = corrections(session, None).corrections + link_details(session, RAW, ORDERS).corrections
    assert [each.at for each in shown.hidden + listed] == [hid.at] * 3


def test_a_receipt_of_the_past_cites_owners_that_were_given_later(local_hub, tmp_path):
    load(local_hub)
    (file := tmp_path / "catalog.yml").write_text("assets: {orders: {owner: Ana}, 'bigquery:shop.dw': {owner: Bo}}")
    local_hub.ingest(file, set={"declared_at": "2025-01-01"})
    at = local_hub.show("orders").technical.updated_at
    receipt = local_hub.receipt("orders", at=at.isoformat(), output=tmp_path / "receipt.html", format="html")
    ana, bo = (each for each in receipt.events if "owners set" in each.summary)
    assert ana.occurred < at < ana.received
    cited = {each.fqn: (each.owners, {ana.position, bo.position} & set(each.records)) for each in receipt.assets}
    assert cited == {ORDERS: (["Ana"], {ana.position, bo.position}), RAW: (["Bo"], {bo.position})}
    assert local_hub.verify(tmp_path / "receipt.html").ok
    assert not any("owners set" in each.summary for each in local_hub.receipt("orders").events)


def test_a_catalog_file_hides_and_unhides_and_undoes_nothing_by_being_read_again(local_hub, tmp_path):
    def ingest(more):
        (tmp_path / "catalog.yml").write_text(f"links:\n  - {{from: raw, to: orders{more}}}\n")
        return local_hub.ingest(tmp_path / "catalog.yml")

    load(local_hub)
    assert "hide: true" in ingest(", remove: true").problems[0].cause
    assert (ingest(", hide: true").accepted, ingest(", hide: true").duplicates, jobs(local_hub)) == (1, 1, set())
    assert (ingest(", hide: false").accepted, jobs(local_hub)) == (1, {"etl/load"})
    ingest("")
    local_hub.link("raw", to="orders", hide=True)
    assert (ingest("").duplicates, jobs(local_hub)) == (1, {None})
