"""Google's payloads and services. Every `ingest` loads this module, so the work is in others."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from headwater.sources import SINCE, Context, Ignored, Item, JsonRecord, Setting, Source, SourceFile
from headwater.sources.google import wrappers
from headwater.sources.google.recognition import csv_header, kind_of
from headwater.sources.io import Parts

if TYPE_CHECKING:
    from headwater.sources.google.payloads import Payloads

_PROJECT_NUMBERS = Setting("project_number.*", "A project's id, for payloads that have only its number.")
_PROJECT = Setting("project", "The Google Cloud project's id.", required=True)
_ENDPOINT = Setting("endpoint", "A URL to call in place of Google's own.")


class Google(Source):
    """Transfer runs, log entries, BigQuery jobs and Dataflow jobs."""

    name = "google"
    known_settings = (_PROJECT_NUMBERS, Setting("kafka_server", "The Kafka of Dataflow jobs that don't name theirs."))
    _payloads: "Payloads | None" = None

    def claims_record(self, record: JsonRecord) -> bool:
        keys = record.keys
        return "protoPayload" in keys or ("eventTime" not in keys and kind_of(keys) is not None)

    def read_record(self, record: JsonRecord, context: Context) -> Iterable[Item]:
        if self._payloads is None or self._payloads.settings is not context.settings:
            from headwater.sources.google.payloads import Payloads

            self._payloads = Payloads(context.settings)
        return self._payloads.items(
            record, counts_reads=record.path is not None
        )  # a push has nothing to be summed with

    def end_records(self, context: Context) -> Iterable[Item]:
        return self._payloads.usage() if self._payloads else ()

    def is_wrapper(self, record: JsonRecord) -> bool:
        return wrappers.is_wrapper(record)

    def unwrap(self, record: JsonRecord, parts: Parts) -> list[bytes] | Ignored:
        return wrappers.unwrap(record, parts)


class JobsCsv(Source):
    """INFORMATION_SCHEMA.JOBS, as delimited text."""

    name = "jobs-csv"
    known_settings = (_PROJECT_NUMBERS,)

    def claims_file(self, file: SourceFile) -> bool:
        start = file.head[:8_000]
        if start.lstrip().startswith(("{", "[")) or file.suffix == ".sql" or not re.search("(?i)job.?id", start):
            return False
        return csv_header(file) is not None

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        from headwater.sources.google.payloads import Payloads

        payloads = Payloads(context.settings)
        for file in files:
            yield from payloads.csv_items(file)
        yield from payloads.usage()


class BigQueryJobs(Source):
    """Fetch the jobs that BigQuery ran in a project."""

    name = "bigquery"
    pull_settings = (_PROJECT, _ENDPOINT, SINCE, _PROJECT_NUMBERS)

    def pull(self, context: Context) -> Iterator[Item]:
        from headwater.sources.google.pulls import jobs

        return jobs(context)


class TransferRuns(Source):
    """Fetch the runs of BigQuery's Data Transfer Service."""

    name = "transfers"
    pull_settings = (_PROJECT, Setting("location", "Only this one, such as us."), _ENDPOINT, SINCE, _PROJECT_NUMBERS)

    def pull(self, context: Context) -> Iterator[Item]:
        from headwater.sources.google.pulls import transfer_runs

        return transfer_runs(context)


class DataplexLineage(Source):
    """Fetch the lineage that Dataplex holds."""

    name = "dataplex"
    pull_settings = (_PROJECT, Setting("location", "Such as us or europe-west2.", required=True), _ENDPOINT, SINCE)

    def pull(self, context: Context) -> Iterator[Item]:
        from headwater.sources.google.dataplex.pulling import pull

        return pull(context)
