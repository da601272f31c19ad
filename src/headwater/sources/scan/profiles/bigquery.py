"""Profiles BigQuery through its own client, within a cap on the bytes that are billed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import URL
from sqlglot import exp

from headwater.model.events.contents import SchemaColumn
from headwater.sources.google import clients
from headwater.sources.scan.columns import UnreadableFileError
from headwater.sources.scan.databases.relations import ScannedTable
from headwater.sources.scan.profiles.databases import failure, timed_out
from headwater.sources.scan.profiles.queries import ProfiledTable

_ROLES = "roles/bigquery.dataViewer and roles/bigquery.jobUser"
_HEADROOM = 0.8
"""A sample is made of whole blocks, so it may be larger than was asked for."""


class BigQueryTables:
    """The URL is bigquery://PROJECT or bigquery://PROJECT/DATASET, and may have `location` and `endpoint`."""

    def __init__(self, url: URL, seconds: float, most_bytes: int) -> None:
        with clients.importing("Profiling BigQuery"):
            from google.cloud import bigquery
        self._bigquery, self._url, self._seconds, self._most_bytes = bigquery, url, seconds, most_bytes
        options = {name: values[0] for name, values in url.normalized_query.items()}
        with self._calling():
            arguments = clients.client_arguments(options.get("endpoint"))
            self._client = bigquery.Client(url.host, location=options.get("location"), **arguments)
        self.project: str = self._client.project

    def _calling(self) -> Any:
        return clients.calling("BigQuery", where=f"bigquery://{self._url.host or ''}", role=_ROLES)

    def listed(self, schemas: set[str]) -> list[ScannedTable]:
        """Without their columns, which `relation` fills in."""
        with self._calling():
            datasets = sorted(schemas) or [*filter(None, [self._url.database])]
            datasets = datasets or [each.dataset_id for each in self._client.list_datasets(**clients.patiently())]
            return [
                ScannedTable(dataset, each.table_id, is_view=each.table_type != "TABLE")
                for dataset in datasets
                for each in self._client.list_tables(f"{self.project}.{dataset}", **clients.patiently())
            ]

    @contextmanager
    def relation(self, table: ScannedTable, passes: int) -> Iterator[ProfiledTable]:
        """`passes` is how many queries share the cap."""
        from google.api_core.exceptions import GoogleAPIError

        most_bytes = self._most_bytes // passes
        try:
            found = self._client.get_table(f"{self.project}.{table.schema}.{table.name}", **clients.patiently())
            columns = [
                SchemaColumn(each.name, each.field_type + "[]" * (each.mode == "REPEATED"), None, ())
                for each in found.schema
            ]
            source = exp.table_(table.name, table.schema, self.project, quoted=True).sql("bigquery")
            size, rows = (0, None) if table.is_view else (found.num_bytes or 0, found.num_rows)
            share = _HEADROOM * most_bytes / size if size > most_bytes else 1.0
            yield ProfiledTable(
                "bigquery", source, columns, rows, lambda sql: self._run(sql, most_bytes), affordable=share
            )
        except TimeoutError:
            raise timed_out(self._seconds) from None
        except (GoogleAPIError, OSError) as error:
            if "bytes billed" in str(error):
                what = f"It would read over {most_bytes:,} bytes. Give a larger --max-bytes."
                raise UnreadableFileError(what) from None
            raise failure(Exception(getattr(error, "message", "")) if "Denied" in str(error) else error) from None

    def _run(self, sql: str, most_bytes: int) -> list[Sequence[Any]]:
        settings = self._bigquery.QueryJobConfig(maximum_bytes_billed=most_bytes, use_legacy_sql=False)
        settings.job_timeout_ms = int(1000 * self._seconds)
        client: Any = self._client  # whose types don't allow for no retry, though a retry would be billed
        rows = client.query_and_wait(
            sql, job_config=settings, wait_timeout=self._seconds, api_timeout=clients.TIMEOUT_SECONDS, job_retry=None
        )
        return [row.values() for row in rows]
