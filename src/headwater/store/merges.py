"""The links between names, and the merged assets that follow from them."""

from collections.abc import Collection, Iterable

import msgspec

from headwater.model import merges as rules
from headwater.model.keys import name_key, pack
from headwater.model.merges import Link, LinkKind
from headwater.store.database import Session, Table

_LINKS = Table(
    "hw_links",
    {"key": "int", "name": "int", "other": "int", "body": "bytes"},
    "ON CONFLICT (key) DO UPDATE SET body = excluded.body",
)
_MERGES = Table("hw_merges", {"name": "int", "asset": "int", "body": "bytes"})

_decode_link = msgspec.msgpack.Decoder(Link).decode
_decode_pair = msgspec.msgpack.Decoder(tuple[str, str]).decode


def any_exist(session: Session) -> bool:
    return bool(session.rows("SELECT name FROM hw_merges LIMIT 1"))


def shown_names(session: Session, names: Iterable[str]) -> dict[str, str]:
    """Only for those of the names that are merged."""
    rows = session.rows_in("SELECT body FROM hw_merges WHERE name {keys}", set(map(name_key, names)))
    return dict(_decode_pair(body) for (body,) in rows)


def members(session: Session, assets: Iterable[str]) -> dict[str, list[str]]:
    """Only for those of the assets that have several names."""
    rows = session.rows_in("SELECT body FROM hw_merges WHERE asset {keys}", set(map(name_key, assets)))
    found: dict[str, list[str]] = {}
    for name, asset in sorted(_decode_pair(body) for (body,) in rows):
        found.setdefault(asset, []).append(name)
    return found


def links_around(session: Session, names: Collection[str]) -> list[Link]:
    """Every link that can be reached from the names, in force or not."""
    links: dict[int, Link] = {}
    reached, frontier = {"", *names}, set(names)
    while frontier:
        keys = set(map(name_key, frontier))
        rows = [
            row
            for end in ("name", "other")
            for row in session.rows_in(f"SELECT key, body FROM hw_links WHERE {end} {{keys}}", keys)
        ]
        found = {key: _decode_link(body) for key, body in rows if key not in links}
        links |= found
        frontier = {name for link in found.values() for name in (link.name, link.other)} - reached
        reached |= frontier
    return list(links.values())


def record(session: Session, links: Iterable[Link]) -> set[str]:
    """Store the links, and return the names of every asset, old or new, that they change."""
    latest = {link.key: link for link in sorted(links, key=lambda link: link.time)}
    rows = session.rows_in("SELECT key, body FROM hw_links WHERE key {keys}", latest)
    stored = {key: _decode_link(body) for key, body in rows}
    news = {key: link for key, link in latest.items() if key not in stored or link.time > stored[key].time}
    session.put(_LINKS, [(key, name_key(link.name), name_key(link.other), pack(link)) for key, link in news.items()])

    # A symlink that was only seen again changes nothing, unless its facet had been deleted.
    tombstones = {Link(LinkKind.NO_SYMLINKS, link.name, "", 0).key for key, link in news.items() if key in stored}
    deleted = {name for (name,) in session.rows_in("SELECT name FROM hw_links WHERE key {keys}", tombstones)}
    touched = {
        link.name
        for key, link in news.items()
        if key not in stored or link.kind is not LinkKind.SYMLINK or name_key(link.name) in deleted
    }
    return _merge_again(session, touched) if touched else set()


def _merge_again(session: Session, touched: set[str]) -> set[str]:
    links = links_around(session, touched)
    names = {name for link in links for name in (link.name, link.other) if name}
    old, new = shown_names(session, names), rules.shown_names(links)
    moved = {name for name in names if old.get(name) != new.get(name)}
    session.rows_in("DELETE FROM hw_merges WHERE name {keys}", set(map(name_key, moved)))
    rows = [(name_key(name), name_key(new[name]), pack((name, new[name]))) for name in moved if name in new]
    session.put(_MERGES, rows)
    return {shown.get(name, name) for name in moved for shown in (old, new)}
