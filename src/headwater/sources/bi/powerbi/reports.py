"""A report is a dashboard, and each visual with fields a chart. PBIR and the older report.json name fields alike."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from headwater.sources.bi.core.files import BiDocument
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Ref
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.powerbi import dax
from headwater.sources.bi.powerbi.models import text_of
from headwater.sources.events import Json

_WAYS = {"filterConfig": "FILTER", "filters": "FILTER", "Where": "FILTER", "sortDefinition": "SORT", "OrderBy": "SORT"}
_LINGERING = ("selector", "expansionStates", "cachedValueItems")
"""These keep naming fields that the visual no longer has."""
_DRILLTHROUGH = ("Drillthrough", 5)
_FUNCTIONS = ("SUM", "AVERAGE", "DISTINCTCOUNT", "MIN", "MAX", "COUNT", "MEDIAN", "STDEV", "VAR")


class ReportPage(NamedTuple):
    id: str
    title: str
    filters: Any
    visuals: list[Json]


class Layout(NamedTuple):
    filters: Any
    pages: list[ReportPage]
    extensions: list[Json]
    """They hold the measures that only the report has."""


def layout_of(folder: Path, opened: Callable[[Path], BiDocument]) -> Layout:
    top = folder / "definition"
    if not (top / "pages").is_dir():
        return _older(opened(folder / "report.json").json())
    pages = []
    for each in sorted(each for each in (top / "pages").iterdir() if each.is_dir()):
        page, visuals = opened(each / "page.json").json(), sorted(each.glob("visuals/*/visual.json"))
        read = [{"name": path.parent.name} | opened(path).json() for path in visuals]
        pages.append(
            ReportPage(page.get("name", each.name), page.get("displayName", ""), page.get("filterConfig"), read)
        )
    report, more = (
        opened(p).json() if p.exists() else Json() for p in (top / "report.json", top / "reportExtensions.json")
    )
    return Layout(report.get("filterConfig"), pages, [more])


def _older(report: Json) -> Layout:
    """It keeps JSON in strings."""

    def inner(owner: Json, key: str) -> Any:
        return json.loads(owner[key] or "{}") if isinstance(owner.get(key), str) else owner.get(key) or {}

    pages = []
    for each in report["sections"]:
        visuals = [
            inner(one, "config") | {"filters": inner(one, "filters")} for one in each.get("visualContainers", ())
        ]
        pages.append(ReportPage(each["name"], each.get("displayName", ""), inner(each, "filters"), visuals))
    return Layout(inner(report, "filters"), pages, inner(report, "config").get("modelExtensions") or [])


def add_report(snapshot: Snapshot, report: BiNode, id: str, model: str, layout: Layout) -> None:
    entities = (entity for each in layout.extensions for entity in each.get("entities") or ())
    own = {m["name"].lower(): text_of(m.get("expression")) for each in entities for m in each.get("measures") or ()}
    for page in layout.pages:
        shared: list[Field] = []
        for card in (*_cards(layout.filters), *_cards(page.filters)):
            fields = [field for _, field in _fields(card, {}, "FILTER", own)]
            if "filter" in card or card.get("howCreated") in _DRILLTHROUGH:
                shared += fields
            else:  # it is in the report's pane, and filters no visual yet
                report.queries.append(BiQuery(model, filters=fields))
        has_slicer, used = False, list[Ref]()
        for visual in page.visuals:
            kind = (visual.get("visual") or visual.get("singleVisual") or {}).get("visualType", "visual")
            if not (found := list(_fields(visual, {}, "IDENTITY", own))):
                continue
            query = BiQuery(model, {name: field for name, field in found if field.how not in _WAYS.values()})
            query.filters = [*shared, *(field for _, field in found if field.how in _WAYS.values())]
            title = _title(visual) or f"{page.title}: {kind}"
            chart = BiNode(
                snapshot.name("chart", id, page.id, visual["name"]), "chart", title, report.scope, report.where
            )
            report.parts.append(snapshot.add(replace(chart, queries=[query])).fqn)
            used += [ref for field in query.fields.values() for ref in field.refs]
            has_slicer |= "slicer" in kind.lower()
        if has_slicer:  # which filters the other visuals, through relationships that none of them may use alone
            report.queries.append(BiQuery(model, related=used))
    snapshot.add(report)


def _cards(filters: Any) -> list[Json]:
    found: list[Json] = (filters.get("filters") if isinstance(filters, dict) else filters) or []
    return found


def _title(visual: Json) -> str | None:
    given = visual.get("visual") or visual.get("singleVisual") or {}
    for each in (given.get("visualContainerObjects") or given.get("vcObjects") or {}).get("title") or ():
        literal = each.get("properties", {}).get("text", {}).get("expr", {}).get("Literal", {}).get("Value", "")
        return str(literal[1:-1].replace("''", "'")) or None
    return None


def _fields(value: Any, aliases: dict[str, str | None], how: str, own: dict[str, str]) -> Iterator[tuple[str, Field]]:
    if isinstance(value, list):
        for each in value:
            yield from _fields(each, aliases, how, own)
    elif isinstance(value, dict):
        if isinstance(value.get("From"), list):
            aliases = aliases | {each["Name"]: each.get("Entity") for each in value["From"]}
        for key, each in value.items():
            if ref := _ref(key, each, aliases):
                field = _measure(ref.name or "", own) if (ref.name or "").lower() in own else Field([ref])
                yield ".".join(filter(None, ref)), field if how == "IDENTITY" else replace(field, how=how)
            elif key == "Aggregation" and how == "IDENTITY":
                function = dict(enumerate(_FUNCTIONS)).get(each.get("Function"), "AGGREGATE")
                for name, field in _fields(each, aliases, "AGGREGATION", own):
                    yield f"{function}({name})", replace(field, formula=f"{function}({name})")
            elif key not in _LINGERING:
                yield from _fields(each, aliases, _WAYS.get(key, how), own)


def _ref(key: str, given: Any, aliases: dict[str, str | None]) -> Ref | None:
    """None for what is no field of the model, such as a subquery's column."""
    if key not in ("Column", "Measure", "PropertyVariationSource", "HierarchyLevel") or not isinstance(given, dict):
        return None
    name = given.get("Property")
    if key == "HierarchyLevel":
        level, given = given.get("Level"), given.get("Expression", {}).get("Hierarchy", {})
        name = f"{given.get('Hierarchy')}.{level}"
    source = given.get("Expression", {}).get("SourceRef", {})
    table = source.get("Entity") or aliases.get(source.get("Source"))
    return Ref(table, name) if table and name else None


def _measure(name: str, own: dict[str, str]) -> Field:
    """One of the report's own, followed to the model's fields."""
    refs, waiting, seen = [], [name.lower()], {name.lower()}
    while waiting:
        names = dax.names_in(own[waiting.pop()])
        for table, field in names.fields:
            if field.lower() not in own:
                refs += [] if field.lower() in names.texts and not table else [Ref(table or "", field)]
            elif field.lower() not in seen:
                seen.add(field.lower())
                waiting.append(field.lower())
    return Field(refs, formula=own[name.lower()], how=dax.how_of(own[name.lower()]))
