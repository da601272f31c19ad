import os
import random
import shutil
import threading
import time
from hashlib import sha256
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import headwater
from headwater import demo
from headwater.model.keys import name_key
from headwater.receipts.sealing import Sealer
from headwater.store.log import compression
from headwater.store.schema import Role, with_role
from headwater.store.state.keyring import Keyring
from tests.model.lineage.test_against_model import EXAMPLES, NAMES, PATH, as_event, history
from tests.support import events as ev
from tests.support.database import location_of
from tests.support.full_hub import read_a_history
from tests.support.servers import command, served
from tests.support.tampering import found, sql


def fill(hub):
    """Records 1 to 12, in three seals of four."""
    for day in (1, 2, 3):
        ev.send(hub, ev.run("load", day, "raw", "clean") + ev.run("sum", day + 0.5, "clean", "totals"))
        Sealer(hub.backend.store).seal()


@pytest.fixture
def sealed(hub):
    fill(hub)
    return hub


@pytest.fixture
def unsealed(hub, monkeypatch):
    for module in ("hub.embedded", "ingest.pipeline"):
        monkeypatch.setattr(f"headwater.{module}.seal_after_writing", lambda store: None)
    ev.send(hub, ev.run("load", 1, "raw", "clean"), ev.declaration("view", 2, "clean", "shown"))
    return hub


def forged_body(location, position):
    [(stored,)] = sql(location, "SELECT body FROM hw_log WHERE position = ?", position)
    body = compression.decompress(stored).replace(b"shop.dw.raw", b"shop.dw.war")
    return compression.compress(body), sha256(body).digest()


def test_an_honest_hub_passes(any_hub):
    assert (any_hub.verify().ok, any_hub.verify().seals) == (True, 0)
    ev.send(any_hub, ev.run("load", 1, "raw", "clean"))
    any_hub.annotate("clean", owner="ana")
    any_hub.verify()
    report = any_hub.verify()
    assert (report.ok, report.records, report.notes, len(report.public_key)) == (True, 3, [], 64)
    assert any_hub.verify(key=report.public_key).ok
    assert found(any_hub.verify(key="ab" * 32)) == [("key", "seal 1")]


def test_the_demo_passes_before_and_after_rebuilds(hub, tmp_path):
    (folder := tmp_path / "demo").mkdir()
    hub.ingest(demo.write_files(folder), set=demo.SETTINGS)
    assert found(hub.verify()) == []
    hub.rebuild(fold_paths=False)
    assert found(hub.verify()) == []


@settings(max_examples=EXAMPLES // 3, phases=[Phase.generate])
@given(seed=st.integers(0, 2**32))
def test_no_order_or_batching_raises_a_false_alarm(new_location, seed):
    dice, location = random.Random(seed), new_location()
    steps = history(dice)
    events = [as_event(step) for step in steps]
    events.append(ev.dataset_event(3, ev.dataset(PATH, symlinks=ev.symlinks("a"), schema=ev.schema("x"))))
    events += ev.run("query", 5, "a", "e", sql={"query": "INSERT INTO shop.dw.e SELECT * FROM shop.dw.a"})
    events += dice.choices(events, k=3)
    events += [each | {"eventTime": each["eventTime"].replace("+00:00", "Z")} for each in dice.choices(events, k=3)]
    dice.shuffle(events)
    with headwater.connect(location) as hub, headwater.connect(location) as other:
        ev.send(hub, [ev.dataset_event(0, ev.dataset(name)) for name in NAMES], ev.run("old", 0, "b", "c"))
        edits = [
            lambda: hub.alias("d", "c"),
            lambda: hub.link("b", to="a"),
            lambda: hub.annotate("b", tag="pii", manual_change="fixed"),
            lambda: hub.retire("old"),
            other.rebuild,
        ]
        dice.shuffle(edits)
        while events:
            size = dice.choice([1, 1, 1, 2, 5, 30])
            ev.send(dice.choice([hub, other]), events[:size])
            events = events[size:]
            if edits and dice.random() < 0.2:
                edits.pop()()
        assert hub.verify().faults == []


def test_a_change_to_any_field_of_a_record_is_found(sealed, location):
    changes = {"kind": 3, "received": 5, "occurred": 5, "sender": "eve", "evidence": "declared", "fingerprint": 7}
    changes |= {"content_hash": bytes(32), "codec": 2, "body": forged_body(location, 6)[0]}
    [row] = sql(location, "SELECT * FROM hw_log WHERE position = 6")
    assert len(row) == len(changes) + 1
    for column, value in [*changes.items(), ("body", None), ("body", b"junk"), ("sender", None), ("kind", 9)]:
        [(old,)] = sql(location, f"SELECT {column} FROM hw_log WHERE position = 6")
        sql(location, f"UPDATE hw_log SET {column} = ? WHERE position = 6", value)
        assert found(sealed.verify()) == [("altered", "record 6")], column
        sql(location, f"UPDATE hw_log SET {column} = ? WHERE position = 6", old)
    assert sealed.verify().ok


def test_a_body_forged_with_its_hash_and_rebuilt_is_found(sealed, location):
    sql(location, "UPDATE hw_log SET body = ?, content_hash = ? WHERE position = 6", *forged_body(location, 6))
    sealed.rebuild()
    assert found(sealed.verify()) == [("altered", "record 6")]
    with pytest.raises(headwater.StoreError, match="altered since it was sealed"):
        sealed.receipt("clean", at=ev.day(2.2))


COPY = (
    "INSERT INTO hw_log SELECT {}, kind, received + {}, occurred, sender, evidence, content_hash, fingerprint, codec,"
    " body FROM hw_log WHERE position = {}"
)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("DELETE FROM hw_log WHERE position = 1", ("removed", "record 1")),
        ("DELETE FROM hw_log WHERE position IN (6, 7)", ("removed", "records 6 to 7")),
        ("DELETE FROM hw_log WHERE position > 10", ("removed", "records 11 to 12")),
        ("DELETE FROM hw_log WHERE position > 8; DELETE FROM hw_seals WHERE number = 3", ("removed", "seal 3")),
        ("DELETE FROM hw_seals; DELETE FROM hw_cursors", ("removed", "seal 3")),
        ("DELETE FROM hw_seals WHERE number = 2", ("seal", "seal 2")),
        ("UPDATE hw_seals SET sealed = 1 WHERE number = 2", ("seal", "seal 2")),
        ("UPDATE hw_seals SET last_position = 99 WHERE number = 3", ("seal", "seal 3")),
        ("UPDATE hw_seals SET hints = root WHERE number = 1", ("seal", "seal 1")),
        (COPY.format(0, 0, 1), ("altered", "record 0")),
        (COPY.format(13, 0, 1), ("inserted", "record 13")),
        (COPY.format(10**15, 9, 12), ("removed", f"records 13 to {10**15 - 1}")),
    ],
)
def test_removals_and_insertions_are_found_and_never_sealed_over(sealed, location, statements, expected):
    for statement in statements.split(";"):
        sql(location, statement)
    assert found(sealed.verify())[0] == expected
    sealed.rebuild()
    ev.send(sealed, ev.run("later", 9, "raw", "other"))
    assert not sealed.verify().ok


def test_a_log_signed_again_with_another_key_is_found(sealed, location, tmp_path, monkeypatch):
    sql(location, "UPDATE hw_log SET sender = 'eve' WHERE position = 6")
    sql(location, "DELETE FROM hw_seals")
    with monkeypatch.context() as patch:
        patch.setenv("HEADWATER_KEY_FILE", str(tmp_path / "forger.key"))
        Sealer(sealed.backend.store).seal()
    assert found(sealed.verify()) == [("key", "seal 1"), ("removed", "seal 3")]


def test_a_record_changed_before_it_is_sealed_is_found_by_its_effects(unsealed, location):
    sql(location, "UPDATE hw_log SET body = ?, content_hash = ? WHERE position = 2", *forged_body(location, 2))
    report = unsealed.verify()
    assert ("projection", "hw_assets, bigquery:shop.dw.clean") in found(report)
    assert "only from now on: 3." in report.notes[0]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM hw_log WHERE position = 2",
        "DELETE FROM hw_log WHERE position = 3",
        "UPDATE hw_log SET occurred = 1 WHERE position = 2",
        "UPDATE hw_log SET evidence = 'parsed' WHERE position = 2",
        "UPDATE hw_log SET kind = 2 WHERE position = 2",
        "UPDATE hw_log SET kind = 3 WHERE position = 2",
        COPY.format(4, 10**9, 2),
    ],
)
def test_other_changes_before_sealing_are_found(unsealed, location, statement):
    sql(location, statement)
    assert not unsealed.verify().ok


def test_a_change_to_any_table_of_the_projection_is_found_and_rebuilt_away(hub, location, tmp_path):
    owned = ev.dataset("clean", ownership={"owners": [{"name": "ana"}]}, symlinks=ev.symlinks("s3://lake/clean"))
    beats = [ev.event("RUNNING", "stream", 1 + n / 100, "raw", "live", streaming=True) for n in range(30)]
    ev.send(hub, ev.run("load", 1, [ev.dataset("raw", schema=ev.schema("id"))], [owned]), beats)
    ev.send(hub, ev.run("load", 2, "raw", "clean", end="FAIL"), ev.declaration("view", 2, "clean", "shown"))
    hub.annotate("shown", description="For the board")
    hub.entry_group("finance")
    hub.alias("gs://old-lake", "gs://lake")
    hub.link("s3://drop/in/*.csv", "s3://drop/in/a.csv", "custom:junk", to="shown")
    hub.delete("junk")
    ev.send(hub, ev.run("sync_20260301", 3, "raw", "copy"))
    ev.send(hub, [ev.event("COMPLETE", "sweep", n, f"batch_{n}", "swept", run_id=str(n)) for n in range(50)])
    (tmp_path / "keep.sql").write_text("CREATE PROCEDURE shop.dw.keep() BEGIN INSERT shop.dw.b SELECT 1 AS n; END")
    hub.ingest(tmp_path / "keep.sql", dialect="bigquery")
    read_a_history(hub)
    tables = sorted({table.name for table in with_role(Role.PROJECTION)} - {"hw_processes", "hw_run_details"})
    junk = {"hw_assets": ["present", "summary"], "hw_runs": ["body"], "hw_values": ["body"], "hw_notes": ["body"]}
    statements = [(table, f"DELETE FROM {table}", ()) for table in tables]
    statements += [(table, f"UPDATE {table} SET {c} = ?", (b"junk",)) for table in junk for c in junk[table]]
    statements += [("hw_feeds", "INSERT INTO hw_feeds VALUES (1, 2)", ())]
    statements += [("hw_milestones", "UPDATE hw_milestones SET position = 1", ())]
    statements += [("hw_meta", "UPDATE hw_meta SET value = 0 WHERE name = 'fold_paths'", ())]
    assert [table for table in tables if not sql(location, f"SELECT 1 FROM {table}")] == []
    for table, statement, values in statements:
        sql(location, statement, *values)
        assert ("projection", table) in [(kind, where.split(",")[0]) for kind, where in found(hub.verify())], statement
        hub.rebuild()
    assert hub.verify().ok


def test_a_summary_that_only_changes_past_or_column_answers_is_found(hub, location):
    ev.send(hub, ev.run("load", 1, "raw", "clean"))
    key = name_key("bigquery:shop.dw.clean")
    [(old,)] = sql(location, "SELECT summary FROM hw_assets WHERE key = ?", key)
    ev.send(hub, ev.run("load", 2, "raw", [ev.dataset("clean", columnLineage=ev.column_lineage(id="raw.id"))]))
    sql(location, "UPDATE hw_assets SET summary = ? WHERE key = ?", old, key)
    assert found(hub.verify()) == [("projection", "hw_assets, bigquery:shop.dw.clean")]


def test_sqlite_cells_of_the_wrong_type_are_faults(local_hub):
    fill(local_hub)
    location = location_of(local_hub)
    sql(location, "UPDATE hw_feeds SET source = 'x' WHERE source > 0")
    sql(location, "UPDATE hw_names SET fqn = 7")
    assert {kind for kind, _ in found(local_hub.verify())} == {"projection"}
    sql(location, "UPDATE hw_log SET body = '{}' WHERE position = 2")
    sql(location, "UPDATE hw_log SET content_hash = 'x' WHERE position = 3")
    sql(location, "UPDATE hw_seals SET root = 'x' WHERE number = 3")
    assert {("altered", "record 2"), ("altered", "record 3"), ("seal", "seal 3")} <= set(found(local_hub.verify()))


def test_replicas_seal_each_record_once(unsealed, location, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADWATER_KEY_FILE", str(tmp_path / "keys" / "shared.key"))
    monkeypatch.setattr("headwater.receipts.sealing._RECORDS_A_SEAL", 3)
    monkeypatch.setattr("headwater.receipts.sealing._RECORDS_A_COMMIT", 6)
    ev.send(unsealed, [each for day in range(30) for each in ev.run("load", day, "raw", "clean")])
    counts = []

    def replica():
        with headwater.connect(location) as hub:
            counts.append(Sealer(hub.backend.store).seal())

    threads = [threading.Thread(target=replica) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    report = unsealed.verify()
    assert (len(counts), sum(counts), report.ok, report.seals, report.notes) == (4, 63, True, 21, [])


def test_a_server_seals_in_the_background(location):
    with served(location) as url, headwater.connect(url) as hub:
        ev.send(hub, ev.run("load", 1, "raw", "clean"))
        deadline = time.monotonic() + 30
        while not sql(location, "SELECT number FROM hw_seals"):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        sql(location, "UPDATE hw_log SET sender = 'eve' WHERE position = 1")
        assert found(hub.verify()) == [("altered", "record 1")]


def test_the_key_is_private_and_outside_the_database(hub, location):
    ev.send(hub, ev.run("load", 1, "raw", "clean"))
    path = Keyring(hub.backend.store).path
    assert path.exists() == ("://" not in location), "a passing client must not take over a shared hub"
    hub.verify()
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_text("not a key")
    ev.send(hub, ev.run("load", 2, "raw", "clean"))
    with pytest.raises(headwater.StoreError, match="not an Ed25519 private key"):
        hub.verify()


def test_without_its_key_a_hub_still_takes_events_and_says_what_is_unproved(sealed):
    public, keyring = sealed.verify().public_key, Keyring(sealed.backend.store)
    keyring.path.unlink()
    ev.send(sealed, ev.run("load", 4, "raw", "clean"))
    notes = " ".join(sealed.verify().notes)
    assert "key is not here" in notes and "key that signed the seals" in notes and "not proved: 2." in notes
    assert sealed.verify(key=public).ok and not keyring.path.exists()
    with pytest.raises(headwater.StoreError, match="HEADWATER_KEY_FILE"):
        sealed.receipt("clean")


def test_an_older_copy_is_found_and_a_hub_made_afresh_is_not(tmp_path):
    location, copy = tmp_path / "hub.db", tmp_path / "copy.db"
    for source, target in [(location, copy), (copy, location)]:
        with headwater.connect(location) as hub:
            fill(hub)
        shutil.copy(source, target)
    done = command("--hub", location, "verify")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "FAILED: 1 fault.")
    assert "seal 6: The note beside the key names it" in done.stdout
    assert str(Path(f"{location}.key.head").resolve()) in done.stdout
    os.unlink(location)
    with headwater.connect(location) as hub:
        fill(hub)
    assert command("--hub", location, "verify").returncode == 0
