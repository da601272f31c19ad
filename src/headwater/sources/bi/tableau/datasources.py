"""A data source: a dataset for each logical table, its calculations, and the relationships between the tables."""

import re
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

from headwater.sources.bi.core.lineage import BiRelation, unknown
from headwater.sources.bi.core.model import BiNode, Field, Join, Ref, SemanticModel
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.tableau.tables import Tables, parts_of, references, renamed

_INSTANCE = re.compile(r"(?:[\w-]+:)+?([^:]+):[a-z]k(?::\d+)?")
_AGGREGATES = re.compile(r"(?i)\b(?:sum|avg|min|max|countd?|median|attr|stdevp?|varp?|percentile)\s*\(")
_ROW_COUNT = "__tableau_internal_object_id__"


class Calculations:
    """The calculated fields, bins, groups and sets that a data source or a sheet defines, by their internal names."""

    def __init__(self, owner: Element, name: str) -> None:
        self.captions: dict[str, str] = {}
        self.formulas: dict[str, str | None] = {}
        self.uses: dict[str, list[str]] = {}
        self._own = name
        self.actions = {_last(each.get("name")) for each in owner.findall("group[@hidden='true']")}
        """The groups that dashboards' actions have made. They stay when the action or its field is gone."""
        self.instances = {_last(e.get("name")): _last(e.get("column")) for e in owner.findall("column-instance")}
        for each in owner.findall("column"):
            name = _last(each.get("name"))
            self.captions |= {name: caption} if (caption := each.get("caption")) else {}
            if (given := each.find("calculation")) is not None:
                self.formulas[name] = given.get("formula")
                self.uses[name] = self.names_in(given.get(key, "") for key in ("formula", "column"))
        for each in owner.findall("group"):
            keys = ("level", "field", "expression", "column")
            self.uses[_last(each.get("name"))] = self.names_in(p.get(key, "") for p in each.iter() for key in keys)

    def names_in(self, texts: Iterable[str]) -> list[str]:
        """Another data source's field is left out, since a sheet that blends lists it under that one."""
        found = (name for text in texts for name in references(text))
        own = (name[-1] for name in found if len(name) == 1 or name[-2] in (self._own, _ROW_COUNT))
        return [name for name in map(self.column_of, own) if not name.startswith(":")]

    def column_of(self, name: str) -> str:
        """The field under an instance such as `sum:Sales:qk`."""
        return self.instances.get(name) or (found[1] if (found := _INSTANCE.fullmatch(name)) else name)


def _last(name: str | None) -> str:
    return parts_of(name or "")[-1]


def how_of(formula: str | None) -> str:
    return "AGGREGATION" if _AGGREGATES.search(formula or "") else "TRANSFORMATION"


class TableauDataSource:
    """`refs` has each field that its datasets have, by the internal name that sheets use."""

    def __init__(self, snapshot: Snapshot, element: Element, id: tuple[str, ...], scope: str, where: str) -> None:
        self._snapshot, self._element = snapshot, element
        self.calculations = Calculations(element, element.get("name", ""))
        self.refs: dict[str, Ref] = {}
        self.remote_names: dict[str, str] = {}
        self._datasets: dict[str, BiNode] = {}
        self._physical: dict[str, tuple[str, BiRelation]] = {}
        connection = element.find("connection")
        if connection is None or connection.get("class") == "sqlproxy":  # it is published, and defined elsewhere
            location = element.find("repository-location")
            published = connection is not None and connection.get("dbname")
            self.fqn = snapshot.name("datasource", published or (id[-1] if location is None else location.get("id")))
            self.remote_names = {local: remote for local, _, remote in _columns(element)}
            return
        title = element.get("caption") or element.get("formatted-name") or element.get("name") or id[-1]
        title = id[0] if title.startswith("federated.") else title
        node = BiNode(snapshot.name("datasource", *id), "dataset", title, scope, where)
        self.fqn = node.fqn
        self._add_tables(Tables(snapshot, connection, title), connection, node, id)
        self._add_fields()
        tables = {alias: snapshot.add(each).fqn for alias, each in self._datasets.items()}
        root = next(iter(tables)) if len(tables) == 1 else None
        snapshot.add_model(node, SemanticModel(tables, list(self._joins()), root))

    def _add_tables(self, tables: Tables, connection: Element, source: BiNode, id: tuple[str, ...]) -> None:
        objects = self._element.findall("object-graph/objects/object")
        logical = [
            (each.get("id", ""), each.get("caption"), each.find("properties[@context='']/relation")) for each in objects
        ]
        if all(relation is None for *_, relation in logical):
            logical = [(objects[0].get("id", "") if objects else "data", None, connection.find("relation"))]
        for alias, caption, relation in logical:
            title = caption if caption and len(logical) > 1 else source.title
            node = BiNode(self._snapshot.name("table", *id, alias), "dataset", title, source.scope, source.where)
            if relation is None:
                node.relation = BiRelation(rows=unknown("It does not say which tables it reads."), is_opaque=True)
            else:
                physical, node.relation = tables.physical(relation)
                self._physical |= {name: (alias, each) for name, each in physical.items()}
            self._datasets[alias], self.refs[alias] = node, Ref(alias)

    def _add_fields(self) -> None:
        given, first = self.calculations, next(iter(self._datasets))
        for local, parent, remote in _columns(self._element):
            if found := self._physical.get(parent):
                self._add(found[0], local, local, Field(lineage=found[1].column(remote)))
        declared = (_last(each.get("name")) for each in self._element.findall("column"))
        for name in (name for name in declared if name not in self.refs and name not in given.uses):
            if len(self._physical) == 1 and not name.startswith(":") and not _columns(self._element):
                self._add(first, name, name, Field(lineage=next(iter(self._physical.values()))[1].column(name)))
        calculated = {name: used for name, used in given.uses.items() if name not in given.actions}
        for name in calculated:
            alias, caption = self._home(name) or first, given.captions.get(name, name)
            self._add(alias, name, name if caption in self._datasets[alias].fields else caption, Field())
        for name, used in calculated.items():
            field, formula = self._field(self.refs[name]), given.formulas.get(name)
            field.refs = [self._in_dataset(self.refs.get(each) or Ref(first, each)) for each in used]
            field.formula, field.how = formula and renamed(formula, given.captions), how_of(formula)

    def _add(self, alias: str, internal: str, name: str, field: Field) -> None:
        self._datasets[alias].fields[name], self.refs[internal] = field, Ref(alias, name)

    def _field(self, ref: Ref) -> Field:
        return self._datasets[ref.table].fields[ref.name or ""]

    def _in_dataset(self, ref: Ref) -> Ref:
        return Ref(self._datasets[ref.table].fqn, ref.name)

    def _home(self, name: str) -> str | None:
        """The table of the first field under a calculation."""
        waiting, seen = [name], {name}
        while waiting:
            used = [each for each in self.calculations.uses.get(waiting.pop(), ()) if each not in seen]
            if found := next((self.refs[each].table for each in used if each in self.refs), None):
                return found
            seen.update(used)
            waiting += used
        return None

    def _joins(self) -> Iterator[Join]:
        filters = [
            each.get("column", "") for path in ("filter", "extract/filter") for each in self._element.findall(path)
        ]
        refs = [self.refs.get(name, Ref("", name)) for name in self.calculations.names_in(filters)]
        yield from (Join(alias, alias, refs) for alias in self._datasets if refs)
        for each in self._element.iterfind("object-graph/relationships/relationship"):
            names = self.calculations.names_in(part.get("op", "") for part in each.iter("expression"))
            refs = [self.refs.get(name, Ref("", name)) for name in names]
            left, right = (end.get("object-id", "") for end in each if end.tag.endswith("end-point"))
            yield from (Join(left, right, refs), Join(right, left, refs))


def _columns(source: Element) -> list[tuple[str, str, str]]:
    """Each field's name, its table's alias, and its column's name."""
    found = []
    for each in source.iterfind("connection/cols/map"):
        *above, remote = parts_of(each.get("value", ""))
        found.append((_last(each.get("key")), "".join(above[-1:]), remote))
    for each in source.iterfind("connection/metadata-records/metadata-record[@class='column']"):
        found.append(
            (_last(each.findtext("local-name")), _last(each.findtext("parent-name")), each.findtext("remote-name", ""))
        )
    return found
