"""Reads each folder of artifacts, and keeps a project's versions in order."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from headwater.sources import Checkpoint, Context, Event, Gap, Item, Rejected, SourceFile, times
from headwater.sources.analysis import joining_flags
from headwater.sources.dbt import profiles
from headwater.sources.dbt.artifacts import Catalog, Manifest, RunResults, decoded
from headwater.sources.dbt.declarations import Declared, declarations, moved_exposure
from headwater.sources.dbt.deployments import Deployment
from headwater.sources.dbt.project import BUILT, Project, table_of
from headwater.sources.dbt.results import runs
from headwater.sources.dbt.retargeting import retargeted
from headwater.sources.dbt.tests import declared_tests
from headwater.sources.dbt.versions import Seen, Version
from headwater.sources.events import job_event, key_of, origin_facet
from headwater.sources.names import fqn
from headwater.sources.names.deployments import PROPOSED, place_in_words

_FILE_NAMES = {"manifest": "manifest.json", "catalog": "catalog.json", "run-results": "run_results.json"}


def read_projects(artifacts: list[tuple[str, SourceFile]], context: Context) -> Iterator[Item]:
    folders: dict[Path | None, dict[str, list[SourceFile]]] = {}
    for kind, file in artifacts:
        folders.setdefault(file.path and file.path.parent, {}).setdefault(kind, []).append(file)
    seen = Seen(context)
    for folder, files in folders.items():
        for kind, name in _FILE_NAMES.items():
            if kind not in files and folder and (folder / name).is_file():
                files[kind] = [SourceFile(folder / name, is_named=False, on_read=lambda _: None)]
        if "manifest" not in files:
            cause = "It can't be read without dbt's manifest.json. Put that beside it."
            yield from (Rejected(file.name, cause) for group in files.values() for file in group)
        rejections: list[Rejected] = []
        catalogs = [read for file in files.get("catalog", ()) if (read := decoded(file, Catalog, rejections))]
        results = [(f, each) for f in files.get("run-results", ()) if (each := decoded(f, RunResults, rejections))]
        for file in files.get("manifest", ()):
            if manifest := decoded(file, Manifest, rejections):
                yield from _project_items(file, manifest, (catalogs or [Catalog()])[-1], results, context, seen)
        yield from rejections


def _project_items(
    file: SourceFile,
    manifest: Manifest,
    catalog: Catalog,
    results: list[tuple[SourceFile, RunResults]],
    context: Context,
    seen: Seen,
) -> Iterator[Item]:
    namespace = context.settings.get("namespace") or _namespace(file, manifest, [each for _, each in results])
    project = Project(manifest, catalog, namespace or fqn.CUSTOM)
    generated = times.parse(manifest.metadata.generated_at)
    if namespace is None:
        tables = [table_of(node) for node in project.nodes.values() if node.resource_type in (*BUILT, "source")]
        advice = joining_flags(tables, project.naming, context) or "Give --namespace, or they won't join other tools'."
        yield Gap(file.name, f"The manifest doesn't say where its tables are. {advice}")
    job_namespace = context.settings.get("job_namespace", "dbt")
    deployment = Deployment(project, seen.jobs(job_namespace, project.built.values()), job_namespace, generated)
    if PROPOSED in context.settings and not deployment.live and (others := _tables_of_others(project, deployment)):
        project = Project(retargeted(manifest, others[0]), catalog, namespace or fqn.CUSTOM)
        deployment = Deployment(project, seen.jobs(job_namespace, project.built.values()), job_namespace, generated)
        if others[1:] or not deployment.live:
            where = " and ".join(place_in_words(min(tables.values())) for tables in others[:3])
            hint = "Compile it for the target that is meant, and give that one's --namespace."
            yield Gap(file.name, f"The hub has this project in {where}, and the manifest is for another place. {hint}")
    key = f"dbt {job_namespace} {manifest.metadata.project_id or project.name} {deployment.name}".rstrip()
    history = seen.history(key)
    declared = list(declarations(project, deployment, context, history.unreferenced))
    yield from _gaps(file, declared)
    declared += declared_tests(project, deployment, context, declared)

    digest = key_of(msgspec.json.encode([each.event for each in declared]))
    jobs = [each.node.unique_id for each in declared if "job" in each.event]
    version = Version(generated, digest, jobs)
    # The history is its sender's own, so the hub's jobs count too.
    removed = history.add(version)
    lacking = deployment.live.keys() - {*jobs, *(job for job, _ in removed)}
    removed += [(job, version.time) for job in sorted(lacking) if deployment.live[job].time < version.time]
    if history.versions[-1] is version:
        history.unreferenced = {each.node.unique_id: each.unreferenced for each in declared if each.unreferenced}
    dated = [(each.node.unique_id, each.event, version.time) for each in declared]
    dated += [(job, job_event(deployment.job(job, **deployment.origin())), time) for job, time in removed]
    for job in deployment.corrected:
        ended = job_event({"namespace": job_namespace, "name": job.name, "facets": origin_facet(job.origin)})
        dated.append((job.name, ended, max(version.time, job.time + 1)))
    for job, report in deployment.outranked():
        dated.append((job.name, moved_exposure(job_namespace, job, report), job.time + 1))
    for name, event, time in dated:
        seen.note(event, time)
        yield Event(f"{file.name} ({name})", event | {"eventTime": times.to_text(time)})
    yield Checkpoint(key, msgspec.json.encode(history).decode())
    for results_file, each_results in results:
        yield from runs(results_file.name, project, deployment, each_results)


def _tables_of_others(project: Project, deployment: Deployment) -> list[dict[str, str]]:
    """For each other deployment that has some of the project's models, their FQNs."""
    found = (
        {key: job.outputs[0] for key, job in jobs.items() if key in project.built and job.outputs}
        for jobs in deployment.others.values()
    )
    return list(filter(None, found))


def _namespace(file: SourceFile, manifest: Manifest, results: list[RunResults]) -> str | None:
    adapter = manifest.metadata.adapter_type or ""
    if adapter == "bigquery":
        return adapter
    target = next((str(each.args["target"]) for each in results if each.args.get("target")), None)
    models = [node for node in manifest.nodes.values() if node.resource_type == "model" and node.is_own]
    places = {(node.database or "", node.schema or "") for node in models}
    if file.path and (namespace := profiles.from_profile(file.path.parent, adapter, target, places)):
        return namespace
    # DuckDB names a database after its file.
    database = next((node.database for node in manifest.nodes.values() if node.database), None)
    return f"duckdb://{database}.duckdb" if adapter == "duckdb" and database else None


def _gaps(file: SourceFile, declared: list[Declared]) -> Iterator[Gap]:
    for node, _, analysis, _ in declared:
        for problem in analysis.problems if analysis else ():
            yield Gap(f"{file.name} ({node.unique_id}, compiled line {problem.line})", problem.message)
    models = [each for each in declared if each.node.resource_type == "model" and each.node.language == "sql"]
    if uncompiled := [each for each in models if not each.analysis]:
        which = uncompiled[0].node.name + (f" and {len(uncompiled) - 1:,} more" if uncompiled[1:] else "")
        yield Gap(file.name, f"There is no compiled SQL for {which}, so no new column lineage. `dbt compile` adds it.")
