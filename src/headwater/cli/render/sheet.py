"""Lays out what `show` answers."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime

import typer
from rich.filesize import decimal

from headwater.cli.render import usage, values
from headwater.cli.terminal import aligned, counted, first, printable
from headwater.model.errors import shortened
from headwater.model.events.run_errors import error_line
from headwater.model.messages import with_column
from headwater.model.names import typed
from headwater.model.results.descriptions import (
    Assertion,
    Business,
    ColumnType,
    Description,
    Freshness,
    InheritedTag,
    Operational,
    RunSummary,
    SchemaChange,
    Technical,
    WriterFreshness,
)
from headwater.model.results.lineage import HiddenEdge
from headwater.model.times import every, in_words, span_in_words

Fact = tuple[str, str | Sequence[str] | None]
"""A label and its lines. With None it is left out."""

_UNKNOWN = "unknown"
_LABEL_WIDTH = 14
_COLUMNS_LISTED = 200
_BASES = {
    "estimated": " (estimated)",
    "last write": " (written by the last run)",
    "part": " (of one file or partition)",
}


def sheet(description: Description) -> Iterator[str]:
    is_data = description.subject in ("asset", "column")
    title = description.name if description.subject == "run" else with_column(description.fqn, description.column)
    has_title = description.subject == "asset" and description.name != typed.title(description.fqn)
    notes = ["column" if description.column else description.kind, "dropped" * description.dropped]
    yield typer.style(printable(title), bold=True) + typer.style(
        printable("  " + " · ".join(filter(None, notes))), dim=True
    )
    yield from _facts(
        [
            ("as it was at", in_words(description.at) if description.at else None),
            ("title", description.name if has_title else None),
            ("job", description.fqn if description.subject == "run" else None),
            ("also named", description.names[1:] or None),
            ("inside", description.container),
            ("contains", first(description.contents) or None),
            ("hidden edges", first(list(map(_hidden, description.hidden))) or None),
        ]
    )
    parts = {
        "Technical": _technical(description.technical, description.business)
        if is_data
        else _code(description.technical),
        "Business": _business(description.business),
        "Operational": _operational(description.operational, description.subject),
    }
    for heading, facts in parts.items():
        yield ""
        yield typer.style(heading, bold=True)
        yield from _facts(facts)


def _facts(facts: Iterable[Fact]) -> Iterator[str]:
    for label, value in facts:
        for line in value.splitlines() if isinstance(value, str) else value or ():
            yield printable(f"  {label:<{_LABEL_WIDTH}}{line.expandtabs(4)}".rstrip())
            label = ""


def _hidden(edge: HiddenEdge) -> str:
    ends = f"{with_column(edge.source, edge.source_column)} → {with_column(edge.target, edge.target_column)}"
    hiding = f"hidden by {edge.by or _UNKNOWN} on {_time(edge.at)}"
    return f"{ends}  {' · '.join(filter(None, [edge.job, hiding, edge.reason]))}"


def inheritance(tag: InheritedTag) -> str:
    origin, *between, _ = tag.path
    way = f", through {', '.join(typed.title(place.fqn) for place in between)}" if between else ""
    return f"has {tag.tag} from {with_column(origin.fqn, origin.column)}{way}"


def _time(moment: datetime | None) -> str:
    return in_words(moment) if moment else _UNKNOWN


def _technical(technical: Technical, business: Business) -> Iterator[Fact]:
    basis = _BASES.get(technical.rows_basis or "", "")
    is_old = technical.measured_at and technical.updated_at and technical.measured_at < technical.updated_at
    basis += f" as of {_time(technical.measured_at)}" if is_old else ""
    yield "rows", _UNKNOWN if technical.rows is None else f"{technical.rows:,}{basis}"
    files = f" in {counted(technical.files, 'file')}" if (technical.files or 0) > 1 and technical.files else ""
    size_basis = "" if technical.rows_basis == "estimated" else basis
    yield "size", _UNKNOWN if technical.bytes is None else f"{decimal(technical.bytes)}{files}{size_basis}"
    yield "format", technical.format or _UNKNOWN
    yield "partitions", _UNKNOWN if technical.partition_keys is None else ", ".join(technical.partition_keys) or "none"
    yield "updated", _time(technical.updated_at)
    yield "columns", first(aligned(_column_rows(technical.columns)), _COLUMNS_LISTED) or _UNKNOWN
    yield (
        "schema",
        first([_schema_change(each, each is technical.schema_history[-1]) for each in technical.schema_history]),
    )


def _column_rows(columns: list[ColumnType], indent: str = "") -> list[tuple[str, ...]]:
    return [
        row
        for column in columns
        for row in [
            (indent + column.name, shortened(column.type or _UNKNOWN, 60)),
            *_column_rows(column.fields, indent + "  "),
        ]
    ]


def _schema_change(change: SchemaChange, is_first: bool) -> str:
    parts = {"added": change.added, "removed": change.removed, "retyped": change.retyped}
    what = "; ".join(f"{verb} {shortened(', '.join(columns))}" for verb, columns in parts.items() if columns)
    what = f"first seen, with {counted(len(change.added), 'column')}" if is_first else what
    return f"{_time(change.at)}  {what}" + (f" ({change.job})" if change.job else "")


def _code(technical: Technical) -> Iterator[Fact]:
    yield "reads", first(technical.inputs) or _UNKNOWN
    yield "writes", first(technical.outputs) or _UNKNOWN
    yield "code", technical.code
    yield "SQL", first((technical.sql or "").strip().splitlines(), 40)


def _business(business: Business) -> Iterator[Fact]:
    yield "description", business.description or _UNKNOWN
    yield "usage notes", business.notes
    yield (
        "owners",
        [f"{owner} (from {business.owners_from})" if business.owners_from else owner for owner in business.owners]
        or _UNKNOWN,
    )
    yield "tags", ", ".join(business.tags) or "none"
    yield "link", business.url
    rows = []
    for column in business.columns:
        labels = [f"[{', '.join(each)}]" for each in (column.tags, column.owners) if each]
        rows.append(
            (column.name, " ".join(" ".join(filter(None, [column.description, column.notes, *labels])).split()))
        )
        rows += [("", inheritance(tag)) for tag in column.inherited]
    yield "columns", first(aligned(rows), _COLUMNS_LISTED)
    for entry in business.entries:
        yield (
            "entry",
            [f"{entry.group}/{entry.id} ({entry.type})", *(f"{name}: {value}" for name, value in entry.fields.items())],
        )
    yield "edits", first([f"{_time(edit.at)}  {edit.by or _UNKNOWN}  {edit.what}" for edit in business.history], 5)


def _operational(operational: Operational, subject: str) -> Iterator[Fact]:
    if subject == "run":
        yield from _run(operational.runs[0])
        yield "stack trace", (operational.stack_trace or "").splitlines()
        yield "child runs", [*_runs(operational.children), *["and more"] * operational.more_children]
    else:
        yield "freshness", _freshness(operational.freshness)
        older = ["and older ones; --runs N shows more"] * operational.more_runs
        yield "runs", [*_runs(operational.runs), *older] or "none known"
        yield "reads", usage.lines(operational.usage) if operational.usage else None
    yield "assertions", first(aligned([_assertion(each) for each in operational.assertions]), 20)
    changes = [
        f"{_time(change.at)}  {change.by or _UNKNOWN}  {f'[{change.column}] ' * bool(change.column)}{change.text}"
        for change in operational.manual_changes
    ]
    yield "by hand", first(changes)
    yield from values.facts(operational.values)


def _freshness(freshness: Freshness | None) -> list[str]:
    if not freshness or freshness.age_seconds is None:
        return [_UNKNOWN]
    if len(freshness.writers) < 2:
        return [_last_success(freshness)]
    return first([f"{each.job}: {_last_success(each)}{', and has ended' * each.ended}" for each in freshness.writers])


def _last_success(freshness: Freshness | WriterFreshness) -> str:
    usual = freshness.usual_interval_seconds
    cadence = f", usually {every(usual)}: {'LATE' if freshness.late else 'on time'}" if usual else ""
    return f"last succeeded {span_in_words(freshness.age_seconds or 0)} ago{cadence}"


def _runs(runs: list[RunSummary]) -> Iterator[str]:
    rows = [
        (
            _time(run.started_at or run.ended_at),
            run.state,
            "-" if run.duration_seconds is None else span_in_words(run.duration_seconds),
            "-" if run.rows is None else counted(run.rows, "row"),
            run.job or "",
            run.run_id,
        )
        for run in runs
    ]
    for run, line in zip(runs, aligned(rows), strict=True):
        yield line
        if run.error:
            yield f"  {error_line(run.error, 200)}"


def _run(run: RunSummary) -> Iterator[Fact]:
    yield "state", run.state + f" after {run.attempts} attempts" * (run.attempts > 1)
    yield "started", _time(run.started_at)
    yield "duration", _UNKNOWN if run.duration_seconds is None else span_in_words(run.duration_seconds)
    yield "run by", run.actor
    yield "part of", run.parent_run_id and f"{run.parent_job} {run.parent_run_id}"
    yield "rows written", _UNKNOWN if run.rows is None else f"{run.rows:,}"
    yield (
        "touched",
        first(aligned([(a.role, a.exact_fqn, "" if a.rows is None else counted(a.rows, "row")) for a in run.assets])),
    )
    yield "error", run.error


def _assertion(assertion: Assertion) -> tuple[str, ...]:
    failed = "warned" if (assertion.severity or "").lower().startswith("warn") else "FAILED"
    return "passed" if assertion.success else failed, assertion.name, assertion.column or "", _time(assertion.at)
