"""The formulas and the queries, for each way in which the hub gets SQL."""

import json

import httpx
import pytest

import headwater
from headwater import NotFoundError, UsageError
from tests.support.events import dataset, run
from tests.support.servers import command, served
from tests.support.shops import ORDERS, REVENUE

pytestmark = pytest.mark.parametrize("dialect", ["duckdb"])

EU_TOTAL = 42.5


def give(shop, *events):
    (path := shop.folder.parent / "events.jsonl").write_text("\n".join(map(json.dumps, events)))
    assert shop.hub.ingest(path).rejected == 0


def table(shop, name, **facets):
    return dataset(f"shop.main.{name}", f"duckdb://{shop.target}", **facets)


def test_without_a_database_it_gives_the_formula_and_queries_that_run(shop):
    shop.build(orders=ORDERS, revenue=REVENUE)
    found, steps = shop.explain(connect=None)
    assert (found.value, next(iter(steps)), {step.agrees for step in found.steps}) == (None, "revenue", {None})
    assert (steps["revenue"].expression, steps["revenue"].group_by) == ("SUM(orders.amount)", ["customers.region"])
    assert steps["revenue"].joins == ["orders JOIN customers ON customers.id = orders.customer_id"]
    assert (steps["orders"].expression, steps["orders"].filters) == ("price * quantity", ["status = 'paid'"])
    assert (steps["raw_orders"].columns, steps["raw_orders"].job) == (["price", "quantity"], None)
    assert [shop.ids(steps[name]) for name in ("orders", "raw_orders", "customers")] == [[1, 3], [1, 3], [1, 2]]
    assert all(step.exact for step in found.steps)


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE orders (amount double, customer_id int, id int);"
        "INSERT INTO orders (id, customer_id, amount) {select} WHERE {paid}",
        "CREATE TABLE IF NOT EXISTS orders (id int, customer_id int, amount decimal(9, 2)); BEGIN; TRUNCATE orders;"
        "INSERT INTO orders {select} WHERE {paid}; COMMIT",
        "CREATE TABLE IF NOT EXISTS orders (id int, customer_id int, amount double); DELETE FROM orders;"
        "INSERT INTO orders {select} WHERE {paid} AND id < 3; INSERT INTO orders {select} WHERE {paid} AND id >= 3",
        "CREATE TEMP TABLE t AS SELECT * FROM raw_orders; DELETE FROM t WHERE NOT {paid};"
        "UPDATE t SET price = price * quantity; CREATE TABLE orders AS SELECT id, customer_id, price AS amount FROM t;"
        "DROP TABLE t",
        "CREATE TABLE fresh AS {select} WHERE {paid}; DROP TABLE IF EXISTS orders; ALTER TABLE fresh RENAME TO orders",
        "CREATE VIEW orders (id, customer_id, amount) AS {select} AS r WHERE {paid}",
        'CREATE TABLE orders AS WITH Raw_Orders AS (SELECT * FROM main.raw_orders WHERE {paid}) {select} AS "order"',
    ],
)
def test_each_way_to_fill_a_table_is_followed(shop, script):
    select = "SELECT id, customer_id, price * quantity AS amount FROM raw_orders"
    shop.build(orders=script.format(select=select, paid="status = 'paid'"), revenue=REVENUE)
    found, steps = shop.explain()
    assert (found.value, steps["orders"].agrees, steps["revenue"].agrees) == (EU_TOTAL, True, True)
    assert (shop.ids(steps["raw_orders"]), steps["raw_orders"].exact) == ([1, 3], True)


@pytest.mark.parametrize(
    "load",
    [
        "INSERT INTO orders {day}",
        "DELETE FROM orders WHERE id > 2; INSERT INTO orders {day}",
        "INSERT INTO orders {day} AND id NOT IN (SELECT id FROM orders)",
        "MERGE INTO orders USING ({day}) AS s ON s.id = orders.id WHEN MATCHED THEN UPDATE SET amount = s.amount"
        " WHEN NOT MATCHED THEN INSERT (id, customer_id, amount) VALUES (s.id, s.customer_id, s.amount)",
    ],
)
def test_an_incremental_load_is_not_judged_and_lists_the_rows_of_earlier_loads(shop, load):
    shop.run(f"{ORDERS}; {REVENUE}")
    day = f"{ORDERS.partition(' AS ')[2]} AND day = '2026-03-02'"
    shop.declare(orders=load.format(day=day), revenue=REVENUE)
    _, steps = shop.explain()
    assert (steps["orders"].agrees, steps["orders"].expression) == (None, "price * quantity")
    assert "incrementally" in steps["orders"].reason
    assert (shop.ids(steps["raw_orders"]), steps["raw_orders"].exact) == ([1, 3], False)


def test_scanned_views_and_the_sql_of_events_and_a_job_without_any(shop):
    shop.run(f"{ORDERS}; {REVENUE.replace('TABLE', 'VIEW')}; CREATE TABLE landing AS FROM raw_orders")
    shop.hub.scan(shop.target)
    raw = table(shop, "raw_orders")
    give(shop, *run("clean", 1, [raw], [table(shop, "orders")], sql={"query": ORDERS}))
    give(shop, *run("script.py", 1, [table(shop, "landing")], [raw]))
    found, steps = shop.explain()
    assert (found.value, steps["orders"].job) == (EU_TOTAL, "etl/clean")
    assert [steps[name].agrees for name in ("revenue", "orders", "raw_orders")] == [True, True, None]
    assert ("no SQL" in steps["raw_orders"].reason, steps["landing"].rows, steps["landing"].exact) == (True, 5, False)


@pytest.mark.parametrize("scripted", ["customers", "raw_orders", "customers raw_orders"])
def test_a_join_narrows_a_table_that_a_job_without_sql_makes(shop, scripted):
    shop.run(f"{ORDERS}; {REVENUE.replace('TABLE', 'VIEW')} HAVING count(*) > 0; CREATE TABLE landing AS FROM orders")
    shop.hub.scan(shop.target)
    give(shop, *run("clean", 1, [table(shop, "raw_orders")], [table(shop, "orders")], sql={"query": ORDERS}))
    for name in scripted.split():
        give(shop, *run(f"{name}.py", 1, [table(shop, "landing")], [table(shop, name)]))
    _, steps = shop.explain()
    assert [shop.ids(steps[name]) for name in ("orders", "raw_orders", "customers")] == [[1, 3], [1, 3], [1, 2]]
    assert [name for name, step in steps.items() if not step.exact] == ["landing"]


def test_an_events_sql_is_in_its_tables_dialect_and_reserved_names_are_quoted(shop):
    shop.run('ALTER TABLE raw_orders RENAME day TO "at"')
    shop.run(script := f'{ORDERS} AND dayofweek("at") = 0 AND id // 2 = 0')
    give(shop, *run("clean", 1, [table(shop, "raw_orders")], [table(shop, "orders")], sql={"query": script}))
    assert shop.ids(shop.explain("orders", "amount", None, connect=None)[1]["raw_orders"]) == [1]


@pytest.mark.parametrize(("materialized", "agrees"), [("table", False), ("incremental", None)])
def test_a_bare_select_is_judged_unless_dbt_loads_it_in_parts(shop, materialized, agrees):
    shop.run(f"{ORDERS}; UPDATE orders SET amount = 1")
    output = table(shop, "orders", dbt_model={"config": {"materialized": materialized}})
    give(shop, *run("model", 1, [table(shop, "raw_orders")], [output], sql={"query": ORDERS.partition(" AS ")[2]}))
    assert shop.explain("orders", "amount", "id = 1")[1]["orders"].agrees is agrees


@pytest.mark.parametrize(
    ("load", "state", "change", "agrees"),
    [
        ("", None, "", True),
        ("", None, "DELETE FROM raw_orders WHERE id = 1", None),
        ("", "OVERWRITE", "DELETE FROM raw_orders WHERE id = 1", False),
        ("", None, "UPDATE orders SET amount = 1", False),
        ("AND day = '2026-03-02'", None, "", None),
    ],
)
def test_a_runs_bare_select_may_have_appended_unless_it_says_otherwise(shop, load, state, change, agrees):
    shop.run(f"{ORDERS}; {change or 'SELECT 1'}")
    output = table(shop, "orders", **({"lifecycleStateChange": {"lifecycleStateChange": state}} if state else {}))
    select = f"{ORDERS.partition(' AS ')[2]} {load}"
    give(shop, *run("load", 1, [table(shop, "raw_orders")], [output], sql={"query": select}))
    _, steps = shop.explain("orders", "amount", "id = 1")
    assert (steps["orders"].agrees, shop.ids(steps["raw_orders"])) == (agrees, [] if "DELETE" in change else [1])


@pytest.mark.parametrize("where", [None, "x = 1"])
@pytest.mark.parametrize("ranked", ["sum(a.v + b.v) AS v {} GROUP BY x, y", "a.v + b.v AS v {}"])
def test_the_top_rows_of_a_many_to_many_join_keep_their_places(shop, ranked, where):
    query = f"SELECT x, y, {ranked.format('FROM a JOIN b USING (k)')} ORDER BY v, x, y LIMIT 3"
    shop.run("""CREATE TABLE a AS FROM (VALUES (1, 1, 1), (1, 2, 90), (2, 3, 2), (3, 4, 3), (1, 5, 1)) t (x, k, v);
        CREATE TABLE b AS FROM (VALUES (1, 5, 1), (2, 3, 1), (2, 1, 9), (2, 2, 9), (3, 4, 1)) t (y, k, v);
        INSERT INTO a VALUES (2, 1, -6)""")
    shop.build(top=f"CREATE TABLE top AS {query}")
    _, steps = shop.explain("top", "v", where)
    asked = f"SELECT * FROM ({query}) WHERE {where or 'true'}"
    listed = ", ".join(f"{name} AS ({steps[name].query})" for name in "ab")
    assert shop.run(f"WITH {listed} {asked}") == shop.run(asked)


@pytest.mark.parametrize("condition", ["email <> 'bo@example.com'", "email <> '?'", "email <> $1", "email <> '${who}'"])
def test_a_masked_value_gives_more_rows_and_no_verdict(shop, condition):
    script = REVENUE.replace("GROUP", "WHERE {} GROUP")
    shop.run(f"""{ORDERS}; {script.format("email <> 'bo@example.com'")}""")
    shop.declare(orders=ORDERS, revenue=script.format(condition))
    found, steps = shop.explain()
    assert (found.value, steps["revenue"].agrees, "masked" in steps["revenue"].reason) == (20.5, None, True)
    assert (shop.ids(steps["raw_orders"]), steps["raw_orders"].exact, steps["orders"].agrees) == ([1, 3], False, True)


@pytest.mark.parametrize(
    ("formula", "rows"), [("SUM([amount])", [1]), ("SUM([amount]) / TOTAL(SUM([amount]))", [1, 3, 4, 5])]
)
def test_it_starts_at_a_charts_measure(shop, formula, rows):
    def made(column, subtype, description=None):
        how = {"type": "DIRECT", "subtype": subtype, "description": description}
        return {"inputFields": [orders | {"field": column, "transformations": [how]}]}

    shop.run(ORDERS)
    orders = table(shop, "orders")
    fields = {"Customer": made("customer_id", "IDENTITY"), "Net sales": made("amount", "AGGREGATION", formula)}
    chart = dataset("sales", "tableau://bi", datasetType={"datasetType": "REPORT"}, columnLineage={"fields": fields})
    give(
        shop,
        *run("clean", 1, [table(shop, "raw_orders")], [orders], sql={"query": ORDERS}),
        *run("bi", 2, [orders], [chart]),
    )
    found, steps = shop.explain("sales", "Net sales", "Customer = 1")
    assert (found.steps[0].expression, found.steps[0].agrees, steps["orders"].agrees) == (formula, None, True)
    assert (shop.ids(steps["raw_orders"]), steps["raw_orders"].exact) == (rows, False)


def test_queries_grow_only_with_the_number_of_steps(shop):
    step = "CREATE TABLE t{} AS SELECT a.id + a.id AS id, a.v + b.v AS v FROM t{} a JOIN t{} b ON a.id = b.id * 2"
    scripts = {f"t{n}": step.format(n, n - 1, n - 1) for n in range(1, 17)}
    shop.declare(t0="CREATE TABLE t0 (id int, v int)", **scripts)
    _, steps = shop.explain("t16", "v", "id = 1", connect=None)
    assert len(steps["t0"].query) < 3 * len(steps["t8"].query) < 150_000


def test_the_condition_may_have_a_subquery_and_match_any_number_of_rows(shop):
    shop.build(orders=ORDERS, revenue=REVENUE)
    conditions = ["total = (SELECT max(total) FROM revenue)", "region IS NULL", "region = 'Mars'", "total < 10"]
    values = [shop.explain(where=each)[0].value for each in conditions]
    assert (values[:3], sorted(values[3])) == ([EU_TOTAL, 3, None], [3, 7])


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"column": "totl"}, NotFoundError, "totl"),
        ({"column": None}, UsageError, "--column"),
        ({"where": "regio = 'EU'"}, NotFoundError, "regio"),
        ({"where": "region = 'EU"}, UsageError, "not one condition"),
        ({"where": "true; DROP TABLE orders"}, UsageError, "not one condition"),
        ({"where": "true ORDER BY 1"}, UsageError, "not one condition"),
        ({"where": "region = getenv('HOME')"}, UsageError, "pure"),
        ({"where": "total = 'lots'"}, UsageError, "could not run"),
        ({"connect": "nowhere.duckdb"}, UsageError, "no DuckDB or SQLite"),
        ({"connect": "snowflake://ana@account/shop"}, UsageError, "read-only"),
        ({"timeout": 0}, UsageError, "--timeout"),
    ],
)
def test_bad_input_is_refused(shop, options, error, words):
    shop.build(orders=ORDERS, revenue=REVENUE)
    with pytest.raises(error, match=words):
        shop.explain(**options)


def test_the_command_and_the_route_with_a_remote_hub(shop, tmp_path):
    shop.run(f"{ORDERS}; UPDATE orders SET amount = 100 WHERE id = 3; {REVENUE}")
    asked = {"asset": "revenue", "column": "total", "where": "region = 'EU'"}
    with served(str(tmp_path / "remote.db")) as url, headwater.connect(url) as shop.hub:
        shop.declare(orders=ORDERS, revenue=REVENUE, sources="CREATE TABLE customers (id int, region text)")
        line = ["revenue", "--column", "total", "--where", asked["where"], "--connect", shop.target, "--json"]
        done = command("--hub", url, "explain", *line)
        reply = httpx.get(f"{url}/api/v1/explain", params=asked).json()
        assert httpx.post(f"{url}/api/v1/explain", json=asked | {"connect": shop.target}).status_code == 400
    found = json.loads(done.stdout)
    assert (done.returncode, found["value"], reply["value"]) == (1, 120.5, None)
    assert [step["fqn"] for step in found["steps"] if step["agrees"] is False] == ["custom:orders"]
    assert all({"fqn", "job", "expression", "query", "rows", "agrees"} <= step.keys() for step in found["steps"])
    assert [step["fqn"] for step in reply["steps"]] == [step["fqn"] for step in found["steps"]]


@pytest.mark.parametrize("condition", ["AND id < ${last}", "{% if recent %} AND id > 1 {% endif %}"])
def test_a_template_with_no_values_is_not_judged(shop, condition):
    shop.run(ORDERS)
    shop.declare(orders=f"{ORDERS} {condition}")
    _, steps = shop.explain("orders", "amount", "id = 1")
    assert (steps["orders"].agrees, 1 in shop.ids(steps["raw_orders"])) == (None, True)
