"""A SQLMesh project's dialect, database and variables, from its config.yaml or config.py."""

import ast
import os
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from headwater.sources.analysis import templates
from headwater.sources.names import namespace_of
from headwater.sources.projects.reading import ProjectFiles
from headwater.sources.projects.sqlmesh.rendering import Renderer
from headwater.sources.projects.sqlmesh.text import literal

_UNKNOWN = "${unknown}"
_AS_IN_DBT = {"path": "database", "server": "host", "host": "server_hostname"}
_ADAPTERS = {"mssql": "sqlserver", "azuresql": "sqlserver"}
_PORTS = {"postgres": 5432, "redshift": 5439, "sqlserver": 1433, "mysql": 3306, "clickhouse": 8123}


def configured(files: ProjectFiles, path: str | None, settings: Mapping[str, str]) -> Renderer:
    """Also tells the project its dialect and where its tables are."""
    config = {}
    if path and (text := files.text(path)):
        config = _mapping(_from_python(text) if path == "config.py" else files.yaml(path, _filled(text)))
    gateways = {str(name).lower(): each for name, each in _mapping(config.get("gateways")).items()}
    name = settings.get("gateway", str(config.get("default_gateway") or next(iter(gateways), ""))).lower()
    if path and "gateway" in settings and name not in gateways:
        files.reject(path, f"It has no gateway {name!r}. It has: {', '.join(gateways)}.")
    gateway = _mapping(gateways.get(name))
    connection = _mapping(gateway.get("connection") or config.get("default_connection"))
    defaults = _mapping(config.get("model_defaults")) | _mapping(gateway.get("model_defaults"))
    project = files.project
    project.dialect = settings.get("dialect") or str(defaults.pop("dialect", "") or project.dialect)
    project.namespace, project.database = _place(connection)
    variables = {"gateway": name} | _mapping(config.get("variables")) | _mapping(gateway.get("variables"))
    variables |= {key.removeprefix("var."): value for key, value in settings.items() if key.startswith("var.")}
    properties = {key: defaults[key] for key in ("owner", "kind", "enabled") if isinstance(defaults.get(key), str)}
    return Renderer(
        files,
        {str(key).lower(): literal(value) for key, value in variables.items() if not templates.is_unset(str(value))},
        {key: literal(value) for key, value in properties.items()} | {"audits": ", ".join(defaults.get("audits", ()))},
    )


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _filled(text: str) -> str:
    """What the environment lacks stays unknown, so that it never becomes part of a name."""
    return templates.render(text, os.environ).text or text


def _place(connection: dict[str, Any]) -> tuple[str | None, str | None]:
    """The namespace, and the database of names that lack one."""
    kind = _ADAPTERS.get(str(connection.get("type")), str(connection.get("type")))
    known = {key: str(value) for key, value in connection.items() if not templates.is_unset(str(value))}
    database = known.get("catalog") or known.get("database") or known.get("project")
    if kind == "duckdb":
        name, file = next(iter(_mapping(connection.get("catalogs")).items()), (None, database))
        known["database"], database = str(file), name or (database and PurePosixPath(database).stem)
        if not isinstance(file, str) or file == ":memory:":
            return None, None
    aliased = {name: known[other] for name, other in _AS_IN_DBT.items() if other in known}
    return namespace_of(kind, {"port": str(_PORTS.get(kind, 443))} | aliased | known), database


def _from_python(text: str) -> object:
    """The `config`, as far as it is written out in constants. Each call stands for its keyword arguments."""
    try:
        assignments = [each for each in ast.parse(text).body if isinstance(each, ast.Assign)]
    except (SyntaxError, ValueError, RecursionError):
        return None
    values: dict[str, object] = {}

    def value_of(node: ast.expr | None) -> object:
        if isinstance(node, ast.Call) and (called := ast.unparse(node.func)).endswith(("Config", "dict")):
            kind = {"type": called.removesuffix("ConnectionConfig").lower()} if "Connection" in called else {}
            given = [{each.arg: value_of(each.value)} if each.arg else value_of(each.value) for each in node.keywords]
            return kind | {key: value for each in given for key, value in _mapping(each).items()}
        if isinstance(node, ast.Dict):
            return {str(value_of(key)): value_of(value) for key, value in zip(node.keys, node.values, strict=True)}
        if isinstance(node, ast.Name):
            return values.get(node.id, _UNKNOWN)
        if isinstance(node, ast.List):
            return list(map(value_of, node.elts))
        return node.value if isinstance(node, ast.Constant) else _UNKNOWN

    for each in assignments:
        values[ast.unparse(each.targets[0])] = value_of(each.value)
    return values.get("config")
