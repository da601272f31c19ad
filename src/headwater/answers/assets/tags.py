"""Propagates column tags along DIRECT edges, until a value is masked or a person clears the tag."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator

from headwater.answers.assets.dropped import DroppedAssets
from headwater.answers.assets.metadata import metadata_of
from headwater.model import times
from headwater.model.catalog.metadata import AssetMetadata, tag_spellings
from headwater.model.events.contents import EVERY_COLUMN, overlap
from headwater.model.lineage.exclusions import leaves_out
from headwater.model.names.traits import Kind, column_identity, traits
from headwater.model.results.descriptions import InheritedTag, Place
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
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
        self.gaps: list[Edge] = []
        """Edges that a tag reached and could not follow, for lack of column lineage."""

    def from_assets(self, assets: Collection[str], tag: str) -> dict[str, list[InheritedTag]]:
        """Everywhere that one tag goes."""
        return self.of_tags(assets, lambda each: tag.casefold() in tag_spellings(each))

    def of_tags(self, assets: Collection[str], is_wanted: Callable[[str], bool]) -> dict[str, list[InheritedTag]]:
        self._load(assets)
        seeds = [each for each in self._own_tags(assets) if is_wanted(each.tag)]
        return self._spread(seeds, lambda sources: self._dropped_assets.apply(self._graph.edges_out_of(sources)))

    def into(self, asset: str) -> list[InheritedTag]:
        """Every tag that reaches one asset."""
        out_of: dict[str, list[Edge]] = {}
        frontier: dict[str, set[str]] = {asset: {EVERY_COLUMN}}
        seen = {(asset, EVERY_COLUMN)}
        while frontier:
            edges, following = self._graph.edges_into(list(frontier)), dict[str, set[str]]()
            for edge in filter(_carries_values, edges):
                for wanted in frontier[edge.target]:
                    if _touches(edge.target, wanted, edge.target_column or ""):
                        out_of.setdefault(edge.source, []).append(edge)
                        column = wanted if edge.source_column == EVERY_COLUMN else edge.source_column or ""
                        if (edge.source, column) not in seen:
                            seen.add((edge.source, column))
                            following.setdefault(edge.source, set()).add(column)
            frontier = following
        self._load([asset, *out_of])
        found = self._spread(self._own_tags(out_of), lambda sources: [e for s in sources for e in out_of.get(s, ())])
        return found.get(asset, [])

    def sensitive_columns(self, asset: str) -> set[str]:
        """In lower case. It has EVERY_COLUMN if the asset itself is tagged as sensitive."""
        tagged = [(each.column, each.tag) for each in (*self.into(asset), *self._own_tags([asset]))]
        tagged += [(EVERY_COLUMN, tag) for tag in self._metadata[asset].tags]
        return {column.lower() for column, tag in tagged if _is_sensitive(tag)}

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
        def key(each: InheritedTag) -> tuple[str, str, str]:
            asset = each.path[-1].fqn
            return asset, column_identity(asset, each.column), each.tag.casefold()

        found: dict[str, list[InheritedTag]] = {}
        seen, frontier = set(map(key, seeds)), seeds
        while frontier:
            held: dict[str, list[InheritedTag]] = {}
            for each in frontier:
                held.setdefault(each.path[-1].fqn, []).append(each)
            edges, frontier = edges_out_of(list(held)), []
            self.gaps += [edge for edge in edges if edge.source_column is None and edge not in self.gaps]
            self._load(edge.target for edge in edges)
            for passed in (passed for edge in edges for passed in self._passed(edge, held[edge.source])):
                if key(passed) not in seen:
                    seen.add(key(passed))
                    frontier.append(passed)
                    found.setdefault(passed.path[-1].fqn, []).append(passed)
        return found

    def _passed(self, edge: Edge, held: list[InheritedTag]) -> Iterator[InheritedTag]:
        metadata = self._metadata[edge.target]
        for each in held if _carries_values(edge) else ():
            source, column = edge.source_column or "", edge.target_column or ""
            if _touches(edge.source, each.column, source) and not leaves_out(edge, each.column):
                if column == EVERY_COLUMN:
                    column = each.column
                elif edge.subtype == "IDENTITY" and len(each.column) > len(source) and source != EVERY_COLUMN:
                    column += each.column[len(source) :]  # a field of a record that is copied whole
                meaning = metadata.columns.get(column_identity(edge.target, column))
                cleared = metadata.own.written.untagged | (meaning.written.untagged if meaning else set())
                if cleared.isdisjoint(tag_spellings(each.tag)):
                    yield InheritedTag(each.tag, column, [*each.path, Place(edge.target, column)])


def _is_sensitive(tag: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", tag).lower()
    return bool(_SENSITIVE.search(words)) and not _DENIED.search(words)


def _carries_values(edge: Edge) -> bool:
    return edge.type == "DIRECT" and not edge.masking and bool(edge.target_column)


def _touches(asset: str, first: str, second: str) -> bool:
    first, second = column_identity(asset, first), column_identity(asset, second)
    return (
        first == second
        or EVERY_COLUMN in (first, second)
        or (traits(asset).kind is not Kind.PATH and overlap(first, second))
    )
