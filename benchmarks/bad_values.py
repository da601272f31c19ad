"""How often `why` finds where bad values began, beside an alarm on every column whose z-score is over 3.

python benchmarks/bad_values.py [--seed 1] [--held-out] [--postgres URL]

A pipeline of six tables really runs for three weeks of noisy nights, with growth and quiet weekends, and is profiled
after each. It runs with full loads, and with incremental ones in which a night is under 2% of a table. After one, two
and three weeks, each kind of incident is tried on a copy, at a random depth, on a random share of the night's rows.
`--postgres` names an empty database to use instead of DuckDB. Exits 1 unless the origin is first in 95% of the
incidents, and at most 2% of the healthy nights have a suspect.
"""

import argparse
import json
import random
import shutil
import statistics
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import duckdb
import psycopg

import headwater
from headwater.model import times
from headwater.model.keys import name_key
from headwater.model.values.batches import batches_of
from headwater.sources.names import locations
from headwater.store.catalog import properties

WEEKS, BACKLOG, FIRST_JUDGED = 3, 60, 5
SOURCES = {
    "customers": "id int, region text, segment text",
    "orders": "id int, customer_id int, day date, amount float8, quantity int, discount float8, status text,"
    " channel text, note text",
}
MODELS = {
    "stg_orders": "SELECT id, customer_id, day, amount, quantity, discount, status, channel, note FROM orders"
    " WHERE channel <> 'test' AND day >= {day}",
    "order_facts": "SELECT o.id, o.customer_id, o.day, c.region, o.amount * (1 - o.discount) AS amount, o.quantity,"
    " o.discount, o.status, o.channel, o.note FROM stg_orders o JOIN customers c ON c.id = o.customer_id"
    " WHERE o.day >= {day}",
    "daily_sales": "SELECT day, region, channel, count(*) AS orders, sum(amount) AS amount, sum(quantity) AS quantity,"
    " sum(CASE WHEN status = 'completed' THEN 1 ELSE 0 END) AS completed FROM order_facts WHERE day >= {day}"
    " GROUP BY day, region, channel",
    "report": "SELECT region, sum(amount) AS revenue, sum(completed) * 1.0 / sum(orders) AS completion_rate"
    " FROM daily_sales GROUP BY region",
}
INPUTS = {"stg_orders": ["orders"], "order_facts": ["stg_orders", "customers"], "daily_sales": ["order_facts"]}
INPUTS["report"] = ["daily_sales"]
TABLES = [*SOURCES, *MODELS]
DETAILED = ["orders", "stg_orders", "order_facts"]

# Each is run just after its table's load. {rows} picks a share of the night's rows.
KINDS = {
    "cents": ("UPDATE {table} SET amount = amount * 100 WHERE {rows}", DETAILED),
    "nulls": ("UPDATE {table} SET amount = NULL WHERE {rows}", DETAILED),
    "duplicate keys": ("INSERT INTO {table} SELECT * FROM {table} WHERE {rows}", DETAILED),
    "category renamed": ("UPDATE {table} SET status = 'done' WHERE status = 'completed' AND {rows}", DETAILED),
    "sign flipped": ("UPDATE {table} SET amount = -amount WHERE {rows}", DETAILED),
    "zeros": ("UPDATE {table} SET quantity = 0 WHERE {rows}", DETAILED),
    "truncated text": ("UPDATE {table} SET note = left(note, 5) WHERE {rows}", DETAILED),
    "partial load": ("DELETE FROM {table} WHERE day = {day} AND id % 10 < 6", DETAILED),
    "stale date": ("UPDATE {table} SET day = day - 3 WHERE day = {day}", DETAILED),
    "join loses rows": ("DELETE FROM {table} WHERE id % 5 = 0", ["customers"]),
    "join multiplies rows": ("INSERT INTO {table} SELECT * FROM {table} WHERE id % 7 = 0", ["customers"]),
    "update by hand": ("UPDATE {table} SET status = 'completed' WHERE status = 'abandoned' AND id % 4 > 0", DETAILED),
    "summary in cents": ("UPDATE {table} SET amount = amount * 100 WHERE day = {day}", ["daily_sales"]),
}
HELD_OUT = {
    "swapped columns": ("UPDATE {table} SET status = channel, channel = status WHERE {rows}", DETAILED),
    "swapped numbers": ("UPDATE {table} SET amount = quantity, quantity = amount WHERE {rows}", DETAILED),
    "another currency": ("UPDATE {table} SET amount = amount * 1.6 WHERE day = {day}", DETAILED),
    "category vanished": ("DELETE FROM {table} WHERE day = {day} AND channel = 'store'", DETAILED),
    "default value": ("UPDATE {table} SET quantity = 1 WHERE day = {day}", DETAILED),
    "blank text": ("UPDATE {table} SET status = '' WHERE {rows}", DETAILED),
    "dates a year ahead": ("UPDATE {table} SET day = day + 365 WHERE {rows}", DETAILED),
    "percent for share": ("UPDATE {table} SET discount = discount * 100 WHERE {rows}", DETAILED),
    "keys that match nothing": ("UPDATE {table} SET customer_id = customer_id + 90000 WHERE {rows}", DETAILED[:2]),
    "empty load": ("DELETE FROM {table} WHERE day = {day}", DETAILED),
    "delete by hand": ("DELETE FROM {table} WHERE amount > 60", DETAILED),
    "regions merged": ("UPDATE {table} SET region = 'north' WHERE region = 'east'", ["customers"]),
    "summary edited": ("UPDATE {table} SET completed = orders WHERE day = {day}", ["daily_sales"]),
}


class Shop:
    def __init__(self, folder: Path, url: str | None, seed: str, *, is_incremental: bool, has_runs: bool) -> None:
        """Without runs, the hub knows the pipeline only from its SQL files."""
        self.folder, self.url, self.seed = folder, url or f"duckdb:///{folder}/shop.duckdb", seed
        self.is_incremental, self.has_runs, self.hub = is_incremental, has_runs, folder / "hub.db"
        database, dice = locations.database(self.url), random.Random(seed)
        assert database
        self.database = database
        today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self.start = today - timedelta(7 * WEEKS + 2 + dice.randrange(7))
        self.size, self.growth = dice.choice([250, 400, 600]), dice.uniform(0, 0.015)
        self.weekend, self.noise = dice.choice([1, 0.75, 0.5]), dice.uniform(0.03, 0.1)
        tables = [f"CREATE TABLE {name} ({columns})" for name, columns in SOURCES.items()]
        drops = [f"DROP TABLE IF EXISTS {name}" for name in TABLES]
        self.execute(*drops, *tables, *(f"CREATE TABLE {name} AS {self.select(name, 0)}" for name in MODELS))
        if not has_runs:
            for name in MODELS:
                (folder / f"{name}.sql").write_text(self.statements(name, 0))
            with headwater.connect(self.hub) as hub:
                naming: dict[str, Any] = {"namespace": self.database.namespace, "default_database": self.database.name}
                hub.ingest(folder.glob("*.sql"), dialect=self.database.dialect, **naming)

    def execute(self, *statements: str) -> None:
        path = self.database.path
        with closing(duckdb.connect(path) if path else psycopg.connect(self.url, autocommit=True)) as connection:
            for statement in statements:
                connection.execute(statement)

    def day(self, night: int) -> str:
        """A night loads the day before."""
        return f"DATE '{self.start + timedelta(night - 1):%Y-%m-%d}'"

    def select(self, name: str, night: int) -> str:
        return MODELS[name].format(day=self.day(night) if self.is_incremental and night else "DATE '2000-01-01'")

    def statements(self, name: str, night: int) -> str:
        insert = f"INSERT INTO {name} {self.select(name, night)}"
        return insert if self.is_incremental and name != "report" else f"DELETE FROM {name}; {insert}"

    def orders(self, night: int) -> Iterator[str]:
        dice = random.Random(f"{self.seed} {night}")
        is_weekend = (self.start + timedelta(night - 1)).weekday() > 4
        count = self.size * (1 + self.growth) ** night * self.weekend**is_weekend * dice.lognormvariate(0, self.noise)
        price = dice.lognormvariate(0.05 * is_weekend, 0.03)
        statuses = [weight * dice.lognormvariate(0, 0.05) for weight in (75, 15, 10)]
        for number in range(round(count)):
            yield str(
                (
                    (night + BACKLOG) * 10_000 + number,
                    dice.randrange(200 + max(0, night) * 2),
                    self.day(night)[6:-1],
                    round(price * dice.lognormvariate(3.4, 0.7), 2),
                    dice.choices([1, 2, 3, 5], [55, 25, 15, 5])[0],
                    dice.choices([0, 0.1, 0.25], [70, 22, 8])[0],
                    dice.choices(["completed", "abandoned", "refunded"], statuses)[0],
                    dice.choices(["web", "app", "store", "test"], [50, 30, 18, 2])[0],
                    "NULL" if dice.random() < 0.1 else f"order {dice.getrandbits(dice.randrange(20, 70))}",
                )
            ).replace("'NULL'", "NULL")

    def load(self, table: str, night: int) -> list[str]:
        if table in MODELS:
            return self.statements(table, night).split("; ")
        if table == "customers":
            regions, first = ["north", "south", "east", "west", "north"], 198 + 2 * night if night else 0
            rows = [
                str((n, regions[n * 7 // 3 % 5], "firm" if n % 9 else "person")) for n in range(first, 200 + 2 * night)
            ]
            return [f"INSERT INTO customers VALUES {', '.join(rows)}"]
        loads = [f"INSERT INTO orders VALUES {', '.join(self.orders(night))}"]
        if self.is_incremental and not night:
            loads.append(
                "INSERT INTO orders SELECT id - 10000 * n, customer_id, day - n, amount + n / 100.0, quantity,"
                " discount, status, channel, note || n FROM orders,"
                f" (SELECT g::int AS n FROM generate_series(1, {BACKLOG}) s (g)) d"
            )
        return ["DELETE FROM orders"] * (not self.is_incremental) + loads

    def event(self, table: str, night: int) -> dict[str, Any]:
        job: dict[str, Any] = {"namespace": "shop", "name": table}
        if table in MODELS:
            job["facets"] = {"sql": {"query": self.statements(table, night), "dialect": self.database.dialect}}
        return {
            "eventType": "COMPLETE",
            "eventTime": (self.start + timedelta(night, hours=2, minutes=5 * TABLES.index(table))).isoformat(),
            "run": {"runId": f"{table}-{night}"},
            "job": job,
            "inputs": [self.database.table(None, name).json for name in INPUTS.get(table, ())],
            "outputs": [self.database.table(None, table).json],
        }

    def run(self, night: int, origin: str = "", damage: str = "") -> tuple[list[Any], list[str]]:
        """One night. Returns the suspects, and the table of each z-score alarm, the largest first."""
        self.execute(*(sql for table in TABLES for sql in self.load(table, night) + [damage] * (table == origin)))
        at = self.start + timedelta(night, hours=4)
        with headwater.connect(self.hub) as hub:
            if self.has_runs:
                (events := self.folder / "runs.jsonl").write_text(
                    "\n".join(json.dumps(self.event(t, night)) for t in MODELS)
                )
                hub.ingest(events)
            assert hub.profile(self.url, table=TABLES, at=at).accepted == len(TABLES)
            if night < FIRST_JUDGED:
                return [], []
            suspects = hub.why("report", at=at if self.has_runs else None).suspects
            scores = [(z, table) for table in TABLES for z in self.z_scores(hub, table)]
        return suspects, [table for z, table in sorted(scores, reverse=True) if z > 3]

    def z_scores(self, hub: headwater.Hub, table: str) -> Iterator[float]:
        """Each column's largest, of its nulls, mean, length and categories, and that of the rows that were loaded."""
        assert hub.backend.store
        with hub.backend.store.read() as session:
            key = name_key(self.database.table(None, table).fqn)
            history = batches_of(properties.metrics(session, key, times.AFTER_ALL, 100)[::-1])
        rows = [float(each.rows or 0) for each in history]
        yield z_score([b - a for a, b in pairwise(rows)] if self.is_incremental else rows)
        for column, latest in history[-1].columns.items():
            names = [n for n in latest if n in ("nullCount", "sum", "length", "duplicates") or n.startswith("#")]
            names = [name for name in names if name != "sum" or not column.endswith("id")]
            shares = ([e.columns[column].get(name, 0) / (e.rows or 1) for e in history] for name in names)
            yield max(map(z_score, shares), default=0)

    def attempt(self, night: int, origin: str, damage: str) -> tuple[list[Any], list[str]]:
        """The night with an incident, after which all is put back."""
        self.execute(*(f"CREATE TABLE kept_{name} AS SELECT * FROM {name}" for name in TABLES))
        shutil.copy(self.hub, self.folder / "kept")
        found = self.run(night, origin, damage)
        self.execute(
            *(sql for name in TABLES for sql in (f"DROP TABLE {name}", f"ALTER TABLE kept_{name} RENAME TO {name}"))
        )
        shutil.copy(self.folder / "kept", self.hub)
        Path(f"{self.hub}.key.head").unlink(missing_ok=True)
        return found


def z_score(values: list[float]) -> float:
    if len(values) < 4:
        return 0
    *history, latest = values
    return abs(latest - statistics.fmean(history)) / (statistics.stdev(history) or 1e-9)


def trial(shop: Shop, kinds: dict[str, tuple[str, list[str]]], score: Counter[str]) -> None:
    dice, listed = random.Random(shop.seed), list(kinds)
    dice.shuffle(listed)
    for night in range(7 * WEEKS + 1):
        for kind in listed[night // 7 - 1 :: WEEKS] if night and night % 7 == 0 else ():
            (sql, tables), share = kinds[kind], dice.choice([3, 6, 10])
            origin, day = dice.choice(tables), shop.day(night)
            damage = sql.format(table=origin, day=day, rows=f"day = {day} AND id % 10 < {share}")
            suspects, alarms = shop.attempt(night, origin, damage)
            is_first = bool(suspects) and suspects[0].fqn.endswith(f".{origin}")
            score.update(incidents=1, first=is_first, origins=sum(not each.echo_of for each in suspects))
            score.update(z_first=alarms[:1] == [origin], z_among=origin in alarms, z_alarms=len(alarms))
            if not is_first:
                print(f"missed: {shop.seed}, night {night}: {kind} in {origin}:", *described(suspects))
        suspects, alarms = shop.run(night)
        if night >= FIRST_JUDGED:
            score.update(healthy=1, suspected=bool(suspects), z_suspected=bool(alarms))
            if suspects:
                print(f"false alarm: {shop.seed}, night {night}:", *described(suspects))


def described(suspects: list[Any]) -> list[str]:
    return [f"{each.fqn.rpartition('.')[2]}: {each.detail}" for each in suspects[:1]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, nargs="+", default=[1])
    parser.add_argument("--held-out", action="store_true", help="other kinds of incident")
    parser.add_argument("--postgres", metavar="URL")
    arguments, score = parser.parse_args(), Counter[str]()
    for seed, is_incremental in product(arguments.seed, (False, True)):
        url = arguments.postgres
        name = f"{seed} {'postgres' if url else 'duckdb'} {'incremental' if is_incremental else 'full'}"
        has_runs = (seed + bool(url) + is_incremental) % 2 == 0
        with tempfile.TemporaryDirectory() as folder:
            shop = Shop(Path(folder).resolve(), url, name, is_incremental=is_incremental, has_runs=has_runs)
            trial(shop, HELD_OUT if arguments.held_out else KINDS, score)
        print(f"after {name}: {dict(score)}", file=sys.stderr)
    incidents, healthy = score["incidents"], score["healthy"]
    print(f"{'':<36}{'why':>8}{'z-score':>10}")
    print(f"{f'origin first, of {incidents}':<36}{score['first']:>8}{score['z_first']:>10}")
    print(f"{'origin among the alarms':<36}{'':>8}{score['z_among']:>10}")
    print(f"{'alarms for each incident':<36}{score['origins'] / incidents:>8.1f}{score['z_alarms'] / incidents:>10.1f}")
    print(f"{f'healthy nights with one, of {healthy}':<36}{score['suspected']:>8}{score['z_suspected']:>10}")
    return 0 if score["first"] >= 0.95 * incidents and score["suspected"] <= 0.02 * healthy else 1


if __name__ == "__main__":
    sys.exit(main())
