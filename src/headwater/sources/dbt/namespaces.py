"""The namespace that dbt-ol gives a project's tables. The manifest lacks it, so it comes from the profile."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from headwater.sources.sql import templates

_NAMESPACES = {
    "postgres": "postgres://{host}:{port}",
    "redshift": "redshift://{host}:{port}",
    "trino": "trino://{host}:{port}",
    "presto": "presto://{host}:{port}",
    "clickhouse": "clickhouse://{host}:{port}",
    "spark": "spark://{host}:{port}",
    "databricks": "databricks://{host}",
    "sqlserver": "mssql://{server}:{port}",
    "fabric": "fabric-warehouse://{server}",
    "athena": "awsathena://athena.{region_name}.amazonaws.com",
    "duckdb": "duckdb://{path}",
    "snowflake": "snowflake://{account}",
}


class _Output(dict[str, str]):
    """A profile's settings, filled in only as they are asked for, so that its password is never touched."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings

    def __missing__(self, key: str) -> str:
        if key == "port" and key not in self._settings and self._settings.get("type") == "spark":
            return "10001" if self._settings.get("method") == "thrift" else "443"
        value = _filled(self._settings[key])
        return _snowflake_account(value) if key == "account" else value


def _filled(value: object) -> str:
    text = str(value)
    for dbt_filter in ("as_number", "as_text", "as_native"):
        text = text.replace(dbt_filter, "string")
    filled, problems = templates.render(text, os.environ)
    if filled is None or problems:
        raise KeyError(text)
    return filled


def _snowflake_account(account: str) -> str:
    """A locator is given its region and cloud in full. `organisation-account` stands alone."""
    first, *rest = account.split(".")
    return first if "-" in first else ".".join([first, *rest, *["us-west-1", "aws"][len(rest) :]])


def from_profile(target_folder: Path, adapter: str, target: str | None) -> str | None:
    """None unless the project and its profile are at hand, and say all that is needed."""
    project = target_folder.absolute().parent
    folders = [os.environ.get("DBT_PROFILES_DIR"), project, Path.home() / ".dbt"]
    try:
        name = _filled(yaml.safe_load((project / "dbt_project.yml").read_bytes())["profile"])
        path = next(path for folder in folders if folder and (path := Path(folder, "profiles.yml")).exists())
        profile = yaml.safe_load(path.read_bytes())[name]
        output = profile["outputs"][target or _filled(profile.get("target", "default"))]
        return _NAMESPACES[adapter].format_map(_Output(output)) if output["type"] == adapter else None
    except (OSError, StopIteration, LookupError, TypeError, AttributeError, yaml.YAMLError):
        return None
