"""Reads dbt's profiles: the namespace that dbt-ol gives a project's tables, and how to connect to them."""

import os
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import yaml

from headwater.sources import UsageError
from headwater.sources.analysis import templates
from headwater.sources.names import namespace_of

_FAILURES = (OSError, StopIteration, LookupError, TypeError, AttributeError, yaml.YAMLError)
_SCHEMES = {"postgres": "postgresql", "redshift": "postgresql", "mysql": "mysql+pymysql"}
CONNECTABLE = ("duckdb", *_SCHEMES)
_USUAL_FOLDERS = {
    "model-paths": "models",
    "macro-paths": "macros",
    "test-paths": "tests",
    "analysis-paths": "analyses",
    "snapshot-paths": "snapshots",
    "function-paths": "functions",
    "packages-install-path": "dbt_packages",
    "target-path": "target",
}


class DbtTarget(dict[str, str]):
    """A profile's settings, filled in only as they are asked for, so that its password is touched only to connect."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings

    def __missing__(self, key: str) -> str:
        if key == "port" and key not in self._settings and self._settings.get("type") == "spark":
            return "10001" if self._settings.get("method") == "thrift" else "443"
        return _filled(self._settings[key])

    def first_of(self, *keys: str) -> str:
        """Empty if it has none of them, or if the environment lacks its value."""
        try:
            return next((self[key] for key in keys if key in self._settings), "")
        except KeyError:
            return ""

    @property
    def database(self) -> str:
        named = self.first_of("dbname", "database", "catalog", "project", "path")
        return Path(named).stem if "path" in self._settings else named

    def fits(self, places: Collection[tuple[str, str]]) -> tuple[bool, bool]:
        """Whether some model may be in its database, and in its schema. What can't be read rules nothing out."""
        database, schema = self.database.lower(), self.first_of("schema").lower()
        schemas = [each.lower() for where, each in places if database in ("", where.lower())]
        return bool(schemas), any(not schema or each == schema or each.startswith(f"{schema}_") for each in schemas)


def _filled(value: object) -> str:
    text = str(value)
    for dbt_filter in ("as_number", "as_text", "as_native"):
        text = text.replace(dbt_filter, "string")
    filled, problems = templates.render(text, os.environ)
    if filled is None or problems or (filled != text and (templates.is_unset(filled) or "\n" in filled)):
        raise KeyError(text)
    return filled


def _targets(project: Path) -> tuple[dict[str, DbtTarget], str]:
    """With the name of the usual one. Raises one of `_FAILURES`."""
    folders = [os.environ.get("DBT_PROFILES_DIR"), project, Path.home() / ".dbt"]
    name = _filled(yaml.safe_load((project / "dbt_project.yml").read_bytes())["profile"])
    path = next(path for folder in folders if folder and (path := Path(folder, "profiles.yml")).exists())
    profile = yaml.safe_load(path.read_bytes())[name]
    usual = os.environ.get("DBT_TARGET") or _filled(profile.get("target", "default"))
    return {name: DbtTarget(output) for name, output in profile["outputs"].items()}, usual


def own_folders(project: Path) -> list[Path]:
    """Where dbt keeps SQL. If its settings can't be read, that may be anywhere in the project."""
    try:
        return _own_folders(project, (project / "dbt_project.yml").read_bytes())
    except _FAILURES:
        return [project]


@lru_cache(maxsize=16)
def _own_folders(project: Path, text: bytes) -> list[Path]:
    given = _USUAL_FOLDERS | yaml.safe_load(text)
    named = [value for key, value in given.items() if key.endswith(("-path", "-paths"))]
    folders = (each for value in named for each in (value if isinstance(value, list) else [value]))
    return [Path(os.path.abspath(project / _filled(each))) for each in folders]


def usual_target(project: Path) -> DbtTarget | None:
    try:
        targets, usual = _targets(project)
        return targets[usual]
    except _FAILURES:
        return None


def from_profile(
    target_folder: Path, adapter: str, target: str | None, places: Collection[tuple[str, str]] = ()
) -> str | None:
    """The namespace. None unless the project and its profile are at hand, and say all that is needed.

    A manifest names no target, so the databases and schemas of its models, the `places`, rule out those that don't fit.
    """
    try:
        targets, usual = _targets(target_folder.absolute().parent)
        fits = {name: each.fits(places) for name, each in targets.items() if each.first_of("type") == adapter}
        fitting = [name for name in fits if fits[name] == max(fits.values())]
        chosen = [target or usual] if (target or usual) in fitting else fitting
        found = {namespace_of(adapter, targets[name]) for name in chosen}
        return found.pop() if len(found) == 1 else None
    except _FAILURES:
        return None


def database_url(project: str) -> str:
    """What `scan` takes for the database of the project's usual target."""
    target = usual_target(Path(project))
    if target is None or (adapter := target.first_of("type")) not in CONNECTABLE:
        hint = "Check its profiles.yml, or give the database's URL."
        raise UsageError(f"It has no dbt profile for {', '.join(CONNECTABLE)}.", where=project, hint=hint)
    try:
        if adapter == "duckdb":
            return os.path.join(project, target["path"])
        given = (target.first_of("user", "username"), target.first_of("password", "pass"))
        login = ":".join(quote(each, safe="") for each in given if each)
        options = urlencode({key: value for key in ("sslmode", "sslrootcert") if (value := target.first_of(key))})
        host, database = target.first_of("server") or target["host"], target.database or target["schema"]
        return f"{_SCHEMES[adapter]}://{login}@{host}:{target['port']}/{quote(database)}?{options}".rstrip("?")
    except KeyError:
        hint = "Set the variables that the profile uses, or give the database's URL."
        raise UsageError("Its dbt profile doesn't say where the database is.", where=project, hint=hint) from None
