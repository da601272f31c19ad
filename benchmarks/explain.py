"""Whether `explain` lists the right rows, with the engine as the judge.

Each pipeline is really run. Then it is run again on only the source rows that were listed, and must give the same
number. Where it has only joins, filters, unions and sums, taking away any one listed row must change the number.
Last, a row of a random table is changed, deleted or doubled by hand, and no other table upstream may be blamed.

--tpch takes a DuckDB file with TPC-H's tables and queries, which DuckDB's tpch extension makes:
    CALL dbgen(sf = 0.02); CREATE TABLE queries AS FROM tpch_queries();
"""

import argparse
import math
import random
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import duckdb
import psycopg

import headwater

# Every table has a key `k`, a category `g` and a positive value `v`. The first two may be NULL.
PLAIN = [
    "SELECT k, g, v + 1 AS v FROM {a} WHERE k <> {n}",
    "SELECT * FROM {a} WHERE g <> 'c' OR k > {n}",
    "SELECT k, coalesce(g, 'a') AS g, v FROM {a}",
    "SELECT k % 3 AS k, g, sum(v) AS v FROM {a} GROUP BY 1, 2",
    "SELECT a.k, b.g, a.v + b.v AS v FROM {a} a JOIN {b} b ON a.k = b.k",
    "SELECT b.k, a.g, sum(a.v + b.v) AS v FROM {a} a, {b} b WHERE a.g = b.g AND a.k < b.k GROUP BY b.k, a.g",
    "SELECT k, a.g, a.v + coalesce(b.v, 0) AS v FROM {a} a LEFT JOIN {b} b USING (k)",
    "SELECT k, g, v FROM {a} UNION ALL SELECT k + 1, g, v FROM {b}",
    "WITH t AS (SELECT k, sum(v) AS v FROM {b} GROUP BY k) SELECT k, g, a.v + t.v AS v FROM {a} a JOIN t USING (k)",
]
OTHERS = [
    "SELECT a.k, b.g, a.v FROM {a} a LEFT JOIN {b} b ON a.k = b.k AND b.v > 40",
    "SELECT a.k, a.g, a.v FROM {a} a LEFT JOIN {b} b ON a.k = b.k + 2 WHERE b.v IS NULL",
    "SELECT coalesce(a.k, b.k) AS k, b.g, coalesce(a.v, b.v) AS v FROM {a} a FULL JOIN {b} b ON a.k = b.k",
    "SELECT a.k, b.g, b.v FROM {a} a RIGHT JOIN {b} b ON a.k = b.k AND a.g = b.g",
    "SELECT k, g, sum(v) AS v FROM {a} GROUP BY k, g HAVING sum(v) < 90",
    "SELECT count(*) AS k, g, max(v) AS v FROM {a} GROUP BY g",
    "SELECT count(*) AS k, 'a' AS g, coalesce(sum(v), 1) AS v FROM {a}",
    "SELECT DISTINCT k, g, 7 AS v FROM {a}",
    "SELECT k, g, v FROM {a} UNION SELECT k, g, v FROM {b}",
    "SELECT k, g, 3 AS v FROM {a} EXCEPT SELECT k, g, 3 FROM {b}",
    "SELECT k, g, 3 AS v FROM {a} INTERSECT SELECT k, g, 3 FROM {b}",
    "SELECT k, g, sum(v) OVER (PARTITION BY k) AS v FROM {a}",
    "SELECT k, g, rank() OVER w AS v FROM {a} WINDOW w AS (PARTITION BY g ORDER BY v)",
    "SELECT k, g, v FROM (SELECT *, row_number() OVER (PARTITION BY k ORDER BY v, g NULLS LAST) AS n FROM {a}) r"
    " WHERE n = 1",
    "SELECT k, g, v FROM {a} ORDER BY v DESC, k NULLS LAST, g NULLS LAST LIMIT 6",
    "SELECT k, g, sum(v) AS v FROM {a} GROUP BY k, g ORDER BY 3 DESC, 1 NULLS LAST, 2 NULLS LAST LIMIT 4",
    "SELECT * FROM {a} a WHERE EXISTS (SELECT 1 FROM {b} b WHERE b.k = a.k AND b.v > a.v)",
    "SELECT * FROM {a} a WHERE NOT EXISTS (SELECT 1 FROM {b} b WHERE b.k = a.k AND b.g = 'b')",
    "SELECT * FROM {a} WHERE k IN (SELECT k FROM {b} GROUP BY k HAVING count(*) < 3)",
    "SELECT * FROM {a} WHERE k NOT IN (SELECT k FROM {b} WHERE v > 70 AND k IS NOT NULL)",
    "SELECT * FROM {a} WHERE v > (SELECT avg(v) FROM {b})",
    "SELECT k, g, v + (SELECT count(*) FROM {b} b WHERE b.g = a.g) AS v FROM {a} a",
    "SELECT a.k, a.g, b.v FROM {a} a JOIN {b} b ON a.k = b.k WHERE a.v < b.v",
]
WRITES = [
    "CREATE TABLE {table} AS {query}",
    "CREATE VIEW {table} AS {query}",
    "CREATE TABLE {table} (k bigint, g text, v bigint); INSERT INTO {table} (k, g, v) {query}",
    "CREATE TEMPORARY TABLE {table}_new AS {query}; CREATE TABLE {table} AS SELECT * FROM {table}_new",
]
TAMPERING = [
    "UPDATE {table} SET v = v + 1 WHERE v = {v}",
    "DELETE FROM {table} WHERE v = {v}",
    "INSERT INTO {table} SELECT * FROM {table} WHERE v = {v}",
]
SOURCES = ["s1", "s2", "s3", "s4"]

Rows = list[tuple[Any, ...]]


def opened(target: str) -> Any:
    if "://" in target:
        return psycopg.connect(target, autocommit=True)
    return duckdb.connect(target) if target.endswith("duckdb") else sqlite3.connect(target, isolation_level=None)


def fill(connection: Any, sources: dict[str, Rows]) -> None:
    for name, rows in sources.items():
        connection.execute(f"CREATE TABLE {name} (k bigint, g text, v bigint)")
        if rows:
            connection.execute(f"INSERT INTO {name} VALUES {', '.join(map(repr, rows))}".replace("None", "NULL"))


def generated(dice: random.Random, *, is_plain: bool) -> dict[str, str]:
    """Each step reads the one before it, and perhaps any other table, which makes diamonds and self-joins."""
    queries: dict[str, str] = {}
    last = SOURCES[0]
    for number in range(dice.randint(2, 4)):
        tables = dice.sample([last, dice.choice([*SOURCES, *queries])], 2)
        shape = dice.choice(PLAIN if is_plain or dice.random() < 0.3 else OTHERS)
        a, b = tables if "{b}" in shape else (last, last)
        queries[last := f"t{number}"] = shape.format(a=a, b=b, n=dice.randrange(5))
    queries["report"] = f"SELECT k, g, sum(v) AS v FROM {last} GROUP BY k, g"
    return queries


def as_one(queries: dict[str, str]) -> str:
    return "WITH " + ", ".join(f"{name} AS ({query})" for name, query in queries.items())


def equal_to(column: str, value: object) -> str:
    text = str(value).replace("'", "''")
    return f'"{column}" IS NULL' if value is None else f"\"{column}\" = '{text}'"


def trial(seed: int, folder: Path, target: str, dialect: str) -> Counter[str]:
    """`target` is an empty database. Each count whose name begins with "wrong" is a fault."""
    dice, is_plain = random.Random(seed), seed % 3 == 0
    sources = {
        name: [(dice.choice([*range(6), None]), dice.choice([*"abc", None]), v) for v in dice.sample(range(1, 99), 9)]
        for name in SOURCES
    }
    with closing(sqlite3.connect(":memory:")) as connection:
        fill(connection, sources)
        rows: Rows = []
        while not rows:
            queries = generated(dice, is_plain=is_plain)
            rows = connection.execute(f"{as_one(queries)} SELECT k, g, v FROM report ORDER BY v, k, g").fetchall()
    scripts = {name: dice.choice(WRITES).format(table=name, query=query) for name, query in queries.items()}
    (folder / "sql").mkdir()
    with closing(opened(target)) as connection:
        fill(connection, sources)
        for name, script in scripts.items():
            (folder / "sql" / f"{name}.sql").write_text(script)
            for statement in script.split("; "):
                connection.execute(statement)
    k, g, number = dice.choice(rows)
    where = f"{'k IS NULL' if k is None else f'k = {k}'} AND {equal_to('g', g)}"
    with headwater.connect(folder / "hub.db") as hub:
        hub.ingest(folder / "sql", dialect=dialect)
        found = hub.explain("report", column="v", where=where, connect=target)
        steps = {step.fqn.rpartition(":")[2].rpartition(".")[2]: step for step in found.steps}
        counts = Counter(pipelines=1, exact=int(all(step.exact for step in found.steps)))
        counts["wrong value"] = found.value != number
        counts["wrong verdict"] = any(steps[name].agrees is not True for name in queries if name in steps)
        with closing(opened(target)) as connection:
            listed: dict[str, Rows] = {
                name: connection.execute(steps[name].query).fetchall() if name in steps else [] for name in SOURCES
            }
            counts += replayed(listed, queries, where, number, dialect, is_plain=is_plain)
            stored = [name for name in queries if name in steps and "VIEW" not in scripts[name] and steps[name].rows]
            if not stored:
                return counts
            table = dice.choice(stored)
            value = min(row[2] for row in connection.execute(steps[table].query).fetchall())
            connection.execute(dice.choice(TAMPERING).format(table=table, v=value))
        blamed = hub.explain("report", column="v", where=where, connect=target).disagreeing
    names, order = {step.fqn for step in blamed}, list(steps.values())
    counts["changes by hand"], counts["wrong: change missed"] = 1, steps[table].fqn not in names
    counts["wrong blame"] = any(step.fqn in names for step in order[order.index(steps[table]) + 1 :])
    return counts


def replayed(
    listed: dict[str, Rows], queries: dict[str, str], where: str, number: object, dialect: str, *, is_plain: bool
) -> Counter[str]:
    def gives_number(sources: dict[str, str]) -> bool:
        found = connection.execute(f"{as_one(sources | queries)} SELECT v FROM report WHERE {where}").fetchall()
        return bool(found == [(number,)])

    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as connection:
        fill(connection, {f"listed_{name}": rows for name, rows in listed.items()})
        whole = {name: f"SELECT * FROM listed_{name}" for name in listed}
        counts = Counter({"wrong number": int(not gives_number(whole))})
        for name, rows in listed.items() if is_plain else ():
            for row in rows:
                counts["rows taken away"] += 1
                counts["wrong: spare row"] += gives_number(whole | {name: f"{whole[name]} WHERE v <> {row[2]}"})
    return counts


def is_near(one: Any, other: Any) -> bool:
    return bool(one == other or (one is not None and not isinstance(one, str) and math.isclose(one, other)))


def tpch(file: Path, folder: Path) -> Iterator[tuple[int, bool, bool, bool]]:
    """For each query: whether the number is the same, whether it is called exact, and whether its table agrees."""
    target = str(shutil.copy(file, folder / "tpch.duckdb"))
    (folder / "sql").mkdir()
    with duckdb.connect(target) as connection:
        queries = dict(connection.execute("SELECT query_nr, query FROM queries").fetchall())
        tables = [name for (name,) in connection.execute("SHOW TABLES").fetchall() if name != "queries"]
        for number, query in queries.items():
            (folder / "sql" / f"q{number}.sql").write_text(script := f"CREATE TABLE q{number} AS {query}")
            connection.execute(script)
    with headwater.connect(folder / "hub.db") as hub:
        hub.scan(target)
        hub.ingest(folder / "sql", dialect="duckdb", namespace=f"duckdb://{target}", default_database="tpch")
        for number, query in queries.items():
            with duckdb.connect(target) as connection:
                result = connection.execute(f"SELECT * FROM q{number}")
                kinds = {name: str(kind) for name, kind, *_ in result.description}
                row = dict(zip(kinds, result.fetchall()[0], strict=True))
            measures = [name for name, kind in kinds.items() if kind.startswith(("DECIMAL", "DOUBLE", "HUGEINT"))]
            column = (measures or list(kinds))[-1]
            where = " AND ".join(equal_to(*each) for each in row.items() if each[0] not in (*measures, column))
            found = hub.explain(f"q{number}", column=column, where=where or None, connect=target)
            listed = {step.fqn.rpartition(".")[2]: step.query for step in found.steps}
            with duckdb.connect(target) as connection:
                for name in tables:  # a temporary table hides the stored one
                    rows = listed.get(name, f"SELECT * FROM {name} WHERE false")
                    connection.execute(f"CREATE TEMPORARY TABLE listed_{name} AS {rows}")
                for name in tables:
                    connection.execute(f"ALTER TABLE listed_{name} RENAME TO {name}")
                again = f'SELECT "{column}" FROM ({query.strip().rstrip(";")}) WHERE {where or True}'
                values = [value for (value,) in connection.execute(again).fetchall()]
            is_same = len(values) == 1 and is_near(values[0], row[column]) and is_near(found.value, row[column])
            yield number, is_same, all(step.exact for step in found.steps), found.steps[0].agrees is True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pipelines", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1_000, help="the first pipeline's")
    parser.add_argument("--dialect", choices=["duckdb", "sqlite"], default="duckdb")
    parser.add_argument("--tpch", type=Path)
    options = parser.parse_args()
    totals: Counter[str] = Counter()
    for seed in range(options.seed, options.seed + options.pipelines):
        with tempfile.TemporaryDirectory() as folder:
            counts = trial(seed, Path(folder), f"{folder}/shop.{options.dialect}", options.dialect)
        totals += counts
        if faults := [name for name, count in counts.items() if count and name.startswith("wrong")]:
            print(f"seed {seed}: {', '.join(faults)}", flush=True)
    for name, count in sorted(totals.items()):
        print(f"{name}: {count:,}")
    if options.tpch:
        with tempfile.TemporaryDirectory() as folder:
            results = list(tpch(options.tpch, Path(folder)))
        for place, title in enumerate(["the same number", "exact", "agrees"], 1):
            others = [f"Q{each[0]}" for each in results if not each[place]]
            print(f"TPC-H, {title}: {len(results) - len(others)} of {len(results)}", *["; not"] * bool(others), *others)


if __name__ == "__main__":
    main()
