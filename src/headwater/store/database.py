"""What the store needs of a database. SQL is written once, with `?` for a value and `{keys}` for a list."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from headwater.model.errors import HeadwaterError

Row = tuple[Any, ...]
STREAM_ROWS = 2_000


class Table(NamedTuple):
    name: str
    columns: dict[str, str]
    """Each column's kind: `int`, `bytes` or `text`."""
    on_conflict: str = ""


class Session(ABC):
    """One transaction."""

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
    def put(self, table: Table, rows: Sequence[Row]) -> None:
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


class _Connection(Protocol):
    def close(self) -> None: ...


C = TypeVar("C", bound=_Connection)


class Database(ABC, Generic[C]):
    """Keeps idle connections for reuse, and turns the driver's errors into Headwater's."""

    label: str
    """Says which database this is, without credentials."""
    types: dict[str, str]
    """How this database spells the placeholders in a migration."""
    is_shared: bool
    """Whether other programs' tables may stand beside the hub's."""
    driver_error: type[Exception]

    def __init__(self) -> None:
        self._idle: list[C] = []

    @abstractmethod
    def _connect(self) -> C: ...

    @abstractmethod
    def _translate(self, error: Exception) -> HeadwaterError: ...

    @abstractmethod
    def read(self) -> AbstractContextManager[Session]:
        """One consistent snapshot, which never waits for a writer."""

    @abstractmethod
    def write(self, wait_seconds: float) -> AbstractContextManager[Session]:
        """Holds the hub's one write lock, and is on disk once it ends."""

    @contextmanager
    def _connection(self) -> Iterator[C]:
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            except BaseException as error:
                if isinstance(error, HeadwaterError) and self._roll_back(connection):
                    self._idle.append(connection)
                else:
                    connection.close()
                raise
            self._idle.append(connection)
        except self.driver_error as error:
            self.close()  # if the server went away, the idle connections went with it
            raise self._translate(error) from error

    def _roll_back(self, connection: Any) -> bool:
        with suppress(self.driver_error):
            connection.execute("ROLLBACK")
            return True
        return False

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
