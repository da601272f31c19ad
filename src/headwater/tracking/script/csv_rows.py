"""The rows of `csv.reader` have only positions. If the script skips the first, that one names the file's columns."""

import ast
import csv
import os

from headwater.sources.names.datasets import Dataset
from headwater.tracking.flows import stored
from headwater.tracking.script.found import Traced, table_of
from headwater.tracking.script.syntax import ScriptSource


def rows_below_header(source: ScriptSource, call: ast.Call, text: Traced) -> Traced | None:
    files = [at for at, _, _ in text.flow if isinstance(at, Dataset) and os.path.isfile(at.name)]
    options = {each.arg or "": getattr(each.value, "value", None) for each in call.keywords}
    is_plain = len(call.args) == 1 and all(type(each) in (str, bool) for each in options.values())
    if len(text.flow) != 1 or not (files and is_plain and _skips_one_row(source, call)):
        return None
    with open(files[0].name, encoding="utf-8-sig", errors="replace", newline="") as file:
        header = next(csv.reader(file, **options), [])  # type: ignore[arg-type]
    if not header or any(not name.isprintable() or "\ufffd" in name for name in header):
        return None
    columns = stored(files[0], header)
    return table_of(columns.named, columns.rows)


def _skips_one_row(source: ScriptSource, call: ast.Call) -> bool:
    assignment = source.parents.get(call)
    skips = [
        node
        for node in ast.walk(source.parents.get(assignment or call, call))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "next"
    ]
    match skips:
        case [ast.Call(args=[ast.Name() as reader, *_])]:
            return any(each.statement is assignment for each in source.reaching(reader))
    return False
