"""The statistics of values, on series of metrics with no database."""

import random
from itertools import accumulate

import pytest

from headwater.model import times
from headwater.model.events.metrics import TableMetrics, column_metrics
from headwater.model.values import relations, series
from headwater.model.values.batches import batches_of

MONDAY = times.parse("2026-03-02T04:00:00Z")
STATISTICS = {"rows", "nulls", "zeros", "mean", "sum", "min", "max", "spread", "distinct", "duplicates", "repeats"}
STATISTICS |= {"length", "count of nulls", "count of zeros"}


def table(rows=1_000, mean=12.0, hash_id=None, **more):
    metrics = {"nullCount": 0, "sum": rows * mean, "stddev": 3} | more
    return TableMetrics(round(rows), False, False, column_metrics({"amount": metrics}), None, hash_id)


def odd(tables, gap=times.DAY, start=MONDAY, since=None):
    batches = series.occasions(batches_of([(start + n * gap, each) for n, each in enumerate(tables)]), [])
    return {each.reading.statistic for each in series.oddities(batches, since) if each.reading.excess >= 1}


def noisy(count, rows):
    dice = random.Random(count)
    return [table(round(rows(n) * dice.gauss(1, 0.04)), dice.gauss(12, 0.15)) for n in range(count)]


@pytest.mark.parametrize("quiet", [(5, 6), (6, 0)])
@pytest.mark.parametrize("first", range(7))
def test_growth_and_weekends_are_usual_from_the_first_week(first, quiet):
    tables = noisy(22, lambda n: 1_000 * 1.02**n * (0.45 if (first + n) % 7 in quiet else 1))
    start = MONDAY + first * times.DAY
    assert [count for count in range(5, 23) if odd(tables[:count], start=start)] == []


def test_a_weekday_with_a_weekends_rows_is_odd():
    tables = noisy(17, lambda n: 450 if n % 7 > 4 else 1_000)
    assert odd([*tables, table(450)]) == {"rows"}


@pytest.mark.parametrize(
    ("gains", "found"),
    [
        ([4, 5, 4, 3, 5, 4, 16], set()),
        ([4, 5, 4, 3, 5, 4, 60], {"rows"}),
        ([2, 0, 1, 9, 0, 3, 1, -1], set()),
        ([2, 0, 1, 9, 0, 3, 1, -40], {"rows"}),
    ],
)
def test_a_list_that_grows_slowly_may_gain_or_lose_only_a_few(gains, found):
    assert odd([table(rows) for rows in accumulate([800, *gains])]) == found


def test_the_hour_of_the_day_is_allowed_for():
    tables = noisy(24 * 4, lambda n: 1_000 if 8 <= n % 24 < 18 else 100)
    assert odd([*tables, table(100)], gap=60 * times.MINUTE) == set()
    assert odd([*tables, table(1_000)], gap=60 * times.MINUTE) == {"rows"}


def test_measurements_made_by_hand_are_judged_in_their_order():
    tables = noisy(7, lambda _: 1_000)
    assert odd([*tables, tables[-1]], gap=times.SECOND) == set()
    assert odd([*tables, table(mean=1_200)], gap=times.SECOND) == {"mean"}


def test_a_fault_is_odd_while_it_is_recent_and_an_old_one_hides_no_other():
    tables, bad = noisy(14, lambda _: 1_000), [table(1_000 + n, 1_200) for n in range(3)]
    assert odd(tables + bad) == {"mean"}
    assert odd(tables[:5] + bad[:1] + tables[5:] + bad[1:2]) == {"mean"}
    assert odd(tables[:9] + bad[:1] + tables[9:]) == set()
    assert odd(tables[:9] + bad[:1] + tables[9:], since=MONDAY + times.WEEK) == {"mean"}


def test_categories_under_another_key_are_not_compared():
    old = [table(1_000 + n % 2, hash_id="a", categories={"a" * 12: 1_000 + n % 2}) for n in range(8)]
    assert odd([*old, table(hash_id="a", categories={"b" * 12: 1_000})]) == {"#" + "a" * 12, "#" + "b" * 12}
    assert odd([*old, table(hash_id="b", categories={"b" * 12: 1_000})]) == set()


@pytest.mark.parametrize("value", [0, -1, 1e119, -1e119, 1e-300])
@pytest.mark.parametrize("rows", [None, 0, 1, 50, 2**62])
def test_any_numbers_that_a_producer_sends_can_be_judged(value, rows):
    names = ["nullCount", "distinctCount", "count", "sum", "min", "max", "mean", "stddev", "zeroCount", "meanLength"]
    strange = [TableMetrics(rows, False, False, column_metrics({"amount": {name: value}})) for name in names]
    strange.append(TableMetrics(rows, False, False, column_metrics({"amount": dict.fromkeys(names, value)})))
    usual = [table(100 * n, distinctCount=50 * n, min=1, max=9) for n in range(1, 8)]
    for each in strange:
        assert odd([each] * 7) == set()
        assert odd([*usual, each]) | odd([each] * 6 + usual[:1]) <= STATISTICS


@pytest.mark.parametrize(("kept", "is_odd"), [(3, False), (0, True)])
def test_a_filter_may_drop_a_few_new_rows_though_it_has_not_before(kept, is_odd):
    loads = [5, 9, 7, 12, 6, 8, 5]
    own, given = (
        batches_of([(MONDAY + n * times.DAY, table(rows)) for n, rows in enumerate(accumulate(gains))])
        for gains in ([780, *loads[:-1], kept], [800, *loads])
    )
    assert bool(relations.mismatches(relations.aligned(own, given), [])) is is_odd
