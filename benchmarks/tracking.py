"""What tracking costs: `python benchmarks/tracking.py [--rows N] [--steps N] [--rounds N] [--only NAME…]`.

Each script is run by `python` and by `headwater run` in turn. Times are the CPU time of the whole process, start-up
and sending included, and the least of the rounds counts.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

DATA = """
import numpy as np, pandas as pd
random, rows = np.random.default_rng(1), {rows}
pd.DataFrame({{
    "id": np.arange(rows), "shop": random.integers(0, 5000, rows), "units": random.integers(1, 9, rows),
    "price": random.uniform(1, 90, rows).round(2), "state": random.choice(["paid", "open", "void"], rows),
    "at": pd.Timestamp("2030-01-01") + pd.to_timedelta(random.integers(0, 365 * 86400, rows), unit="s"),
}}).to_csv("sales.csv", index=False)
shops = pd.DataFrame({{"shop": np.arange(5000), "area": [f"area {{n % 40}}" for n in range(5000)]}})
shops.to_csv("shops.csv", index=False)
"""
LARGE = {
    "pandas": """
import numpy as np, pandas as pd
sales = pd.read_csv("sales.csv", parse_dates=["at"])
sales = sales[sales["state"] != "void"].merge(pd.read_csv("shops.csv"), on="shop")
sales["total"] = np.where(sales["state"] == "paid", sales["units"] * sales["price"], 0)
sales = sales.assign(month=lambda d: d["at"].dt.month, area=lambda d: d["area"].str.upper())
sales["share"] = sales["total"] / sales.groupby("shop")["total"].transform("sum")
sales.sort_values("at").to_parquet("enriched.parquet")
sales.groupby(["area", "month"]).agg(total=("total", "sum"), shops=("shop", "nunique")).to_csv("summary.csv")
""",
    "polars": """
import polars as pl
sales = pl.read_csv("sales.csv", try_parse_dates=True).filter(pl.col("state") != "void")
sales = sales.join(pl.read_csv("shops.csv"), on="shop").with_columns(total=pl.col("units") * pl.col("price"))
sales = sales.with_columns(share=pl.col("total") / pl.col("total").sum().over("shop"))
sales.sort("at").write_parquet("enriched.parquet")
sales.group_by("area", pl.col("at").dt.month()).agg(pl.col("total").sum()).write_csv("summary.csv")
""",
}
_PANDAS = 'import pandas as pd\nd = pd.read_csv("sales.csv", nrows=20)\n{loop}\nd.to_csv("o.csv")'
_POLARS = 'import polars as pl\nd = pl.read_csv("sales.csv", n_rows=20)\n{loop}\nd.write_csv("o.csv")'
LOOPS = {
    "pandas-columns": (_PANDAS, 'd["total"] = d["units"] * d["price"] + n'),
    "pandas-filter": (_PANDAS, 'part = d[d["units"] > n % 9]'),
    "pandas-sum": (_PANDAS, 'total = d["price"].sum()'),
    "pandas-cells": (_PANDAS, 'd.at[n % 20, "price"] = d.at[n % 20, "units"] * 1.5'),
    "polars-columns": (_POLARS, 'd = d.with_columns(total=pl.col("units") * pl.col("price") + n)'),
    "polars-series": (_POLARS, 'total = (d["units"] * d["price"]).sum()'),
    "csv-rows": (
        'import csv, pandas as pd\nw = csv.writer(open("o.csv", "w"))\n{loop}',
        "w.writerow((n, n * 2, 'some text'))",
    ),
    "sqlite-inserts": (
        'import pandas as pd, sqlite3\nc = sqlite3.connect("o.db")\nc.execute("CREATE TABLE IF NOT EXISTS t (a, b)")\n'
        "{loop}\nc.execute('DELETE FROM t')\nc.commit()",
        'c.execute("INSERT INTO t VALUES (?, ?)", (n, n * 2))',
    ),
}


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost(folder: Path, *arguments: str) -> Cost:
    environment = os.environ | {"HEADWATER_SPOOL": str(folder / "spool"), "HEADWATER_HUB": str(folder / "hub.db")}
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments} failed.")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def compare(folder: Path, script: str, rounds: int) -> tuple[Cost, Cost]:
    (folder / "job.py").write_text(script)
    pairs = [
        (cost(folder, "job.py"), cost(folder, "-m", "headwater", "run", "--quiet", "job.py")) for _ in range(rounds)
    ]
    plain, tracked = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*pairs, strict=True))
    return plain, tracked


def report(name: str, plain: Cost, tracked: Cost, note: str = "") -> None:
    time = f"{plain.seconds:6.2f} s {tracked.seconds / plain.seconds:5.2f}×"
    print(
        f"{name:16} {time}  {plain.megabytes:6.0f} MB {tracked.megabytes / plain.megabytes:5.2f}×  {note}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[*LARGE, *LOOPS])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cost(folder, "-c", DATA.format(rows=given.rows if LARGE.keys() & given.only else 100))
        for name in filter(LARGE.__contains__, given.only):
            report(name, *compare(folder, LARGE[name], given.rounds))
        cost(folder, "-c", DATA.format(rows=100))
        for name in filter(LOOPS.__contains__, given.only):
            script, step = LOOPS[name]
            plain, tracked = compare(folder, script.format(loop=f"for n in range({given.steps}): {step}"), given.rounds)
            _, shorter = compare(folder, script.format(loop=f"for n in range({given.steps // 10}): {step}"), 1)
            report(name, plain, tracked, f"{tracked.megabytes - shorter.megabytes:+.1f} MB on a tenth of the steps")


if __name__ == "__main__":
    main()
