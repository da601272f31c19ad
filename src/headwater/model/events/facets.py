"""The OpenLineage facets that Headwater reads. Only the fields that it needs are required."""

from collections.abc import Callable, KeysView
from functools import cache
from typing import Any, TypeVar
from zlib import crc32

import msgspec
from msgspec import Raw, Struct

from headwater.model.events.routines import DeclaredRoutine

T = TypeVar("T")


class Identifier(Struct, gc=False):
    namespace: str
    name: str
    type: str | None = None


class Symlinks(Struct):
    identifiers: list[Identifier] | None = None


class SchemaField(Struct):
    name: str
    type: str | None = None
    description: str | None = None
    fields: "list[SchemaField] | None" = None


class Schema(Struct):
    fields: list[SchemaField] | None = None


class Lifecycle(Struct, rename="camel"):
    lifecycle_state_change: str
    previous_identifier: Identifier | None = None


class Transformation(Struct, gc=False):
    type: str | None = None
    subtype: str | None = None
    description: str | None = None
    masking: bool | None = None


class InputField(Struct):
    namespace: str
    name: str
    field: str | None = None
    transformations: list[Transformation] | None = None


class OutputField(Struct, rename="camel"):
    input_fields: list[InputField] | None = None
    transformation_type: str | None = None
    transformation_description: str | None = None


class ColumnLineage(Struct):
    fields: dict[str, OutputField] | None = None
    dataset: list[InputField] | None = None
    complete: bool | None = None
    """Headwater's own addition. It tells SQL with no column edges from a producer that knows of none."""


class LineageField(Struct):
    inputs: "list[LineageEntity] | None" = None


class LineageEntity(Struct):
    """A target or a source in the lineage facet. On a dataset, the facet itself is the target."""

    type: str = "DATASET"
    namespace: str | None = None
    name: str | None = None
    field: str | None = None
    transformations: list[Transformation] | None = None
    inputs: "list[LineageEntity] | None" = None
    fields: dict[str, LineageField] | None = None


class JobLineage(Struct):
    entries: list[LineageEntity]


class Statistics(Struct, rename="camel", gc=False):
    row_count: int | None = None
    size: int | None = None
    file_count: int | None = None

    def __post_init__(self) -> None:
        if 0 <= (self.row_count or 0) | (self.size or 0) | (self.file_count or 0) < 2**63:
            return
        for name in self.__struct_fields__:
            if not 0 <= (getattr(self, name) or 0) < 2**63:  # databases report an unknown count as -1
                setattr(self, name, None)


class JobType(Struct, rename="camel", gc=False):
    processing_type: str | None = None
    integration: str | None = None


class RunReference(Struct, rename="camel", gc=False):
    run_id: str | int


class Ancestor(Struct):
    run: RunReference
    job: Identifier


class ParentRun(Ancestor):
    root: Ancestor | None = None


class SqlQuery(Struct, gc=False):
    query: str
    dialect: str | None = None


class HeadwaterJob(Struct, gc=False):
    """The `headwater` job facet, on the events that Headwater makes by reading code."""

    analyser: int
    revision: int = 0
    origin_version: str | None = None
    partial: bool = False
    """Some of the code could not be read, so the outputs that it leaves out keep their edges."""
    routines: list[DeclaredRoutine] = []


class ScriptStep(Struct):
    """A statement of a script, whose temporary tables are named here and not among its datasets."""

    scopes: list[str]
    reads: list[str] = []
    writes: str | None = None
    replaces: bool = False
    query: str | None = None
    step: int | None = None
    joined: str | None = None
    """On the event that gives the statement its real sources: a digest of what it says."""


class HeadwaterRun(Struct, rename="camel", gc=False):
    """The `headwater_run` run facet, for work that is reported in a single event after it has ended."""

    start_time: str | None = None
    adds: bool | None = None
    """Whether its outputs keep what they held, and so their edges. An event that says False is believed."""
    sql_hash: str | None = None
    script: ScriptStep | None = None


class DataplexEventFacet(Struct, rename="camel", gc=False):
    """The run facet of an event that was converted from a Data Lineage API event."""

    id: str
    end_time: str | None = None


class ErrorMessage(Struct, rename="camel", gc=False):
    message: str | None = None
    stack_trace: Any = None


class Documentation(Struct, gc=False):
    description: str | None = None


class ColumnDocumentation(Struct):
    fields: dict[str, str]


class Person(Struct, gc=False):
    name: str


class Ownership(Struct):
    owners: list[Person] | None = None


class Tag(Struct, gc=False):
    key: str
    value: str | bool | int | float | None = None
    field: str | None = None


class Tags(Struct):
    tags: list[Tag] | None = None


class DatasetType(Struct, rename="camel", gc=False):
    dataset_type: str = ""


class Titled(Struct, gc=False):
    title: str = ""


class DataSource(Struct, gc=False):
    uri: str | None = None


class StorageFormat(Struct, rename="camel", gc=False):
    storage_layer: str | None = None
    file_format: str | None = None


class DatasetLayout(Struct, rename="camel"):
    partition_keys: list[str] | None = None
    rows_estimated: bool = False


class QualityMetrics(Struct, rename="camel", gc=False):
    row_count: int | None = None
    bytes: int | None = None
    file_count: int | None = None
    last_updated: str | None = None
    column_metrics: Any = None
    hash_id: Any = None
    days: Any = None
    """These two are added by `profile`."""


class QualityAssertion(Struct, gc=False):
    success: bool
    assertion: str | None = None
    name: str | None = None
    column: str | None = None
    severity: str | None = None


class Assertions(Struct):
    assertions: list[QualityAssertion] | None = None


class UnresolvedColumn(Struct, gc=False):
    column: str | None = None
    reason: str | None = None
    location: str | None = None


class GapsFacet(Struct, rename="camel"):
    assumed_inputs: list[Identifier] = []
    unresolved_columns: list[UnresolvedColumn] = []


class SourceCode(Struct, rename="camel", gc=False):
    source_code: str | None = None


class SourceCodeLocation(Struct, gc=False):
    url: str | None = None
    path: str | None = None
    version: str | None = None


class _Tombstone(Struct, rename={"deleted": "_deleted"}, gc=False):
    deleted: Any = None


def _lenient_decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    """Protobuf turns 12 into 12.0, and some producers quote their numbers."""
    return msgspec.json.Decoder(shape, strict=False)


_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(_lenient_decoder)
_decode_facets = msgspec.json.Decoder(dict[str, Raw] | None).decode


class Facets:
    """One entity's facets. One that is malformed becomes a warning, and reads as absent."""

    __slots__ = ("_facets", "_has_tombstones", "_warnings", "_where")

    def __init__(self, raw: Raw, where: str, warnings: list[str]) -> None:
        self._where, self._warnings = where, warnings
        self._facets: dict[str, Raw] = {}
        self._has_tombstones = bool(raw) and b'"_deleted"' in bytes(raw)
        if raw:
            try:
                self._facets = _decode_facets(raw) or {}
            except msgspec.DecodeError as error:
                warnings.append(f"{where} is kept but not used: {error}.")

    def get(self, name: str, shape: type[T]) -> T | None:
        raw = self._facets.get(name)
        if raw is None or (self._has_tombstones and self.is_deleted(name)):
            return None
        try:
            facet: T = _decoder(shape).decode(raw)
        except msgspec.DecodeError as error:
            if bytes(raw) != b"null":
                self.warn(name, str(error))
            return None
        return facet

    def has(self, name: str) -> bool:
        return name in self._facets

    def names(self) -> KeysView[str]:
        return self._facets.keys()

    def checksum(self, names: tuple[str, ...]) -> int:
        """0 if there is none of them."""
        total = 0
        for name in names:
            if name in self._facets:
                total = crc32(self._facets[name], total)
        return total

    def first(self, names: tuple[str, ...], shape: type[T]) -> T | None:
        for name in names:
            if name in self._facets and (facet := self.get(name, shape)):
                return facet
        return None

    def is_deleted(self, name: str) -> bool:
        raw = self._facets.get(name)
        if raw is None or not self._has_tombstones:
            return False
        try:
            return _decoder(_Tombstone).decode(raw).deleted is True
        except msgspec.DecodeError:
            return False

    def warn(self, name: str, cause: str) -> None:
        self._warnings.append(f"{self._where}.{name} is kept but not used: {cause}.")
