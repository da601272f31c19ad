"""`show` and `impact` at a past time answer as a hub does that has heard nothing since."""

import msgspec
import pytest

from headwater.model import limits
from headwater.model.errors import NotFoundError, UsageError
from tests.support.events import column_lineage, dataset, day, declaration, event, run, schema, send, short


def table(name, owner, *columns):
    return dataset(name, schema=schema(*columns), ownership={"owners": [{"name": owner}]})


def sql(text):
    return {"query": text}


EARLY = [
    run("load", 1, "raw", [table("orders", "ana", "id", "amount", "note")], sql=sql("-- first")),
    run("sum", 2, "orders", [table("sums", "bob", "total")], sql=sql("SELECT SUM(amount) AS total FROM dw.orders")),
    run("count", 2, "orders", [], sql=sql("SELECT COUNT(note) FROM dw.orders")),
    declaration("copy", 2, "sums", "copies", sql=sql("CREATE TABLE dw.copies AS SELECT total FROM dw.sums")),
    event("START", "load", 3, "raw", "orders", run_id="slow"),
]
LATE = [
    event("FAIL", "load", 5, "raw", "orders", run_id="slow"),
    run("load", 6, "raw", [table("orders", "cy", "id", "net")], sql=sql("-- second")),
    run("sum", 7, "refunds", [table("sums", "dee", "total")], sql=sql("SELECT SUM(x) AS total FROM dw.refunds")),
    run("count", 7, "orders", [], sql=sql("SELECT COUNT(id) FROM dw.orders")),
    declaration("copy", 8, [], []),
    run("new", 8, "orders", "fresh"),
]


def test_impact_is_of_the_graph_the_code_and_the_owners_of_then(hub):
    send(hub, *EARLY)
    then = {column: hub.impact("orders", column=column) for column in (None, "amount", "note")}
    send(hub, *LATE)
    for column, expected in then.items():
        assert hub.impact("orders", column=column, at=day(4)) == msgspec.structs.replace(expected, at=day(4))
    assert [(short(each.fqn), each.owners) for each in then["amount"].assets] == [("sums", ["bob"]), ("copies", [])]
    assert [job.job for job in then["note"].jobs] == ["etl/count"]
    assert [short(each.fqn) for each in hub.impact("orders").assets] == ["fresh"]


def test_past_code_beyond_the_limit_is_a_blind_spot(local_hub, monkeypatch):
    send(local_hub, *EARLY, *LATE)
    monkeypatch.setattr(limits, "PAST_JOBS_READ", 0)
    found = local_hub.impact("orders", at=day(4))
    assert [short(each.fqn) for each in found.assets] == ["sums", "copies"]
    assert "was not read" in found.blind_spots[-1].detail


def test_show_is_of_the_columns_owners_runs_and_sql_of_then(hub):
    def told(shown):
        return shown.technical, shown.business, shown.operational.runs

    subjects = [{"asset": "orders"}, {"asset": "orders.amount"}, {"job": "sum"}, {"job": "copy"}]
    send(hub, *EARLY)
    then = [hub.show(**each) for each in subjects]
    send(hub, *LATE)
    hub.annotate("orders", owner="eve", tag="gold")
    assert [told(hub.show(**each, at=day(4))) for each in subjects] == list(map(told, then))
    assert [each.state for each in then[0].operational.runs] == ["RUNNING", "COMPLETE"]
    assert hub.show("orders", at=day(4)).operational.freshness.age_seconds == pytest.approx(2.99 * 86_400, abs=1)
    assert hub.show("orders", at=day(0)).technical.columns == []


def test_what_has_no_past_is_refused(local_hub):
    send(local_hub, *EARLY)
    with pytest.raises(UsageError, match="shown whole"):
        local_hub.show(run="slow", at=day(4))
    with pytest.raises(UsageError, match="today's owners"):
        local_hub.impact("orders", at=day(4), notify=True)


def test_a_table_of_replaced_sql_is_shown_in_the_past(local_hub, tmp_path):
    for source, time in (("old", "2025-03-02"), ("new", "2025-03-06")):
        (tmp_path / "v.sql").write_text(f"CREATE VIEW v AS SELECT id FROM {source}")
        local_hub.ingest(tmp_path / "v.sql", set={"declared_at": time})
    assert [each.fqn for each in local_hub.impact("old", at=day(3)).assets] == ["custom:v"]
    assert local_hub.show("old", ever=True).fqn == local_hub.show("old", at=day(3)).fqn == "custom:old"
    with pytest.raises(NotFoundError):
        local_hub.show("never", ever=True)


def test_a_difference_tells_a_job_from_a_link(hub):
    def made(how):
        lineage = column_lineage(x="a.x")
        lineage["fields"]["x"]["inputFields"][0]["transformations"] = [how]
        return [dataset("t", columnLineage=lineage)]

    direct, indirect = {"type": "DIRECT", "description": "x + 1"}, {"type": "INDIRECT", "subtype": "CONDITIONAL"}
    send(hub, run("one", 1, "a b", made(direct)), run("two", 1, "a b c", "t"))
    send(hub, run("one", 5, "a b", made(indirect)), run("two", 5, "a", "t"), run("three", 5, "a d", "t"))
    changes = hub.diff("t", from_=day(3), to=day(6)).changes
    assert {(each.kind, each.change, short(each.source), each.job, each.link_stands) for each in changes} == {
        ("edge", "removed", "b", "etl/two", True),
        ("edge", "removed", "c", "etl/two", False),
        ("edge", "added", "a", "etl/three", True),
        ("edge", "added", "d", "etl/three", False),
        ("column_edge", "changed", "a", "etl/one", False),
    }
    assert (changes[-1].before, changes[-1].after) == ("x + 1", "conditional")
