"""What a statement does to one table, and how flows join up through a temporary table."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from headwater.sources.analysis import AnalysisProblem, ProblemKind, StatementKind
from headwater.sources.events import EVERY_COLUMN
from headwater.sources.names import Dataset

_MOST_TEXTS = 20


class ColumnLink(NamedTuple):
    source: Dataset
    source_column: str
    column: str | None
    type: str = "DIRECT"
    subtype: str | None = None
    expression: str | None = None
    masking: bool = False


class ColumnUse(NamedTuple):
    source: Dataset
    how: str
    """`needs`, `passes` or `maybe`, as in a `TableUse`."""
    column: str


class TableFlow(Struct, frozen=True, eq=False):
    """Repeats share one, so it is compared and cached by identity."""

    kind: StatementKind
    target: Dataset | None
    sources: frozenset[Dataset] = frozenset()
    links: frozenset[ColumnLink] = frozenset()
    uses: frozenset[ColumnUse] = frozenset()
    schema: tuple[tuple[str, str | None], ...] | None = None
    keys: frozenset[str] = frozenset()
    """The shapes and tables that it comes of, which tell its job from others."""
    texts: tuple[str, ...] = ()
    problems: tuple[AnalysisProblem, ...] = ()
    renamed_from: Dataset | None = None
    partition_of: Dataset | None = None

    @property
    def columns(self) -> tuple[str, ...] | None:
        return tuple(name for name, _ in self.schema) if self.schema else None


def copy_of(source: Dataset, target: Dataset) -> TableFlow:
    uses = frozenset([ColumnUse(source, "passes", EVERY_COLUMN)])
    return TableFlow(StatementKind.CREATE_TABLE, target, frozenset([source]), uses=uses)


@lru_cache(maxsize=1_024)
def unknown(target: Dataset, when: str = "before this history begins") -> TableFlow:
    message = f"It reads a temporary table that was filled {when}."
    return TableFlow(
        StatementKind.CREATE_TABLE, target, problems=(AnalysisProblem(1, ProblemKind.UNSUPPORTED, message),)
    )


@lru_cache(maxsize=4_096)
def retargeted(flow: TableFlow, target: Dataset) -> TableFlow:
    kind = flow.kind if flow.kind is StatementKind.CREATE_VIEW else StatementKind.CREATE_TABLE
    return replace(flow, kind=kind, target=target)


@lru_cache(maxsize=4_096)
def emptied(flow: TableFlow) -> TableFlow:
    return TableFlow(flow.kind, flow.target, schema=flow.schema)


@lru_cache(maxsize=4_096)
def added(first: TableFlow, second: TableFlow) -> TableFlow:
    """Both wrote one table."""
    is_repeat = second.keys and second.keys <= first.keys and not second.partition_of
    if is_repeat and second.links <= first.links and second.sources <= first.sources:
        return first
    return replace(
        _with_history(first, second),
        sources=first.sources | second.sources,
        links=first.links | second.links,
        uses=first.uses | second.uses,
        schema=second.schema or first.schema,
        partition_of=second.partition_of or first.partition_of,
    )


def through(flow: TableFlow, contents: Mapping[Dataset, TableFlow]) -> TableFlow:
    """With each of those tables replaced by what it was made from."""
    for table in sorted(contents):
        flow = _through(flow, table, contents[table])
    return flow


@lru_cache(maxsize=8_192)
def _through(flow: TableFlow, table: Dataset, content: TableFlow) -> TableFlow:
    links = {link for link in flow.links if link.source != table}
    links |= {link for link in content.links if link.column is None}
    uses = {use for use in flow.uses if use.source != table} | {use for use in content.uses if use.how != "passes"}
    starred = [use.source for use in content.uses if (use.how, use.column) == ("passes", EVERY_COLUMN)]
    made: dict[str, list[ColumnLink]] = {}
    for link in content.links:
        made.setdefault((link.column or "").lower(), []).append(link)

    def origins(column: str) -> list[ColumnLink]:
        passed = [ColumnLink(starred[0], column, column, "DIRECT", "IDENTITY")] if len(starred) == 1 else []
        return made.get(column.lower()) or passed

    for link in (each for each in flow.links if each.source == table):
        links.update(_joined(origin, link) for origin in origins(link.source_column))
    for use in (each for each in flow.uses if each.source == table):
        if use.column == EVERY_COLUMN:
            uses.update(use._replace(source=source) for source in starred)
        else:
            uses.update(use._replace(source=e.source, column=e.source_column) for e in origins(use.column))
    return replace(
        _with_history(content, flow),
        kind=flow.kind,
        target=flow.target,
        schema=flow.schema,
        sources=flow.sources - {table} | content.sources,
        links=frozenset(links),
        uses=frozenset(uses),
    )


def _joined(origin: ColumnLink, link: ColumnLink) -> ColumnLink:
    telling = max(
        link, origin, key=lambda e: (e.type == "INDIRECT", e.subtype == "AGGREGATION", e.subtype != "IDENTITY")
    )
    return telling._replace(
        source=origin.source,
        source_column=origin.source_column,
        column=link.column,
        masking=origin.masking or link.masking,
    )


def _with_history(first: TableFlow, second: TableFlow) -> TableFlow:
    texts = tuple(dict.fromkeys(first.texts + second.texts))[-_MOST_TEXTS:]
    problems = tuple(dict.fromkeys(first.problems + second.problems))[:_MOST_TEXTS]
    return replace(first, keys=first.keys | second.keys, texts=texts, problems=problems)
