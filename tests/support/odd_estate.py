"""A small estate that has one of everything: a failure, a delay, a drop, a cycle, a fan-out, and a past."""

from datetime import UTC, datetime, timedelta

from tests.support.events import column_lineage, dataset, lifecycle, run, schema, send

NOW = datetime.now(UTC).replace(microsecond=0)
FAN = 30
SQL = "INSERT INTO orders SELECT id, amount * rate AS total FROM landing JOIN rates USING (currency)"


def ago(days):
    return NOW - timedelta(days=days, hours=1)


def table(name):
    return f"bigquery:shop.dw.{name}"


def daily(job, first, last, inputs, outputs, **options):
    return [each for days in range(first, last - 1, -1) for each in run(job, ago(days), inputs, outputs, **options)]


def orders(*columns):
    lineage = column_lineage(["rates.currency"], id="landing.id", total="landing.amount rates.rate")
    written = dataset("orders", schema=schema(*columns), columnLineage=lineage)
    return [written | {"outputFacets": {"outputStatistics": {"rowCount": 1200}}}]


def fill(hub):
    """Until three days ago `orders` was made from `legacy`, and had no `total`."""
    failure = run("bill", ago(0), "orders", "invoices", end="FAIL", run_id="broken")
    failure[-1]["run"]["facets"] = {"errorMessage": {"message": "Quota exceeded", "programmingLanguage": "sql"}}
    verdicts = {
        "dataQualityAssertions": {"assertions": [{"assertion": "not_null", "column": "rate", "success": False}]}
    }
    send(
        hub,
        [
            *daily("load", 9, 3, "legacy", [dataset("orders", schema=schema("id", "amount"))]),
            *daily("load", 2, 0, "landing rates", orders("id", "total"), sql={"query": SQL}),
            *daily("bill", 6, 1, "orders", "invoices"),
            *failure,
            *daily("forecast", 9, 4, "orders", "forecast"),
            *daily("archive", 40, 30, "orders", "archive"),
            *run("check", ago(0), [dataset("rates") | {"inputFacets": verdicts}], []),
            *run("stage", ago(1), "s3://drop/orders.csv", "staging"),
            *run("land", ago(0.9), "staging", "landing"),
            *run("tidy", ago(0.8), [], [lifecycle("staging", "DROP")]),
            *run("feedback", ago(1), "forecast", "rates"),
            *run("split", ago(1), "invoices forecast", "ledger budget"),
            *(each for number in range(FAN) for each in run(f"copy{number}", ago(1), "ledger", f"copy{number:02}")),
        ],
    )
    hub.annotate("orders", owner="Sales <sales@example.com>", tag="gold")
    hub.annotate("invoices", owner="Finance <finance@example.com>")
    hub.annotate("copy27", tag="gold")
    hub.link("budget", to="board_deck", description="Pasted monthly")
