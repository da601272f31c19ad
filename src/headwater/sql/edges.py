"""Walks the flows back from a result to the stored columns, and words what it finds as edges."""

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from headwater.model.errors import shortened
from headwater.sql import limits
from headwater.sql.dialects import Traits
from headwater.sql.flows import AGGREGATION, IDENTITY, MASKED, READ, THROUGH, Flow, Gap, Origin
from headwater.sql.gaps import past_limit
from headwater.sql.results import ColumnEdge, Subtype, Table

_SUBTYPES: tuple[Subtype, ...] = (
    *("IDENTITY", "TRANSFORMATION", "AGGREGATION"),
    *("JOIN", "GROUP_BY", "FILTER", "SORT", "WINDOW", "CONDITIONAL"),
)


class Tracer:
    """Gathers the edges, inputs and gaps of one target."""

    def __init__(self, traits: Traits) -> None:
        self.edges: list[ColumnEdge] = []
        self.inputs: dict[Table, None] = {}
        self.gaps: dict[Gap, None] = {}
        self._steps = 0
        self._texts: dict[int, str | None] = {}
        self._traits = traits

    def trace(self, flow: Flow, column: str | None) -> None:
        direct: dict[Origin, tuple[int, exp.Expr | None]] = {}
        indirect: dict[tuple[Origin, int], exp.Expr | None] = {}
        for origin, role, expression in self._walk(flow):
            if role % MASKED > AGGREGATION:
                indirect.setdefault((origin, role), expression)
            elif earlier := direct.get(origin):
                # A column is masked only if it is masked on every path.
                strongest = max(role % MASKED, earlier[0] % MASKED) | role & earlier[0] & MASKED
                direct[origin] = (strongest, earlier[1] or expression)
            else:
                direct[origin] = (role, expression)
        edges = [
            ColumnEdge(
                table, name or "", column, "DIRECT", _SUBTYPES[role % MASKED], self._text(node) or name, role >= MASKED
            )
            for (table, name), (role, node) in direct.items()
        ]
        edges += [
            ColumnEdge(
                table, name or "", column, "INDIRECT", _SUBTYPES[role], None if column is None else self._text(node)
            )
            for ((table, name), role), node in indirect.items()
        ]
        self.edges += sorted(edges, key=lambda edge: (edge.type, edge.source.parts, edge.source_column, edge.subtype))

    def _walk(self, start: Flow) -> list[tuple[Origin, int, exp.Expr | None]]:
        """Each stored column that feeds the flow, with its role and the last expression on its way."""
        found = []
        seen = {(start, IDENTITY)}
        pending: list[tuple[Flow, int, exp.Expr | None]] = [(start, IDENTITY, None)]
        while pending:
            flow, role, expression = pending.pop()
            origin = flow.origin
            if isinstance(origin, Origin):
                self.inputs[origin.table] = None
                if role != READ:
                    found.append((origin, role, expression))
            elif origin is not None:
                if role != READ:
                    self.gaps[origin] = None
            else:
                through = THROUGH[role]
                if expression is None:
                    expression = flow.expression
                self._steps += len(flow.feeds)
                for inner, feeder in flow.feeds:
                    if (state := (feeder, through[inner])) not in seen:
                        seen.add(state)
                        pending.append((feeder, state[1], expression))
        if self._steps > limits.TRACE_STEPS:
            raise past_limit(f"takes over {limits.TRACE_STEPS:,} steps to trace")
        return found

    def _text(self, node: exp.Expr | None) -> str | None:
        if node is None:
            return None
        if id(node) not in self._texts:
            try:
                text = node.sql(self._traits.grammar, comments=False, unsupported_level=ErrorLevel.IGNORE)
            except Exception:  # sqlglot can't print all that it parses, and the edge stands without it
                text = ""
            self._texts[id(node)] = shortened(text, limits.EXPRESSION_CHARACTERS) or None
        return self._texts[id(node)]
