"""Reads an export, zipped or not."""

from collections.abc import Iterable
from pathlib import Path

from headwater.sources import SourceFile
from headwater.sources.bi.core.files import BiDocument, below, by_path, document, members
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.superset.export import Export
from headwater.sources.io import absolute

YAML = (".yaml", ".yml")
_FOLDERS = ("charts", "dashboards", "datasets", "databases")


def read(snapshot: Snapshot, files: list[SourceFile]) -> None:
    """A file of an unzipped export stands for the whole export, without which it means little."""
    export, opened, paths = Export(snapshot), by_path(files), dict[Path, None]()
    roots = set[Path]()
    for file in files:
        if file.path is None:
            add(export, [document(file)])
        elif file.suffix == ".zip":
            with snapshot.reading(file.name):
                add(export, members(file.name, file.path, *YAML))
        else:
            paths[path := absolute(file.path)] = None
            roots.update([folder.parent for folder in path.parents[:2] if folder.name in _FOLDERS][:1])
    paths |= {path: None for root in sorted(roots) for name in _FOLDERS for path in below(root / name, *YAML)}
    add(export, map(opened, paths))
    export.add_nodes()


def add(export: Export, documents: Iterable[BiDocument], where: str | None = None) -> None:
    for each in documents:
        with export.snapshot.reading(each.where):
            export.add(where or each.where, each.yaml())
