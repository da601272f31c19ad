"""Turns a snapshot into events. Each asset has a job of its own, which is ended when the asset is gone."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from headwater.sources import Checkpoint, Event, Gap, Item, shortened
from headwater.sources.analysis import AnalysisProblem, ProblemKind, TableUse, Uses, headwater_facet
from headwater.sources.bi.core.lineage import DIRECT, Lineage, Unknown, merged
from headwater.sources.bi.core.model import BiNode
from headwater.sources.bi.core.resolver import Resolved, Resolver
from headwater.sources.bi.core.snapshot import Snapshot, asset
from headwater.sources.events import EVERY_COLUMN, CodeOrigin, Json, envelope, facet, job_event, origin_facet, runs
from headwater.sources.masking import mask_text, without_credentials
from headwater.sources.names import Dataset, as_text

_LONGEST_FORMULA = 4_000
_MOST_GAPS = 50


def items_of(snapshot: Snapshot, folders: Sequence[Path] = ()) -> Iterator[Item]:
    """What came from files that are gone from the `folders` is ended."""
    resolver, found = Resolver(snapshot), list[Resolved]()
    for node in snapshot.nodes.values():
        with snapshot.reading(node.where, node.scope):
            found += resolver.resolve(node)
    yield from (item for item in snapshot.items if not isinstance(item, Checkpoint))
    told: set[str] = set()
    shown = {str(node.title).casefold() for node in snapshot.nodes.values() if node.kind in ("chart", "dashboard")}
    for each in found:
        node, every = each.node, merged([each.rows, *each.columns.values()])
        if node.kind in ("dataset", "field") and str(node.title).casefold() in shown:
            node.title = f"{node.title} ({node.kind})"  # a model is usually named like its report
        for gap in sorted(every.gaps, key=lambda gap: gap.cause):
            # A connection's gap is in all that use it, and is mended once.
            cause = gap.cause if gap.table else f"{shortened(node.title)}: {gap.cause}"
            yield from [] if cause in told else [Gap(node.where, cause)]
            told.add(cause)
        yield from _events(snapshot, each, every)
    yield from _endings(snapshot, {each.node.fqn for each in found}, folders)
    if not snapshot.damaged:
        yield from (item for item in snapshot.items if isinstance(item, Checkpoint))


def _events(snapshot: Snapshot, resolved: Resolved, every: Lineage) -> Iterator[Item]:
    node, target = resolved.node, asset(resolved.node.fqn)
    inputs = sorted(every.tables - {target})
    origin = CodeOrigin(node.scope, _path(node.where))
    job = runs.job(snapshot.tool, _job_name(node.fqn), snapshot.tool.upper(), node.kind.upper(), **origin_facet(origin))
    unread = sorted(gap.cause for gap in every.gaps if gap.is_unread)
    if old := snapshot.known.get(node.fqn):
        is_damaged = node.scope in snapshot.damaged
        if is_damaged or (unread and not {each.fqn for each in inputs}.issuperset(old.inputs)):
            # Declaring less would end what an earlier read knew, so this only records the gap.
            job["facets"]["headwater"] = headwater_facet(
                [AnalysisProblem(0, ProblemKind.PARSE, cause) for cause in unread[:_MOST_GAPS]], partial=True
            )
            yield from [Event(node.where, envelope("JobEvent", job=job))] if unread and not is_damaged else []
            return
    lineage = facet(
        fields={name: {"inputFields": _input_fields(each, target)} for name, each in resolved.columns.items()},
        dataset=_input_fields(resolved.rows, target, is_rows=True),
        complete=not every.gaps,
    )
    facets = _properties(node) | {"columnLineage": lineage}
    if resolved.columns and EVERY_COLUMN not in resolved.columns:
        facets["schema"] = facet(fields=[{"name": name} for name in resolved.columns])
    if causes := sorted({gap.cause for gap in every.gaps})[:_MOST_GAPS]:
        facets["headwater_gaps"] = facet(unresolvedColumns=[{"reason": cause} for cause in causes])
    open_ones = sorted({gap.cause for gap in every.gaps if gap.candidates is None})[:_MOST_GAPS]
    problems = [AnalysisProblem(0, ProblemKind.UNRESOLVED, cause) for cause in open_ones]
    job["facets"]["headwater"] = headwater_facet(problems, uses=_uses(resolved, inputs, every.gaps))
    yield Event(node.where, job_event(job, inputs, [runs.output_from(target, inputs, **facets)]))


def _job_name(name: str) -> str:
    return name.partition(":")[2]


def _path(where: str) -> str:
    """Empty for a server."""
    return "" if "://" in where or where == "<stdin>" else as_text(os.path.abspath(where.partition("!")[0]))


def _properties(node: BiNode) -> Json:
    facets = {
        "datasetType": facet(datasetType=node.kind.upper()),
        "headwater_title": facet(title=shortened(str(node.title), 500)),
    }
    if owners := [{"name": str(name)} for name in dict.fromkeys(node.owners) if name]:
        facets["ownership"] = facet(owners=owners)
    if node.url:
        facets["dataSource"] = facet(name=str(node.title), uri=without_credentials(node.url))
    if node.updated:
        facets["dataQualityMetrics"] = facet(lastUpdated=str(node.updated), columnMetrics={})
    if node.description:
        facets["documentation"] = facet(description=str(node.description))
    return facets


def _input_fields(lineage: Lineage, target: Dataset, *, is_rows: bool = False) -> list[Json]:
    description = None if is_rows else _description(lineage)
    ways: dict[tuple[Dataset, str], set[str]] = defaultdict(set)
    for dataset, column, how in lineage.origins:
        ways[dataset, column].add("FILTER" if is_rows and how in DIRECT else how)
    found = []
    for (dataset, column), hows in sorted(ways.items()):
        direct = [how for how in DIRECT if how in hows][-1:]
        listed = [{"type": "DIRECT", "subtype": how} for how in direct]
        listed += [{"type": "INDIRECT", "subtype": how} for how in sorted(hows.difference(DIRECT))]
        listed = [each | {"description": description} for each in listed] if description else listed
        found += [dataset.json | {"field": column, "transformations": listed}] if dataset != target else []
    return found


def _description(lineage: Lineage) -> str | None:
    """The formula, and then those of the same dataset's fields that it refers to, which have no edge of their own."""
    if not lineage.formulas:
        return None
    (_, first), *rest = lineage.formulas
    nested = "; ".join(f"{name} = {formula.strip()}" for name, formula in rest)
    return mask_text(shortened(first.strip() + f" where {nested}" * bool(nested), _LONGEST_FORMULA))


def _uses(resolved: Resolved, inputs: list[Dataset], gaps: frozenset[Unknown]) -> Uses[str]:
    """A dataset only passes on a column that it does nothing with, so the charts decide whether it is in use."""
    node, named = resolved.node, cache(lambda dataset: dataset.fqn)
    uses = {each: TableUse(named(each), node.fqn) for each in inputs}
    for name, lineage in [*resolved.columns.items(), (None, resolved.rows)]:
        for dataset, column, how in lineage.origins:
            is_passed = how == "IDENTITY" and column.lower() == (name or "").lower()
            is_passed = is_passed and (node.kind == "dataset" or column == EVERY_COLUMN)
            if use := uses.get(dataset):
                (use.passes if is_passed else use.needs).append(column)
    for origins, listed in [(node.relation.named, "needs"), *((gap.candidates or (), "maybe") for gap in gaps)]:
        for dataset, column, _ in origins:
            getattr(uses.get(dataset, TableUse("")), listed).append(column)
    is_open = any(gap.candidates is None for gap in gaps)
    reads = [
        replace(
            use,
            needs=sorted(set(use.needs)),
            passes=sorted(set(use.passes)),
            maybe=sorted({*use.maybe, *[EVERY_COLUMN] * is_open}),
        )
        for use in uses.values()
    ]
    return Uses(reads, unplaced=sorted({gap.table for gap in gaps if gap.table}))


def _endings(snapshot: Snapshot, alive: set[str], folders: Sequence[Path]) -> Iterator[Item]:
    if snapshot.has_faults:
        return
    read = {_path(node.where) for node in snapshot.nodes.values()}
    for name, job in snapshot.known.items():
        if name in alive or not (origin := job.origin):
            continue
        path = Path(origin.path)
        is_deleted = origin.path and any(map(path.is_relative_to, folders)) and not os.path.lexists(path)
        if is_deleted or origin.project in snapshot.whole or (origin.path and origin.path in read):
            where = f"{os.path.relpath(path)}{' (deleted)' * bool(is_deleted)}" if origin.path else origin.project
            ended = {"namespace": snapshot.tool, "name": job.name}
            yield Event(where, job_event(ended | {"facets": origin_facet(replace(origin, is_deleted=True))}))
