"""Follows a question's query, in MBQL 4 or 5 or in SQL, to the columns that it reads."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from headwater.sources.bi.core.branches import UNSET
from headwater.sources.bi.core.lineage import BiRelation, Lineage, merged, opaque, unknown
from headwater.sources.bi.metabase.catalog import MetabaseCatalog, key
from headwater.sources.events import Json

_TAG = re.compile(r"\{\{\s*(.*?)\s*\}\}")
_MOST_SNIPPET_LEVELS = 5


@dataclass
class MbqlResult:
    """What a stage gives. A later one refers to a column by its name, or by the id of the field that it came from."""

    relation: BiRelation
    names: dict[Any, str] = field(default_factory=dict)


def stages_of(query: Json) -> list[Json]:
    """MBQL 4 nests its stages, and MBQL 5 lists them."""
    if "stages" in query:
        return list(query["stages"])
    if isinstance(native := query.get("native"), dict):
        return [native | {"native": native.get("query")}]
    inner = query["query"] if isinstance(query.get("query"), dict) else query
    return [*(stages_of(inner["source-query"]) if "source-query" in inner else ()), inner]


def _split(clause: list[Any]) -> tuple[list[Any], Json]:
    """Its arguments and its options, which come first in MBQL 5 and last in MBQL 4."""
    options = next((each for each in clause[1:] if isinstance(each, dict)), {})
    return [each for each in clause[1:] if each is not None and not isinstance(each, dict)], options


class Evaluator:
    def __init__(self, catalog: MetabaseCatalog, card: Callable[[Any], MbqlResult], database: Any) -> None:
        """`card` gives another question, as a table that this one reads."""
        self.catalog, self.card, self._database = catalog, card, database

    def result(self, stages: list[Json]) -> MbqlResult:
        found = None
        for stage in stages:
            found = (
                self._native(stage) if "native" in stage else Stage(self, stage, found or self._source(stage)).result()
            )
        return found or MbqlResult(opaque("It has no query."))

    def _source(self, stage: Json) -> MbqlResult:
        table = key(stage.get("source-table"))
        if "source-card" in stage or isinstance(table, str):
            return self.card(stage.get("source-card") or table.removeprefix("card__"))
        return MbqlResult(self.catalog.table(table), dict(self.catalog.columns[table]))

    def _native(self, stage: Json) -> MbqlResult:
        connection, tags, filters = self.catalog.connection(self._database), stage.get("template-tags") or {}, []
        tags = tags if isinstance(tags, dict) else {each["name"]: each for each in tags}

        def filled(found: re.Match[str]) -> str:
            name, tag = found[1], tags.get(found[1], {})
            if name.startswith("#"):
                read = self.card(tag.get("card-id") or re.split(r"\W", name[1:])[0]).relation
                filters.append(read.rows)
                return connection.alias(min(read.rows.tables), list(read.columns)) if read.rows.tables else UNSET
            if name.startswith("snippet:"):
                text = self.catalog.snippets.get(name := name.partition(":")[2].strip())
                filters.extend([] if text else [unknown(f"The snippet {name} has not been read.", is_unread=True)])
                return text or UNSET
            if dimension := tag.get("dimension"):
                filters.append(self.catalog.lineage(key(_split(dimension)[0][0])).used("FILTER"))
                return "(1 = 1)" if tag.get("type") == "dimension" else "1"
            return UNSET if tag.get("type") == "table" else "1"

        text = re.sub(r"(?s)\[\[((?:(?!\[\[).)*?\{\{.*?)\]\]", r" \1\n", stage["native"] or "")
        for _ in range(_MOST_SNIPPET_LEVELS):
            text = _TAG.sub(filled, text) if len(text) < 1_000_000 else text
        relation = connection.query(text)
        return MbqlResult(replace(relation, rows=merged([relation.rows, *filters])))


class Stage:
    def __init__(self, evaluator: Evaluator, given: Json, source: MbqlResult) -> None:
        self._evaluator, self._catalog, self._given, self._source = evaluator, evaluator.catalog, given, source
        self._joins: dict[str, MbqlResult] = {}
        self._rows = [source.relation.rows]
        self._started: set[str] = set()
        named = given.get("expressions") or {}
        self._expressions = named if isinstance(named, dict) else {e[1]["lib/expression-name"]: e for e in named}

    def result(self) -> MbqlResult:
        given = self._given
        for join in given.get("joins") or ():
            inner = join.get("stages") or stages_of(join.get("source-query") or {"source-table": join["source-table"]})
            self._joins[join.get("alias", "")] = joined = self._evaluator.result(inner)
            self._rows += [
                joined.relation.rows,
                self.lineage([join.get("condition"), join.get("conditions")]).used("JOIN"),
            ]
        self._rows.append(self.lineage([given.get("filter"), given.get("filters")]).used("FILTER"))
        self._rows.append(self.lineage(given.get("order-by")).used("SORT"))
        self._rows.append(self.lineage(given.get("breakout")).used("GROUP_BY"))
        columns: dict[str, Lineage] = {}
        names: dict[Any, str] = {}
        for name, id, lineage in self._outputs():
            free = next(
                each for n in range(1, len(columns) + 2) if (each := f"{name}_{n}" if n > 1 else name) not in columns
            )
            columns[free] = lineage
            names.setdefault(id, free)
        is_listed = any(given.get(each) for each in ("fields", "breakout", "aggregation")) or self._source.names
        relation = replace(self._source.relation, columns=columns, rows=merged(self._rows))
        return MbqlResult(relation.only(columns) if is_listed else relation, names)

    def _outputs(self) -> Iterator[tuple[str, Any, Lineage]]:
        """Each column's name, the id of its field, and its lineage."""
        given = self._given
        if given.get("aggregation") or given.get("breakout"):
            yield from map(self._output, given.get("breakout") or ())
            for clause in given.get("aggregation") or ():
                inner = clause[1] if clause[0] == "aggregation-options" else clause
                name = _split(clause)[1].get("name") or {"distinct": "count", "count-where": "count"}.get(
                    inner[0], inner[0]
                )
                yield name, None, self.lineage(inner).used("AGGREGATION", name, self._text(inner))
            return
        if given.get("fields"):
            yield from map(self._output, given["fields"])
        else:
            yield from _every_column(self._source)
            yield from (self._output(["expression", name]) for name in self._expressions)
        for join in given.get("joins") or ():
            if join.get("fields") == "all":
                yield from _every_column(self._joins[join.get("alias", "")])
            elif isinstance(join.get("fields"), list):
                yield from map(self._output, join["fields"])

    def _output(self, clause: list[Any]) -> tuple[str, Any, Lineage]:
        return self._text(clause).strip("[]"), key(_split(clause)[0][0]), self.lineage(clause)

    def lineage(self, clause: Any) -> Lineage:
        """Of every field in it."""
        if not isinstance(clause, list) or not clause:
            return self.lineage(clause.get("default")) if isinstance(clause, dict) else Lineage()
        arguments, options = _split(clause)
        match clause[0]:
            case "field" | "field-id" | "field-literal":
                return self._field(key(arguments[0]), options)
            case "expression" if (name := arguments[0]) in self._expressions and name not in self._started:
                self._started.add(name)
                found = self.lineage(self._expressions[name])
                self._started.remove(name)
                return found.used("TRANSFORMATION", name, self._text(self._expressions[name]))
            case "expression":
                return self._source.relation.column(arguments[0])
            case "segment" if segment := self._catalog.segments.get(arguments[0]):
                stage = stages_of(segment["definition"])[-1]
                return self.lineage([stage.get("filter"), stage.get("filters")])
            case "metric":
                metric = self._evaluator.card(arguments[0]).relation
                return merged([metric.rows, *list(metric.columns.values())[-1:]])
            case "segment" | "measure":
                return unknown(f"The {clause[0]} {arguments[0]} has not been read.", is_unread=True)
        return merged(map(self.lineage, clause))

    def _field(self, id: Any, options: Json) -> Lineage:
        if through := key(options.get("source-field")):  # it joins a table that no join names
            keys = self._field(through, {}) | self._catalog.lineage(self._catalog.targets.get(through) or id)
            self._rows.append(keys.used("JOIN"))
            return self._catalog.lineage(id)
        source = self._joins.get(options.get("join-alias", ""), self._source)
        if isinstance(id, str):  # a joined column of an earlier stage is named ALIAS__COLUMN
            return source.relation.column(id if source.relation.lists(id) else id.rpartition("__")[2])
        if name := source.names.get(id):
            return source.relation.column(name)
        found = self._catalog.field(id)
        return (
            source.relation.column(found[1]) if found and source.relation.lists(found[1]) else self._catalog.lineage(id)
        )

    def _text(self, clause: Any) -> str:
        """Much as Metabase shows it, but without the values in it."""
        if not isinstance(clause, list) or not clause:
            return str(clause) if isinstance(clause, int | float) else "'…'"
        if not isinstance(clause[0], str):
            return ", ".join(map(self._text, clause))
        arguments = _split(clause)[0]
        if clause[0] in ("field", "field-id", "field-literal", "expression"):
            found = None if isinstance(arguments[0], str) else self._catalog.field(key(arguments[0]))
            return f"[{found[1] if found else arguments[0]}]"
        texts = list(map(self._text, arguments))
        return f"{clause[0]}({', '.join(texts)})" if clause[0][0].isalpha() else f"({f' {clause[0]} '.join(texts)})"


def _every_column(source: MbqlResult) -> Iterator[tuple[str, Any, Lineage]]:
    ids = {name: id for id, name in source.names.items()}
    return ((name, ids.get(name), lineage) for name, lineage in source.relation.columns.items())
