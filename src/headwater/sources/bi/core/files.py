"""Reads the files of BI tools, within limits: archives, XML, YAML and JSON."""

import json
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError

from headwater.sources import InvalidEventError, SourceFile, limits
from headwater.sources.io import absolute

_TOO_LARGE = f"It is larger than {limits.BI_FILE_BYTES // limits.MIB} MiB."
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError)


@dataclass(frozen=True)
class BiDocument:
    """A file, or a member of an archive."""

    where: str
    read: Callable[[], str]

    def json(self) -> Any:
        try:
            return json.loads(self.read(), strict=False)
        except json.JSONDecodeError as error:
            raise InvalidEventError(f"Line {error.lineno} is not JSON.", hint="Save the file again.") from None

    def yaml(self) -> Any:
        import yaml

        text, loader = self.read(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        try:
            _check_yaml(yaml.parse(text, loader))
            return yaml.load(text, _plain_loader(loader))
        except yaml.YAMLError as error:
            line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
            raise InvalidEventError(f"Line {line} is not YAML.", hint="Correct it, or export it again.") from None

    def xml(self) -> Element:
        from defusedxml import DefusedXmlException, ElementTree

        try:
            return ElementTree.fromstring(self.read().lstrip())
        except DefusedXmlException:
            raise InvalidEventError("It declares XML entities.", hint="Save it again from the tool.") from None
        except ParseError as error:
            raise InvalidEventError(f"Line {error.position[0]} is not XML.", hint="Save the file again.") from None


def _plain_loader(base: Any) -> Any:
    """YAML 1.1 takes a lone `=`, which is an operator in Metabase, for a tag that it then can't build."""
    if base not in _LOADERS:
        _LOADERS[base] = loader = type("PlainLoader", (base,), {})
        for tag in ("value", "timestamp"):
            loader.add_constructor(f"tag:yaml.org,2002:{tag}", base.construct_yaml_str)  # type: ignore[attr-defined]
    return _LOADERS[base]


_LOADERS: dict[Any, Any] = {}


def _check_yaml(events: Iterator[Any]) -> None:
    """Aliases of aliases grow without bound, and the parser in C crashes on deep nesting."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    total = 0
    for event in events:
        kind = type(event).__name__
        total += sizes.get(event.anchor, 1) if kind == "AliasEvent" else 1
        if kind in ("MappingStartEvent", "SequenceStartEvent"):
            opened.append((event.anchor, total))
        elif kind in ("MappingEndEvent", "SequenceEndEvent"):
            anchor, start = opened.pop()
            sizes |= {anchor: total - start} if anchor else {}
        if len(opened) > limits.NESTING or total > limits.BI_YAML_VALUES:
            raise InvalidEventError("Its YAML is nested too deeply, or has too many values.", hint="Export it again.")


def document(file: SourceFile | Path) -> BiDocument:
    source = file if isinstance(file, SourceFile) else SourceFile(file, is_named=False, on_read=lambda size: None)

    def read() -> str:
        if len(text := source.text(limits.BI_FILE_BYTES)) > limits.BI_FILE_BYTES:
            raise InvalidEventError(_TOO_LARGE, hint="Split it.")
        return text

    return BiDocument(source.name, read)


def by_path(files: "list[SourceFile]") -> Callable[[Path], BiDocument]:
    """Opens a project's files. Those that were given are read as --encoding says."""
    given = {absolute(file.path): file for file in files if file.path}
    return lambda path: document(given.get(path, path))


def below(folder: Path, *suffixes: str) -> list[Path]:
    """Leaves out what is hidden."""
    found = []
    for above, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(above, name) for name in names if name.lower().endswith(suffixes) and name[0] != "."]
    return sorted(found)


def members(where: str, archive: Path | IO[bytes], *suffixes: str) -> list[BiDocument]:
    """Of a zip or a tar file, with `where!member` for names. No other member is kept, and none is written to disk."""
    found, left = [], limits.BI_ARCHIVE_BYTES
    try:
        for number, (name, size, opener) in enumerate(_entries(archive)):
            if number >= limits.BI_ARCHIVE_FILES:
                raise InvalidEventError(f"It has over {limits.BI_ARCHIVE_FILES:,} files.", hint="Export less at once.")
            if not name.lower().endswith(suffixes) or Path(name).name.startswith("."):
                continue
            if size > limits.BI_FILE_BYTES or (left := left - size) < 0:
                raise InvalidEventError("It unpacks to more than the limit.", hint="Export less at once.")
            with opener() as stream:
                found.append(BiDocument(f"{where}!{name}", partial(_decoded, stream.read(size))))
    except _ARCHIVE_ERRORS:
        raise InvalidEventError("The archive is damaged or encrypted.", hint="Export it again.") from None
    return found


def _entries(archive: Path | IO[bytes]) -> Iterator[tuple[str, int, Callable[[], Any]]]:
    if not isinstance(archive, Path) or not archive.name.lower().endswith((".tar.gz", ".tgz")):
        with zipfile.ZipFile(archive) as zipped:
            yield from ((each.filename, each.file_size, partial(zipped.open, each)) for each in zipped.infolist())
        return
    with tarfile.open(archive, "r|gz") as packed:
        for each in packed:
            if each.offset_data + each.size > limits.BI_ARCHIVE_BYTES:  # to skip a member, it must be unpacked too
                raise InvalidEventError("It unpacks to more than the limit.", hint="Export less at once.")
            yield each.name if each.isfile() else "", each.size, partial(packed.extractfile, each)


def _decoded(data: bytes) -> str:
    import webencodings

    text: str = webencodings.decode(data, webencodings.UTF8, "strict")[0]
    return text
