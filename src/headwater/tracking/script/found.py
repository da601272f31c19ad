"""What is known of a plain Python value: its sources, and which part of it has which."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from headwater.tracking.flows import (
    ASSUMED,
    NOTHING,
    READ,
    Flow,
    chosen,
    derived,
    direct_sources,
    through,
    union,
)


class Traced(NamedTuple):
    """A value with neither `parts` nor `item` has the same sources throughout, unless it is mixed."""

    flow: Flow = NOTHING
    """The sources of all of it."""
    is_exact: bool = True
    is_frame: bool = False
    """The expression is a frame or a series, which is followed as it runs."""
    is_outside: bool = False
    """It is read from somewhere by plain Python."""
    is_mixed: bool = False
    """It holds several columns, in places that are not known."""
    parts: dict[Any, "Traced"] | None = None
    """By name or position, as in a row."""
    item: "Traced | None" = None
    """Any of its items, as in a list of rows."""
    keys: "Traced | None" = None
    """Only a mapping has them."""
    rows: Flow = NOTHING
    """What decides which items it has."""
    kind: str = ""
    """Nothing, `array`, `distinct`, `row` for pandas' own, or `record` for one whose fields are a file's columns.
    A whole JSON file is a `document`, and what is under one of its keys is a `field`."""

    @property
    def members(self) -> list["Traced"]:
        return [*(self.parts or {}).values(), *([self.item] if self.item else [])]

    @property
    def is_unsure(self) -> bool:
        return self.is_outside or (bool(self.flow) and not self.is_exact)

    @property
    def is_wide(self) -> bool:
        """It has parts whose sources differ."""
        flows = {each.flow for each in self.members if each.flow}
        return self.is_mixed or self.kind == "record" or len(flows) > 1 or any(e.is_wide for e in self.members)


CONSTANT, FRAME = Traced(), Traced(is_frame=True)


def joined(values: Iterable[Traced], *, is_exact: bool = True) -> Traced:
    """One value that is made from all of them."""
    found = list(values)
    is_exact = is_exact and all(each.is_exact or not each.flow for each in found)
    is_outside, is_mixed = any(each.is_outside for each in found), any(each.is_mixed for each in found)
    return Traced(union(each.flow for each in found), is_exact, False, is_outside, is_mixed)


def computed(values: Iterable[Traced], kind: str = "TRANSFORMATION") -> Traced:
    found = joined(values)
    return found._replace(flow=through(found.flow, kind), is_mixed=found.is_mixed and kind == "TRANSFORMATION")


def unsure(*values: Traced) -> Traced:
    return joined(values, is_exact=False)


def holding(
    parts: dict[Any, Traced] | None = None,
    item: Traced | None = None,
    keys: Traced | None = None,
    rows: Flow = NOTHING,
    kind: str = "",
) -> Traced:
    """A container. Its keys only say where each value is, so they are indirect."""
    members = [*(parts or {}).values(), *([item] if item else [])]
    whole = joined([*members, computed([keys or CONSTANT], "JOIN"), Traced(rows)])
    return whole._replace(parts=parts, item=item, keys=keys, rows=rows, kind=kind)


def tuple_of(values: Iterable[Traced], kind: str = "") -> Traced:
    return holding(dict(enumerate(values)), kind=kind)


def table_of(named: Iterable[tuple[Any, Flow]], rows: Flow, kind: str = "") -> Traced:
    """Rows of these columns. `dicts` makes each a mapping, and an `array` has only positions."""
    pairs = [(name, Traced(flow)) for name, flow in named]
    is_named = kind != "array" and len(dict(pairs)) == len(pairs) and all(type(name) is str for name, _ in pairs)
    if kind == "dicts":
        return holding(item=holding(dict(pairs), keys=CONSTANT), rows=rows)
    if kind == "row":
        return holding(item=holding(dict(pairs), kind=kind), rows=rows)
    row = holding(dict(pairs)) if is_named else tuple_of((value for _, value in pairs), kind)
    return holding(item=row, rows=rows, kind=kind)


def record_of(text: Traced) -> Traced:
    """What a parser makes of one of a file's lines."""
    files = frozenset((at, None, READ) for at, _, how in text.flow if how == ASSUMED)
    if not files or len(files) != len(text.flow):
        return unsure(text)
    return Traced(text.flow, is_exact=False, is_outside=True, keys=CONSTANT, rows=files, kind="record")


def innermost(value: Traced) -> list[Traced]:
    return [leaf for each in value.members for leaf in innermost(each)] if value.members else [value]


def mapped(value: Traced, change: Callable[[Traced], Traced]) -> Traced:
    """The same structure, with each of its innermost values changed."""
    if not value.members or value.kind == "record":
        return value if value.kind == "record" else change(value)
    parts = value.parts and {key: mapped(each, change) for key, each in value.parts.items()}
    return holding(parts, value.item and mapped(value.item, change), value.keys, value.rows, value.kind)


def among(value: Traced, rows: Flow) -> Traced:
    """The value, of which something else decides whether it is there."""
    if rows <= value.rows or value.is_frame:
        return value
    return value._replace(flow=value.flow | rows, rows=value.rows | rows)


def _deciding(value: Traced, tests: Iterable[Traced]) -> Traced:
    """A test of the very line that a record is parsed from, such as whether it is blank, adds no column."""
    return joined(
        test
        for test in tests
        if not all(
            how == ASSUMED and {(file, None, READ), (file, None, how)} & value.flow for file, _, how in test.flow
        )
    )


def filtered(value: Traced, tests: Iterable[Traced], kind: str = "FILTER") -> Traced:
    by = computed([_deciding(value, tests)], kind)
    return unsure(value, by) if by.is_unsure else among(value, by.flow)


def picked(value: Traced, tests: Iterable[Traced]) -> Traced:
    """One of the alternatives that `value` stands for, chosen by the tests."""
    by = _deciding(value, tests)
    if by.is_unsure or not by.flow:
        return unsure(value, by) if by.is_unsure else value
    return mapped(value, lambda each: each._replace(flow=chosen(each.flow, by.flow)))


def either(values: Iterable[Traced]) -> Traced:
    """Any one of the values."""
    given = list(values)
    found = [each for each in given if each.flow or each.members or each.keys or each.is_outside]
    if len(found) < 2 or all(each == found[0] for each in found):
        return found[0] if found else FRAME if FRAME in given else CONSTANT
    kinds = {each.kind for each in found}
    if not any(each.members or each.keys for each in found) or ("record" in kinds and len(kinds) > 1):
        return joined(found)
    names = dict.fromkeys(key for each in found for key in each.parts or ())
    parts = {key: either(e.parts[key] for e in found if e.parts and key in e.parts) for key in names}
    items = [each.item or each for each in found if each.item or not (each.members or each.keys)]
    keys = [each.keys for each in found if each.keys]
    rows, kind = union(each.rows for each in found), kinds.pop() if len(kinds) == 1 else ""
    merged = holding(parts or None, either(items) if items else None, either(keys) if keys else None, rows, kind)
    whole = joined(found)
    return merged._replace(flow=merged.flow | whole.flow, is_exact=whole.is_exact, is_outside=whole.is_outside)


def any_value(holder: Traced) -> Traced:
    """One of a container's values, without knowing which."""
    if holder.kind == "record":
        return unsure(holder)
    if holder.kind == "field" and not holder.members:  # a list adds no level to the names inside it
        return holder
    if not holder.members:
        return Traced(holder.flow) if holder.keys else holder._replace(kind="")
    found = either(holder.members)
    is_mixed = found.is_mixed or (not found.members and len({each.flow for each in holder.members if each.flow}) > 1)
    return among(found._replace(is_mixed=is_mixed), holder.rows)


def element(holder: Traced) -> Traced:
    """What a loop over it gives."""
    if holder.is_frame:
        return CONSTANT
    return among(holder.keys, holder.rows) if holder.keys and holder.kind != "record" else any_value(holder)


def at(holder: Traced, key: Hashable) -> Traced:
    """The part under a key that is known."""
    parts = holder.parts or {}
    if key not in parts and type(key) is int and not holder.keys and -len(parts) <= key < len(parts):
        key = list(parts)[key]
    if key not in parts and holder.kind == "document" and type(key) is str and holder.item:
        found = at(holder.item, key)
        return found if found.is_unsure else found._replace(kind="field")
    if holder.kind == "field" and type(key) is str and not holder.members:  # `scan` names nested columns so too
        nested = ((file, f"{name}.{key}" if how == "IDENTITY" else name, how) for file, name, how in holder.flow)
        return holder._replace(flow=frozenset(nested))
    if key not in parts and holder.kind == "record":
        files = [file for file, _, how in holder.rows if how == READ]
        field = Traced(frozenset((file, str(key), "IDENTITY") for file in files))
        return among(field, holder.rows) if type(key) is str else unsure(holder)
    if key in parts and not holder.item:
        return among(parts[key], holder.rows)
    if (holder.members and not holder.item) or (holder.members and type(key) is str and not holder.keys):
        return CONSTANT if holder.keys else unsure(holder)
    found = either([parts.get(key, CONSTANT), holder.item]) if holder.item else any_value(holder)
    if found.is_mixed and direct_sources(found.flow) > 1:
        return unsure(found)
    return among(found, holder.rows | through((holder.keys or CONSTANT).flow, "JOIN"))


def looked_up(holder: Traced, key: Traced) -> Traced:
    """The part under a key that is computed. Among constants, it is a recoding of the key."""
    found = any_value(holder)
    found = found._replace(kind="") if found.kind == "field" else found  # the key may be a level of the name
    if found.is_mixed and not key.flow and direct_sources(found.flow) > 1:
        return unsure(found)
    if not direct_sources(found.flow) and not found.members:
        return joined([found, key._replace(flow=derived(key.flow))])
    return filtered(found, [key, holder.keys or CONSTANT], "JOIN")


def transposed(table: Traced) -> Traced:
    """A list of rows as a tuple of columns, or the reverse."""
    if table.item and table.item.parts and not table.parts:
        return among(tuple_of(table.item.parts.values(), table.kind), table.rows | table.item.rows)
    if table.parts and not table.item and not any(each.parts for each in table.members):
        return holding(item=tuple_of(map(element, table.members), table.kind), rows=table.rows, kind=table.kind)
    return joined([table])._replace(is_mixed=table.is_wide)
