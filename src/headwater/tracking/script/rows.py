"""Rows that pass through plain Python, as in `DataFrame(cursor.fetchall())`, keep their columns."""

import ast
from collections.abc import Sequence
from typing import Any

from headwater.tracking import tags
from headwater.tracking.flows import NOTHING, READ, Columns, Flow, FrameLineage, aggregated, direct_sources, union
from headwater.tracking.script import origins, sites
from headwater.tracking.script.found import Traced, any_value, at, filtered, table_of, unsure


def leave(columns: Columns) -> None:
    """The call that the script is making gives rows of these columns, in this order."""
    if frame := sites.script_frame():
        site, table = sites.site_of(frame), table_of(columns.named, columns.rows)
        site.is_exact = True  # whatever was said of this call before its columns were known
        is_one = getattr(getattr(site.node, "func", None), "attr", "") == "fetchone"
        sites.escape(columns.whole, shape=any_value(table) if is_one else table)


def counted(args: tuple[Any, ...], _: Any) -> bool:
    """A number of rows depends on whatever chose them. One of distinct values is computed from those."""
    known = tags.get(args[0])
    if type(known) is not FrameLineage or not (frame := sites.script_frame()):
        return True
    match sites.site_of(frame).node:  # Python also asks for lengths of its own accord
        case (
            ast.Call(ast.Name("len"), [subject])
            | ast.Call(ast.Attribute(subject, "len"))
            | ast.Attribute(subject, "shape" | "height" | "size")
        ):
            method = getattr(getattr(subject, "func", None), "attr", "")
            is_distinct = method in ("drop_duplicates", "unique") and not getattr(subject, "args", ())
            values = known.index if method == "value_counts" else known.flows if is_distinct else ()
            if values or any(how != READ for _, _, how in known.rows):
                sites.escape(known.rows | aggregated(union(values)))
    return True


def given(position: int) -> Columns | None:
    """For an argument of the call that the script is making."""
    frame = sites.script_frame()
    node = sites.site_of(frame).node if frame and sites.escapes.count else None
    if not (isinstance(node, ast.Call) and position < len(node.args)):
        return None
    row = any_value(origins.traced([position - len(node.args)]))
    if not row.parts or row.item or row.is_unsure:
        return None
    return Columns([(str(name), part.flow) for name, part in row.parts.items()], row.rows)


def columns_of(table: Traced, names: Sequence[Any], data: object = None) -> tuple[list[Flow], Flow]:
    """The flow of each column of a frame that is made from a list of rows, and that of its rows.

    Only the `data` itself shows whether the rows of a JSON file have names.
    """
    row, first = any_value(table), data[0] if type(data) is list and data else None
    if row.kind == "record" and isinstance(first, list):
        found = [unsure(row)] * len(names)
    elif row.keys or (row.kind == "field" and isinstance(first, dict)):
        found = [at(row, name) for name in names]
    elif row.parts and not row.item:
        found = list(row.parts.values()) if len(row.parts) == len(names) else [unsure(row)] * len(names)
    else:
        found = [row if len(names) == 1 or direct_sources(row.flow) < 2 else unsure(row)] * len(names)
    row = filtered(row, [table.keys], "GROUP_BY") if table.keys else row
    rows = NOTHING if all(each.is_unsure for each in found) else row.rows
    return [origins.flow_of(each, is_data=True) for each in found], rows
