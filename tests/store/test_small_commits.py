"""What keeps a commit of a few events cheap, and must not change what it stores."""

import json
from contextlib import closing

import pytest

from headwater.ingest.batch import IngestBatch, write_batches
from headwater.store import schema
from headwater.store.db.postgres_connections import Connection
from headwater.store.emptiness import is_empty
from headwater.store.store import Store
from tests.support.events import run


@pytest.fixture
def store(location):
    with closing(Store(location)) as opened:
        yield opened


def test_a_transaction_sees_its_own_inserts_in_the_order_that_it_made_them(store):
    with store.write() as session:
        session.put(schema.POSITIONS, [(1, b"first"), (2, b"")])
        session.put(schema.SENT, [(1, -(2**63))])
        session.put(schema.POSITIONS, [(1, b"second")])
        session.many("DELETE FROM hw_positions WHERE key = ?", [(2,)])
        session.put(schema.UNPARSED, [(1, None, True, 2**63 - 1)])
        assert session.rows("SELECT * FROM hw_unparsed") == [(1, None, 1, 2**63 - 1)]
        session.put(schema.CURSORS, [("señal", 3)])
    with store.read() as session:
        assert session.rows("SELECT * FROM hw_positions") == [(1, b"second")]
        assert session.rows("SELECT * FROM hw_sent") == [(1, -(2**63))]
        assert session.rows("SELECT * FROM hw_cursors") == [("señal", 3)]


def test_a_failed_transaction_leaves_no_insert_for_the_next(store):
    with pytest.raises(ZeroDivisionError), store.write() as session:
        session.put(schema.SENT, [(1, 1)])
        raise ZeroDivisionError
    with store.write() as session:
        assert session.rows("SELECT * FROM hw_sent") == []


def test_a_table_stops_being_empty_with_its_first_row(store):
    with store.write() as session:
        assert is_empty(session, schema.DELETED)
        session.put(schema.DELETED, [(1, 1)])
        assert (is_empty(session, schema.DELETED), is_empty(session, schema.MERGES)) == (False, True)
    with store.read() as session:
        assert not is_empty(session, schema.DELETED)


@pytest.mark.parametrize("new_location", ["postgres"], indirect=True)
def test_a_routine_run_takes_few_round_trips(store, monkeypatch):
    sent, rows = [], Connection.rows
    monkeypatch.setattr(Connection, "rows", lambda *arguments: sent.append(arguments[1]) or rows(*arguments))
    for day in range(3):
        batch = IngestBatch(store.reader, None)
        for event in run("load", day, "orders", "totals"):
            batch.add_event("here", json.dumps(event).encode())
        sent.clear()
        write_batches([batch], 1, store)
    assert batch.report.accepted == 2
    assert len(sent) <= 10, sent
