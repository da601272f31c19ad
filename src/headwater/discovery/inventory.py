"""Sorts the files under a folder by the source that would read them."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from headwater.model import limits
from headwater.sources import SourceFile
from headwater.sources.io.files import READ_ERRORS
from headwater.sources.projects.layouts import DATAFORM, SQLMESH, found_file
from headwater.sources.registry import load_sources
from headwater.sources.scan.targets import DATABASE_SUFFIXES

_NOT_THE_USERS = ("node_modules", "dbt_packages", "dbt_modules", "site-packages", "__pycache__", "target", "logs")
_EVENTS = re.compile(r'(?s)\s*[\[{].*?"eventTime"')


class FolderInventory:
    def __init__(self, top: Path) -> None:
        self.projects: dict[Path, str] = {}
        """The tool of each project's folder."""
        self.databases: list[Path] = []
        self.files: dict[str, list[Path]] = defaultdict(list)
        """By the name of their format."""
        self._mixed = {top, *top.parents}
        self._sources = load_sources(None)
        for path in islice(self._walk(top), limits.INIT_FILES):
            with suppress(*READ_ERRORS):
                self._add(path, found_file(path))

    def is_plain(self, path: Path) -> bool:
        """Whether it can be read whole. The top folder can't, nor one that holds a project or others' files."""
        return path not in self._mixed

    def _walk(self, top: Path) -> Iterator[Path]:
        for name, folders, files in os.walk(top):
            folder = Path(name)
            own = (each for each in sorted(folders) if not each.startswith(".") and each not in _NOT_THE_USERS)
            kept = [each for each in own if not (folder / each / "pyvenv.cfg").exists()]
            is_mixed = any(not each.startswith((".", "__")) for each in set(folders) - set(kept))
            folders[:] = kept
            tools = {
                "dbt": "dbt_project.yml" in files,
                "dataform": DATAFORM.settings_in(folder),
                "sqlmesh": SQLMESH.settings_in(folder),
            }
            if tool := next(filter(tools.get, tools), None):
                self.projects[folder] = tool
            if tool or is_mixed:
                self._mixed |= {folder, *folder.parents}
            yield from (
                folder / each for each in sorted(files) if not each.startswith(".") and (folder / each).is_file()
            )

    def _add(self, path: Path, file: SourceFile) -> None:
        if path.suffix.lower() in DATABASE_SUFFIXES:
            with path.open("rb") as opened:
                start = opened.read(limits.MIB)
            is_hub = b"hw_meta" in start or path.name == "headwater.db"  # a new hub's tables are still in its WAL
            if start[8:12] == b"DUCK" or (start.startswith(b"SQLite format 3") and not is_hub):
                self.databases.append(path)
            return
        name = next((name for name, source in self._sources.items() if source.claims_file(file)), None)
        if name is None and file.suffix in (".json", ".jsonl", ".ndjson") and _EVENTS.match(file.head):
            name = "openlineage"
        is_of_project = name == "dbt" or name in map(self.projects.get, path.parents)
        if name and not is_of_project:
            self.files[name].append(path)
