"""Stores the links between names, and the merged assets that result."""

from collections.abc import Collection, Iterable

import msgspec
from msgspec.structs import replace

from headwater.model.keys import name_key, pack
from headwater.model.lineage import merges as rules
from headwater.model.lineage.merges import LinkKind, Merge, NameLink
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty
from headwater.store.graph import container_aliases
from headwater.store.graph import names as known_names

_decode_link = msgspec.msgpack.Decoder(NameLink).decode
_decode_merge = msgspec.msgpack.Decoder(Merge).decode


def any_exist(session: Session) -> bool:
    return not is_empty(session, schema.MERGES)


def _stored(session: Session, names: Iterable[str]) -> dict[str, Merge]:
    if not any_exist(session):
        return {}
    rows = session.rows_in("SELECT body FROM hw_merges WHERE name {keys}", set(map(name_key, names)))
    return {each.name: each for each in (_decode_merge(body) for (body,) in rows)}


def merges_of(session: Session, names: Iterable[str]) -> list[Merge]:
    """Only for those of the names that are merged, or that would be as soon as an event used them."""
    wanted = set(names)
    found = _stored(session, wanted)
    usual = container_aliases.usual_names(session, wanted - found.keys())
    of_usual = _stored(session, usual.values())
    unheard = (replace(of_usual.get(other) or Merge(name, other, False), name=name) for name, other in usual.items())
    return [*found.values(), *unheard]


def shown_names(session: Session, names: Iterable[str]) -> dict[str, str]:
    """Only for those of the names that are merged."""
    return {each.name: each.shown for each in merges_of(session, names)}


def partitions(session: Session, names: Iterable[str]) -> set[str]:
    """Those of the names that name a partition of their asset."""
    return {each.name for each in merges_of(session, names) if each.is_partition}


def members(session: Session, assets: Iterable[str]) -> dict[str, list[str]]:
    """Only for those of the assets that have several names."""
    rows = session.rows_in("SELECT body FROM hw_merges WHERE asset {keys}", set(map(name_key, assets)))
    found: dict[str, list[str]] = {}
    for each in sorted((_decode_merge(body) for (body,) in rows), key=lambda each: each.name):
        found.setdefault(each.shown, []).append(each.name)
    return found


def links_around(session: Session, names: Collection[str]) -> list[NameLink]:
    """Every link that can be reached from the names, in force or not."""
    links: dict[int, NameLink] = {}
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


def record(session: Session, links: Iterable[NameLink], new_names: Collection[str]) -> set[str]:
    """Store the links, and return the names of every asset, old or new, that they or the new names change."""
    latest = {link.key: link for link in sorted(links, key=lambda link: link.time)}
    rows = session.rows_in("SELECT key, body FROM hw_links WHERE key {keys}", latest)
    stored = {key: _decode_link(body) for key, body in rows}
    news = {key: link for key, link in latest.items() if key not in stored or link.time > stored[key].time}
    _save(session, news.values())

    # A symlink that was only seen again changes nothing, unless its facet had been deleted.
    tombstones = {NameLink(LinkKind.NO_SYMLINKS, link.name, "", 0).key for key, link in news.items() if key in stored}
    deleted = {name for (name,) in session.rows_in("SELECT name FROM hw_links WHERE key {keys}", tombstones)}
    touched = {
        link.name
        for key, link in news.items()
        if key not in stored or link.kind is not LinkKind.SYMLINK or name_key(link.name) in deleted
    }
    platforms = container_aliases.save(session, news.values())
    touched |= _link_usual_names(session, {*new_names, *known_names.on_platforms(session, platforms)}, bool(platforms))
    return _merge_again(session, touched) if touched else set()


def forget_symlinks(session: Session, names: Collection[str], time: int) -> set[str]:
    """Those that the names' facets last gave at that time. Returns what `record` does."""
    rows = session.rows_in("SELECT body FROM hw_links WHERE name {keys}", list(map(name_key, names)))
    of_facets = (LinkKind.SYMLINK, LinkKind.PARTITION, LinkKind.NO_SYMLINKS)
    links = [link for (body,) in rows if (link := _decode_link(body)).time == time and link.kind in of_facets]
    session.rows_in("DELETE FROM hw_links WHERE key {keys}", [link.key for link in links])
    return _merge_again(session, {name for link in links for name in (link.name, link.other) if name})


def _save(session: Session, links: Iterable[NameLink]) -> None:
    session.put(schema.LINKS, [(link.key, name_key(link.name), name_key(link.other), pack(link)) for link in links])


def _link_usual_names(session: Session, names: set[str], aliases_changed: bool) -> set[str]:
    """Returns both ends of each link that came or went."""
    usual = container_aliases.usual_names(session, names)
    new, old = {NameLink(LinkKind.USUAL, name, other, 0) for name, other in usual.items()}, set[NameLink]()
    if aliases_changed:
        keys = [NameLink(LinkKind.USUAL, name, "", 0).key for name in names]
        old = {_decode_link(body) for (body,) in session.rows_in("SELECT body FROM hw_links WHERE key {keys}", keys)}
    session.rows_in("DELETE FROM hw_links WHERE key {keys}", [link.key for link in old - new])
    _save(session, new - old)
    known_names.register_usual(session, {link.other for link in new - old})
    return {name for link in old ^ new for name in (link.name, link.other)}


def _merge_again(session: Session, touched: set[str]) -> set[str]:
    links = links_around(session, touched)
    names = touched | {name for link in links for name in (link.name, link.other) if name}
    old, new = _stored(session, names), rules.merged(links)
    moved = {name for name in names if old.get(name) != new.get(name)}
    session.rows_in("DELETE FROM hw_merges WHERE name {keys}", set(map(name_key, moved)))
    session.put(
        schema.MERGES, [(name_key(name), name_key(new[name].shown), pack(new[name])) for name in moved & new.keys()]
    )
    return {side[name].shown if name in side else name for name in moved for side in (old, new)}
