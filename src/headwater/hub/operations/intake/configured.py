"""A command on the paths of a configured source takes that source's flags, unless it is given its own."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from headwater.hub.operations.arguments import StrPath
from headwater.model.errors import UsageError
from headwater.model.results.sync import SourceCommand
from headwater.settings.sources import ConfiguredSource, configured_sources


class PathGroup(NamedTuple):
    paths: list[StrPath]
    flags: dict[str, str]
    apart: list[Path]
    """What lies under these paths, and is another group's."""


def path_groups(paths: Iterable[StrPath], given: Mapping[str, str], **more: str | None) -> list[PathGroup]:
    """Each path goes with the nearest source that holds it. A folder that holds sources stands for them too."""
    owners: dict[Path, ConfiguredSource] = {}
    for source in configured_sources("ingest"):
        owners = dict.fromkeys(map(Path, _targets(source)), source) | owners
    flags = {**given, **{name: value for name, value in more.items() if value is not None}}
    groups: dict[str | None, PathGroup] = {}
    for named in paths:
        whole = Path(os.path.abspath(os.path.expanduser(named))) if named not in ("", "-") else Path("-")
        inner = [each for each in owners if whole in each.parents and each.exists()]
        for path, place in [(named, whole), *((Path(named, each.relative_to(whole)), each) for each in inner)]:
            owner = next((owners[each] for each in (place, *place.parents) if each in owners), None)
            own = PathGroup([], (owner.flags if owner else {}) | flags, [])
            group = groups.setdefault(owner.name if owner else None, own)
            group.paths.append(path)
            group.apart.extend(each for each in inner if place in each.parents and owners[each] is not owner)
    return list(groups.values()) or [PathGroup([], flags, [])]


def configured_flags(command: SourceCommand, targets: Iterable[StrPath], url: str | None = None) -> dict[str, Any]:
    """Of the first source of this command that has all of the targets, and for `pull` the URL, if that is given."""
    texts = [os.fspath(each) for each in targets]
    wanted = {each if "://" in each or command == "pull" else os.path.abspath(each) for each in texts}
    for source in configured_sources(command):
        if wanted and wanted <= set(_targets(source)) and url in (None, source.flags.get("url")):
            return source.flags
    return {}


def _targets(source: ConfiguredSource) -> list[str]:
    try:
        return source.targets
    except UsageError:  # another source's variable that is not set must not stop this command
        return []
