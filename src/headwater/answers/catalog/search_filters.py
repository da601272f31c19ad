"""`search-filters`: the values that a search can be narrowed by."""

from collections.abc import Iterable

from headwater.answers.assets.metadata import metadata_of
from headwater.answers.catalog.search import platforms_of
from headwater.model import limits
from headwater.model.results.views import SearchFilters
from headwater.store.catalog import search as index
from headwater.store.db.database import Session


def search_filters(session: Session) -> SearchFilters:
    assets = index.one_of_each_sort(session, limits.FILTER_COMBINATIONS + 1)
    found = metadata_of(session, assets[: limits.FILTER_COMBINATIONS]).values()
    columns = [meaning for each in found for meaning in each.columns.values()]
    return SearchFilters(
        _distinct(platforms_of(each.fqn)[-1] for each in found),
        _distinct(each.kind for each in found),
        _distinct(owner for group in (found, columns) for each in group for owner in each.owners),
        _distinct(tag for group in (found, columns) for each in group for tag in each.tags),
        len(assets) > limits.FILTER_COMBINATIONS,
    )


def _distinct(values: Iterable[str]) -> list[str]:
    """A filter ignores case."""
    return [value for _, value in sorted({value.casefold(): value for value in sorted(set(values))}.items())]
