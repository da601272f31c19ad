"""The namespace that dbt-ol gives a project's tables. The manifest lacks it, so it comes from the profile."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from headwater.sources.analysis import templates
from headwater.sources.names import namespace_of


class _Output(dict[str, str]):
    """A profile's settings, filled in only as they are asked for, so that its password is never touched."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings

    def __missing__(self, key: str) -> str:
        if key == "port" and key not in self._settings and self._settings.get("type") == "spark":
            return "10001" if self._settings.get("method") == "thrift" else "443"
        return _filled(self._settings[key])


def _filled(value: object) -> str:
    text = str(value)
    for dbt_filter in ("as_number", "as_text", "as_native"):
        text = text.replace(dbt_filter, "string")
    filled, problems = templates.render(text, os.environ)
    if filled is None or problems or (filled != text and (templates.is_unset(filled) or "\n" in filled)):
        raise KeyError(text)
    return filled


def _fit(output: Mapping[str, Any], places: Collection[tuple[str, str]]) -> tuple[bool, bool]:
    """Whether some model may be in its database, and in its schema. A setting that can't be read rules nothing out."""
    database, schema = _setting(output, "dbname", "database", "catalog", "path"), _setting(output, "schema")
    database = Path(database).stem if "path" in output else database
    schemas = [each.lower() for where, each in places if database in ("", where.lower())]
    return bool(schemas), any(not schema or each == schema or each.startswith(f"{schema}_") for each in schemas)


def _setting(output: Mapping[str, Any], *keys: str) -> str:
    try:
        return next((_filled(output[key]).lower() for key in keys if key in output), "")
    except KeyError:
        return ""


def from_profile(
    target_folder: Path, adapter: str, target: str | None, places: Collection[tuple[str, str]] = ()
) -> str | None:
    """None unless the project and its profile are at hand, and say all that is needed.

    A manifest names no target, so the databases and schemas of its models, the `places`, rule out those that don't fit.
    """
    project = target_folder.absolute().parent
    folders = [os.environ.get("DBT_PROFILES_DIR"), project, Path.home() / ".dbt"]
    try:
        name = _filled(yaml.safe_load((project / "dbt_project.yml").read_bytes())["profile"])
        path = next(path for folder in folders if folder and (path := Path(folder, "profiles.yml")).exists())
        profile = yaml.safe_load(path.read_bytes())[name]
        outputs = {name: output for name, output in profile["outputs"].items() if output.get("type") == adapter}
        fits = {name: _fit(output, places) for name, output in outputs.items()}
        fitting = [name for name in outputs if fits[name] == max(fits.values())]
        usual = target or os.environ.get("DBT_TARGET") or _filled(profile.get("target", "default"))
        found = {namespace_of(adapter, _Output(outputs[each])) for each in ([usual] if usual in fitting else fitting)}
        return found.pop() if len(found) == 1 else None
    except (OSError, StopIteration, LookupError, TypeError, AttributeError, yaml.YAMLError):
        return None
