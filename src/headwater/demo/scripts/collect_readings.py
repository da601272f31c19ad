"""Invents two days of readings from three cold stores, some of them faulty."""

import random
import sqlite3
import sys
from contextlib import closing

chance = random.Random(5)
readings = [
    (
        f" {store}" if chance.random() < 0.1 else store,
        f"2026-03-{day:02} {minute // 60:02}:{minute % 60:02}:00",
        round(chance.gauss(38, 1.5), 1),
        None if chance.random() < 0.03 else round(chance.uniform(55, 70)),
        "fault" if chance.random() < 0.02 else "ok",
    )
    for store in ("dock", "annex", "cellar")
    for day in (1, 2)
    for minute in range(0, 24 * 60, 10)
]
with closing(sqlite3.connect(sys.argv[1])) as database, database:
    database.execute("DROP TABLE IF EXISTS sensors_raw")
    database.execute("CREATE TABLE sensors_raw (sensor TEXT, read_at TEXT, temp_f REAL, humidity REAL, status TEXT)")
    database.executemany("INSERT INTO sensors_raw VALUES (?, ?, ?, ?, ?)", readings)
