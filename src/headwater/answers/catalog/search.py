"""`search`, and the building of the documents that it searches."""

from collections.abc import Collection, Iterator

from headwater.answers.assets.columns import known_schemas
from headwater.answers.assets.metadata import metadata_of
from headwater.answers.assets.tags import TagPropagation
from headwater.model import limits
from headwater.model.catalog import search as rules
from headwater.model.catalog.metadata import AssetMetadata, kind_named, owner_spellings, tag_spellings
from headwater.model.catalog.search import Document, SearchQuery, filter_term
from headwater.model.errors import UsageError
from headwater.model.events.contents import SchemaColumn, flattened
from headwater.model.names import fqn, typed
from headwater.model.names.systems import BY_SCHEME
from headwater.model.results.descriptions import InheritedTag, SearchHit, SearchResult
from headwater.store.catalog import search as index
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph
from headwater.store.log import retention

_AT_ONCE = 1_000
_LONGEST_PROSE = 100_000


def documents(session: Session, assets: Collection[str]) -> dict[str, Document]:
    schemas = known_schemas(session, Graph(session, ever=True), assets)
    return {asset: _document(metadata, schemas[asset]) for asset, metadata in metadata_of(session, assets).items()}


def _document(metadata: AssetMetadata, schema: tuple[SchemaColumn, ...]) -> Document:
    columns, meanings = dict(flattened(schema)), [metadata.own, *metadata.columns.values()]
    owners = [*metadata.owners, *(owner for meaning in meanings[1:] for owner in meaning.owners)]
    tags = [tag for meaning in meanings for tag in meaning.tags]
    prose = [text for meaning in meanings for text in (meaning.description, meaning.written.notes) if text]
    prose += [str(text) for entry in metadata.entries for text in entry.fields.values()]
    filters = {
        filter_term("kind", metadata.kind),
        *(filter_term("platform", platform) for name in metadata.names for platform in platforms_of(name)),
        *(filter_term("owner", spelling) for owner in owners for spelling in owner_spellings(owner)),
        *(filter_term("tag", spelling) for tag in tags for spelling in tag_spellings(tag)),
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
    if name.startswith("custom:looker_studio."):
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
        words = rules.words_of(typed.plain(spelled[0]))
    if (platform := filters.get("platform")) and (system := BY_SCHEME.get(platform.lower())):
        filters = filters | {"platform": system.schemes[0] if system.prefix == fqn.CUSTOM else system.prefix}
    if kind := filters.get("kind"):
        filters = filters | {"kind": kind_named(kind)}
    return SearchQuery(words, [filter_term(name, value) for name, value in filters.items() if value])


def search(
    session: Session, text: str, filters: dict[str, str | None], page: slice, *, at: int | None, ever: bool
) -> SearchResult:
    query, tag = query_of(text, filters), filters.get("tag")
    found = index.find(session, query) if query.words or text.strip() in ("", "*") else []
    inherited: dict[str, list[InheritedTag]] = {}
    gaps = []
    if tag:
        tagged, spread = index.find(session, query_of("", {"tag": tag})), TagPropagation(session, at=at, ever=ever)
        inherited = spread.from_assets(tagged, tag.strip())
        holders, rest = _holders(session, {*tagged, *inherited}, at, ever), query_of(text, filters | {"tag": None})
        # Those that were given the tag come first, then the copies by their distance.
        ranked = [*tagged, *sorted(inherited, key=lambda asset: (len(inherited[asset][0].path), asset))]
        fitting = index.find(session, rest) if rest.words else ranked if not text.strip(" *") else []
        allowed = holders.intersection(index.find(session, rest)) if rest.filters else holders
        found = [asset for asset in dict.fromkeys(fitting) if asset in allowed]
        gaps = spread.gaps
    listed = list(hits(session, found[page], query, tag))
    for hit in listed:
        hit.inherited = inherited.get(hit.fqn, [])
        hit.columns = list(dict.fromkeys([*hit.columns, *(each.column for each in hit.inherited)]))
    is_cut, pruned = page.start + len(listed) < len(found), retention.of_view(session, at, ever=ever)
    return SearchResult(listed, len(found), page.start, is_cut, gaps, pruned, index.has_unindexed(session))


def _holders(session: Session, assets: set[str], at: int | None, ever: bool) -> set[str]:
    """A dropped asset holds nothing any more."""
    graph = Graph(session, at=at)
    graph.load(assets)
    return assets if ever else assets - graph.dropped


def hits(session: Session, assets: list[str], query: SearchQuery, tag: str | None) -> Iterator[SearchHit]:
    for start in range(0, len(assets), _AT_ONCE):
        chunk, graph = assets[start : start + _AT_ONCE], Graph(session, ever=True)
        schemas = known_schemas(session, graph, chunk)
        for asset, metadata in metadata_of(session, chunk).items():
            columns = _fitting_columns(metadata, schemas[asset], query, tag)
            about = metadata.kind, metadata.description, metadata.owners, metadata.tags
            yield SearchHit(asset, metadata.name, metadata.platform, *about, columns, asset in graph.dropped)


def _fitting_columns(
    metadata: AssetMetadata, schema: tuple[SchemaColumn, ...], query: SearchQuery, tag: str | None
) -> list[str]:
    """Those that hold the words which the asset's name doesn't."""
    in_name = rules.field(metadata.names)
    words = [word for word in query.words if word not in in_name] or query.words
    found = []
    for name in dict.fromkeys([*dict(flattened(schema)), *(meaning.name for meaning in metadata.columns.values())]):
        meaning = metadata.of(name)
        text = rules.field([name, meaning.description or "", *meaning.tags])
        is_tagged = tag and any(tag.casefold() in tag_spellings(each) for each in meaning.tags)
        if is_tagged or (words and all((word if len(word) > 2 else f" {word}") in text for word in words)):
            found.append(name)
    return found
