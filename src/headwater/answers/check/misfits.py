"""Changed SQL that doesn't fit the tables as the hub knows them. Their schemas may be out of date, so it is a doubt."""

from collections.abc import Iterator

from headwater.answers.assets.column_index import column_names
from headwater.answers.check.changes import SchemaComparison
from headwater.answers.check.proposal import Proposal
from headwater.answers.impact.readers import Readers
from headwater.model.events.contents import EVERY_COLUMN, PSEUDO_COLUMNS
from headwater.model.results.findings import ColumnChange
from headwater.sources.analysis.templates import is_unset


def misfits(
    proposal: Proposal, comparison: SchemaComparison, stored: Readers, changes: list[ColumnChange]
) -> Iterator[str]:
    """The columns among the `changes` are judged apart, and what the hub's SQL has too is known to run."""
    changed = [each.column for each in changes if each.column]
    for reading in proposal.readings():
        columns = comparison.columns_after(reading.source)
        if not (reading.use and reading.code and columns) or reading.source == reading.target:
            continue
        where = proposal.files[reading.code.job]
        named = (
            name
            for each in stored.of(reading.source)
            if each.job == reading.job and each.use
            for name in (*each.use.needs, *each.use.passes)
        )
        known = column_names([*columns, *changed, *named, *PSEUDO_COLUMNS, EVERY_COLUMN])
        for name in (*reading.use.needs, *reading.use.passes):
            if not (name in known or is_unset(name)):
                yield f"{where}: it names {name}, which the known schema of {reading.source} lacks."
        for match in reading.code.uses.matches if not changed else ():
            if match.widths and match.widths[0] > match.widths[-1]:
                yield f"{where}: it matches {match.widths[0]} columns to {match.widths[-1]} by position."
