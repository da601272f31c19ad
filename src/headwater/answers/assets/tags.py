"""Propagates column tags along DIRECT edges, until a value is masked or a person clears the tag."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from headwater.answers.assets.column_index import ColumnIndex, column_names
from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.metadata import metadata_of
from headwater.model import times
from headwater.model.catalog.metadata import AssetMetadata, tag_spellings
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.lineage.exclusions import leaves_out
from headwater.model.names.traits import column_identity
from headwater.model.results.descriptions import InheritedTag, Place
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

_SENSITIVE = re.compile(
    r"(?<![a-z])(pii|phi|pci|spi|gdpr|hipaa|sensitiv\w+|confidential|restricted|secret|private|personal)(?![a-z])"
)
_DENIED = re.compile(r"(?<![a-z])(non?|not)[\W_]|[=:]\s*(false|no|none|public|low)$")


class TagPropagation:
    def __init__(
        self, session: Session, *, at: int | None = None, ever: bool = False, tagged_by: int = times.AFTER_ALL
    ) -> None:
        """`at` and `ever` choose the edges, and `tagged_by` the tags."""
        self._session, self._tagged_by = session, tagged_by
        self._graph = Graph(session, at=at, ever=ever, columns=True)
        self._dropped_assets = DroppedAssets(self._graph, ever=ever)
        self._metadata: dict[str, AssetMetadata] = {}
        self._gaps: dict[int, Edge] = {}
        self._traced: set[tuple[str, str]] = set()
        """The columns whose inherited tags are all known, so that no question walks a chain twice."""
        self._inherited: dict[str, list[InheritedTag]] = {}

    @property
    def gaps(self) -> list[Edge]:
        """Edges that a tag reached and could not follow, for lack of column lineage."""
        return list(self._gaps.values())

    def from_assets(self, assets: Collection[str], tag: str) -> dict[str, list[InheritedTag]]:
        """Everywhere that one tag goes."""
        return self.of_tags(assets, lambda each: tag.casefold() in tag_spellings(each))

    def of_tags(self, assets: Collection[str], is_wanted: Callable[[str], bool]) -> dict[str, list[InheritedTag]]:
        self._load(assets)
        seeds = [each for each in self._own_tags(assets) if is_wanted(each.tag)]
        return self._spread(seeds, lambda sources: self._dropped_assets.apply(self._graph.edges_out_of(sources)))

    def into(self, asset: str) -> list[InheritedTag]:
        """Every tag that reaches one asset."""
        out_of = self._untraced_edges(asset)
        self._load([asset, *out_of])
        seeds = [*self._own_tags(out_of), *(each for source in out_of for each in self._inherited.get(source, ()))]
        found = self._spread(seeds, lambda sources: [e for s in sources for e in out_of.get(s, {}).values()])
        for holder, tags in found.items():
            known = self._inherited.setdefault(holder, [])
            keys = set(map(_key, known))
            known += [each for each in tags if _key(each) not in keys]
        return self._inherited.get(asset, [])

    def _untraced_edges(self, asset: str) -> dict[str, dict[int, Edge]]:
        """Those that carry values towards the asset, by their sources."""
        out_of: dict[str, dict[int, Edge]] = {}
        reached = [(asset, EVERY_COLUMN)]
        while reached:
            frontier: dict[str, list[str]] = {}
            for point in reached:
                if point not in self._traced:
                    self._traced.add(point)
                    frontier.setdefault(point[0], []).append(point[1])
            wanted, reached = {target: column_names(own, target) for target, own in frontier.items()}, []
            for edge in filter(_carries_values, self._graph.edges_into(list(frontier))):
                for column in wanted[edge.target].touching(edge.target_column or ""):
                    out_of.setdefault(edge.source, {})[id(edge)] = edge
                    source_column = column if edge.source_column == EVERY_COLUMN else edge.source_column or ""
                    reached.append((edge.source, source_column))
        return out_of

    def sensitive_columns(self, asset: str) -> set[str]:
        """In lower case. It has EVERY_COLUMN if the asset itself is tagged as sensitive."""
        inherited = self.into(asset)
        return _sensitive(self._metadata[asset], inherited)

    def every_sensitive_column(self) -> dict[str, set[str]]:
        """As `sensitive_columns`, for the assets that have any. It reads only the lineage below sensitive tags."""
        for chunk in names.every_asset(self._session):
            found = metadata_of(self._session, chunk, self._tagged_by)
            self._metadata |= {asset: each for asset, each in found.items() if _sensitive(each, [])}
        seeds = [each for each in self._own_tags(self._metadata) if _is_sensitive(each.tag)]
        inherited = self._spread(seeds, self._graph.edges_out_of)
        return {asset: _sensitive(each, inherited.get(asset, [])) for asset, each in self._metadata.items()}

    def _load(self, assets: Iterable[str]) -> None:
        self._metadata |= metadata_of(self._session, set(assets) - self._metadata.keys(), self._tagged_by)

    def _own_tags(self, assets: Iterable[str]) -> list[InheritedTag]:
        return [
            InheritedTag(tag, meaning.name, [Place(asset, meaning.name)])
            for asset in sorted(assets)
            for meaning in self._metadata[asset].columns.values()
            for tag in meaning.tags
        ]

    def _spread(
        self, seeds: list[InheritedTag], edges_out_of: Callable[[list[str]], list[Edge]]
    ) -> dict[str, list[InheritedTag]]:
        found: dict[str, list[InheritedTag]] = {}
        seen, frontier = set(map(_key, seeds)), seeds
        while frontier:
            held: dict[str, list[InheritedTag]] = {}
            for each in frontier:
                held.setdefault(each.path[-1].fqn, []).append(each)
            edges, frontier = edges_out_of(list(held)), []
            self._gaps |= {id(edge): edge for edge in edges if edge.source_column is None}
            tags = {asset: ColumnIndex(((each.column, each) for each in own), asset) for asset, own in held.items()}
            self._load(edge.target for edge in edges)
            for passed in (passed for edge in edges for passed in self._passed(edge, tags[edge.source])):
                if _key(passed) not in seen:
                    seen.add(_key(passed))
                    frontier.append(passed)
                    found.setdefault(passed.path[-1].fqn, []).append(passed)
        return found

    def _passed(self, edge: Edge, held: ColumnIndex[InheritedTag]) -> Iterator[InheritedTag]:
        metadata = self._metadata[edge.target]
        for each in held.touching(edge.source_column or "") if _carries_values(edge) else ():
            source, column = edge.source_column or "", edge.target_column or ""
            if not leaves_out(edge, each.column):
                if column == EVERY_COLUMN:
                    column = each.column
                elif edge.subtype == "IDENTITY" and len(each.column) > len(source) and source != EVERY_COLUMN:
                    column += each.column[len(source) :]  # a field of a record that is copied whole
                meaning = metadata.columns.get(column_identity(edge.target, column))
                cleared = metadata.own.written.untagged | (meaning.written.untagged if meaning else set())
                if cleared.isdisjoint(tag_spellings(each.tag)):
                    yield InheritedTag(each.tag, column, [*each.path, Place(edge.target, column)])


def _sensitive(metadata: AssetMetadata, inherited: list[InheritedTag]) -> set[str]:
    tagged = [(each.column, each.tag) for each in inherited] + [(EVERY_COLUMN, tag) for tag in metadata.tags]
    tagged += [(meaning.name, tag) for meaning in metadata.columns.values() for tag in meaning.tags]
    return {column.lower() for column, tag in tagged if _is_sensitive(tag)}


def _is_sensitive(tag: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tag).lower()
    return bool(_SENSITIVE.search(words)) and not _DENIED.search(words)


def _carries_values(edge: Edge) -> bool:
    return edge.type == "DIRECT" and not edge.masking and bool(edge.target_column)


def _key(each: InheritedTag) -> tuple[str, str, str]:
    asset = each.path[-1].fqn
    return asset, column_identity(asset, each.column), each.tag.casefold()
