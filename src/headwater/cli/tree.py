"""Draws a trace as a tree. A branch that several paths share is drawn once, where it is nearest the root."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

import typer

from headwater.cli.terminal import counted, printable
from headwater.model import limits
from headwater.model.contents import EVERY_COLUMN, overlap
from headwater.model.errors import shortened
from headwater.model.results import Edge, Trace

End = tuple[str, str | None]
"""An asset, and a column or None for the whole of it."""

_LONGEST_NAME = 300
_GAPS_LISTED = 10


@dataclass
class _Branch:
    end: End
    edge: Edge | None = None
    is_repeat: bool = False
    children: "list[_Branch]" = field(default_factory=list)


def ends(edge: Edge, direction: str) -> tuple[End, End]:
    """The end nearer the root, then the other."""
    source, target = (edge.source, edge.source_column), (edge.target, edge.target_column)
    return (target, source) if direction == "upstream" else (source, target)


def evidence(edge: Edge) -> list[str]:
    how = " ".join(filter(None, [edge.type, edge.subtype])).lower().replace("_", " ")
    state = "past" if not edge.current else "stale" if edge.stale else ""
    seen = state and f"{state}, last seen {edge.last_seen:%Y-%m-%d}"
    return [note for note in (how, edge.masking and "masked", edge.job, edge.evidence, edge.description, seen) if note]


def tree(trace: Trace) -> Iterator[str]:
    root, drawn = _grown(trace)
    dropped = {node.fqn for node in trace.nodes if node.dropped}
    waiting = [(root, "", "")]
    while waiting:
        branch, own_indent, indent = waiting.pop()
        yield (
            own_indent
            + _label(branch, trace, dropped)
            + typer.style("  inside it", dim=True) * (branch is not root and not branch.edge)
        )
        for i, child in enumerate(reversed(branch.children)):
            waiting.append((child, indent + ("├── " if i else "└── "), indent + ("│   " if i else "    ")))
    yield from map(printable, _notes(trace, drawn, trace.root in dropped))


def _grown(trace: Trace) -> tuple[_Branch, int]:
    """Breadth first, so that a tree which is cut off keeps what is nearest."""
    undrawn: dict[str, list[Edge]] = defaultdict(list)
    for edge in trace.edges:
        undrawn[ends(edge, trace.direction)[0][0]].append(edge)
    root = _Branch((trace.root, trace.column))
    queue, expanded, drawn = deque([root]), dict[End, _Branch](), 0
    while queue:
        branch = queue.popleft()
        asset, column = branch.end[0], branch.end[1] and branch.end[1].lower()
        if first := expanded.get((asset, column)):
            branch.is_repeat = bool(first.children)
            continue
        expanded[asset, column] = branch
        own, others = list[Edge](), list[Edge]()
        for edge in undrawn[asset]:
            near = ends(edge, trace.direction)[0][1]
            (own if _touch(column, near and near.lower()) else others).append(edge)
        undrawn[asset] = others
        own.sort(key=lambda edge: (edge.type == "INDIRECT", str(ends(edge, trace.direction)[1]), edge.job or ""))
        branch.children = [_Branch(ends(edge, trace.direction)[1], edge) for edge in own[: limits.DRAWN_EDGES - drawn]]
        if branch is root:
            inside = [node.fqn for node in trace.nodes if node.contained]
            branch.children += [_Branch((name, None)) for name in inside[: limits.DRAWN_EDGES - len(branch.children)]]
        drawn += len(branch.children)
        queue += branch.children
    return root, drawn


def _touch(first: str | None, second: str | None) -> bool:
    return not first or not second or EVERY_COLUMN in (first, second) or first == second or overlap(first, second)


def _label(branch: _Branch, trace: Trace, dropped: set[str]) -> str:
    asset, column = branch.end
    text = typer.style(printable(shortened(asset, _LONGEST_NAME)), bold=branch.edge is None and asset == trace.root)
    if trace.column:
        text += " " + typer.style(printable(f"[{shortened(column or 'every column')}]"), fg="cyan")
    if asset in dropped:
        text += typer.style(" (dropped)", fg="red")
    if branch.edge:
        notes = evidence(branch.edge)
        if branch.edge.expression and branch.edge.subtype != "IDENTITY":
            notes.append(shortened(" ".join(branch.edge.expression.split()), 60))
        text += typer.style(printable("  " + " · ".join(shortened(note) for note in notes)), dim=True)
    return text + " (expanded elsewhere)" * branch.is_repeat


def _notes(trace: Trace, drawn: int, is_dropped: bool) -> Iterator[str]:
    total = len(trace.edges) + sum(node.contained for node in trace.nodes)
    if not total and not trace.truncated:
        hint = " --ever shows its past." if is_dropped else ""
        yield f"Nothing is known {trace.direction} of {'this column' if trace.column else 'it'}.{hint}"
    if drawn < total:
        yield f"Cut off at {drawn} of {total:,} edges. Use --depth for less, or --json for all."
    if trace.truncated:
        yield "Cut off by --depth: there is more beyond."
    if trace.gaps:
        yield f"Not followed, for lack of column lineage ({counted(len(trace.gaps), 'edge')}):"
        for gap in trace.gaps[:_GAPS_LISTED]:
            yield f"  {shortened(gap.source, _LONGEST_NAME)} → {shortened(gap.target, _LONGEST_NAME)}  {gap.job or ''}"
        if len(trace.gaps) > _GAPS_LISTED:
            yield "  and more; --json gives them all."
