"""Who would still use a changed column, and who might."""

import re
from collections.abc import Iterator
from functools import cached_property

from headwater.answers.check.changes import Comparison
from headwater.answers.check.proposal import Proposal
from headwater.answers.code_gaps import code_gaps
from headwater.answers.impact import impact
from headwater.answers.jobs import code_at, job_facts
from headwater.answers.presence import Presence
from headwater.answers.profiles import labels
from headwater.model import code, times
from headwater.model.contents import EVERY_COLUMN, overlap
from headwater.model.findings import Affected, CheckReport, ColumnChange, Reader
from headwater.model.jobs import job_named
from headwater.model.keys import name_key
from headwater.model.names import typed
from headwater.model.names.traits import column_identity
from headwater.model.results import Edge
from headwater.store import jobs, merges
from headwater.store.database import Session
from headwater.store.graph import Graph

_STAR = re.compile(r"(?:select|distinct|,|\.) \*")


def check(session: Session, sent: list[tuple[str, str]], unread: list[str]) -> CheckReport:
    proposal = Proposal(session, sent)
    comparison, readers = Comparison(session, proposal), _Readers(session, proposal)
    changes = list(comparison.changes())
    for change in changes:
        if change.change != "added":
            readers.fill(change)
    unchecked = [*unread, *proposal.unread, *comparison.unchecked]
    if not (proposal.tables or changes or comparison.compared or unchecked):
        unchecked.append("Nothing in it defines or changes a table.")
    is_unknown = unchecked or any(change.unknown for change in changes)
    changes.sort(key=lambda change: (not change.users, not change.unknown, change.change == "added"))
    is_breaking = any(change.users for change in changes)
    return CheckReport(
        "breaking" if is_breaking else "unknown" if is_unknown else "safe", changes, unchecked, comparison.compared
    )


def _names(sql: str, word: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(word.rpartition('.')[2].lower())}(?!\w)", code.essence(sql)))


class _Readers:
    def __init__(self, session: Session, proposal: Proposal) -> None:
        self._session, self._proposal, self._graph = session, proposal, Graph(session, columns=True)
        self._presence = Presence(self._graph, ever=False)

    def fill(self, change: ColumnChange) -> None:
        by_reader: dict[tuple[str, str | None], list[Edge]] = {}
        for edge in self._presence.apply(self._graph.edges_out_of([change.fqn])):
            if not self._is_replaced(edge):
                by_reader.setdefault((edge.target, edge.job), []).append(edge)
        holed = {(edge.target, edge.job) for edge in self._graph.partly_followed.get(change.fqn, ())}
        for (asset, job), edges in sorted(by_reader.items(), key=str):
            others = [edge for edge in self._graph.edges_into([asset]) if edge.job == job]
            self._judge(change, asset, job, edges, others, (asset, job) in holed or not edges[0].source_column, None)
        for asset, table in sorted(self._proposal.tables.items()):
            if change.fqn in table.sources and not table.is_dropped:
                job, now = min(table.jobs, key=str), times.to_datetime(0)
                edges = [
                    Edge(
                        e.source,
                        asset,
                        job,
                        "parsed",
                        None,
                        now,
                        now,
                        True,
                        False,
                        e.source_column,
                        e.column,
                        e.type,
                        e.subtype,
                    )
                    for e in table.edges
                ]
                own = [edge for edge in edges if edge.source == change.fqn]
                self._judge(change, asset, job, own, edges, table.is_partial, table.sql)
        listed = {reader.job for reader in change.users + change.unknown} | {
            job.label for job in self._proposal.declared
        }
        for label, sql, cause in self._without_edges:
            if label not in listed and _names(sql, typed.title(change.fqn)) and _may_use(sql, change.column):
                change.unknown.append(Reader(None, label, cause, []))
        readers = [reader for reader in change.users + change.unknown if reader.fqn]
        known = labels(self._session, {reader.fqn or "" for reader in readers})
        for reader in readers:
            reader.owners = known[reader.fqn or ""].owners
        change.affected = list(self._beyond(change))

    def _is_replaced(self, edge: Edge) -> bool:
        """Runs that were seen to write a table are taken for runs of the code that now defines it."""
        if edge.job in {job.label for job in self._proposal.declared}:
            return True
        table = self._proposal.tables.get(edge.target)
        if table is None or edge.job is None or not (table.sources or table.is_dropped):
            return False
        files = {(job or "").rpartition("/")[2] for job in table.jobs}
        return table.is_dropped or bool(edge.run and table.types) or edge.job.rpartition("/")[2] in files

    def _judge(
        self,
        change: ColumnChange,
        asset: str,
        job: str | None,
        edges: list[Edge],
        every_edge: list[Edge],
        has_holes: bool,
        new_sql: str | None,
    ) -> None:
        """`edges` lead from the changed table, and `every_edge` from all that the job reads."""
        column = change.column
        uses = [edge for edge in edges if column and _is_from(edge, column)]
        if column is None or uses:
            how = ", ".join(dict.fromkeys(map(_use, uses))) or "reads the table"
            change.users.append(Reader(asset, job, how, []))
            return
        sql = self._sql_of(asset, job) if new_sql is None else new_sql
        is_anothers = any((e.source_column or "").lower() == column.lower() for e in every_edge)
        is_own = any((e.target_column or "").lower() == column.lower() for e in every_edge)
        if new_sql and has_holes and change.change != "retyped" and _names(new_sql, column) and not is_anothers:
            change.users.append(Reader(asset, job, "its changed SQL still names it", []))
        elif has_holes and (not sql or _may_use(sql, column)):
            cause = "its SQL could not be analysed in full" if sql else "it has no column lineage"
            change.unknown.append(Reader(asset, job, cause, []))
        elif new_sql is None and _names(sql, column) and not is_anothers and not is_own:
            change.unknown.append(Reader(asset, job, "its SQL names the column, though nothing is made from it", []))

    def _sql_of(self, asset: str, label: str | None) -> str:
        names = merges.members(self._session, [asset]).get(asset, [asset])
        for key, job in jobs.load(self._session, jobs.writers(self._session, list(map(name_key, names)))).items():
            if job_named(job.namespace, job.name).label == label:
                return code_at(self._session, key, times.AFTER_ALL).sql or ""
        return ""

    @cached_property
    def _without_edges(self) -> list[tuple[str | None, str, str]]:
        """The jobs whose SQL may read what the graph doesn't show, each with that SQL and the cause."""
        session, unparsed = self._session, "its SQL names the table, and could not be analysed"
        gaps = (gap for gap in code_gaps(session) if gap.is_unparsed)
        found = {gap.job: (job_facts(session, gap.positions).sql or "", unparsed) for gap in gaps}
        for job in jobs.without_outputs(session):
            sql = code_at(session, job.key, times.AFTER_ALL).sql or ""
            found.setdefault(job, (sql, "it is a query that names the table, and writes nothing"))
        return [(job.label, *said) for job, said in found.items()]

    def _beyond(self, change: ColumnChange) -> Iterator[Affected]:
        users = {reader.fqn for reader in change.users}
        if users:
            reached = impact(self._session, change.fqn, change.column).assets
            yield from (each for each in reached if each.fqn not in users and not users.isdisjoint(each.path))


def _may_use(sql: str, column: str | None) -> bool:
    return column is None or _names(sql, column) or bool(_STAR.search(code.essence(sql))) or "{" in sql


def _is_from(edge: Edge, column: str) -> bool:
    used, column = column_identity(edge.source, edge.source_column or ""), column_identity(edge.source, column)
    return used in (column, EVERY_COLUMN) or overlap(used, column)


def _use(edge: Edge) -> str:
    if edge.type == "INDIRECT":
        return f"in a {(edge.subtype or 'filter').lower().replace('_', ' ')}"
    return "passed on with every column" if edge.target_column == EVERY_COLUMN else f"makes {edge.target_column}"
