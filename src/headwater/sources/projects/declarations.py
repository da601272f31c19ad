"""Each model is a job, and its compiled SQL is that job's declaration."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from headwater.sources import Context, Event, Gap, Item
from headwater.sources.analysis import (
    BARE_NAME,
    Analysis,
    ProblemKind,
    Statement,
    StatementKind,
    Table,
    Task,
    Unit,
    analyse_in_order,
    analysis_facet,
    declaration,
    dialect_for,
    joining_flags,
    targets_of,
    templates,
)
from headwater.sources.events import Json, envelope, facet, job_event, origin_facet
from headwater.sources.names import Dataset, Naming, file_dataset, fqn
from headwater.sources.names.deployments import PROPOSED
from headwater.sources.projects.jobs import ModelJobs
from headwater.sources.projects.models import Model, ModelProject
from headwater.sources.projects.reading import where_of


def project_items(tool: str, project: ModelProject, folders: Sequence[Path], context: Context) -> Iterator[Item]:
    yield from project.items
    settings = context.settings
    dialect = dialect_for({"dialect": project.dialect})
    namespace = settings.get("namespace") or project.namespace or ("bigquery" if dialect == "bigquery" else fqn.CUSTOM)
    database = settings.get("default_database") or project.database
    naming = Naming(namespace, dialect, database, settings.get("default_schema"))

    @cache
    def dataset(table: Table) -> Dataset | None:
        if templates.is_unset(str(table)) or not all(table.parts):
            return None
        return file_dataset(str(table)) if table.is_file else naming.dataset(table)

    jobs = ModelJobs(settings.get("job_namespace", tool), project, naming.dataset(BARE_NAME).fqn, context)
    units = [Unit(Task(model.sql, model.dialect or dialect, naming.defaults), dataset) for model in project.models]
    listed = {
        named.fqn: tuple(model.columns)
        for model in project.models
        if model.lists_every_column and model.table and (named := dataset(model.table))
    }
    tables: set[Table] = set()
    for model, unit, found in zip(project.models, units, analyse_in_order(units, context, listed), strict=True):
        analysis, where = _with_stated_facts(model, found), where_of(project.root, model.path)
        yield from (Gap(f"{where} ({model.name})", each.message) for each in model.problems)
        for each in analysis.problems[len(model.problems) :]:
            yield Gap(f"{where} ({model.name}, compiled line {each.line})", each.message)
        tables.update(table for each in analysis.statements for table in (each.target, *each.inputs) if table)
        if model.kind != "SOURCE":
            kind = facet(processingType="BATCH", integration=tool.upper(), jobType=_job_type(model))
            facets = origin_facet(jobs.origin_of(model)) | {"jobType": kind}
            job = {"namespace": jobs.namespace, "name": jobs.name_of(model), "facets": facets}
            if not (_is_unread(model, found) and jobs.is_stored(model)):
                yield Event(f"{where} ({model.name})", _declared(tool, model, job, unit, analysis))
            elif PROPOSED not in settings:  # its earlier lineage stays, so this only records the gap
                facets |= {"headwater": analysis_facet(dataset, analysis, is_partial=True)}
                yield Event(f"{where} ({model.name})", envelope("JobEvent", job=job))
        elif model.table and (named := dataset(model.table)):
            described = named.json | {"facets": _described(tool, model, {})}
            yield Event(f"{where} ({model.name})", envelope("DatasetEvent", dataset=described))
    for old, origin in jobs.ended(folders):
        job = {"namespace": jobs.namespace, "name": old.name, "facets": origin_facet(replace(origin, is_deleted=True))}
        yield Event(f"{where_of(project.root, origin.path)} (deleted)", job_event(job))
    if advice := joining_flags([each for each in tables if not each.is_file and dataset(each)], naming, context):
        yield Gap(where_of(project.root, project.models[0].path), advice)


def _is_unread(model: Model, analysis: Analysis) -> bool:
    is_parsed = all(each.kind != ProblemKind.PARSE for each in analysis.problems)
    lacks_query = bool(model.table) and not is_parsed and not any(each.schema for each in analysis.statements)
    return lacks_query or any(each.anywhere for each in model.problems)


def _job_type(model: Model) -> str:
    return model.kind if model.kind in ("TEST", "SEED", "OPERATION") else "MODEL"


def _with_stated_facts(model: Model, analysis: Analysis) -> Analysis:
    """Where the SQL is missing or falls short, the model still reads its refs and fills its table."""
    # A test's star is not used, so it needs no schema.
    problems = (*model.problems, *(each for each in analysis.problems if model.kind != "TEST" or not each.table))
    statements = analysis.statements
    if not model.sql or any(each.kind != ProblemKind.UNRESOLVED for each in problems):
        refs = tuple(each for each in model.refs if each != model.table)
        statements += (Statement(1, StatementKind.INSERT if model.table else StatementKind.SELECT, model.table, refs),)
    return replace(analysis, statements=statements, problems=problems)


def _declared(tool: str, model: Model, job: Json, unit: Unit, analysis: Analysis) -> Json:
    is_partial = any(each.kind != ProblemKind.UNRESOLVED for each in analysis.problems)
    event = declaration(job, *unit, analysis, targets_of(analysis.statements, unit.dataset), is_partial=is_partial)
    own = unit.dataset(model.table) if model.table else None
    for output in event["outputs"]:
        if not own or Dataset(output["namespace"], output["name"]).fqn != own.fqn:
            continue
        if is_partial or not model.sql:  # it must not pass for complete
            output["facets"].get("columnLineage", {})["complete"] = False
        kind = facet(datasetType="VIEW" if model.kind == "VIEW" else "TABLE", subType=model.kind)
        output["facets"] |= _described(tool, model, output["facets"].get("schema", {}))
        output["facets"] |= {} if model.kind == "OPERATION" else {"datasetType": kind}
    return event


def _described(tool: str, model: Model, selected: Json) -> Json:
    """`selected` is the schema facet that its SQL gives, if any."""
    facets: Json = {}
    stated = {name.lower(): column for name, column in model.columns.items()}
    fields = selected.get("fields") or [{"name": name} for name in model.columns if model.lists_every_column]
    for each in fields:
        if column := stated.get(each["name"].lower()):
            each |= {key: value for key, value in (("type", column.type), ("description", column.description)) if value}
    if fields:
        facets["schema"] = facet(fields=fields)
    elif described := {name: column.description for name, column in model.columns.items() if column.description}:
        facets["headwater_columnDocumentation"] = facet(fields=described)
    if model.description:
        facets["documentation"] = facet(description=model.description)
    if model.owner:
        facets["ownership"] = facet(owners=[{"name": model.owner}])
    tags = [{"key": tag} for tag in model.tags]
    tags += [{"key": tag, "field": name} for name, column in model.columns.items() for tag in column.tags]
    if tags:
        facets["tags"] = facet(tags=[tag | {"value": "true", "source": tool.upper()} for tag in tags])
    return facets
