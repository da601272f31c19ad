"""One event for each asset that files make up."""

from collections.abc import Collection, Iterator
from itertools import islice

from headwater.model.events.contents import SchemaColumn
from headwater.sources import Event, Gap, Ignored, Item, Rejected, times
from headwater.sources.events import Json, envelope, facet, lifecycle_facets
from headwater.sources.names import paths
from headwater.sources.scan.columns import Contents, UnreadableFileError, merged, metric_facets, schema_facets, type_of
from headwater.sources.scan.files import formats
from headwater.sources.scan.files.folders import Folders, partitions, without_values
from headwater.sources.scan.files.inventory import Inventory
from headwater.sources.scan.files.storage import ListedPath, Storage

Outcome = Contents | str | None
"""A file's contents, or why it can't be read, or None if its format isn't known."""


def file_items(
    storage: Storage, folders: Folders, named: Collection[str], options: formats.TextOptions, inventory: Inventory
) -> Iterator[Item]:
    assets = {asset: sorted(files.values()) for asset, files in sorted(folders.assets.items())}
    said = {
        asset: inventory.has_header(asset) if options.has_header is None else options.has_header for asset in assets
    }
    every = ((options._replace(has_header=said[asset]), file) for asset, files in assets.items() for file in files)
    outcomes = storage.map(lambda each: _outcome(storage, named, *each), every)
    for asset, files in assets.items():
        total = _Total(asset)
        for file, outcome in zip(files, islice(outcomes, len(files)), strict=True):
            where = storage.label(file.path)
            if isinstance(outcome, Contents):
                if outcome.doubt and outcome.doubt not in total.doubts:
                    yield Gap(where, outcome.doubt)
                total.add(file, outcome)
            elif outcome is None and file.path not in named:
                yield Ignored(where, "Its format is not known.")
            else:
                total.is_partial = True
                # A rejection is stored, and a warning only shown.
                yield Rejected(without_values(where), without_values(outcome or formats.UNKNOWN))
                if without_values(where) != where:
                    yield Gap(where, "This file is left out of the totals.")
        is_delta = asset in folders.delta_tables
        if total.files and is_delta:
            yield Gap(storage.label(asset), "A Delta table keeps the files of old versions, so its rows are unknown.")
        if total.files:
            facets = total.facets(is_delta=is_delta)
            if inventory.found(asset, has_header=said[asset]).came_back:  # a description alone would not undo the drop
                facets |= lifecycle_facets("CREATE")
            dataset = storage.dataset(asset).json | {"facets": facets}
            yield Event(storage.label(asset), envelope("DatasetEvent", dataset=dataset))


def is_worth_opening(file: ListedPath, named: Collection[str]) -> bool:
    is_bare_part = not formats.suffix_of(file.name).strip(".c0123456789") and paths.whole(file.path) != file.path
    return bool(formats.may_be_data(file.name) or file.path in named or is_bare_part or partitions(file.path))


def _outcome(storage: Storage, named: Collection[str], options: formats.TextOptions, file: ListedPath) -> Outcome:
    if not is_worth_opening(file, named):
        return None
    if "*" in without_values(file.path):
        return "A * in a path stands for the whole folder, so this file can't have a name of its own. Rename it."
    try:
        return formats.read(storage, file, options)
    except UnreadableFileError as error:
        return str(error)
    except storage.errors as error:
        return storage.cause(error)


class _Total:
    def __init__(self, asset: str) -> None:
        self._asset = asset
        self._format = self._day = ""
        self._columns: tuple[SchemaColumn, ...] = ()
        self._partitions: dict[str, set[str]] = {}
        self._rows = self._size = 0
        self._modified: int | None = None
        self.files = 0
        self.doubts: set[str] = set()
        self.is_partial = False

    def add(self, file: ListedPath, contents: Contents) -> None:
        """Files come in order of name. A daily file has the latest day's columns, so that a lost one shows."""
        day = paths.whole(file.path) if paths.DATE in self._asset and not partitions(file.path) else ""
        earlier = self._columns
        if day != self._day and contents.columns:
            names = {column.name for column in contents.columns}
            self._day, earlier = day, tuple(column for column in earlier if column.name in names)
        if contents.columns != self._columns:
            self._columns = merged(earlier, contents.columns, widen=contents.format != "parquet")
        for key, value in partitions(file.path).items():
            self._partitions.setdefault(key, set()).add(value)
        self._format = contents.format
        self.files, self._rows, self._size = self.files + 1, self._rows + contents.rows, self._size + file.size
        self._modified = max(filter(None, [self._modified, file.modified]), default=None)
        self.doubts.update(filter(None, [contents.doubt]))

    def facets(self, *, is_delta: bool) -> Json:
        stored = {column.name for column in self._columns}
        keys = [
            SchemaColumn(key, type_of(values), None, ())
            for key, values in self._partitions.items()
            if key not in stored
        ]
        updated = self._modified and times.to_text(self._modified)
        return {
            "datasetType": facet(datasetType="FILE"),
            "storage": facet(storageLayer="delta" if is_delta else "file", fileFormat=self._format),
            "headwater_layout": facet(
                partitionKeys=list(self._partitions), rowsEstimated=self.is_partial or bool(self.doubts)
            ),
            **schema_facets([*self._columns, *keys]),
            **metric_facets(None if is_delta else self._rows, self._size, fileCount=self.files, lastUpdated=updated),
        }
