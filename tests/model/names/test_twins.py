"""Likely twins come in groups, and each group's command mends it."""

import re
import shlex
from itertools import combinations

import pytest

import headwater
from headwater.answers.lineage.twins import twin_groups, twins_of
from headwater.model.names import likeness, typed
from tests.support.database import reading
from tests.support.events import dataset, lifecycle, run, send
from tests.support.names import assets, command

TABLES = ["orders", "refunds", "stock"]


def named(pattern, table):
    namespace, _, name = pattern.partition(" ")
    return dataset(name.format(table), namespace)


def groups(hub):
    with reading(hub) as session:
        return twin_groups(session)


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ("postgres://127.0.0.1 d.s.{}", "postgres://warehouse d.s.{}", "postgresql:`warehouse:5432`.d.s.stock"),
        ("postgres://localhost:5433 d.s.{}", "postgres://10.0.0.7 d.s.{}", "postgresql:`10.0.0.7:5432`.d.s.stock"),
        ("mysql://10.0.0.7 d.{}", "mysql://db d.{}", "mysql:`db:3306`.d.stock"),
        ("postgres://db d.s.{}", "postgres://db.internal d.s.{}", "postgresql:`db.internal:5432`.d.s.stock"),
        ("postgres://db s.{}", "postgres://db d.s.{}", "postgresql:`db:5432`.d.s.stock"),
        ("postgres://db d.{}", "postgres://db d.public.{}", "postgresql:`db:5432`.d.public.stock"),
        ("postgres://db {}", "postgres://db d.s.{}", "postgresql:`db:5432`.d.s.stock"),
        ("postgres://localhost s.{}", "postgres://db d.s.{}", "postgresql:`db:5432`.d.s.stock"),
        ('postgres://db d."Bob\'s".{}', 'postgres://db d."bob\'s".{}', "postgresql:`db:5432`.d.bob's.stock"),
        ("custom {}", "postgres://db d.s.{}", "postgresql:`db:5432`.d.s.stock"),
        ("custom s.{}", "snowflake://x d.s.{}", "snowflake:x.D.S.STOCK"),
        ("custom d.s.{}", "postgres://db d.s.{}", "postgresql:`db:5432`.d.s.stock"),
        ("bigquery d.{}", "bigquery p.d.{}", "bigquery:p.d.stock"),
        ("kafka://a {}", "kafka://b {}", "kafka:`b:9092`.stock"),
        ("hdfs://localhost w/{}", "hdfs://nn w/{}", "hdfs:`nn:8020`.w/stock"),
        ("clickhouse://localhost:9000 d.{}", "clickhouse://ch:9000 d.{}", "custom:`clickhouse://ch:9000`.d.stock"),
        ("redshift://localhost d.s.{}", "redshift://c.eu d.s.{}", "redshift:c.eu.5439.d.s.stock"),
    ],
)
def test_one_command_mends_a_whole_group(tmp_path, first, second, shown):
    with headwater.connect(tmp_path / "hub.db") as hub:
        send(hub, run("j", 1, [named(each, table) for each in (first, second) for table in TABLES], []))
        [group] = groups(hub)
        assert len(group.pairs) == 3
        [printed] = re.findall("headwater (alias .*)", command(tmp_path, "gaps").output)
        assert command(tmp_path, *shlex.split(printed)).exit_code == 0
        assert (groups(hub), len(assets(hub))) == ([], 3)
        assert shown in assets(hub)


def test_the_twins_of_some_assets(hub):
    hosts = ["localhost", "prod", "test"]
    send(hub, run("j", 1, [f"postgres://{host}/d.s.{table}" for host in hosts for table in TABLES], []))
    local, prod = (f"postgresql:`{host}:5432`" for host in hosts[:2])
    with reading(hub) as session:
        found = twins_of(session, [f"{prod}.d.s.stock"])
    assert {asset: [(twin.other, twin.command) for twin in twins] for asset, twins in found.items()} == {
        f"{prod}.d.s.stock": [(f"{local}.d.s.stock", f"headwater alias '{local}' '{prod}'")]
    }
    assert [len(group.pairs) for group in groups(hub)] == [3, 3]


def test_one_bare_name_moves_no_other(local_hub):
    send(local_hub, run("j", 1, [dataset("stock", "custom"), dataset("deck", "custom"), "stock"], []))
    assert [group.command for group in groups(local_hub)] == ["headwater alias custom:stock bigquery:shop.dw.stock"]


def test_a_copy_and_a_dropped_table_are_no_twins(local_hub):
    send(local_hub, run("copy", 1, "postgres://db/d.s.a postgres://db/d.s.b", "postgres://localhost/d.s.a"))
    send(local_hub, run("drop", 2, [], [lifecycle("postgres://localhost/d.s.b", "DROP")]))
    assert groups(local_hub) == []


def test_the_quick_tests_agree_with_the_whole_comparison():
    starts = ["bigquery:p", "bigquery:q", "mysql:db1", "mysql:`db1.example.com:3306`", "mysql:`10.0.0.1:3306`"]
    starts += ["postgresql:`db:5432`.shop", "redshift:c.eu.5439", "redshift:c.eu.5440", "custom:a", "s3:lake"]
    names = [f"{start}{middle}.t" for start in starts for middle in ("", ".a", ".A", ".b", ".public", ".`x/y`", ".a.b")]
    apart = [list(pair) for pair in combinations(names, 2) if likeness.are_plainly_apart(list(pair))]
    assert ["bigquery:p.a.t", "bigquery:p.b.t"] in apart
    assert [pair for pair in apart if any(likeness.pairs(pair))] == []
    assert {likeness.last_part(name) for name in names} == {typed.parts(name)[-1][1:] for name in names} == {"t"}
