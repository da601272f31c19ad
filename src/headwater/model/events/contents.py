"""The datasets, schemas and lineage in an event, without its time and its run.

Most runs say what yesterday's run said, so these values are stored once and referred to by key.
Where a field stands for a facet, None means that the facet was absent and False that it was deleted.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")

EVERY_COLUMN = "*"
PSEUDO_COLUMNS = ("_table_suffix", "_partitiontime", "_partitiondate", "_file_name")
"""BigQuery gives them to wildcard, partitioned and external tables, and lists them in no schema."""
PARTITION_OF = "PARTITION_OF"
"""The type of a symlink from a partition to its table."""


class Value(Struct, frozen=True, array_like=True, gc=False):
    """The base of stored values: immutable, and encoded as a compact array."""


class SchemaColumn(Value, frozen=True):
    name: str
    type: str | None
    description: str | None
    fields: "tuple[SchemaColumn, ...]"


class ColumnMapping(Value, frozen=True):
    source: str
    source_column: str
    column: str | None
    """None for an influence on the whole output, such as a filter."""
    type: str
    subtype: str | None
    expression: str | None
    masking: bool | None


class OutputLineage(Value, frozen=True):
    """An output's column lineage: the keys of its tuples of ColumnMapping, and the datasets that they name."""

    keys: tuple[int, ...]
    sources: tuple[str, ...]
    is_partial: bool = False
    """The SQL that it was parsed from had gaps, or one of its entries names no field."""
    is_whole: bool = False
    """It says that it leaves nothing out."""
    constants: tuple[str, ...] = ()
    """The columns that it lists with no source."""
    is_misaligned: bool = False
    """It names columns that the output's own schema lacks, in place of some that the schema has."""

    def __or__(self, other: "OutputLineage") -> "OutputLineage":
        keys, sources = _union(self.keys, other.keys), _union(self.sources, other.sources)
        is_partial, is_whole = self.is_partial or other.is_partial, self.is_whole and other.is_whole
        return OutputLineage(keys, sources, is_partial, is_whole, _union(self.constants, other.constants))


class StatedLineage(Value, frozen=True):
    """The sources that the lineage facet gives for one target."""

    target: str
    sources: tuple[str, ...]
    columns: OutputLineage | None


class LifecycleChange(IntEnum):
    WRITE = 1
    DROP = 2
    TRIM = 3
    """One partition was dropped, and the dataset lives on."""
    RENAME = 4
    MOVE = 5
    """One partition was renamed, and the dataset that it left lives on."""


class Gaps(Value, frozen=True):
    """The parts of an output's lineage that the producer reports as unresolved."""

    assumed: tuple[str, ...]
    unresolved: tuple[tuple[str, str], ...]
    """Each column, or "" for any, with the reason."""


class Mention(Value, frozen=True):
    fqn: str
    links: tuple[str, ...] | bool | None = None
    schema: int | bool | None = None
    columns: OutputLineage | bool | None = None
    stated: StatedLineage | bool | None = None
    change: LifecycleChange | bool | None = None
    previous: str | None = None
    parsed: OutputLineage | bool | None = None
    """Column lineage that Headwater parsed from the job's SQL. What the producer sends outranks it."""
    gaps: Gaps | None = None
    parent: str | None = None
    """The one of its links that it is a partition of."""
    spellings: tuple[str, ...] = ()
    """Other FQNs that the name in the event can be read as."""

    @property
    def is_removal(self) -> bool:
        """The dataset, or one of its partitions, was dropped."""
        return self.change in (LifecycleChange.DROP, LifecycleChange.TRIM)


class DbtModel(Value, frozen=True):
    """The dbt model, seed, snapshot or exposure that an event is about."""

    id: str
    """Its `unique_id`, or "" if only its exposures are known."""
    project: int
    """A key for its package and its table's schema, which is declared like a job by each manifest that builds there."""
    table: str = ""
    """For an exposure that a run declares, that of the model which ran."""
    mentions: tuple[str, ...] = ()
    """The last parts of the qualified names in a run's SQL, in lower case."""
    unlisted: tuple[str, ...] = ()
    """From a manifest: the inputs that `dbt-ol` can't know of."""
    misnamed: tuple[str, ...] = ()
    """From a manifest: what `dbt-ol` calls the sources whose `identifier` it ignores."""
    exposures: tuple[tuple[str, str, str], ...] = ()
    """Each exposure's id, its report, and a table that it reads."""

    @property
    def is_exposure(self) -> bool:
        return self.id.startswith("exposure.")

    def __or__(self, newer: "DbtModel") -> "DbtModel":
        return replace(newer, mentions=newer.mentions or self.mentions, exposures=newer.exposures or self.exposures)


class Content(Value, frozen=True):
    inputs: tuple[Mention, ...] = ()
    outputs: tuple[Mention, ...] = ()
    stated: tuple[StatedLineage, ...] | bool | None = None
    streaming: bool | None = None
    is_declared: bool = False
    """A person wrote the run down, and nothing observed it."""
    model: DbtModel | None = None

    @property
    def column_sources(self) -> list[str]:
        """The datasets that its outputs' facets name as their sources."""
        named: list[str] = []
        for output in self.outputs:
            for lineage in (output.columns, output.parsed, output.stated):
                if lineage and lineage is not True:
                    named += lineage.sources
            if output.gaps:
                named += output.gaps.assumed
        return named

    @property
    def targets(self) -> list[str]:
        stated = self.stated if isinstance(self.stated, tuple) else ()
        return [*[mention.fqn for mention in self.outputs], *[each.target for each in stated]]


def _union(first: tuple[T, ...], second: tuple[T, ...]) -> tuple[T, ...]:
    return tuple(dict.fromkeys(first + second)) if first or second else ()


def _newer(old: T | None, new: T | None) -> T | None:
    return old if new is None else new


def _updated(old: Mention, new: Mention) -> Mention:
    """A newer facet replaces an older one completely, and an absent one changes nothing."""
    lifecycle = old if new.change is None else new
    if LifecycleChange.TRIM in (old.change, new.change) and old.change != new.change:
        # Writing one partition and dropping another is a write.
        lifecycle = old if new.change == LifecycleChange.TRIM else new
    return Mention(
        new.fqn,
        _newer(old.links, new.links),
        _newer(old.schema, new.schema),
        _newer(old.columns, new.columns),
        _newer(old.stated, new.stated),
        lifecycle.change,
        lifecycle.previous,
        _newer(old.parsed, new.parsed),
        _newer(old.gaps, new.gaps),
        _newer(old.parent, new.parent),
        _union(old.spellings, new.spellings),
    )


def by_dataset(mentions: Iterable[Mention], *, at_once: bool = False) -> tuple[Mention, ...]:
    """Merges the mentions of each dataset. Later ones win, but the partitions in one event are combined."""
    merged: dict[str, Mention] = {}
    for mention in mentions:
        old = merged.get(mention.fqn)
        if at_once and old and isinstance(old.columns, OutputLineage) and isinstance(mention.columns, OutputLineage):
            mention = replace(mention, columns=old.columns | mention.columns)
        merged[mention.fqn] = mention if old is None else _updated(old, mention)
    return tuple(merged.values())


def _side(reports: list[tuple[Mention, ...]]) -> tuple[Mention, ...]:
    if reports and reports.count(reports[0]) == len(reports):  # a run's events mostly repeat its inputs
        return reports[0]
    return by_dataset([mention for report in reports for mention in report])


def accumulate(contents: list[Content]) -> Content:
    """The union of several events' contents, given oldest first."""
    stated, streaming, model = None, None, None
    for content in contents:
        model = model | content.model if model and content.model else model or content.model
        stated, streaming = _newer(stated, content.stated), _newer(streaming, content.streaming)
    inputs, outputs = _side([each.inputs for each in contents]), _side([each.outputs for each in contents])
    return Content(inputs, outputs, stated, streaming, any(content.is_declared for content in contents), model)


def flattened(schema: tuple[SchemaColumn, ...], prefix: str = "") -> Iterator[tuple[str, SchemaColumn]]:
    """Every column and nested field, each with its dotted path."""
    for column in schema:
        yield prefix + column.name, column
        if column.fields:
            yield from flattened(column.fields, f"{prefix}{column.name}.")


def overlap(first: str, second: str) -> bool:
    """Whether one column is a field inside the other."""
    return first.startswith(second + ".") or second.startswith(first + ".")


def is_misaligned(columns: OutputLineage | bool | None) -> bool:
    return isinstance(columns, OutputLineage) and columns.is_misaligned
