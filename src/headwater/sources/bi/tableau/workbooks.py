"""A workbook's sheets and dashboards, or a data source that is saved alone."""

import re
from collections import ChainMap
from collections.abc import Iterator
from pathlib import PurePath
from xml.etree.ElementTree import Element

from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Ref
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.tableau.datasources import Calculations, TableauDataSource, how_of
from headwater.sources.bi.tableau.tables import parts_of, renamed

_FEATURE = re.compile(r"_\.fcp\.\w+\.(true|false)\.\.\.(.+)")
_IN_TOOLTIP = re.compile(r'<Sheet name="([^"]*)"')
_AGGREGATIONS = ("Sum", "Avg", "Min", "Max", "Count", "CountD", "Median", "Attribute", "Stdev", "Var")


def add_document(snapshot: Snapshot, root: Element, where: str) -> None:
    _with_features(root)
    location, path = root.find("repository-location"), where.partition("!")[0]
    name = PurePath(path).stem if location is None else location.get("id") or PurePath(path).stem
    if root.tag == "datasource":
        TableauDataSource(snapshot, root, (name,), f"datasource {name}", where)
        snapshot.whole.add(f"datasource {name}")
        return
    if root.tag != "workbook":
        raise ValueError(root.tag)
    given = {each.get("name", ""): each for each in root.iterfind("datasources/datasource")}
    given.pop("Parameters", None)
    id = snapshot.identity("workbook", name, path, given)
    snapshot.damaged.add(id)  # until all of it has been read
    sources = {key: TableauDataSource(snapshot, each, (id, key), id, where) for key, each in given.items()}
    made: dict[str, BiNode] = {}
    tooltips: dict[str | None, list[str]] = {}
    for each in root.iterfind("worksheets/worksheet"):
        title = each.get("name", "")
        made[title] = BiNode(snapshot.name("chart", id, title), "chart", title, id, where)
        made[title].queries = list(_queries(each, sources))
        tooltips[title] = _IN_TOOLTIP.findall(
            "".join(run.text or "" for run in each.iterfind(".//customized-tooltip//run"))
        )
    dashboards = {each.get("name", ""): each for each in root.iterfind("dashboards/dashboard")}
    made |= {
        title: BiNode(snapshot.name("dashboard", id, title), "dashboard", title, id, where) for title in dashboards
    }
    for title, each in dashboards.items():
        names = {zone.get("name") for zone in each.iter("zone")}
        names |= {point.get("captured-sheet") for point in each.iter("story-point")}
        names |= {inner for name in names for inner in tooltips.get(name, ())}
        made[title].parts = sorted(made[name].fqn for name in names if name in made and name != title)
    for node in made.values():
        snapshot.add(node)
    snapshot.damaged.remove(id)
    snapshot.whole.add(id)


def _with_features(root: Element) -> None:
    """A file has some elements twice, with and without a feature, so that older versions can open it."""
    for parent in list(root.iter()):
        flagged = [(child, found) for child in parent if (found := _FEATURE.fullmatch(child.tag))]
        newer = {found[2] for _, found in flagged if found[1] == "true"}
        for child, found in flagged:
            if found[1] == "true" or found[2] not in newer:
                child.tag = found[2]


def _queries(sheet: Element, sources: dict[str, TableauDataSource]) -> Iterator[BiQuery]:
    """One for each data source that the sheet blends."""
    for listed in sheet.iter("datasource-dependencies"):
        if source := sources.get(key := listed.get("datasource", "")):
            local, query = Calculations(listed, key), BiQuery(source.fqn)
            filtering = local.names_in(each.get("column", "") for each in sheet.iter("filter"))
            filtering += local.names_in(each.text or "" for each in sheet.iterfind(".//join-lod-include-overrides/*"))
            shelves = [each.text or "" for tag in ("rows", "cols") for each in sheet.iter(tag)]
            shelves += [each.get("column", "") for each in sheet.iterfind(".//encodings/*")]
            on_shelves, inner = set(local.names_in(shelves)), {name for used in local.uses.values() for name in used}
            ways = [(parts_of(e.get("column", ""))[-1], e.get("derivation")) for e in listed.findall("column-instance")]
            placed = inner.difference(name for name, _ in ways)
            ways += [(name, None) for name in _declared(listed) - placed.union(name for name, _ in ways)]
            for name, derivation in sorted(ways, key=str):
                if not name.startswith(":") and (name in on_shelves or name not in filtering):
                    label = local.captions.get(name) or source.calculations.captions.get(name, name)
                    field = _field(name, local, source)
                    if derivation in _AGGREGATIONS:
                        field.formula, field.how = (
                            f"{derivation.upper()}({field.formula or f'[{label}]'})",
                            "AGGREGATION",
                        )
                    query.fields[f"{derivation.upper()}({label})" if derivation in _AGGREGATIONS else label] = field
            query.filters = [Field(_field(name, local, source).refs, how="FILTER") for name in filtering]
            yield query


def _declared(listed: Element) -> set[str]:
    return {parts_of(each.get("name", ""))[-1] for each in listed.findall("column")}


def _field(name: str, local: Calculations, source: TableauDataSource) -> Field:
    """A calculation that only the sheet or the workbook has is followed to the data source's own fields."""
    uses = ChainMap(local.uses, source.calculations.uses)
    refs, waiting, seen = [], [name], {name}
    while waiting:
        if (each := waiting.pop()) in source.refs:
            refs.append(source.refs[each])
        elif each in uses:
            waiting += [used for used in uses[each] if used not in seen]
            seen.update(uses[each])
        else:
            refs.append(Ref("", source.remote_names.get(each, each)))
    if name in source.refs or name not in uses:
        return Field(refs)
    formula = local.formulas.get(name) or source.calculations.formulas.get(name)
    captions = source.calculations.captions | local.captions
    return Field(refs, formula=formula and renamed(formula, captions), how=how_of(formula))
