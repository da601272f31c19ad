"""Metabase's databases, tables and fields. The API refers to them by number, and an export by their names."""

import re
from collections import defaultdict
from typing import Any

from headwater.sources.bi.core.connections import Address, BiConnection
from headwater.sources.bi.core.lineage import BiRelation, Lineage, opaque
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.events import Json

_SAVE = "Ingest /api/database/ID/metadata with it."
_OTHER_TABLES = re.compile(r"'joins'|'source-field'|'source-card'|'card__")


def key(reference: Any) -> Any:
    return tuple(reference) if isinstance(reference, list) else reference


class MetabaseCatalog:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._databases: dict[Any, Json] = {}
        self._tables: dict[Any, tuple[Any, str | None, str]] = {}
        self._fields: dict[Any, tuple[Any, str]] = {}
        self._relations: dict[Any, BiRelation] = {}
        self.columns: dict[Any, dict[Any, str]] = defaultdict(dict)
        """By table, the names of the fields that a question shows unless it says otherwise."""
        self.targets: dict[Any, Any] = {}
        """The field that each foreign key leads to."""
        self.segments: dict[Any, Json] = {}
        self.snippets: dict[str, str] = {}

    def add_database(self, id: Any, given: Json) -> None:
        self._databases[id] = self._databases.get(id, {}) | {name: each for name, each in given.items() if each}
        for table in given.get("tables") or ():
            self.add_table(table | {"db_id": id})

    def add_table(self, given: Json) -> None:
        self._tables[given["id"]] = given["db_id"], given.get("schema"), given["name"]
        if database := given.get("db"):
            self._databases.setdefault(given["db_id"], database)
        names = {each["id"]: each["name"] for each in given.get("fields") or ()}
        for each in given.get("fields") or ():
            self._add_field(each["id"], given["id"], each | {"name": names.get(each.get("parent_id"), each["name"])})
        self.segments |= {each["id"]: each for each in given.get("segments") or ()}

    def add_shown_fields(self, card: Json) -> None:
        """A question's result names the fields that it shows, which helps if their table's have not been read."""
        listed, query = card.get("result_metadata") or (), str(card["dataset_query"])
        names = {each["name"] for each in listed}
        own = None if _OTHER_TABLES.search(query) else card.get("table_id")
        for each in listed if card.get("query_type") != "native" else ():
            first, _, number = each["name"].rpartition("_")
            is_renamed = number.isdigit() and first in names
            if isinstance(each.get("id"), int) and (table := each.get("table_id") or own) and not is_renamed:
                self._fields.setdefault(each["id"], (table, (each.get("nfc_path") or [each["name"]])[0]))

    def _add_field(self, id: Any, table: Any, given: Json) -> None:
        name = (given.get("nfc_path") or [given["name"]])[0]
        self._fields[id], self.targets[id] = (table, name), key(given.get("fk_target_field_id"))
        if given.get("active", True) and given.get("visibility_type") not in ("sensitive", "retired"):
            self.columns[table][id] = name

    def list_tables(self) -> None:
        """So that a star in SQL can be expanded."""
        for table in list(self.columns):
            self.table(table)

    def connection(self, id: Any) -> BiConnection:
        given = self._databases.get(id, {})
        details = given.get("details") or {}
        keys = ("dbname", "db", "catalog", "project-id", "project-id-from-credentials", "service-name", "sid")
        database = next(filter(None, map(details.get, keys)), None)
        host = details.get("host") or details.get("account")
        address = Address(given.get("name") or str(id), given.get("engine") or "", host, details.get("port"), database)
        return self._snapshot.connection(address)

    def table(self, id: Any) -> BiRelation:
        if id not in self._relations:
            if found := id if isinstance(id, tuple) else self._tables.get(id):
                database, schema, name = found
                self._relations[id] = self.connection(database).table(schema, name, columns=self.columns[id].values())
            else:
                self._relations[id] = opaque(f"The table {id} has not been read. {_SAVE}", is_unread=True)
        return self._relations[id]

    def field(self, id: Any) -> tuple[Any, str] | None:
        """Its table and its name."""
        return (id[:3], id[3]) if isinstance(id, tuple) else self._fields.get(id)

    def lineage(self, id: Any) -> Lineage:
        if found := self.field(id):
            return self.table(found[0]).column(found[1]) | self.table(found[0]).rows
        return opaque(f"The field {id} has not been read. {_SAVE}", is_unread=True).rows
