"""Stores the aliases between containers. There are few, so they are all read at once."""

from collections.abc import Collection, Iterable
from functools import lru_cache

import msgspec

from headwater.model.keys import pack
from headwater.model.lineage.merges import LinkKind, NameLink
from headwater.model.names import fqn
from headwater.model.names.aliases import ContainerAliases, are_containers
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty

_decode = msgspec.msgpack.Decoder(NameLink).decode


def _bodies(session: Session) -> frozenset[bytes]:
    if is_empty(session, schema.CONTAINER_ALIASES):
        return frozenset()
    return frozenset(bytes(body) for (body,) in session.rows("SELECT body FROM hw_container_aliases"))


def _pairs(bodies: frozenset[bytes]) -> list[tuple[str, str]]:
    links = sorted(map(_decode, bodies), key=lambda link: (link.time, link.name, link.other))
    return [(link.name, link.other) for link in links]


@lru_cache(maxsize=8)
def _compiled(bodies: frozenset[bytes]) -> ContainerAliases:
    return ContainerAliases(_pairs(bodies))


def in_force(session: Session) -> list[tuple[str, str]]:
    return _pairs(_bodies(session))


def usual_names(session: Session, names: Collection[str]) -> dict[str, str]:
    """Only for those of the names that loopback or an alias of a container changes."""
    if not names:
        return {}
    usual_name = _compiled(_bodies(session)).usual_name
    return {name: usual for name in names if (usual := usual_name(name)) != name}


def save(session: Session, links: Iterable[NameLink]) -> set[str]:
    """Returns the platforms on which usual names may have changed."""
    changed = [link for link in links if link.kind is LinkKind.ALIAS and are_containers(link.name, link.other)]
    if not changed:
        return set()
    before = in_force(session)
    session.rows_in("DELETE FROM hw_container_aliases WHERE key {keys}", [link.key for link in changed])
    session.put(schema.CONTAINER_ALIASES, [(link.key, pack(link)) for link in changed if link.holds])
    return {fqn.platform_of(name) for pair in before + in_force(session) for name in pair}
