"""Profiling a large DuckDB table, beside DuckDB's own SUMMARIZE of it.

python benchmarks/profiling.py [--rows 10000000]

Each is measured in a process of its own, once its imports are done. The table is then read from Parquet at a tenth
of its size and at its full size, since DuckDB's cache of its own files would hide what the profile holds.
Exits 1 unless the profile takes at most 1.2 times the CPU time, and its peak memory grows by under a half. Linux only.
"""

import argparse
import json
import subprocess
import sys
import tempfile

import duckdb

ORDERS = """
SELECT i AS id, (hash(i) % 500000)::int AS customer_id, DATE '2025-01-01' + (i * 365 // {rows})::int AS day,
    CASE WHEN i % 50 > 0 THEN hash(i + 1) % 20000 / 100 END AS amount, (1 + hash(i + 2) % 5)::int AS quantity,
    ['placed', 'paid', 'shipped', 'returned'][1 + (hash(i + 3) % 4)::int] AS status,
    'Product number ' || hash(i + 4) % 5000 AS product, 'ref-' || hash(i + 5) AS reference
FROM range({rows}) r (i)
"""
TIMED = """
import json, re, time, duckdb, headwater, headwater.sources.scan.profiles.profile
hub = headwater.connect({folder!r} + "/hub.db")
began = time.process_time()
{call}
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print()  # after any progress bar
print(json.dumps([time.process_time() - began, peak]))
"""


def timed(title: str, folder: str, call: str) -> list[float]:
    output = subprocess.run(
        [sys.executable, "-c", TIMED.format(folder=folder, call=call)], capture_output=True, check=True
    )
    cpu, peak = json.loads(output.stdout.splitlines()[-1])
    print(f"{title:<40}{cpu:>7.1f} s{peak:>7.0f} MB")
    return [cpu, peak]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(path := f"{folder}/shop.duckdb") as connection:
            connection.execute(f"CREATE TABLE orders AS {ORDERS.format(rows=rows)}")
            connection.execute(f"COPY orders TO '{folder}/all.parquet'")
            connection.execute(f"COPY (FROM orders LIMIT {rows // 10}) TO '{folder}/tenth.parquet'")
        summarize = f"duckdb.connect({path!r}, read_only=True).execute('SUMMARIZE orders').fetchall()"
        baseline = timed(f"SUMMARIZE, {rows:,} rows", folder, summarize)
        own, small, large = (
            timed(title, folder, f"assert hub.profile({target!r}).accepted == 1")
            for title, target in {
                f"profile, {rows:,} rows": path,
                f"profile, {rows // 10:,} rows of Parquet": f"{folder}/tenth.parquet",
                f"profile, {rows:,} rows of Parquet": f"{folder}/all.parquet",
            }.items()
        )
    print(f"{own[0] / baseline[0]:.2f} times SUMMARIZE. Tenfold rows take {large[1] / small[1]:.2f} times the memory.")
    return 0 if own[0] <= 1.2 * baseline[0] and large[1] < 1.5 * small[1] else 1


if __name__ == "__main__":
    sys.exit(main())
