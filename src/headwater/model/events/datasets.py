"""Parses the facets of datasets, and a job's lineage facet."""

from collections.abc import Collection
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace

from headwater.model.events import facets, producers
from headwater.model.events.contents import (
    PARTITION_OF,
    ColumnMapping,
    Gaps,
    LifecycleChange,
    Mention,
    OutputLineage,
    SchemaColumn,
    StatedLineage,
)
from headwater.model.events.facets import Facets, LineageEntity
from headwater.model.keys import key_of, pack
from headwater.model.names.openlineage import Named, to_fqn

T = TypeVar("T")

_Origins = list[tuple[facets.InputField | LineageEntity, str | None, facets.OutputField | None]]
"""Each with the column that it feeds, and that column's entry in the facet, where older producers say how."""

_LONGEST_CACHED_NAME = 1_000
_UNSAID = (facets.Transformation(),)
_UNCHANGED = (facets.Transformation(None, "IDENTITY"),)


def _named(namespace: str, name: str, fold_paths: bool) -> Named:
    return to_fqn(namespace, name, fold_paths=fold_paths)


_cached_named = lru_cache(maxsize=32_768)(_named)


class DatasetReader:
    """`values` collects the packed schemas and column lineage that the results refer to by key."""

    def __init__(self, *, fold_paths: bool, job_local_links: bool = False) -> None:
        self.values: dict[int, bytes] = {}
        self._entities: dict[tuple[str | None, str | None], str] = {}
        self._fold_paths = fold_paths
        self._job_local_links = job_local_links

    def named(self, namespace: str, name: str) -> Named:
        convert = _cached_named if len(namespace) + len(name) <= _LONGEST_CACHED_NAME else _named
        return convert(namespace, name, self._fold_paths)

    def mention(self, named: Named, given: Facets, fields: facets.Schema | None, *, is_input: bool) -> Mention:
        linked, parent = self._links(named, given)
        links = _unless_deleted(given, "symlinks", linked)
        schema = _unless_deleted(given, "schema", self._schema(fields))
        if is_input:
            return Mention(named.fqn, links, schema, parent=parent, spellings=named.spellings)
        columns = _unless_deleted(given, "columnLineage", self.column_lineage(given, "columnLineage", fields))
        stated = _unless_deleted(given, "lineage", self._dataset_lineage(named, given))
        change, previous = self._lifecycle(named, given)
        lifecycle = _unless_deleted(given, "lifecycleStateChange", change)
        gaps = self._gaps(given)
        return Mention(
            named.fqn, links, schema, columns, stated, lifecycle, previous, None, gaps, parent, named.spellings
        )

    def job_lineage(self, given: Facets, job: tuple[str, str]) -> tuple[StatedLineage, ...] | bool | None:
        facet = given.get("lineage", facets.JobLineage)
        if facet is None:
            return _unless_deleted(given, "lineage", None)
        try:
            feeding_jobs: dict[tuple[str, str], list[LineageEntity]] = {}
            for entry in filter(_is_job, facet.entries):
                feeding_jobs.setdefault(_job_of(entry, job), []).extend(entry.inputs or ())
            return tuple(
                self._stated(self._entity(entry), entry, _through_jobs(entry.inputs or [], feeding_jobs, job))
                for entry in facet.entries
                if not _is_job(entry)
            )
        except ValueError as error:
            given.warn("lineage", str(error))
            return None

    def _keep(self, value: object) -> int:
        packed = pack(value)
        key = key_of(packed)
        self.values[key] = packed
        return key

    def _links(self, named: Named, given: Facets) -> tuple[tuple[str, ...] | None, str | None]:
        """The names that its symlinks add, and which of them, if any, it is a partition of."""
        facet, others, parent = given.get("symlinks", facets.Symlinks), set(), None
        for link in (facet and facet.identifiers) or ():
            kind = (link.type or "").upper()
            other = link.name and producers.linked_name(
                link.namespace, link.name, kind, job_local=self._job_local_links, fold_paths=self._fold_paths
            )
            if other and other.fqn != named.fqn:
                others.add(other.fqn)
                parent = other.fqn if kind == PARTITION_OF else parent
        return tuple(sorted(others)) or None, parent

    def _schema(self, facet: facets.Schema | None) -> int | None:
        return self._keep(_schema_columns(facet.fields)) if facet and facet.fields else None

    def _gaps(self, given: Facets) -> Gaps | None:
        facet = given.get("headwater_gaps", facets.GapsFacet)
        if facet is None:
            return None
        assumed = {self.named(each.namespace, each.name).fqn for each in facet.assumed_inputs}
        unresolved = {
            (each.column or "", ": ".join(filter(None, [each.location, each.reason])))
            for each in facet.unresolved_columns
        }
        return Gaps(tuple(sorted(assumed)), tuple(sorted(unresolved)))

    def _lifecycle(self, named: Named, given: Facets) -> tuple[LifecycleChange | None, str | None]:
        facet = given.get("lifecycleStateChange", facets.Lifecycle)
        if facet is None:
            return None, None
        state = facet.lifecycle_state_change.upper()
        if state == "DROP":
            return (LifecycleChange.TRIM if named.exact else LifecycleChange.DROP), None
        if state == "RENAME" and facet.previous_identifier:
            previous = self.named(facet.previous_identifier.namespace, facet.previous_identifier.name)
            return (LifecycleChange.MOVE if previous.exact else LifecycleChange.RENAME), previous.fqn
        return LifecycleChange.WRITE, None

    def column_lineage(self, given: Facets, name: str, schema: facets.Schema | None = None) -> OutputLineage | None:
        facet = given.get(name, facets.ColumnLineage)
        if facet is None:
            return None
        fields = facet.fields or {}
        origins: _Origins = [(origin, None, None) for origin in facet.dataset or ()]
        origins += [(origin, column, field) for column, field in fields.items() for origin in field.input_fields or ()]
        columns, lacks_field = self._columns(origins), not all(origin.field for origin, _, _ in origins)
        if facet.complete and not lacks_field:
            return replace(columns or OutputLineage((), ()), is_whole=True)
        return columns and replace(
            columns,
            is_partial=facet.complete is False or lacks_field,
            constants=tuple(sorted([column for column, each in fields.items() if not each.input_fields])),
            is_misaligned=facet.complete is None and _is_misaligned(fields, schema),
        )

    def _columns(self, origins: _Origins) -> OutputLineage | None:
        """One loop with no calls in it, since it runs for each column of each new output."""
        edges, known = {}, self._entities
        for origin, column, legacy in origins:
            source = known.get((origin.namespace, origin.name)) or self._entity(origin)
            if not origin.field:
                continue
            old_type = legacy.transformation_type.upper() if legacy and legacy.transformation_type else ""
            for how in origin.transformations or (_UNCHANGED if old_type == "IDENTITY" else _UNSAID):
                stated = how.type and how.type.upper()
                edge = ColumnMapping(
                    source,
                    origin.field,
                    column,
                    stated if stated in ("DIRECT", "INDIRECT") else "INDIRECT" if column is None else "DIRECT",
                    how.subtype.upper() if how.subtype else None,
                    how.description or (legacy and legacy.transformation_description) or None,
                    True if old_type == "MASKED" else how.masking,
                )
                edges[pack(edge)] = edge
        if not edges:
            return None
        # Sorted, because producers list the same lineage in another order on every run.
        distinct = [edges[packed] for packed in sorted(edges)]
        return OutputLineage((self._keep(distinct),), tuple(sorted({edge.source for edge in distinct})))

    def _dataset_lineage(self, named: Named, given: Facets) -> StatedLineage | None:
        facet = given.get("lineage", LineageEntity)
        if facet is None or (facet.inputs is None and facet.fields is None):
            return None
        try:
            return self._stated(named.fqn, facet, [source for source in facet.inputs or () if not _is_job(source)])
        except ValueError as error:
            given.warn("lineage", str(error))
            return None

    def _stated(self, target: str, entry: LineageEntity, inputs: list[LineageEntity]) -> StatedLineage:
        origins: _Origins = [(origin, None, None) for origin in inputs]
        for column, field in (entry.fields or {}).items():
            origins += [(origin, column, None) for origin in field.inputs or () if not _is_job(origin)]
        sources = {self._entity(origin) for origin, _, _ in origins}
        return StatedLineage(target, tuple(sorted(sources)), self._columns(origins))

    def _entity(self, entity: LineageEntity | facets.InputField) -> str:
        if entity.namespace is None or entity.name is None:
            raise ValueError("a dataset in it lacks its namespace or its name")
        key = entity.namespace, entity.name
        return self._entities.get(key) or self._entities.setdefault(key, self.named(*key).fqn)


def _is_misaligned(columns: Collection[str], schema: facets.Schema | None) -> bool:
    """Whether column lineage and the schema each name a top-level column that the other lacks."""
    in_schema = {each.name for each in (schema and schema.fields) or ()}
    if in_schema.issuperset(columns):  # the usual case, which is quicker to tell
        return False
    listed, known = ({name.lower().partition(".")[0] for name in names} for names in (columns, in_schema))
    return bool(listed - known and known - listed)


def _unless_deleted(given: Facets, name: str, value: T | None) -> T | bool | None:
    return False if value is None and given.is_deleted(name) else value


def _schema_columns(fields: list[facets.SchemaField]) -> tuple[SchemaColumn, ...]:
    by_name = {field.name: field for field in fields}
    columns = [
        SchemaColumn(
            name, field.type or None, field.description or None, _schema_columns(field.fields) if field.fields else ()
        )
        for name, field in by_name.items()
    ]
    return tuple(columns)


def _is_job(entity: LineageEntity) -> bool:
    return entity.type.upper() == "JOB"


def _job_of(entity: LineageEntity, own: tuple[str, str]) -> tuple[str, str]:
    return own if entity.name is None else (entity.namespace or "", entity.name)


def _through_jobs(
    inputs: list[LineageEntity], feeding_jobs: dict[tuple[str, str], list[LineageEntity]], own: tuple[str, str]
) -> list[LineageEntity]:
    """The graph joins only datasets, so a job among the inputs is replaced by the datasets that feed it."""
    datasets, waiting, followed = [], list(inputs), set()
    while waiting:
        entity = waiting.pop()
        if not _is_job(entity):
            datasets.append(entity)
        elif (job := _job_of(entity, own)) not in followed:
            followed.add(job)
            waiting += feeding_jobs.get(job, ())
    return datasets
