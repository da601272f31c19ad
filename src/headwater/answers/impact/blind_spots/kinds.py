"""The kinds of gap, each with what to do about it."""

from collections.abc import Iterable

from headwater.model.errors import shortened
from headwater.model.results.findings import Weakness, WeaknessKind

LISTED = 400
_HINTS: dict[WeaknessKind, str] = {
    "stale_source": "Mend it, and run `headwater sync`. If it is gone for good, run `sync --forget PROJECT/NAME`.",
    "unparsed_sql": "Check its dialect and variables with `headwater sql`. For a call, `scan` the database or ingest "
    "the procedure's file. Or add the lineage with `link`.",
    "untracked_run": "Name what it reads and writes with `headwater.step`, or `retire` the job if it touches no data.",
    "no_column_lineage": "Have the producer send column lineage or its SQL, or `link` the columns.",
    "partial_column_lineage": "Have the producer send the other columns' lineage or its SQL, or `link` them.",
    "unresolved_columns": "Give its inputs' schemas, with `scan` or their DDL, and ingest it again. Or `link` the "
    "columns.",
    "doubtful_columns": "If the schema is out of date, `scan` the table. If the lineage is wrong, have the producer "
    "report each statement on its own.",
    "hidden_edge": "If the edge is real, show it again with `link --unhide`.",
    "assumed_edges": "Have the producer report each output's inputs, or hide wrong edges with `link --hide`.",
    "no_owner": "Name one with `annotate --owner`, on the asset or on its schema, database or folder.",
}
_BI_TOOLS = ("looker:", "metabase:", "powerbi:", "superset:", "tableau:")
_HINT_OF_BI = "Check its definition in the BI tool, or `link` what it reads."


def weakness(kind: WeaknessKind, asset: str | None, job: str | None, detail: str) -> Weakness:
    is_of_bi = kind == "unresolved_columns" and (asset or "").startswith(_BI_TOOLS)
    return Weakness(kind, asset, job, detail, _HINT_OF_BI if is_of_bi else _HINTS[kind])


def distinct(spots: Iterable[Weakness]) -> list[Weakness]:
    """A job's unread SQL is named once, however many tables it touches. So is a problem that its lineage repeats."""
    found: dict[tuple[str | None, ...], Weakness] = {}
    for each in spots:
        is_of_job = each.job and (each.kind in ("unparsed_sql", "untracked_run") or each.detail.startswith("Line "))
        problem = each.detail.removeprefix("The source is not known for any column (").removesuffix(").")
        found.setdefault((each.kind, None if is_of_job else each.fqn, each.job, problem), each)
    return list(found.values())


def listed(names: Iterable[str]) -> str:
    return shortened(", ".join(sorted(names)), LISTED)
