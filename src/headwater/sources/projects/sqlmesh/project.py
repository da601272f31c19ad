"""Reads a SQLMesh project from its files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from headwater.sources import SourceFile
from headwater.sources.projects.layouts import SQLMESH, files_in
from headwater.sources.projects.models import Model, ModelColumn, ModelProject
from headwater.sources.projects.reading import ProjectFiles
from headwater.sources.projects.sqlmesh.config import configured
from headwater.sources.projects.sqlmesh.definitions import SqlMeshDefinition, python_definitions, sql_definitions
from headwater.sources.projects.sqlmesh.rendering import table_of


class _ExternalModel(msgspec.Struct):
    name: str
    description: str | None = None
    owner: str | None = None
    columns: dict[str, str] = {}


def read_project(
    root: Path, paths: Sequence[str] | None, given: Mapping[Path, SourceFile], settings: Mapping[str, str]
) -> ModelProject:
    project = ModelProject(root, "ansi", is_whole=paths is None)
    files = ProjectFiles(project, given)
    config = SQLMESH.settings_in(root) if paths is None else None
    renderer = configured(files, config.name if config else None, settings)
    if project.unread:  # without its settings, every table would get a wrong name
        return project
    if paths is None:
        paths = [*files_in(root, "models", ".sql", ".py"), *files_in(root, "audits", ".sql")]
        renderer.jinja_macros = "".join((files.text(path) or "").strip() for path in files_in(root, "macros", ".sql"))
        project.models += _external_models(files)
    renderer.add([definition for path in paths for definition in _definitions(files, path)])
    return project


def _definitions(files: ProjectFiles, path: str) -> list[SqlMeshDefinition]:
    text = files.text(path) or ""
    try:
        found = list(python_definitions(path, text) if path.endswith(".py") else sql_definitions(path, text))
    except (SyntaxError, ValueError, RecursionError) as error:
        files.warn(path, f"It can't be read ({getattr(error, 'msg', error)}). Correct it.")
        return []
    if not found and text.strip() and path.startswith("models/") and path.endswith(".sql"):
        files.warn(path, "It has no MODEL block. Add one, or move the file out of the models.")
    return found


def _external_models(files: ProjectFiles) -> Iterator[Model]:
    root = files.project.root
    lists = [name for name in ("schema.yaml", "external_models.yaml") if (root / name).is_file()]
    for path in (*lists, *files_in(root, "external_models", ".yaml", ".yml")):
        try:
            listed = msgspec.convert(files.yaml(path) or [], list[_ExternalModel])
        except msgspec.ValidationError as error:
            files.reject(path, f"It should list external models, each with its name and columns: {error}.")
            continue
        for each in listed:
            table = table_of(each.name)
            model = Model(str(table), path, "SOURCE", table, description=each.description, owner=each.owner)
            model.columns = {name: ModelColumn(its) for name, its in each.columns.items()}
            model.lists_every_column = bool(each.columns)
            yield model
