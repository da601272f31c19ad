"""A template whose conditions can't be decided has several variants. They are kept in one text, and all count."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from headwater.model.lineage.uses import Uses
from headwater.sql.results import Analysis, Table

SEPARATOR = "\n;-- Or, with other values for the template's conditions:\n"


def joined(analyses: Sequence[Analysis]) -> Analysis:
    """A table has the columns that any variant gives it."""
    if len(analyses) == 1:
        return analyses[0]
    columns: dict[Table | None, dict[str, str | None]] = {}
    for analysis in analyses:
        for target, schema in {each.target: each.schema for each in analysis.statements if each.schema}.items():
            columns.setdefault(target, {}).update(schema)
    statements = (
        replace(each, schema=each.schema and tuple(columns[each.target].items()))
        for analysis in analyses
        for each in analysis.statements
    )
    # The same fault is on another line in each variant.
    problems = {(each.message, each.table): each for analysis in reversed(analyses[1:]) for each in analysis.problems}
    for each in analyses[0].problems:
        problems.pop((each.message, each.table), None)
    uses = zip(*(astuple(analysis.uses) for analysis in analyses), strict=True)
    return Analysis(
        tuple(dict.fromkeys(statements)),
        (*analyses[0].problems, *problems.values()),
        tuple(dict.fromkeys(name for analysis in analyses for name in analysis.routines)),
        Uses(*([each for part in field for each in part] for field in uses)),
        tuple(dict.fromkeys(each for analysis in analyses for each in analysis.required)),
        tuple(dict.fromkeys(each for analysis in analyses for each in analysis.inserts)),
    )
