"""Builds shop.db from the files in sql/, with one order changed by hand along the way."""

import sqlite3
from contextlib import closing
from pathlib import Path

ROWS = """
INSERT INTO customers VALUES (1, 'north'), (2, 'south');
INSERT INTO raw_orders VALUES (1, 1, 'paid', 40, 2), (2, 2, 'paid', 120, 1), (3, 1, 'paid', 25, 4);
"""
BY_HAND = "UPDATE orders SET amount = 1000 WHERE id = 3;"

sources, orders, revenue = (Path("sql", f"{name}.sql").read_text() for name in ("sources", "orders", "revenue"))
with closing(sqlite3.connect("shop.db")) as database:
    database.executescript(sources + ROWS + orders + BY_HAND + revenue)
