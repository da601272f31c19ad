"""Compiles a Dataform project's files. Its JavaScript runs in QuickJS, which has no files and no network."""

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import Any

import quickjs

from headwater.sources import SourceFile, limits
from headwater.sources.projects.dataform.graph import add_graph
from headwater.sources.projects.dataform.sqlx import to_script
from headwater.sources.projects.layouts import DATAFORM, files_in
from headwater.sources.projects.models import ModelProject
from headwater.sources.projects.reading import ProjectFiles

_OLDER_NAMES = {
    "defaultProject": "defaultDatabase",
    "defaultDataset": "defaultSchema",
    "defaultAssertionDataset": "assertionSchema",
    "projectSuffix": "databaseSuffix",
    "datasetSuffix": "schemaSuffix",
    "namePrefix": "tablePrefix",
}
_FLAGS = {"default_database": "defaultDatabase", "default_schema": "defaultSchema", "schema_suffix": "schemaSuffix"}
_LISTED_TYPES = {"incrementalTable": "incremental", "operation": "operations", "dataPreparation": "notebook"}


def compile_project(
    root: Path, paths: Sequence[str] | None, given: Mapping[Path, SourceFile], settings: Mapping[str, str]
) -> ModelProject:
    project = ModelProject(root, "bigquery", is_whole=paths is None)
    files = ProjectFiles(project, given)
    marker = DATAFORM.settings_in(root) if paths is None else None
    config = _config(files.yaml(marker.name) if marker else None, settings)
    if project.unread:  # without its settings, every table would get a wrong name
        return project
    if paths is None:
        definitions = list(files_in(root, "definitions", ".sqlx", ".js"))
        others = [*files_in(root, "", ".js"), *files_in(root, "includes", ".json"), *_package_files(files)]
        others += files_in(root, "definitions", ".json")
    else:  # a loose file's refs may be to its neighbours
        beside = (each for folder in {(root / path).parent for path in paths} for each in sorted(folder.glob("*.sqlx")))
        definitions, others = list(dict.fromkeys([*paths, *(each.relative_to(root).as_posix() for each in beside)])), []
    texts = {path: _script(files, path) for path in dict.fromkeys([*definitions, *others])}
    request = {
        "files": {path: text for path, text in texts.items() if text is not None},
        "config": config,
        "includes": [path for path in texts if posixpath.dirname(path) == "includes" and path.endswith(".js")],
        "definitions": [path for path in definitions if texts[path] is not None],
        "listed": list(_listed_actions(files)) if paths is None else [],
    }
    try:
        graph = _run(json.dumps(request, default=str))
    except quickjs.JSException as error:
        most = f"{limits.DATAFORM_SECONDS} seconds and {limits.DATAFORM_BYTES // limits.MIB} MiB"
        cause = f"The project's JavaScript stopped ({str(error).splitlines()[0]}). It may use {most}."
        files.reject(marker.name if marker else definitions[0], f"{cause} Ingest `dataform compile --json` instead.")
    else:
        add_graph(files, graph, marker.name if marker else definitions[0], only=paths)
    return project


def _run(request: str) -> bytes:
    sandbox = quickjs.Context()
    sandbox.set_time_limit(limits.DATAFORM_SECONDS)
    sandbox.set_memory_limit(limits.DATAFORM_BYTES)
    sandbox.eval(resources.files(__package__).joinpath("runtime.js").read_text("utf-8"))
    return str(sandbox.get("compile")(request)).encode(errors="replace")


def _config(stated: object, settings: Mapping[str, str]) -> dict[str, Any]:
    config = {_OLDER_NAMES.get(key) or key: value for key, value in stated.items()} if isinstance(stated, dict) else {}
    config |= {name: settings[flag] for flag, name in _FLAGS.items() if flag in settings}
    variables = config["vars"] if isinstance(config.get("vars"), dict) else {}
    variables |= {key.removeprefix("var."): value for key, value in settings.items() if key.startswith("var.")}
    return config | {"vars": variables, "warehouse": config.get("warehouse") or settings.get("dialect", "bigquery")}


def _script(files: ProjectFiles, path: str) -> str | None:
    if (text := files.text(path)) is None or path.endswith((".js", ".json")):
        return text
    try:
        return to_script(text, PurePosixPath(path).stem)
    except ValueError as error:
        files.warn(path, f"{error} Correct it.")
        return None


def _package_files(files: ProjectFiles) -> Iterator[str]:
    root = files.project.root
    package = files.yaml("package.json") if (root / "package.json").is_file() else None
    for name in (package.get("dependencies") or ()) if isinstance(package, dict) else ():
        if name != "@dataform/core":
            yield from files_in(root, f"node_modules/{name}", ".js", "package.json")


def _listed_actions(files: ProjectFiles) -> Iterator[dict[str, Any]]:
    """Those of `actions.yaml`, each of which names its file of SQL."""
    own = set(files_in(files.project.root, "definitions", ".sql"))
    for path in files_in(files.project.root, "definitions", "actions.yaml"):
        document = files.yaml(path)
        try:
            actions = [
                (kind, {**config}) for each in (document or {}).get("actions", ()) for kind, config in each.items()
            ]
        except (AttributeError, TypeError):
            files.reject(path, "It should hold `actions`, a list of configs such as `- table: {filename: a.sql}`.")
            continue
        for kind, config in actions:
            file = posixpath.normpath(
                posixpath.join(posixpath.dirname(path), str(config.get("filename", "actions.yaml")))
            )
            query = files.text(file) if file in own else ""
            usual = {"name": PurePosixPath(file).stem, "fileName": file, "query": query}
            yield usual | config | {"type": _LISTED_TYPES.get(kind, kind)}
