"""Turns what is in a folder into sources, whose tables get the same names."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from headwater.discovery.dialects import likely_dialect, may_run_on
from headwater.discovery.inventory import FolderInventory
from headwater.discovery.writing import FoundSource
from headwater.model.errors import UsageError
from headwater.settings.file import FOLDER_REFERENCE
from headwater.settings.sources import DBT_DATABASE
from headwater.sources.dbt.profiles import CONNECTABLE, usual_target
from headwater.sources.io.files import READ_ERRORS
from headwater.sources.masking import without_credentials
from headwater.sources.names import dialect_of, namespace_of
from headwater.sources.names.locations import database
from headwater.sources.projects.layouts import found_file
from headwater.sources.projects.source import Dataform, SqlMesh
from headwater.sources.registry import load_sources, services, settings_of
from headwater.sources.scan.databases.assets import relative_namespace
from headwater.sources.scan.targets import DATABASE_SUFFIXES
from headwater.sql.dialects import dialect_named, dialect_or_generic

Ask = Callable[[str, str], str]
"""Takes a question, and the answer that seems best."""

_FILES_SAMPLED = 200
_URL_VARIABLE = "DATABASE_URL"
_DESCRIBING = ("catalog",)
"""Formats that describe assets, and so come after those that make them."""


class _Warehouse(NamedTuple):
    namespace: str
    database: str | None

    @property
    def dialect(self) -> str:
        return dialect_of(self.namespace)

    @property
    def keys(self) -> dict[str, str | list[str]]:
        named = (("namespace", self.namespace), ("default_database", self.database))
        return {key: value for key, value in named if value}


def find_sources(top: Path, ask: Ask) -> list[FoundSource]:
    found, uses = list(_Finder(top, ask).sources()), Counter[str]()
    for each in found:
        name = re.sub(r"[^a-z0-9]+", "_", each.name.lower()).strip("_")[:60]
        uses[name] += 1
        each.name = name + f"-{uses[name]}" * (uses[name] > 1)
    return found


class _Finder:
    def __init__(self, top: Path, ask: Ask) -> None:
        self._top, self._ask, self._inventory = top, ask, FolderInventory(top)
        self._warehouses: dict[_Warehouse, None] = {}
        self._database_files = dict.fromkeys(self._inventory.databases)

    def sources(self) -> Iterator[FoundSource]:
        """Projects come first, since they say where the other sources' tables are."""
        for folder, tool in self._inventory.projects.items():
            yield from self._dbt(folder) if tool == "dbt" else self._project(folder, tool)
        for path in self._database_files:
            yield from self._database(path.stem, self._relative(path), f"The database {self._relative(path)}.")
        if not self._warehouses and len(self._database_files) == 1:
            self._warehouses[self._in_file(*self._database_files)] = None
        if not self._warehouses and "://" in (url := os.environ.get(_URL_VARIABLE, "")):
            with suppress(UsageError):  # then the scan says what is wrong with it
                if server := database(url):
                    self._warehouses[_Warehouse(server.namespace, server.name)] = None
            yield from self._database("database", f"${{{_URL_VARIABLE}}}", f"The database in {_URL_VARIABLE}.")
        files = self._inventory.files
        for name in sorted(files, key=lambda name: (name in _DESCRIBING, name != "sql", name)):
            yield from self._sql(files[name]) if name == "sql" else [self._files(name, files[name])]

    def _dbt(self, folder: Path) -> Iterator[FoundSource]:
        target, place, where = usual_target(folder), self._relative(folder), self._in_words(folder)
        manifest = folder / _target_path(folder) / "manifest.json"
        source = FoundSource("dbt", f"The dbt project in {where}.", {"ingest": self._relative(manifest), "every": "1h"})
        adapter = target.first_of("type") if target is not None else ""
        if manifest.exists():
            source.notes.append(f'To compile it first, add before = ["dbt", "compile"] and before_in = "{place}".')
        else:
            source.keys |= {"before": ["dbt", "compile"], "before_in": place}
            source.notes.append("It has no manifest yet, so each sync compiles it first.")
        yield source
        if target is None:
            if namespace := self._ask_server(f"the dbt project in {where}"):
                source.keys["namespace"] = namespace
                self._warehouses[_Warehouse(namespace, None)] = None
            return
        if adapter == "duckdb":
            path = Path(os.path.abspath(folder / target.first_of("path")))
            namespace = namespace_of(adapter, target) or ""
            scanned = relative_namespace(path.resolve())  # the name that joins a scan, wherever the path leads
            if (path.is_file() or path.suffix in DATABASE_SUFFIXES) and scanned != namespace:
                source.keys["namespace"] = namespace = scanned
            if namespace:
                self._warehouses[_Warehouse(namespace, target.database)] = None
            self._database_files |= {path: None} if path.is_file() else {}
            return
        if namespace := namespace_of(adapter, target) or "":
            source.keys["namespace"] = namespace
            self._warehouses[_Warehouse(namespace, target.database or None)] = None
        if adapter in CONNECTABLE:
            yield from self._database(
                target.database, DBT_DATABASE + place, f"The database of dbt's profile, {namespace}."
            )
        if adapter in services():
            keys: dict[str, str | list[str]] = {"pull": adapter}
            keys |= {each.name: "" for each in settings_of(services()[adapter], pulling=True) if each.required}
            about = f"What really ran in {adapter}. `headwater pull {adapter} --help` says what it needs."
            yield FoundSource("history", about, keys | {"every": "1h"}, is_on=False)

    def _project(self, folder: Path, tool: str) -> Iterator[FoundSource]:
        what = f"{tool} project in {self._in_words(folder)}"
        source = FoundSource(tool, f"The {what}.", {"ingest": self._relative(folder), "format": tool, "every": "1h"})
        project = (Dataform() if tool == "dataform" else SqlMesh()).from_files(folder, None, {}, {})
        namespace = project.namespace or "bigquery" * (project.dialect == "bigquery")
        if not namespace and (namespace := self._ask_server(f"the {what}")):
            source.keys["namespace"] = namespace
        self._warehouses |= {_Warehouse(namespace, project.database): None} if namespace else {}
        yield source

    def _database(self, name: str, target: str, about: str) -> Iterator[FoundSource]:
        is_on = self._ask(f"{about} Read its tables' columns, and measure their values? (y/n)", "y").lower()[:1] == "y"
        yield FoundSource(f"{name}_tables", about, {"scan": target, "every": "1d"}, is_on)
        about = "Measures its values, so that `why` can find bad data. No cell is stored."
        yield FoundSource(f"{name}_values", about, {"profile": target, "every": "1d"}, is_on)

    def _in_file(self, path: Path) -> _Warehouse:
        if path.is_file() and found_file(path).head.startswith("SQLite"):
            return _Warehouse(f"sqlite://${{{FOLDER_REFERENCE}}}/{self._relative(path)}", None)
        return _Warehouse(relative_namespace(path.resolve()), path.name.split(".")[0])

    def _sql(self, files: list[Path]) -> Iterator[FoundSource]:
        """Each top folder is a source, since folders often differ in dialect."""
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for path in files:
            by_folder[
                self._top / path.relative_to(self._top).parts[0] if path.parent != self._top else self._top
            ].append(path)
        for folder, own in by_folder.items():
            place, guess = self._in_words(folder), likely_dialect(_heads(own[:_FILES_SAMPLED]))
            fitting = [each for each in self._warehouses if guess in (None, each.dialect)]
            fitting = fitting or [each for each in self._warehouses if may_run_on(guess, each.dialect)]
            usual = dialect_or_generic(fitting[0].dialect) if len(fitting) == 1 else guess or "ansi"
            question = f"Which dialect is the SQL in {place}?"
            dialect = usual if guess and fitting else dialect_named(self._ask(question, usual))
            source = FoundSource(
                f"sql_{folder.name * (folder != self._top and place != 'sql')}", f"The SQL files in {place}.", {}
            )
            source.keys = {"ingest": self._covering(own), "format": "sql", "dialect": dialect}
            self._place(source, [each for each in fitting if each.dialect == dialect], f"the SQL in {place}")
            yield source

    def _files(self, name: str, files: list[Path]) -> FoundSource:
        covering = self._covering(files)
        source = FoundSource(name, f"Files in the format {name}.", {"ingest": covering, "format": name})
        if any(each.name == "default_database" for each in settings_of(load_sources(name)[name])):
            self._place(source, list(self._warehouses), f"the {name} files")
        source.keys.setdefault("every", "1h")
        return source

    def _place(self, source: FoundSource, candidates: list[_Warehouse], what: str) -> None:
        """With one warehouse in the folder, that is where the tables are taken to be."""
        usual = candidates[0].namespace if len(candidates) == 1 else ""
        namespace = self._ask_server(what, usual)
        if namespace:
            source.keys |= candidates[0].keys if namespace == usual else {"namespace": namespace}
        else:
            source.notes.append(
                'To join its tables with other sources\', add namespace = "postgres://HOST:PORT/DATABASE".'
            )
        source.keys["every"] = "1h"

    def _ask_server(self, what: str, usual: str = "") -> str:
        answer = self._ask(f"Where are the tables of {what}? Such as postgres://db:5432/shop", usual)
        return answer if answer == usual else without_credentials(answer, is_namespace=True)

    def _covering(self, files: list[Path]) -> str | list[str]:
        """Folders, so that files which are added or deleted later count."""
        groups: dict[Path, list[Path]] = defaultdict(list)
        for path in files:
            widest = next(each for each in [*reversed(path.parents), path] if self._inventory.is_plain(each))
            groups[widest].append(path if widest == path else path.parent)
        places = [self._relative(Path(os.path.commonpath(groups[each]))) for each in sorted(groups)]
        return places[0] if len(places) == 1 else places

    def _in_words(self, folder: Path) -> str:
        return "this folder" if folder == self._top else self._relative(folder)

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._top)).as_posix()


def _target_path(project: Path) -> str:
    with suppress(OSError, yaml.YAMLError, AttributeError):
        return str(yaml.safe_load((project / "dbt_project.yml").read_bytes()).get("target-path", "target"))
    return "target"


def _heads(files: Iterable[Path]) -> Iterator[str]:
    for path in files:
        with suppress(*READ_ERRORS):
            yield found_file(path).head
