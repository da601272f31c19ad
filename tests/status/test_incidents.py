"""What `status` finds, and how it groups that."""

import random

import pytest

from benchmarks.alerts import chain, checks, healthy_month
from tests.support.events import column_lineage, dataset, day, event, ingest, run, send, short


def groups(status):
    return sorted((short(e.cause), e.reason, sorted({short(s.fqn) for s in e.symptoms})) for e in status.incidents)


def nightly(name, reads, hour, nights=range(10), **options):
    return [each for n in nights for each in run(f"load_{name}", n + hour / 24, reads, name, **options)]


def checked(name, when, success):
    facets = {"dataQualityAssertions": {"assertions": [{"assertion": "unique", "column": "id", "success": success}]}}
    return run("tests", when, [dataset(name) | {"inputFacets": facets}], [])


def measured(name, when, mean=10.0, nulls=0, rows=5_000):
    columns = {"amount": {"nullCount": nulls, "sum": mean * (rows - nulls)}, "size": {"nullCount": 0, "sum": 3 * rows}}
    return {
        "eventTime": day(when).isoformat(),
        "dataset": dataset(name, dataQualityMetrics={"rowCount": rows, "columnMetrics": columns}),
    }


def test_a_failure_with_200_late_tables_below_it_is_one_incident_that_why_names_too(local_hub):
    send(local_hub, chain(200, failing_night=7))
    [incident] = local_hub.status(at=day(9)).incidents
    assert (short(incident.cause), incident.reason, len(incident.symptoms)) == ("t0", "failed_run", 201)
    assert local_hub.why("t200", at=day(9)).suspects[0].fqn == incident.cause


def test_a_healthy_month_has_no_incident(local_hub):
    send(local_hub, healthy_month(random.Random(1), 15))
    found = list(checks(local_hub, [day(number * 0.7) for number in range(1, 42)]))
    assert [each for status in found for each in status.incidents] == []
    assert (found[-1].examined, found[-1].unchecked) == (15, [])


def test_each_kind_of_trouble_is_an_incident(hub):
    hung = [*nightly("c", "", 1, range(9)), event("START", "load_c", 9.04, [], "c")]
    failed = nightly("a", "", 1, range(9)) + run("load_a", 9.04, [], "a", end="FAIL")
    send(hub, failed, nightly("b", "", 1, range(8)), hung, nightly("d", "", 1) + checked("d", 9.2, False))
    send(hub, [measured("e", n + 0.1, mean=1_000 if n == 9 else 10) for n in range(10)], nightly("fine", "", 1))
    reasons = ["failed_run", "late", "hung_run", "failed_assertion", "value_change"]
    assert groups(hub.status(at=day(9.5))) == [(name, why, [name]) for name, why in zip("abcde", reasons, strict=True)]
    quiet = hub.status(at=day(7.5))
    assert quiet.incidents == []
    assert {each.what.split(",")[0]: len(each.assets) for each in quiet.unchecked} == {
        "There is no profile": 5,
        "No run is known": 1,
    }


def test_one_job_with_several_outputs_is_one_incident(local_hub):
    send(local_hub, run("both", 1, [], "a b"), run("both", 2, [], "a b", end="FAIL"))
    assert groups(local_hub.status(at=day(3))) == [("a", "failed_run", ["a", "b"])]


def test_a_table_that_ran_since_the_failure_does_not_pass_on_the_blame_for_a_delay(local_hub):
    failed = nightly("a", "", 1, range(9)) + run("load_a", 9.04, [], "a", end="FAIL")
    send(local_hub, failed, nightly("b", "a", 2), nightly("c", "b", 3, range(9)))
    assert groups(local_hub.status(at=day(9.9))) == [("a", "failed_run", ["a"]), ("c", "late", ["c"])]


def test_an_old_failing_test_does_not_hide_a_new_failure_below_it(local_hub):
    send(local_hub, nightly("a", "", 1), [each for n in range(10) for each in checked("a", n + 0.06, False)])
    send(local_hub, nightly("b", "a", 2, range(9)) + run("load_b", 9.1, "a", "b", end="FAIL"))
    assert groups(local_hub.status(at=day(9.5))) == [("a", "failed_assertion", ["a"]), ("b", "failed_run", ["b"])]


def test_a_failure_that_a_job_has_long_run_beside_does_not_explain_its_delay(local_hub):
    failing = nightly("a", "", 1, range(5)) + nightly("a", "", 1, range(5, 10), end="FAIL")
    send(local_hub, failing, nightly("b", "a", 2, range(9)))
    assert groups(local_hub.status(at=day(9.9))) == [("a", "failed_run", ["a"]), ("b", "late", ["b"])]


def test_an_incident_lasts_until_its_effects_are_gone_and_a_fault_of_their_own_is_another(local_hub, clock):
    hub = local_hub
    send(hub, nightly("a", "", 1, range(9)), nightly("b", "a", 2, range(9)), run("load_a", 9.04, [], "a", end="FAIL"))
    clock(9.9)
    [first] = hub.status().incidents
    send(hub, run("load_a", 9.91, [], "a"))
    clock(9.93)
    [waiting] = hub.status().incidents
    assert (waiting.id, waiting.cause, [short(each.fqn) for each in waiting.symptoms]) == (first.id, first.cause, ["b"])
    send(hub, run("load_b", 9.94, "a", "b", end="FAIL"))
    clock(9.96)
    status = hub.status()
    assert (groups(status), [each.id for each in status.resolved]) == ([("b", "failed_run", ["b"])], [first.id])


def test_odd_values_reach_only_the_reports_that_are_made_from_their_column(local_hub):
    for report, column in (("money", "amount"), ("sizes", "size")):
        output = dataset(report, columnLineage=column_lineage(total=f"orders.{column}"))
        send(local_hub, run(f"draw_{report}", 9, "orders", [output]))
        local_hub.annotate(report, kind="report")
    send(local_hub, [measured("orders", n + 0.1, mean=1_000 if n == 9 else 10) for n in range(10)])
    [incident] = local_hub.status(at=day(9.5)).incidents
    assert [short(each.fqn) for each in incident.reports] == ["money"]


def written(when, bad):
    output = dataset("orders") | {"outputFacets": {"outputStatistics": {"rowCount": 50 if bad else 5_000}}}
    return run("load", when - 0.002, [], [output], lasts=0.001)


def profiled(when, bad):
    return [measured("orders", when, mean=10 + when % 0.1, nulls=2_000 * bad)]


@pytest.mark.parametrize("kind", [written, profiled])
@pytest.mark.parametrize(("step", "bad_ones"), [(1, 6), (1 / 24, 100), (1 / 1_440, 600)])
def test_bad_data_stays_an_incident_until_it_is_mended_and_the_mend_is_none(local_hub, clock, kind, step, bad_ones):
    count = 0

    def after(times, *, bad):
        nonlocal count
        ingest(local_hub, [each for n in range(count, count + times) for each in kind(1 + n * step, bad)])
        count += times
        clock(1 + (count - 0.9) * step)
        return [each.id for each in local_hub.status().incidents]

    assert after(12, bad=False) == []
    [first] = after(1, bad=True)
    assert after(bad_ones, bad=True) == [first]
    assert after(1, bad=False) == after(1, bad=False) == after(3, bad=False) == []
    [second] = after(1, bad=True)
    assert second != first


def test_values_that_stay_for_a_week_become_usual_and_a_late_mend_is_no_incident(local_hub, clock):
    seen = []
    for number in range(28):
        send(local_hub, profiled(number, bad=10 <= number < 24))
        clock(number + 0.1)
        status = local_hub.status()
        seen += [number] * len(status.incidents)
        if number == 17:
            assert "not mended" in status.resolved[0].resolution
    assert seen == list(range(10, 17))


def test_a_first_check_sees_a_break_however_often_it_has_been_measured_since(local_hub):
    send(local_hub, [measured("orders", 1 + n / 86_400, nulls=2_000 * (n >= 6)) for n in range(60)])
    assert groups(local_hub.status(at=day(1.1))) == [("orders", "value_change", ["orders"])]
