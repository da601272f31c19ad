"""A command on the paths of a configured source takes that source's flags, unless it is given its own."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from headwater.hub.operations.arguments import StrPath
from headwater.model.errors import UsageError
from headwater.model.results.sync import SourceCommand
from headwater.settings.sources import DBT_DATABASE, ConfiguredSource, absolute_target, configured_sources

_READ_WITH_MANIFEST = ("catalog.json", "run_results.json")


class PathGroup(NamedTuple):
    paths: list[StrPath]
    flags: dict[str, str]
    apart: list[Path]
    """What lies under these paths, and is another group's."""


class _Place(NamedTuple):
    path: Path
    source: ConfiguredSource | None

    @property
    def format(self) -> str | None:
        return self.source.written_flags.get("format") if self.source else None

    def hides(self, outer: "_Place") -> bool:
        """Whether both would read the same files. Sources of different formats can share a folder."""
        return self.source != outer.source and (None in (self.format, outer.format) or self.format == outer.format)


def path_groups(paths: Iterable[StrPath], given: Mapping[str, str], **more: str | None) -> list[PathGroup]:
    """Each path goes with the nearest sources that hold it. A folder that holds sources stands for them too."""
    flags = {**given, **{name: value for name, value in more.items() if value is not None}}
    places = _places()
    groups: dict[tuple[str | None, bool], PathGroup] = {}
    for named in paths:
        whole = Path(os.path.abspath(os.path.expanduser(named))) if named not in ("", "-") else Path("-")
        inner = [each for each in places if whole in each.path.parents and each.path.exists()]
        holders, is_foreign = _holders(whole, places), False
        if holders[0].source and os.path.isfile(whole):
            readers = [each for each in holders if each.path == whole or _reads(each.format, whole)]
            holders, is_foreign = (readers or holders)[:1], not readers
        for place in [*(each._replace(path=whole) for each in holders[: 1 if "format" in flags else None]), *inner]:
            own = place.source.flags if place.source else {}
            own = {key: value for key, value in own.items() if not (is_foreign and key == "format")}
            key = (place.source.name if place.source else None, is_foreign)
            group = groups.setdefault(key, PathGroup([], own | flags, []))
            group.paths.append(named if place.path == whole else Path(named, place.path.relative_to(whole)))
            group.apart.extend(_apart(place, inner))
    return list(groups.values()) or [PathGroup([], flags, [])]


def group_of(source: ConfiguredSource) -> PathGroup:
    targets, places = source.targets, _places()
    apart = [path for target in targets for path in _apart(_Place(Path(target), source), places)]
    return PathGroup([*targets], source.flags, apart)


def _places() -> list[_Place]:
    named = [_Place(Path(target), source) for source in configured_sources("ingest") for target in _targets(source)]
    manifests = [each for each in named if each.path.name == "manifest.json"]
    return named + [each._replace(path=each.path.with_name(name)) for each in manifests for name in _READ_WITH_MANIFEST]


def _apart(outer: _Place, places: list[_Place]) -> list[Path]:
    return [each.path for each in places if outer.path in each.path.parents and each.hides(outer)]


def _holders(path: Path, places: list[_Place]) -> list[_Place]:
    """The nearest first. If no source holds it, one place that has none."""
    found: list[_Place] = []
    for place in (each for folder in (path, *path.parents) for each in places if each.path == folder):
        if not any(nearer.source == place.source or nearer.hides(place) for nearer in found):
            found.append(place)
    return found or [_Place(path, None)]


def _reads(format: str | None, path: Path) -> bool:
    from headwater.sources.io.files import READ_ERRORS, SourceFile
    from headwater.sources.registry import load_sources

    file = SourceFile(path, is_named=True, on_read=lambda _: None)
    with suppress(*READ_ERRORS):
        return format is None or any(each.claims_file(file) for each in load_sources(format).values())
    return True


def configured_flags(command: SourceCommand, targets: Iterable[StrPath], url: str | None = None) -> dict[str, Any]:
    """Of the first source of this command that has all of the targets, and for `pull` the URL, if that is given."""
    texts = [os.fspath(each) for each in targets]
    wanted = {each if command == "pull" else absolute_target(each, Path()) for each in texts}
    for source in configured_sources(command):
        if wanted and wanted <= set(_targets(source)) and url in (None, source.flags.get("url")):
            return source.flags
    return {}


def scan_target(target: StrPath) -> str:
    """`dbt:FOLDER` becomes the URL of that project's database."""
    if not (text := os.fspath(target)).startswith(DBT_DATABASE) or os.path.lexists(text):
        return text
    from headwater.sources.dbt.profiles import database_url

    return database_url(text.removeprefix(DBT_DATABASE))


def _targets(source: ConfiguredSource) -> list[str]:
    try:
        return source.targets
    except UsageError:  # another source's variable that is not set must not stop this command
        return []
