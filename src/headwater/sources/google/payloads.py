"""Hands each of Google's payloads to its reader."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from headwater.sources import Ignored, Item, JsonRecord, Rejected, SourceFile
from headwater.sources.google import dataflow
from headwater.sources.google.bigquery import audit, job_rows
from headwater.sources.google.bigquery.job_events import JobEvents
from headwater.sources.google.names import UnreadableError, in_camel_case
from headwater.sources.google.recognition import csv_header, kind_of
from headwater.sources.google.transfers.runs import Transfers, run_of
from headwater.sources.io import READ_ERRORS, read_failure, tabular
from headwater.sources.masking import if_known

_STARTS_A_TRANSFER = ("StartManualTransferRuns", "ScheduleTransferRuns")


class Payloads:
    """Remembers recurring work, so one should serve a whole ingest."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        self.settings = settings
        self._jobs = JobEvents(settings)
        self._transfers = Transfers(settings, self._jobs)

    def usage(self) -> Iterator[Item]:
        """The reads that were summed since it was last called."""
        return self._jobs.usage.events()

    def items(self, record: JsonRecord, *, counts_reads: bool = True) -> list[Item]:
        self._jobs.counts_reads = counts_reads
        return _or_rejected(record.where, record.text, self._read, record)

    def csv_items(self, file: SourceFile) -> Iterator[Item]:
        if not (header := csv_header(file)):
            yield Rejected(file.name, "It has no header with project_id, job_id and job_type. Export JOBS with one.")
            return
        try:
            for row in tabular.rows(file.chunks(), header):
                where, cells = f"{file.name}:{row.line}", header.named(row)
                if fault := header.fault(row):
                    yield Rejected(where, fault)
                else:
                    body = msgspec.json.encode({"job_type": None} | cells)
                    yield from _or_rejected(where, body, self._row, where, cells)
        except READ_ERRORS as error:
            yield Rejected(file.name, read_failure(error))

    def _row(self, where: str, cells: Mapping[str, Any]) -> list[Item]:
        return self._jobs.items(where, job_rows.row_job(cells))

    def _read(self, record: JsonRecord) -> Iterable[Item]:
        where, kind = record.where, kind_of(record.keys)
        if "proto_payload" in record.keys:
            return self._entry(where, msgspec.json.encode(in_camel_case(record.value())))
        if kind == "log entry":
            return self._entry(where, record.text)
        if kind == "job":
            return self._jobs.items(where, audit.api_job(record.text))
        if kind == "row":
            return self._row(where, record.value())
        if kind == "dataflow":
            return dataflow.items(where, in_camel_case(record.value()), self.settings)
        if kind == "configs":
            return [Ignored(where, "These are transfers' configs. Only their runs make lineage: use `pull transfers`.")]
        return self._transfers.items(where, run_of(record.value()))

    def _entry(self, where: str, text: bytes) -> Iterable[Item]:
        entry = audit.read_entry(text)
        payload = entry.proto_payload or entry.protopayload_auditlog
        if payload is None:
            return [Ignored(where)]
        method = payload.method_name
        if method.endswith(_STARTS_A_TRANSFER) if method else b"transferConfig" in bytes(payload.request):
            return self._transfers.logged(where, entry, payload)
        job = audit.logged_job(entry, payload)
        if job is None and (change := audit.logged_table_change(entry, payload)):
            return self._jobs.table_items(where, change)
        return self._jobs.items(where, job)


def _or_rejected(where: str, body: bytes, read: Callable[..., Iterable[Item]], *arguments: object) -> list[Item]:
    try:
        return list(read(*arguments))
    except UnreadableError as error:
        cause = str(error)
    except msgspec.DecodeError as error:
        cause = f"It is not in the shape that Google gives it: {error}. Send it unchanged."
    except UnicodeError:
        cause = "The text is not UTF-8. Save or send it as UTF-8."
    return [Rejected(where, *if_known(cause, body))]
