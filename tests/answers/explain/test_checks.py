"""What `--connect` finds, what it must not blame, and what it refuses to run."""

import pytest

from headwater.answers.explain.connections import QueryFailedError, connected
from tests.support.shops import ORDERS, REVENUE, SOURCES


def verdicts(shop, **options):
    return {name: step.agrees for name, step in shop.explain(**options)[1].items() if step.inputs}


@pytest.mark.parametrize(
    ("change", "difference"),
    [
        ("UPDATE orders SET amount = 23 WHERE id = 3", [("expected", 1, 3, 2, 22), ("stored", 1, 3, 2, 23)]),
        ("DELETE FROM orders WHERE id = 3", [("expected", 1, 3, 2, 22)]),
        ("INSERT INTO orders SELECT * FROM orders WHERE id = 3", [("stored", 1, 3, 2, 22)]),
        ("INSERT INTO raw_orders VALUES (6, 2, 'paid', 1, 1, NULL)", [("expected", 1, 6, 2, 1)]),
        ("UPDATE orders SET amount = 0 WHERE id = 4", None),
    ],
)
def test_only_the_table_whose_rows_behind_the_number_differ_is_named(shop, change, difference):
    shop.run(f"{ORDERS}; {change}; {REVENUE}")
    shop.declare(orders=ORDERS, revenue=REVENUE)
    _, steps = shop.explain()
    assert (steps["revenue"].agrees, steps["orders"].agrees) == (True, not difference)
    assert (steps["orders"].difference and sorted(shop.run(steps["orders"].difference))) == difference
    assert (steps["customers"].agrees, steps["customers"].rows, "source" in steps["customers"].reason) == (
        None,
        2 - ("DELETE" in change),
        True,
    )


def test_a_total_that_was_typed_in_is_followed_by_its_key(shop):
    shop.build(orders=ORDERS, revenue=REVENUE)
    shop.run("UPDATE revenue SET total = 999 WHERE region = 'EU'")
    _, steps = shop.explain(where="total = 999")
    assert (steps["revenue"].agrees, shop.ids(steps["raw_orders"])) == (False, [1, 3])


def test_float_sums_and_a_columns_rounding_are_no_disagreement(shop):
    typed = "CREATE TABLE orders (id int, customer_id int, amount numeric(9, 1)); INSERT INTO orders"
    shop.build(orders=ORDERS.replace("CREATE TABLE orders AS", typed).replace("* quantity", "/ 3"))
    shop.build(revenue=REVENUE.replace("sum(amount)", "sum(CAST(amount AS double precision) / 7)"))
    shop.run("UPDATE revenue SET total = total * (1 + 1e-13)")
    assert verdicts(shop) == {"revenue": True, "orders": True}
    shop.run("UPDATE revenue SET total = total + 0.0001")
    assert verdicts(shop) == {"revenue": False, "orders": True}


@pytest.mark.parametrize(("change", "agrees"), [("0.01", None), ("0.03", False)])
def test_the_last_digit_of_a_rounded_float_sum_may_fall_either_way(shop, change, agrees):
    shop.build(orders=ORDERS, revenue=REVENUE.replace("sum(amount)", "round(CAST(sum(amount) AS numeric(20, 6)), 2)"))
    shop.run(f"UPDATE revenue SET total = total + {change}")
    assert verdicts(shop)["revenue"] is agrees


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, quantity FROM raw_orders ORDER BY quantity LIMIT 1",
        "SELECT id, quantity FROM (SELECT *, row_number() OVER (ORDER BY quantity) AS n FROM raw_orders) r WHERE n = 1",
    ],
)
def test_a_tie_is_no_disagreement_but_a_change_without_one_is(shop, query):
    shop.build(least=f"CREATE TABLE least AS {query}")
    asked = {"asset": "least", "column": "quantity", "where": None}
    shop.run("UPDATE least SET id = 6 - id")
    assert verdicts(shop, **asked) == {"least": None}
    shop.run("UPDATE raw_orders SET quantity = 8 WHERE id = 2; UPDATE least SET id = 2")
    assert verdicts(shop, **asked) == {"least": False}


def test_the_time_of_the_run_is_not_compared_and_the_other_columns_are(shop):
    shop.build(orders=ORDERS.replace(" FROM", ", CURRENT_TIMESTAMP AS loaded_at FROM"), revenue=REVENUE)
    step = shop.explain()[1]["orders"]
    assert (step.agrees, "now()" in step.reason, step.rows) == (None, True, 2)
    shop.run("UPDATE orders SET amount = 1")
    assert verdicts(shop)["orders"] is False


@pytest.mark.parametrize("dialect", ["postgres"])
@pytest.mark.parametrize(
    "call",
    ["nextval('seen')", "public.abs(id)", "(id).noted", "raw_orders.noted", "length(pg_read_file('PG_VERSION'))"],
)
def test_stored_sql_can_call_nothing_of_the_databases_own(shop, call):
    body = "RETURNS bigint LANGUAGE sql RETURN nextval('seen')"
    shop.run(f"{ORDERS}; CREATE SEQUENCE seen; CREATE FUNCTION abs(int) {body}; CREATE FUNCTION noted(int) {body}")
    shop.declare(orders=f"{ORDERS} AND {call} > 0")
    _, steps = shop.explain("orders", "amount", "id = 1")
    assert (steps["orders"].agrees, steps["orders"].rows, steps["raw_orders"].exact) == (None, 1, False)
    assert "could not run" not in steps["orders"].reason


@pytest.mark.parametrize("dialect", ["postgres"])
def test_a_name_that_postgresql_would_call_as_a_function_is_never_sent(shop):
    listed = "unnest(ARRAY[2]) AS t"
    shop.run(ORDERS)
    for source in (listed, f"{listed} (n)", "(VALUES (2)) AS t (n)"):
        shop.declare(orders=ORDERS.replace(" WHERE", f", {source} WHERE t.pg_typeof IS NOT NULL AND"))
        step = shop.explain("orders", "amount", "id = 1")[1]["orders"]
        assert (step.agrees, "pg_typeof" in step.reason) == (None, True)
    with connected(shop.target, 5) as reader:
        for sql in (
            f"SELECT t.pg_typeof FROM {listed}",
            "SELECT (SELECT o.to_json) FROM public.orders AS o",
            "SELECT public.orders.to_json FROM public.orders",
            "WITH o AS (SELECT 1 AS id) SELECT 1 FROM o WHERE o.to_json IS NULL",
            "SELECT (SELECT o.amount FROM public.customers AS o) FROM public.orders AS o",
            "SELECT rolname FROM pg_roles",
        ):
            with pytest.raises(QueryFailedError, match="not run"):
                reader.select(sql)


@pytest.mark.parametrize("dialect", ["duckdb"])
def test_a_view_of_a_file_is_not_read(shop, tmp_path):
    (tmp_path / "own.csv").write_text("id\n1\n")
    shop.run(f"CREATE VIEW outside AS FROM '{tmp_path}/own.csv'")
    shop.build(copied="CREATE TABLE copied AS SELECT id FROM outside")
    _, steps = shop.explain("copied", "id", None)
    assert (steps["outside"].rows, steps["copied"].agrees, "disabled" in steps["outside"].reason) == (None, None, True)


def test_the_connection_itself_refuses_writes_and_stops_a_slow_query(shop):
    tables = ", ".join(f"raw_orders t{n}" for n in range(18))
    with connected(shop.target, 0.5) as reader:
        for sql in ("DELETE FROM customers", "SELECT 1; SELECT 2", "SELECT 1 INTO copied", "SELECT unlisted(1)"):
            with pytest.raises(QueryFailedError, match=r"not run|pure"):
                reader.select(sql)
        schema = {"postgres": "public.", "duckdb": "main.", "sqlite": ""}[shop.dialect]
        with pytest.raises(QueryFailedError, match=r"read.?only"):
            reader._run(f"DELETE FROM {schema}customers")
        with pytest.raises(QueryFailedError, match="took over"):
            reader.select(f"SELECT sum(t0.id * t9.id + t17.id) FROM {tables.replace('raw', schema + 'raw')}")
        assert reader.select(f"SELECT count(*) FROM {schema}customers")[0][0] == 4


def test_mariadb(local_hub, mariadb, tmp_path):
    cursor, url = mariadb
    for statement in [*SOURCES.split(";"), ORDERS, "DELETE FROM orders WHERE id = 3", REVENUE, "COMMIT"]:
        cursor.execute(statement)
    (tmp_path / "shop.sql").write_text(f"{ORDERS}; {REVENUE}")
    local_hub.ingest(tmp_path / "shop.sql", dialect="mysql")
    found = local_hub.explain("revenue", column="total", where="region = 'EU'", connect=url)
    assert (found.value, [step.fqn for step in found.disagreeing], found.steps[0].agrees) == (
        20.5,
        ["custom:orders"],
        True,
    )
    with connected(url, 5) as reader, pytest.raises(QueryFailedError, match="READ ONLY"):
        reader._run("DELETE FROM customers")


def test_views_as_the_database_itself_spells_them(shop):
    shop.run(
        """CREATE VIEW "Paid Orders" AS SELECT id, customer_id AS "User", price * quantity AS "Amount"
          FROM raw_orders WHERE status IN ('paid', 'sent') AND status NOT LIKE 'x%' AND day >= '2026-01-01';
        CREATE VIEW revenue AS SELECT c.region, sum("Amount") AS total, count(*) FILTER (WHERE o.id > 1)
          FROM "Paid Orders" o JOIN customers c ON c.id = "User" LEFT JOIN customers d ON d.id = c.id + 9 GROUP BY 1"""
    )
    shop.hub.scan(shop.target)
    found, steps = shop.explain()
    assert (found.value, [step.agrees for step in found.steps if step.job]) == (42.5, [True, True])
    assert shop.ids(steps["raw_orders"]) == shop.ids(shop.explain(connect=None)[1]["raw_orders"]) == [1, 3]


@pytest.mark.parametrize(
    ("dialect", "value"),
    [
        ("duckdb", "position('a' IN status) + (day - INTERVAL 2 MONTH < day)::int"),
        ("sqlite", "CAST(quantity AS numeric) / 3 + CAST(day AS date) + julianday(date(day, 'weekday 0'))"),
        ("postgres", "date_part('month', day) + quantity / 3"),
    ],
)
def test_sql_that_the_parser_would_write_back_differently(shop, value):
    shop.run(f"CREATE VIEW odd AS SELECT id, {value} AS value FROM raw_orders")
    shop.hub.scan(shop.target)
    assert verdicts(shop, asset="odd", column="value", where="id = 1") == {"odd": True}


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("postgres", "SELECT DISTINCT ON (customer_id) customer_id, price FROM raw_orders ORDER BY customer_id, id"),
        ("postgres", "SELECT customer_id, sum(price) AS price FROM raw_orders GROUP BY ROLLUP (customer_id)"),
        (
            "postgres",
            "SELECT customer_id, max(p) AS price FROM raw_orders, unnest(ARRAY[price, 0]) AS u (p) GROUP BY 1",
        ),
        ("duckdb", "FROM raw_orders QUALIFY row_number() OVER (PARTITION BY customer_id ORDER BY id DESC) = 1"),
        ("duckdb", "SELECT customer_id, price * 2 AS twice, sum(twice) AS price FROM raw_orders GROUP BY ALL"),
        (
            "duckdb",
            "SELECT * FROM raw_orders JOIN (VALUES (1, 'a'), (2, 'b')) AS v (customer_id, label) USING (customer_id)",
        ),
        (
            "sqlite",
            "SELECT customer_id, round(avg(price), 1) price FROM raw_orders GROUP BY 1 ORDER BY price DESC LIMIT 2",
        ),
    ],
)
def test_each_databases_own_forms(shop, query):
    shop.build(prices=f"CREATE TABLE prices AS {query}")
    _, steps = shop.explain("prices", "price", "customer_id = 1")
    assert (steps["prices"].agrees, steps["prices"].reason, shop.ids(steps["raw_orders"])) == (True, None, [1, 2])
    shop.run("UPDATE prices SET price = price + 1")
    assert verdicts(shop, asset="prices", column="price", where="customer_id = 1") == {"prices": False}
