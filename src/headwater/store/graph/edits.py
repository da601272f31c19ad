"""Stores catalog edits by asset name."""

from collections.abc import Collection
from itertools import product

import msgspec
from msgspec.structs import replace

from headwater.model.catalog.edits import LoggedEdit, ManualEdges, manual_edges
from headwater.model.keys import name_key, pack
from headwater.model.log.changes import Link
from headwater.model.names.folders import folders_of
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.graph import folders, merges

_decode = msgspec.msgpack.Decoder(LoggedEdit).decode


def save(session: Session, edits: list[tuple[str, LoggedEdit]]) -> None:
    """A link is kept under its target."""
    rows = [
        (name_key(name), each.position, name_key(each.edit.source) if isinstance(each.edit, Link) else None, pack(each))
        for name, each in edits
    ]
    session.put(schema.EDITS, rows)


def about(session: Session, names: Collection[int]) -> list[tuple[int, LoggedEdit]]:
    """In the order of the log, each with its name's key."""
    rows = session.rows_in("SELECT position, name, body FROM hw_notes WHERE name {keys}", names)
    return [(name, _decode(body)) for _, name, body in sorted(rows)]


def every_edit(session: Session) -> list[LoggedEdit]:
    return [_decode(body) for (body,) in session.rows("SELECT body FROM hw_notes ORDER BY position")]


def any_links(session: Session) -> bool:
    return bool(session.rows("SELECT source FROM hw_notes WHERE source IS NOT NULL LIMIT 1"))


def links_at(session: Session, end: str, assets: Collection[int]) -> list[LoggedEdit]:
    """Those whose `source`, or whose target (`name`), is any name of the assets. In the order of the log."""
    names = {name for (name,) in session.rows_in("SELECT name FROM hw_merges WHERE asset {keys}", assets)}
    names.update(assets)
    sql = f"SELECT position, body FROM hw_notes WHERE {end} {{keys}} AND source IS NOT NULL"
    rows = session.rows_in(sql, names | folders.keys_around(session, names))
    return [
        logged
        for logged in _with_patterns(session, [_decode(body) for _, body in sorted(rows)])
        if isinstance(link := logged.edit, Link) and name_key(link.source if end == "source" else link.target) in names
    ]


def every_link(session: Session) -> list[LoggedEdit]:
    rows = session.rows("SELECT position, body FROM hw_notes WHERE source IS NOT NULL")
    return _with_patterns(session, [_decode(body) for _, body in sorted(rows)])


def _with_patterns(session: Session, links: list[LoggedEdit]) -> list[LoggedEdit]:
    """Format 1 named a pattern by its folder, so an edge that it hid at a folder is hidden at those patterns too."""
    hidden = {(link.source, link.target) for logged in links if isinstance(link := logged.edit, Link) and link.remove}
    meant = {end: [end] for ends in hidden for end in ends}
    for folder, name in sorted(folders.files_in(session, meant)):
        if "*" in name and folders_of(name)[0] == folder:
            meant[folder].append(name)
    found = []
    for logged in links:
        found.append(logged)
        link = logged.edit
        if isinstance(link, Link) and (link.source, link.target) in hidden and link.action in (None, "hide", "unhide"):
            said = replace(link, remove=False, action="hide" if link.remove or link.action == "hide" else "unhide")
            _, *others = product(meant[link.source], meant[link.target])
            found += [replace(logged, edit=replace(said, source=source, target=target)) for source, target in others]
    return found


def flows(session: Session, links: list[LoggedEdit]) -> list[ManualEdges]:
    """What the links make of each pair of assets."""
    ends = {name for logged in links if isinstance(link := logged.edit, Link) for name in (link.source, link.target)}
    found = manual_edges(links, merges.shown_names(session, ends))
    return [each for by_source in found.values() for each in by_source.values()]


def flow_between(session: Session, source: str, target: str) -> ManualEdges:
    into = flows(session, links_at(session, "name", [name_key(target)]))
    return next((each for each in into if each.source == source), ManualEdges(source, target))
