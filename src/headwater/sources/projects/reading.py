"""Reads a project's files, and notes those that can't be read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from headwater.sources import Gap, Rejected, SourceFile
from headwater.sources.analysis import SCRIPT_CHARACTERS
from headwater.sources.io import READ_ERRORS, read_failure
from headwater.sources.names import as_text
from headwater.sources.projects.layouts import found_file
from headwater.sources.projects.models import ModelProject


def where_of(root: Path, path: str) -> str:
    return as_text(os.path.relpath(root / path))


class ProjectFiles:
    def __init__(self, project: ModelProject, given: Mapping[Path, SourceFile]) -> None:
        """`given` has the files that the user's paths led to, by absolute path. They know their `--encoding`."""
        self.project, self._given = project, given

    def text(self, path: str) -> str | None:
        whole = self.project.root / path
        try:
            text = (self._given.get(whole) or found_file(whole)).text(SCRIPT_CHARACTERS)
        except READ_ERRORS as error:
            self.reject(path, read_failure(error))
            return None
        if len(text) > SCRIPT_CHARACTERS:
            self.reject(path, f"It has over {SCRIPT_CHARACTERS:,} characters. Split it into smaller files.")
            return None
        return text

    def head(self, path: str) -> str:
        """The start of a file of data. Empty if it can't be read, or lies outside the project."""
        whole = self.project.root / path
        try:
            is_inside = whole.resolve().is_relative_to(self.project.root.resolve())
            return (self._given.get(whole) or found_file(whole)).head if is_inside and whole.is_file() else ""
        except READ_ERRORS:
            return ""

    def yaml(self, path: str, text: str | None = None) -> Any:
        """Also reads JSON. Gives None if it can't."""
        try:
            return yaml.safe_load((text or self.text(path) or "").expandtabs())
        except (yaml.YAMLError, RecursionError, ValueError) as error:
            mark = getattr(error, "problem_mark", None)  # the error's own text quotes the line, which may hold a secret
            self.reject(path, f"It is not valid YAML{f' at line {mark.line + 1}' if mark else ''}. Correct it.")
            return None

    def reject(self, path: str, cause: str) -> None:
        self.project.unread.add(path)
        self.project.items.append(Rejected(where_of(self.project.root, path), cause))

    def warn(self, path: str, cause: str) -> None:
        self.project.unread.add(path)
        self.project.items.append(Gap(where_of(self.project.root, path), cause))
