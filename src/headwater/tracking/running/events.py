"""Converts a recording into OpenLineage datasets, and into a summary for the user."""

from collections import defaultdict
from collections.abc import Iterator

from headwater.sources.events.facets import Json, facet
from headwater.sources.names.datasets import Dataset
from headwater.tracking.capture.recording import Input, Output, Recording, Schema
from headwater.tracking.flows import ASSUMED, CHOICE, DIRECT, Flow, FlowGap, union
from headwater.tracking.melting import by_name, is_long

ALL_ROWS = "*"


def _schema_facets(schema: Schema | None) -> Json:
    fields = [{"name": name} | ({"type": kind} if kind else {}) for name, kind in schema or ()]
    return {"schema": facet(fields=fields)} if fields else {}


def _input(dataset: Dataset, seen: Input) -> Json:
    counted = {} if seen.rows is None else {"inputFacets": {"inputStatistics": facet(rowCount=seen.rows)}}
    return dataset.json | {"facets": _schema_facets(seen.schema), **counted}


def _fields(flow: Flow, target: Dataset) -> list[Json]:
    kinds: dict[tuple[Dataset, str], set[str]] = defaultdict(set)
    for at, column, how in flow:
        if isinstance(at, Dataset) and isinstance(column, str) and at != target:
            kinds[at, column].add(how)
    fields = []
    for (dataset, column), found in sorted(kinds.items()):
        direct = next((kind for kind in DIRECT if kind in found), None)
        listed = [{"type": "DIRECT", "subtype": "TRANSFORMATION" if direct == CHOICE else direct}] if direct else []
        listed += [{"type": "INDIRECT", "subtype": kind} for kind in sorted(found.difference(DIRECT))]
        fields.append(dataset.json | {"field": column, "transformations": listed})
    return fields


def sources_of(output: Output) -> tuple[set[Dataset], set[Dataset]]:
    """Those that were seen to reach it, and those that are only assumed to."""
    origins = [(at, how) for at, _, how in union([*output.columns.values(), output.influences])]
    seen = {at for at, how in origins if isinstance(at, Dataset) and how != ASSUMED}
    return seen, {at for at, _ in origins if isinstance(at, Dataset)} - seen


def gaps_of(output: Output) -> list[tuple[FlowGap, str]]:
    flows = [*output.columns.items(), (ALL_ROWS, output.influences)]
    return sorted((at, column) for column, flow in flows for at, _, _ in flow if isinstance(at, FlowGap))


def _output(dataset: Dataset, output: Output) -> Json:
    seen, assumed = (each - {dataset} for each in sources_of(output))
    facets = _schema_facets(output.schema)
    facets["lineage"] = facet(inputs=[each.json | {"type": "DATASET"} for each in sorted(seen | assumed)])
    gaps, rows = gaps_of(output), by_name(output.influences)
    fields = {name: _fields(by_name(flow) - rows, dataset) for name, flow in output.columns.items()}
    if output.columns or output.influences:
        listed = {name: {"inputFields": found} for name, found in fields.items() if found}
        facets["columnLineage"] = facet(fields=listed, dataset=_fields(rows, dataset), complete=not gaps)
    if gaps or assumed:
        unresolved = [{"column": column, "reason": gap.reason, "location": gap.location} for gap, column in gaps]
        facets["headwater_gaps"] = facet(
            assumedInputs=[each.json for each in sorted(assumed)], unresolvedColumns=unresolved
        )
    if output.change:
        facets["lifecycleStateChange"] = facet(lifecycleStateChange=output.change)
    if output.is_view or output.is_model:
        facets["datasetType"] = facet(datasetType="VIEW" if output.is_view else "MODEL")
    counted = {} if output.rows is None else {"outputFacets": {"outputStatistics": facet(rowCount=output.rows)}}
    return dataset.json | {"facets": facets, **counted}


def datasets(recording: Recording) -> Json:
    with recording.lock:
        inputs = dict(recording.inputs)
        for output in recording.outputs.values():
            for each in set().union(*sources_of(output)):
                inputs.setdefault(each, Input())
        return {
            "inputs": [_input(*each) for each in sorted(inputs.items(), key=lambda item: item[0])],
            "outputs": [_output(*each) for each in sorted(recording.outputs.items(), key=lambda item: item[0])],
        }


def printable(line: str) -> str:
    return "headwater: " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def shortfalls(recording: Recording) -> Iterator[str]:
    """A line for each place where the lineage falls short."""
    places: dict[FlowGap, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for dataset, output in recording.outputs.items():
        for gap, column in gaps_of(output):
            places[gap][dataset.name.rpartition("/")[2]].append("its rows" if column == ALL_ROWS else column)
    for gap, outputs in sorted(places.items()):
        listed = "; ".join(f"{name} ({', '.join(columns)})" for name, columns in outputs.items())
        yield f"{gap.location}: {gap.reason} Unresolved: {listed}"
    for dataset, output in recording.outputs.items():
        for name in (name for name, flow in output.columns.items() if output.was_read and is_long(flow)):
            file = dataset.name.rpartition("/")[2]
            yield f"{file}: The column {name} holds several melted columns. What is read from it depends on them all."
    for fault in sorted(recording.faults | recording.blind_spots.difference(places)):
        yield f"{fault.location}: {fault.reason}"


def summary(recording: Recording) -> Iterator[str]:
    yield from shortfalls(recording)
    if not (recording.inputs or recording.outputs or recording.faults or recording.has_inner_runs):
        cause = "It may use a library that is not followed."
        yield f"No read or write was recorded. {cause} Name what it reads and writes with `headwater.step`."
