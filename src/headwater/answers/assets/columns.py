"""Lists an asset's known columns, and finds the one that a user named."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from headwater.answers.assets.lookup import find_asset, nearest, not_found
from headwater.model import limits
from headwater.model.errors import AmbiguousNameError, NotFoundError, UsageError
from headwater.model.events.contents import EVERY_COLUMN, SchemaColumn, flattened
from headwater.model.names import fqn
from headwater.model.names.traits import Kind, column_identity, traits
from headwater.store.db.database import Session
from headwater.store.graph import names
from headwater.store.graph.graph import Graph

_MOST_NESTED = 4
_NESTING_TYPE = re.compile(r"(?i)struct|record|row|object|json|variant|map")


def columns_in_lineage(
    session: Session,
    assets: Collection[str],
    *,
    ever: bool = False,
    at: int | None = None,
    readers: set[int] | None = None,
) -> dict[str, list[str]]:
    found: dict[str, dict[str, str]] = {asset: {} for asset in assets}
    named = Graph(session, at=at, ever=ever).columns_named(assets, readers)
    for asset, column in sorted({each for each in named if each[0] in found}):
        if column and column != EVERY_COLUMN:
            found[asset].setdefault(column_identity(asset, column), column)
    return {asset: sorted(columns.values()) for asset, columns in found.items()}


def known_schemas(session: Session, graph: Graph, assets: Collection[str]) -> dict[str, tuple[SchemaColumn, ...]]:
    """Where nothing has given a schema, the columns that lineage names stand in for it."""
    schemas = graph.schemas(assets)
    unknown = columns_in_lineage(session, [asset for asset in assets if asset not in schemas], at=graph.at)
    return schemas | {
        asset: tuple(SchemaColumn(name, None, None, ()) for name in used) for asset, used in unknown.items()
    }


class KnownColumns:
    """Reads an asset's columns once, however many are looked up. Both mappings are by identity."""

    def __init__(self, session: Session, asset: str) -> None:
        self._session, self.asset = session, asset
        self._schema = Graph(session, ever=True).schemas([asset]).get(asset, ())
        self.in_schema = {column_identity(asset, name): name for name in dict(flattened(self._schema))}

    @cached_property
    def _in_lineage(self) -> dict[str, str]:
        named = columns_in_lineage(self._session, [self.asset], ever=True)[self.asset]
        return {column_identity(self.asset, name): name for name in named}

    def beyond_schema(self, column: str, suggested: Iterable[str], *, sure: bool = False) -> str:
        """One that the schema lacks, as lineage spells it, or as it is given where that may be right."""
        if found := self._in_lineage.get(column_identity(self.asset, column)):
            return found
        # A record's fields are often given only as its type.
        is_field = any(column.lower().startswith(f"{each.name.lower()}.") and _may_nest(each) for each in self._schema)
        if is_field or not (self._schema or sure):
            return column
        known = self._in_lineage | {column_identity(self.asset, name): name for name in suggested} | self.in_schema
        spelled = {name: name for name in sorted(known.values())}
        near = nearest(column, spelled) or list(spelled)[: limits.CANDIDATES]
        raise not_found("known column", column, near, self.asset)


def find_column(session: Session, asset: str, column: str, *, also: Iterable[str] = (), sure: bool = False) -> str:
    """As the asset spells it. Without a schema a misspelling can't be told, so any name passes unless `sure`."""
    columns = KnownColumns(session, asset)
    known = {column_identity(asset, name): name for name in also} | columns.in_schema
    return known.get(column_identity(asset, column)) or columns.beyond_schema(column, known.values(), sure=sure)


def _may_nest(column: SchemaColumn) -> bool:
    return not column.fields and bool(_NESTING_TYPE.search(column.type or "struct"))


def find_asset_or_column(session: Session, text: str, *, past: bool = False) -> tuple[str, str | None]:
    """`orders.amount` is a column of `orders` where no asset has that name."""
    try:
        return find_asset(session, text, past=past).asset, None
    except NotFoundError:
        parts = text.split(".")
        for cut in range(len(parts) - 1, max(0, len(parts) - 1 - _MOST_NESTED), -1):
            try:
                asset = find_asset(session, ".".join(parts[:cut]), suggest=False, past=past).asset
            except (NotFoundError, AmbiguousNameError):
                continue
            if _is_container(session, asset):
                break
            column = ".".join(parts[cut:])
            if traits(asset).kind is not Kind.PATH:
                return asset, find_column(session, asset, column, sure=asset.startswith("custom:"))
            try:
                return asset, find_column(session, asset, column, sure=True)
            except NotFoundError:  # it may as well be a file's extension
                break
        raise


def _is_container(session: Session, asset: str) -> bool:
    is_dataset = asset.startswith("bigquery:") and len(fqn.split(asset)[1]) < 3
    return is_dataset or bool(names.within(session, asset, 2))


def check_column(column: str | None) -> None:
    if column == "":
        raise UsageError("The column's name is empty.", hint="Name a column, or leave it out for the table.")


def find_subject(session: Session, text: str, column: str | None, *, past: bool = False) -> tuple[str, str | None]:
    """An asset and perhaps a column, however the two were given."""
    check_column(column)
    if column is None:
        return find_asset_or_column(session, text, past=past)
    return find_asset(session, text, past=past).asset, column
