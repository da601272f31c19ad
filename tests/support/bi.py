"""Writes BI tools' files, and asks a hub what a chart depends on."""

import json

import pytest

from headwater import NotFoundError
from headwater.sources.io import http
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

SHOP = "postgres://db:5432/shop"


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0.001)


def write(folder, files):
    for name, body in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(body if isinstance(body, str) else json.dumps(body))
    return folder


def warnings(report):
    return [problem.cause for problem in report.problems]


def column_edges(hub):
    """Each is a source and a target, with their columns."""
    with hub.backend.store.read() as session:
        assets = [each for chunk in names.every_asset(session) for each in chunk]
        edges = Graph(session, columns=True).edges_into(assets)
    return {(each.source, each.source_column, each.target, each.target_column) for each in edges}


def columns(hub, title):
    """The warehouse's columns that surely affect it, each as `table.column`, with spaces between."""
    root = hub.show(title).fqn
    named = {
        (table, name) for table, name, *_ in column_edges(hub) if table[:5] != root[:5] and name not in (None, "*")
    }
    hit = (f"{table.rpartition('.')[2]}.{name}" for table, name in named if effect(hub, root, table, name) == "surely")
    return " ".join(sorted(hit))


def effect(hub, title, table, column):
    root = hub.show(title).fqn
    try:
        found = [each for each in hub.impact(table, column=column).assets if each.fqn == root]
    except NotFoundError:
        return None
    return ("possibly" if found[0].possibly else "surely") if found else None
