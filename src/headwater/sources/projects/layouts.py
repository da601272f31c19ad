"""Finds the project that a file belongs to, and a project's files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from headwater.sources import SourceFile
from headwater.sources.io import READ_ERRORS, absolute


class ProjectLayout(NamedTuple):
    settings: tuple[str, ...]
    """The names of the file that marks a project's root."""
    mark: re.Pattern[str]
    """What that file holds, since others have the same name."""
    own: tuple[str, ...]
    """The other files and folders in the root that are the tool's."""

    def root_of(self, path: Path) -> Path | None:
        parts = absolute(path).parts
        roots = (Path(*parts[:at]) for at in range(1, len(parts)) if parts[at] in (*self.own, *self.settings))
        return next((root for root in roots if self.settings_in(root)), None)

    def settings_in(self, root: Path) -> Path | None:
        for path in (root / name for name in self.settings):
            with suppress(*READ_ERRORS):
                if path.is_file() and self.mark.search(found_file(path).head):
                    return path
        return None


DATAFORM = ProjectLayout(
    ("workflow_settings.yaml", "dataform.json"),
    re.compile(""),
    ("definitions", "includes", "node_modules", "package.json", "package-lock.json"),
)
SQLMESH = ProjectLayout(
    ("config.yaml", "config.yml", "config.py"),
    re.compile(r"(?m)^(?:model_defaults|gateways)\s*:|^(?:from|import) sqlmesh\b"),
    (
        "models",
        "audits",
        "macros",
        "metrics",
        "seeds",
        "tests",
        "external_models",
        "external_models.yaml",
        "schema.yaml",
    ),
)


def found_file(path: Path) -> SourceFile:
    return SourceFile(path, is_named=False, on_read=lambda _: None)


def files_in(root: Path, folder: str, *suffixes: str) -> Iterator[str]:
    """Paths from the root. A link that leads out of it is left out, so that a project can't copy other files."""
    real = root.resolve()
    for top, folders, names in os.walk(root / folder):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        paths = (Path(top, name) for name in sorted(names) if name.endswith(suffixes) and not name.startswith("."))
        yield from (path.relative_to(root).as_posix() for path in paths if path.resolve().is_relative_to(real))
