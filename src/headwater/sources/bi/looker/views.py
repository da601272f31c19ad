"""A model's views as datasets, and its explores as the joins between them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from headwater.sources.bi.core.branches import UNSET, branches
from headwater.sources.bi.core.connections import BASE, Address
from headwater.sources.bi.core.lineage import BiRelation, Lineage, merged, opaque, table_relation, unknown
from headwater.sources.bi.core.model import BiNode, BiQuery, Field, Join, Ref, SemanticModel, filtered_by, shown
from headwater.sources.bi.core.ordering import inputs_first
from headwater.sources.bi.core.snapshot import Snapshot, asset
from headwater.sources.bi.looker.lookml import (
    aliases_of,
    filter_fields,
    is_native,
    listed,
    reads_columns,
    ref_to,
    unnests,
    views_with_tables,
)
from headwater.sources.bi.looker.project import LookmlModel
from headwater.sources.events import Json

_TIMEFRAMES = """raw time time_of_day minute hour hour_of_day date day_of_week day_of_week_index day_of_month
    day_of_year week week_of_year month month_name month_num quarter quarter_of_year year"""
_INTERVALS = "second minute hour day week month quarter year"
_REFERENCE = re.compile(r"\$\{\s*([\w.]+)\s*\}")
_OTHER_TABLE = re.compile(r"\$\{\s*(\w+)\.SQL_TABLE_NAME\s*\}")
_ENVIRONMENT = re.compile(r"(?im)--\s*if (prod|dev)\s*--(.*?)(?=--\s*if (?:prod|dev)\s*--|$)")
_MARK = "__headwater_field_"
_SQL_KEYS = ("sql", "sql_start", "sql_end", "sql_latitude", "sql_longitude", "sql_distinct_key")
_FIELD_KEYS = ("start_location_field", "end_location_field", "order_by_field", "required_fields")
_TAGS = {"condition": "(", "endcondition": ") IS NOT NULL", "date_start": "NULL", "date_end": "NULL"}
_TAGS |= {"incrementcondition": "(", "endincrementcondition": ") IS NOT NULL"}


class Views:
    def __init__(
        self, snapshot: Snapshot, model: LookmlModel, scope: str, address: Address | None = None, within: str = ""
    ) -> None:
        self._snapshot, self._model, self._scope, self._within = snapshot, model, scope, within
        self._connection = snapshot.connection(address or Address(model.connection))
        self._relations: dict[str, BiRelation] = {}
        self._aliased = {alias: view for each in model.explores.values() for alias, view in aliases_of(each).items()}
        self._started: set[str] = set()
        self._with_tables = views_with_tables(model.explores.values()) if model.explores else set(model.views)
        self.added: set[str] = set()
        self._waiting: list[str] = []

    def add_views(self, views: list[str]) -> None:
        for name in views:
            self._dataset(name)
        self._add_waiting()

    def add_explores(self) -> None:
        """And all the views that they refer to."""
        for explore in self._model.explores.values():
            for view in aliases_of(explore).values() if explore.get("extension") != "required" else ():
                self._dataset(view)
        self._add_waiting()
        for name, explore in self._model.explores.items():
            if explore.get("extension") != "required":
                with self._snapshot.reading(explore["where"], self._scope):
                    self._add_explore(name, explore)
        self._add_waiting()

    def _dataset(self, view: str) -> str:
        if view not in self.added:
            self.added.add(view)
            self._waiting.append(view)
        return self._snapshot.name("view", self._model.name, self._within, view)

    def _add_waiting(self) -> None:
        while self._waiting:
            name = self._waiting.pop()
            view = self._model.views.get(name, {"name": name, "where": self._model.where})
            with self._snapshot.reading(view["where"], self._scope):
                node = BiNode(self._dataset(name), "dataset", name, self._scope, view["where"], self._relation(name))
                node.fields = dict(self._fields(name, view))
                self._snapshot.add(node)

    def _texts(self, text: str, view: str) -> list[str]:
        """What Liquid and the comments that choose an environment may make of SQL."""
        text = _ENVIRONMENT.sub(lambda found: found[2] * (found[1].lower() == "prod"), text)
        return branches(text, partial(self._liquid, view))

    def _liquid(self, view: str, word: str, rest: str) -> list[str] | None:
        if word in _TAGS:
            return [_TAGS[word]]
        if not word and (own := re.fullmatch(r"([\w.]+)\._sql", rest)):
            return [f"${{{own[1]}}}"]
        if word != "parameter" and not (not word and rest.endswith("._parameter_value")):
            return None
        other, _, name = rest.removesuffix("._parameter_value").rpartition(".")
        declared = self._model.views.get(self._view_of(other) if other else view, {}).get("parameters", ())
        parameter: Json = next((each for each in declared if each["name"] == name), {})
        if parameter.get("type") != "unquoted":
            return ["1"]
        return [each["value"] for each in parameter.get("allowed_values", ()) if "value" in each] or None

    def _view_of(self, alias: str) -> str:
        return alias if alias in self._with_tables else self._aliased.get(alias, alias)

    def _relation(self, name: str) -> BiRelation:
        for each in inputs_first([name], self._tables_under, self._started):
            self._relations[each] = self._read(each, self._model.views.get(each, {"is_missing": True}))
        return self._relations.get(name) or opaque("Its derived table reads itself.")

    def _tables_under(self, name: str) -> list[str]:
        view = self._model.views.get(name, {})
        return _OTHER_TABLE.findall((view.get("derived_table") or {}).get("sql") or view.get("sql_table_name", ""))

    def _read(self, name: str, view: Json) -> BiRelation:
        derived = view.get("derived_table") or {}
        if is_native(view):
            return table_relation(asset(self._add_table(name, BiRelation())))
        if view.get("is_missing") and not (derived or "sql_table_name" in view):
            return opaque(f"The definition of the view {name} has not been read.", is_unread=True)
        is_table = derived or "sql_table_name" in view or (name in self._with_tables and reads_columns(view))
        if not is_table or unnests(view):
            return BiRelation(is_opaque=True)  # it unnests a column that its join names, or only holds formulas
        if derived and "sql" not in derived:
            return opaque("Its derived table is made by statements that are not followed.")
        text = derived.get("sql") or f"SELECT * FROM {view.get('sql_table_name', name)}"
        texts = [_OTHER_TABLE.sub(self._other_table, each) for each in self._texts(text, name)]
        return self._connection.query(*(_REFERENCE.sub(UNSET, each) for each in texts))

    def _other_table(self, found: re.Match[str]) -> str:
        """SQL reads another view's table, and not its fields, so that table gets a dataset of its own."""
        name = found[1]
        view = self._model.views.get(name, {})
        if view and not (view.get("derived_table") or view.get("is_missing")):
            texts = self._texts(view.get("sql_table_name") or name, name)
            if len(texts) == 1 and "${" not in texts[0]:
                return texts[0]
        relation = self._relation(name)
        is_listed = not (relation.stars or relation.is_opaque)
        return self._connection.alias(asset(self._add_table(name, relation)), list(relation.columns) * is_listed)

    def _add_table(self, name: str, relation: BiRelation) -> str:
        table, view = self._snapshot.name("table", self._model.name, name), self._model.views.get(name, {})
        if table not in self._snapshot.nodes:
            node = BiNode(table, "dataset", name, self._scope, view.get("where", self._model.where), relation)
            node.fields = {column: Field(lineage=each) for column, each in relation.columns.items()}
            node.passes_all = True
            node.queries = [self._native(view["derived_table"])] if is_native(view) else []
            self._snapshot.add(node)
        return table

    def _native_columns(self, derived: Json) -> dict[str, Ref]:
        source = derived["explore_source"]
        aliases = aliases_of(self._model.explores.get(source["name"], {"name": source["name"]}))
        found = {}
        for column in source.get("columns", ()):
            alias, _, field = column.get("field", column["name"]).rpartition(".")
            found[column["name"]] = Ref(alias or next(iter(aliases)), field)
        return found

    def _native(self, derived: Json) -> BiQuery:
        """The query of a native derived table. A view takes its columns from the dataset of that table."""
        source = derived["explore_source"]
        query = BiQuery(self._snapshot.name("explore", self._model.name, source["name"]))
        query.fields = {name: shown(ref) for name, ref in self._native_columns(derived).items()}
        for column in source.get("derived_columns", ()):
            used, rest = self._connection.expression(column.get("sql", "NULL"))
            refs = [ref for name, _ in used if name in query.fields for ref in query.fields[name].refs]
            query.fields[column["name"]] = Field(refs, rest, column.get("sql"), "TRANSFORMATION")
        bound = [each["to_field"] for each in source.get("bind_filters", ()) if "to_field" in each]
        query.filters = [filtered_by(Ref(*name.rpartition(".")[::2]) for name in [*filter_fields(source), *bound])]
        return query

    def _fields(self, name: str, view: Json) -> Iterator[tuple[str, Field]]:
        for each in (*view.get("parameters", ()), *view.get("filters", ())):
            yield each["name"], self._field(name, each, "FILTER") if "sql" in each else Field()
        for each in view.get("dimensions", ()):
            yield each["name"], self._field(name, each, "TRANSFORMATION", has_default=True)
        for each in view.get("measures", ()):
            yield each["name"], self._field(name, each, "AGGREGATION", has_default=each.get("type") != "count")
        older = [each for each in view.get("dimensions", ()) if each.get("type") == "time"]
        for each in (*view.get("dimension_groups", ()), *older):
            field = replace(self._field(name, each, "TRANSFORMATION", has_default=True), how="TRANSFORMATION")
            if each.get("type") == "duration":
                yield from ((f"{unit}s_{each['name']}", field) for unit in each.get("intervals", _INTERVALS.split()))
            else:
                frames = dict.fromkeys(["raw", *each.get("timeframes", _TIMEFRAMES.split())])
                yield from ((f"{each['name']}_{frame}", field) for frame in frames)

    def _field(self, view: str, given: Json, how: str, *, has_default: bool = False) -> Field:
        texts = [given[key] for key in _SQL_KEYS if given.get(key)]
        texts += [each["sql"] for each in (given.get("case") or {}).get("whens", ()) if "sql" in each]
        names = [name for key in _FIELD_KEYS for name in listed(given.get(key))] + filter_fields(given)
        if has_default and not texts and "start_location_field" not in given:
            texts = [f"${{TABLE}}.{given['name']}"]
        parts, is_plain = [unknown(given["gap"])] if "gap" in given else [], len(texts) == 1
        for text in texts if not parts else ():
            named, columns, rest = self._expression(text, view)
            names += named
            parts += [rest, *(self._relation(view).column(column).used(way) for column, way in columns)]
            is_plain = is_plain and not named and all(way == "IDENTITY" for _, way in columns)
        refs = [
            Ref(self._dataset(self._view_of(alias) if alias else view), name)
            for alias, _, name in (each.rpartition(".") for each in names)
        ]
        formula = ", ".join(text.strip() for text in texts)
        if how == "AGGREGATION" and given.get("type", "number") not in ("number", "string", "yesno", "date"):
            return Field(refs, merged(parts), f"{given['type']}({formula})", how)
        return Field(refs, merged(parts), *((None, "IDENTITY") if is_plain else (formula, how)))

    def _expression(self, text: str, view: str) -> tuple[list[str], list[tuple[str, str]], Lineage]:
        """The fields that SQL refers to, the columns of its own table, and all else."""
        names: list[str] = []
        found, columns, rest = [], [], []

        def marked(reference: re.Match[str]) -> str:
            if reference[1] == "TABLE":
                return BASE
            names.append(reference[1])
            return f"{_MARK}{len(names) - 1}"

        for branch in self._texts(text, view):
            names.clear()
            sql = _REFERENCE.sub(marked, _OTHER_TABLE.sub(self._other_table, branch))
            sql = re.sub(rf"(?<![\w.]){re.escape(view)}\.(?=[\w\"`])", f"{BASE}.", sql)
            used, other = self._connection.expression(sql) if sql.strip() else ([], Lineage())
            numbers = [int(name[len(_MARK) :]) for name, _ in used if name.lower().startswith(_MARK)]
            found += names if other.gaps else [names[number] for number in numbers]
            columns += [each for each in used if not each[0].lower().startswith(_MARK)]
            rest.append(other)
        return found, columns, merged(rest)

    def _add_explore(self, name: str, explore: Json) -> None:
        aliases = aliases_of(explore)
        root = next(iter(aliases))
        tables = {alias: self._dataset(view) for alias, view in aliases.items()}
        always = filter_fields(explore.get("always_filter") or {})
        always += [each["field"] for each in explore.get("access_filters", ())]
        refs = self._condition(explore, ("sql_always_where", "sql_always_having"), root, tables)
        refs += [ref_to(each, root) for each in always] + [Ref(each) for each in explore.get("always_join", ())]
        joins = [Join(root, root, refs)]
        for join in explore.get("joins", ()):
            alias = join["name"]
            refs = self._condition(join, ("sql_on", "sql", "sql_where", "sql_foreign_key"), alias, tables)
            if unnests(view := self._model.views.get(aliases[alias], {})):
                refs += self._condition(view, ("sql_table_name",), alias, tables)
            refs += [Ref(each) for each in join.get("required_joins", ())]
            if "foreign_key" in join:
                fields = view.get("dimensions", ())
                refs += [Ref(alias, each["name"]) for each in fields if each.get("primary_key") == "yes"]
                refs.append(ref_to(join["foreign_key"], root))
            joins.append(Join(root, alias, refs))
        node = BiNode(
            self._snapshot.name("explore", self._model.name, name), "dataset", name, self._scope, explore["where"]
        )
        self._snapshot.add_model(node, SemanticModel(tables, joins, root))

    def _condition(self, owner: Json, keys: tuple[str, ...], own: str, tables: dict[str, str]) -> list[Ref]:
        """A column that it names without a field, as in `orders.id`, becomes a field of that view."""
        refs = []
        for text in (text for key in keys if owner.get(key) for text in self._texts(owner[key], self._view_of(own))):
            text = re.sub(r"(?s)--[^\n]*|/\*.*?\*/|'[^']*'", " ", text).replace("${TABLE}", own)
            text = _OTHER_TABLE.sub(r"\1", text)
            refs += [ref_to(name, own) for name in _REFERENCE.findall(text)]
            for alias, column in re.findall(r'(\w+)\.["`]?(\w+)', _REFERENCE.sub(" ", text)):
                if node := self._snapshot.nodes.get(tables.get(alias, "")):
                    field = Field(lineage=node.relation.column(column))
                    name = column if node.fields.get(column, field).lineage == field.lineage else f"{column} (column)"
                    node.fields.setdefault(name, field)
                    refs.append(Ref(alias, name))
        return refs
