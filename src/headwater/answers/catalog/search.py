"""`search`, and the building of the documents that it searches."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from headwater.answers.assets.columns import columns_in_lineage, known_schemas
from headwater.answers.assets.metadata import metadata_of
from headwater.answers.assets.tags import TagPropagation
from headwater.model import limits
from headwater.model.catalog import search as rules
from headwater.model.catalog.metadata import AssetMetadata, kind_named, owner_spellings, tag_spellings
from headwater.model.catalog.search import Document, SearchQuery, filter_term
from headwater.model.errors import UsageError
from headwater.model.events.contents import SchemaColumn, flattened
from headwater.model.keys import name_key
from headwater.model.names import fqn, typed
from headwater.model.names.systems import BY_SCHEME
from headwater.model.results.descriptions import InheritedTag, SearchHit, SearchResult
from headwater.store.catalog import search as index
from headwater.store.db.database import Session
from headwater.store.graph import assets as stored_assets
from headwater.store.graph.graph import Graph
from headwater.store.log import retention

_AT_ONCE = 1_000
_FEW = 50
_LONGEST_PROSE = 100_000
_PLATFORM_LABELS = {"abs": "Azure Storage", "gcs": "Cloud Storage", "powerbi": "Power BI", "looker_studio": "Report"}
"""What the page calls their assets, where the FQN doesn't spell it out."""
_TAG_WORD = "word of a column's tag"


def documents(session: Session, changed: Collection[str], *, is_all: bool) -> dict[str, Document]:
    """`is_all` says that nothing else has changed since the index was last updated."""
    schemas, metadata = Graph(session, ever=True).schemas(changed), metadata_of(session, changed)
    found = {asset: _document(metadata[asset], schema) for asset, schema in schemas.items()}

    def by_lineage(wanted: Collection[str], readers: set[int]) -> dict[str, Document]:
        named = columns_in_lineage(session, wanted, readers=readers) if wanted else {}
        return {a: _document(metadata[a], tuple(SchemaColumn(c, None, None, ()) for c in named[a])) for a in wanted}

    # A table that many read keeps its columns, unless what has just changed names another.
    unknown = [asset for asset in changed if asset not in found] if is_all and len(changed) <= _FEW else []
    popular = [asset for asset in unknown if len(stored_assets.first_consumers(session, asset, _FEW)) == _FEW]
    old = index.stored(session, popular)
    for asset, new in by_lineage(old, set(map(name_key, changed))).items():
        if set(new.columns.split("|")) <= set(old[asset].columns.split("|")):
            found[asset] = new._replace(columns=old[asset].columns)
    rest = [asset for asset in changed if asset not in found]
    return found | by_lineage(rest, stored_assets.consumers(session, rest))


def _document(metadata: AssetMetadata, schema: tuple[SchemaColumn, ...]) -> Document:
    columns, meanings = dict(flattened(schema)), [metadata.own, *metadata.columns.values()]
    owners = [*metadata.owners, *(owner for meaning in meanings[1:] for owner in meaning.owners)]
    tags = [tag for meaning in meanings for tag in meaning.tags]
    platforms = [platform for name in metadata.names for platform in platforms_of(name)]
    prose = [_PLATFORM_LABELS[platform] for platform in platforms if platform in _PLATFORM_LABELS]
    prose += [metadata.kind] if metadata.kind != "table" else []  # which most are
    prose += [entry.group for entry in metadata.entries]
    prose += [text for meaning in meanings for text in (meaning.description, meaning.written.notes) if text]
    prose += [str(text) for entry in metadata.entries for text in entry.fields.values()]
    filters = {
        filter_term("kind", metadata.kind),
        *(filter_term("platform", platform) for platform in platforms),
        *(filter_term("owner", spelling) for owner in owners for spelling in owner_spellings(owner)),
        *(filter_term("tag", spelling) for tag in tags for spelling in tag_spellings(tag)),
        *(filter_term(_TAG_WORD, word) for each in meanings[1:] for word in rules.words_of(" ".join(each.tags))),
        *(filter_term("group", entry.group) for entry in metadata.entries),
    }
    labels = [*filter(None, [metadata.title]), *(entry.id for entry in metadata.entries)]
    return Document(
        rules.field([*map(typed.title, metadata.names), *labels]),
        rules.field([*metadata.names, *labels]),
        rules.field([*columns, *(meaning.name for meaning in meanings[1:])]),
        rules.field([*owners, *tags]),
        rules.field(prose)[:_LONGEST_PROSE],
        " ".join(sorted(filters)),
    )


def platforms_of(name: str) -> list[str]:
    """A system that has no FQN of its own, such as DuckDB, is found by its scheme too."""
    if name.startswith(("custom:looker_studio.", "custom:@looker_studio.")):
        return [fqn.CUSTOM, "looker_studio"]
    scheme = name.removeprefix("custom:`").partition("://")[0]
    return [fqn.platform_of(name), *([scheme] if scheme in BY_SCHEME else [])]


def query_of(text: str, filters: dict[str, str | None]) -> SearchQuery:
    words = rules.words_of(text)
    if len(words) > limits.SEARCH_WORDS or len(text) > 100 * limits.SEARCH_WORDS:
        raise UsageError(
            f"The text has more than {limits.SEARCH_WORDS} words, or is too long.", hint="Search for less."
        )
    if "://" in text and (spelled := typed.spellings(text.strip(), fold_paths=False)):
        text = typed.plain(spelled[0])
        words = rules.words_of(text)
    if (platform := filters.get("platform")) and (system := BY_SCHEME.get(platform.lower())):
        filters = filters | {"platform": system.schemes[0] if system.prefix == fqn.CUSTOM else system.prefix}
    if kind := filters.get("kind"):
        filters = filters | {"kind": kind_named(kind)}
    terms = [filter_term(name, value) for name, value in filters.items() if value]
    return SearchQuery(words, terms, rules.dotted_parts(text))


def search(
    session: Session, text: str, filters: dict[str, str | None], page: slice, *, at: int | None, ever: bool
) -> SearchResult:
    query, tag = query_of(text, filters | {"tag": None}), filters.get("tag")
    spread, is_blank = TagPropagation(session, at=at, ever=ever), not text.strip(" *")
    inherited = _inheriting_words(session, query, spread)
    found = index.find(session, query) if query.words or (is_blank and not tag) else []
    if inherited:
        found += _fitting_heirs(session, query, inherited, _holders(session, set(inherited), at, ever))
    if tag:
        tagged, spread = index.find(session, query_of("", {"tag": tag})), TagPropagation(session, at=at, ever=ever)
        inherited = spread.from_assets(tagged, tag.strip())
        holders = _holders(session, {*tagged, *inherited}, at, ever)
        if is_blank:
            found = [*tagged, *_nearest_first(inherited)]
            holders &= set(index.find(session, query)) if query.filters else holders
        found = [asset for asset in found if asset in holders]
    found = list(dict.fromkeys(found))
    listed = list(hits(session, found[page], query, tag))
    for hit in listed:
        hit.inherited = inherited.get(hit.fqn, [])
        hit.columns = list(dict.fromkeys([*hit.columns, *(each.column for each in hit.inherited)]))
    is_cut, pruned = page.start + len(listed) < len(found), retention.of_view(session, at, ever=ever)
    return SearchResult(listed, len(found), page.start, is_cut, spread.gaps, pruned, index.has_unindexed(session))


def _inheriting_words(session: Session, query: SearchQuery, spread: TagPropagation) -> dict[str, list[InheritedTag]]:
    """The assets that inherit a tag with a word of the text in it. The graph is read only if some column has one."""
    words = set(query.words)
    tagged = {asset for word in words for asset in index.find(session, SearchQuery([], [filter_term(_TAG_WORD, word)]))}
    return spread.of_tags(tagged, lambda tag: not words.isdisjoint(rules.words_of(tag))) if tagged else {}


def _fitting_heirs(
    session: Session, query: SearchQuery, inherited: dict[str, list[InheritedTag]], holders: set[str]
) -> list[str]:
    """Those whose own text has the words that their inherited tags don't."""
    lacking: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for asset in holders:
        given = rules.words_of(" ".join(each.tag for each in inherited[asset]))
        lacking[tuple(word for word in query.words if word not in given)].add(asset)
    for words, assets in lacking.items():
        if words or query.filters:
            assets.intersection_update(index.find(session, SearchQuery(list(words), query.filters)))
    return _nearest_first({asset: inherited[asset] for assets in lacking.values() for asset in assets})


def _nearest_first(inherited: dict[str, list[InheritedTag]]) -> list[str]:
    return sorted(inherited, key=lambda asset: (len(inherited[asset][0].path), asset))


def _holders(session: Session, assets: set[str], at: int | None, ever: bool) -> set[str]:
    """A dropped asset holds nothing any more."""
    graph = Graph(session, at=at)
    graph.load(assets)
    return assets if ever else assets - graph.dropped


def hits(session: Session, assets: list[str], query: SearchQuery, tag: str | None) -> Iterator[SearchHit]:
    for start in range(0, len(assets), _AT_ONCE):
        chunk, graph = assets[start : start + _AT_ONCE], Graph(session, ever=True)
        if query.words or tag:
            schemas = known_schemas(session, graph, chunk)
        else:  # no column can fit
            schemas = dict.fromkeys(chunk, ())
            graph.load(chunk)
        for asset, metadata in metadata_of(session, chunk).items():
            names = [*dict(flattened(schemas[asset])), *(meaning.name for meaning in metadata.columns.values())]
            meant = _column_meant(metadata, names, query)
            columns = list(dict.fromkeys([*filter(None, [meant]), *_fitting_columns(metadata, names, query, tag)]))
            about = metadata.kind, metadata.description, metadata.owners, metadata.tags
            is_dropped = asset in graph.dropped
            yield SearchHit(asset, metadata.name, metadata.platform, *about, columns, is_dropped, column=meant)


def _column_meant(metadata: AssetMetadata, columns: list[str], query: SearchQuery) -> str | None:
    """The one that the text names: as `table.column`, or by the words that the asset's name doesn't hold."""
    in_name = rules.field([*metadata.names, metadata.name])
    if f" {' '.join(query.words)}" in in_name:
        return None
    spelled = {name: rules.field([name]) for name in sorted(columns, key=len)}
    for table, start in rules.column_readings(query):
        if f" {table} |" in in_name and (begun := [name for name, text in spelled.items() if f"| {start}" in text]):
            return begun[0]
    beyond = [word for word in query.words if word not in in_name]
    return next((name for name, text in spelled.items() if beyond and all(word in text for word in beyond)), None)


def _fitting_columns(metadata: AssetMetadata, columns: list[str], query: SearchQuery, tag: str | None) -> list[str]:
    """Those that hold the words which the asset's name doesn't."""
    in_name = rules.field(metadata.names)
    words = [word for word in query.words if word not in in_name] or query.words
    found = []
    for name in columns:
        meaning = metadata.of(name)
        text = rules.field([name, meaning.description or "", *meaning.tags])
        is_tagged = tag and any(tag.casefold() in tag_spellings(each) for each in meaning.tags)
        if is_tagged or (words and all((word if len(word) > 2 else f" {word}") in text for word in words)):
            found.append(name)
    return found
