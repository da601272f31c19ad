"""How a function that touches no table makes its value from its arguments, so that its body is followed only once."""

from collections.abc import Callable, Sequence

from headwater.sql.flows.graph import IDENTITY, THROUGH, Flow, Unresolved
from headwater.sql.flows.relations import Column, Relation

Summary = list[tuple[int, int]]
"""Each role in which an argument feeds the value, with that argument's place."""


def summarised(follow: Callable[[list[Flow]], Relation], count: int) -> Summary | None:
    """`follow` runs the body on stand-ins for the arguments. None if it gives more than one plain value."""
    stand_ins = {Flow(origin=Unresolved("An argument")): place for place in range(count)}
    result = follow(list(stand_ins))
    value = result.items[0]
    if len(result.items) > 1 or not isinstance(value, Column) or value.name or value.flow.fields or value.flow.by_name:
        return None
    pending = [(value.flow, IDENTITY)]
    seen = set(pending)
    while pending:
        flow, role = pending.pop()
        for inner, feeder in flow.feeds:
            if (state := (feeder, THROUGH[role][inner])) not in seen:
                seen.add(state)
                pending.append(state)
    return sorted((role, stand_ins[flow]) for flow, role in seen if flow in stand_ins)


def applied(summary: Summary, arguments: Sequence[Flow]) -> Relation:
    return Relation([Column("", Flow([(role, arguments[place]) for role, place in summary]))], Flow())
