"""How many false alerts `status` raises in a healthy month, and how it groups one failure with many effects.

python benchmarks/alerts.py [--seed 1] [--tables 500] [--hours 5]

The month is simulated, with noisy run times, row counts and column metrics, and is checked every few hours from its
first day. Exits 1 if it has more than one incident, or if a failure with 200 tables below it is not one incident.
"""

import argparse
import random
import sys
import tempfile
import time
from pathlib import Path

import headwater

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.events import day, ingest
from tests.support.months import chain, checks, healthy_month


def false_alerts(folder: Path, seed: int, tables: int, hours: float) -> int:
    with headwater.connect(folder / "month.db") as hub:
        ingest(hub, healthy_month(random.Random(seed), tables))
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
        ingest(hub, chain(below, failing_night=10))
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
