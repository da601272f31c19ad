"""Walks the flows back from a result to the stored columns, and words what it finds as edges."""

from sqlglot import exp
from sqlglot.errors import ErrorLevel

from headwater.model.errors import shortened
from headwater.model.masking.sql import mask_sql
from headwater.sql import limits
from headwater.sql.dialects import Traits
from headwater.sql.flows.graph import AGGREGATION, IDENTITY, MASKED, READ, ROWS, THROUGH, Flow, FlowOrigin, Unresolved
from headwater.sql.gaps import past_limit
from headwater.sql.parsing.internals import copy_to_print
from headwater.sql.results import ColumnEdge, Subtype, Table

_SUBTYPES: tuple[Subtype, ...] = (
    *("IDENTITY", "TRANSFORMATION", "AGGREGATION"),
    *("JOIN", "GROUP_BY", "FILTER", "SORT", "WINDOW", "CONDITIONAL"),
)


class Tracer:
    """Gathers the edges, inputs and gaps of one target."""

    def __init__(self, traits: Traits, *, keeps_logic: bool = False) -> None:
        self.edges: list[ColumnEdge] = []
        self.inputs: dict[Table, None] = {}
        self.gaps: dict[Unresolved, None] = {}
        self.influences: list[tuple[FlowOrigin, str | None]] = []
        """The columns that change a column, or the rows, and have no edge for it."""
        self.left_open: list[Unresolved] = []
        """The gaps among those."""
        self.logic: dict[str | None, frozenset[str]] = {}
        """For each column, and for the rows: all the expressions and stored columns on the way to it."""
        self._met: list[exp.Expr] | None = [] if keeps_logic else None
        self._steps = 0
        self._texts: dict[int, str | None] = {}
        self._traits = traits

    def trace(self, flow: Flow, column: str | None) -> None:
        direct: dict[FlowOrigin, tuple[int, exp.Expr | None]] = {}
        indirect: dict[tuple[FlowOrigin, int], exp.Expr | None] = {}
        found = self._walk(flow)
        if self._met is not None:
            origins = (f"{table.parts[-1]}.{name}".lower() for (table, name), _, _ in found)
            self.logic[column] = frozenset([*origins, *map(self._plain_text, self._met)])
            self._met.clear()
        for origin, role, expression in found:
            if role == ROWS:
                self.influences.append((origin, column))
            elif role % MASKED > AGGREGATION:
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

    def _walk(self, start: Flow) -> list[tuple[FlowOrigin, int, exp.Expr | None]]:
        """Each stored column that feeds the flow, with its role and the last expression on its way."""
        found = []
        seen = {(start, IDENTITY)}
        pending: list[tuple[Flow, int, exp.Expr | None]] = [(start, IDENTITY, None)]
        while pending:
            flow, role, expression = pending.pop()
            origin = flow.origin
            if isinstance(origin, FlowOrigin):
                self.inputs[origin.table] = None
                if role != READ:
                    found.append((origin, role, expression))
            elif origin is not None:
                if role == ROWS:
                    self.left_open.append(origin)
                elif role != READ:
                    self.gaps[origin] = None
            else:
                through = THROUGH[role]
                if expression is None:
                    expression = flow.expression
                if self._met is not None and flow.expression is not None and role not in (ROWS, READ):
                    self._met.append(flow.expression)
                self._steps += len(flow.feeds)
                for inner, feeder in flow.feeds:
                    if (state := (feeder, through[inner])) not in seen:
                        seen.add(state)
                        pending.append((feeder, state[1], expression))
        if self._steps > limits.TRACE_STEPS:
            raise past_limit(f"takes over {limits.TRACE_STEPS:,} steps to trace")
        return found

    def _plain_text(self, node: exp.Expr) -> str:
        """Without the qualifiers and the case of its names, which can change while its meaning doesn't."""
        node = node.copy()
        for column in node.find_all(exp.Column):
            for part in ("table", "db", "catalog"):
                column.set(part, None)
        for name in node.find_all(exp.Identifier):
            name.args.update(this=name.name.lower(), quoted=False)
        return self._printed(node)

    def _printed(self, node: exp.Expr) -> str:
        try:
            return copy_to_print(node).sql(
                self._traits.grammar, copy=False, comments=False, unsupported_level=ErrorLevel.IGNORE
            )
        except Exception:  # sqlglot can't print all that it parses, and the edge stands without it
            return ""

    def _text(self, node: exp.Expr | None) -> str | None:
        if node is None:
            return None
        if id(node) not in self._texts:
            # Masked first, since an address or a secret that is cut in two can't be recognised.
            self._texts[id(node)] = shortened(mask_sql(self._printed(node)), limits.EXPRESSION_CHARACTERS) or None
        return self._texts[id(node)]
