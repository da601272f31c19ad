"""Cleans the cold stores' readings and averages them by the hour. It knows nothing of Headwater."""

import sqlite3
import sys
from contextlib import closing

import pandas as pd

with closing(sqlite3.connect(sys.argv[1])) as database:
    raw = pd.read_sql("SELECT * FROM sensors_raw", database)
    clean = raw[raw["status"] == "ok"].assign(
        sensor=lambda d: d["sensor"].str.strip(),
        temp_c=lambda d: (d["temp_f"] - 32) / 1.8,
        humidity=lambda d: d["humidity"].fillna(d["humidity"].median()),
    )
    clean.drop(columns=["temp_f", "status"]).to_sql("sensors_clean", database, if_exists="replace", index=False)

    readings = pd.read_sql("SELECT * FROM sensors_clean", database, parse_dates=["read_at"])
    hourly = readings.groupby(["sensor", readings["read_at"].dt.floor("h").rename("hour")]).agg(
        mean_temp_c=("temp_c", "mean"), max_humidity=("humidity", "max"), readings=("temp_c", "size")
    )
    hourly.to_sql("hourly_sensors_agg", database, if_exists="replace")
