"""Reads PBIP projects, models in TMDL or model.bim, and saved scans. A file stands for its whole report or model."""

import re
from collections.abc import Callable
from pathlib import Path

from headwater.sources import InvalidEventError, SourceFile
from headwater.sources.bi.core.files import BiDocument, below, by_path, document
from headwater.sources.bi.core.model import BiNode
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.powerbi import tmdl
from headwater.sources.bi.powerbi.models import ModelReader
from headwater.sources.bi.powerbi.reports import add_report, layout_of
from headwater.sources.bi.powerbi.scans import add_scans
from headwater.sources.events import Json
from headwater.sources.io import absolute

_MODELS = (".SemanticModel", ".Dataset")
_NO_ID = "00000000-0000-0000-0000-000000000000"


def read(snapshot: Snapshot, files: list[SourceFile]) -> None:
    reader, scans = _Projects(snapshot, by_path(files)), []
    models, reports = dict[Path, None](), dict[Path, None]()
    for file in files:
        path = absolute(file.path or "")
        folder = next((each for each in path.parents if each.suffix in (*_MODELS, ".Report")), None)
        with snapshot.reading(file.name):
            if file.suffix == ".pbip":
                listed = (each["report"]["path"] for each in document(file).json()["artifacts"] if "report" in each)
                reports |= {absolute(path.parent / each): None for each in listed}
            elif file.suffix == ".pbir" or (folder and folder.suffix == ".Report"):
                reports[folder or path.parent] = None
            elif folder or file.suffix in (".tmdl", ".bim", ".pbism"):
                models[folder or _model_of(path)] = None
            else:
                scans.append((file.name, {"workspaces": list(document(file).json()["workspaces"])}))
    add_scans(snapshot, scans)
    for path in models:
        reader.model(path)
    for path in reports:
        reader.add_report(path)


def _model_of(path: Path) -> Path:
    """A model that is not in a project: a .bim file, or a folder of TMDL."""
    if path.suffix.lower() == ".bim":
        return path.parent if (path.parent / "definition.pbism").exists() else path
    folder = next((each for each in path.parents[:2] if (each / "model.tmdl").exists()), None)
    folder = folder or (path.parent.parent if path.parent.name == "tables" else path.parent)
    return folder.parent if folder.name == "definition" else folder


class _Projects:
    def __init__(self, snapshot: Snapshot, opened: Callable[[Path], BiDocument]) -> None:
        self._snapshot, self._opened = snapshot, opened
        self._models: dict[Path, str] = {}
        self._by_title: dict[str, str] = {}

    def _platform(self, folder: Path) -> tuple[str | None, list[str]]:
        """The title, and the id that stays the same in every copy."""
        given = self._opened(folder / ".platform").json() if (folder / ".platform").is_file() else {}
        id = given.get("config", {}).get("logicalId", _NO_ID)
        title = given.get("metadata", {}).get("displayName") or (
            folder.stem if folder.suffix in (*_MODELS, ".Report") else None
        )
        return title, [id] * (id != _NO_ID)

    def model(self, path: Path) -> str:
        """Adds it, and returns its FQN."""
        snapshot, where = self._snapshot, self._opened(path).where
        if path not in self._models:
            self._models[path] = snapshot.name("model", path.stem)
            with snapshot.reading(where, f"model {path.stem}"):
                (title, marks), (given, is_whole) = self._platform(path), self._definition(path)
                title = title or given.get("name") or path.stem
                id = snapshot.identity(
                    "model", title, str(path), marks or [each["name"] for each in given.get("tables", ())]
                )
                node = BiNode(snapshot.name("model", id), "dataset", title, f"model {id}", where)
                self._models[path] = self._by_title[title.lower()] = node.fqn
                self._by_title.setdefault(path.stem.lower(), node.fqn)
                (snapshot.whole if is_whole else snapshot.damaged).add(node.scope)
                ModelReader(snapshot, given, id, node).add()
        return self._models[path]

    def _definition(self, path: Path) -> tuple[Json, bool]:
        if path.is_file() or not (files := below(path, ".tmdl")):
            whole = self._opened(path if path.is_file() else path / "model.bim").json()
            return whole["model"] | {"name": whole.get("name")}, True
        given: Json = {}
        before = len(self._snapshot.items)
        for each in (self._opened(file) for file in files if file.parent.name not in ("cultures", "TMDLScripts")):
            with self._snapshot.reading(each.where):
                tmdl.add_to(given, each.read())
        listed = {
            each["name"][6:].strip("'").replace("''", "'")
            for each in given.get("refs", ())
            if each["name"].startswith("table ")
        }
        for name in sorted(listed - {each["name"] for each in given.get("tables", ())}):
            self._snapshot.incomplete(str(path), f"model.tmdl lists the table {name}, whose file has not been read.")
        return given, len(self._snapshot.items) == before

    def add_report(self, folder: Path) -> None:
        snapshot, where = self._snapshot, self._opened(folder).where
        with snapshot.reading(where):
            model = self._model_for(folder)
            title, marks = self._platform(folder)
            layout, id = (
                layout_of(folder, self._opened),
                snapshot.identity("report", title or folder.stem, str(folder), marks or [model]),
            )
            node = BiNode(snapshot.name("report", id), "dashboard", title or folder.stem, f"report {id}", where)
            add_report(snapshot, node, id, model, layout)
            snapshot.whole.add(node.scope)

    def _model_for(self, folder: Path) -> str:
        given = self._opened(folder / "definition.pbir").json()["datasetReference"]
        if relative := (given.get("byPath") or {}).get("path"):
            path = absolute(folder / relative)
            return self.model(path) if path.is_dir() else self._snapshot.name("model", path.stem)
        connection = given.get("byConnection") or {}
        said = {
            key.strip().lower(): value.strip('" ')
            for key, value in re.findall(r"([^=;]+)=([^;]*)", connection.get("connectionString") or "")
        }
        title, id = (
            said.get("initial catalog", ""),
            said.get("semanticmodelid") or connection.get("pbiModelDatabaseName"),
        )
        if not (title or id):
            raise InvalidEventError("Its definition.pbir names no model.", hint="Save the report again.")
        by_id, by_title = self._snapshot.name("model", (id or "").lower()), self._snapshot.name("model", title)
        if title.lower() in self._by_title:
            return self._by_title[title.lower()]
        return by_id if not title or self._snapshot.model(by_id) else by_title
