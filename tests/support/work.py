"""Counts what the database does for a piece of code, which unlike time is the same on every run."""

from contextlib import contextmanager
from unittest.mock import patch

from headwater.store.db.postgres import PostgresSession
from headwater.store.db.sqlite import SqliteSession

_STEPS = 20
_ENTRIES_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid))::bigint FROM pg_class
    WHERE relname >= 'hw_' AND relname < 'hx' AND relnamespace = current_schema()::regnamespace
"""


@contextmanager
def database_work():
    """Yields a list that gains a statement for each 20 steps of SQLite, or each row or entry that PostgreSQL reads."""
    done, on_postgres = [], PostgresSession.rows

    def counting(method):
        def counted(session, sql, *values):
            session._connection.set_progress_handler(lambda: done.append(sql), _STEPS)
            try:
                return method(session, sql, *values)
            finally:
                session._connection.set_progress_handler(None, 0)

        return counted

    def counted_on_postgres(session, sql, *values):
        [(before,)] = session._connection.execute(_ENTRIES_READ)
        rows = on_postgres(session, sql, *values)
        [(after,)] = session._connection.execute(_ENTRIES_READ)
        done.extend([sql] * (after - before))
        return rows

    with (
        patch.object(SqliteSession, "rows", counting(SqliteSession.rows)),
        patch.object(SqliteSession, "rows_in", counting(SqliteSession.rows_in)),
        patch.object(PostgresSession, "rows", counted_on_postgres),
    ):
        yield done
