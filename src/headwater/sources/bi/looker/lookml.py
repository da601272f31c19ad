"""What the parameters of a parsed view, field or explore say."""

import re
from collections.abc import Iterable
from typing import Any

from headwater.sources.bi.core.model import Ref
from headwater.sources.events import Json


def filter_fields(owner: Json) -> list[str]:
    """The fields in `filters`, in its old or its new syntax."""
    names = [each["field"] for each in owner.get("filters", ()) if isinstance(each, dict) and "field" in each]
    for group in owner.get("filters__all", ()):
        for each in group if isinstance(group, list) else [group]:
            names += [each["field"]] if set(each) == {"field", "value"} else list(each)
    return names


def aliases_of(explore: Json) -> dict[str, str]:
    """Its views by alias, the base first. `from` renames a view, and an explore's `view_name` does not."""
    base = explore.get("from") or explore.get("view_name") or explore["name"]
    found = {(explore.get("view_name") or explore["name"]) if "from" in explore else base: base}
    return found | {each["name"]: each.get("from") or each["name"] for each in explore.get("joins", ())}


def views_with_tables(explores: Iterable[Json]) -> set[str]:
    """Those that a query names in FROM or JOIN. A join with `sql` is written out by hand."""
    found = set()
    for explore in explores:
        written = {each["name"] for each in explore.get("joins", ()) if "sql" in each}
        found |= {view for alias, view in aliases_of(explore).items() if alias not in written}
    return found


def unnests(view: Json) -> bool:
    """Whether its table is an array of another view in the explore."""
    return bool(re.match(r"(?is)\s*unnest\s*\((?!.*\bfrom\b)", view.get("sql_table_name", "")))


def ref_to(name: str, own: str) -> Ref:
    alias, _, field = name.rpartition(".")
    return Ref(alias or own, field)


def reads_columns(view: Json) -> bool:
    fields = [each for kind in ("dimensions", "dimension_groups", "measures") for each in view.get(kind, ())]
    return any("${TABLE}" in (sql := each.get("sql", "${TABLE}")) or "${" not in sql for each in fields)


def is_native(view: Json) -> bool:
    return "explore_source" in (view.get("derived_table") or {})


def listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else value or []
