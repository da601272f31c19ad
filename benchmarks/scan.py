"""Scanning a large Parquet file, beside loading it with pandas.

python benchmarks/scan.py [--megabytes 1000]

Each is measured in a process of its own: the call alone, once its imports are done, and the whole process.
Exits 1 unless the call is 50 times as fast as pandas' and the process stays under 200 MB. Linux only.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS_IN_A_GROUP = 500_000
TIMED = """
import json, re, time
{imports}
began = time.process_time(), time.perf_counter()
{call}
cpu, wall = time.process_time() - began[0], time.perf_counter() - began[1]
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print(json.dumps(dict(cpu=cpu, wall=wall, process_cpu=time.process_time(), peak=peak)))
"""


def write_orders(path: Path, megabytes: int) -> int:
    """Numbers, times, categories and ids, compressed as pyarrow does by default. Returns the number of rows."""
    import pyarrow
    import pyarrow.compute
    import pyarrow.parquet

    def numbers(below: int, seed: int) -> pyarrow.Array:
        drawn = pyarrow.compute.random(ROWS_IN_A_GROUP, initializer=seed)
        return pyarrow.compute.multiply(drawn, below).cast("int64", safe=False)

    statuses = pyarrow.array(["placed", "paid", "packed", "shipped", "delivered", "returned"])
    products = pyarrow.array([f"Product number {number}" for number in range(5_000)])
    group = pyarrow.table(
        {
            "order_id": numbers(10**12, 1).cast("string"),
            "customer_id": numbers(10**6, 2),
            "placed_at": numbers(10**9, 3).cast(pyarrow.timestamp("s")),
            "status": statuses.take(numbers(len(statuses), 4)),
            "product": products.take(numbers(len(products), 5)),
            "quantity": numbers(10, 6),
            "price": pyarrow.compute.divide(numbers(10**4, 7), 100.0),
        }
    )
    rows = 0
    with pyarrow.parquet.ParquetWriter(path, group.schema) as writer:
        while path.stat().st_size < megabytes * 10**6:
            writer.write_table(group)
            rows += ROWS_IN_A_GROUP
    return rows


def measured(imports: str, call: str) -> dict[str, float]:
    began = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", TIMED.format(imports=imports, call=call)], capture_output=True, check=True
    )
    return {**json.loads(done.stdout.splitlines()[-1]), "process_wall": time.perf_counter() - began}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1_000)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "orders.parquet")
        rows = write_orders(path, parser.parse_args().megabytes)
        print(f"{path.stat().st_size / 1e6:,.0f} MB, {rows:,} rows")
        loaded = measured("import pandas, pyarrow.dataset", f"assert len(pandas.read_parquet('{path}')) == {rows}")
        scanned = measured(
            "import headwater.hub.embedded, headwater.hub.hub, headwater.ingest.pipeline\n"
            "import headwater.sources.scan.targets, headwater.sources.scan.files.parquet",
            f"assert headwater.connect('{folder}/a.db').scan('{path}').accepted == 1",
        )
        command = measured(
            "from headwater.cli import app",
            f"assert app(['--hub', '{folder}/b.db', 'scan', '{path}'], standalone_mode=False) == 0",
        )
    print(f"{'':16}{'CPU s':>8}{'wall s':>8}{'peak MB':>9}{'faster, CPU':>13}{'faster, wall':>14}")
    for label, found, of in [
        ("read_parquet", loaded, ""),
        ("hub.scan", scanned, ""),
        ("python + pandas", loaded, "process_"),
        ("headwater scan", command, "process_"),
    ]:
        cpu, wall = found[f"{of}cpu"], found[f"{of}wall"]
        ratios = f"{loaded[f'{of}cpu'] / cpu:12.0f}×{loaded[f'{of}wall'] / wall:13.0f}×"
        print(f"{label:16}{cpu:8.2f}{wall:8.2f}{found['peak']:9,.0f}{ratios}")
    sys.exit(loaded["cpu"] / scanned["cpu"] < 50 or command["peak"] >= 200)


if __name__ == "__main__":
    main()
