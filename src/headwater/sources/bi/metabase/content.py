"""Metabase's questions and dashboards, from the API's answers or from an export."""

import re
from typing import Any

from headwater.sources.bi.core.lineage import Lineage, opaque, table_relation, unknown
from headwater.sources.bi.core.model import BiNode, BiQuery, Field
from headwater.sources.bi.core.ordering import inputs_first
from headwater.sources.bi.core.snapshot import Snapshot, asset
from headwater.sources.bi.metabase.catalog import MetabaseCatalog, key
from headwater.sources.bi.metabase.mbql import Evaluator, MbqlResult, stages_of
from headwater.sources.events import Json

_OTHER_CARD = re.compile(r"(?:card__|'(?:source-card|card-id)': '?)([\w-]+)")


class MetabaseContent:
    def __init__(self, snapshot: Snapshot, instance: str | None, server: str | None = None) -> None:
        self._snapshot, self._instance, self._server = snapshot, instance, server
        self.catalog = MetabaseCatalog(snapshot)
        self.cards: dict[str, tuple[str, Json]] = {}
        self._dashboards: dict[str, tuple[str, Json]] = {}
        self._results: dict[str, MbqlResult] = {}

    def add(self, where: str, given: Any) -> None:
        """Any answer, or any file of an export. What it is shows from its keys."""
        if isinstance(given, list) or isinstance(given.get("data"), list):
            for each in given if isinstance(given, list) else given["data"]:
                self.add(where, each)
            return
        path = given.get("serdes/meta") or [{}]
        kind = path[-1].get("model")
        id = given.get("id") or (given["name"] if kind == "Database" else given.get("entity_id") or path[-1].get("id"))
        if given.get("archived"):
            return
        if "dataset_query" in given and "model" not in given:
            self.cards[str(id)] = where, given
        elif "dashcards" in given or "ordered_cards" in given:
            self._dashboards[str(id)] = where, given
            for card in _cards_on(given):
                if card.get("dataset_query") and not card.get("archived"):
                    self.cards.setdefault(str(card["id"]), (where, card))
        elif "engine" in given:
            self.catalog.add_database(id, given)
        elif kind == "Field":
            self.catalog.targets[(*given["table_id"], given["name"])] = key(given.get("fk_target_field_id"))
        elif "db_id" in given and "id" in given:
            self.catalog.add_table(given)
        elif "definition" in given:
            self.catalog.segments[id] = given
        elif "content" in given:
            self.catalog.snippets[given["name"]] = given["content"]

    def add_nodes(self) -> None:
        for where, card in self.cards.values():
            with self._snapshot.reading(where):
                self.catalog.add_shown_fields(card)
        self.catalog.list_tables()
        for id in inputs_first(self.cards, self._cards_under, set()):
            self._card(id)
        for id, (where, given) in self._dashboards.items():
            with self._snapshot.reading(where):
                self._add_dashboard(self._node("dashboard", id, where, given), given)

    def _cards_under(self, id: str) -> list[str]:
        return _OTHER_CARD.findall(str(self.cards[id][1]["dataset_query"])) if id in self.cards else []

    def _name(self, kind: str, id: object) -> str:
        return self._snapshot.name(kind, self._instance, id)

    def _node(self, kind: str, id: str, where: str, given: Json) -> BiNode:
        node = BiNode(self._name(kind, id), "chart" if kind == "card" else "dashboard", given.get("name") or id)
        creator = (given.get("creator") or {}).get("email") or given.get("creator_id")
        node.scope, node.where, node.owners = self._server or "", where, [creator] * isinstance(creator, str)
        node.url = self._server and f"{self._server}/{kind.replace('card', 'question')}/{id}"
        node.updated, node.description = given.get("updated_at"), given.get("description")
        return node

    def _card(self, reference: Any) -> MbqlResult:
        """The question as a table, for those that are built on it."""
        id = str(reference)
        if id not in self._results:
            missing = opaque(f"The question {id} has not been read, or is built on itself.", is_unread=True)
            self._results[id] = MbqlResult(table_relation(asset(self._name("card", id))).influenced(missing.rows))
            if id in self.cards:
                with self._snapshot.reading(self.cards[id][0]):
                    self._results[id] = self._add_card(id, *self.cards[id])
        return self._results[id]

    def _add_card(self, id: str, where: str, given: Json) -> MbqlResult:
        node, query = self._node("card", id, where, given), given["dataset_query"]
        result = Evaluator(self.catalog, self._card, query.get("database") or given.get("database_id")).result(
            stages_of(query)
        )
        node.relation, node.passes_all, columns = result.relation, True, dict(result.relation.columns)
        if result.relation.stars and (listed := given.get("result_metadata")):
            columns, node.passes_all = {each["name"]: result.relation.column(each["name"]) for each in listed}, False
        node.queries = [BiQuery(fields={name: Field(lineage=each) for name, each in columns.items()})]
        self._snapshot.add(node)
        return MbqlResult(table_relation(asset(node.fqn), columns), result.names)

    def _add_dashboard(self, node: BiNode, given: Json) -> None:
        ids = dict.fromkeys(str(card["id"]) for card in _cards_on(given) if not card.get("archived"))
        node.parts = [self._name("card", id) for id in ids]
        filters = [
            unknown(f"The question {id} has not been read.", is_unread=True) for id in ids if id not in self.cards
        ]
        for placed in given.get("dashcards") or given.get("ordered_cards") or ():
            filters += [self._filter(each) for each in placed.get("parameter_mappings") or ()]
        node.queries = [BiQuery(filters=[Field(lineage=each, how="FILTER") for each in filters])]
        self._snapshot.add(node)

    def _filter(self, mapping: Json) -> Lineage:
        """A filter on a variable of SQL is among that question's own uses."""
        target = (mapping.get("target") or [None, None])[1]
        if not isinstance(target, list) or target[0] not in ("field", "expression"):
            return Lineage()
        id = next(each for each in target[1:] if not isinstance(each, dict))
        if isinstance(id, str):
            return self._card(mapping["card_id"]).relation.column(id) if mapping.get("card_id") else Lineage()
        return self.catalog.lineage(key(id))


def _cards_on(dashboard: Json) -> list[Json]:
    """A text card has no question."""
    found = []
    for placed in dashboard.get("dashcards") or dashboard.get("ordered_cards") or ():
        found += [(placed.get("card") or {}) | {"id": placed["card_id"]}] if placed.get("card_id") else []
        found += [each | {"id": each.get("id") or each["card_id"]} for each in placed.get("series") or ()]
    return found
