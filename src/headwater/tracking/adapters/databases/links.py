"""The state of each DB-API connection: its tables, and its transaction."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import ref

from headwater.sources.names.locations import IN_FILES
from headwater.sources.names.locations import Database as Location
from headwater.sql.results import Table
from headwater.tracking.adapters.databases.drivers import Driver, driver_of
from headwater.tracking.adapters.databases.tables import TrackedDatabase
from headwater.tracking.capture import recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.transactions import TableWrite

_MOST_CONNECTIONS = 1_000
_WITHOUT_TRANSACTIONS = ("bigquery", "clickhouse", "awsathena", "hive", "presto")


class _Loan:
    """Some connections have no weak references, and none may be kept open. So the call in hand holds this."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection


class ConnectionLink:
    def __init__(self, driver: Driver, location: Location | None) -> None:
        self.driver = driver
        self._loan: Callable[[], _Loan | None] = lambda: None
        dialect = location.dialect if location else driver.dialect
        describe, locate = partial(self._ask, driver.columns), partial(self._ask, driver.schema_of)
        self.database = TrackedDatabase(dialect, location, describe, locate)
        self.repeats: dict[tuple[str, int, int], tuple[object, TableWrite]] = {}
        """By its SQL and its place, a write that has been followed, and how things stood then."""

    def lend(self, call: Call, connection: Any) -> None:
        call.held = loan = _Loan(connection)
        self._loan = ref(loan)

    def _ask(self, question: Callable[[Any, Table], Any], table: Table) -> Any:
        return question(loan.connection, table) if (loan := self._loan()) and not table.is_file else None

    def before(self, connection: Any) -> None:
        """Before a statement. The transaction may have been committed by a change of mode, say."""
        if self.driver.in_transaction(connection) is False:
            self.database.transaction.end(is_kept=True)

    def after(self, connection: Any, apply: Callable[[], object], *, is_controlled: bool = False) -> None:
        """Follows a statement that has run. A text that `is_controlled` begins its own transactions."""
        transaction, is_inside = self.database.transaction, self.driver.in_transaction(connection)
        if (is_inside and not is_controlled) or (is_inside is None and not self.driver.autocommits(connection)):
            transaction.begin()
        self._loan = self._loan if self.driver.can_ask_afterwards else lambda: None
        apply()
        if is_inside is False:
            transaction.end(is_kept=True)

    def repeat(self, connection: Any, write: TableWrite, rows: int) -> None:
        transaction, count = self.database.transaction, None if write.rows is None else rows
        if not (self.driver.in_transaction(connection) and transaction.add_rows(write, count)):
            self.before(connection)
            self.after(connection, partial(transaction.add, replace(write, rows=count)))


links: dict[int, ConnectionLink] = {}
"""By the connection's id."""
arguments: dict[int, Mapping[str, Any]] = {}
"""By the connection's id: what `connect` was given."""


def opened(connection: Any, given: Mapping[str, Any]) -> None:
    closed(connection)
    if len(arguments) >= _MOST_CONNECTIONS:
        del arguments[next(iter(arguments))]
    arguments[id(connection)] = {key: value for key, value in given.items() if type(value) in (str, int)}


def closed(connection: Any) -> None:
    if link := links.pop(id(connection), None):
        link.database.transaction.end(is_kept=False)


def link_of(call: Call, connection: Any, location: Location | None = None, scheme: str = "") -> ConnectionLink:
    """SQLAlchemy gives the location and the scheme, even for a driver that is not known."""
    if (link := links.get(id(connection))) is None:
        driver = driver_of(connection) or Driver(scheme, autocommits=scheme in _WITHOUT_TRANSACTIONS)
        location = location or driver.location(connection, arguments.get(id(connection), {}))
        if location is None and driver.scheme not in IN_FILES:
            recording.unfollowed("It is not known which database this connection is to, so its tables are missing.")
        if len(links) >= _MOST_CONNECTIONS:
            del links[next(iter(links))]
        link = links[id(connection)] = ConnectionLink(driver, location)
        with suppress(TypeError):
            vars(link)["alive"] = ref(connection, partial(links.pop, id(connection)))
    link.lend(call, connection)
    return link


def clear() -> None:
    links.clear()
    arguments.clear()


def weakly(connection: Any) -> Callable[[], Any]:
    try:
        return ref(connection)
    except TypeError:
        return lambda: None
