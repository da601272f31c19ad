"""Reads a compiled graph: what `dataform compile --json` prints, or the API's list of compiled actions."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from headwater.sources import SourceFile
from headwater.sources.analysis import Table
from headwater.sources.io import absolute
from headwater.sources.projects import models
from headwater.sources.projects.models import Model, ModelColumn, ModelKind, ModelProject
from headwater.sources.projects.reading import ProjectFiles

_DIALECTS = {"sqldatawarehouse": "tsql"}
_TABLE_KINDS: dict[str, ModelKind] = {
    "view": "VIEW",
    "materialized_view": "VIEW",
    "incremental": "INCREMENTAL",
    "incremental_table": "INCREMENTAL",
}
_API_LISTS = {
    "relation": "tables",
    "operations": "operations",
    "assertion": "assertions",
    "declaration": "declarations",
}
_API_NAMES = {
    "filePath": "fileName",
    "relationType": "type",
    "relationDescriptor": "actionDescriptor",
    "selectQuery": "query",
    "preOperations": "preOps",
    "postOperations": "postOps",
    "incrementalSelectQuery": "incrementalQuery",
    "incrementalPreOperations": "incrementalPreOps",
    "incrementalPostOperations": "incrementalPostOps",
}


class _Target(Struct, frozen=True):
    name: str
    schema: str | None = None
    database: str | None = None

    @property
    def table(self) -> Table:
        return Table(tuple(filter(None, (self.schema and self.database, self.schema, self.name))))


class _ColumnDescriptor(Struct):
    path: list[str]
    description: str | None = None
    tags: list[str] = []


class _Descriptor(Struct, rename="camel"):
    description: str | None = None
    columns: list[_ColumnDescriptor] = []
    bigquery_labels: dict[str, Any] = {}


class _Action(Struct, rename="camel"):
    target: _Target
    file_name: str = ""
    type: str = ""
    enum_type: str | int = ""
    disabled: bool = False
    has_output: bool = False
    tags: list[str] = []
    dependency_targets: list[_Target] = []
    action_descriptor: _Descriptor = field(default_factory=_Descriptor)
    query: str = ""
    queries: list[str] = []
    pre_ops: list[str] = []
    post_ops: list[str] = []
    incremental_query: str = ""
    incremental_pre_ops: list[str] = []
    incremental_post_ops: list[str] = []


class _CompilationError(Struct, rename="camel"):
    message: str = ""
    file_name: str = ""
    action_target: _Target | None = None


class _GraphErrors(Struct, rename="camel"):
    compilation_errors: list[_CompilationError] = []


class _CompiledGraph(Struct, rename="camel"):
    tables: list[_Action] = []
    operations: list[_Action] = []
    assertions: list[_Action] = []
    declarations: list[_Action] = []
    notebooks: list[_Action] = []
    data_preparations: list[_Action] = []
    project_config: dict[str, Any] = {}
    graph_errors: _GraphErrors = field(default_factory=_GraphErrors)


def read_compiled(file: SourceFile) -> ModelProject:
    path = absolute(file.path or Path("stdin"))
    files = ProjectFiles(ModelProject(path.parent, "bigquery"), {path: file})
    if (text := files.text(path.name)) is not None:
        add_graph(files, text.encode(), path.name)
    return files.project


def add_graph(files: ProjectFiles, text: bytes, path: str, only: Collection[str] | None = None) -> None:
    """`path` is the file to blame if it is no graph. With `only`, just the actions of those files."""
    project = files.project
    try:
        document = msgspec.json.decode(text, type=dict[str, Any])
        if "compilationResultActions" in document:
            project.is_whole = False  # the last page looks like the whole list
            document = _from_api(document["compilationResultActions"])
        graph = msgspec.convert(document, _CompiledGraph)
    except (msgspec.DecodeError, RecursionError, TypeError, AttributeError) as error:
        files.reject(path, f"It doesn't compile to a graph that Dataform would accept: {error}.")
        return
    warehouse = str(graph.project_config.get("warehouse", "bigquery"))
    project.dialect, project.database = _DIALECTS.get(warehouse, warehouse), graph.project_config.get("defaultDatabase")
    errors: dict[_Target, dict[str, None]] = defaultdict(dict)
    for each in graph.graph_errors.compilation_errors:
        message = f"It can't be compiled. {each.message.rstrip('.')}."
        if each.action_target:
            errors[each.action_target][message] = None
        elif only is None or each.file_name in only:
            files.warn(each.file_name or path, message)
    for action in (*graph.notebooks, *graph.data_preparations):
        files.warn(action.file_name, "Dataform's notebooks and data preparations are not read.")
    kinds: list[tuple[_Action, ModelKind]] = [
        *((each, _TABLE_KINDS.get((each.type or str(each.enum_type)).lower(), "TABLE")) for each in graph.tables),
        *((each, "OPERATION") for each in graph.operations),
        *((each, "TEST") for each in graph.assertions),
        *((each, "SOURCE") for each in graph.declarations),
    ]
    for action, kind in kinds:
        if not action.disabled and (only is None or action.file_name in only):
            model = _model(action, kind, project.dialect)
            model.problems = [models.not_compiled(message, anywhere=True) for message in errors[action.target]]
            project.models.append(model)


def _from_api(actions: list[dict[str, Any]]) -> dict[str, Any]:
    graph = defaultdict(list)
    for action in actions:
        for kind in action.keys() & _API_LISTS.keys():
            fields = action | action[kind] | action[kind].get("incrementalTableConfig", {})
            graph[_API_LISTS[kind]].append({_API_NAMES.get(key, key): value for key, value in fields.items()})
    return graph


def _model(action: _Action, kind: ModelKind, dialect: str) -> Model:
    table, described = action.target.table, action.action_descriptor
    return Model(
        str(table),
        action.file_name,
        kind,
        None if kind == "TEST" or (kind == "OPERATION" and not action.has_output) else table,
        _sql(action, kind, f"`{table}`" if dialect == "bigquery" else str(table)),
        refs=[each.table for each in action.dependency_targets],
        description=described.description,
        owner=str(described.bigquery_labels.get("owner", "")),
        tags=action.tags,
        columns={".".join(each.path): ModelColumn(None, each.description, each.tags) for each in described.columns},
    )


def _sql(action: _Action, kind: ModelKind, name: str) -> str:
    """An incremental table's first build and its later ones both count."""
    if kind in ("OPERATION", "SOURCE") or not action.query.strip():
        return models.script(*action.queries)
    if kind == "TEST":
        return models.failure_count(action.query)
    statements = [*action.pre_ops, models.creation(kind, name, action.query), *action.post_ops]
    if kind == "INCREMENTAL":
        later = models.insertion(name, action.incremental_query or action.query)
        statements += [*action.incremental_pre_ops, later, *action.incremental_post_ops]
    return models.script(*statements)
