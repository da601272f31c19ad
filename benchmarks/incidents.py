"""How often `why` finds a planted fault, and how often it cries wolf.

Each incident has an estate of its own, with two to six weeks of healthy but noisy history: jitter, growth, weekly
patterns, weekday-only and hourly sources, retries, reruns, dates in the SQL, and old faults that were mended.
The fault spreads downstream as such faults do. Healthy assets are judged at a moment before it.
"""

import argparse
import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import headwater

Json = dict[str, Any]

KINDS = ["failed", "late", "refreshed late", "rows", "schema", "sql", "inputs", "assertion", "by hand", "new writer"]
FIRST_DAY = datetime(2025, 1, 6, tzinfo=UTC)
LAYERS = 5


@dataclass
class Table:
    name: str
    layer: int
    inputs: list["Table"]
    rows: float
    noise: float
    growth: float
    weekend: float
    schedule: str = "daily"
    above: set[str] = field(default_factory=set)

    def dataset(self, **more: Any) -> Json:
        return {"namespace": "bigquery", "name": self.name, **more}


class Incident(NamedTuple):
    kind: str
    origin: str
    report: str
    at: datetime
    healthy: list[tuple[str, datetime]]


class Estate:
    def __init__(self, number: int, seed: int) -> None:
        self.dice = dice = random.Random(f"{seed} {number}")
        self.kind, self.days, self.tables = KINDS[number % len(KINDS)], dice.randint(15, 42), list[Table]()
        for layer in range(LAYERS):
            earlier = list(self.tables)
            for index in range(1 if layer == LAYERS - 1 else dice.randint(2, 4)):
                inputs = (
                    [dice.choice([t for t in earlier if t.layer == layer - 1]), *dice.sample(earlier, 2)]
                    if layer
                    else []
                )
                table = Table(
                    f"estate{number}.layer{layer}.t{index}",
                    layer,
                    list({each.name: each for each in inputs}.values()),
                    rows=10 ** dice.uniform(2, 7),
                    noise=dice.uniform(0.005, 0.08),
                    growth=dice.choice([0, 0, 0.005, 0.03]),
                    weekend=dice.choice([1, 1, 0.6, 0.3, 1.5]),
                    schedule="daily" if layer else dice.choice(["daily"] * 8 + ["weekdays", "hourly"]),
                )
                table.above = {name for each in inputs for name in (each.name, *each.above)}
                self.tables.append(table)
        self.report = self.tables[-1]
        fitting = [t for t in self.tables if t.name in self.report.above and t.schedule == "daily"]
        self.origin = dice.choice([t for t in fitting if t.inputs or self.kind != "inputs"])
        self.factor = dice.choice([0, 0.1, 0.3, 0.4, 2.5, 4])
        self.has_echoes = self.kind == "rows" or dice.random() < 0.6

    def start(self, table: Table, day: int) -> datetime:
        return FIRST_DAY + timedelta(days=day, hours=1 + table.layer, minutes=self.dice.uniform(0, 25))

    def events(self) -> Iterator[Json]:
        for table in self.tables:
            mended_on, widened_on = (self.dice.randrange(2, 3 * self.days) for _ in range(2))
            for day in range(self.days + 1):
                is_old = day < self.days - 4
                if table.schedule == "hourly":
                    for hour in range(24 if day < self.days else 8):
                        yield from self.run(
                            table, day, FIRST_DAY + timedelta(days=day, hours=hour, minutes=self.dice.uniform(30, 34))
                        )
                elif table.schedule == "weekdays" and day % 7 >= 5:
                    continue
                elif day == self.days and table is self.origin:
                    yield from self.fault(table, self.start(table, day), is_wide=widened_on < self.days - 4)
                else:
                    started, is_wide = self.start(table, day), widened_on <= min(day, self.days - 5)
                    is_echo = day == self.days and self.origin.name in table.above and self.has_echoes
                    factor = self.factor if is_echo else 0.2 if day == mended_on and is_old else 1
                    if self.dice.random() < 0.04:
                        yield from self.run(table, day, started - timedelta(minutes=12), end="FAIL")
                    yield from self.run(
                        table,
                        day,
                        started,
                        factor=factor,
                        is_wide=is_wide,
                        passes=not is_echo or self.dice.random() < 0.7,
                    )
                    if self.dice.random() < 0.02 and day < self.days:
                        yield from self.run(table, day, started + timedelta(hours=9), is_wide=is_wide)

    def fault(self, table: Table, started: datetime, *, is_wide: bool) -> Iterator[Json]:
        how: Json = {
            "is_wide": is_wide,
            "factor": self.factor if self.has_echoes and self.kind in ("rows", "sql", "inputs") else 1,
        }
        faults: dict[str, Json] = {
            "failed": {"end": "FAIL"},
            "schema": {"columns": self.dice.choice([{"id": "INT64"}, {"id": "INT64", "amount": "STRING"}])},
            "sql": {"condition": "status = 'open'"},
            "inputs": {"inputs": [Table(f"{table.name}_copy", 0, [], 0, 0, 0, 0), *table.inputs[1:]]},
            "assertion": {"passes": False},
        }
        how |= faults.get(self.kind, {})
        if self.kind != "late":
            yield from self.run(table, self.days, started + timedelta(hours=6 * (self.kind == "refreshed late")), **how)
        if self.kind == "new writer":
            yield from self.run(table, self.days, started + timedelta(minutes=20), job="backfill", is_wide=is_wide)

    def run(
        self,
        table: Table,
        day: int,
        started: datetime,
        *,
        end: str = "COMPLETE",
        factor: float = 1,
        is_wide: bool = False,
        passes: bool = True,
        job: str = "build",
        condition: str = "status = 'paid'",
        columns: dict[str, str] | None = None,
        inputs: list[Table] | None = None,
    ) -> Iterator[Json]:
        season = table.weekend if day % 7 >= 5 else 1
        rows = table.rows * (1 + table.growth) ** day * season * self.dice.lognormvariate(0, table.noise) * factor
        types = (columns or {"id": "INT64", "amount": "NUMERIC"}) | ({"note": "STRING"} if is_wide else {})
        output = table.dataset(
            facets={"schema": {"fields": [{"name": name, "type": kind} for name, kind in types.items()]}},
            outputFacets={
                "outputStatistics": {"rowCount": round(rows)},
                "dataQualityAssertions": {"assertions": [{"assertion": "unique", "column": "id", "success": passes}]},
            },
        )
        sql = {"query": f"SELECT * FROM source WHERE {condition} AND day = '{started:%Y-%m-%d}'"}
        event = {
            "run": {"runId": f"{self.dice.getrandbits(64):x}"},
            "job": {"namespace": "bench", "name": f"{job}.{table.name}", "facets": {"sql": sql}},
            "inputs": [each.dataset() for each in inputs or table.inputs],
        }
        yield event | {"eventType": "START", "eventTime": started.isoformat(), "outputs": [table.dataset()]}
        ended = started + timedelta(minutes=self.dice.uniform(1, 9))
        if end == "COMPLETE":
            output["facets"]["columnLineage"] = {"complete": True}  # spares the benchmark from parsing
        yield event | {"eventType": end, "eventTime": ended.isoformat(), "outputs": [output] * (end == "COMPLETE")}

    def incident(self) -> Incident:
        last = FIRST_DAY + timedelta(days=self.days)
        healthy = [(table.name, last - timedelta(hours=self.dice.uniform(0, 48))) for table in self.tables]
        return Incident(
            self.kind, f"bigquery:{self.origin.name}", self.report.name, last + timedelta(hours=12), healthy
        )


def planted(hub: headwater.Hub, count: int, seed: int, folder: Path) -> list[Incident]:
    estates = [Estate(number, seed) for number in range(count)]
    with (folder / "events.jsonl").open("w") as file:
        file.writelines(json.dumps(event) + "\n" for estate in estates for event in estate.events())
    hub.ingest(folder / "events.jsonl")
    for estate in estates:
        mended = FIRST_DAY + timedelta(days=estate.days - 6, hours=12)
        hub.annotate(estate.dice.choice(estate.tables).name, manual_change="An old fix", at=mended)
        if estate.kind == "by hand":
            at = FIRST_DAY + timedelta(days=estate.days, hours=1 + estate.origin.layer, minutes=45)
            hub.annotate(estate.origin.name, manual_change="Deleted some rows", at=at)
    return [estate.incident() for estate in estates]


def scores(hub: headwater.Hub, incidents: list[Incident]) -> tuple[float, float, float]:
    """The shares with the origin first, with it in the top three, and of healthy assets with any suspect."""
    ranks: Counter[int] = Counter()
    alarms = []
    for incident in incidents:
        suspects = hub.why(incident.report, at=incident.at).suspects
        rank = next((n for n, each in enumerate(suspects) if each.fqn == incident.origin), 99)
        ranks[rank] += 1
        if rank:
            print(
                f"missed: {incident.kind} at {incident.origin}: {[(s.fqn, s.reason) for s in suspects[:3]]}",
                file=sys.stderr,
            )
        alarms += [hub.why(asset, at=at).suspects[:1] for asset, at in incident.healthy]
    print("false alarms:", dict(Counter(each[0].reason for each in alarms if each)), file=sys.stderr)
    return (
        ranks[0] / len(incidents),
        sum(ranks[n] for n in range(3)) / len(incidents),
        sum(map(bool, alarms)) / len(alarms),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidents", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    count, seed = attrgetter("incidents", "seed")(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder, headwater.connect(Path(folder, "hub.db")) as hub:
        incidents = planted(hub, count, seed, Path(folder))
        first, top_three, alarms = scores(hub, incidents)
    healthy = sum(len(incident.healthy) for incident in incidents)
    print(f"{count} incidents: origin first in {first:.1%}, in the top three in {top_three:.1%}")
    print(f"{healthy:,} healthy assets: {alarms:.1%} have any suspect")


if __name__ == "__main__":
    main()
