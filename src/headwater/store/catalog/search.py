"""Stores a search document for each asset. The database's text index finds them, and SQL ranks them."""

from collections.abc import Collection

from headwater.model.catalog import search as rules
from headwater.model.catalog.search import Document, SearchQuery
from headwater.model.keys import name_key
from headwater.store import schema
from headwater.store.db.database import Session
from headwater.store.graph import names

_FIELDS = ", ".join(Document._fields)


def note_changed(session: Session, changed: Collection[str]) -> None:
    """Documents are written later and in bulk, which keeps their cost out of each commit."""
    session.put(schema.UNINDEXED, sorted((name_key(name),) for name in changed))


def indexed(session: Session, wanted: Collection[str]) -> set[str]:
    by_key = {name_key(name): name for name in wanted}
    return {by_key[key] for (key,) in session.rows_in("SELECT key FROM hw_documents WHERE key {keys}", by_key)}


def has_unindexed(session: Session) -> bool:
    return bool(session.rows("SELECT key FROM hw_unindexed LIMIT 1"))


def take_unindexed(session: Session, most: int) -> list[str]:
    keys = [key for (key,) in session.rows("SELECT key FROM hw_unindexed ORDER BY key LIMIT ?", most)]
    session.rows_in("DELETE FROM hw_unindexed WHERE key {keys}", keys)
    return names.named(session, keys)


def stored(session: Session, wanted: Collection[str]) -> dict[str, Document]:
    return {name: document for name, (_, document) in _numbered(session, wanted).items()}


def _numbered(session: Session, wanted: Collection[str]) -> dict[str, tuple[int, Document]]:
    by_key = {name_key(name): name for name in wanted}
    rows = session.rows_in(f"SELECT id, key, {_FIELDS} FROM hw_documents WHERE key {{keys}}", by_key)
    return {by_key[key]: (number, Document(*fields)) for number, key, *fields in sorted(rows)}


def replace(session: Session, documents: dict[str, Document | None]) -> dict[str, Document]:
    """None removes a name's document. Returns the documents that the names had."""
    stored = _numbered(session, documents)
    outdated = [(number, old) for name, (number, old) in stored.items() if old != documents[name]]
    session.unindex([(number, " ".join(rules.terms(old))) for number, old in outdated])
    session.rows_in("DELETE FROM hw_documents WHERE id {keys}", [number for number, _ in outdated])

    [(last,)] = session.rows("SELECT coalesce(max(id), 0) FROM hw_documents")
    news = [(name, new) for name, new in documents.items() if new and (name not in stored or stored[name][1] != new)]
    numbered = list(enumerate(news, last + 1))  # the index packs rising ids tightly
    session.put(
        schema.SEARCH_DOCUMENTS, [(number, name_key(name), name.encode(), *new) for number, (name, new) in numbered]
    )
    session.index([(number, " ".join(rules.terms(new))) for number, (_, new) in numbered])
    return {name: old for name, (_, old) in stored.items()}


def find(session: Session, query: SearchQuery) -> list[str]:
    """The names of the documents that fit, the best first."""
    conditions, values = [names.CURRENT], []
    if terms := rules.wanted_terms(query):
        condition, value = session.matching("id", terms)
        conditions.append(condition)
        values.append(value)
    for pattern in rules.required(query):  # the index knows only that a word's pieces are all there
        conditions.append("(name || columns || labels || prose) LIKE ?")
        values.append(pattern)
    cases, patterns = ["0"], []
    for choices in rules.weights(query):
        cases.append(
            f"CASE {' '.join(f'WHEN {field} LIKE ? THEN {weight}' for field, _, weight in choices)} ELSE 0 END"
        )
        patterns += [pattern for _, pattern, _ in choices]
    order = f"({' + '.join(cases)}) DESC, length(title), " if patterns else ""
    sql = (
        "SELECT hw_documents.fqn FROM hw_documents JOIN hw_names ON hw_names.key = hw_documents.key"
        f" WHERE {' AND '.join(conditions)} ORDER BY {order}hw_documents.fqn"
    )
    return [fqn.decode() for (fqn,) in session.rows(sql, *values, *patterns)]


def one_of_each_sort(session: Session, most: int) -> list[str]:
    """An asset for each combination of kind, platform, owners and tags, the commonest first."""
    sql = (
        "SELECT min(id) FROM hw_documents JOIN hw_names ON hw_names.key = hw_documents.key"
        f" WHERE {names.CURRENT} GROUP BY filters ORDER BY count(*) DESC, min(id) LIMIT ?"
    )
    numbers = [number for (number,) in session.rows(sql, most)]
    found: dict[int, bytes] = dict(session.rows_in("SELECT id, fqn FROM hw_documents WHERE id {keys}", numbers))
    return [found[number].decode() for number in numbers]
