"""Routines that are defined in one file and called in another."""

from itertools import permutations

import pytest

from tests.support.events import column_pairs, pairs

ORACLE = {"dialect": "oracle", "namespace": "oracle://db:1521", "default_database": "erp", "default_schema": "app"}
FILES = {
    "rates.pks": "create package rates is c_margin constant number := 2; function top return number; end;\n/",
    "rates.pkb": "create package body rates is function top return number is v number; "
    "begin select max(rate) * c_margin into v from fx; return v; end; end;\n/",
    "priced.sql": "create view priced as select amount * rates.top as gross from orders",
}
EDGES = {"orders.amount>priced.gross", "fx.rate>priced.gross"}


def shortened(edges):
    return {each.lower().replace("oracle:`db:1521`.erp.app.", "") for each in edges}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "sql").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


def test_a_package_is_followed_across_its_files(hub, folder):
    assert hub.ingest(folder, **ORACLE).problems == []
    assert shortened(column_pairs(hub.upstream("priced", column="gross"))) == EDGES


@pytest.mark.parametrize("order", [each for each in permutations(FILES) if each[-1] != "rates.pks"])
def test_a_stored_file_follows_a_routine_that_is_ingested_later(hub, folder, order):
    for name in order:
        hub.ingest(folder / name, **ORACLE)
    assert shortened(column_pairs(hub.upstream("priced", column="gross"))) == EDGES


def test_a_caller_that_is_deleted_as_its_routine_arrives_stays_deleted(any_hub, folder):
    any_hub.ingest(folder / "priced.sql", **ORACLE)
    (folder / "priced.sql").unlink()
    any_hub.ingest(folder, **ORACLE)
    assert pairs(any_hub.downstream("orders")) == set()


def test_a_federated_table_is_not_taken_for_one_of_this_server(hub, tmp_path):
    (file := tmp_path / "totals.sql").write_text(
        "create table mart.totals as select amount "
        "from external_query('acme.eu.shop', 'select amount from sales.orders')"
    )
    assert hub.ingest(file, dialect="bigquery", default_database="acme").problems == []
    [edge] = hub.upstream("totals").edges
    assert (edge.source, edge.target) == ("custom:acme.eu.shop.sales.orders", "bigquery:acme.mart.totals")


def test_a_caller_follows_a_later_routine_through_any_hub(any_hub, folder):
    any_hub.ingest(folder / "priced.sql", **ORACLE)
    assert shortened(column_pairs(any_hub.upstream("priced", column="gross"))) == {"orders.amount>priced.gross"}
    any_hub.ingest([folder / "rates.pks", folder / "rates.pkb"], **ORACLE)
    assert shortened(column_pairs(any_hub.upstream("priced", column="gross"))) == EDGES
