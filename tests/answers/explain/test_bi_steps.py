"""`explain` from a chart that a BI tool's files define."""

import pytest

from headwater import NotFoundError
from tests.support.checkout import ROOT
from tests.support.events import column_lineage, dataset, run, send


def test_the_steps_in_a_bi_tool_are_told_by_their_titles(hub):
    hub.ingest(ROOT / "examples" / "looker", namespace="postgres://db:5432/shop")
    chart, view, table = hub.explain("Revenue by week", column="orders.revenue").steps
    assert (chart.name, chart.expression, chart.query) == ("Revenue by week", "the field revenue of orders", None)
    assert view.caveats == ["The rows behind Revenue by week can't be worked out from SQL."]
    assert view.obstacle == "A BI tool works it out, so it has no query of its own."
    assert table.query == "SELECT * FROM sales.orders"


def test_a_condition_on_a_field_that_the_report_lacks_is_refused(hub):
    copied = column_lineage(week="orders.week", total="orders.total")
    send(hub, run("bi", 1, "orders", [dataset("board", datasetType={"datasetType": "REPORT"}, columnLineage=copied)]))
    with pytest.raises(NotFoundError, match="wek") as refusal:
        hub.explain("board", column="total", where="wek = 1")
    assert "week" in refusal.value.candidates
