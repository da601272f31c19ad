"""The database's work must not grow with an asset's history, nor with the number of jobs that have written it."""

from collections import Counter

import pytest

import headwater
from headwater.answers.catalog import show
from headwater.answers.health import assets as health
from headwater.model.lineage.edge_resolver import EdgeResolver
from headwater.store.schema import TABLES
from tests.support import events as ev
from tests.support import long_histories as long
from tests.support.long_histories import AN_HOUR_AGO, END
from tests.support.postgres import execute
from tests.support.work import database_work

SHORT, LONG = 60, 300
ALSO_ON_POSTGRES = ("owners and metrics", "new sources", "new jobs and columns")


def each_of(*kinds):
    pairs = [("sqlite", kind) for kind in kinds] + [("postgres", kind) for kind in kinds if kind in ALSO_ON_POSTGRES]
    return pytest.mark.parametrize(("new_location", "kind"), pairs, indirect=["new_location"])


def work_of(location, kind, runs, cases):
    found = {}
    with headwater.connect(location) as hub:
        ev.send(hub, long.events(kind, runs))
        if "://" in location:  # as autovacuum soon would
            execute(location, f"VACUUM ANALYZE {', '.join(table.name for table in TABLES)}")
        for name, case in cases.items():
            with database_work() as found[name]:
                case(hub, runs)
    return found


def assert_level(new_location, kind, cases):
    short, longer = (work_of(new_location(), kind, runs, cases) for runs in (SHORT, LONG))
    grown = {
        name: (len(short[name]), len(longer[name]), (Counter(longer[name]) - Counter(short[name])).most_common(2))
        for name in cases
        if not 0 < len(longer[name]) <= 1.3 * len(short[name]) + 30
    }
    assert grown == {}


@each_of(*(kind for kind in long.KINDS if kind != "numbered jobs"))  # for which `diff` reads every job
def test_the_last_hour_and_late_events_cost_the_same_at_any_length(new_location, kind):
    cases = {
        "now": lambda hub, _: hub.upstream("target"),
        "at": lambda hub, _: hub.upstream("target", at=AN_HOUR_AGO),
        "column at": lambda hub, _: hub.upstream("target", column="x", at=AN_HOUR_AGO),
        "diff": lambda hub, _: hub.diff("target", from_=AN_HOUR_AGO, to=END),
        "next": lambda hub, _: ev.send(hub, long.KINDS[kind](-1)),
        "an hour late": lambda hub, _: ev.send(hub, [long.late_start(kind, 12)]),
        "very late": lambda hub, runs: ev.send(hub, [long.late_start(kind, runs - 1)]),
    }
    assert_level(new_location, kind, cases)


@each_of("new jobs", "new jobs and columns")
def test_one_more_job_and_a_description_cost_the_same_after_any_number(new_location, kind, monkeypatch):
    monkeypatch.setattr(show, "CADENCE_RUNS", 20)
    monkeypatch.setattr(health, "_WRITES_READ", 15)
    monkeypatch.setattr(health, "_WRITES_READ_IF_FREQUENT", 45)
    cases = {
        "show": lambda hub, _: hub.show("target", runs=3, at=AN_HOUR_AGO),
        "next": lambda hub, _: ev.send(hub, *([each] for each in long.KINDS[kind](-1))),
    }
    assert_level(new_location, kind, cases)


@each_of("new sources")
def test_more_about_a_recent_run_costs_the_same_at_any_length(new_location, kind):
    [end] = long.KINDS[kind](3)
    more = end | {"eventType": "OTHER", "outputs": [ev.dataset("target", schema=ev.schema("x", "y"))]}
    assert_level(new_location, kind, {"more": lambda hub, _: ev.send(hub, [more])})


def test_search_finds_the_columns_that_only_an_old_job_or_a_new_reader_names(local_hub):
    def copy(number, source, target, column):
        output = ev.dataset(target, columnLineage=ev.column_lineage(**{f"to_{column}": f"{source}.{column}"}))
        return ev.event("COMPLETE", f"app_{number}", number, source, [output])

    def found(text):
        return {ev.short(hit.fqn) for hit in local_hub.search(text).hits}

    ev.send(local_hub, [copy(number, "source", "target", "usual" if number else "oldest") for number in range(60)])
    assert found("oldest") == {"source", "target"}
    ev.send(local_hub, [copy(number, "source", f"t{number}", "usual") for number in range(60, 120)])
    ev.send(local_hub, [copy(120, "source", "t120", "usual")], [copy(121, "source", "t121", "newest")])
    assert (found("oldest"), found("newest")) == ({"source", "target"}, {"source", "t121"})


def test_a_difference_resolves_only_the_assets_that_may_have_changed(local_hub, monkeypatch):
    sql = {"query": "SELECT 1"}
    nights = [ev.run(f"j{n}", day, f"t{n // 2}", f"t{n}", sql=sql) for day in (1, 2) for n in range(1, 30)]
    ev.send(local_hub, [event for run in nights for event in run] + ev.run("j29", 2.5, "other", "t29", sql=sql))
    resolved, resolve = set(), EdgeResolver.__init__
    monkeypatch.setattr(EdgeResolver, "__init__", lambda *given: resolved.add(given[1]) or resolve(*given))
    with database_work() as done:
        changes = local_hub.diff("t0", from_=ev.day(1.5), to=ev.day(3)).changes
    assert [(each.change, ev.short(each.source)) for each in changes] == [("removed", "t14")]
    assert set(map(ev.short, resolved)) == {"t29"}
    assert not any("hw_log" in sql for sql in done)
