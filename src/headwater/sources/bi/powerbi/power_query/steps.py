"""What each of M's table functions does to the columns. Each takes a table and then that function's arguments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from headwater.sources.bi.core.lineage import BiRelation, Lineage, joined, merged, opaque, union, unknown

_KEEPING = """Buffer StopFolding AddKey ReplaceKeys FirstN LastN Skip Range RemoveFirstN RemoveLastN RemoveRows
    AlternateRows ReverseRows Repeat ReplaceErrorValues FillDown FillUp ReorderColumns TransformColumnTypes"""
_BLANK_ROWS = 'notList.IsEmpty(List.RemoveMatchingItems(Record.FieldValues(_),{"",null}))'
"""What "Remove blank rows" writes. It names no column, and works with any."""


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    text: str


@dataclass(frozen=True)
class PowerQueryRow:
    """Each row of a table in turn, or all of those in a group."""

    table: BiRelation


@dataclass(frozen=True, slots=True)
class Nested(Lineage):
    """A column of tables, which a join has made."""

    table: BiRelation | None = None


def lineage_of(value: Any) -> Lineage:
    """All that a value is made from."""
    match value:
        case Lineage():
            return value
        case list() | dict():
            return merged(map(lineage_of, value.values() if isinstance(value, dict) else value))
        case PowerQueryRow(table) | (BiRelation() as table):
            cause = "It uses whole rows or tables in a way that is not followed."
            return table.rows | unknown(cause) if table.rows.tables else table.rows
    return Lineage()


def table_of(value: Any) -> BiRelation:
    """What is no table of a database has columns that come from nowhere, or from what the value does."""
    value = value.table if isinstance(value, PowerQueryRow | Nested) else value
    return value if isinstance(value, BiRelation) else BiRelation(rows=lineage_of(value), is_opaque=True)


def _names(value: Any) -> list[str]:
    """Of `"a"`, `{"a", "b"}` or `{{"a", x}, {"b", y}}`. Raises TypeError if they are computed."""
    names = [each[0] if isinstance(each, list) else each for each in (value if isinstance(value, list) else [value])]
    if not all(isinstance(each, str) for each in names):
        raise TypeError
    return names


def _pairs(value: Any) -> list[list[Any]]:
    return value if not value or isinstance(value[0], list) else [value]


def _columns(table: BiRelation, names: Any) -> Lineage:
    return merged(map(table.column, _names(names)))


def _without(table: BiRelation, names: Any, *_: Any) -> BiRelation:
    gone = set(_names(names))
    kept = {name: each for name, each in table.columns.items() if name not in gone}
    return replace(table, columns=kept, named=table.named | _columns(table, names).origins)


def _computed(name: str, function: Any, argument: Any, how: str = "TRANSFORMATION") -> Lineage:
    if not isinstance(function, Function):
        return lineage_of([function, argument]).used(how)
    found = lineage_of(function.call(argument))
    # The call of a service may hold its key.
    return found.used(how, name, None if found.gaps else function.text)


def _keep(table: BiRelation, given: Any = None, *_: Any) -> BiRelation:
    if isinstance(given, Function):
        return _select_rows(table, given)
    listed = [each[0] if isinstance(each, list) and each else each for each in given] if isinstance(given, list) else []
    return replace(table, named=table.named | _columns(table, [e for e in listed if isinstance(e, str)]).origins)


def _select_rows(table: BiRelation, condition: Any) -> BiRelation:
    if isinstance(condition, Function) and "".join(condition.text.split()) == _BLANK_ROWS:
        return table
    return table.influenced(_computed("", condition, PowerQueryRow(table)))


def _distinct(table: BiRelation, names: Any = None, *_: Any) -> BiRelation:
    return table.influenced(merged(table.columns.values()) if names is None else _columns(table, names))


def _sort(table: BiRelation, keys: Any) -> BiRelation:
    is_one = isinstance(keys, list) and len(keys) == 2 and isinstance(keys[1], Lineage)
    return table.influenced(_columns(table, [keys] if is_one else keys), "SORT")


def _rename(table: BiRelation, pairs: Any, *_: Any) -> BiRelation:
    renamed = {_names(new)[0]: table.column(old) for old, new in _pairs(pairs)}
    return _without(table, _pairs(pairs)).with_columns(renamed)


def _transform(table: BiRelation, pairs: Any, *_: Any) -> BiRelation:
    made = {name: table.column(name) | _computed(name, how, table.column(name)) for name, how, *_ in _pairs(pairs)}
    return table.with_columns({name: each.used("TRANSFORMATION") for name, each in made.items()})


def _replace(table: BiRelation, old: Any, new: Any, _: Any, names: Any) -> BiRelation:
    others = merged(_computed("", each, PowerQueryRow(table)) for each in (old, new) if isinstance(each, Function))
    return table.with_columns({name: (table.column(name) | others).used("TRANSFORMATION") for name in _names(names)})


def _split(table: BiRelation, name: str, _: Any, names: Any, *rest: Any) -> BiRelation:
    return _without(table, name).with_columns(dict.fromkeys(_names(names), table.column(name).used("TRANSFORMATION")))


def _merge(table: BiRelation, names: Any, _: Any, name: str) -> BiRelation:
    return _without(table, names).with_columns({name: _columns(table, names).used("TRANSFORMATION")})


def _nested_join(table: BiRelation, keys: Any, other: Any, other_keys: Any, name: str, *_: Any) -> BiRelation:
    right = table_of(other)
    found = table.influenced(_columns(table, keys) | _columns(right, other_keys), "JOIN")
    found = replace(found, rows=found.rows | right.rows, named=found.named | right.named)
    return found.with_columns({name: Nested(table=right)})


def _join(table: BiRelation, keys: Any, other: Any, other_keys: Any, *_: Any) -> BiRelation:
    right = table_of(other)
    return joined(table, right).influenced(_columns(table, keys) | _columns(right, other_keys), "JOIN")


def _expand(table: BiRelation, name: str, names: Any, new_names: Any = None) -> BiRelation:
    column, pairs = table.column(name), zip(_names(names), _names(new_names or names), strict=True)
    if isinstance(column, Nested) and column.table:
        return _without(table, name).with_columns({new: column.table.column(old) for old, new in pairs})
    if not table.lists(name) and len(table.stars) > 1:
        column = unknown(f"It expands {name}, which may be another table.")
    return table.with_columns({new: column.used("TRANSFORMATION") for _, new in pairs})


def _aggregate(table: BiRelation, name: str, made: Any) -> BiRelation:
    inner = table_of(table.column(name))
    return _without(table, name).with_columns({new: inner.column(old).used("AGGREGATION") for old, _, new in made})


def _pivot(table: BiRelation, _: Any, attribute: str, value: str, *rest: Any) -> BiRelation:
    """The new columns are named by the data, so they can be told from the old only if all of those are known."""
    if table.stars:
        raise TypeError
    return replace(_without(table, [attribute, value]), is_opaque=True).influenced(merged(table.columns.values()))


def _group(table: BiRelation, keys: Any, made: Any, *_: Any) -> BiRelation:
    columns = {name: table.column(name) for name in _names(keys)}
    for name, function, *_rest in _pairs(made):
        value = function.call(PowerQueryRow(table))
        is_table = isinstance(value, PowerQueryRow | BiRelation)
        columns[name] = (
            Nested(table=table_of(value)) if is_table else lineage_of(value).used("AGGREGATION", name, function.text)
        )
    return table.influenced(_columns(table, keys), "GROUP_BY").only(columns)


def _unpivot(table: BiRelation, names: Any, attribute: str, value: str) -> BiRelation:
    made = _columns(table, names).used("TRANSFORMATION")
    return _without(table, names).with_columns({attribute: made, value: made})


def _unpivot_others(table: BiRelation, kept: Any, attribute: str, value: str) -> BiRelation:
    made = merged(_without(table, kept).columns.values()).used("TRANSFORMATION")
    made |= unknown("It unpivots columns that it does not name.") if table.stars else Lineage()
    return table.only({name: table.column(name) for name in _names(kept)} | {attribute: made, value: made})


STEPS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KEEPING.split(), _keep),
    "SelectRows": _select_rows,
    "Distinct": _distinct,
    "RemoveRowsWithErrors": _keep,
    "Sort": _sort,
    "RenameColumns": _rename,
    "RemoveColumns": _without,
    "SelectColumns": lambda table, names, *_: table.only({name: table.column(name) for name in _names(names)}),
    "AddColumn": lambda table, name, how, *_: table.with_columns(
        {_names(name)[0]: _computed(name, how, PowerQueryRow(table))}
    ),
    "AddIndexColumn": lambda table, name, *_: table.with_columns({_names(name)[0]: Lineage()}),
    "DuplicateColumn": lambda table, old, new, *_: table.with_columns({_names(new)[0]: _columns(table, old)}),
    "TransformColumns": _transform,
    "ReplaceValue": _replace,
    "SplitColumn": _split,
    "CombineColumns": _merge,
    "NestedJoin": _nested_join,
    "AddJoinColumn": _nested_join,
    "FuzzyNestedJoin": _nested_join,
    "Join": _join,
    "AggregateTableColumn": _aggregate,
    "InsertRows": lambda table, _, rows: table.influenced(lineage_of(rows)),
    "Pivot": _pivot,
    "ExpandTableColumn": _expand,
    "ExpandRecordColumn": _expand,
    "ExpandListColumn": lambda table, name: table.influenced(_columns(table, name)),
    "Group": _group,
    "Unpivot": _unpivot,
    "UnpivotOtherColumns": _unpivot_others,
    "Column": lambda table, name: _columns(table, name) | table.rows,
    "RowCount": lambda table: table.rows,
    "IsEmpty": lambda table: table.rows,
}


def step(name: str, arguments: list[Any]) -> Any:
    """The function `Table.NAME`. One that is not known is no gap where it reads no database."""
    try:
        if name == "Combine" and isinstance(arguments[0], list):
            return union(map(table_of, arguments[0]))
        return STEPS[name](table_of(arguments[0]), *arguments[1:])
    except (AttributeError, LookupError, TypeError, ValueError):
        tables = [table_of(each) for each in arguments]
        if any(each.rows.tables for each in tables):
            return opaque(f"Its step Table.{name} is not followed.", tables)
        return BiRelation(rows=merged(each.rows for each in tables), is_opaque=True)
