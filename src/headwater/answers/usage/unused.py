"""`unused`: the tables and columns that nothing reads, apart from those whose reads the history could have missed."""

import re
from collections import Counter
from collections.abc import Iterator

from headwater.answers.assets.column_index import column_names
from headwater.answers.assets.columns import known_schemas
from headwater.answers.impact.affected import labels_with_jobs
from headwater.answers.impact.readers import Readers, TableRead
from headwater.answers.usage.reads import AssetReads, Window, reads_of
from headwater.model import times
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.events.properties import Aspect
from headwater.model.events.usage import QUERY, UNKNOWN_COLUMNS, scope_of, total
from headwater.model.keys import name_key
from headwater.model.names import fqn, typed
from headwater.model.names.traits import Kind, traits
from headwater.model.results.usage import Coverage, Unread, UnusedReport
from headwater.store.catalog import properties, usage
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

USUAL_DAYS = 90

_LIKE_A_VIEW = re.compile(r"(?i)(?:postgresql|mysql|redshift):.*[._](?:v|vw|views?)(?:[._].*)?")
"""In the systems whose history never says what is behind a view."""
_NO_QUERIES = "Its history has no statement that only reads, so queries may not be logged."
_NO_COLUMNS = "The history does not show which columns some of its reads used."


def unused(session: Session, days: int | None) -> UnusedReport:
    """With no `days`, the last 90 of each history count, whenever it ends."""
    graph, readers, report = Graph(session), Readers(session), UnusedReport(days or USUAL_DAYS)
    assets = [each for chunk in names.every_asset(session) for each in chunk if traits(each).kind is not Kind.PATH]
    kinds = {asset: label.kind for asset, label in labels_with_jobs(session, readers.spots.index, assets).items()}
    tables = [asset for asset in assets if kinds[asset] in ("table", "view")]
    found = reads_of(session, tables, report.days, times.now() if days else None)
    graph.load(tables)
    live = [each for each in tables if each not in graph.dropped]
    report.without_history = dict(sorted(Counter(scope_of(each) for each in live if each not in found).items()))
    windows = {each.window.scope: each.window for each in found.values()}
    report.history = [_coverage(window) for _, window in sorted(windows.items())]
    _Judge(session, graph, readers, kinds, found).fill(report, [each for each in live if each in found])
    if any(scope.startswith("bigquery:") for scope in windows):
        report.notes.append(
            "A BigQuery project's history lacks the queries that run in other projects. Pull those too."
        )
    return report


def _coverage(window: Window) -> Coverage:
    first, last = times.to_datetime(window.first), times.to_datetime(window.last)
    return Coverage(window.scope, first, last, window.days, total(window.statements))


class _Judge:
    def __init__(
        self, session: Session, graph: Graph, readers: Readers, kinds: dict[str, str], found: dict[str, AssetReads]
    ) -> None:
        self._session, self._graph, self._readers, self._kinds, self._found = session, graph, readers, kinds, found
        self._doubts: dict[str, str] = {}
        """By scope, or by table."""
        self._words: dict[str, set[str]] = {}

    def fill(self, report: UnusedReport, tables: list[str]) -> None:
        self._readers.load(tables)
        self._graph.edges_out_of(tables)
        schemas = known_schemas(self._session, Graph(self._session, ever=True), tables)
        undescribed = self._find_doubts(tables)
        last = usage.last_times(self._session, tables)
        for table in tables:
            (window, sums), jobs = self._found[table], self._jobs(table)
            doubt = self._doubts.get(table) or self._doubts.get(window.scope)
            if _leaf(table) in self._words.get(window.scope, ()):
                doubt = "A statement that was not understood names it."
            if not sums and all(job.target == table for job in jobs):
                unread = Unread(table, None, times.to_datetime(last[table]) if table in last else None, doubt)
                (report.uncertain if doubt else report.tables).append(unread)
                continue
            doubt = doubt or (_NO_COLUMNS if any(UNKNOWN_COLUMNS in each.columns for each in sums) else None)
            read = column_names({name for each in sums for name in each.columns})
            for column in (each.name for each in schemas.get(table, ()) if EVERY_COLUMN not in read):
                if not (column in read or any(_uses(job, column) for job in jobs)):
                    spot = next(filter(None, (job.doubt(column) for job in jobs if job.target != table)), None)
                    reason = doubt or (spot.detail if spot else None)
                    (report.uncertain if reason else report.columns).append(Unread(table, column, None, reason))
        if undescribed and (report.tables or report.columns):
            report.notes.append(
                f"Tables that were read and are known only by name: {len(undescribed):,}, such as"
                f" {typed.title(undescribed[0])}. If one is a view, what is behind it is in use. `scan` tells."
            )

    def _jobs(self, table: str) -> list[TableRead]:
        """Those that are declared, or have run in these days. A view reads its tables for as long as it is there."""
        since = times.to_datetime(self._found[table].window.since)
        edges = self._graph.edges_out_of([table])
        past = {
            (e.job, e.target) for e in edges if e.run and e.last_seen < since and self._kinds.get(e.target) != "view"
        }
        return [each for each in self._readers.of(table) if (each.job, each.target) not in past]

    def _find_doubts(self, tables: list[str]) -> list[str]:
        """Returns the tables that were read, and of which nothing else is known."""
        for scope, window in {each.window.scope: each.window for each in self._found.values()}.items():
            self._words[scope] = {word for each in window.statements for word in each.columns}
            if reason := next(_unseen(window), None):
                self._doubts[scope] = reason
        read = [table for table in tables if self._found[table].sums]
        unwritten = set(read).difference(edge.target for edge in self._graph.edges_into(read))
        said = properties.latest(self._session, list(map(name_key, unwritten)))
        views = {each.name for each in said if each.aspect is Aspect.KIND and "view" in (each.value or "")}
        undescribed = sorted(unwritten - Graph(self._session, ever=True).schemas(unwritten).keys())
        views.update(name_key(each) for each in undescribed if _LIKE_A_VIEW.fullmatch(each))
        for view in sorted(each for each in unwritten if name_key(each) in views):
            self._doubts.setdefault(self._found[view].window.scope, f"It may be behind {view}, whose SQL is not known.")
        # A name with no schema is taken to be in the usual one, though the user's search path may have led elsewhere.
        bare = {_leaf(each): each for each in undescribed if fqn.split(each)[1][-2:-1] == ["public"]}
        for table in tables:
            if (other := bare.get(_leaf(table), table)) != table and scope_of(other) == scope_of(table):
                self._doubts[table] = f"The reads of {other} may be of this table."
        twins = list(self._readers.spots.twins(tables))
        are_read = usage.last_times(self._session, {other for other, _ in twins})
        for other, spot in twins:
            if spot.fqn and (other in are_read or self._readers.of(other)):
                self._doubts[spot.fqn] = f"The reads of {other} may be of this table."
        return undescribed


def _unseen(window: Window) -> Iterator[str]:
    for each in sorted(window.statements, key=lambda each: (-each.last, each.via or "")):
        if each.via not in (None, QUERY) and not each.columns:
            yield f"A statement at {times.in_words(each.last)} may have read it. {each.via}"
    if all(each.via != QUERY for each in window.statements):
        yield _NO_QUERIES


def _uses(job: TableRead, column: str) -> bool:
    """To write a column is not to read it."""
    return bool(job.flows_from(column)) or (job.target != job.source and job.needs(column))


def _leaf(table: str) -> str:
    return fqn.split(table)[1][-1].lower()
