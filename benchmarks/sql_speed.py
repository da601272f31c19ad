"""Times the SQL analyser beside sqlglot's parser and its lineage(), on generated analytic queries.

Run it as `python benchmarks/sql_speed.py`. It exits with 1 if a ratio misses its target.
"""

import gc
import random
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial

import sqlglot
from sqlglot.lineage import lineage
from sqlglot.schema import MappingSchema

from headwater.sql.analyser import parse
from headwater.sql.schemas import SchemaFile

DIALECT = "snowflake"
ROUNDS = 5
MEASURES = ["quantity", "list_price", "paid", "discount", "tax", "cost", "shipping", "profit"]
DIMENSIONS = {
    "customer": ["segment", "country", "city", "birth_year", "credit_rating", "channel"],
    "item": ["category", "brand", "class", "colour", "size", "maker"],
    "store": ["region", "state", "format", "manager", "floor_space", "division"],
}
FACTS = ["store_sales", "web_sales", "catalog_sales", "returns"]
TABLES = {
    **{fact: ["order_id", "sold_on", *(f"{name}_id" for name in DIMENSIONS), *MEASURES] for fact in FACTS},
    **{name: ["id", *columns] for name, columns in DIMENSIONS.items()},
}


def summary(rng: random.Random) -> str:
    """A fact table joined to its dimensions, filtered and grouped."""
    joined = rng.sample(sorted(DIMENSIONS), rng.randint(2, 3))
    first, second, third = (rng.choice(DIMENSIONS[name]) for name in (joined[0], joined[1], joined[-1]))
    a, b, c = rng.sample(MEASURES, 3)
    joins = " ".join(f"{rng.choice(['', 'LEFT'])} JOIN {name} ON {name}.id = f.{name}_id" for name in joined)
    condition = rng.choice(
        [
            f"{third} IN ('a', 'b', 'c')",
            f"f.{a} > (SELECT AVG(x.{a}) * 1.2 FROM {rng.choice(FACTS)} x WHERE x.item_id = f.item_id)",
            "NOT EXISTS (SELECT 1 FROM returns r WHERE r.order_id = f.order_id AND r.quantity > 0)",
        ]
    )
    return f"""SELECT {first} AS major, {second} AS minor, DATE_TRUNC('month', f.sold_on) AS period,
        SUM(f.{a} * f.{b}) AS amount, COUNT(DISTINCT f.order_id) AS orders,
        SUM(CASE WHEN f.{c} > {rng.randint(1, 99)} THEN COALESCE(f.{b}, 0) ELSE 0 END) AS large
        FROM {rng.choice(FACTS)} f {joins}
        WHERE f.sold_on BETWEEN '2024-01-01' AND '2024-12-31' AND {condition}
        GROUP BY 1, 2, 3 HAVING SUM(f.{a}) > {rng.randint(1, 999)}"""


def analytic_query(rng: random.Random, shape: int) -> str:
    a, b, c = (summary(rng) for _ in range(3))
    return [
        f"{a} ORDER BY amount DESC LIMIT 100",
        f"""WITH s AS ({a}) SELECT *, RANK() OVER (PARTITION BY major ORDER BY amount DESC) AS place,
            amount / NULLIF(SUM(amount) OVER (PARTITION BY period), 0) AS share FROM s QUALIFY place <= 10""",
        f"""WITH a AS ({a}), b AS ({b}) SELECT a.major, a.period, a.amount - b.amount AS change,
            ROUND(100 * a.orders / b.orders, 1) AS growth FROM a JOIN b ON a.major = b.major AND a.period = b.period
            WHERE b.orders > 0 ORDER BY change LIMIT 50""",
        f"""SELECT major, minor, SUM(amount) AS amount, AVG(large) AS large
            FROM ({a} UNION ALL {b} UNION ALL {c}) channels GROUP BY ROLLUP (major, minor)""",
        f"""WITH s AS ({a}), lagged AS (SELECT s.*, LAG(amount) OVER (PARTITION BY major, minor ORDER BY period) AS
            earlier FROM s) SELECT major, minor, period, IFF(earlier > amount, 'down', 'up') AS trend FROM lagged
            WHERE major IN (SELECT major FROM ({b}) other)""",
    ][shape % 5]


def wide(columns: int) -> str:
    return "SELECT " + ", ".join(f"paid * {n} + tax AS c{n}" for n in range(columns)) + " FROM web_sales"


def chained(ctes: int) -> str:
    steps = (f"c{n + 1} AS (SELECT order_id, paid + {n} AS paid, tax FROM c{n} WHERE tax > {n})" for n in range(ctes))
    return f"WITH c0 AS (SELECT * FROM web_sales), {', '.join(steps)} SELECT * FROM c{ctes}"


def analyse(queries: Sequence[str]) -> None:
    schema = SchemaFile(TABLES)
    for query in queries:
        analysis = parse(query, DIALECT).analyse(schema.columns)
        if analysis.problems or not analysis.statements[0].columns:
            raise SystemExit(f"Not resolved: {analysis.problems}")


def best_times(*works: Callable[[], object]) -> list[float]:
    """CPU seconds. The works take turns, so that a busy spell costs them alike."""
    times: list[list[float]] = [[] for _ in works]
    for _ in range(ROUNDS):
        for work, taken in zip(works, times, strict=True):
            gc.collect(1)
            start = time.process_time()
            work()
            taken.append(time.process_time() - start)
    return [min(taken) for taken in times]


def main() -> int:
    rng = random.Random(1)
    queries = [analytic_query(rng, shape) for shape in range(120)]
    schema = MappingSchema({name: dict.fromkeys(columns, "int") for name, columns in TABLES.items()}, dialect=DIALECT)
    # Query by query, since the machine's speed can change within a pass over them all.
    each = [
        best_times(
            partial(analyse, [query]),
            partial(sqlglot.parse_one, query, dialect=DIALECT),
            partial(lineage, None, query, schema, dialect=DIALECT),
        )
        for query in queries
    ]
    ours, parsing, peer = map(sum, zip(*each, strict=True))
    print(f"{len(queries)} queries: analyser {ours:.3f} s, parsing {parsing:.3f} s, lineage() {peer:.3f} s")
    print(f"speed against lineage(): {peer / ours:.2f}× (at least 1.5)")
    print(f"time against parsing alone: {ours / parsing:.2f}× (at most 3)")
    is_met = peer / ours >= 1.5 and ours / parsing <= 3
    for label, make, size in (("columns", wide, 200), ("CTEs", chained, 20)):
        small, large = best_times(partial(analyse, [make(size)]), partial(analyse, [make(10 * size)]))
        print(f"{10 * size:,} {label} against {size}: {large / small:.1f}× (at most 15)")
        is_met &= large / small <= 15
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
