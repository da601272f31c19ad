"""Reads are summed by day, and `unused` lists only what the history could have seen being read."""

from itertools import permutations

import pytest

import headwater
from headwater.model import times
from headwater.model.events.usage import SAMPLE
from tests.support import events as ev
from tests.support.query_history import SNOWFLAKE, postgres_log, read, reads, short, snowflake_rows

TABLES = ["CREATE TABLE a (x int, y int)", "CREATE TABLE b (x int, y int)"]


def looks(count, **shared):
    return snowflake_rows(*(f"SELECT x FROM a WHERE x = {n}" for n in range(count)), **shared)


def unused(hub, **options):
    """The sure ones, and the uncertain ones."""
    found = hub.unused(**options)
    lists = found.tables + found.columns, found.uncertain
    return tuple(" ".join(f"{short(e.fqn)}.{e.column or ''}".rstrip(".").lower() for e in each) for each in lists)


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_overlapping_histories_count_each_read_once(local_hub, order):
    rows = looks(90)
    parts = [rows[:60], rows[40:80], rows[::2] + rows[80:]]
    for number in order:
        read(local_hub, parts[number])
    assert reads(local_hub, "a") == {"ETL": 90}


def test_past_the_sample_repeats_and_neighbours_are_exact_and_an_overlap_is_close(local_hub):
    rows = [row | {"end_time": str(ev.day(n / 1e5))} for n, row in enumerate(looks(5 * SAMPLE))]
    for part in (rows[: 2 * SAMPLE], rows[2 * SAMPLE : 4 * SAMPLE], rows[100:900], rows[: 2 * SAMPLE]):
        assert read(local_hub, part).accepted <= 1
    assert reads(local_hub, "a") == {"ETL": 4 * SAMPLE}
    read(local_hub, rows[3 * SAMPLE :])
    assert reads(local_hub, "a")["ETL"] == pytest.approx(5 * SAMPLE, rel=0.03)


def test_show_and_impact_say_who_read(any_hub):
    steps = [*TABLES, "INSERT INTO b SELECT x, y FROM a", ("SELECT * FROM b", {"user_name": "ada@shop.example"})]
    failed = ("SELECT y FROM a", {"execution_status": "FAIL"})
    read(any_hub, snowflake_rows(*steps, failed, "UPDATE a SET y = x"), looks(3, start=1, user_name="BOB"))
    assert (reads(any_hub, "a", "x"), reads(any_hub, "a", "y")) == ({"BOB": 3, "ETL": 1}, {"ETL": 1})
    impact = any_hub.impact("a", column="x")
    assert (impact.usage.reads, impact.usage.days) == (4, 2)
    assert [each.usage.readers[0].user for each in impact.assets if short(each.fqn) == "b"] == ["ada@shop.example"]
    assert unused(any_hub) == ("", "")


def test_sums_outlast_a_rebuild_and_go_with_a_prune(hub):
    read(hub, *(looks(2, start=night) for night in range(6)), snowflake_rows("SELECT x FROM b", start=0.5))
    hub.rebuild()
    assert reads(hub, "a") == {"ETL": 12}
    assert hub.prune(before=ev.day(4)).events == 2
    assert (reads(hub, "a"), reads(hub, "b"), hub.verify().ok) == ({"ETL": 4}, {}, True)
    hub.redact("ETL")
    assert "ETL" not in reads(hub, "a")


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        (["SELECT x FROM a"], ("b a.y", "")),
        (["SELECT count(*) FROM a WHERE y > 1"], ("b a.x", "")),
        (["SELECT * FROM a", "INSERT INTO b (x, y) VALUES (1, 2)", "DELETE FROM b WHERE x = 1"], ("b", "")),
        (["CREATE VIEW v AS SELECT x FROM b", "SELECT * FROM a, v"], ("b.y", "")),
        (["CREATE TEMP TABLE c AS SELECT y FROM b", "SELECT * FROM a, c"], ("b.x", "")),
        (["BEGIN", "SELECT * FROM a", "INSERT INTO a SELECT * FROM b", "ROLLBACK"], ("", "")),
        (["INSERT INTO a VALUES (1, 2)"], ("", "a b")),
        (["SELECT * FROM a", "SELECT x FROM a WHERE x IN (" + "1," * 50_000], ("", "b")),
        (["SELECT x FROM a", "SELECT ?? !! FROM b ((("], ("a.y", "b")),
    ],
)
def test_unused(local_hub, statements, expected):
    read(local_hub, snowflake_rows(*TABLES, *statements))
    assert unused(local_hub) == expected


@pytest.mark.parametrize(
    "sql", ["CALL nightly()", "SELECT * FROM totals(2)", "SELECT refresh_totals()", "EXECUTE p(1)"]
)
def test_code_that_is_not_in_the_log_may_read_anything(local_hub, sql):
    read(local_hub, postgres_log(*TABLES, "SELECT * FROM a", "SELECT now(), version(), pg_sleep(1)"))
    assert unused(local_hub) == ("b", "")
    read(local_hub, postgres_log(sql, start=1))
    assert unused(local_hub) == ("", "b")


def test_a_view_whose_sql_is_unknown_may_read_anything(local_hub):
    read(local_hub, snowflake_rows(*TABLES, "SELECT * FROM a, v"))
    assert unused(local_hub) == ("b", "")
    assert "such as V" in local_hub.unused().notes[0]
    ev.send(
        local_hub, [ev.dataset_event(0, ev.dataset("SHOP.PUBLIC.V", SNOWFLAKE, datasetType={"datasetType": "VIEW"}))]
    )
    assert unused(local_hub) == ("", "b")


@pytest.mark.parametrize("name", ["v_sales", "sales_vw", "views.sales"])
def test_so_may_an_unknown_table_that_is_named_like_a_view(local_hub, name):
    read(local_hub, postgres_log(*TABLES, "SELECT * FROM a, reviews"))
    assert unused(local_hub) == ("b", "")
    read(local_hub, postgres_log(f"SELECT * FROM {name}", start=1))
    assert unused(local_hub) == ("", "b")


def test_what_a_report_reads_or_has_no_history_is_not_unused(local_hub):
    read(local_hub, snowflake_rows(*TABLES, "SELECT * FROM a"))
    ev.send(local_hub, [ev.declaration("board", 0, [ev.dataset("SHOP.PUBLIC.B", SNOWFLAKE)], "elsewhere")])
    assert unused(local_hub) == ("", "b.x b.y")
    assert local_hub.unused().without_history == {"bigquery:shop": 1}


def test_days_count_back_from_now(local_hub):
    today = (times.to_datetime(times.now()) - ev.ORIGIN).days
    read(local_hub, snowflake_rows(*TABLES, "INSERT INTO a SELECT * FROM b", start=today - 20))
    assert (local_hub.unused(days=7).history, unused(local_hub, days=7)) == ([], ("", ""))
    read(local_hub, snowflake_rows("SELECT * FROM a", start=today - 2))
    found = local_hub.unused(days=7)
    assert (unused(local_hub, days=30), unused(local_hub, days=7)) == (("", ""), ("b", ""))
    assert (found.history[0].days, found.history[0].statements) == (1, 1)
    assert found.tables[0].last_read_at.date() == ev.day(today - 20).date()
    with pytest.raises(headwater.UsageError, match="days"):
        local_hub.unused(days=0)
