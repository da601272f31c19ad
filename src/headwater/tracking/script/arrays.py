"""NumPy's arrays of several columns, which are traced as lists of rows."""

from collections.abc import Sequence

from headwater.tracking.flows import FrameLineage
from headwater.tracking.script.found import (
    CONSTANT,
    Traced,
    among,
    computed,
    either,
    element,
    holding,
    mapped,
    table_of,
    transposed,
    tuple_of,
)

_SAME = frozenset(["array", "asarray", "toarray", "todense", "to_numpy"])
_BY_CELL = frozenset(["astype", "round", "clip", "nan_to_num", "abs", "log", "log1p", "exp", "sqrt", "isnan", "cumsum"])
_REDUCTIONS = frozenset(["sum", "mean", "median", "min", "max", "std", "var", "nanmean", "nansum", "argmax", "argmin"])


def of_tag(lineage: FrameLineage) -> Traced:
    if len(lineage.flows) == 1:
        return Traced(lineage.whole, rows=lineage.rows)
    return table_of(enumerate(lineage.flows), lineage.rows, "array")


def columns_of(value: Traced) -> list[Traced] | None:
    """Of a table, or of one of its rows."""
    row = value.item if value.item and not value.parts else value
    return [among(each, value.rows | row.rows) for each in row.members] if row.parts and not row.item else None


def from_columns(columns: Sequence[Traced]) -> Traced:
    return holding(item=tuple_of(columns, "array"), kind="array")


def cell_by_cell(operands: Sequence[Traced]) -> Traced:
    """Arithmetic, which repeats a number or a single column for each column."""
    split = [columns_of(each) or [each] for each in operands]
    width = max(map(len, split))
    if any(len(each) not in (1, width) for each in split):
        return computed(operands)._replace(is_mixed=True)
    columns = [computed(each[number % len(each)] for each in split) for number in range(width)]
    return (
        from_columns(columns) if any(each.item and each.item.parts for each in operands) else tuple_of(columns, "array")
    )


def result_of(name: str, given: Sequence[Traced], axis: object) -> Traced | None:
    """For NumPy's function, or an array's method. None if it is not one of those that are known."""
    first = given[0] if given else CONSTANT
    columns = columns_of(first)
    if name in _SAME:
        return from_columns(columns) if columns and first.item else first._replace(kind="array")
    if name == "transpose":
        return transposed(first)
    if name in ("column_stack", "c_") or (name in ("stack", "concatenate") and axis == 1) or name == "hstack":
        if not first.parts or first.item:
            return None
        found = [column for each in first.members for column in columns_of(each) or [element(each)]]
        return from_columns(found) if name != "hstack" or any(map(columns_of, first.members)) else None
    if name in ("vstack", "concatenate") and first.parts and all(each.item for each in first.members):
        return either(first.members)
    if columns and name in _BY_CELL and (name != "cumsum" or axis == 0):
        return mapped(first, lambda each: computed([each, *given[1:]]))
    if columns and name in _REDUCTIONS and axis == 0 and first.item:
        return tuple_of((computed([each], "AGGREGATION") for each in columns), "array")
    return computed(given, "AGGREGATION") if name in _REDUCTIONS else None
