"""Reads what `sqlmesh state export` writes. It has the models that Python generates, which the files don't show."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from headwater.sources import SourceFile
from headwater.sources.io import absolute
from headwater.sources.projects.models import ModelProject
from headwater.sources.projects.reading import ProjectFiles
from headwater.sources.projects.sqlmesh.config import configured
from headwater.sources.projects.sqlmesh.definitions import SqlMeshDefinition
from headwater.sources.projects.sqlmesh.text import literal

Json = dict[str, Any]


def read_state(file: SourceFile, settings: Mapping[str, str]) -> ModelProject:
    path = absolute(file.path or Path("stdin"))
    project = ModelProject(path.parent, "ansi")
    files = ProjectFiles(project, {path: file})
    renderer = configured(files, None, settings)
    try:
        snapshots = _in_production(msgspec.json.decode(files.text(path.name) or "{}"))
        definitions = [each for snapshot in snapshots for each in _definitions(path.name, snapshot)]
        nodes = [snapshot["node"] for snapshot in snapshots]
        macros = {each["definition"] for node in nodes for each in node["jinja_macros"]["root_macros"].values()}
    except (msgspec.DecodeError, LookupError, TypeError, AttributeError) as error:
        files.reject(path.name, f"It is not a state that SQLMesh exported ({error!r}). Export it again.")
        return project
    project.dialect = next((node["dialect"] for node in nodes if node.get("dialect")), project.dialect)
    project.database = next((node["default_catalog"] for node in nodes if node.get("default_catalog")), None)
    renderer.jinja_macros = "".join(sorted(macros))
    renderer.add(definitions)
    return project


def _in_production(state: Json) -> list[Json]:
    """Without a production environment, the newest version of each model."""
    snapshots = sorted(state.get("snapshots", ()), key=lambda each: each["updated_ts"])
    if production := state.get("environments", {}).get("prod"):
        promoted = {each["name"]: each["fingerprint"] for each in production["environment"]["snapshots"]}
        snapshots = [each for each in snapshots if promoted.get(each["name"]) == each["fingerprint"]]
    return list({each["name"]: each for each in snapshots}.values())


def _definitions(path: str, snapshot: Json) -> list[SqlMeshDefinition]:
    node = snapshot["node"]
    audits = (f"{name}({', '.join(map(' := '.join, given.items()))})" for name, given in node.get("audits", ()))
    properties = {key: literal(node[key]) for key in ("name", "description", "owner", "tags", "dialect") if key in node}
    properties |= {
        "kind": node.get("kind", {}).get("name", ""),
        "standalone": "true",
        "audits": ", ".join(audits),
        "depends_on": ", ".join(literal(parent["name"]) for parent in snapshot.get("parents", ())),
    }
    for key in ("columns", "column_descriptions"):
        properties[key] = ", ".join(f"{literal(name)} {literal(its)}" for name, its in node.get(key, {}).items())
    kind = node.get("source_type")
    own = SqlMeshDefinition(path, properties, _statements(node), kind == "audit", kind == "python", _variables(node))
    return [own] + [
        SqlMeshDefinition(path, {"name": name}, _statements(audit), is_audit=True)
        for name, audit in node.get("audit_definitions", {}).items()
    ]


def _statements(node: Json) -> list[str]:
    listed = [*node.get("pre_statements", ()), node.get("query"), *node.get("post_statements", ())]
    return [each["sql"] if isinstance(each, dict) else each for each in listed if each]


def _variables(node: Json) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, stored in node.get("python_env", {}).items():
        with suppress(ValueError, SyntaxError):
            if name.startswith("__sqlmesh__") and "vars" in name:
                mapping = ast.parse(stored["payload"], mode="eval").body
                pairs = zip(mapping.keys, mapping.values, strict=True) if isinstance(mapping, ast.Dict) else ()
                found |= {ast.literal_eval(key or ""): _as_sql(value) for key, value in pairs}
    return found


def _as_sql(value: ast.expr) -> str:
    """A blueprint's variable is stored as `SqlValue(sql='…')`."""
    if isinstance(value, ast.Call) and value.keywords:
        return str(ast.literal_eval(value.keywords[0].value))
    return literal(ast.literal_eval(value))
