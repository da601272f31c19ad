"""What the store needs of a database. SQL is written once, with `?` for a value and `{keys}` for a list."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, Protocol, TypeVar

from headwater import settings
from headwater.deadlines import RAISE_THE_SETTING, OverdueError, deadline, too_late
from headwater.model.errors import HeadwaterError, UnavailableError

Row = tuple[Any, ...]
STREAM_ROWS = 2_000
DISK_HINT = "Free some disk space and try again; what was stored before is intact."


@dataclass(frozen=True)
class HubTable:
    name: str
    columns: dict[str, str]
    """Each column's kind: `int`, `bytes` or `text`."""
    on_conflict: str = ""


class Session(ABC):
    """One transaction. A read's statements share a deadline, which may be its question's. A write's have one each."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds or math.inf
        self._deadline = min(monotonic() + self._seconds, deadline())
        self.empty_tables: set[str] | None = None
        """Those that are known to have no rows, once `is_empty` has asked."""

    def lift_deadline(self) -> None:
        """For work on the whole hub, which takes as long as the hub is large."""
        self._seconds = self._deadline = math.inf

    def is_overdue(self) -> bool:
        return monotonic() > self._deadline

    @abstractmethod
    def rows(self, sql: str, *values: object) -> list[Row]: ...

    @abstractmethod
    def rows_in(self, sql: str, keys: Collection[int] | Collection[bytes], *values: object) -> list[Row]:
        """Run a statement with `column {keys}` in it, before any `?`. It may be run on some keys at a time.

        `{key_rows}` is the keys as a table, with the column `key`. It may repeat one.
        """

    def values_in(self, sql: str, keys: Collection[int]) -> list[Any]:
        """As `rows_in`, for a statement that selects one column."""
        return [value for (value,) in self.rows_in(sql, keys)]

    @abstractmethod
    def stream(self, sql: str) -> Iterator[list[Row]]:
        """A result too large to hold, a chunk at a time."""

    @abstractmethod
    def many(self, sql: str, rows: Sequence[Row]) -> None: ...

    def put(self, table: HubTable, rows: Sequence[Row]) -> None:
        """Insert rows, no two of which have the same key."""
        if rows:
            self._insert(table, rows)
            if self.empty_tables:
                self.empty_tables.discard(table.name)

    @abstractmethod
    def _insert(self, table: HubTable, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def table_names(self) -> set[str]: ...

    @abstractmethod
    def index(self, documents: Sequence[tuple[int, str]]) -> None:
        """Add to the text index: ids, each with its terms, which are letters and digits, between spaces."""

    @abstractmethod
    def unindex(self, documents: Sequence[tuple[int, str]] | None) -> None:
        """Take out what `index` was given, or with None, everything."""

    @abstractmethod
    def matching(self, column: str, terms: Sequence[str]) -> tuple[str, str]:
        """The condition that a column is the id of a document with all the terms, and the value for its `?`."""

    @abstractmethod
    def containing(self, value: str, word: bytes) -> tuple[str, object]:
        """A condition that holds where some bytes have the lower-case word in any case, and the value for its `?`."""


class Leases(ABC):
    """Named locks that one process at a time holds, and that pass on when it dies. Safe to share between threads."""

    @abstractmethod
    def take(self, name: str) -> bool:
        """Whether this process holds it now. It never waits, and is cheap for the holder, who asks before each step."""

    @abstractmethod
    def give_up(self, name: str) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class _Connection(Protocol):
    def rollback(self) -> None: ...
    def close(self) -> None: ...


C = TypeVar("C", bound=_Connection)


class HubDatabase(ABC, Generic[C]):
    """Keeps idle connections for reuse, and turns the driver's errors into Headwater's."""

    label: str
    """Says which database this is, without credentials."""
    types: dict[str, str]
    """How this database spells the placeholders in a migration."""
    is_shared: bool
    """Whether other programs' tables may stand beside the hub's."""
    driver_error: type[Exception]
    leases: Leases

    def __init__(self) -> None:
        given = settings.load(("query_seconds", "database_connections"))
        self.query_seconds = given.query_seconds
        self._idle: list[C] = []
        # Writes, autocommit and leases keep one connection each, so that readers can never hold them up.
        self._readers = threading.Semaphore(given.database_connections - 3)

    @abstractmethod
    def _connect(self) -> C: ...

    @abstractmethod
    def _translate(self, error: Exception) -> HeadwaterError: ...

    @abstractmethod
    def _is_timeout(self, error: Exception) -> bool: ...

    @abstractmethod
    def read(self) -> AbstractContextManager[Session]:
        """One consistent snapshot, which never waits for a writer."""

    @abstractmethod
    def autocommit(self) -> AbstractContextManager[Session]:
        """For one small look-up at a time, with no transaction around it. It never waits for a connection."""

    @abstractmethod
    def write(self, wait_seconds: float) -> AbstractContextManager[Session]:
        """Holds the hub's one write lock, and is on disk once it ends."""

    def _is_broken(self, connection: C) -> bool:
        return False

    @contextmanager
    def _connection(self, begin: Callable[[C], object], *, is_read: bool) -> Iterator[C]:
        if is_read and not (self._readers.acquire(timeout=self.query_seconds or None)):
            hint = "Try again, or raise the setting database_connections."
            raise UnavailableError("Every connection to the database is in use.", where=self.label, hint=hint)
        try:
            connection = self._begun(begin)
            try:
                yield connection
            except BaseException as error:
                self._salvage(connection, error)
                raise
            self._idle.append(connection)
        except OverdueError:
            if deadline() < math.inf:  # the whole question ends, even if it could do without this transaction
                raise
            raise self._overdue(is_read) from None
        except self.driver_error as error:
            raise self._overdue(is_read) if self._is_timeout(error) else self._translate(error) from error
        finally:
            if is_read:
                self._readers.release()

    def _begun(self, begin: Callable[[C], object]) -> C:
        try:
            connection, was_idle = self._idle.pop(), True
        except IndexError:
            connection, was_idle = self._connect(), False
        try:
            begin(connection)
            return connection
        except BaseException as error:
            is_stale = was_idle and isinstance(error, self.driver_error) and self._is_broken(connection)
            self._salvage(connection, error)
            if not is_stale:
                raise
        self._close_idle()  # the server went away, and nothing has been asked of it yet, so nobody need know
        return self._begun(begin)

    def _overdue(self, is_read: bool) -> HeadwaterError:
        if is_read:
            return too_late(self.query_seconds, self.label)
        what = f"A statement took longer than {self.query_seconds:g} s, and was stopped."
        return UnavailableError(what, where=self.label, hint=f"Try again, or {RAISE_THE_SETTING}")

    def _salvage(self, connection: C, error: BaseException) -> None:
        """One that is sound is kept: on a full disk, SQLite can go on reading only while it has one open."""
        if isinstance(error, HeadwaterError | OverdueError | self.driver_error):
            with suppress(self.driver_error):
                connection.rollback()
                self._idle.append(connection)
                return
        connection.close()

    def close(self) -> None:
        self.leases.close()
        self._close_idle()

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
