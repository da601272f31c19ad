"""In a table that is appended to, a bad load stays a suspect until it is made up for."""

import pytest

from headwater.model.health.write_modes import mode_of_sql
from headwater.model.results.explanations import Mode
from tests.support.events import lifecycle, send
from tests.support.nights import INSERT, LAST, REPLACE, load, night, nightly, reports, suspects

pytestmark = pytest.mark.usefixtures("last_midnight")

THEN = LAST - 3
FAULTS = {
    "failed": ({"end": "FAIL"}, ("sales", "failed_run", "load-12")),
    "empty": ({"rows": 0}, ("sales", "row_count", "load-12")),
    "hung": ({"end": None}, ("sales", "hung_run", "load-12")),
    "skipped": (None, ("sales", "missing_load", None)),
}


def dated(number, sql=INSERT):
    return {"sql": f"{sql} WHERE day = '{night(number):%Y-%m-%d}'"}


def dated_nights(sql=INSERT, **on_that_night):
    return nightly(instead={n: dated(n, sql) | (on_that_night if n == THEN else {}) for n in range(LAST + 1)})


@pytest.mark.parametrize(("fault", "expected"), FAULTS.values(), ids=FAULTS)
def test_a_bad_load_stays_until_the_number_is_known_to_be_right(local_hub, fault, expected):
    send(local_hub, nightly(instead={THEN: fault}) + reports())
    assert suspects(local_hub) == suspects(local_hub, since=night(THEN - 1, 23)) == [expected]
    assert suspects(local_hub, since=night(THEN + 1, 23)) == []


@pytest.mark.parametrize("fault", ["failed", "empty"])
@pytest.mark.parametrize(
    "repair",
    [
        {"more": load(THEN, 21, again=True)},
        {"more": load(THEN + 1, 16, again=True)},
        {"more": load(LAST, 10, job="backfill", reads="archive")},
        {"instead": {THEN + 1: {"rows": 2_050}}},
        {"more": load(THEN + 1, 10, job="refresh", sql=REPLACE, rows=14_000)},
    ],
    ids=["retry", "late retry", "backfill", "catch-up", "full refresh"],
)
def test_a_load_that_is_made_up_for_is_no_suspect(local_hub, fault, repair):
    history = nightly(instead={THEN: FAULTS[fault][0]} | repair.get("instead", {}))
    send(local_hub, history + repair.get("more", []) + reports())
    assert suspects(local_hub) == []


def test_one_retry_makes_up_for_one_of_two_failures(local_hub):
    failed = {n: {"end": "FAIL"} for n in (THEN - 1, THEN)}
    send(local_hub, nightly(instead=failed) + load(THEN + 2, 9, again=True) + reports())
    assert [each.run for each in local_hub.why("report").suspects[0].signals] == ["load-11"]


@pytest.mark.parametrize("rows", [1_000, None])
@pytest.mark.parametrize(("number", "hour"), [(LAST, 20.1), (LAST, 21.5), (THEN, 33)])
def test_a_load_that_ran_twice(local_hub, number, hour, rows):
    send(local_hub, nightly(rows=rows) + load(number, hour, rows=rows, again=True) + reports())
    assert suspects(local_hub) == [("sales", "doubled_load", f"load-{number}@{hour}")]
    assert local_hub.why("report").rerun == ["etl/report"]


def test_deleting_the_duplicates_mends_a_doubled_load(local_hub):
    tidied = load(THEN + 1, 9, job="dedupe", sql="DELETE FROM shop.dw.sales WHERE is_copy", reads="", rows=None)
    send(local_hub, nightly() + load(THEN, 21, again=True) + tidied + reports())
    assert suspects(local_hub) == []


@pytest.mark.parametrize(
    "options",
    [
        {"sql": REPLACE},
        {"sql": None},
        {"sql": "MERGE INTO shop.dw.sales t USING shop.dw.feed s ON t.id = s.id WHEN MATCHED THEN DELETE"},
        {"writes": lifecycle("sales", "OVERWRITE")},
    ],
)
def test_where_nothing_is_appended_a_rerun_and_an_old_failure_are_harmless(local_hub, options):
    rerun = load(LAST, 21, again=True, **options)
    send(local_hub, nightly(instead={THEN: {"end": "FAIL"}}, **options) + rerun + reports())
    assert suspects(local_hub) == []
    assert suspects(local_hub, since=night(THEN - 1)) == [("sales", "failed_run", "load-12")]


@pytest.mark.parametrize(("sql", "is_mentioned"), [(None, True), (REPLACE, False)])
def test_an_old_failure_is_mentioned_where_it_is_not_known_if_the_job_appends(local_hub, sql, is_mentioned):
    send(local_hub, nightly(sql=sql, instead={THEN: {"end": "FAIL"}}) + reports())
    found = local_hub.why("report")
    assert (found.suspects, any("may not have replaced" in each.what for each in found.unchecked)) == ([], is_mentioned)


def test_a_run_may_say_that_it_adds(local_hub):
    events = nightly(sql=None, instead={THEN: {"rows": 0}})
    for each in events:
        each["run"]["facets"] = {"headwater_run": {"adds": True}}
    send(local_hub, events + reports())
    assert suspects(local_hub) == [("sales", "row_count", "load-12")]


def test_dates_in_the_sql_tell_a_backfill_from_a_repeat(local_hub):
    send(local_hub, dated_nights() + load(LAST, 21, again=True, **dated(-30)) + reports())
    assert suspects(local_hub) == []
    send(local_hub, load(LAST, 21.5, again=True, **dated(THEN)))
    assert suspects(local_hub) == [("sales", "doubled_load", "load-15@21.5")]


def test_a_day_that_is_reloaded_as_a_whole_can_be_missing_but_not_doubled(local_hub):
    sql = f"DELETE FROM shop.dw.sales WHERE day = @day; {INSERT}"
    send(local_hub, dated_nights(sql, end="FAIL") + reports())
    assert suspects(local_hub) == [("sales", "failed_run", "load-12")]
    send(local_hub, *(load(LAST, hour, again=True, **dated(THEN, sql)) for hour in (10, 11)))
    assert suspects(local_hub) == []


def test_an_empty_load_is_traced_to_the_source_that_was_empty_that_night(hub):
    fetch = {"job": "fetch", "reads": "api", "writes": "feed", "sql": None}
    send(hub, nightly(19, instead={THEN: {"rows": 0}}, **fetch) + nightly(instead={THEN: {"rows": 0}}) + reports())
    assert suspects(hub) == [("feed", "row_count", "fetch-12"), ("sales", "row_count", "load-12")]


def test_weekly_pauses_and_empty_days_are_no_holes(local_hub):
    weekly = dict.fromkeys((3, 10)) | {n: {"rows": 0} for n in (5, 12)}
    send(local_hub, nightly(instead=weekly) + reports())
    assert suspects(local_hub) == []


@pytest.mark.parametrize(
    ("sql", "mode"),
    [
        ('insert into "dw"."Sales" (a) select replace(a, \'drop\', b) from t', Mode.APPENDS),
        ("INSERT `my-shop.dw.sales` SELECT 1 -- truncate sales", Mode.APPENDS),
        ("TRUNCATE staging; INSERT INTO [dbo].[sales] SELECT * FROM staging", Mode.APPENDS),
        ("CREATE TABLE IF NOT EXISTS sales (a int); INSERT INTO sales VALUES (1)", Mode.APPENDS),
        ("CREATE TEMP TABLE t AS SELECT 1; INSERT INTO sales SELECT * FROM t", Mode.APPENDS),
        ("COPY sales FROM '/tmp/a.csv'", Mode.APPENDS),
        ("INSERT INTO another_name SELECT 1", Mode.APPENDS),
        ("TRUNCATE TABLE dw.sales; INSERT INTO dw.sales SELECT 1", Mode.REPLACES),
        ("DELETE FROM sales; INSERT INTO sales SELECT 1", Mode.REPLACES),
        ("INSERT OVERWRITE TABLE sales SELECT 1", Mode.REPLACES),
        ("INSERT OVERWRITE TABLE sales PARTITION (day) SELECT 1", Mode.MERGES),
        ("INSERT INTO sales SELECT 1 ON CONFLICT DO NOTHING", Mode.MERGES),
        ("INSERT INTO sales SELECT * FROM t WHERE at > (SELECT max(at) FROM sales)", Mode.MERGES),
        ("INSERT INTO dw.sales SELECT * FROM raw.sales", Mode.APPENDS),
        ("SELECT 'insert into sales' FROM t", Mode.UNKNOWN),
    ],
)
def test_what_sql_does_to_a_table(sql, mode):
    assert mode_of_sql(sql, ["shop.dw.sales"]) is mode


def test_a_second_run_is_mentioned_where_it_is_not_known_if_the_job_appends(local_hub):
    send(local_hub, nightly(sql=None) + load(LAST, 21, again=True, sql=None) + reports())
    assert any("ran twice" in each.what for each in local_hub.why("report").unchecked)


def test_a_catch_up_in_the_first_week_of_a_growing_table(local_hub):
    usual = [round(1_000 * 1.04**n) for n in range(LAST + 1)]
    counts = dict(enumerate(usual)) | {4: 0, 5: usual[4] + usual[5]}
    send(local_hub, nightly(instead={n: {"rows": rows} for n, rows in counts.items()}) + reports())
    assert suspects(local_hub) == []


def test_a_catch_up_is_no_measure_for_the_same_day_of_the_next_week(local_hub):
    counts = {2: 0, 3: 1_300, 4: 300, 10: 300, 11: 300}
    send(local_hub, nightly(instead={n: {"rows": rows} for n, rows in counts.items()}) + reports())
    assert suspects(local_hub) == []


def test_a_retry_on_a_day_off(local_hub):
    days_off = dict.fromkeys((-4, -3, 3, 4, 11))  # the weekends, but for Saturday the 10th
    send(local_hub, nightly(nights=range(-6, LAST + 1), instead=days_off | {9: {"rows": 0}}) + reports())
    assert suspects(local_hub) == []
