"""Finds Dataform's and SQLMesh's files. Every `ingest` loads this module, so the work is in others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headwater.sources import JOB_NAMESPACE, SQL_NAMING, Context, Item, Setting, Source, SourceFile
from headwater.sources.io import absolute
from headwater.sources.projects.layouts import DATAFORM, SQLMESH, ProjectLayout

if TYPE_CHECKING:
    from headwater.sources.projects.models import ModelProject

_COMMENTS = r"(?:\s++|--[^\n]*+|/\*.*?\*/)*+"
_VARIABLES = Setting("var.*", "Sets one of the project's variables.")


class _Projects(Source):
    """Any file of a project stands for all of it, since one model's refs and macros are in the others' files."""

    layout: ProjectLayout
    opens_as_model: re.Pattern[str]
    opens_as_compiled: re.Pattern[str]

    def from_files(
        self, root: Path, paths: Sequence[str] | None, given: Mapping[Path, SourceFile], settings: Mapping[str, str]
    ) -> "ModelProject":
        """With `paths`, only those files, which belong to no project."""
        raise NotImplementedError

    def from_compiled(self, file: SourceFile, settings: Mapping[str, str]) -> "ModelProject":
        raise NotImplementedError

    def is_model(self, file: SourceFile) -> bool:
        return (file.is_named or file.suffix == ".sql") and bool(self.opens_as_model.match(file.head))

    def claims_file(self, file: SourceFile) -> bool:
        is_own = file.path and self.layout.root_of(file.path)
        return bool(is_own or self.is_model(file) or self.opens_as_compiled.match(file.head))

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        return self.read_folders(files, (), context)

    def read_folders(self, files: Sequence[SourceFile], folders: Sequence[Path], context: Context) -> Iterator[Item]:
        deleted = [root for path in folders if not path.exists() and (root := self.layout.root_of(path))]
        for project in self.projects(files, deleted, context.settings):
            from headwater.sources.projects.declarations import project_items

            yield from project_items(self.name, project, folders, context)

    def projects(
        self, files: Sequence[SourceFile], roots: Sequence[Path], settings: Mapping[str, str]
    ) -> Iterator["ModelProject"]:
        given = {absolute(file.path or "stdin"): file for file in files}
        compiled = {path: file for path, file in given.items() if self.opens_as_compiled.match(file.head)}
        root_of = {path: self.layout.root_of(path) for path in given if path not in compiled}
        whole = dict.fromkeys([*roots, *filter(None, root_of.values())])
        for root in whole:
            yield self.from_files(root, None, given, settings)
        if loose := [path for path, root in root_of.items() if not root]:
            top = Path(loose[0].anchor)
            yield self.from_files(top, [path.relative_to(top).as_posix() for path in loose], given, settings)
        for path, file in compiled.items():
            if file.is_named or not any(map(path.is_relative_to, whole)):  # else it may be older than the files
                yield self.from_compiled(file, settings)

    def compiled_alone(self, file: SourceFile, settings: Mapping[str, str]) -> tuple[str, str, list[str]]:
        """The plain SQL of one file's models, its dialect, and what stood in the way of that."""
        [project] = self.projects([file], (), settings)
        path = absolute(file.path or "stdin")
        own = [each for each in project.models if project.root / each.path == path]
        causes = [each.cause for each in project.items if path == absolute(each.where)]
        own = [each for each in own if each.kind != "TEST"] or own
        causes += [gap.message for each in own for gap in each.problems]
        dialect = next((each.dialect for each in own if each.dialect), project.dialect)
        return "\n;\n".join(each.sql for each in own), dialect, causes


class Dataform(_Projects):
    name = "dataform"
    known_settings = (
        *SQL_NAMING,
        JOB_NAMESPACE,
        _VARIABLES,
        Setting("schema_suffix", "What Dataform appends to each dataset's name in this environment."),
    )
    layout = DATAFORM
    opens_as_model = re.compile(rf"(?s){_COMMENTS}(?:config|js) \{{")
    opens_as_compiled = re.compile(
        r'(?s)\s*\{\s*"(?:compilationResultActions"|(?:tables|operations|assertions|declarations|projectConfig)"'
        r'.*?"(?:canonicalTarget|dataformCoreVersion|dependencyTargets|assertionSchema)")'
    )

    def is_model(self, file: SourceFile) -> bool:
        return file.suffix == ".sqlx" or super().is_model(file)

    def from_files(
        self, root: Path, paths: Sequence[str] | None, given: Mapping[Path, SourceFile], settings: Mapping[str, str]
    ) -> "ModelProject":
        from headwater.sources.projects.dataform.compiler import compile_project

        return compile_project(root, paths, given, settings)

    def from_compiled(self, file: SourceFile, settings: Mapping[str, str]) -> "ModelProject":
        from headwater.sources.projects.dataform.graph import read_compiled

        return read_compiled(file)


class SqlMesh(_Projects):
    name = "sqlmesh"
    known_settings = (*SQL_NAMING, JOB_NAMESPACE, _VARIABLES, Setting("gateway", "The gateway, if not the default."))
    layout = SQLMESH
    opens_as_model = re.compile(rf"(?is){_COMMENTS}(?:model|audit){_COMMENTS}\(")
    opens_as_compiled = re.compile(r'(?s)\s*\{\s*"metadata".{0,1000}?"sqlmesh_version"')

    def from_files(
        self, root: Path, paths: Sequence[str] | None, given: Mapping[Path, SourceFile], settings: Mapping[str, str]
    ) -> "ModelProject":
        from headwater.sources.projects.sqlmesh.project import read_project

        return read_project(root, paths, given, settings)

    def from_compiled(self, file: SourceFile, settings: Mapping[str, str]) -> "ModelProject":
        from headwater.sources.projects.sqlmesh.state import read_state

        return read_state(file, settings)
