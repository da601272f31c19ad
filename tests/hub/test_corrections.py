"""What the page mends the graph with: exact undoing, the list of what can be undone, and edits of what was seen."""

import pytest

import headwater
from headwater.hub.operations.edits.catalog import AnnotateRequest, LinkRequest
from headwater.hub.operations.edits.corrections import AliasPlanRequest
from headwater.hub.operations.questions.corrections import CorrectionsRequest, LinkDetailsRequest, TwinsRequest
from tests.support import events as ev

OLD, NEW = "postgres://10.0.0.7", "postgres://db.internal"


@pytest.fixture
def shop(hub):
    orders = ev.dataset(
        "orders",
        columnLineage=ev.column_lineage(id="raw.id"),
        documentation={"description": "From the loader."},
        ownership={"owners": [{"name": "etl"}]},
        schema={"fields": [{"name": "id", "description": "The key."}, {"name": "total"}]},
    )
    ev.send(hub, ev.run("load", 1, "raw", [orders]))
    return hub


def listed(hub, asset=None):
    found = hub.backend.call(CorrectionsRequest(asset)).corrections
    return [(each.kind, ev.short(each.name), each.source_column, each.removed, each.hidden) for each in found]


def state(hub):
    return hub.upstream("orders").edges, [hub.upstream("orders", column=each).edges for each in ("id", "total")]


@pytest.mark.parametrize("hide", [False, True])
def test_undoing_a_removal_brings_back_exactly_what_went(shop, hide):
    shop.link("raw", to="orders", column="old", to_column="total")
    shop.link("raw", to="orders", remove=True)
    shop.link("raw", to="orders", column="sum", to_column="total", description="By hand")
    shop.link("raw", to="orders", column="id", hide=True)
    before = state(shop)
    shop.link("raw", to="orders", remove=True, hide=hide)
    assert listed(shop) == [("edge", "raw", None, True, hide), ("edge", "raw", "id", False, True)]
    shop.link("raw", to="orders", remove=True, hide=hide, undo=True)
    assert (state(shop), listed(shop)) == (before, [("edge", "raw", "id", False, True)])
    assert shop.link("raw", to="orders", remove=True, undo=True).changes == []
    shop.rebuild()
    assert state(shop) == before


@pytest.mark.parametrize("column", [None, "old"])
def test_undoing_a_restoring_spares_the_links_made_since_the_removal(shop, column):
    shop.link("raw", to="orders", column=column, to_column=column and "total")
    shop.link("raw", to="orders", remove=True)
    shop.link("raw", to="orders", column="new", to_column="total")
    before = state(shop), listed(shop)
    for _ in range(2):
        assert shop.link("raw", to="orders", remove=True, undo=True).changes
        assert listed(shop) == []
        shop.backend.call(LinkRequest(["raw"], "orders", unrestore=True))
        assert (state(shop), listed(shop)) == before
    shop.rebuild()
    assert (state(shop), listed(shop)) == before


def test_a_link_that_is_restored_during_a_merge_outlasts_it(shop):
    shop.link("orders", to="custom:deck")
    shop.alias("custom:deck", "custom:slides")
    shop.link("orders", to="custom:slides", remove=True)
    shop.link("orders", to="custom:slides", remove=True, undo=True)
    shop.alias("custom:deck", "custom:slides", remove=True)
    assert ev.pairs(shop.downstream("orders")) == {"orders>custom:deck"}
    with pytest.raises(headwater.UsageError, match="Nobody has removed"):
        shop.link("raw", to="orders", remove=True, undo=True)


def test_only_what_still_holds_is_listed(shop):
    shop.link("raw", to="orders", hide=True)
    shop.alias("custom:o", "orders")
    assert listed(shop, "raw") == [("edge", "raw", None, False, True)]
    shop.delete("raw")
    assert [each[:2] for each in listed(shop)] == [("deletion", "raw"), ("merge", "custom:o")]
    shop.alias("orders", "custom:o", remove=True)
    shop.delete("raw", undo=True)
    assert listed(shop) == [("edge", "raw", None, False, True)]


def test_a_plan_says_what_the_alias_then_does(hub):
    ev.send(hub, ev.run("a", 1, f"{OLD}/d.s.t {OLD}/d.s.only", "x"), ev.run("b", 1, f"{NEW}/d.s.t", "y"))
    [group] = hub.backend.call(TwinsRequest())
    one = hub.backend.call(AliasPlanRequest(*group.pairs[0]))
    assert (one.of_containers, one.merged, one.renamed) == (False, 1, 0)
    plan = hub.backend.call(AliasPlanRequest(group.name, group.shown))
    assert (plan.of_containers, plan.merged, plan.renamed) == (True, 1, 1)
    hub.alias(group.name, group.shown)
    assert [hub.show(move.fqn).fqn for move in plan.moves] == [move.shown for move in plan.moves]
    assert hub.backend.call(AliasPlanRequest(group.name, group.shown)).moves == []


def test_a_merge_of_servers_brings_no_junk_back(hub):
    ev.send(hub, ev.run("a", 1, f"{OLD}/d.s.junk", "x"), ev.run("b", 1, "x", f"{OLD}/d.s.t"))
    before = hub.delete("junk").fqn
    hub.alias(OLD, NEW)
    [deleted] = [each.name for each in hub.backend.call(CorrectionsRequest()).corrections if each.kind == "deletion"]
    assert (hub.upstream("x").edges, hub.search("junk").hits) == ([], [])
    hub.delete(deleted, undo=True)
    assert [edge.source for edge in hub.upstream("x").edges] == [deleted] != [before]


def test_a_gap_is_mended_once_every_column_is_linked(hub):
    ev.send(hub, ev.run("a", 1, "raw", [ev.dataset("wide", schema=ev.schema("x", "y"))]))
    for column in "xy":
        assert [gap.job for gap in hub.gaps(kind="no_column_lineage").gaps] == ["etl/a"]
        hub.link("raw", to="wide", column=column)
    assert hub.gaps(kind="no_column_lineage").gaps == []


def test_an_edit_of_what_has_changed_since_it_was_seen_is_refused(shop):
    for column, seen in ((None, "From the loader."), ("id", "The key."), ("total", "")):
        shop.annotate("orders", column=column, description="Bob's.", seen_description=seen)
        with pytest.raises(headwater.ConflictError):
            shop.annotate("orders", column=column, description="Ana's.", tag="lost", seen_description=seen)
        business = shop.show("orders", column=column).business
        assert (business.description, business.tags) == ("Bob's.", [])

    shop.annotate("orders", owner="etl <etl@example.com>")
    with pytest.raises(headwater.ConflictError, match=r"etl@example\.com"):
        shop.backend.call(AnnotateRequest("orders", remove_owner=["etl"], seen_owners=["etl"]))

    shop.link("raw", to="orders")
    seen = shop.backend.call(LinkDetailsRequest("raw", "orders")).edits
    shop.link("raw", to="orders", column="sum", to_column="total")
    with pytest.raises(headwater.ConflictError, match=r"\[sum\]"):
        shop.backend.call(LinkRequest(["raw"], "orders", remove=True, seen_edits=seen))
    assert shop.backend.call(LinkRequest(["raw"], "orders", remove=True, seen_edits=seen + 1)).changes


def test_what_cannot_be_cleared_is_explained(shop):
    assert "can be replaced, but not cleared" in shop.annotate("orders", description="").notes[0]
    assert "can be replaced, but not cleared" in shop.annotate("orders", column="id", description="").notes[0]
    assert "come from a producer" in shop.annotate("orders", remove_owner="etl").notes[0]
    assert "inherited from bigquery:shop.dw.orders" in shop.annotate("orders", column="id", owner="").notes[0]
    assert shop.annotate("raw", description="", owner="").notes == []
