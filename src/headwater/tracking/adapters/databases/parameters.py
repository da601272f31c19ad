"""Plans a statement with its parameters. Each becomes a column of a made-up table, which the analyser then follows."""

import re
from collections.abc import Hashable, Mapping
from typing import Any

from headwater.tracking import tags
from headwater.tracking.adapters.databases.plans import SqlPlan, parameters_of
from headwater.tracking.adapters.databases.tables import GIVEN, Frames, TrackedDatabase
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.flows import NOTHING, Columns, Flow, FrameLineage, direct_sources
from headwater.tracking.script import origins
from headwater.tracking.script.found import any_value, at, unsure

_WRITE = re.compile(r"(?is)(?:\s|--[^\n]*|/\*.*?\*/)*+(?:insert|replace|update|delete|merge)\b")
_TEXT = r"""'[^']*'|"[^"]*"|--[^\n]*|::|%%|"""
_PERCENT = re.compile(_TEXT + r"(?P<mark>%(?:\((?P<name>\w+)\))?[sbtd])")
_OTHER_MARKS = re.compile(_TEXT + r"(?P<mark>\?(?P<number>\d+)?|(?<!\w)[:$@](?P<name>\w+))")
_MOST_PARAMETERS = 2_000


def planned(
    call: Call,
    database: TrackedDatabase,
    sql: str,
    query: Any,
    given: Any,
    *,
    is_many: bool,
    frames: Frames = lambda _: None,
) -> SqlPlan:
    """`query` is the argument that `sql` came from. `given` is a row of parameters, or if `is_many` several rows."""
    keys: dict[Hashable, int] = {}
    count = 0

    def column(found: re.Match[str]) -> str:
        nonlocal count
        if not found["mark"]:
            return "%" if found[0] == "%%" else found[0]
        name = found["name"] or found.groupdict().get("number")
        is_named = name and not name.isdigit() and (is_many or isinstance(given, Mapping))
        key = name if is_named else int(name) - 1 if name and name.isdigit() else count
        count += 1
        return f"(SELECT p{keys.setdefault(key, len(keys))} FROM {GIVEN})"

    if given is not None and _WRITE.match(sql):
        has_percents = database.dialect not in ("sqlite", "duckdb") and any(e["mark"] for e in _PERCENT.finditer(sql))
        marked = (_PERCENT if has_percents else _OTHER_MARKS).sub(column, sql)
        if 0 < count <= _MOST_PARAMETERS:
            row = row_of(call, given, list(keys), is_many=is_many)
            plan = SqlPlan.of(database, marked, lambda name: row if name == GIVEN else frames(name))
            plan.parameters = parameters_of(call, query, None)
            return plan
    plan = SqlPlan.of(database, sql, frames)
    plan.parameters = parameters_of(call, query, given, is_many=is_many)
    return plan


def row_of(call: Call, given: Any, keys: list[Hashable], *, is_many: bool) -> Columns:
    """The flow of each of a row's values, by name or position."""
    whole = call.traced(given)
    row = any_value(whole) if is_many else whole
    known, tag = known_flow(given) if whole.is_frame else None, tags.get(given)

    def flow(key: Hashable) -> Flow:
        if isinstance(tag, FrameLineage) and tag.cells and len(tag.cells) >= len(keys):  # a row of a pandas frame
            return list(tag.cells.values())[key] if type(key) is int else tag.cells.get(key, tag.whole)
        if known is not None:
            return call.gap(known, "Its values pass through plain Python.")
        part = at(row, key)
        is_unplaced = not (row.members or row.keys) and len(keys) > 1 and direct_sources(part.flow) > 1
        return origins.flow_of(unsure(part) if is_unplaced else part, is_data=True)

    flows = [flow(key) for key in keys]
    rows = tag.rows if isinstance(tag, FrameLineage) else NOTHING if row.is_unsure else row.rows
    return Columns([(f"p{number}", each) for number, each in enumerate(flows)], rows)
