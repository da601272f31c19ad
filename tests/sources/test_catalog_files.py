import csv
import subprocess
from textwrap import dedent
from types import SimpleNamespace

import pytest

from headwater.model.log.changes import Annotate, EntryField, Link, PutEntry, PutEntryGroup, PutEntryType
from headwater.sources import Change, SourceFile
from headwater.sources.catalog.source import Catalog
from tests.support.events import dataset, run, send


@pytest.fixture
def saved(tmp_path):
    def save(text, name="c.yml", encoding="utf-8", is_named=True):
        (tmp_path / name).write_bytes(dedent(text).lstrip("\n").encode(encoding))
        return SourceFile(tmp_path / name, is_named=is_named, on_read=lambda _: None)

    return save


def read(*files):
    """The changes, and each problem's cause by its line."""
    items = list(Catalog().read_files(files, SimpleNamespace(settings={})))
    causes = {int(item.where.rpartition(":")[2]): item.cause for item in items if getattr(item, "cause", None)}
    return [item.change for item in items if isinstance(item, Change)], causes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_assets_as_a_list_or_by_name_with_every_value_as_text(saved, encoding):
    listed = """
        x-team: &team {owner: "Doe, Zoë <zoe@example.com>", notes: overridden}
        assets:
          - <<: *team
            name: orders
            notes: 1.10
            Tags: [no, 2026-03-02]
            description:
            columns:
              - {name: on, description: yes}
              - {name: id, description: "", tag: "pii, key"}
        """
    by_name = """
        assets:
          orders:
            owners: ["Doe, Zoë <zoe@example.com>"]
            notes: 1.10
            tags: no; 2026-03-02
            columns:
              on: yes
              id: {description: "", tags: [pii, key]}
        """
    expected = [
        Annotate(
            "orders", notes="1.10", owners=["Doe, Zoë <zoe@example.com>"], tags=["no", "2026-03-02"], origin="c.yml"
        ),
        Annotate("orders", "on", "yes", origin="c.yml"),
        Annotate("orders", "id", "", tags=["pii", "key"], origin="c.yml"),
    ]
    assert read(saved(listed, encoding=encoding)) == read(saved(by_name, encoding=encoding)) == (expected, {})


def test_every_section_comes_after_what_it_needs(saved, tmp_path):
    first = """
        assets: {board: Weekly sales}
        links:
          - {from: [a, ./b.csv], to: board, description: Pasted}
          - {source: a, source_column: x, target: c, target_column: y, remove: yes}
        entries:
          - {id: raw, group: lake, type: bucket, uri: "s3://raw", fields: {region: eu, public: no}}
        """
    second = """
        entry_groups: [{id: old, remove: true}, lake]
        entry_types:
          bucket:
            fields: {owner: , public: boolean, region: {values: [eu, us], required: true}}
        """
    fields = [EntryField("owner"), EntryField("public", "bool"), EntryField("region", "enum", True, ["eu", "us"])]
    assert read(saved(first), saved(second, "d.yml"))[0] == [
        PutEntryGroup("lake"),
        PutEntryType("bucket", fields),
        PutEntry("raw", "lake", "bucket", "s3://raw", {"region": "eu", "public": "no"}),
        Link("a", "board", description="Pasted"),
        Link(f"{tmp_path}/b.csv", "board", description="Pasted"),
        Link("a", "c", "x", "y", remove=True),
        Annotate("board", description="Weekly sales", origin="c.yml"),
        PutEntryGroup("old", remove=True),
    ]


def test_a_bad_item_is_reported_by_line_and_the_others_go_on(saved):
    changes, causes = read(
        saved("""
        assets:
          - {asset: a, descripton: x}
          - {description: x}
          - {asset: a, description: [x]}
          - {asset: a, name: b}
          - just text
          - {asset: good, kind: report}
        link: []
        links: [{from: a, to: b, from_column: x}]
        entry_types: {t: {fields: {n: decimal}}}
        entries: 3
        """)
    )
    assert [change.asset for change in changes] == ["good"]
    expected = {2: "mean description?", 3: "no asset", 4: "must be text", 5: "twice", 6: "must be a mapping"}
    expected |= {8: "mean links?", 9: "both", 10: "no type 'decimal'", 11: "must be a mapping"}
    assert {line: expected[line] in cause for line, cause in causes.items()} == dict.fromkeys(expected, True)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("assets:\n  a:\n    description: x: y\n", 3, "not YAML"),
        ("assets:\n  a: é\n  b: \x07\n", 3, "control character"),
        ("assets: &a [*a]\n", 1, "aliases"),
        ("x-0: &a0 [x]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, 30)), 7, "aliases"),
        ("assets: " + "[" * 50 + "]" * 50, 1, "nested"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read(saved, text, line, cause):
    changes, causes = read(saved(text))
    assert (changes, list(causes), cause in causes[line]) == ([], [line], True)


def test_a_sheet(saved):
    sheet = saved(
        """
        Data dictionary
        Owner;Table ;COLUMN;Tag;Description;Knd
        ann, bob;orders;;gold;'=net of tax
        ;orders;;daily;
        ;orders;id;;"Its number; unique"
        ;customers
        ;;;;Whose?
        """,
        "c.csv",
    )
    changes, causes = read(sheet)
    assert changes == [
        Annotate("orders", description="=net of tax", owners=["ann", "bob"], tags=["gold", "daily"], origin="c.csv"),
        Annotate("orders", "id", "Its number; unique", origin="c.csv"),
    ]
    assert (list(causes), "mean kind?" in causes[2], "no asset" in causes[7]) == ([2, 7], True, True)


@pytest.mark.parametrize(
    ("name", "text", "named", "in_folder"),
    [
        ("c.yaml", "# ours\nversion: 1\nassets: []\nlink: []\n", True, True),
        ("c.yml", "asset:\n  a: b\n", True, False),
        ("schema.yml", "version: 2\nmodels:\n  - name: a\n    description: b\n", False, False),
        ("dbt_project.yml", "name: shop\nasset-paths: [assets]\n", False, False),
        ("index.yaml", "apiVersion: v1\nentries: {}\n", True, False),
        ("c.csv", "fqn,column,type,description\n", True, True),
        ("c.csv", "name,description\n", True, False),
        ("products.csv", "id,name,description\n", False, False),
        ("run_assets.csv", "run_id,job,role,fqn\n", False, False),
    ],
)
def test_what_is_claimed(saved, name, text, named, in_folder):
    assert [Catalog().claims_file(saved(text, name, is_named=each)) for each in (True, False)] == [named, in_folder]


def test_a_file_in_git_is_ingested_again_and_again(any_hub, saved):
    text = "links: [{from: 'custom:orders', to: 'custom:board'}]\nassets: {orders: {owner: ann, tags: [gold, daily]}}"
    path = saved(text).path
    assert any_hub.ingest(path, dry_run=True).accepted == any_hub.ingest(path).accepted == 2
    assert any_hub.ingest(path).duplicates == 2
    assert any_hub.ingest(saved(text.replace("gold, ", "")).path).accepted == 1
    assert any_hub.show("orders").business.tags == ["daily"]


def test_an_export_edited_in_a_spreadsheet_is_ingested_back(local_hub, saved, tmp_path):
    local_hub.scan(saved("id,total\n1,2\n", "orders.csv").path)
    local_hub.export(tmp_path / "out")
    for name, text in [("assets.csv", "'=every order"), ("columns.csv", "'-net; in €")]:
        with open(tmp_path / "out" / name, encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        rows[-1]["description"] = text
        with open(tmp_path / "out" / name, "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[-1], delimiter=";")
            writer.writeheader()
            writer.writerows(rows)
    report = local_hub.ingest(tmp_path / "out/assets.csv", tmp_path / "out/columns.csv")
    assert (report.accepted, report.problems) == (2, [])
    shown = local_hub.show("orders.csv")
    assert shown.business.description == "=every order"
    assert [(column.name, column.description) for column in shown.business.columns] == [("total", "-net; in €")]


def test_an_export_that_is_read_back_does_not_freeze_what_producers_said(local_hub, tmp_path):
    def report(day, word):
        said = {"documentation": {"description": word}, "ownership": {"owners": [{"name": word}]}}
        send(local_hub, run("load", day, "raw", [dataset("orders", tags={"tags": [{"key": word}]}, **said)]))

    report(1, "old")
    local_hub.export(tmp_path / "out")
    assert local_hub.ingest(tmp_path / "out/assets.csv").changes == []
    report(2, "new")
    shown = local_hub.show("orders").business
    assert (shown.description, shown.owners, shown.tags) == ("new", ["new"], ["new"])


def test_files_of_one_name_in_two_repositories_keep_each_others_tags_and_owners(local_hub, tmp_path):
    def ingest(folder, team, word):
        if team:
            subprocess.run(["git", "init", "-q", tmp_path / folder], check=True)
            subprocess.run(
                ["git", "-C", tmp_path / folder, "remote", "add", "origin", f"git@x.example:{team}"], check=True
            )
        (file := tmp_path / folder / "catalog.yml").write_text(
            f"assets: {{'custom:t': {{owner: {word}, tag: {word}}}}}"
        )
        local_hub.ingest(file)
        return local_hub.show("t").business.tags, sorted(local_hub.show("t").business.owners)

    ingest(".", None, "before")
    assert ingest("a", "a", "one") == (["one"], ["one"])
    assert ingest("b", "b", "two") == (["one", "two"], ["one", "two"])
    assert ingest("clone", "a", "three") == (["three", "two"], ["three", "two"])
