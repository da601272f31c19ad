"""Reads an OpenLineage event, checking only what is needed to store it."""

from hashlib import sha256
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from headwater.model import limits, times
from headwater.model.cache import Cache
from headwater.model.errors import InvalidEventError, shortened
from headwater.model.events import facets, jobs, producers
from headwater.model.events.contents import Content, DbtModel, Mention, OutputLineage, StatedLineage, by_dataset
from headwater.model.events.datasets import DatasetReader
from headwater.model.events.declared_jobs import ORIGIN_FACET, CodeOrigin
from headwater.model.events.documents import BrokenJsonError, canonical
from headwater.model.events.envelopes import Envelope, SentDataset, SentJob, SentRun
from headwater.model.events.event import (
    CODE_FACETS,
    LINEAGE_EVENT_FACET,
    PARSED_FACET,
    Access,
    AssertionResult,
    EventType,
    Parent,
    ParsedEvent,
    StandaloneEdges,
)
from headwater.model.events.facets import Facets
from headwater.model.events.properties import Property, measures_in, properties_in, reported_by
from headwater.model.events.run_errors import shortened_error, with_cause
from headwater.model.events.usage import USAGE_FACET, UsageFacet, usage_in
from headwater.model.keys import key_of, pack, run_key
from headwater.model.names.openlineage import Named

_SPEC_HINT = "A run event needs eventTime, run.runId, job.namespace and job.name; a dataset needs namespace and name."
_LONGEST_ERROR = 4_000
_EVENT_TYPES = dict(EventType.__members__)


class _Read(Struct, gc=False):
    """A dataset's parsed name and facets. It is cached, since they seldom change between runs."""

    is_input: bool
    mention: Mention
    exact: str | None
    statistics: facets.Statistics | None
    values: dict[int, bytes]
    warnings: list[str]
    properties: tuple[Property, ...]
    verdicts: tuple[AssertionResult, ...]
    tells_of_run: bool


class _Lineage(Struct, gc=False):
    """The parsed lineage of an event's datasets and job facets."""

    content: Content
    key: int
    values: dict[int, bytes]
    warnings: list[str]
    properties: list[Property]
    datasets: list[_Read]
    reads_own_columns: bool


_OfJob = tuple[tuple[StatedLineage, ...] | bool | None, bool | None, bool, DbtModel | None]
"""The fields of a Content that follow its outputs."""

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode
_NO_FACETS = Facets(Raw(), "", [])
_WITHOUT_FACETS = (None, sha256(b"{}").digest())
_STATISTICS = {True: "inputStatistics", False: "outputStatistics"}


class EventReader:
    def __init__(self, *, fold_paths: bool = True) -> None:
        self.fold_paths = fold_paths
        # One cache for datasets and lineages: a lineage keeps its datasets alive, so they must go together.
        self._known: Cache[object, Any] = Cache(64 * limits.MIB)

    def read_derived(self, body: bytes) -> ParsedEvent:
        """An event that Headwater worked out from another's SQL.

        Its findings are in a facet of their own, so that they can never replace a producer's column lineage.
        """
        event, envelope = self.read(body), _decode(body)
        own = envelope.job and Facets(envelope.job.facets, "", []).get("headwater", facets.HeadwaterJob)
        assert own
        reader, parsed = DatasetReader(fold_paths=self.fold_paths), {}
        for output in envelope.outputs or ():
            columns = reader.column_lineage(Facets(output.facets, "", []), PARSED_FACET)
            parsed[reader.named(output.namespace, output.name).fqn] = columns or False
        outputs = tuple(replace(output, parsed=parsed[output.fqn]) for output in event.content.outputs)
        event.content = replace(event.content, outputs=outputs)
        event.content_key = _keep(event.content, event.values)
        event.values |= reader.values
        event.revision = own.revision
        if own.origin_version:
            # It takes the place of the declaration that it repeats, by sorting just after it.
            event.version, event.evidence = f"{own.origin_version}+{own.revision:06}", "declared"
        return event

    def read(self, body: bytes) -> ParsedEvent:
        """The kinds of event are told apart by their keys, since producers get `schemaURL` wrong."""
        try:
            envelope = _decode(body)
        except msgspec.ValidationError as error:
            raise InvalidEventError(f"This is not an OpenLineage event: {error}.", hint=_SPEC_HINT) from None
        except msgspec.DecodeError as error:
            raise BrokenJsonError(f"The JSON is broken: {error}.") from None
        time = _time(envelope.event_time)
        if envelope.job:
            event = self._job_event(envelope, envelope.job, time)
        elif envelope.dataset and not envelope.run:
            event = self._dataset_event(envelope.dataset, time)
        else:
            raise InvalidEventError("This is not an OpenLineage event: it names no job.", hint=_SPEC_HINT)
        if envelope.run:
            _add_run(event, envelope, envelope.run)
        else:
            event.version = sha256(canonical(body, without="eventTime")).hexdigest()[:32]
        return event

    def _dataset_event(self, dataset: SentDataset, time: int | None) -> ParsedEvent:
        read = self._dataset(dataset, "dataset", is_input=False, job_local_links=False)
        mention, values = read.mention, dict(read.values)
        content = Content((), (mention,))
        event = ParsedEvent(
            time, jobs.stand_in_for(mention.fqn), content, _keep(content, values), values, read.warnings
        )
        event.evidence, event.properties = "declared", read.properties
        event.declares = mention.stated is not None or bool(mention.columns)
        event.origin = Facets(dataset.facets, "", []).get(ORIGIN_FACET, CodeOrigin)
        return event

    def _job_event(self, envelope: Envelope, job: SentJob, time: int | None) -> ParsedEvent:
        if not job.name:
            raise InvalidEventError("job.name is empty.", hint="Give the job a name.")
        warnings: list[str] = []
        values: dict[int, bytes] = {}
        stated: tuple[StatedLineage, ...] | bool | None = None
        streaming, integration, own, has_sql, code, is_declared = None, "", None, False, 0, False
        given = Facets(job.facets, "job.facets", warnings) if job.facets else _NO_FACETS
        if job.facets:
            if job_type := given.get("jobType", facets.JobType):
                streaming = (job_type.processing_type or "").upper() in ("STREAMING", "SERVICE")
                integration = job_type.integration or ""
            own, has_sql = given.get("headwater", facets.HeadwaterJob), given.has("sql")
            code, is_declared = given.checksum(CODE_FACETS), bool(envelope.run) and given.has("headwater_declared")
            reader = DatasetReader(fold_paths=self.fold_paths)
            stated, values = reader.job_lineage(given, (job.namespace, job.name)), reader.values
        job_local_links = producers.has_job_local_links(str(envelope.producer, "utf-8"), integration)
        inputs, outputs, model, of_reports = producers.datasets_of(envelope, job, given, integration, self._fqn)
        lineage = self._lineage(inputs, outputs, (stated, streaming, is_declared, model), job_local_links)
        warnings += lineage.warnings
        event = ParsedEvent(
            time,
            jobs.job_named(job.namespace, job.name),
            lineage.content,
            lineage.key,
            values | lineage.values,
            warnings,
        )
        accesses, properties = [], lineage.properties + of_reports
        for dataset, read in zip(inputs + outputs, lineage.datasets, strict=True):
            of_run = dataset.input_facets if read.is_input else dataset.output_facets
            if (of_run or read.tells_of_run) and (access := _access(read, of_run, warnings, properties)):
                accesses.append(access)
        event.accesses, event.has_sql = tuple(accesses), has_sql and not own
        if properties:
            stage = _EVENT_TYPES.get((envelope.event_type or "").upper(), EventType.OTHER)
            by = event.job.label, envelope.run.run_id if envelope.run else None, int(stage)
            event.properties = tuple([reported_by(*by, each, is_streaming=bool(streaming)) for each in properties])
        event.code = code
        is_only_read = not outputs and (envelope.event_type or "").upper() != "START"
        event.tells_of_uses = bool(code or own or is_only_read or given.has("ownership") or lineage.reads_own_columns)
        if given.has(ORIGIN_FACET):
            event.origin = given.get(ORIGIN_FACET, CodeOrigin)
        if is_declared:
            event.evidence = "declared"
        if not envelope.run:
            event.evidence = "parsed" if own else "declared"
            event.routines = tuple(each.title for each in own.routines) if own else ()
            is_silent = (envelope.inputs, envelope.outputs, stated) == (None, None, None)
            event.declares = not is_silent and not (own and own.partial)
            if is_silent and (usage := given.get(USAGE_FACET, UsageFacet)):
                event.usage = usage_in(usage, self._fqn)
        return event

    def _fqn(self, namespace: str, name: str) -> str:
        return DatasetReader(fold_paths=self.fold_paths).named(namespace, name).fqn

    def _lineage(
        self, inputs: list[SentDataset], outputs: list[SentDataset], of_job: _OfJob, job_local_links: bool
    ) -> _Lineage:
        sent = [(each.namespace, each.name, each.facets) for each in inputs + outputs]
        digest = sha256(_encode((of_job, job_local_links, len(inputs), sent))).digest()
        known: _Lineage | None = self._known.get(digest)
        if known:
            return known
        ins = [self._dataset(each, "inputs", is_input=True, job_local_links=job_local_links) for each in inputs]
        outs = [self._dataset(each, "outputs", is_input=False, job_local_links=job_local_links) for each in outputs]
        content = Content(_mentions(ins), _mentions(outs), *of_job)
        values: dict[int, bytes] = {}
        warnings: list[str] = []
        properties: list[Property] = []
        for read in ins + outs:
            values |= read.values
            warnings += read.warnings
            properties += read.properties
        key = _keep(content, values)
        lineage = _Lineage(content, key, values, warnings, properties, ins + outs, _reads_own_columns(content))
        self._known.put(digest, lineage, 800 + 2 * len(values[key]))
        return lineage

    def _dataset(self, dataset: SentDataset, where: str, *, is_input: bool, job_local_links: bool) -> _Read:
        digest = sha256(dataset.facets).digest() if dataset.facets else None
        key = (dataset.namespace, dataset.name, digest, is_input, job_local_links)
        known: _Read | None = self._known.get(key)
        if known:
            return known
        if not dataset.name and "/" not in dataset.namespace:
            raise InvalidEventError(f"A dataset in `{where}` has an empty name.", hint="Name it, or leave it out.")
        warnings: list[str] = []
        reader = DatasetReader(fold_paths=self.fold_paths, job_local_links=job_local_links)
        named = reader.named(dataset.namespace, dataset.name)
        if digest in _WITHOUT_FACETS:
            bare = Mention(named.fqn, spellings=named.spellings)
            read = _Read(is_input, bare, named.exact, None, {}, warnings, (), (), bool(named.exact))
            self._known.put(key, read, 700 + 3 * len(named.fqn))
            return read
        given = Facets(dataset.facets, f"{shortened(named.fqn)}: facets", warnings)
        schema, statistics = given.get("schema", facets.Schema), given.get(_STATISTICS[is_input], facets.Statistics)
        mention, said = reader.mention(named, given, schema, is_input=is_input), properties_in(named, given, schema)
        verdicts = _verdicts(given)
        tells_of_run = bool(named.exact or statistics or verdicts)
        read = _Read(is_input, mention, named.exact, statistics, reader.values, warnings, said, verdicts, tells_of_run)
        weight = sum(map(len, reader.values.values())) + sum(len(reported[2]) for reported in said)
        self._known.put(key, read, 1_000 + 3 * len(named.fqn) + weight)
        return read


def _mentions(side: list[_Read]) -> tuple[Mention, ...]:
    return by_dataset([read.mention for read in side], at_once=True)


def _reads_own_columns(content: Content) -> bool:
    inputs = {each.fqn for each in content.inputs}
    for output in content.outputs:
        if output.fqn in (output.columns.sources if isinstance(output.columns, OutputLineage) else inputs):
            return True
    return False


def _keep(content: Content, values: dict[int, bytes]) -> int:
    packed = pack(content)
    key = key_of(packed)
    values[key] = packed
    return key


def _time(text: str | None) -> int | None:
    try:
        return None if text is None else times.parse(text)
    except ValueError:
        raise InvalidEventError(
            f"eventTime {shortened(text or '')!r} is not a time.", hint="Write it like 2026-03-02T05:00:00Z."
        ) from None


def _access(read: _Read, own: Raw, warnings: list[str], said: list[Property]) -> Access | None:
    is_input, fqn, statistics, verdicts = read.is_input, read.mention.fqn, read.statistics, read.verdicts
    if own:
        given = Facets(own, shortened(fqn) + (": inputFacets" if is_input else ": outputFacets"), warnings)
        statistics = given.get(_STATISTICS[is_input], facets.Statistics) or statistics
        if not given.names().isdisjoint(("dataQualityAssertions", "dataQualityMetrics")):
            verdicts = _verdicts(given) or verdicts
            said += [(fqn, int(aspect), pack(value)) for aspect, value in measures_in(Named(fqn, read.exact), given)]
    if statistics:
        return Access(is_input, fqn, read.exact, statistics.row_count, statistics.size, statistics.file_count, verdicts)
    return Access(is_input, fqn, read.exact, verdicts=verdicts) if read.exact or verdicts else None


def _verdicts(given: Facets) -> tuple[AssertionResult, ...]:
    facet = given.get("dataQualityAssertions", facets.Assertions)
    return tuple(
        AssertionResult(each.name or each.assertion or "assertion", each.column or None, each.success, each.severity)
        for each in (facet and facet.assertions) or ()
    )


def _add_run(event: ParsedEvent, envelope: Envelope, run: SentRun) -> None:
    if event.time is None:
        raise InvalidEventError("The run event has no eventTime.", hint="Add the time at which it happened.")
    event.run_id = jobs.run_id(run.run_id)
    if not event.run_id:
        raise InvalidEventError("run.runId is empty.", hint="Give each run an id of its own, ideally a UUID.")
    event_type = _EVENT_TYPES.get((envelope.event_type or "OTHER").upper())
    if event_type is None:
        raise InvalidEventError(
            f"eventType {shortened(envelope.event_type or '')!r} is unknown.",
            hint=f"Use one of {', '.join(_EVENT_TYPES)}.",
        )
    event.type = event_type
    if run.facets:
        given = Facets(run.facets, "run.facets", event.warnings)
        if parent := given.first(producers.PARENT_FACETS, facets.ParentRun):
            event.parent = _parent(parent, run_key(event.job.key, event.run_id))
            named = (each.job for each in (parent, parent.root) if each)
            event.ancestor_namespaces = tuple(jobs.job_named(job.namespace, job.name).namespace for job in named)
        if own := given.get("headwater_run", facets.HeadwaterRun):
            event.adds, event.sql_hash = own.adds, own.sql_hash
            event.scopes = tuple(own.script.scopes) if own.script else ()
            try:
                event.began = min(times.parse(own.start_time), event.time) if own.start_time else None
            except ValueError:
                given.warn("headwater_run", "its startTime is not a time")
        if error := given.first(producers.ERROR_FACETS, facets.ErrorMessage):
            message = with_cause(error.message or "", error.stack_trace if isinstance(error.stack_trace, str) else None)
            event.error = shortened_error(message, _LONGEST_ERROR) or None
        if actor := given.get("headwater_actor", facets.Person):
            event.actor = shortened(actor.name)
        if event_type is EventType.OTHER and (single := given.get(LINEAGE_EVENT_FACET, facets.DataplexEventFacet)):
            event.lineage_event = StandaloneEdges(single.id, max(event.time, _time(single.end_time) or event.time))


def _parent(facet: facets.ParentRun, own_key: bytes) -> Parent | None:
    def identify(ancestor: facets.Ancestor) -> tuple[bytes, str | None, str]:
        job, run_id = jobs.job_named(ancestor.job.namespace, ancestor.job.name), jobs.run_id(ancestor.run.run_id)
        return run_key(job.key, run_id), job.label, run_id

    key, job, run_id = identify(facet)
    root = identify(facet.root)[0] if facet.root else None
    return None if key == own_key else Parent(key, job, run_id, None if root in (key, own_key) else root)
