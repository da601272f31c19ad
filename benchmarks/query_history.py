"""Ingests a Snowflake history in which a thousand shapes repeat with changing literals, and then one a tenth its size.

python benchmarks/query_history.py --statements 1000000 --days 7 --writes 0.3
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import headwater

COLUMNS = "query_id query_text database_name schema_name session_id user_name execution_status start_time end_time"
START = datetime(2026, 3, 2, tzinfo=UTC)


def statement(shape: int, is_write: bool, chance: random.Random) -> str:
    values = ", ".join(str(chance.randrange(10**6)) for _ in range(chance.randint(1, 4)))
    query = (
        f"SELECT o.region, sum(o.amount) AS total FROM raw.orders_{shape} o JOIN raw.customers c ON c.id = o.customer"
        f" WHERE c.name = 'name {chance.random()}' AND o.id IN ({values}) GROUP BY 1"
    )
    return f"INSERT INTO mart.totals_{shape} (region, total) {query}" if is_write else query


def write(path: Path, count: int, options: argparse.Namespace) -> None:
    chance = random.Random(5)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS.upper().split())
        for number in range(count):
            shape, time = number % options.shapes, START + timedelta(days=options.days * number / options.statements)
            sql = statement(shape, shape < options.writes * options.shapes, chance)
            when, user = f"{time:%F %T.%f} +0000", f"U{shape % 20}"
            writer.writerow([f"q{number}", sql, "SHOP", "PUBLIC", number // 20, user, "SUCCESS", when, when])


def measure(count: int, options: argparse.Namespace) -> str:
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "history.csv"), count, options)
        command = [sys.executable, "-m", "headwater", "--hub", f"{folder}/hub.db", "ingest", str(path)]
        process = subprocess.Popen([*command, "--namespace", "snowflake://bench"], stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        with headwater.connect(f"{folder}/hub.db") as hub:
            usage = hub.show("raw.customers").operational.usage
        if status or not usage or (usage.reads != count and options.days <= 30):
            sys.exit("Not every read was counted once.")
        seconds, size = used.ru_utime + used.ru_stime, os.path.getsize(f"{folder}/hub.db") / 1e6
        return f"{count:,} | {seconds:.1f} | {count / seconds:,.0f} | {used.ru_maxrss / 1024:.0f} | {size:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in (("statements", 1_000_000), ("shapes", 1_000), ("days", 7.0), ("writes", 0.3)):
        parser.add_argument(f"--{name}", type=type(default), default=default)
    options = parser.parse_args()
    print("statements | CPU seconds | statements a CPU second | peak MB of the largest process | hub MB")
    for count in (options.statements, options.statements // 10):
        print(measure(count, options), flush=True)


if __name__ == "__main__":
    main()
