"""What an adapter works with while it reads a file or a service."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlsplit

from headwater.sources import (
    Gap,
    Item,
    Rejected,
    SourceFile,
    UnavailableError,
    UsageError,
    limits,
    missing_extra,
    shortened,
    times,
)
from headwater.sources.history.executions import Execution
from headwater.sources.history.exports.cells import Clock
from headwater.sources.history.exports.rows import Fits, Row, filled, rows_of
from headwater.sources.masking import mask_error

RowReader = Callable[[str, Row, Clock], Execution | list[Execution] | None]
"""Raises ValueError for a bad row, and gives None for one that is of no interest."""

_MOST_WARNINGS = 50
_PAGE = 2_000
_TIME_COLUMNS = ("start_time", "end_time", "event_time", "timestamp", "log_time")


class HistoryInput:
    """Collects what went wrong. A history repeats itself, so each warning is given once, with its count."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.settings, self.clock = settings, Clock(settings)
        self.unseen: str | None = None
        """Why some statements are missing, so that nothing is called unused on the strength of this history."""
        self._rejected: list[Rejected] = []
        self._warnings: dict[str, tuple[str, int]] = {}

    def warn(self, where: str, cause: str) -> None:
        first, count = self._warnings.get(cause, (where, 0))
        self._warnings[cause] = first, count + 1

    def miss(self, where: str, cause: str) -> None:
        self.unseen = cause
        self.warn(where, cause)

    def reject(self, where: str, cause: str) -> None:
        """The row itself is not kept, since it holds literals."""
        self.unseen = self.unseen or "Some of the history could not be read."
        if len(self._rejected) < limits.REJECTED_KEPT:
            self._rejected.append(Rejected(where, cause))
        else:
            self.warn(where, "More rows than those listed were rejected.")

    def problems(self) -> Iterator[Item]:
        yield from self._rejected
        found = sorted(self._warnings.items(), key=lambda each: -each[1][1])
        for cause, (where, count) in found[:_MOST_WARNINGS]:
            yield Gap(where, cause + f" This happens {count:,} times." * (count > 1))
        if more := found[_MOST_WARNINGS:]:
            yield Gap(
                more[0][1][0], f"There are {len(more):,} more kinds of warning. `headwater gaps` has what is missing."
            )

    def exported(
        self, file: SourceFile, fits: Fits, read: RowReader, *, escapes_tabs: bool = False
    ) -> Iterator[Execution]:
        def every_time() -> Iterator[str]:
            again = rows_of(file, fits, escapes_tabs=escapes_tabs) if file.path and file.path.is_file() else ()
            rows = (each[1] for each in again if not isinstance(each, Rejected))
            return (str(row[name]) for row in rows for name in _TIME_COLUMNS if name in row)

        return self.executions(rows_of(file, fits, escapes_tabs=escapes_tabs), read, Clock(self.settings, every_time))

    def executions(
        self, rows: Iterable[tuple[str, Row] | Rejected], read: RowReader, clock: Clock | None = None
    ) -> Iterator[Execution]:
        clock = clock or self.clock
        for each in rows:
            if isinstance(each, Rejected):
                self.reject(each.where, each.cause)
                continue
            try:
                if found := read(*each, clock):
                    yield from found if isinstance(found, list) else [found]
            except ValueError as error:
                self.reject(each[0], str(error))
            except (TypeError, AttributeError, LookupError, OverflowError):
                self.reject(each[0], "This row is not in the shape that the system gives it. Export it unchanged.")


class Fetch(HistoryInput):
    def __init__(self, settings: Mapping[str, str], start: int | None, counters: dict[str, int]) -> None:
        super().__init__(settings)
        self.start = start
        """The statements that ended from then on are wanted. None for all."""
        self.counters = counters
        """Kept from one pull to the next."""

    def since(self, margin: int = 0) -> str:
        """The start, in UTC and in the form that every system reads."""
        return f"{times.to_datetime(max((self.start or 0) - margin, times.DAY)):%Y-%m-%d %H:%M:%S}"


class Service(NamedTuple):
    namespace: str
    lag: int
    """How long after a statement ends it may still appear in the history. Each pull looks back so far."""
    executions: Callable[[Fetch], Iterable[Execution]]


def query_rows(cursor: Any, where: str, sql: str) -> Iterator[tuple[str, Row]]:
    """Of a DB-API cursor."""
    cursor.execute(sql)
    names = [column[0] for column in cursor.description]
    while page := cursor.fetchmany(_PAGE):
        yield from ((where, filled(zip(names, values, strict=True))) for values in page)


def server_url(settings: Mapping[str, str], example: str) -> SplitResult:
    try:
        url = urlsplit(settings["url"])
        if url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise UsageError("The server's URL can't be understood.", hint=f"Write it like {example}.")


def host_of(url: SplitResult) -> str:
    return f"[{url.hostname}]" if ":" in (url.hostname or "") else url.hostname or ""


@contextmanager
def importing(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        raise missing_extra(extra, f"`pull {extra}`") from None


@contextmanager
def calling(
    where: str, errors: tuple[type[Exception], ...], is_passing: Callable[[Any], bool], privilege: str
) -> Iterator[None]:
    """Turns a client's errors into ours. `is_passing` says whether a later try may work."""
    try:
        yield
    except errors as error:
        what = f"The history can't be fetched: {said(error)}"
        if is_passing(error):
            raise UnavailableError(what, where=where, hint="Check the address, and try again.") from None
        raise UsageError(what, where=where, hint=f"Check the credentials. The user needs {privilege}.") from None


def said(error: Exception) -> str:
    return shortened(mask_error(" ".join(str(error).split())), 300).rstrip(".") + "."
