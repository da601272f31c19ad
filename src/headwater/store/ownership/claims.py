"""Stores what each producer without `--assets` has done to a name. The log doesn't record tokens' limits."""

from collections.abc import Collection

import msgspec
from msgspec import Struct

from headwater.model.keys import name_key, pack
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.emptiness import is_empty


class OwnershipClaim(Struct, eq=False):
    sender: str | None
    limits: list[str]
    """The token's namespace patterns."""
    namespace: str | None
    """Of its job, or None for dataset events."""
    writes: bool = False
    owned_since: int | None = None
    """The time of the first write by one of its own jobs."""
    changes: list[int] = []
    """The positions of its first events that changed the asset, which are taken back if it proves to be another's."""


_decode = msgspec.msgpack.Decoder(list[OwnershipClaim]).decode


def any_exist(session: Session) -> bool:
    return not is_empty(session, schema.CLAIMS)


def load(session: Session, names: Collection[str]) -> dict[str, list[OwnershipClaim]]:
    """Those of writers are in the order of their arrival."""
    by_key = {name_key(name): name for name in names}
    rows = session.rows_in("SELECT name, body FROM hw_claims WHERE name {keys}", by_key)
    return {name: [] for name in names} | {by_key[key]: _decode(body) for key, body in rows}


def save(session: Session, claims: dict[str, list[OwnershipClaim]]) -> None:
    session.put(schema.CLAIMS, sorted((name_key(name), pack(each)) for name, each in claims.items()))
