"""`why` and `show` on the profiles of a pipeline that really runs, in SQLite."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

import headwater
from headwater.answers.health.values import odd_values
from headwater.sources.names import locations

NIGHTS = 7
START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(NIGHTS + 4)
MODELS = {
    "facts": (
        ["orders", "shops"],
        "SELECT o.id, o.day, o.amount, o.status, o.note, s.region FROM orders o JOIN shops s ON s.id = o.shop_id",
    ),
    "daily": (
        ["facts"],
        "SELECT day, region, sum(amount) AS total, sum(status = 'paid') AS paid FROM facts GROUP BY day, region",
    ),
}
TONIGHT = f"day = '{START + timedelta(NIGHTS):%Y-%m-%d}'"


class Shop:
    """`orders` gains a day's rows each night, and the other tables are made from it afresh."""

    def __init__(self, folder, *, has_runs):
        self.folder, self.has_runs, self.path = folder, has_runs, folder / "shop.sqlite"
        self.database = locations.database_file(self.path, "sqlite")
        self.execute("CREATE TABLE orders (id int, shop_id int, day text, amount real, status text, note text)")
        self.execute("CREATE TABLE shops (id int, region text)")
        self.execute(f"INSERT INTO shops VALUES {', '.join(str((n, 'nsew'[n % 4])) for n in range(40))}")
        for night in range(-20, 0):
            self.load(night)
        if not has_runs:
            (folder / "models.sql").write_text(";".join(f"CREATE TABLE {n} AS {s}" for n, (_, s) in MODELS.items()))
            with self.hub() as hub:
                hub.ingest(folder / "models.sql", dialect="sqlite", namespace=self.database.namespace)

    def hub(self):
        return headwater.connect(self.folder / "hub.db")

    def execute(self, sql):
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(sql)

    def load(self, night):
        dice, day = random.Random(night), f"{START + timedelta(night):%Y-%m-%d}"
        rows = [
            (night * 1_000 + n, dice.randrange(40), day, round(dice.uniform(5, 20), 2), status, f"note {dice.random()}")
            for n, status in enumerate(dice.choices(["paid", "open", "void"], [6, 3, 1], k=dice.randrange(190, 210)))
        ]
        self.execute(f"INSERT INTO orders VALUES {', '.join(map(str, rows))}")

    def build(self, name, at):
        inputs, select = MODELS[name]
        self.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} AS {select}")
        job = {"namespace": "shop", "name": name, "facets": {"sql": {"query": f"CREATE TABLE {name} AS {select}"}}}
        event = {"eventType": "COMPLETE", "eventTime": at.isoformat(), "run": {"runId": f"{name} {at}"}, "job": job}
        sides = {"inputs": inputs, "outputs": [name]}
        return event | {side: [self.database.table(None, n).json for n in names] for side, names in sides.items()}

    def profile(self, at, events=(), **options):
        with self.hub() as hub:
            if self.has_runs and events:
                (self.folder / "runs.jsonl").write_text("\n".join(map(json.dumps, events)))
                hub.ingest(self.folder / "runs.jsonl")
            assert not hub.profile(self.path, at=at, **options).rejected

    def night(self, night, *damage, **options):
        """Each statement of `damage` is run just after the load of the first table that it names."""
        at, events = START + timedelta(night + 1), []
        self.load(night)
        for hour, name in enumerate(["orders", "shops", *MODELS]):
            events += [self.build(name, at + timedelta(hours=hour))] if name in MODELS else []
            self.execute(";".join(sql for sql in damage if name in sql.split()[:3]))
        self.profile(at + timedelta(hours=5), events, **options)

    def why(self, night=NIGHTS, **options):
        with self.hub() as hub:
            at = START + timedelta(night + 1, hours=23) if self.has_runs else None
            return hub.why("daily", at=at, **options)

    def origins(self, **options):
        found = [each for each in self.why(**options).suspects if not each.echo_of]
        return [(each.fqn.rpartition(".")[2], each.reason, each.column) for each in found]


@pytest.fixture(scope="module", params=[True, False], ids=["runs", "sql files"])
def healthy(request, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop").resolve(), has_runs=request.param)
    for night in range(NIGHTS):
        shop.night(night)
    return shop, shutil.copytree(shop.folder, tmp_path_factory.mktemp("kept"), dirs_exist_ok=True)


@pytest.fixture
def shop(healthy):
    shop, kept = healthy
    shutil.rmtree(shop.folder)
    shutil.copytree(kept, shop.folder)
    return shop


def test_a_healthy_night_has_no_suspect(shop):
    shop.night(NIGHTS)
    found = shop.why()
    assert found.suspects == []
    assert not any("profile." in each.what for each in found.unchecked)


@pytest.mark.parametrize(
    ("damage", "origin", "words", "metric"),
    [
        (
            f"UPDATE orders SET amount = amount * 100 WHERE {TONIGHT}",
            "orders value_change amount",
            "about 100 times",
            "mean",
        ),
        (
            f"UPDATE orders SET day = date(day, '-2 day') WHERE {TONIGHT}",
            "orders value_change day",
            "stale data?",
            "newest",
        ),
        (
            f"INSERT INTO orders SELECT * FROM orders WHERE {TONIGHT} LIMIT 9",
            "orders value_change id",
            "9 duplicates",
            "duplicates",
        ),
        (f"DELETE FROM orders WHERE {TONIGHT} AND id % 3", "orders row_count", "rows had been added", "rows"),
        ("DELETE FROM shops WHERE id < 4", "shops unrecorded_change", "rows 40 → 36", "rows"),
        (
            f"UPDATE daily SET paid = paid + 4 WHERE {TONIGHT}",
            "daily unrecorded_change paid",
            "facts.status would",
            "sum",
        ),
        (f"DELETE FROM facts WHERE {TONIGHT} AND id % 10 = 0", "facts value_change", "a join that loses rows?", "rows"),
        (
            f"UPDATE facts SET status = 'paid' WHERE {TONIGHT} AND status = 'open' AND id % 3 = 0",
            "facts unrecorded_change status",
            "where orders.status would give",
            "count of #",
        ),
    ],
)
def test_the_origin_is_named_and_the_rest_are_echoes(shop, damage, origin, words, metric):
    shop.night(NIGHTS, damage)
    assert [" ".join(filter(None, each)) for each in shop.origins()] == [origin]
    suspect = shop.why(evidence=True).suspects[0]
    assert words in suspect.detail
    history = next(each.evidence.history for each in suspect.signals if each.evidence.history)
    *usual, odd = history.points
    assert (history.metric[:10], odd.at.date(), odd.odd) == (metric, (START + timedelta(NIGHTS + 1)).date(), True)
    assert len(usual) >= NIGHTS - 1
    assert not any(each.odd for each in usual)
    assert odd.low is None if origin == "shops unrecorded_change" else not odd.low <= odd.value <= odd.high


def test_keys_that_were_given_anew_account_for_a_join_that_loses_rows(shop):
    shop.night(NIGHTS, "UPDATE shops SET id = id + 500 WHERE id % 4 = 0")
    assert [(name, column) for name, _, column in shop.origins()] == [("shops", "id")]


def test_two_faults_in_unrelated_columns_are_both_origins(shop):
    shop.night(NIGHTS, f"UPDATE orders SET note = NULL WHERE {TONIGHT}", "UPDATE facts SET amount = -amount")
    assert {(name, column) for name, _, column in shop.origins()} == {("orders", "note"), ("facts", "amount")}
    assert [name for name, *_ in shop.origins(column="total")] == ["facts"]


def test_a_change_by_hand_between_two_profiles_is_found_until_it_is_recorded(shop):
    shop.night(NIGHTS)
    shop.execute("UPDATE facts SET status = 'paid' WHERE id IN (SELECT id FROM facts WHERE status = 'void' LIMIT 2)")
    at = START + timedelta(NIGHTS + 1, hours=9)
    shop.profile(at + timedelta(hours=2), [shop.build("daily", at + timedelta(hours=1))])
    assert shop.origins() == [("facts", "unrecorded_change", "status")]
    with shop.hub() as hub:
        hub.annotate("facts", manual_change="Two were paid after all.", at=at)
    [suspect] = [each for each in shop.why().suspects if not each.echo_of]
    assert [signal.reason for signal in suspect.signals] == ["manual_change", "value_change"]


def test_bad_rows_count_while_they_stay_and_their_repair_is_no_fault(shop):
    shop.night(NIGHTS, f"UPDATE orders SET amount = amount * 100 WHERE {TONIGHT}")
    shop.night(NIGHTS + 1)
    assert shop.origins(night=NIGHTS + 1) == [("orders", "value_change", "amount")]
    shop.night(NIGHTS + 2, f"UPDATE orders SET amount = amount / 100 WHERE {TONIGHT}")
    assert shop.why(NIGHTS + 2).suspects == []


def test_an_input_with_no_profile_is_named_as_a_doubt(tmp_path):
    shop = Shop(tmp_path.resolve(), has_runs=False)
    shop.night(NIGHTS, f"UPDATE orders SET amount = NULL WHERE {TONIGHT}", table=["facts", "daily"], by="day")
    assert shop.origins() == [("facts", "value_change", "amount")]
    found = shop.why()
    assert "It may have begun further up: orders has no profile" in found.suspects[0].detail
    assert [name.rpartition(".")[2] for name in found.unchecked[0].assets] == ["orders", "shops"]


def test_one_plain_profile_is_too_little_to_judge(tmp_path):
    shop = Shop(tmp_path.resolve(), has_runs=False)
    shop.night(NIGHTS, "UPDATE orders SET amount = NULL")
    found = shop.why()
    assert (found.suspects, found.unchecked[0].what[:26]) == ([], "There are too few profiles")
    with shop.hub() as hub:
        assert hub.show("orders").operational.values.odd is None


def test_a_columns_history_has_its_usual_range_and_survives_maintenance(shop, tmp_path):
    shop.night(NIGHTS, f"UPDATE orders SET amount = amount * 100 WHERE {TONIGHT}")
    with shop.hub() as hub:
        values = (shown := hub.show("orders", column="amount")).operational.values
        means = next(each.points for each in values.history if (each.metric, each.basis) == ("mean", "new rows"))
        assert [each.odd for each in means] == [False] * (len(means) - 1) + [True]
        assert means[-1].low < 12.5 < means[-1].high < means[-1].value
        with hub.backend.store.read() as session:
            assert odd_values(session, shown.fqn) == values.odd != []
            assert odd_values(session, shown.fqn.replace("orders", "shops")) == []
        hub.rebuild()
        hub.backup(tmp_path / "backup")
    with headwater.connect(tmp_path / "restored.db") as hub:
        hub.restore(tmp_path / "backup")
        assert hub.show("orders", column="amount").operational.values == values
    with shop.hub() as hub:
        assert hub.prune(before=START + timedelta(5)).events >= 2 * 4
        assert hub.show("orders").operational.values.measurements == NIGHTS - 1  # the first and the last stay
        assert hub.verify().ok
        hub.annotate("orders", column="amount", tag=["pii"])
        metrics = {each.metric for each in hub.show("facts", column="amount").operational.values.history}
        assert metrics == {"rows", "null_count", "nulls", "distinct"}
