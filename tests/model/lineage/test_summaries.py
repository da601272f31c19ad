"""What is read of a long history, in any order of events, must give the answers that all of it gives."""

import os
import random

import pytest

import headwater
from headwater.model import times
from headwater.store.graph import assets
from headwater.store.graph.graph import Graph
from headwater.store.graph.history import WriteHistory
from tests.support import events as ev
from tests.support import histories
from tests.support.database import reading

SEEDS = int(os.environ.get("HEADWATER_TEST_EXAMPLES", 8))
ASSETS = [f"bigquery:shop.dw.{name}" for name in histories.TABLES] + ["s3:lake.p"]


def whole_history(self, keys, at):
    found = self._facts.histories(assets.kept(self._session, keys))
    self._facts.load([write for writes in found.values() for write in writes])
    return found


def answers(hub, moments):
    found = {}
    with reading(hub) as session:
        for at in moments:
            for view in ({}, {"columns": True}, {"ever": True}, {"ever": True, "columns": True}):
                graph = Graph(session, at=at, **view)
                edges = sorted(map(repr, graph.edges_into(ASSETS)))
                found[at, *view] = edges, graph.dropped.copy(), graph.written_schemas(ASSETS)
    return found


def check(hub, dice, events, monkeypatch):
    late = {id(event): dice.choice([0] * 20 + [1, 5, 100]) for event in events}
    events.sort(key=lambda event: event["eventTime"])
    events = [event for _, event in sorted(enumerate(events), key=lambda each: each[0] + 3 * late[id(each[1])])]
    while events:
        size = dice.choice([1, 2, 5, 30])
        ev.send(hub, events[:size])
        events = events[size:]
    days = [dice.randrange(histories.DAYS) + dice.choice([0.005, 0.015, 0.2, 0.9]) for _ in range(12)]
    moments = [None, *(times.from_datetime(ev.day(day)) for day in days)]
    found = answers(hub, moments)
    assert hub.verify().faults == []
    monkeypatch.setattr(WriteHistory, "as_of", whole_history)
    for view, expected in answers(hub, moments).items():
        assert found[view] == expected, view


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_summary_and_a_look_back_answer_as_the_whole_history_does(tmp_path, seed, monkeypatch):
    dice = random.Random(seed)
    with headwater.connect(tmp_path / "hub.db") as hub:
        check(hub, dice, histories.history(dice), monkeypatch)
