"""Dataset properties that producers report, such as descriptions, owners and tags. The latest value wins."""

from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum

import msgspec
from msgspec.structs import replace

from headwater.model import times
from headwater.model.events import facets, jobs
from headwater.model.events.contents import Value
from headwater.model.events.facets import Facets
from headwater.model.events.metrics import TableMetrics, column_metrics, daily_metrics, hash_id_in
from headwater.model.keys import key_of, pack
from headwater.model.names.openlineage import Named


class Aspect(IntEnum):
    DESCRIPTION = 0
    OWNERS = 1
    TAGS = 2
    """Pairs of a column, or "" for the whole asset, and a tag."""
    COLUMN_DESCRIPTIONS = 3
    KIND = 4
    URL = 5
    FORMAT = 6
    PARTITION_KEYS = 7
    MEASURE = 8
    METRICS = 9
    DAILY_METRICS = 10
    TITLE = 11
    """What people call an asset whose name is an id."""


WITH_HISTORY = (Aspect.OWNERS, Aspect.TAGS, Aspect.METRICS, Aspect.DAILY_METRICS)

Property = tuple[str, int, bytes]
"""A name, an aspect, and its packed value, which is nil if the facet was deleted."""


class Measure(Value, frozen=True):
    rows: int | None
    size: int | None
    files: int | None
    updated: int | None
    is_estimate: bool
    part: str | None
    """The file or partition that was measured, if it was not the whole asset."""


_FACETS = {
    "documentation": Aspect.DESCRIPTION,
    "ownership": Aspect.OWNERS,
    "tags": Aspect.TAGS,
    "datasetType": Aspect.KIND,
    "headwater_title": Aspect.TITLE,
    "dataSource": Aspect.URL,
    "storage": Aspect.FORMAT,
    "headwater_layout": Aspect.PARTITION_KEYS,
    "dataQualityMetrics": Aspect.MEASURE,
}


def properties_in(named: Named, given: Facets, schema: facets.Schema | None) -> tuple[Property, ...]:
    """An empty facet means that the producer doesn't know, so it replaces nothing."""
    said: dict[Aspect, object] = {}
    if not given.names().isdisjoint(_FACETS):
        said = {aspect: None for name, aspect in _FACETS.items() if given.is_deleted(name)}
        said |= {aspect: value for aspect, value in _said(named, given) if value}
        if (layout := given.get("headwater_layout", facets.DatasetLayout)) and layout.partition_keys is not None:
            said[Aspect.PARTITION_KEYS] = layout.partition_keys
    documented = given.get("headwater_columnDocumentation", facets.ColumnDocumentation)
    if described := (documented.fields if documented else {}) | dict(_descriptions((schema and schema.fields) or [])):
        said[Aspect.COLUMN_DESCRIPTIONS] = sorted(described.items())
    return tuple((named.fqn, int(aspect), pack(value)) for aspect, value in said.items())


def _said(named: Named, given: Facets) -> Iterator[tuple[Aspect, object]]:
    yield Aspect.DESCRIPTION, description_in(given)
    yield Aspect.OWNERS, owners_in(given)
    yield Aspect.TAGS, tags_in(given)
    yield from measures_in(named, given)
    if titled := given.get("headwater_title", facets.Titled):
        yield Aspect.TITLE, titled.title.strip()
    if storage := given.get("storage", facets.StorageFormat):
        yield Aspect.FORMAT, (storage.file_format or storage.storage_layer or "").lower()
    if kind := given.get("datasetType", facets.DatasetType):
        yield Aspect.KIND, kind.dataset_type.lower()
        # For a table this facet is the database's address, which is no link to follow.
        if kind.dataset_type.upper() in ("REPORT", "DASHBOARD", "CHART", "DATASET", "MODEL"):
            source = given.get("dataSource", facets.DataSource)
            yield Aspect.URL, source.uri if source and is_web_address(source.uri or "") else None


def is_web_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def description_in(given: Facets) -> str | None:
    facet = given.get("documentation", facets.Documentation)
    return (facet and facet.description and facet.description.strip()) or None


def owners_in(given: Facets) -> list[str]:
    facet = given.get("ownership", facets.Ownership)
    return list(dict.fromkeys(name for owner in (facet and facet.owners) or () if (name := owner.name.strip())))


def tags_in(given: Facets) -> list[tuple[str, str]]:
    facet = given.get("tags", facets.Tags)
    return sorted({(tag.field or "", _tag_text(tag)) for tag in (facet and facet.tags) or () if tag.key.strip()})


def _tag_text(tag: facets.Tag) -> str:
    """Airflow repeats a plain tag as its own value."""
    value = "" if tag.value is None else str(tag.value).strip()
    return tag.key.strip() if value.lower() in ("", "true", tag.key.lower()) else f"{tag.key.strip()}={value}"


def measures_in(named: Named, given: Facets) -> Iterator[tuple[Aspect, object]]:
    metrics = given.get("dataQualityMetrics", facets.QualityMetrics)
    if not metrics:
        return
    updated = None
    with suppress(ValueError):
        updated = times.parse(metrics.last_updated or "")
    counts = [
        each if 0 <= (each or 0) < 2**63 else None for each in (metrics.row_count, metrics.bytes, metrics.file_count)
    ]
    rows, size, files = counts
    layout = given.get("headwater_layout", facets.DatasetLayout)
    is_estimate = bool(layout and layout.rows_estimated)
    if (rows, size, files, updated) != (None, None, None, None):
        yield Aspect.MEASURE, Measure(rows, size, files, updated, is_estimate, named.exact)
    if (columns := column_metrics(metrics.column_metrics)) or rows is not None:
        yield Aspect.METRICS, TableMetrics(rows, is_estimate, bool(named.exact), columns, None, hash_id_in(metrics))
    if days := daily_metrics(metrics, is_estimate=is_estimate):
        yield Aspect.DAILY_METRICS, days


def reported_by(
    job: str | None, run_id: str | int | None, stage: int, reported: Property, *, is_streaming: bool
) -> Property:
    """Jobs measure different parts of a table, so each job's metrics have a history of their own.

    A run is one point in it, however many of its events have metrics. A run may measure a stream or partitions
    many times, so there each new value is a point.
    """
    name, aspect, value = reported
    if aspect != Aspect.METRICS:
        return reported
    metrics = msgspec.msgpack.decode(value, type=TableMetrics)
    telling = value if is_streaming or metrics.is_part else b""
    occasion = None if run_id is None else key_of(jobs.run_id(run_id).encode() + telling)
    return name, aspect, pack(replace(metrics, job=job, occasion=occasion, stage=stage))


def _descriptions(fields: list[facets.SchemaField], prefix: str = "") -> Iterator[tuple[str, str]]:
    for field in fields:
        if field.description:
            yield prefix + field.name, field.description
        if field.fields:
            yield from _descriptions(field.fields, f"{prefix}{field.name}.")
