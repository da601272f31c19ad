"""Reads catalog files, and puts their changes in an order in which each finds what it needs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from headwater.model.log.changes import Annotate, Link, PutEntry, PutEntryGroup, PutEntryType
from headwater.sources import Change, Context, Item, Rejected, Setting, Source, SourceFile
from headwater.sources.catalog.recognition import SAYINGS, opens_as_yaml, sheet_header
from headwater.sources.catalog.sheets import sheet_items
from headwater.sources.io import READ_ERRORS, read_failure
from headwater.sources.names import as_text, local_file
from headwater.sources.names.checkouts import Checkout, repository_of

_ORDER = (PutEntryGroup, PutEntryType, PutEntry, Link, Annotate)


class Catalog(Source):
    name = "catalog"
    known_settings = (Setting("declared_at", "The time from which the file counts, if not now."),)

    def claims_file(self, file: SourceFile) -> bool:
        return opens_as_yaml(file) or sheet_header(file) is not None

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        changes: list[Change] = []
        for file in files:
            try:
                items = list(_items(file))
            except READ_ERRORS as error:
                items = [Rejected(file.name, read_failure(error))]
            yield from (item for item in items if not isinstance(item, Change))
            changes += _as_one(file, [_located(item, file) for item in items if isinstance(item, Change)])
        yield from (replace(each, at=context.settings.get("declared_at")) for each in sorted(changes, key=_rank))


def _items(file: SourceFile) -> Iterator[Item]:
    if header := sheet_header(file):
        yield from sheet_items(file, header)
    elif file.suffix in (".csv", ".tsv"):
        yield Rejected(file.name, f"No row is a header, which needs asset and one of {', '.join(SAYINGS)}.")
    else:
        from headwater.sources.catalog.documents import document_items  # YAML is slow to load

        yield from document_items(file)


def _rank(item: Change) -> int:
    """A group or a type can go only after its entries have."""
    change = item.change
    is_last = isinstance(change, PutEntryGroup | PutEntryType) and change.remove
    return len(_ORDER) if is_last else next(rank for rank, kind in enumerate(_ORDER) if isinstance(change, kind))


def _located(item: Change, file: SourceFile) -> Change:
    """A relative path is from the file's own folder, wherever `ingest` is run."""
    folder = file.path.parent if file.path else Path()

    def located(name: str) -> str:
        is_there = name.startswith(("./", "../")) or ("/" in name and os.path.exists(folder / name))
        return local_file(folder / name).name if is_there else name

    match item.change:
        case Annotate() | PutEntry() as change:
            return Change(item.where, replace(change, asset=located(change.asset)))
        case Link() as link:
            return Change(item.where, replace(link, source=located(link.source), target=located(link.target)))
    return item


def _as_one(file: SourceFile, items: list[Change]) -> list[Change]:
    """All that a file says of one asset or column is one change. Otherwise its rows would undo each other."""
    origin, others = _origin(file), []
    said: dict[tuple[str, str | None], tuple[str, Annotate]] = {}
    for item in items:
        if isinstance(new := item.change, Annotate):
            where, old = said.get((new.asset, new.column), (item.where, None))
            said[new.asset, new.column] = where, _joined(old, new) if old else replace(new, origin=origin)
        else:
            others.append(item)
    return others + [Change(*each) for each in said.values()]


def _joined(old: Annotate, new: Annotate) -> Annotate:
    given = {name: value for name in SAYINGS if (value := getattr(new, name)) is not None}
    for name, value in given.items():
        if isinstance(value, list):
            given[name] = list(dict.fromkeys([*(getattr(old, name) or ()), *value]))
    return replace(old, **given)


def _origin(file: SourceFile) -> str | None:
    """The same in every clone of a repository, which is known by its remote or else by its first commit."""
    if file.path is None or not file.path.is_file():
        return None
    path = Path(os.path.abspath(file.path))
    root = repository_of(path.parent) or path.parent
    marks = Checkout(root).marks
    return " in ".join([as_text(str(path.relative_to(root))), *(marks.remotes or marks.roots)])
