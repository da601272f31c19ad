"""A small shop in a real database, whose pipeline is both run and given to a hub."""

from contextlib import closing

from benchmarks.explain import opened

SOURCES = """
CREATE TABLE raw_orders (id int, customer_id int, status text, price double precision, quantity int, day date);
INSERT INTO raw_orders VALUES
  (1, 1, 'paid', 10.25, 2, '2026-03-01'), (2, 1, 'open', 99, 1, '2026-03-01'), (3, 2, 'paid', 5.5, 4, '2026-03-02'),
  (4, 3, 'paid', 7, 1, '2026-03-02'), (5, 4, 'paid', 1, 3, '2026-03-02');
CREATE TABLE customers (id int, region text, email text);
INSERT INTO customers VALUES (1, 'EU', 'ann@example.com'), (2, 'EU', 'bo@example.com'), (3, 'US', NULL), (4, NULL, NULL)
"""
ORDERS = (
    "CREATE TABLE orders AS SELECT id, customer_id, price * quantity AS amount FROM raw_orders WHERE status = 'paid'"
)
REVENUE = """CREATE TABLE revenue AS
SELECT region, sum(amount) AS total FROM orders JOIN customers ON customers.id = customer_id GROUP BY region"""


class Shop:
    def __init__(self, hub, folder, target, dialect):
        self.hub, self.folder, self.target, self.dialect = hub, folder, target, dialect
        folder.mkdir()
        self.run(SOURCES)

    def run(self, script):
        """Gives the last statement's rows."""
        with closing(opened(self.target)) as connection:
            for statement in script.split(";"):
                cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def declare(self, **scripts):
        for name, script in scripts.items():
            (self.folder / f"{name}.sql").write_text(script)
        self.hub.ingest(self.folder, dialect=self.dialect)

    def build(self, **scripts):
        self.run(";".join(scripts.values()))
        self.declare(**scripts)

    def explain(self, asset="revenue", column="total", where="region = 'EU'", **options):
        """The explanation, and its steps by their tables' names."""
        found = self.hub.explain(asset, column=column, where=where, **({"connect": self.target} | options))
        return found, {step.fqn.rpartition(":")[2].rpartition(".")[2]: step for step in found.steps}

    def ids(self, step):
        return sorted(row[0] for row in self.run(step.query))
