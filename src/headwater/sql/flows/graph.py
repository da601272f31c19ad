"""The graph that a script's values form. It is built in one pass, and walked only from what is written."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from sqlglot import exp

from headwater.sql import limits
from headwater.sql.results import Table

# The role in which one value feeds another. These are plain integers because the walk is the hot loop.
IDENTITY, TRANSFORMATION, AGGREGATION, JOIN, GROUP_BY, FILTER, SORT, WINDOW, CONDITIONAL, ROWS, READ = range(11)
"""The first three are DIRECT. ROWS changes the number of rows, as DISTINCT does, and is a use but no edge.

READ makes the source's table an input, without an edge from a column.
"""
MASKED = 16
"""Added to a DIRECT role."""


def _through(outer: int, inner: int) -> int:
    outer_kind, inner_kind = outer % MASKED, inner % MASKED
    if max(outer_kind, inner_kind) >= ROWS:
        return max(outer_kind, inner_kind)
    if outer_kind > AGGREGATION:
        return outer_kind
    if inner_kind > AGGREGATION:
        return inner_kind
    return max(outer_kind, inner_kind) | (outer | inner) & MASKED


THROUGH = [[_through(outer, inner) for inner in range(2 * MASKED)] for outer in range(2 * MASKED)]
"""THROUGH[outer][inner] is the role of a value that feeds as `inner` something that feeds as `outer`."""


class FlowOrigin(NamedTuple):
    table: Table
    column: str | None
    """None for the table's rows."""


class Unresolved(NamedTuple):
    """Something unresolved. It is a problem only if it reaches a result."""

    message: str
    tables: tuple[Table, ...] = ()
    """Those whose schemas would resolve it."""
    column: str | None = None
    """The one name that it is about."""
    others: tuple[Table, ...] = ()
    """More tables that the name may belong to."""
    is_missing: bool = False
    """No table has the name, so the SQL fails as the schemas stand."""
    anywhere: bool = False


Texts = tuple[str, ...] | None
"""All that a string can be. It is empty for a variable that is not set, and None if they are not known."""


def one_of(choices: Sequence[Texts]) -> Texts:
    if None in choices:
        return None
    texts = tuple(dict.fromkeys(text for each in choices for text in each or ()))
    return texts if len(texts) <= limits.CONSTANT_TEXTS else None


class Flow:
    """A value, or what decides a relation's rows. Recursive CTEs make cycles of these."""

    __slots__ = ("_has_source", "by_name", "expression", "feeds", "fields", "origin", "stands_for", "starred", "texts")

    def __init__(
        self, feeds: list[tuple[int, "Flow"]] | None = None, origin: FlowOrigin | Unresolved | None = None
    ) -> None:
        self.feeds = [] if feeds is None else feeds
        self.origin = origin
        self.fields: dict[str, Flow] | None = None
        """Of a struct that the SQL builds, or of each element in an array of them, by lower-case name."""
        self.expression: exp.Expr | None = None
        self.stands_for: tuple[FlowOrigin, ...] = ()
        """In a union of stars: the stored columns that give it its name."""
        self.starred: Collection[str] = ()
        """Of a whole row: the fields that go when a stored table loses that column."""
        self.by_name: Callable[[str], Flow] | None = None
        """Of a record whose fields can't all be listed: any one of them."""
        self.texts: Texts = None
        self._has_source: bool | None = None

    @property
    def has_source(self) -> bool:
        """Whether a stored column or a gap feeds it, however far back. Ask only once all its feeds are there."""
        seen, pending = {self}, [self]
        while pending:
            flow = pending.pop()
            if flow.origin or flow._has_source:  # noqa: SLF001
                self._has_source = True
                return True
            if flow._has_source is None:  # noqa: SLF001
                pending += (new := {feeder for _, feeder in flow.feeds} - seen)
                seen |= new
        for flow in seen:
            flow._has_source = False  # noqa: SLF001
        return False

    def field(self, name: str) -> "Flow":
        if self.by_name:
            return self.by_name(name)
        if self.fields and (found := self.fields.get(name.lower())):
            return found
        return FieldFlow([(TRANSFORMATION, self)])


class FieldFlow(Flow):
    """A field of a struct that is followed as a whole. Only its expression says which."""

    __slots__ = ()


def stored_columns(flow: Flow) -> tuple[FlowOrigin, ...]:
    return (flow.origin,) if type(flow.origin) is FlowOrigin else flow.stands_for


def fed_by(flows: Iterable[Flow], role: int = IDENTITY) -> Flow:
    return Flow([(role, flow) for flow in flows])


def struct_of(fields: Iterable[tuple[str, Flow]]) -> Flow:
    named: dict[str, Flow] = {}
    for number, (name, flow) in enumerate(fields, 1):
        named[name.lower() if name and name.lower() not in named else f"_{number}"] = flow
    struct = fed_by(named.values(), TRANSFORMATION)
    struct.fields = named
    return struct


def wrapped(flow: Flow, role: int, others: Sequence[tuple[int, Flow]] = ()) -> Flow:
    """The value put into an array, or taken out of one. Its fields stay apart, and `others` feed each."""
    result = Flow([(role, flow), *others])
    if flow.fields:
        result.fields = {name: Flow([(role, each), *others]) for name, each in flow.fields.items()}
        for name, each in flow.fields.items():
            result.fields[name].fields = each.fields
            result.fields[name].stands_for = stored_columns(each) if name in flow.starred else ()
        result.starred = flow.starred
    if flow.by_name:
        result.by_name = lambda name: Flow([(role, flow.field(name)), *others])
    return result


def either(flows: Sequence[Flow]) -> Flow:
    """One of several values, as in a union. Structs match by position, and the first of them names the fields."""
    first = flows[0]
    if all(flow is first for flow in flows):
        return first
    result = fed_by(flows)
    if first.texts is not None:
        result.texts = one_of([flow.texts for flow in flows])
    if any(flow.by_name for flow in flows):
        result.by_name = cache(lambda name: either([flow.field(name) for flow in flows]))
    first = next((flow for flow in flows if flow.fields), first)
    if first.fields:
        others = [Flow([(TRANSFORMATION, flow)]) for flow in flows if len(flow.fields or ()) != len(first.fields)]
        alike = [list(flow.fields.values()) for flow in flows if flow.fields and len(flow.fields) == len(first.fields)]
        result.fields = {name: either([*(each[n] for each in alike), *others]) for n, name in enumerate(first.fields)}
    return result
