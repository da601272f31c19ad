"""How far back `why` looks, which columns count, and what it makes of scans and column metrics."""

import sqlite3
from contextlib import closing

import pytest

from headwater.cli.commands.questions.why import diagnosis_in_words
from headwater.sql.changed_columns import changed_columns
from tests.support.events import dataset, lifecycle, run, schema, send, short
from tests.support.nights import INSERT, LAST, REPLACE, load, night, nightly, reports, suspects

pytestmark = pytest.mark.usefixtures("last_midnight")

THEN = LAST - 6
CENTS = REPLACE.replace("amount", "amount / 100 AS amount")


def checked(number, success, column="id", asset="sales"):
    verdict = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "column": column, "success": success}]}}
    return run("test", night(number, 21), [dataset(asset) | {"inputFacets": verdict}], [])


def from_then(number=THEN, **options):
    return dict.fromkeys(range(number, LAST + 1), options)


@pytest.mark.parametrize(
    ("instead", "more", "reason"),
    [
        ({THEN: {"rows": 400}}, [], "row_count"),
        ({THEN: {"end": "FAIL"}}, [], "failed_run"),
        ({THEN: None}, [], "missing_load"),
        ({THEN: {"hour": 23}}, [], "late_input"),
        ({}, checked(THEN, False) + checked(THEN + 1, True), "failed_assertion"),
        ({}, load(THEN, 21, job="fix", sql=None), "new_writer"),
        (from_then(sql=CENTS), [], "code_change"),
        (from_then(reads="copy"), [], "inputs_change"),
        (
            {THEN - 1: {"writes": dataset("sales", schema=schema("id", "a"))}}
            | {THEN: {"writes": dataset("sales", schema=schema("id"))}},
            [],
            "schema_change",
        ),
    ],
)
def test_since_reaches_every_signal(local_hub, instead, more, reason):
    send(local_hub, nightly(sql=REPLACE, instead=instead) + more + reports())
    assert suspects(local_hub) == suspects(local_hub, since=night(THEN + 2, 23)) == []
    assert [each[:2] for each in suspects(local_hub, since=night(THEN - 1, 23))] == [("sales", reason)]


def test_since_reaches_a_manual_change_and_a_readers_counts(local_hub):
    def read(rows):
        return {"reads": [dataset("feed") | {"inputFacets": {"inputStatistics": {"rowCount": rows}}}]}

    send(local_hub, nightly(sql=REPLACE, instead={THEN: read(9)}, **read(1_000)) + reports())
    local_hub.annotate("sales", manual_change="Fixed a row", at=night(THEN, 21))
    assert suspects(local_hub) == []
    found = {each[:2] for each in suspects(local_hub, since=night(THEN - 1))}
    assert found == {("sales", "manual_change"), ("feed", "row_count")}


@pytest.mark.parametrize("days", [0, 1, 3])
@pytest.mark.parametrize(
    ("change", "reason"),
    [({"sql": CENTS}, "code_change"), ({"reads": "copy"}, "inputs_change"), ({"rows": 450}, "row_count")],
)
def test_running_again_hides_no_recent_change(local_hub, days, change, reason):
    again = load(LAST, 22.5, again=True, **{"sql": REPLACE} | change) + reports(
        nights=[LAST], again=True, instead={LAST: {"hour": 23}}
    )
    send(local_hub, nightly(sql=REPLACE, instead=from_then(LAST - days, **change)) + reports() + again)
    assert suspects(local_hub) == [("sales", reason, f"load-{LAST - days}")]


def test_a_change_that_was_taken_back_is_no_suspect(local_hub):
    send(local_hub, nightly(sql=REPLACE, instead={LAST - 2: {"sql": CENTS}}) + reports())
    assert suspects(local_hub) == []


def test_an_older_change_does_not_explain_todays_fault(local_hub):
    today = reports(rows=1_000, instead={LAST: {"rows": 10}})
    send(local_hub, nightly(sql=REPLACE, instead=from_then(LAST - 3, sql=CENTS)) + today)
    assert [each[:2] for each in suspects(local_hub)] == [("report", "row_count"), ("sales", "code_change")]


def test_with_a_column_the_changes_and_tests_of_others_do_not_count(hub):
    sql = "CREATE OR REPLACE TABLE shop.dw.sales AS SELECT amount * 2 AS revenue, {} AS note FROM shop.dw.feed"
    fetch = {"job": "fetch", "reads": "api", "writes": "feed", "sql": None}
    edited = nightly(sql=sql.format("memo"), parse=True, instead={LAST: {"sql": sql.format("upper(memo)")}})
    send(hub, nightly(19, instead={LAST: {"rows": 500}}, **fetch) + edited + checked(LAST, False, "note"))
    assert suspects(hub, "sales", column="revenue") == [("feed", "row_count", "fetch-15")]
    signals = hub.why("sales", column="note").suspects[0].signals
    assert [each.reason for each in signals] == ["code_change", "failed_assertion"]


@pytest.mark.parametrize(
    ("sql", "changed"),
    [
        ("SELECT a, {} AS b FROM t WHERE c > 1", {"b"}),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT a, b || 'x' AS d FROM w", {"b", "d"}),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT * FROM w", {"b"}),
        ("INSERT INTO o (p, q) SELECT a, {} FROM t", {"q"}),
        ("SELECT a, max({}) AS b FROM t GROUP BY 1", {"b"}),
        ("SELECT a, b FROM t UNION ALL SELECT c, {} FROM u", {"b"}),
        ("SELECT a, (SELECT {} FROM u) AS b FROM t", {"b"}),
        ("UPDATE t SET a = 1, b = {}", {"b"}),
        ("CREATE TEMP TABLE s AS SELECT a, {} AS b FROM t; CREATE TABLE o AS SELECT a, b AS e FROM s", {"b", "e"}),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT a FROM w WHERE b > 0", None),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT a FROM w JOIN u USING (b)", None),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT a FROM u WHERE a IN (SELECT b FROM w)", None),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT DISTINCT * FROM w", None),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT * FROM u UNION ALL SELECT * FROM w", None),
        ("SELECT sum(a) AS a, {} AS b FROM t GROUP BY 2", None),
        ("SELECT sum(a) AS a, {} AS b FROM t GROUP BY ALL", None),
        ("WITH w AS (SELECT a, {} AS b FROM t) SELECT to_json(w) AS j FROM w", None),
        ("SELECT DISTINCT a, {} AS b FROM t", None),
        ("SELECT a, {} AS b FROM t UNION SELECT 1, 2", None),
        ("SELECT a, explode({}) AS b FROM t", None),
        ("SELECT a FROM t WHERE {} > 0", None),
        ("INSERT INTO o SELECT a, {} FROM t", None),
        ("SELECT a, {} AS b FROM", None),
    ],
)
def test_which_columns_an_edit_changes(sql, changed):
    assert changed_columns(sql.format("x + 1"), sql.format("x + 2"), None) == changed


def test_columns_that_swap_places_have_all_changed():
    assert changed_columns("INSERT INTO o SELECT a, b FROM t", "INSERT INTO o SELECT b, a FROM t", None) is None


def measuring(rows=1_000, **metrics):
    usual = {"nullCount": 2, "distinctCount": 300, "sum": 5_000, "min": 0.5, "max": 9.9}
    facet = {"rowCount": rows, "columnMetrics": {"amount": usual | metrics, "day": {"max": "2025-01-01"}, "id": 3}}
    return {"reads": [dataset("sales") | {"inputFacets": {"dataQualityMetrics": facet}}]}


@pytest.mark.parametrize(
    ("today", "words"),
    [
        ({"nullCount": 900}, "nulls 0.2% → 90% of the rows (900)"),
        ({"sum": 500_000}, "mean 5.01 → 501, about 100 times: a change of units?"),
        ({"sum": -5_000}, "mean 5.01 → -5.01: a change of sign?"),
        ({"distinctCount": 1}, "distinct values 300 → 1."),
        ({"max": 990}, "maximum 9.9 → 990"),
        ({"min": -3}, "minimum 0.5 → -3"),
        ({"rows": 500, "sum": 2_500, "distinctCount": 150}, "500 rows were reported by etl/report"),
        ({"nullCount": 6, "sum": 5_400, "max": 25}, None),
    ],
)
def test_column_metrics_are_judged_by_their_history(local_hub, today, words):
    send(local_hub, nightly(sql=REPLACE) + reports(instead={LAST: measuring(**today)}, **measuring()))
    found = [(short(s.fqn), s.run, words in e.detail) for s in local_hub.why("report").suspects for e in s.signals]
    assert found == [("sales", "load-15", True)] * bool(words)


def test_an_odd_maximum_has_a_history_unless_the_column_is_sensitive(local_hub):
    def charted():
        return {each.metric for each in local_hub.show("sales", column="amount").operational.values.history}

    send(local_hub, nightly(sql=REPLACE) + reports(instead={LAST: measuring(max=990)}, **measuring()))
    history = local_hub.why("report", evidence=True).suspects[0].signals[0].evidence.history
    assert history.metric == "max"
    assert [(each.value, each.odd) for each in history.points] == [(9.9, False)] * LAST + [(990, True)]
    assert charted() & {"min", "max"} == {"max"}
    local_hub.annotate("sales", column="amount", tag="pii")
    assert not charted() & {"min", "max"}
    assert local_hub.why("report", evidence=True).suspects == []


def test_each_job_has_its_own_metrics_and_other_columns_do_not_count(hub):
    other = reports(job="other", writes="other", **measuring(sum=90_000))
    report = reports(
        sql="CREATE TABLE shop.dw.report AS SELECT id, amount FROM shop.dw.sales", parse=True, **measuring()
    )
    send(hub, nightly(sql=REPLACE) + report + other)
    assert suspects(hub) == []
    send(hub, load(LAST, 23, job="other", writes="other", sql=None, again=True, **measuring(sum=5_000)))
    assert suspects(hub, column="amount") == [("sales", "unrecorded_change", None)]
    assert suspects(hub, column="id") == []


@pytest.mark.parametrize(
    ("counts", "is_odd"),
    [
        ([1_000, 1_000, 1_000, 500], True),
        ([1_000, 1_000, 2_000], True),
        ([1_000, 1_100, 1_200, 1_300, 1_400, 750], True),
        ([1_000, 1_100, 1_200, 1_300, 650, 700], True),
        ([1_000, 1_100, 1_200, 1_300, 1_400], False),
        ([1_000, 1_020, 990, 1_010, 980], False),
    ],
)
def test_scanned_counts(local_hub, tmp_path, counts, is_odd):
    for count in counts:
        with closing(sqlite3.connect(tmp_path / "shop.sqlite", isolation_level=None)) as database:
            database.executescript("BEGIN; CREATE TABLE IF NOT EXISTS pay (id int); DELETE FROM pay")
            database.executemany("INSERT INTO pay VALUES (?)", zip(range(count)))
            database.commit()
        local_hub.scan(tmp_path / "shop.sqlite")
    assert [each.reason for each in local_hub.why("pay").suspects] == ["row_count"] * is_odd


def test_no_suspects_says_what_was_not_looked_at(local_hub):
    send(local_hub, nightly() + reports())
    found = local_hub.why("report")
    assert (found.unchecked[0].what.startswith("The values were not looked at"), len(found.unchecked[0].assets)) == (
        True,
        3,
    )
    text = "\n".join(diagnosis_in_words(found))
    assert all(
        each in text for each in ("No suspects", "not show that the values are right", "--since to look further")
    )


def test_a_blind_spot_that_could_hide_the_cause_is_named(any_hub):
    send(any_hub, nightly(instead={LAST: {"end": "FAIL"}}) + reports())
    any_hub.link("sales", to="report", hide=True)
    found = any_hub.why("report")
    assert (found.suspects, [each.kind for each in found.blind_spots]) == ([], ["hidden_edge"])
    assert any(found.blind_spots[0].detail in line for line in diagnosis_in_words(found))


def test_it_says_when_a_changed_constant_would_not_show(local_hub):
    events = nightly()
    for each in events:
        each["job"]["namespace"], each["run"]["facets"] = "bigquery", {"headwater_run": {"sqlHash": "ab"}}
    send(local_hub, events + reports(sql="SELECT 1"))
    [note] = [each for each in local_hub.why("report").unchecked if "without its literals" in each.what]
    assert list(map(short, note.assets)) == ["sales"]


def dropped(number, hour, name="sales"):
    return run("tidy", night(number, hour), [], [lifecycle(name, "DROP")])


@pytest.mark.parametrize("end", ["COMPLETE", "FAIL"])
@pytest.mark.parametrize("name", ["sales", "feed"])
def test_a_dropped_input_is_the_first_suspect(local_hub, name, end):
    drop = dropped(LAST, 21 if name == "sales" else 19, name)
    send(local_hub, nightly(sql=REPLACE) + drop + reports(instead={LAST: {"end": end}}))
    first = local_hub.why("report").suspects[0]
    assert (short(first.fqn), first.reason, first.job) == (name, "schema_change", "etl/tidy")
    assert first.detail.startswith("It was dropped at")
    assert "etl/tidy" not in local_hub.why("report").rerun


@pytest.mark.parametrize(
    ("sql", "nights", "hour", "expected"),
    [
        (REPLACE, [LAST], 19, []),
        (REPLACE, [LAST], 23, []),
        (INSERT, range(LAST + 1), 19, []),
        (INSERT, range(LAST + 1), 23, []),
        (INSERT, [LAST], 19, [("sales", "schema_change")]),
    ],
)
def test_a_drop_counts_only_if_it_lost_what_was_read(local_hub, sql, nights, hour, expected):
    send(local_hub, nightly(sql=sql) + [each for number in nights for each in dropped(number, hour)] + reports())
    assert [each[:2] for each in suspects(local_hub)] == expected
