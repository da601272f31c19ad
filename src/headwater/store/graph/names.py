"""Stores every known name, indexed so that it can be found by its last parts."""

from collections.abc import Collection, Iterator

from headwater.model.keys import name_key
from headwater.model.names import containers, patterns, typed
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.graph import folders
from headwater.store.graph.deleted_assets import IS_DELETED, USUAL

# The values of `reported`. A usual name is one that only loopback or an alias of containers has made, an inferred one
# only a run's column lineage, and a declared one only declarations of jobs and people's links.
_USUAL, _INFERRED, _DECLARED, _REPORTED = USUAL, 0, 1, 2


def _exists(is_given: str) -> str:
    """An inferred name exists while some edge comes from it, and any name while another of its asset is given."""
    return f"""(
    {is_given.format(row="hw_names")}
    OR (reported < {_DECLARED} AND EXISTS (SELECT 1 FROM hw_feeds WHERE source = hw_names.key)) OR EXISTS (
        SELECT 1 FROM hw_merges own JOIN hw_merges kin ON kin.asset = own.asset JOIN hw_names n ON n.key = kin.name
        WHERE own.name = hw_names.key AND {is_given.format(row="n")}))"""


_IS_HELD = f"{{row}}.reported = {_DECLARED} AND EXISTS (SELECT 1 FROM hw_name_holders WHERE name = {{row}}.key)"
EXISTS = _exists(f"{{row}}.reported >= {_DECLARED}")
"""These four are conditions on hw_names."""
DELETED = f"({IS_DELETED} AND {EXISTS})"
PAST = f"({EXISTS} AND NOT {IS_DELETED})"
CURRENT = f"({_exists(f'({{row}}.reported = {_REPORTED} OR ({_IS_HELD}))')} AND NOT {IS_DELETED})"
"""Without those that only a replaced declaration or a removed link gave."""
IS_SHOWN = "NOT EXISTS (SELECT 1 FROM hw_merges WHERE name = hw_names.key AND asset <> name)"
_NEIGHBOURS = 40
_AFTER_ANY_TEXT = b"\xff"


def register(session: Session, reported: set[str], declared: set[str], inferred: set[str]) -> list[str]:
    """Returns those that no record had named before."""
    weakest_first = (inferred, _INFERRED), (declared, _DECLARED), (reported, _REPORTED)
    return _register(session, {name: rank for names, rank in weakest_first for name in names})


def register_usual(session: Session, names: Collection[str]) -> None:
    _register(session, dict.fromkeys(names, _USUAL))


def _register(session: Session, ranks: dict[str, int]) -> list[str]:
    by_key = {name_key(name): name for name in ranks}
    known: dict[int, int] = dict(session.rows_in("SELECT key, reported FROM hw_names WHERE key {keys}", by_key))
    rows = []
    for key, name in sorted(by_key.items()):
        if key not in known or known[key] < ranks[name]:
            parts = typed.parts(name)
            keys = typed.backwards_key("".join(parts)), typed.leaf_key(parts[-1]), containers.place_key(name)
            rows.append((key, ranks[name], name.encode(), *keys))
    session.put(schema.NAMES, rows)
    wildcards = [(key, name) for key, *_ in rows if patterns.is_pattern(name := by_key[key])]
    session.put(schema.PATTERNS, [(name_key(patterns.root_of(name)), key, name.encode()) for key, name in wildcards])
    folders.register(session, [by_key[key] for key, *_ in rows])
    return [by_key[key] for key, *_ in rows if known.get(key, _USUAL) == _USUAL]


def reported(session: Session, names: Collection[str]) -> set[str]:
    sql = f"SELECT fqn FROM hw_names WHERE key {{keys}} AND reported >= {_DECLARED}"
    return {fqn.decode() for (fqn,) in session.rows_in(sql, list(map(name_key, names)))}


def on_platforms(session: Session, platforms: Collection[str]) -> Iterator[str]:
    """Every name there that some record has given. It reads the whole table."""
    sql = f"SELECT fqn FROM hw_names WHERE fqn >= ? AND fqn < ? AND reported <> {_USUAL}"
    for start in (f"{platform}:".encode() for platform in platforms):
        yield from (fqn.decode() for (fqn,) in session.rows(sql, start, start + _AFTER_ANY_TEXT))


def _select(session: Session, among: str, condition: str, *values: object) -> list[str]:
    return [fqn.decode() for (fqn,) in session.rows(f"SELECT fqn FROM hw_names WHERE {among} AND {condition}", *values)]


def existing(session: Session, names: Collection[str], among: str = CURRENT) -> list[str]:
    rows = session.rows_in(f"SELECT fqn FROM hw_names WHERE key {{keys}} AND {among}", set(map(name_key, names)))
    found = {fqn.decode() for (fqn,) in rows}
    return [name for name in names if name in found]


def named(session: Session, keys: Collection[int]) -> list[str]:
    return [fqn.decode() for (fqn,) in session.rows_in("SELECT fqn FROM hw_names WHERE key {keys}", keys)]


def within(session: Session, container: str, most: int = 2**62, among: str = CURRENT) -> list[str]:
    start = containers.place_key(container)
    found = _select(
        session, among, "place >= ? AND place < ? ORDER BY place LIMIT ?", start, start + _AFTER_ANY_TEXT, most
    )
    return [name for name in found if container in containers.containers_of(name)]


def beginning_with(session: Session, container: str, begun: str) -> list[str]:
    """Those in a container whose names there may begin with the text."""
    start = containers.start_key(container, begun)
    return _select(session, PAST, "place >= ? AND place < ?", start, start + _AFTER_ANY_TEXT)


def ending_with(session: Session, text: str, among: str = CURRENT) -> list[str]:
    """Names whose last whole parts may be the text, in any case."""
    starts = {typed.backwards_key(separator + text) for separator in "./"}
    found = _select(session, among, "backwards = ?", typed.backwards_key(text))
    for start in starts:
        found += _select(session, among, "backwards >= ? AND backwards < ?", start, start + _AFTER_ANY_TEXT)
    return found


def with_last_parts(session: Session, last_parts: Collection[str]) -> list[str]:
    sql = f"SELECT fqn FROM hw_names WHERE leaf {{keys}} AND {CURRENT}"
    return [fqn.decode() for (fqn,) in session.rows_in(sql, set(map(typed.leaf_key, last_parts)))]


def with_shared_last_parts(session: Session) -> list[str]:
    return _select(session, CURRENT, "leaf IN (SELECT leaf FROM hw_names GROUP BY leaf HAVING count(*) > 1)")


def near(session: Session, plain: str, last_part: str) -> set[str]:
    """Candidates for a mistyped name. One typo leaves intact either its end or the start of its last part."""
    return {
        name
        for column, key in (("backwards", typed.backwards_key(plain)), ("leaf", typed.leaf_key(last_part)))
        for side in (f">= ? ORDER BY {column}", f"< ? ORDER BY {column} DESC")
        for name in _select(session, CURRENT, f"{column} {side} LIMIT {_NEIGHBOURS}", key)
    }


def every_asset(session: Session, among: str = CURRENT) -> Iterator[list[str]]:
    """The shown names in order, a chunk at a time."""
    for rows in session.stream(f"SELECT fqn FROM hw_names WHERE {among} AND {IS_SHOWN} ORDER BY fqn"):
        yield [fqn.decode() for (fqn,) in rows]


def connected_assets(session: Session, after: int, limit: int) -> dict[int, str]:
    """The assets that are written, feed another, or have edits, by their keys."""
    places = (
        "hw_feeds x WHERE x.source",
        "hw_assets x WHERE x.key",
        "hw_notes x WHERE x.name",
        "hw_notes x WHERE x.source",
        "hw_merges x WHERE x.asset",
    )
    is_connected = " OR ".join(f"EXISTS (SELECT 1 FROM {place} = hw_names.key)" for place in places)
    is_wanted = f"({is_connected}) AND {IS_SHOWN} AND {CURRENT}"
    sql = f"SELECT key, fqn FROM hw_names WHERE key > ? AND {is_wanted} ORDER BY key LIMIT ?"
    rows = session.rows(sql, after, limit)
    return {key: fqn.decode() for key, fqn in rows}
