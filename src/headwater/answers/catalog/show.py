"""`show` for an asset or a column."""

import re

import msgspec

from headwater.answers.assets.columns import find_column, known_schemas
from headwater.answers.assets.metadata import labels, metadata_of
from headwater.answers.assets.schema_history import Types, schema_history, touching
from headwater.answers.assets.tags import TagPropagation
from headwater.answers.catalog.column_history import value_report
from headwater.answers.catalog.entries import entry_of
from headwater.answers.health.assets import Histories
from headwater.answers.health.freshness import freshness
from headwater.answers.health.runs import CADENCE_RUNS, Runs, pruned_among
from headwater.answers.health.values import ValueHistories
from headwater.answers.lineage.hidden import hidden_edges
from headwater.answers.lineage.trace import contents_of
from headwater.answers.usage.reads import columns_read, usage_of
from headwater.model import times
from headwater.model.catalog.edits import LoggedEdit
from headwater.model.catalog.metadata import AssetMetadata, Meaning, contact_of
from headwater.model.events.contents import SchemaColumn, flattened
from headwater.model.keys import name_key
from headwater.model.log.changes import Annotate, Link, ManualChange
from headwater.model.messages import in_words
from headwater.model.names import containers, typed
from headwater.model.names.traits import Kind, column_identity, traits
from headwater.model.results.descriptions import (
    Business,
    ColumnMeaning,
    ColumnType,
    Description,
    Edit,
    HandChange,
    InheritedTag,
    Operational,
    RunSummary,
    Technical,
)
from headwater.store.db.database import Session
from headwater.store.graph import edits, merges, names
from headwater.store.graph.graph import Graph
from headwater.store.log import log

_PARTITION_KEY = re.compile(r"[/.`](\w+)=")
_EXTENSION = re.compile(r"(?i)\.(csv|tsv|jsonl?|ndjson|parquet|avro|orc|xlsx?|xml)(?:\.(?:gz|zst|bz2))?$")


def show_asset(session: Session, asset: str, column: str | None, most_runs: int, at: int | None = None) -> Description:
    until = times.AFTER_ALL if at is None else at
    metadata, graph = metadata_of(session, [asset], until)[asset], Graph(session, at=at, ever=True)
    schema = known_schemas(session, graph, [asset])[asset]
    made = [logged for _, logged in edits.about(session, list(map(name_key, metadata.names)))]
    made += [logged for logged in edits.links_at(session, "source", [name_key(asset)]) if logged not in made]
    made = sorted((logged for logged in made if _happened(logged) <= until), key=lambda logged: logged.position)
    histories = Histories(session, until)
    histories.load([asset])
    operational, last_write = _operational(histories, metadata, made, most_runs)
    measured = ValueHistories(histories).of(histories[asset], until)
    technical = _technical(metadata, operational, last_write, until)
    technical.schema_history, types = schema_history(session, asset, until)
    technical.columns = _column_types(schema, types)
    history = _history(session, made)
    description = Description(
        fqn=asset,
        subject="asset",
        name=metadata.name,
        kind=metadata.kind,
        platform=metadata.platform,
        names=metadata.names,
        dropped=asset in graph.dropped,
        container=_container(session, metadata),
        contents=contents_of(session, asset),
        technical=technical,
        business=_business(metadata, schema, history, TagPropagation(session, at=at, tagged_by=until).into(asset)),
        operational=operational,
        hidden=hidden_edges(session, out_of=[asset], into=[asset], at=at),
        pruned_before=pruned_among(session, operational),
    )
    if metadata.kind == "report":
        description.charts = _of_kind(session, "chart", {e.source for e in Graph(session, at=at).edges_into([asset])})
    elif metadata.kind == "chart":
        readers = {edge.target for edge in Graph(session, at=at).edges_out_of([asset])}
        description.dashboards = _of_kind(session, "report", readers)
    if column is not None:
        known = [each.name for each in metadata.columns.values()] + [
            c for m in measured for c in m.measured[-1].columns
        ]
        known += columns_read(session, asset) if column.lower() not in {each.name.lower() for each in schema} else ()
        column = find_column(session, asset, column, also=known, sure=True)
        _narrow(session, description, metadata, column, made)
    operational.values = value_report(measured, column)
    operational.usage = usage_of(session, [asset], column).get(asset)
    return description


def _happened(logged: LoggedEdit) -> int:
    """A change by hand may be recorded long after it was made."""
    return times.parse(logged.edit.at or "") if isinstance(logged.edit, ManualChange) else logged.time


def _of_kind(session: Session, kind: str, assets: set[str]) -> list[str]:
    """In the order of their titles."""
    found = labels(session, assets)
    return sorted(
        (each for each in assets if found[each].kind == kind), key=lambda each: (found[each].title or each, each)
    )


def _container(session: Session, metadata: AssetMetadata) -> str | None:
    """The nearest that the hub knows. A file that is in none of them still has its bucket or its folder."""
    above = [container for name in metadata.names for container in containers.containers_of(name)]
    if known := names.existing(session, above):
        return merges.shown_names(session, known[:1]).get(known[0], known[0])
    if above and traits(metadata.fqn).kind is Kind.PATH:
        return next(filter(containers.is_bucket, above), above[0])
    return None


def _column_types(schema: tuple[SchemaColumn, ...], types: Types, prefix: str = "") -> list[ColumnType]:
    return [
        ColumnType(c.name, c.type or types.get(prefix + c.name), _column_types(c.fields, types, f"{prefix}{c.name}."))
        for c in schema
    ]


def _operational(
    histories: Histories, metadata: AssetMetadata, made: list[LoggedEdit], most_runs: int
) -> tuple[Operational, RunSummary | None]:
    """Also gives the run that last wrote the asset."""
    runs = Runs(histories.session, histories.at)
    writes = runs.writes(metadata.names, max(CADENCE_RUNS, most_runs + 1))
    recent = runs.of_asset(metadata.names, writes, most_runs + 1)
    changes = [
        HandChange(
            times.to_datetime(_happened(logged)),
            edit.text,
            edit.column,
            logged.sender,
            times.to_datetime(logged.time),
        )
        for logged in made
        if isinstance(edit := logged.edit, ManualChange)
    ]
    operational = Operational(
        [runs.summary(run, metadata.fqn) for run in recent[:most_runs]],
        len(recent) > most_runs,
        freshness(histories[metadata.fqn], min(histories.at, times.now())),
        runs.assertions_on(metadata.fqn, metadata.names),
        sorted(changes, key=lambda change: change.at, reverse=True),
    )
    last = runs.load([runs.key_of(max(writes, key=lambda write: write.moment))]) if writes else []
    return operational, runs.summary(last[0], metadata.fqn) if last else None


def _technical(metadata: AssetMetadata, operational: Operational, last_write: RunSummary | None, at: int) -> Technical:
    technical = Technical(format=metadata.format, partition_keys=metadata.partition_keys)
    written = operational.freshness.last_written_at if operational.freshness else None
    updates = [written, *(change.at for change in operational.manual_changes)]
    if metadata.measure and metadata.measure[0] <= at:
        time, measure = metadata.measure
        technical.rows, technical.bytes, technical.files = measure.rows, measure.size, measure.files
        technical.rows_basis = "part" if measure.part else "estimated" if measure.is_estimate else "counted"
        technical.measured_at = times.to_datetime(time)
        updates.append(None if measure.updated is None else times.to_datetime(measure.updated))
    elif last_write and (last_write.rows, last_write.bytes) != (None, None):
        technical.rows, technical.bytes, technical.rows_basis = last_write.rows, last_write.bytes, "last write"
        technical.measured_at = written
    technical.updated_at = max(filter(None, updates), default=None)

    paths = [each.exact_fqn for each in last_write.assets if each.fqn == metadata.fqn] if last_write else []
    if technical.partition_keys is None and paths:
        own = _PARTITION_KEY.findall(metadata.fqn)
        technical.partition_keys = [key for key in _PARTITION_KEY.findall(paths[0]) if key not in own] or None
    if not technical.format and traits(metadata.fqn).kind is Kind.PATH:
        extensions = (_EXTENSION.search(typed.plain(name)) for name in (metadata.fqn, *paths))
        technical.format = next((found[1].lower() for found in extensions if found), None)
    return technical


def _business(
    metadata: AssetMetadata, schema: tuple[SchemaColumn, ...], history: list[Edit], inherited: list[InheritedTag]
) -> Business:
    columns: dict[str, ColumnMeaning] = {}
    for path, column in flattened(schema):
        meaning = metadata.columns.get(column_identity(metadata.fqn, path)) or Meaning(path)
        columns[column_identity(metadata.fqn, path)] = _column_meaning(path, meaning, column.description)
    for identity, meaning in metadata.columns.items():
        # What a producer said of a column goes with the column. What a person wrote stays.
        if identity not in columns and (not any(c.type for c in schema) or meaning.written != Meaning("").written):
            columns[identity] = _column_meaning(meaning.name, meaning, None)
    for each in inherited:
        own = columns.setdefault(column_identity(metadata.fqn, each.column), ColumnMeaning(each.column))
        own.tags, own.inherited = [*own.tags, each.tag], [*own.inherited, each]
    return Business(
        metadata.description,
        metadata.own.written.notes,
        metadata.owners,
        list(map(contact_of, metadata.owners)),
        metadata.inherited.fqn if metadata.inherited else None,
        metadata.tags,
        metadata.url,
        [each for each in columns.values() if each != ColumnMeaning(each.name)],
        [entry_of(entry, metadata.fqn) for entry in metadata.entries],
        history,
    )


def _column_meaning(name: str, meaning: Meaning, comment: str | None) -> ColumnMeaning:
    return ColumnMeaning(name, meaning.description or comment, meaning.written.notes, meaning.owners, meaning.tags)


def _history(session: Session, made: list[LoggedEdit]) -> list[Edit]:
    """Each has the time at which the hub received it, whatever date its file was given."""
    received, found = log.received_at(session, [logged.position for logged in made]), []
    for logged in reversed(made):
        at = received[logged.position]
        dated = "" if logged.time == at else f" (counts from {times.in_words(logged.time)})"
        found.append(Edit(times.to_datetime(at), logged.sender, in_words(logged.edit) + dated))
    return found


def _narrow(
    session: Session, description: Description, metadata: AssetMetadata, column: str, made: list[LoggedEdit]
) -> None:
    def is_it(name: str | None) -> bool:
        return name is not None and column_identity(metadata.fqn, name) == column_identity(metadata.fqn, column)

    def concerns_it(logged: LoggedEdit) -> bool:
        if isinstance(edit := logged.edit, Link):
            return is_it(edit.target_column if edit.target in metadata.names else edit.source_column)
        return isinstance(edit, Annotate | ManualChange) and is_it(edit.column)

    technical, whole, operational = description.technical, description.business, description.operational
    description.subject, description.column, description.contents = "column", column, []
    description.hidden = [
        edge
        for edge in description.hidden
        if not edge.source_column or is_it(edge.target_column if edge.target == metadata.fqn else edge.source_column)
    ]
    found = [msgspec.structs.replace(each, name=path) for path, each in _paths(technical.columns) if is_it(path)]
    technical.columns = found or [ColumnType(column, None)]
    technical.schema_history = list(touching(technical.schema_history, column))
    meaning = next((each for each in whole.columns if is_it(each.name)), ColumnMeaning(column))
    owners = meaning.owners or whole.owners
    description.business = Business(
        meaning.description,
        meaning.notes,
        owners,
        list(map(contact_of, owners)),
        None if meaning.owners or not owners else whole.owners_from or metadata.fqn,
        meaning.tags,
        columns=[meaning] if meaning.inherited else [],
        history=_history(session, list(filter(concerns_it, made))),
    )
    operational.assertions = [each for each in operational.assertions if is_it(each.column)]
    operational.manual_changes = [each for each in operational.manual_changes if not each.column or is_it(each.column)]


def _paths(columns: list[ColumnType], prefix: str = "") -> list[tuple[str, ColumnType]]:
    return [each for c in columns for each in [(prefix + c.name, c), *_paths(c.fields, f"{prefix}{c.name}.")]]
