"""Finds the tables and files that a profile covers, and makes an event of each one's metrics."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple

from sqlalchemy import URL

from headwater.model.events.metrics import ProfilePlan
from headwater.sources import Checkpoint, Context, Event, Gap, Ignored, Item, Rejected, UsageError, times
from headwater.sources.events import Json, envelope, facet
from headwater.sources.names import Database, Dataset
from headwater.sources.scan.columns import UnreadableFileError
from headwater.sources.scan.databases import assets
from headwater.sources.scan.files.assets import is_worth_opening
from headwater.sources.scan.files.folders import without_values
from headwater.sources.scan.files.formats import TextOptions
from headwater.sources.scan.files.inventory import Inventory
from headwater.sources.scan.profiles import facets
from headwater.sources.scan.profiles.bigquery import BigQueryTables
from headwater.sources.scan.profiles.databases import database_relation
from headwater.sources.scan.profiles.files import UnknownFormatError, file_relation
from headwater.sources.scan.profiles.queries import ProfiledTable, ValueType, aggregate
from headwater.sources.scan.targets import Targets

_NO_KEY = "Categories are left out, since the hub's signing key is not here. Name it in HEADWATER_KEY_FILE."


class ProfileOptions(NamedTuple):
    schemas: set[str]
    tables: set[str]
    by: str | None
    at: int | None
    seconds: float
    most_bytes: int
    text: TextOptions


class _Subject(NamedTuple):
    where: str
    title: str
    """What `--table` may give the end of."""
    dataset: Dataset
    facets: Json
    open: Callable[[], AbstractContextManager[ProfiledTable]]
    is_named: bool = True

    @property
    def names(self) -> list[str]:
        links = self.facets.get("symlinks", {}).get("identifiers", ())
        return [self.dataset.fqn, *(Dataset(each["namespace"], each["name"]).fqn for each in links)]

    def is_called(self, table: str) -> bool:
        return f".{self.title}".lower().endswith((f".{table.lower()}", f"/{table.lower()}"))


class Profile(Targets):
    def __init__(self, targets: Sequence[str], options: ProfileOptions) -> None:
        super().__init__(targets)
        self._options, self._subjects = options, list[_Subject]()
        self._notes: list[Item] = []

    def _usable(self, url: URL) -> URL:
        return url if url.get_backend_name() == "bigquery" else super()._usable(url)

    def find(self, context: Context, *, fold_dates: bool) -> list[str]:
        """Lists what is to be measured, and returns its FQNs."""
        for place in self._paths:
            self._find_files(place, Inventory(context, place), fold_dates)
        for database, url in self._databases.items():
            try:
                self._find_tables(database, url, context)
            except UnreadableFileError as error:
                self._notes.append(Rejected(assets.label_of(database), str(error)))
        for table in sorted(self._options.tables):
            is_hidden = any(isinstance(note, Rejected) for note in self._notes)
            if not is_hidden and not any(each.is_called(table) for each in self._subjects):
                hint = "Give a name such as orders or sales.orders, and check --schema. Nothing was measured."
                raise UsageError("There is no such table.", where=table, hint=hint)
        if self._options.tables:
            self._subjects = [each for each in self._subjects if any(map(each.is_called, self._options.tables))]
        return [name for each in self._subjects for name in each.names]

    def _find_files(self, place: str, inventory: Inventory, fold_dates: bool) -> None:
        storage, folders, _ = self._walk(place, fold_dates=fold_dates)
        named, text = set(self._paths[place]), self._options.text
        self._notes += folders.problems
        for asset, found in sorted(folders.assets.items()):
            files, where = (
                sorted(each for each in found.values() if is_worth_opening(each, named)),
                storage.label(asset),
            )
            if asset in folders.delta_tables:
                self._notes.append(Gap(where, "A Delta table keeps the files of old versions, so it is not measured."))
            elif files:
                own = text._replace(has_header=inventory.has_header(asset)) if text.has_header is None else text
                opener = partial(file_relation, storage, files, own, self._options.seconds)
                is_named = not named.isdisjoint(found)
                self._subjects.append(_Subject(where, asset, storage.dataset(asset), {}, opener, is_named))

    def _find_tables(self, database: Database, url: URL | None, context: Context) -> None:
        label, options = assets.label_of(database), self._options
        bigquery = url and database.dialect == "bigquery" and BigQueryTables(url, options.seconds, options.most_bytes)
        if bigquery:
            database, tables = dataclasses.replace(database, name=bigquery.project), bigquery.listed(options.schemas)
        else:
            tables, _ = assets.users_tables(assets.catalog_of(database, url, options.schemas), options.schemas)
        if not tables:
            where = f" in {', '.join(sorted(options.schemas))}" if options.schemas else ""
            self._notes.append(Ignored(label, f"It has no tables{where}."))
        elif dbt_namespace := assets.dbt_namespace_of(database, context):
            self._notes.append(Checkpoint(f"scan owner {dbt_namespace}", label))
        for table in tables:
            title = ".".join(filter(None, [table.schema, table.name]))
            dataset, described = database.table(table.schema, table.name), {}
            if bigquery:
                opener = partial(bigquery.relation, table, 2 if options.by else 1)
            else:
                opener = partial(database_relation, database, url, table, options.seconds)
                described = assets.table_facets(table, database, dbt_namespace)
            self._subjects.append(
                _Subject(f"{label} ({title})", f"{database.name}.{title}", dataset, described, opener)
            )

    def items(self, plan: ProfilePlan, key: bytes | None, wanted: set[str] | None) -> Iterator[Item]:
        """`wanted` limits it to some assets, by their shown names."""
        yield from self._notes
        subjects = [s for s in self._subjects if wanted is None or any(plan.assets.get(n) in wanted for n in s.names)]
        if self._subjects and not subjects:
            yield Gap("--upstream-of", "None of these tables is known to feed it, so nothing was measured.")
        if subjects and not key:
            yield Gap("profile", _NO_KEY)
        for subject in subjects:
            try:
                yield from self._measure(subject, plan, key)
            except UnreadableFileError as error:
                is_stray = isinstance(error, UnknownFormatError) and not subject.is_named
                yield (Ignored if is_stray else Rejected)(without_values(subject.where), without_values(str(error)))

    def _measure(self, subject: _Subject, plan: ProfilePlan, key: bytes | None) -> Iterator[Item]:
        at, by = times.now() if self._options.at is None else self._options.at, self._options.by
        sensitive = {column for name in subject.names for column in plan.sensitive.get(name, ())}

        def counted_only(column: str) -> bool:
            return not sensitive.isdisjoint(("*", column.lower()))

        with subject.open() as relation:
            whole = aggregate(relation, counted_only)[""]
            metrics = facets.metrics_of(whole, relation, key) | ({"hashId": facets.hash_id(key)} if key else {})
            dated = next((c for c in relation.typed_columns() if by and c.name.lower() == by.lower()), None)
            if dated and dated.type & (ValueType.DATE | ValueType.TEXT) and not counted_only(dated.name):
                days = aggregate(relation, counted_only, dated, times.to_text(at)[:10])
                metrics["days"] = facets.days_of(days, whole, relation, key)
        if by and not metrics.get("days"):
            why = "is tagged as sensitive" if dated and counted_only(dated.name) else "holds no past dates"
            cause = f"Its column {by} {why}" if dated else f"It has no column {by}"
            yield Gap(subject.where, f"{cause}, so its past days were not worked out.")
        layout = subject.facets.get("headwater_layout", facet()) | {"rowsEstimated": relation.share < 1}
        measured = {"headwater_layout": layout, "dataQualityMetrics": facet(**metrics)}
        dataset = subject.dataset.json | {"facets": subject.facets | measured}
        yield Event(subject.where, envelope("DatasetEvent", eventTime=times.to_text(at), dataset=dataset))
