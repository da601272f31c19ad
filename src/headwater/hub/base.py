"""The methods of a hub. What depends on the caller's own files and arguments is done here, for both kinds."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path
from typing import Self

from headwater.answers.tables import Chunk
from headwater.answers.trace import Question
from headwater.hub.tally import Tally
from headwater.model import limits, times
from headwater.model.errors import AmbiguousNameError, NotFoundError, UsageError, shortened
from headwater.model.results import (
    Asset,
    Direction,
    ExportReport,
    IngestReport,
    Problem,
    RebuildReport,
    RejectedEvent,
    RetireReport,
    Trace,
)
from headwater.sources import Item

StrPath = str | os.PathLike[str]
Schema = dict[str, str | None]
Time = str | datetime | date


class Hub(ABC):
    """Made by `headwater.connect`. Methods and arguments are named as the commands and flags are."""

    def ingest(
        self,
        *paths: StrPath | Iterable[StrPath],
        format: str | None = None,
        dialect: str | None = None,
        namespace: str | None = None,
        default_database: str | None = None,
        default_schema: str | None = None,
        var: Mapping[str, str] | None = None,
        set: Mapping[str, str] | None = None,
        on_problem: Callable[[Problem], None] | None = None,
        on_progress: Callable[[int, int | None], None] | None = None,
    ) -> IngestReport:
        """Store the lineage in files and folders. A bad record is reported, and the rest are kept.

        `on_problem` hears of each problem as it is found, and `on_progress` of the bytes read and their total.
        """
        from headwater.sources.files import find_files
        from headwater.sources.reading import Reading, load_sources

        done, total = 0, None

        def on_read(size: int) -> None:
            nonlocal done
            done += size
            if on_progress:
                on_progress(done, total)

        listed = [each for path in paths for each in ([path] if isinstance(path, str | os.PathLike) else path)]
        sources, files = load_sources(format), find_files(listed, on_read)
        if on_progress and all(file.path and file.path.is_file() for file in files):
            total = sum(file.path.stat().st_size for file in files if file.path)
        flags = {
            "dialect": dialect,
            "namespace": namespace,
            "default_database": default_database,
            "default_schema": default_schema,
            **{f"var.{name}": value for name, value in (var or {}).items()},
        }
        settings = {**(set or {}), **{name: str(value) for name, value in flags.items() if value is not None}}
        tally = Tally(on_problem)
        self._deliver(Reading(sources, _Context(self, settings), forced=format is not None).items(files), tally)
        return tally.report

    def upstream(
        self,
        asset: StrPath,
        *,
        column: str | None = None,
        depth: int | None = None,
        at: Time | None = None,
        ever: bool = False,
    ) -> Trace:
        """Where an asset, or one of its columns, comes from."""
        return self._ask("upstream", asset, column, depth, at, ever)

    def downstream(
        self,
        asset: StrPath,
        *,
        column: str | None = None,
        depth: int | None = None,
        at: Time | None = None,
        ever: bool = False,
    ) -> Trace:
        """Where an asset, or one of its columns, goes."""
        return self._ask("downstream", asset, column, depth, at, ever)

    def alias(self, name: StrPath, shown: StrPath, *, remove: bool = False) -> list[Asset]:
        """Say that two names are one asset, to be shown as the second. Returns the assets that they now are."""
        return self._alias(self._located(name), self._located(shown), remove)

    @abstractmethod
    def retire(self, job: str) -> RetireReport:
        """End a job's edges. They stay in history, and a later run brings them back."""

    @abstractmethod
    def rebuild(self, *, fold_paths: bool | None = None) -> RebuildReport:
        """Make the graph again from the log. `fold_paths` changes that setting, for the past too."""

    def rejected(self, *, limit: int = limits.REJECTED_KEPT) -> list[RejectedEvent]:
        """The records that were refused, newest first."""
        if limit < 1:
            raise UsageError(f"The limit is {limit}.", hint="Give 1 or more.")
        return self._rejected(min(limit, limits.REJECTED_KEPT))

    def export(self, folder: StrPath, *, format: str = "csv") -> ExportReport:
        """Write the assets, relationships and runs, from one snapshot."""
        from headwater.sinks.csv_export import write_csv

        if format != "csv":
            raise UsageError(f"There is no export format {format!r}.", hint="Use csv.")
        return write_csv(self._tables(), Path(os.path.expanduser(folder)))

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(
        self, direction: Direction, asset: StrPath, column: str | None, depth: int | None, at: Time | None, ever: bool
    ) -> Trace:
        return self._trace(question(self._located(asset), direction, column, depth, at, ever))

    def _located(self, asset: StrPath) -> str:
        """A relative path means a file of the caller's, which a server knows nothing about."""
        text = os.fspath(asset).encode(errors="replace").decode()
        if text.startswith(("./", "../", ".\\", "..\\", "~/")) or text in (".", ".."):
            return os.path.abspath(os.path.expanduser(text))
        if not os.path.isabs(text) and os.path.lexists(text):
            with suppress(NotFoundError, AmbiguousNameError):
                self._trace(Question(os.path.abspath(text), "upstream", depth=0))
                return os.path.abspath(text)
        return text

    @abstractmethod
    def _deliver(self, items: Iterator[Item], tally: Tally) -> None: ...

    @abstractmethod
    def _trace(self, question: Question) -> Trace: ...

    @abstractmethod
    def _alias(self, name: str, shown: str, remove: bool) -> list[Asset]: ...

    @abstractmethod
    def _rejected(self, limit: int) -> list[RejectedEvent]: ...

    @abstractmethod
    def _tables(self) -> Iterator[Chunk]: ...

    @abstractmethod
    def _schemas(self, assets: Collection[str]) -> dict[str, Schema]: ...

    @abstractmethod
    def _position(self, key: str) -> str | None: ...


class _Context:
    def __init__(self, hub: Hub, settings: Mapping[str, str]) -> None:
        self._hub, self.settings = hub, settings

    def schemas(self, assets: Collection[str]) -> dict[str, Schema]:
        return self._hub._schemas(assets) if assets else {}

    def position(self, key: str) -> str | None:
        return self._hub._position(key)


def question(
    asset: str, direction: Direction, column: str | None, depth: int | None, at: Time | None, ever: bool
) -> Question:
    if depth is not None and depth < 0:
        raise UsageError(f"The depth is {depth}.", hint="Give 0 or more, or leave it out for every level.")
    if column == "":
        raise UsageError("The column's name is empty.", hint="Name a column, or leave it out to trace the table.")
    column = column and column.encode(errors="replace").decode()
    return Question(asset, direction, column, depth, None if at is None else _moment(at), ever)


def _moment(at: Time) -> int:
    try:
        if isinstance(at, str):
            return times.parse(at)
        return times.from_datetime(at if isinstance(at, datetime) else datetime.combine(at, time()))
    except ValueError:
        hint = "Write it like 2026-03-02 or 2026-03-02T05:00:00+01:00; with no zone it is UTC."
        raise UsageError(f"{shortened(str(at))!r} is not a time.", hint=hint) from None
