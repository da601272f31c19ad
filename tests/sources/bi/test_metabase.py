"""Both forms of MBQL, SQL with its tags, exports, and the API."""

import shutil

import pytest
import yaml

from tests.support.bi import SHOP, columns, effect, no_pauses, warnings, write  # noqa: F401
from tests.support.stand_ins import standing_in

FIELDS = {1: "t.a", 2: "t.b", 3: "t.k", 4: "u.id", 5: "u.c"}
DATABASE = {
    "id": 1,
    "name": "Shop",
    "engine": "postgres",
    "details": {"host": "db", "port": 5432, "dbname": "shop", "password": "hunter2"},
    "tables": [
        {
            "id": id,
            "name": table,
            "schema": "public",
            "fields": [
                {"id": n, "name": f[2:], "fk_target_field_id": 4 if n == 3 else None}
                for n, f in FIELDS.items()
                if f[0] == table
            ],
        }
        for id, table in ((10, "t"), (20, "u"))
    ],
}
SUM = {"aggregation": [["sum", ["field", 1, None]]]}
JOIN = {
    "alias": "U",
    "stages": [{"source-table": 20}],
    "conditions": [["=", {}, ["field", {}, 3], ["field", {"join-alias": "U"}, 4]]],
}
CASES = {
    "every column": ({"query": {"source-table": 10}}, "t.a t.b t.k"),
    "a foreign key": ({"query": {"source-table": 10, "breakout": [["field", 5, {"source-field": 3}]]}}, "t.k u.c u.id"),
    "a join in MBQL 5": (
        {"stages": [{"source-table": 10, "joins": [JOIN | {"fields": "all"}]}, {"fields": [["field", {}, "U__c"]]}]},
        "t.k u.c u.id",
    ),
    "an expression": (
        {
            "query": {
                "source-table": 10,
                "expressions": {"e": ["+", ["field", 2, None], 1]},
                "fields": [["expression", "e"]],
            }
        },
        "t.b",
    ),
    "another question": ({"query": {"source-table": "card__9"} | SUM}, "t.a"),
    "SQL": (
        {
            "native": {
                "query": "select a from {{#9-all}} q where {{when}} [[and b = {{b}}]]",
                "template-tags": {"when": {"type": "dimension", "dimension": ["field", 3, None]}},
            }
        },
        "t.a t.b t.k",
    ),
}


def card(id, name, query):
    return {"id": id, "name": name, "dataset_query": query | {"database": 1}, "creator": {"email": "ada@example.com"}}


@pytest.mark.parametrize(("query", "expected"), CASES.values(), ids=CASES)
def test_mbql(local_hub, tmp_path, query, expected):
    cards = [card(1, "Question", query), card(9, "All", {"query": {"source-table": 10}})]
    assert warnings(local_hub.ingest(write(tmp_path, {"cards.json": cards, "metadata.json": DATABASE}))) == []
    assert columns(local_hub, "Question") == expected


def test_questions_that_are_built_on_each_other_are_a_gap(local_hub, tmp_path):
    cards = [card(id, f"Q{id}", {"query": {"source-table": f"card__{1 - id}"}}) for id in (0, 1)]
    cards = [each | {"id": str(each["id"])} for each in cards]
    assert "built on itself" in warnings(local_hub.ingest(write(tmp_path, {"cards.json": cards})))[0]


def test_an_export_names_its_tables_and_fields(local_hub, tmp_path):
    table = ["Shop", "public", "t"]
    query = {"source-table": table, "aggregation": [["count"]], "filter": ["=", ["field", [*table, "a"], None], 1]}
    question = {"name": "Question", "entity_id": "q", "dataset_query": {"database": "Shop", "query": query}}
    board = {"name": "Board", "entity_id": "d", "dashcards": [{"card_id": "q"}, {"card_id": None}]}
    files = {
        f"e/collections/{each['name']}.yaml": yaml.safe_dump(each).replace("'='", "=") for each in (question, board)
    }
    archive = shutil.make_archive(tmp_path / "export", "gztar", write(tmp_path / "in", files))
    assert warnings(local_hub.ingest(archive, set={"connection.Shop": SHOP})) == []
    assert columns(local_hub, "Board") == "t.a"


def test_a_pull_pages_and_ends_only_what_is_gone(local_hub, monkeypatch):
    monkeypatch.setenv("METABASE_API_KEY", "key")
    items = [{"model": "card", "id": 1}, {"model": "dashboard", "id": 1}]
    placed = {"card_id": 1, "parameter_mappings": [{"card_id": 1, "target": ["dimension", ["field", 2, None]]}]}
    answers = {
        "collection": [{"id": "root"}],
        "card/1": card(1, "Question", {"query": {"source-table": 10} | SUM}),
        "dashboard/1": {"id": 1, "name": "Board", "dashcards": [placed]},
        "database": {"data": []},
        "database/1/metadata": DATABASE,
    }

    def answer(path, query):
        return answers.get(path[5:]) or {"data": items[int(query["offset"]) :][:1], "total": len(items)}

    with standing_in(answer) as service:
        service.fail_next((502, "busy"))
        assert warnings(local_hub.pull("metabase", service.url)) == []
        assert (columns(local_hub, "Question"), columns(local_hub, "Board")) == ("t.a", "t.a t.b")
        assert local_hub.show("Question").business.owners == ["ada@example.com"]
        for refused in ("dashboard/1", "metadata"):
            service.fault = lambda path, query, refused=refused: (403, "no") if path.endswith(refused) else None
            assert warnings(local_hub.pull("metabase", service.url))
            assert columns(local_hub, "Board") == "t.a t.b"
        service.fail_next()
        items.pop()
        local_hub.pull("metabase", service.url)
        assert [each.name for each in local_hub.impact("t").assets] == ["Question"]
        assert effect(local_hub, "Question", "t", "b") is None


def test_a_questions_result_names_the_fields_of_a_table_that_has_not_been_read(local_hub, tmp_path):
    query = {"query": {"source-table": 10, "breakout": [["field", 1, None]]}}
    question = card(1, "Chart", query) | {"table_id": 10, "result_metadata": [{"id": 1, "name": "a"}]}
    table = {"id": 10, "db_id": 1, "schema": "public", "name": "t", "db": DATABASE | {"tables": None}}
    assert warnings(local_hub.ingest(write(tmp_path / "saved", {"card.json": question, "table.json": table}))) == []
    assert columns(local_hub, "Chart") == "t.a"
