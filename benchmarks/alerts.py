"""How many false alerts `status` raises in a healthy month, and how it groups one failure with many effects.

python benchmarks/alerts.py [--seed 1] [--tables 500] [--hours 5]

The month is simulated, with noisy run times, row counts and column metrics, and is checked every few hours from its
first day. Exits 1 if it has more than one incident, or if a failure with 200 tables below it is not one incident.
"""

import argparse
import json
import math
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import headwater
from headwater.answers.status.survey import survey
from headwater.model import times
from headwater.model.health.incidents import Ledger
from headwater.model.results.status import Status

Event = dict[str, Any]

LAYERS = 5


def day(number: float) -> datetime:
    return datetime(2025, 3, 1, tzinfo=UTC) + timedelta(days=number)


def run(
    table: str, start: datetime, minutes: float, inputs: list[str], end: str = "COMPLETE", facets: Event | None = None
) -> Iterator[Event]:
    [output, *read] = [{"namespace": "bigquery", "name": f"shop.dw.{name}"} for name in (table, *inputs)]
    shared = {"job": {"namespace": "etl", "name": f"load_{table}"}, "run": {"runId": str(uuid.uuid4())}, "inputs": read}
    yield shared | {"eventType": "START", "eventTime": start.isoformat(), "outputs": [output]}
    ended = start + timedelta(minutes=minutes)
    yield shared | {"eventType": end, "eventTime": ended.isoformat(), "outputs": [output | (facets or {})]}


class SimulatedTable:
    """Each has its own size, growth, weekend and noise. One in ten is written four times a day."""

    def __init__(self, dice: random.Random, number: int, count: int) -> None:
        self._name, self._dice, width = f"t{number}", dice, count // LAYERS
        self._layer = number // width
        above = range((self._layer - 1) * width, self._layer * width) if self._layer else range(0)
        self._inputs = [f"t{each}" for each in dice.sample(above, min(len(above), dice.randint(1, 3)))]
        self._hours = [0, 6, 12, 18] if dice.random() < 0.1 else [0]
        self._size, self._growth = 10 ** dice.uniform(2, 6), dice.uniform(-0.002, 0.01)
        self._weekend, self._noise = dice.choice([1, 1, 0.8, 0.5]), dice.uniform(0.01, 0.12)
        self._nulls, self._mean = dice.choice([0, 0.001, 0.02, 0.2]), 10 ** dice.uniform(0, 3)
        self._minutes = dice.uniform(1, 20)

    def runs(self, number: int) -> Iterator[Event]:
        dice = self._dice
        for hour in self._hours:
            start = day(number) + timedelta(hours=hour + self._layer, minutes=dice.expovariate(1 / 8))
            minutes = self._minutes * dice.lognormvariate(0, 0.3)
            level = self._size * (1 + self._growth) ** number * (self._weekend if start.weekday() >= 5 else 1)
            rows = round(dice.gauss(level, math.sqrt(level)) * dice.lognormvariate(0, self._noise))
            yield from run(self._name, start, minutes, self._inputs, facets=self._facets(rows))

    def _facets(self, rows: int) -> Event:
        dice, share = self._dice, self._nulls * self._dice.lognormvariate(0, 0.1)
        nulls = max(0, round(dice.gauss(rows * share, math.sqrt(rows * share * (1 - share)))))
        mean = self._mean * dice.lognormvariate(0, self._noise / 3) * dice.gauss(1, 1 / math.sqrt(rows - nulls))
        amount = {"nullCount": nulls, "sum": mean * (rows - nulls), "stddev": mean * dice.lognormvariate(0, 0.05)}
        amount |= {"min": 0, "max": mean * (math.log(rows) - math.log(dice.expovariate(1)))}
        columns = {"id": {"nullCount": 0, "distinctCount": rows}, "amount": amount}
        return {
            "facets": {"dataQualityMetrics": {"rowCount": rows, "columnMetrics": columns}},
            "outputFacets": {"outputStatistics": {"rowCount": rows}},
        }


def healthy_month(dice: random.Random, count: int) -> list[Event]:
    tables = [SimulatedTable(dice, number, count) for number in range(count)]
    return [event for number in range(30) for table in tables for event in table.runs(number)]


def chain(count: int, failing_night: int) -> list[Event]:
    """A source with `count` tables below it, each made from two earlier ones. It fails twice, and they wait."""
    events: list[Event] = []
    for night in range(failing_night + 2):
        events += run("t0", day(night), 15, [], "FAIL" if night >= failing_night else "COMPLETE")
        for number in range(1, count + 1) if night < failing_night else ():
            inputs = sorted({f"t{number - 1}", f"t{number // 2}"})
            events += run(f"t{number}", day(night + 0.02 + number / count / 5), 0.15, inputs)
    return events


def checks(hub: headwater.Hub, moments: Iterable[datetime]) -> Iterator[Status]:
    """The status at each moment, as a hub that had been checked at the earlier ones would give it."""
    assert hub.backend.store
    ledger = Ledger()
    for moment in moments:
        with hub.backend.store.read() as session:
            status, ledger = survey(session, ledger, times.from_datetime(moment))
        yield status


def ingest(hub: headwater.Hub, folder: Path, events: list[Event]) -> None:
    (folder / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert not hub.ingest(folder / "events.jsonl").rejected


def false_alerts(folder: Path, seed: int, tables: int, hours: float) -> int:
    with headwater.connect(folder / "month.db") as hub:
        ingest(hub, folder, healthy_month(random.Random(seed), tables))
        moments = [day(number * hours / 24) for number in range(1, int(30 * 24 / hours))]
        began = time.process_time()
        found = {each.id: each for status in checks(hub, moments) for each in status.incidents}
        each_check = (time.process_time() - began) / len(moments)
    print(f"{tables} tables, {len(moments)} checks of {each_check:.2f} CPU s each: {len(found)} false alerts")
    for each in found.values():
        print(f"  {each.opened_at:%m-%d %H:%M}  {each.cause}  {each.detail}")
    return len(found)


def incidents_of_one_failure(folder: Path, below: int) -> int:
    with headwater.connect(folder / f"chain-{below}.db") as hub:
        ingest(hub, folder, chain(below, failing_night=10))
        began = time.process_time()
        found = hub.status(at=day(12)).incidents
        seconds, symptoms = time.process_time() - began, sum(len(each.symptoms) for each in found)
    print(f"One failure with {below} tables below it: {len(found)} incident, {symptoms} symptoms, {seconds:.2f} CPU s")
    return len(found)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--hours", type=float, default=5)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        grouped = [incidents_of_one_failure(Path(name), below) for below in (200, 800)]
        return int(false_alerts(Path(name), given.seed, given.tables, given.hours) > 1 or grouped != [1, 1])


if __name__ == "__main__":
    sys.exit(main())
