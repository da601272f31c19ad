"""Finds dbt's artifacts. Every `ingest` loads this module, so the work is in others."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from headwater.sources import JOB_NAMESPACE, NAMESPACE, Context, Ignored, Item, Source, SourceFile
from headwater.sources.io import absolute

_ARTIFACT = re.compile(r'"dbt_schema_version"\s*:\s*"[^"]*/dbt/([\w-]+)/v\d+\.json"')
_TEMPLATE = re.compile(r"\{\{-?\s*(?:(?:ref|source|config)\s*\(|this\b)|\{%-?\s*(?:macro|snapshot|test)\s")
_SCRATCH_SUFFIXES = (".sql", ".msgpack", ".gpickle")
_GENERATED = ("compiled", "run")
_SCRATCH_NAMES = ("semantic_manifest.json", "graph_summary.json", "perf_info.json", "index.html", "dbt.log")


def artifact_kind(file: SourceFile) -> str | None:
    """Such as `manifest`, `catalog` or `run-results`."""
    if not file.head.lstrip().startswith("{"):
        return None
    if found := _ARTIFACT.search(file.head):
        return found[1]
    # With sorted keys, the metadata comes too late to be seen.
    return "manifest" if re.match(r'\s*\{\s*"child_map"', file.head) else None


def _is_dbts_own(file: SourceFile) -> bool:
    """Read as plain SQL, a project's files would give templates and temporary names in place of its models."""
    if file.is_named or not file.path:
        return False
    path = absolute(file.path)  # without `..`, which would put a neighbouring folder inside the project
    is_scratch = file.suffix in _SCRATCH_SUFFIXES or path.name in _SCRATCH_NAMES
    for folder in path.parents:
        is_generated = path.parts[len(folder.parts)] in _GENERATED or (is_scratch and folder == path.parent)
        if is_generated and (folder / "manifest.json").exists() and (folder != path.parent or file.suffix != ".sql"):
            return True
        if is_scratch and (folder / "dbt_project.yml").exists() and not _is_loose_sql(file, path, folder):
            return True
    return False


def _is_loose_sql(file: SourceFile, path: Path, project: Path) -> bool:
    """A project at the top of a repository has scripts beside it, in folders that dbt never looks in."""
    from headwater.sources.dbt.profiles import own_folders

    if file.suffix != ".sql" or any(map(path.is_relative_to, own_folders(project))):
        return False
    return not _TEMPLATE.search(file.head)


class Dbt(Source):
    name = "dbt"
    known_settings = (NAMESPACE, JOB_NAMESPACE)

    def claims_file(self, file: SourceFile) -> bool:
        return artifact_kind(file) is not None or _is_dbts_own(file)

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        from headwater.sources.dbt.projects import read_projects

        artifacts, scratch = [], []
        for file in files:
            kind = artifact_kind(file) or ("manifest" if file.is_named else None)
            if kind in ("manifest", "catalog", "run-results"):
                artifacts.append((kind, file))
            else:
                scratch.append(file)
        # One word of it is enough, and none if the manifest is there.
        cause = None if artifacts else "dbt's SQL is read from target/manifest.json. Run `dbt compile` and ingest that."
        yield from (Ignored(file.name, None if number else cause) for number, file in enumerate(scratch))
        yield from read_projects(artifacts, context)
