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
from headwater.model.errors import DeadlineError, HeadwaterError, UnavailableError

Row = tuple[Any, ...]
STREAM_ROWS = 2_000
DISK_HINT = "Free some disk space and try again; what was stored before is intact."


@dataclass(frozen=True)
class HubTable:
    name: str
    columns: dict[str, str]
    """Each column's kind: `int`, `bytes` or `text`."""
    on_conflict: str = ""


class OverdueError(Exception):
    """A session's way to say that its time is up. `HubDatabase` turns it into the error that users see."""


class Session(ABC):
    """One transaction. A read has one deadline for all its statements, and a write has one for each."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds or math.inf
        self._deadline = monotonic() + self._seconds

    def lift_deadline(self) -> None:
        """For work on the whole hub, which takes as long as the hub is large."""
        self._seconds = self._deadline = math.inf

    def is_overdue(self) -> bool:
        return monotonic() > self._deadline

    def check_time(self) -> None:
        """For long work between statements."""
        if self.is_overdue():
            raise OverdueError

    @abstractmethod
    def rows(self, sql: str, *values: object) -> list[Row]: ...

    @abstractmethod
    def rows_in(self, sql: str, keys: Collection[int] | Collection[bytes], *values: object) -> list[Row]:
        """Run a statement with `column {keys}` in it, before any `?`. It may be run on some keys at a time."""

    @abstractmethod
    def stream(self, sql: str) -> Iterator[list[Row]]:
        """A result too large to hold, a chunk at a time."""

    @abstractmethod
    def many(self, sql: str, rows: Sequence[Row]) -> None: ...

    @abstractmethod
    def put(self, table: HubTable, rows: Sequence[Row]) -> None:
        """Insert rows, no two of which have the same key."""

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
        self._query_seconds = given.query_seconds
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
        if is_read and not (self._readers.acquire(timeout=self._query_seconds or None)):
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
        late = f"took longer than {self._query_seconds:g} s, and was stopped."
        setting = "raise the setting query_seconds (HEADWATER_QUERY_SECONDS)."
        if not is_read:
            return UnavailableError(f"A statement {late}", where=self.label, hint=f"Try again, or {setting}")
        return DeadlineError(f"The question {late}", where=self.label, hint=f"Ask for less, or {setting}")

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
