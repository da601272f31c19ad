"""Simulated warehouses for `status`: a healthy month, and one failure with many effects."""

import math
from datetime import timedelta

from headwater.answers.status.survey import survey
from headwater.model import times
from headwater.model.health.incidents import Ledger
from tests.support.events import dataset, day, run

LAYERS = 5


class SimulatedTable:
    """Each has its own size, growth, weekend and noise. One in ten is written four times a day."""

    def __init__(self, dice, number, count):
        self.name, self._dice, width = f"t{number}", dice, count // LAYERS
        self.layer = number // width
        above = range((self.layer - 1) * width, self.layer * width) if self.layer else ()
        self.inputs = [f"t{each}" for each in dice.sample(above, min(len(above), dice.randint(1, 3)))]
        self.hours = [0, 6, 12, 18] if dice.random() < 0.1 else [0]
        self._size, self._growth = 10 ** dice.uniform(2, 6), dice.uniform(-0.002, 0.01)
        self._weekend, self._noise = dice.choice([1, 1, 0.8, 0.5]), dice.uniform(0.01, 0.12)
        self._nulls, self._mean = dice.choice([0, 0.001, 0.02, 0.2]), 10 ** dice.uniform(0, 3)
        self._minutes = dice.uniform(1, 20)

    def runs(self, number):
        dice = self._dice
        for hour in self.hours:
            start = day(number) + timedelta(hours=hour + self.layer, minutes=dice.expovariate(1 / 8))
            lasts = self._minutes * dice.lognormvariate(0, 0.3) / 1_440
            level = self._size * (1 + self._growth) ** number * (self._weekend if start.weekday() >= 5 else 1)
            rows = round(dice.gauss(level, math.sqrt(level)) * dice.lognormvariate(0, self._noise))
            begun, ended = run(f"load_{self.name}", start, self.inputs, [self.name], lasts=lasts)
            ended["outputs"] = [self._output(rows)]
            yield from (begun, ended)

    def _output(self, rows):
        dice, share = self._dice, self._nulls * self._dice.lognormvariate(0, 0.1)
        nulls = max(0, round(dice.gauss(rows * share, math.sqrt(rows * share * (1 - share)))))
        mean = self._mean * dice.lognormvariate(0, self._noise / 3) * dice.gauss(1, 1 / math.sqrt(rows - nulls))
        amount = {"nullCount": nulls, "sum": mean * (rows - nulls), "stddev": mean * dice.lognormvariate(0, 0.05)}
        amount |= {"min": 0, "max": mean * (math.log(rows) - math.log(dice.expovariate(1)))}
        columns = {"id": {"nullCount": 0, "distinctCount": rows}, "amount": amount}
        measured = dataset(self.name, dataQualityMetrics={"rowCount": rows, "columnMetrics": columns})
        return measured | {"outputFacets": {"outputStatistics": {"rowCount": rows}}}


def healthy_month(dice, count, days=30):
    tables = [SimulatedTable(dice, number, count) for number in range(count)]
    return [event for number in range(days) for table in tables for event in table.runs(number)]


def checks(hub, moments):
    """The status at each moment, as a hub that had been checked at the earlier ones would give it."""
    ledger = Ledger()
    for moment in moments:
        with hub.backend.store.read() as session:
            status, ledger = survey(session, ledger, times.from_datetime(moment))
        yield status


def chain(count, failing_night, nights=12):
    """A source with `count` tables below it, each made from two earlier ones. From one night on, nothing is written."""
    events = []
    for night in range(nights):
        events += run("extract", night, [], ["t0"], end="FAIL" if night >= failing_night else "COMPLETE")
        for number in range(1, count + 1) if night < failing_night else ():
            inputs = sorted({f"t{number - 1}", f"t{number // 2}"})
            events += run(f"load_{number}", night + 0.02 + number / count / 5, inputs, [f"t{number}"], lasts=0.0001)
    return events
