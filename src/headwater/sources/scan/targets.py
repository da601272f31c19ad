"""Sorts what the user named into files, buckets and databases, and scans each."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from headwater.sources import Checkpoint, Context, Event, Item, Rejected, UsageError
from headwater.sources.events import envelope, lifecycle_facets
from headwater.sources.masking import without_credentials
from headwater.sources.names import Database, Dataset, locations
from headwater.sources.scan.databases.assets import database_items
from headwater.sources.scan.files.assets import file_items
from headwater.sources.scan.files.folders import Folders, without_values
from headwater.sources.scan.files.formats import TextOptions, suffix_of
from headwater.sources.scan.files.inventory import Inventory
from headwater.sources.scan.files.storage import Bucket, Storage

if TYPE_CHECKING:
    from sqlalchemy import URL

_SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"}
_URL = re.compile(r"(?s)([A-Za-z][\w+.:-]+)://(.*)")
DATABASE_SUFFIXES = (".db", ".db3", ".sqlite", ".sqlite3", ".duckdb", ".ddb")
_BESIDE_A_DATABASE = ("-shm", "-wal", "-journal", ".wal")


class Targets:
    """Making one checks every target, so that a mistyped one stops the command before anything is stored."""

    def __init__(self, targets: Sequence[str]) -> None:
        self._storages: dict[str, Storage] = {"file": Storage()}
        self._paths: dict[str, list[str]] = {}
        """By the bucket, or "file"."""
        self._databases: dict[Database, URL | None] = {}
        for target in targets:
            url = _URL.fullmatch(target)
            if url is None or url[1].lower() == "file":
                self._add_local(target)
            elif url[1].lower() in _SCHEMES:
                self._add_bucket(_SCHEMES[url[1].lower()], url[2].strip("/"))
            else:
                self._add_database(target)

    def _add_local(self, target: str) -> None:
        path = locations.local_path(target) if target and "\0" not in target else ""
        if not (os.path.isfile(path) or os.path.isdir(path)):
            raise _missing(target)
        if not path.endswith(_BESIDE_A_DATABASE):
            self._paths.setdefault("file", []).append(path.replace(os.sep, "/"))

    def _add_bucket(self, scheme: str, path: str) -> None:
        if not re.fullmatch(r"[\w.-]+", path.partition("/")[0]):
            hint = f"Write {scheme}://bucket/path, and give credentials as the cloud's own tools take them."
            raise UsageError(f"An address at {scheme}:// doesn't start with a bucket's name.", hint=hint)
        if scheme not in self._storages:
            self._storages[scheme] = Bucket(scheme)
        self._paths.setdefault(f"{scheme}://{path.partition('/')[0]}", []).append(path)

    def _add_database(self, target: str) -> None:
        url = locations.parsed_url(target)
        database = locations.database(url)
        if database is None:
            raise UsageError("A database in memory can't be scanned.", hint="Name its file, as in sqlite:///shop.db.")
        if database.path and not os.path.isfile(database.path):
            raise _missing(database.path)
        self._databases[database] = None if database.path else self._usable(url)

    def _usable(self, url: "URL") -> "URL":
        from headwater.sources.scan.databases.engines import usable

        return usable(url)

    def _walk(self, place: str, *, fold_dates: bool) -> tuple[Storage, Folders, dict[str, str]]:
        """Finds the files of a bucket, or of this machine. Those that are databases are given apart, with dialects."""
        storage, paths = self._storages[place.partition(":")[0]], self._paths[place]
        folders, named, dialects = Folders(storage, fold_dates=fold_dates), set(paths), {}
        for path in dict.fromkeys(paths):
            try:
                folders.add(storage.entry(path))
            except storage.errors as error:
                where, cause = storage.label(path), storage.cause(error)
                folders.problems.append(Rejected(without_values(where), without_values(cause)))
        folders.complete()
        for files in () if isinstance(storage, Bucket) else folders.assets.values():
            for path in list(files):
                if path.endswith(_BESIDE_A_DATABASE):
                    del files[path]
                elif (path in named or suffix_of(path) in DATABASE_SUFFIXES) and (dialect := dialect_of_file(path)):
                    self._databases[locations.database_file(files.pop(path).path, dialect)] = None
                    dialects[path] = dialect
        return storage, folders, dialects


class Scan(Targets):
    def __init__(self, targets: Sequence[str], schemas: set[str], text: TextOptions) -> None:
        super().__init__(targets)
        self._schemas, self._text = schemas, text

    def items(self, context: Context, *, fold_dates: bool) -> Iterator[Item]:
        remembering = _Remembering(context)
        inventories = {place: Inventory(context, place) for place in self._paths}
        for place, inventory in inventories.items():
            yield from map(remembering.note, self._file_items(place, inventory, fold_dates))
        for database, url in self._databases.items():
            try:
                yield from map(remembering.note, database_items(database, url, self._schemas, remembering))
            except UsageError as error:  # a missing extra, which only the file's contents could show
                yield Rejected(locations.as_text(database.path or ""), str(error))
        for inventory in inventories.values():
            yield from inventory.checkpoints()

    def _file_items(self, place: str, inventory: Inventory, fold_dates: bool) -> Iterator[Item]:
        storage, folders, dialects = self._walk(place, fold_dates=fold_dates)
        yield from folders.problems
        for path, dialect in dialects.items():
            inventory.found(path, dialect=dialect)
        yield from file_items(storage, folders, set(self._paths[place]), self._text, inventory)
        for asset, before in inventory.vanished(folders.lacks):
            if before.dialect:
                self._databases[locations.database_file(asset, before.dialect)] = None
            else:
                gone = storage.dataset(asset).json | {"facets": lifecycle_facets("DROP")}
                yield Event(storage.label(asset), envelope("DatasetEvent", dataset=gone))


class _Remembering:
    """Sees what this scan has found, which may not be committed yet. A view can read a file."""

    def __init__(self, context: Context) -> None:
        self._context, self.settings = context, context.settings
        self.declared_jobs, self.fuller_names = context.declared_jobs, context.fuller_names
        self.routines, self.callers = context.routines, context.callers
        self._positions: dict[str, str] = {}
        self._columns: dict[str, dict[str, str | None]] = {}

    def note(self, item: Item) -> Item:
        match item:
            case Checkpoint():
                self._positions[item.key] = item.value
            case Event(body={"dataset": {"namespace": "file", "name": path, "facets": {"schema": schema}}}):
                self._columns[Dataset("file", path).fqn] = dict.fromkeys(field["name"] for field in schema["fields"])
        return item

    def schemas(self, assets: Collection[str]) -> dict[str, dict[str, str | None]]:
        return self._context.schemas(assets) | {each: self._columns[each] for each in assets if each in self._columns}

    def position(self, key: str) -> str | None:
        return self._positions.get(key) or self._context.position(key)


def _missing(target: str) -> UsageError:
    # What isn't a path may be a connection string.
    where = without_credentials(target.rpartition("@")[2] if ":" in target else target)
    where = re.sub(r"(?is)(password|pwd)\s*=.*", r"\1=***", where)
    hint = "Check the path, or give a database as a URL; nothing was read."
    return UsageError("There is no such file or folder.", where=where or "''", hint=hint)


def dialect_of_file(path: str) -> str | None:
    # Closing a file lets go of this process's locks on it, and an open hub may be holding some.
    if os.path.exists(f"{path}-shm"):
        return "sqlite"
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(16)
        return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None
    return None
