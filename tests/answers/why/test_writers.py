"""`why`, health, `show` and `impact` judge each of an asset's writers by itself."""

from datetime import timedelta

import pytest

from headwater import AmbiguousNameError
from headwater.cli.render.sheet import sheet
from tests.support.events import event, lifecycle, reference, run, send
from tests.support.nights import INSERT, LAST, REPLACE, attention, health, load, night, nightly, reports, suspects

pytestmark = pytest.mark.usefixtures("last_midnight")

SILENT = {LAST - 1: None, LAST: None}
STEPS = [("a", "COMPLETE"), ("b", "FAIL")]


def two_writers(hub, **first):
    send(hub, nightly(job="eu", reads="eu_feed", **first) + nightly(21, job="us", reads="us_feed", rows=90) + reports())


def test_two_healthy_writers_each_have_their_own_cadence(any_hub):
    two_writers(any_hub)
    shown = any_hub.show("sales")
    fresh = shown.operational.freshness
    assert [(w.job, w.usual_interval_seconds, w.late) for w in fresh.writers] == [
        ("etl/us", 86_400, False),
        ("etl/eu", 86_400, False),
    ]
    assert (fresh.usual_interval_seconds, fresh.late) == (86_400, False)
    assert sum("usually every day: on time" in line for line in sheet(shown)) == 2
    assert (suspects(any_hub), health(any_hub).state, attention(any_hub)) == ([], "ok", [])


@pytest.mark.parametrize("options", [{}, {"sql": None}], ids=["appends", "no SQL"])
@pytest.mark.parametrize(
    ("instead", "reason", "run_id", "state"),
    [
        ({LAST: {"end": "FAIL"}}, "failed_run", "eu-15", "failed"),
        ({LAST: {"end": None}}, "hung_run", "eu-15", "late"),
        (SILENT, "late", None, "late"),
        ({LAST: {"rows": 90}}, "row_count", "eu-15", None),
    ],
)
def test_one_writers_success_hides_nothing_of_the_other(local_hub, options, instead, reason, run_id, state):
    two_writers(local_hub, instead=instead, **options)
    assert suspects(local_hub) == suspects(local_hub, "sales") == [("sales", reason, run_id)]
    assert local_hub.why("report").rerun == ["etl/eu", "etl/report"]
    assert attention(local_hub) == [("sales", state, "etl/eu")] * bool(state)
    assert health(local_hub).state == (state or "ok")


def test_a_writer_that_has_only_ever_failed_counts(local_hub):
    send(local_hub, nightly(21) + load(LAST, job="new", reads="other", end="FAIL") + reports())
    assert (suspects(local_hub), health(local_hub).job) == ([("sales", "failed_run", "new-15")], "etl/new")


def test_a_frequent_writer_does_not_crowd_out_a_daily_one(hub):
    minutes = [e for n in range(1_150) for e in load(LAST, 24 - n / 60, job="tick", rows=None, sql=None, again=True)]
    send(hub, nightly(job="eu", reads="eu_feed", instead=SILENT) + minutes[1::2])
    assert [each.job for each in hub.show("sales").operational.freshness.writers if each.late] == ["etl/eu"]
    assert [each.job for each in hub.why("sales", at=night(LAST, 24)).suspects[0].signals] == ["etl/eu"]


def test_a_retired_or_renamed_writer_is_not_silent(local_hub):
    two_writers(local_hub, instead=SILENT)
    local_hub.retire("eu")
    assert attention(local_hub) == []
    assert [each.ended for each in local_hub.show("sales").operational.freshness.writers] == [False, True]
    old, new = (
        {"job": job, "nights": days, "writes": "stock"} for job, days in (("a", range(9)), ("b", range(9, LAST + 1)))
    )
    send(local_hub, nightly(**old) + nightly(**new))
    assert (suspects(local_hub, "stock"), attention(local_hub)) == ([], [])


def test_a_new_writer_is_judged_beside_a_parent_whose_child_did_all_its_writing(local_hub):
    parent = run("dag", night(3, 19), "feed", "sales", run_id="p", lasts=0.1)
    usual = nightly(sql=REPLACE, instead={3: {"parent": reference("dag", "p")}})
    send(local_hub, parent + usual + load(LAST - 1, 19, job="patch", reads="other") + reports())
    assert suspects(local_hub) == []


def test_a_drop_is_not_a_jobs_first_write(local_hub):
    drop = event("COMPLETE", "patch", night(3, 19), [], [lifecycle("sales", "DROP")])
    send(local_hub, [drop, *nightly(), *load(LAST, 21, job="patch", reads="other"), *reports()])
    assert suspects(local_hub) == [("sales", "new_writer", "patch-15")]


def test_a_backfill_long_ago_is_not_a_silent_writer(local_hub):
    burst = [e for n in range(6) for e in load(5, 9 + n / 4, job="backfill", reads="archive", again=True)]
    send(local_hub, nightly() + burst + reports())
    assert (suspects(local_hub), attention(local_hub)) == ([], [])


@pytest.mark.parametrize("name", ["spark_app_{}", "load_2025-01-{:02}", "load_{1}"])
def test_a_job_with_ever_new_names_is_one_writer(local_hub, name):
    jobs = {n: {"job": name.format(n + 10, "abcdefghijklmnop"[n] * 3), "sql": REPLACE} for n in range(LAST + 1)}
    send(local_hub, nightly(instead=jobs | {4: jobs[4] | {"end": "FAIL"}}) + reports())
    assert (suspects(local_hub), attention(local_hub)) == ([], [])
    assert [each.usual_interval_seconds for each in local_hub.show("sales").operational.freshness.writers] == [86_400]


def test_a_job_with_ever_new_names_can_be_late(local_hub):
    send(local_hub, nightly(instead={n: {"job": f"spark_app_{n}"} for n in range(LAST)} | SILENT))
    assert attention(local_hub) == [("sales", "late", "etl/spark_app_13")]


def test_impact_gives_the_last_write_of_any_writer(local_hub):
    send(local_hub, load(LAST - 5, job="eu") + load(LAST, 23, job="us", reads="us_feed"))
    assert [each.last_run.run for each in local_hub.impact("feed").assets] == ["us-15"]


def test_a_hung_run_that_holds_the_report_up_is_named(hub):
    send(hub, nightly(instead={LAST: {"end": None}}) + reports(instead={LAST: None}))
    assert suspects(hub, at=night(LAST, 20.1)) == []
    assert suspects(hub)[0] == ("sales", "hung_run", "load-15")
    assert (health(hub).run, "has not ended" in health(hub).detail) == ("load-15", True)


def test_a_run_that_never_reported_its_end_is_forgotten_after_a_success(local_hub):
    send(local_hub, nightly(sql=REPLACE, instead={LAST - 1: {"end": None}}) + reports())
    assert (suspects(local_hub), attention(local_hub)) == ([], [])


@pytest.mark.parametrize("parent", [None, "dag"])
@pytest.mark.parametrize(("nights", "usual"), [([LAST], None), (range(9, LAST + 1), 86_400)])
def test_a_burst_of_events_is_one_occasion(local_hub, parent, nights, usual):
    for job, hour, reads in (("sales", 20, "feed"), ("report", 21, "sales")):
        events = [
            event("COMPLETE", job, when, reads, job, run_id=str(when), parent=parent and reference(parent, str(n)))
            for n in nights
            for when in (night(n, hour) + timedelta(seconds=0.24 * step) for step in range(5))
        ]
        send(local_hub, events)
    for shown in (local_hub.show("sales"), local_hub.show(job="sales")):
        assert shown.operational.freshness.usual_interval_seconds == usual
        assert not shown.operational.freshness.late
    assert (suspects(local_hub), attention(local_hub)) == ([], [])


def test_jobs_with_one_label_can_each_be_asked_for(local_hub):
    jobs = [("a", "b/c"), ("a/b", "c"), ("a:b", "c"), ("a", "b:c")]
    for number, (namespace, name) in enumerate(jobs):
        events = run(name, 1, "raw", f"out{number}", run_id="same")
        send(local_hub, [each | {"job": {"namespace": namespace, "name": name}} for each in events])
    with pytest.raises(AmbiguousNameError) as error:
        local_hub.show(job="a/b/c")
    outputs = [local_hub.show(job=each).technical.outputs for each in error.value.candidates]
    assert sorted(outputs) == [["bigquery:shop.dw.out0"], ["bigquery:shop.dw.out1"]]
    with pytest.raises(AmbiguousNameError) as error:
        local_hub.show(run="same")
    assert len({local_hub.show(run="same", job=each).technical.outputs[0] for each in error.value.candidates}) == 4


FRAMES = "\n\tat org.example.Task.run(Task.java:1)" * 300


@pytest.mark.parametrize(
    "facet",
    [
        {"message": f"Job aborted{FRAMES}\nCaused by: wrapper{FRAMES}\nCaused by: disk is full{FRAMES}"},
        {"message": "Job aborted", "stackTrace": f"Job aborted{FRAMES}\nCaused by: disk is full{FRAMES}"},
        {"message": f"Job aborted{FRAMES}\nOSError: disk is full"},
    ],
)
def test_a_long_error_keeps_its_cause(local_hub, facet):
    *events, failure = nightly(nights=[LAST - 1, LAST], instead={LAST: {"end": "FAIL"}})
    failure["run"]["facets"] = {"errorMessage": facet}
    send(local_hub, [*events, failure])
    error = local_hub.show(run="load-15").operational.runs[0].error
    texts = [
        error,
        health(local_hub).detail,
        local_hub.why("sales").suspects[0].detail,
        *sheet(local_hub.show("sales")),
    ]
    assert (len(error) <= 4_000, sum("Job aborted" in t and "disk is full" in t for t in texts)) == (True, 4)


def test_a_failed_parent_leads_to_the_child_that_failed(any_hub):
    parent = reference("load", "load-15")
    fine, broken = (run(job, night(LAST), None, None, end=end, run_id=job, parent=parent) for job, end in STEPS)
    broken[1]["run"]["facets"]["errorMessage"] = {"message": "no such column"}
    send(any_hub, nightly(nights=[LAST - 1, LAST], instead={LAST: {"end": "FAIL"}}) + fine + broken)
    shown = any_hub.show(run="load-15")
    assert [(each.run_id, each.error) for each in shown.operational.children] == [("b", "no such column"), ("a", None)]
    assert any("no such column" in line for line in sheet(shown))
    assert "etl/b (run b): no such column" in any_hub.why("sales").suspects[0].detail


def test_a_writer_whose_clock_is_ahead_is_on_time(local_hub):
    send(local_hub, nightly() + load(LAST + 1, job="early", reads="other"))
    assert (local_hub.show("sales").operational.freshness.late, health(local_hub).state) == (False, "ok")


@pytest.mark.parametrize(("amount", "expected"), [("amount", []), ("amount / 100", [("sales", "code_change", "b-13")])])
def test_a_new_name_for_the_job_hides_no_change_of_its_code(local_hub, amount, expected):
    new = nightly(job="b", nights=range(13, LAST + 1), sql=REPLACE.replace("amount", amount))
    send(local_hub, nightly(job="a", nights=range(13), sql=REPLACE) + new + reports())
    assert suspects(local_hub) == expected


@pytest.mark.parametrize(("usual", "expected"), [(INSERT, [("sales", "new_writer", "fix-13")]), (REPLACE, [])])
def test_a_one_off_update_counts_while_the_loads_keep_it(local_hub, usual, expected):
    once = load(13, 9, job="fix", sql="UPDATE shop.dw.sales SET amount = 0 WHERE TRUE", reads="", rows=None)
    send(local_hub, nightly(sql=usual) + once + reports())
    assert suspects(local_hub) == expected


def test_a_writer_with_too_few_runs_to_be_missed_is_mentioned(local_hub):
    send(local_hub, nightly() + nightly(19, job="eu", reads="eu_feed", nights=range(7, 10)) + reports())
    assert any("too few runs" in each.what for each in local_hub.why("report").unchecked)
