"""A flow is the set of source columns that a column is made from. As a set, it doesn't grow in a loop."""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from headwater.sources.names.datasets import Dataset


class FlowGap(NamedTuple):
    location: str
    reason: str


class Labels(NamedTuple):
    """Among the sources of a column that says which of some melted columns each row has."""

    melt: Hashable
    pairs: frozenset[tuple[Hashable, Hashable]]
    """Each of its values, with a label that it stands for."""


class Melted(NamedTuple):
    """A source column that reaches only the rows with these labels, one for each melt."""

    name: str
    labels: frozenset[tuple[Hashable, Hashable]]


Origin = tuple[Dataset | FlowGap | Labels, str | Melted | None, str]
"""A dataset, its column, and how that gets here: an OpenLineage subtype, or one of the four kinds below."""
Flow = frozenset[Origin]

READ = "READ"
"""The dataset's rows get here."""
ASSUMED = "ASSUMED"
"""The dataset went into something opaque that gets here."""
GAP = "GAP"
CHOICE = "CHOICE"
"""It picks among constants, so the result is nothing but a recoding of it."""

NOTHING: Flow = frozenset()
DIRECT = ("AGGREGATION", "TRANSFORMATION", CHOICE, "IDENTITY")
"""From the strongest to the weakest."""
_REMEMBERED = 4096


class FrameLineage:
    """The immutable lineage of a frame, with a flow for each column. A series or a plain value has one flow."""

    __slots__ = ("cache", "cells", "flows", "header", "index", "rows")

    def __init__(
        self,
        flows: tuple[Flow, ...],
        rows: Flow = NOTHING,
        index: tuple[Flow, ...] = (),
        header: tuple[Flow, ...] = (),
        cells: dict[Hashable, Flow] | None = None,
    ) -> None:
        self.flows = flows
        """By position, so that giving a frame new labels needs no attention."""
        self.rows = rows
        """What decides which rows there are."""
        self.index = index if any(index) else ()
        self.header = header
        """For each level of the column labels, where those are data, as after a pivot."""
        self.cells = cells
        """For a series that runs across a frame's columns, such as a row: the flow of each label."""
        self.cache: object = None

    @property
    def whole(self) -> Flow:
        return union((*self.flows, self.rows))


class Columns(NamedTuple):
    """Flows by column name. Lineage passes from one library to another in this form."""

    named: list[tuple[str, Flow]]
    rows: Flow = NOTHING

    @property
    def whole(self) -> Flow:
        return union(flow for _, flow in self.named) | self.rows


class Fitted(NamedTuple):
    """What a model has learnt from."""

    features: tuple[Flow, ...] = ()
    whole: Flow = NOTHING
    """What its predictions owe to it: the columns that it uses, or the file that it is saved in."""


def union(flows: Iterable[Flow]) -> Flow:
    return NOTHING.union(*flows)


@lru_cache(_REMEMBERED)
def both(first: Flow, second: Flow) -> Flow:
    return first | second


def stored(dataset: Dataset, names: Iterable[str]) -> Columns:
    named: list[tuple[str, Flow]] = [(name, frozenset([(dataset, name, "IDENTITY")])) for name in names]
    return Columns(named, frozenset([(dataset, None, READ)]))


@lru_cache(_REMEMBERED)
def through(flow: Flow, kind: str) -> Flow:
    """The flow after a step of that kind. What was indirect stays as it was."""
    if kind == "IDENTITY":
        return flow
    kept = "AGGREGATION" if kind in DIRECT else None
    return frozenset((at, column, kind if how in DIRECT and how != kept else how) for at, column, how in flow)


def derived(*flows: Flow) -> Flow:
    return through(union(flows), "TRANSFORMATION")


def aggregated(flow: Flow) -> Flow:
    return through(flow, "AGGREGATION")


@lru_cache(_REMEMBERED)
def total(flow: Flow, rows: Flow) -> Flow:
    """A column's aggregate, as one plain value."""
    return aggregated(flow) | rows


@lru_cache(_REMEMBERED)
def operated(first: Flow, second: Flow, rows: Flow, index: tuple[Flow, ...]) -> FrameLineage:
    """A series that is computed from two others with the same rows."""
    return FrameLineage((derived(first, second),), rows, index)


@lru_cache(_REMEMBERED)
def chosen(values: Flow, conditions: Flow) -> Flow:
    """One of some values, picked by conditions."""
    if all(how == CHOICE or (how not in DIRECT and how != GAP) for _, _, how in values):
        return values | through(conditions, CHOICE)
    return derived(values) | through(conditions, "CONDITIONAL") if conditions else values


@lru_cache(_REMEMBERED)
def opaque(flow: Flow, gap: FlowGap) -> Flow:
    """Of what goes into an opaque step, only the datasets are kept."""
    return frozenset([(gap, None, GAP), *((at, None, ASSUMED) for at, _, _ in flow if isinstance(at, Dataset))])


def direct_sources(flow: Flow) -> int:
    return len({(at, column) for at, column, how in flow if how in DIRECT and column is not None})


def columns_in(flow: Flow) -> set[object]:
    return {origin[:2] for origin in flow if origin[1] is not None}


def stacked(parts: Iterable[Columns]) -> Columns:
    """One below the other, matched by name."""
    named: dict[str, Flow] = {}
    rows = NOTHING
    for part in parts:
        rows |= part.rows
        for name, flow in part.named:
            named[name] = named.get(name, NOTHING) | flow
    return Columns(list(named.items()), rows)
