"""Finds the fields and filters of BI tools that a proposal computes differently. Their jobs have no SQL to compare."""

from collections import defaultdict
from collections.abc import Iterator

from headwater.answers.assets.metadata import labels
from headwater.answers.check.logic import in_words
from headwater.answers.check.proposal import Proposal
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.results.findings import ColumnChange
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph

_Uses = dict[tuple[str, str | None], set[tuple[str, str, str | None]]]
"""By asset and column, or None for the rows: each source, its column, and the formula."""


def changed_formulas(session: Session, proposal: Proposal, others: list[ColumnChange]) -> Iterator[ColumnChange]:
    """What is among the `others` is left out."""
    kinds = labels(session, [asset for asset, table in proposal.tables.items() if not table.sql])
    assets = [asset for asset, label in kinds.items() if label.kind in ("dataset", "field", "chart")]
    before: _Uses = defaultdict(set)
    after: _Uses = defaultdict(set)
    for edge in Graph(session, columns=True).edges_into(assets):
        if edge.source_column:
            before[edge.target, edge.target_column].add((edge.source, edge.source_column.lower(), edge.expression))
    for asset in assets:
        for each in proposal.tables[asset].edges:
            after[asset, each.column].add((each.source, each.source_column.lower(), each.expression))
    listed = {(each.fqn, each.column) for each in others if each.change != "retyped"}
    listed |= {(each.fqn, (each.detail or "").removeprefix("to ")) for each in others if each.change == "renamed"}
    for asset, column in sorted({*before, *after} - listed, key=str):
        old, new = before[asset, column], after[asset, column]
        if old != new and column != EVERY_COLUMN and (asset, None) not in listed:
            went, came = ({formula or name for _, name, formula in each} for each in (old - new, new - old))
            yield ColumnChange(asset, column, "redefined", in_words(went, came), proposal.tables[asset].where)
