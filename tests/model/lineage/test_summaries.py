"""What is read of a long history, in any order of events, must give the answers that all of it gives."""

import os
import random
from functools import partial
from itertools import product

import pytest

import headwater
from headwater.answers.assets.columns import columns_in_lineage
from headwater.answers.assets.schema_history import schema_history
from headwater.answers.assets.schemas import schemas_at
from headwater.answers.why import code_diff, diff
from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.lineage import crowding
from headwater.receipts.custody import Custody
from headwater.store.graph import assets, names
from headwater.store.graph.graph import Graph
from headwater.store.graph.links_then import LinksThen
from headwater.store.graph.past.schemas import SchemaLives
from headwater.store.graph.past.writes import WriteHistory
from tests.support import events as ev
from tests.support import histories
from tests.support.database import reading

SEEDS = int(os.environ.get("HEADWATER_TEST_EXAMPLES", 6))
ASSETS = [f"bigquery:shop.dw.{name}" for name in histories.TABLES] + ["s3:lake.p"]


def crowded_history(dice):
    """Most runs into `a` have a job or a source that no other has."""
    events, new_jobs = [], dice.choice([0, 0.1, 0.9])
    for number in range(50):
        job = f"app_{number}" if dice.random() < new_jobs else dice.choice("jjk")
        inputs = [f"t{dice.choice([number, number, dice.randrange(50)])}", *dice.sample("bc", dice.randrange(2))]
        facets = dice.choice([{}, {"schema": ev.schema(dice.choice("xy"))}])
        if dice.random() < 0.7:
            facets |= {"columnLineage": ev.column_lineage(x=f"{dice.choice(inputs)}.{dice.choice('xyz')}")}
        output = ev.lifecycle("a", "DROP") if dice.random() < 0.05 else ev.dataset("a", **facets)
        parent = dice.choice([None, None, ev.reference("dag", str(dice.randrange(6)))])
        options = {"run_id": str(number), "parent": parent, "streaming": dice.random() < 0.1}
        events += ev.run(job, number + 0.1, inputs, [output], lasts=dice.choice([0.01, 0.01, 2.5]), **options)
        if dice.random() < 0.2:
            more = ev.dataset("a", columnLineage=ev.column_lineage(y="b.y"))
            events.append(ev.event("OTHER", job, number + 2.7, inputs, [more], **options))
        if dice.random() < 0.05:
            events.append(ev.event("FAIL", job, number + 3, **options))
    return events + ev.run("dag", 9.5, "d", "a", run_id="1") + [ev.declaration("k", dice.randrange(50), "b", "a")]


SERIES_NAMES = [
    lambda n: f"app_{n}",
    lambda n: f"load_{ev.day(n):%Y%m%d}",
    lambda n: f"app-{ev.day(n):%Y%m%d}-{n % 37:04}",
    lambda n: f"nightly_{n}",
    lambda n: "".join(random.Random(n).sample("ghijklmnop", 7)),
]


def series_history(dice):
    """Ever new jobs write `a`. Now and then an old one, or one of its tables, does something else."""
    styles, noise = dice.sample(SERIES_NAMES, dice.choice([1, 1, 2])), dice.choice([0.03, 0.15])
    through, source = dice.choice([None, "tmp_{}", "tmp_{}", "c"]), dice.choice(["b", "b", "in_{}", "in_{}x"])
    events = []

    def run(job, day, inputs, output, kind="COMPLETE", **options):
        events.append(ev.event(kind, job, day, inputs, [output], run_id=str(len(events)), **options))

    for n in range(50):
        job, read = dice.choice(styles)(n), "d" if dice.random() < noise else source.format(n)
        if through:
            run(f"{job}.stage", n + 0.1, read, read := through.format(n))
            run(f"{job}.drop", n + 0.3, [], ev.lifecycle(read, "DROP"))
        facets = {"schema": ev.schema(dice.choice("xy"))} if dice.random() < 0.2 else {}
        run(job, n + 0.2, read, ev.dataset("a", columnLineage=ev.column_lineage(x=f"{read}.x"), **facets))
        if dice.random() < noise:
            old, day = dice.randrange(n + 1), dice.choice([n + 0.5, dice.uniform(0, 50)])
            job, table = dice.choice(styles)(old), dice.choice([f"tmp_{old}", f"in_{old}", "b"])
            dice.choice(
                [
                    partial(run, job, day, dice.choice("bd"), "a", dice.choice(["COMPLETE", "FAIL"])),
                    partial(run, "other", day, "d", table),
                    partial(run, "tidy", day, [], ev.lifecycle(dice.choice([table, table, "a"]), "DROP")),
                    partial(run, f"{job}_{old}", day, dice.choice([[], "b"]), "a"),
                    partial(events.append, ev.declaration(job, day, [], [])),
                ]
            )()
    return events


def whole_history(self, keys, at, **_):
    found = self._facts.histories(assets.kept(self._session, keys))
    self._facts.load([write for writes in found.values() for write in writes])
    return found


def every_schema(self, asset):
    writes = filter(self._schema, whole_history(self._history, [name_key(asset)], None).get(asset, []))
    return sorted(writes, key=lambda write: (write.since, write.moment))


def schema_then(self, asset, time):
    dated = sorted((write.since, self._schema(write)) for write in every_schema(self, asset))
    since, key = max((each for each in dated if each[0] <= time), default=dated[0])
    return key, max(time, since)


def without_shortcuts(monkeypatch):
    monkeypatch.setattr(WriteHistory, "as_of", whole_history)
    monkeypatch.setattr(WriteHistory, "deciding_schemas", whole_history)
    monkeypatch.setattr(SchemaLives, "changes", every_schema)
    monkeypatch.setattr(SchemaLives, "at", schema_then)
    monkeypatch.setattr(LinksThen, "_is_steady", lambda *_: False)
    monkeypatch.setattr(code_diff, "_has_same_code", lambda *_: False)
    monkeypatch.setattr(diff, "described_since", lambda session, wanted, time: wanted)


def answers(hub, moments):
    found = {}
    with reading(hub) as session:
        for at in [None, *moments]:
            for view in ({}, {"columns": True}, {"ever": True, "columns": True}):
                graph = Graph(session, at=at, **view)
                schemas = graph.written_schemas(ASSETS)
                found[at, *view] = schemas, sorted(map(repr, graph.edges_into(ASSETS))), graph.dropped.copy()
        for start, end, root in zip(moments, moments[1:], [None, ASSETS[0], ASSETS[1], None], strict=False):
            found[start, end, root] = diff.diff(session, *sorted((start, end)), root).changes
        found["named"] = [columns_in_lineage(session, ASSETS, at=at) for at in [None, *moments]]
        for asset in names.existing(session, ASSETS[:2]):
            found["custody", asset] = [Custody(session, asset, at).positions for at in [None, *moments[:2]]]
        found["schemas"] = schemas_at(session, list(product(ASSETS, moments)))
        found["changes"] = [schema_history(session, asset) for asset in ASSETS]
    return found


def check(hub, dice, events, monkeypatch):
    late = {id(event): dice.choice([0] * 20 + [1, 5, 100]) for event in events}
    events.sort(key=lambda event: event["eventTime"])
    events = [event for _, event in sorted(enumerate(events), key=lambda each: each[0] + 3 * late[id(each[1])])]
    while events:
        size = dice.choice([1, 2, 5, 30])
        ev.send(hub, events[:size])
        events = events[size:]
    days = [dice.randrange(histories.DAYS) + dice.choice([0.005, 0.015, 0.2, 0.9]) for _ in range(8)]
    moments = [times.from_datetime(ev.day(day)) for day in days]
    found = answers(hub, moments)
    assert hub.verify().faults == []
    without_shortcuts(monkeypatch)
    for view, expected in answers(hub, moments).items():
        assert found[view] == expected, view


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_summary_and_a_look_back_answer_as_the_whole_history_does(tmp_path, seed, monkeypatch):
    dice = random.Random(seed)
    with headwater.connect(tmp_path / "hub.db") as hub:
        check(hub, dice, histories.history(dice), monkeypatch)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_crowded_asset_answers_as_its_whole_history_does(tmp_path, seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(crowding, "MOST_SHAPES", dice.choice([3, 6]))
    with headwater.connect(tmp_path / "hub.db") as hub:
        check(hub, dice, dice.choice([crowded_history] * 3 + [histories.history])(dice), monkeypatch)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_skipping_replaced_jobs_changes_no_answer(tmp_path, seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(crowding, "MOST_SHAPES", dice.choice([3, 6]))
    with headwater.connect(tmp_path / "hub.db") as hub:
        check(hub, dice, series_history(dice), monkeypatch)
