"""What Python's own functions, and the methods of its containers, do to the structure of a traced value."""

from collections.abc import Callable, Sequence
from typing import Any

from headwater.tracking.script.found import (
    CONSTANT,
    Traced,
    among,
    any_value,
    at,
    computed,
    either,
    element,
    filtered,
    holding,
    joined,
    tuple_of,
    unsure,
)

ANY = object()
"""Stands for a key that is not known."""
Key = tuple[Any, Traced]
"""A key's value or `ANY`, and its sources."""
MAPPING = holding(keys=CONSTANT)
_SAME = frozenset(["list", "tuple", "iter", "deque", "tqdm", "copy", "deepcopy", "islice", "fetchall", "fetchmany"])
_SAME |= {"tolist", "to_list", "all", "readlines", "splitlines", "item"}
_AGGREGATES = frozenset(["sum", "max", "min", "mean", "fmean", "median", "mode", "std", "stdev", "var", "fsum", "any"])
REORDERING = frozenset(["sorted", "reversed", "sort", "reverse", "shuffle"])


def list_of(item: Traced, kind: str = "") -> Traced:
    return holding(item=item, kind=kind)


def mapping_of(pairs: Traced) -> Traced:
    if pairs.keys or pairs.kind == "record":
        return pairs
    if pairs.parts and all(type(name) is str for name in pairs.parts):  # a row
        return pairs._replace(keys=CONSTANT)
    pair = element(pairs)
    return holding(item=at(pair, 1), keys=at(pair, 0))


def concatenated(values: Sequence[Traced]) -> Traced:
    """Rows that are written out stay rows. Otherwise the positions are lost."""
    if all(each.parts and not each.item for each in values):
        return tuple_of(among(part, each.rows) for each in values for part in each.members)
    items = [element(each) for each in values]
    found = either(items)
    is_mixed = not found.members and len({each.flow for each in items if each.flow}) > 1
    return list_of(found._replace(is_mixed=found.is_mixed or is_mixed))


def overlaid(under: Traced, over: Traced) -> Traced:
    """Two mappings as one, as in `{**under, **over}`."""
    if over.kind == "record" and under.kind != "record":
        return overlaid(over, under)
    if over.kind == "record" or over.item or not over.keys:
        return either([under, mapping_of(over)])
    for name, value in (over.parts or {}).items():
        under = stored(under, [(name, CONSTANT)], _giving(among(value, over.rows)))
    return under


def _giving(value: Traced) -> Callable[[Traced], Traced]:
    return lambda _: value


def stored(holder: Traced, path: Sequence[Key], change: Callable[[Traced], Traced]) -> Traced:
    """The container after a change to the value at the end of a path of keys."""
    if not path:
        return change(holder)
    (key, sources), parts = path[0], holder.parts or {}
    if type(key) is int and key not in parts and not holder.keys and -len(parts) <= key < len(parts):
        key = list(parts)[key]
    if holder.kind == "record":
        if key is ANY:
            return unsure(holder, stored(CONSTANT, path[1:], change))
        new = stored(at(holder, key), path[1:], change)
        return holder._replace(flow=holder.flow | new.flow, parts=parts | {key: new})
    if key is not ANY and (key in parts or type(key) is str):
        new = stored(parts.get(key, holder.item or CONSTANT), path[1:], change)
        item = holder.item or (None if holder.members or holder.keys or not holder.flow else holder)
        keys = holder.keys or (None if parts else CONSTANT)
        return holding(parts | {key: new}, item, keys, holder.rows, holder.kind)
    old = any_value(holder) if holder.members or not holder.keys else CONSTANT
    new = stored(old, path[1:], change)
    item = new if path[1:] else either([old, new])
    keys = either([holder.keys, sources]) if holder.keys else None
    return filtered(holding(None, item, keys, holder.rows, holder.kind), [CONSTANT if keys else sources], "JOIN")


def after_call(method: str, holder: Traced, given: Sequence[Traced], tests: Sequence[Traced]) -> Traced:
    """A container after one of its methods has changed it, where the tests allow."""
    if method in ("append", "appendleft", "add", "extend") and given:
        added = element(given[0]) if method == "extend" else given[0]
        old = holder.item or (CONSTANT if holder.members else holder)
        found = holding(holder.parts, either([old, added]), None, holder.rows, holder.kind)
        return filtered(found, tests)
    if method == "update" and given:
        new = overlaid(holder, given[0]) if holder.keys else concatenated([holder, given[0]])
        return filtered(either([holder, new]), tests) if tests else new
    if method in REORDERING:
        return filtered(list_of(any_value(holder)), given, "SORT")
    if method in ("pop", "remove", "discard", "clear") and (holder.keys or not holder.parts):
        return filtered(holder, [*given, *tests])
    return unsure(holder, *given, *tests)


def result_of(name: str, given: Sequence[Traced], named: dict[str, Traced]) -> Traced | None:
    """For a function, or a method whose object comes first. None if it is not one of those that are known."""
    first, rest = given[0] if given else CONSTANT, given[1:]
    if name in _SAME and not (name == "all" and not first.members):
        is_listed = first.keys and name not in ("copy", "deepcopy")
        return (
            list_of(element(first))
            if is_listed
            else first._replace(kind="")
            if name == "tolist" and first.kind == "array"
            else first
        )
    if name in _AGGREGATES:
        return computed([element(first) if first.keys else first, *rest, *named.values()], "AGGREGATION")
    if name in REORDERING:
        return filtered(list_of(element(first), "distinct" * is_distinct(first)), [named.get("key", CONSTANT)], "SORT")
    match name:
        case "len":
            return computed([element(first)], "AGGREGATION") if is_distinct(first) else computed([first], "FILTER")
        case "set" | "frozenset" | "unique":
            return list_of(element(first), "distinct")
        case "next" | "fetchone" | "first" | "one":
            return either([element(first), *rest])
        case "scalar" | "scalars":
            return at(element(first), 0)
        case "zip" | "zip_longest" | "product":
            return list_of(tuple_of(map(element, given)))
        case "enumerate":
            return list_of(tuple_of([Traced(first.rows), element(first)]))
        case "chain":
            return concatenated(given)
        case "range":
            return computed(given)
        case "dict" | "OrderedDict" | "to_dict" | "_asdict" | "asdict" | "vars":
            return overlaid(mapping_of(first) if given else MAPPING, holding(named, keys=CONSTANT))
        case "defaultdict":
            return holding(item=first if first.keys else None, keys=CONSTANT)
        case "Counter":
            return holding(item=computed([element(first)], "GROUP_BY"), keys=element(first))
        case "items" | "most_common" if first.keys:
            return filtered(list_of(tuple_of([element(first), any_value(first)])), [first.keys], "GROUP_BY")
        case "keys" if first.keys:
            return list_of(element(first), "distinct")
        case "values" if first.keys:
            is_row = first.parts and not first.item and first.kind != "record"
            return (
                among(tuple_of(first.members), first.rows)
                if is_row
                else filtered(list_of(any_value(first)), [first.keys], "GROUP_BY")
            )
    return None


def is_distinct(value: Traced) -> bool:
    return value.kind == "distinct" or bool(value.keys)


def of_unknown_function(given: Sequence[Traced]) -> Traced:
    """Its result is made from all its arguments, though it may keep them apart."""
    is_mixed = any(each.is_wide for each in given) or len({each.flow for each in given if each.flow}) > 1
    return computed(given)._replace(is_mixed=is_mixed and bool(joined(given).flow))
