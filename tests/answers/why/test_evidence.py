"""What `why` gives of each signal when it is asked for evidence."""

import pytest

from headwater.model.health import code
from tests.support.checkout import ROOT
from tests.support.events import dataset, run, send
from tests.support.nights import INSERT, LAST, REPLACE, load, night, nightly, reports


def evidence_of(hub, reason, **options):
    signals = [signal for each in hub.why("report", evidence=True, **options).suspects for signal in each.signals]
    return next((each, each.evidence) for each in signals if each.reason == reason)


@pytest.mark.parametrize(("sql", "metric"), [(REPLACE, "rows written"), (INSERT, "rows added")])
def test_a_count_of_rows_has_its_history_until_the_time_that_is_asked_about(hub, sql, metric):
    send(hub, nightly(sql=sql, instead={10: {"rows": 40}}), reports())
    history = evidence_of(hub, "row_count", at=night(10, 23))[1].history
    assert history.metric == metric
    assert [(each.value, each.odd) for each in history.points] == [(1_000, False)] * 10 + [(40, True)]
    assert all(40 < each.low < 1_000 < each.high < 5_000 for each in history.points[5:])
    assert {each.evidence for each in hub.why("report", at=night(10, 23)).suspects[0].signals} == {None}


def test_a_change_of_sql_has_both_texts(hub):
    changed = f"{REPLACE} WHERE amount > 0"
    send(hub, nightly(sql=REPLACE, instead={LAST: {"sql": changed}}), reports())
    _, evidence = evidence_of(hub, "code_change", at=night(LAST, 23))
    assert (evidence.before, evidence.after, evidence.run) == (REPLACE, changed, f"load-{LAST}")


def test_a_run_that_holds_the_report_up_is_named_though_the_report_never_read_it(hub):
    send(hub, nightly(sql=REPLACE), reports(), load(LAST + 1, sql=REPLACE, end="FAIL"))
    signal, evidence = evidence_of(hub, "failed_run", at=night(LAST + 2, 12))
    assert (signal.run, evidence.job, evidence.run) == (None, "etl/load", f"load-{LAST + 1}")


def test_a_failed_test_has_its_own_run(hub):
    failed = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "success": False}]}}
    test = run("tests", night(LAST, 21), [dataset("sales") | {"inputFacets": failed}], [], run_id="tested")
    send(hub, nightly(sql=REPLACE), reports(), test)
    signal, evidence = evidence_of(hub, "failed_assertion", at=night(LAST, 23))
    assert (signal.run, evidence.job, evidence.run) == (f"load-{LAST}", "etl/tests", "tested")


@pytest.mark.parametrize("padding", range(8))
def test_quoted_code_is_cut_only_between_words(padding):
    before = "SELECT " + " ".join(f"column_{'x' * padding}{number}" for number in range(40))
    quoted = code.difference(before, before.replace("20", "twenty")).split("`")[1]
    assert quoted[0] == quoted[-1] == "…"
    assert f" {quoted[1:-1]} " in before
    assert "20" in quoted


def test_a_dashboard_is_not_a_job_to_rerun(local_hub):
    local_hub.ingest(ROOT / "examples" / "looker", namespace="postgres://db:5432/shop")
    send(local_hub, nightly(writes="postgres://db:5432/shop.sales.orders", sql=None, instead={LAST: {"rows": 40}}))
    assert local_hub.why("Weekly revenue").rerun == ["etl/load"]
