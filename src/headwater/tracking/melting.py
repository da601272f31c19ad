"""Keeps columns apart after they have been melted into one.

Each source of the melted values remembers its label, and the column of labels carries a `Labels` among its sources.
So a filter or a pivot on that column keeps only the sources of the labels that it picks.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from headwater.tracking.flows import DIRECT, NOTHING, Flow, Labels, Melted, union

KEPT = "KEPT"
"""Among what decides the rows: only these labels are left."""
_STORED = "STORED"
"""In place of a melt: the labels that a source had in its file, which no later step changes."""
MIXED = "Which of the melted columns it has is not known."


def marked(flow: Flow, melt: Hashable, label: Hashable) -> Flow:
    def mark(column: str | Melted) -> Melted:
        name, labels = column if isinstance(column, Melted) else (column, frozenset())
        return Melted(name, frozenset([*(each for each in labels if each[0] != melt), (melt, label)]))

    return frozenset((at, column and mark(column), how) for at, column, how in flow)


def labelled(melt: Hashable, pairs: Iterable[tuple[Hashable, Hashable]]) -> Flow:
    """The flow of a column in which each value stands for a label."""
    return frozenset([(Labels(melt, frozenset(pairs)), None, "IDENTITY")])


def melted(columns: Sequence[tuple[tuple[Hashable, ...], Flow]], levels: int = 1) -> tuple[list[Flow], list[Flow]]:
    """For columns whose labels have some levels: their flows, and that of each level's new column."""
    if len({flow for _, flow in columns}) < 2:
        return [flow for _, flow in columns], [NOTHING] * levels
    melt = frozenset(label for label, _ in columns)
    keys = [labelled(melt, ((label[level], label) for label in melt)) for level in range(levels)]
    return [marked(flow, melt, label) for label, flow in columns], keys


@lru_cache(4096)
def labels_in(flow: Flow, *kinds: str) -> tuple[Labels, ...]:
    return tuple(at for at, _, how in flow if type(at) is Labels and (not kinds or how in kinds))


def pairs_of(key: Flow) -> dict[Hashable, set[tuple[Hashable, Hashable]]]:
    """By melt, for a column whose values are known to stand for labels."""
    found: dict[Hashable, set[tuple[Hashable, Hashable]]] = {}
    for each in labels_in(key, "IDENTITY"):
        found.setdefault(each.melt, set()).update(each.pairs)
    return found


def keeping(key: Flow, values: Collection[Hashable]) -> Flow:
    """A key's flow, once it is known which of its values are kept."""
    known = labels_in(key, "IDENTITY")
    if not any(value in values for each in known for value, _ in each.pairs):
        return key
    kept = [Labels(melt, frozenset(p for p in pairs if p[0] in values)) for melt, pairs in pairs_of(key).items()]
    return key - {(each, None, "IDENTITY") for each in known} | {(each, None, KEPT) for each in kept}


def narrowed(flow: Flow, rows: Flow) -> Flow:
    """Without the sources whose labels are not kept."""
    for kept in labels_in(rows, KEPT):
        wanted = {label for _, label in kept.pairs}
        flow = frozenset(
            (at, column, how)
            for at, column, how in flow
            if not isinstance(column, Melted)
            or all(melt != kept.melt or label in wanted for melt, label in column.labels)
        )
    return flow


def is_ambiguous(flow: Flow, keys: Iterable[Labels]) -> bool:
    """Whether it has several of the labels that the keys choose among."""
    held = {pair for _, column, _ in flow if isinstance(column, Melted) for pair in column.labels}
    return any(sum(melt == key.melt for melt, _ in held) > 1 for key in keys)


def spread(flow: Flow, keys: Sequence[Flow], values: Sequence[Hashable]) -> Flow | None:
    """One column of a pivot, under these values of its keys. None if its sources can't be told."""
    kept = union(keeping(key, [value]) for key, value in zip(keys, values, strict=False))
    flow = narrowed(flow, kept)
    return None if is_ambiguous(flow, labels_in(kept, *DIRECT)) else flow


@lru_cache(4096)
def unmarked(flow: Flow, keys: Flow = NOTHING) -> Flow:
    """For values that are computed across rows. They mix the labels, unless the rows are grouped by those."""
    apart = {each.melt for each in labels_in(keys)} | {_STORED}

    def plain(column: str | Melted | None) -> str | Melted | None:
        if not isinstance(column, Melted):
            return column
        labels = frozenset(each for each in column.labels if each[0] in apart)
        return Melted(column.name, labels) if labels else column.name

    return frozenset((at, plain(column), how) for at, column, how in flow if type(at) is not Labels or at.melt in apart)


def read_back(flow: Flow, written: Flow) -> Flow:
    """A file's column, with the labels of what the run wrote to it."""
    marks = {column.labels if isinstance(column, Melted) else None for _, column, _ in written if column}
    if not (any(marks) or labels_in(written)):
        return flow
    own = (
        (at, Melted(str(name), mark | {(_STORED, mark)}) if mark else name, how)
        for at, name, how in flow
        for mark in marks or [None]
    )
    return frozenset(own) | (written - without_labels(written))


def behind(column: str | Melted | None, written: Mapping[str, Flow]) -> Flow | None:
    """What was written to a file's column, or to the rows of it that have some labels."""
    if not isinstance(column, Melted):
        return None if column is None else written.get(column)
    stored: Any = dict(column.labels).get(_STORED, ())
    kept = frozenset((Labels(melt, frozenset([(label, label)])), None, KEPT) for melt, label in stored)
    return narrowed(written[column.name], kept) if column.name in written else None


def is_long(flow: Flow) -> bool:
    """Whether it holds several melted columns."""
    marks = {column.labels for _, column, _ in flow if isinstance(column, Melted)}
    return len({frozenset(pair for pair in mark if pair[0] != _STORED) for mark in marks}) > 1


def by_name(flow: Flow) -> Flow:
    """As events have it, with no labels."""
    return frozenset((at, column.name if isinstance(column, Melted) else column, how) for at, column, how in flow)


def without_labels(flow: Flow) -> Flow:
    return frozenset(origin for origin in flow if type(origin[0]) is not Labels) if labels_in(flow) else flow
