"""Builds OpenLineage events: of runs, and of jobs that code declares."""

from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.events.declared_jobs import ORIGIN_FACET, CodeOrigin, DeclaredJob, DeclaredJobs
from headwater.model.events.event import check_not_future
from headwater.model.events.usage import UNKNOWN_COLUMNS
from headwater.model.keys import key_of
from headwater.model.lineage.exclusions import every_column_except
from headwater.model.lineage.query_history import HISTORY_NAMESPACE
from headwater.sources.events.facets import Json, envelope, facet, job_event, lifecycle_facets, origin_facet, sql_facets
from headwater.sources.events.usage import Reads, UsageCounter

__all__ = [
    "EVERY_COLUMN",
    "HISTORY_NAMESPACE",
    "ORIGIN_FACET",
    "UNKNOWN_COLUMNS",
    "CodeOrigin",
    "DeclaredJob",
    "DeclaredJobs",
    "Json",
    "Reads",
    "UsageCounter",
    "check_not_future",
    "envelope",
    "every_column_except",
    "facet",
    "job_event",
    "key_of",
    "lifecycle_facets",
    "origin_facet",
    "runs",
    "sql_facets",
]
