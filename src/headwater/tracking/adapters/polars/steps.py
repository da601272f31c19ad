"""One operation on a polars frame, and the lineage of a lazy one, which is worked out only when it runs."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from headwater.tracking import melting, tags
from headwater.tracking.adapters.polars import expressions
from headwater.tracking.capture import conversions, file_io, recording
from headwater.tracking.capture.calls import Call, known_flow
from headwater.tracking.flows import (
    NOTHING,
    Columns,
    Flow,
    FlowGap,
    FrameLineage,
    derived,
    direct_sources,
    opaque,
    union,
)
from headwater.tracking.script import sites
from headwater.tracking.silence import Silence

_MOST_TREES = 1_024
_trees: dict[str, tuple[expressions.ExpressionNode, str | None]] = {}


class Deferred:
    """A lazy frame's lineage, not yet computed: asking for its columns would open its files too early."""

    __slots__ = ("columns", "parents", "step", "work")

    def __init__(self, step: "FrameStep | None", work: Any, parents: list["Deferred"]) -> None:
        self.step, self.work, self.parents = step, work, parents
        self.columns: Columns | None = None

    def force(self) -> Columns:
        waiting = [self]
        while waiting:  # a loop can make a chain too long for recursion
            if pending := [each for each in waiting[-1].parents if each.columns is None]:
                waiting += pending
            elif (last := waiting.pop()).columns is None:
                assert last.step
                with Silence():
                    last.columns = last.step.worked_out(last.work)
        assert self.columns is not None
        return self.columns


class FrameStep(Call):
    """One call on a frame, with the lineage that its arguments had at the time."""

    __slots__ = ("_known", "_plain", "_site", "names")

    def __init__(self, call: Call) -> None:
        super().__init__(call.operation, tuple(map(_seen, call.args)), call.kwargs)
        self.result, self.before = call.result, call.before
        self.held = call.held or (groups if call.args and type(groups := tags.get(call.args[0])) is FrameStep else None)
        self._known: dict[int, Any] = {}
        self._plain: dict[int, Flow] = {}
        self._site: sites.Site | None = None
        self.names: Sequence[str] = ()
        """Of the result's columns."""

    def note(self) -> list[Deferred]:
        frame = sites.script_frame()
        self._site = sites.site_of(frame) if frame else None
        named = self.held.values() if type(self.held) is dict else ()
        for value in expressions.flattened([*self.args, *self.kwargs.values(), *named]):
            if (known := tags.get(value)) is None and is_frame(value):
                known = file_io.unknown(self)
            if known is not None:
                self._known[id(value)] = tags.columns_of(value) if type(known) is FrameLineage else known
            elif not isinstance(value, str):
                self._plain[id(value)] = super().flow(value, is_data=type(value).__name__ == "ndarray")
        return [each for each in self._known.values() if type(each) is Deferred]

    def flow(self, value: Any, *, is_data: bool = False) -> Flow:
        if self._site is None:
            return super().flow(value, is_data=is_data)
        return self.of(value).whole if id(value) in self._known else self._plain.get(id(value), NOTHING)

    def gap(self, flow: Flow, reason: str | None = None) -> Flow:
        if self._site is None:
            return super().gap(flow, reason)
        return opaque(flow, FlowGap(self._site.location, reason or f"{self.name}() is not followed."))

    def of(self, thing: Any) -> Columns:
        known: Any = self._known.get(id(thing))
        if known is None and (columns := columns_of(thing)):
            return columns
        known = file_io.unknown(self) if known is None else known
        if type(known) is Deferred:
            return known.force()
        return known if type(known) is Columns else Columns([(name, known) for name in names_of(thing) or ()])

    def worked_out(self, work: Callable[["FrameStep"], Columns]) -> Columns:
        try:
            self.names = names_of(self.result) or ()
            return work(self)
        except Exception as error:
            recording.fault(self.name, error)
            return unfollowed(self)

    def by_name(self, known: dict[str, Flow], rows: Flow) -> Columns:
        return Columns([(name, known.get(name, NOTHING)) for name in self.names], rows)

    def outputs(self, frame: Any, source: Columns, value: Any, name: str | None = None) -> list[tuple[str, Flow]]:
        """The columns that one argument of `select` or the like makes."""
        polars, known = sys.modules["polars"], dict(source.named)
        if isinstance(value, str) and value in known:
            return [(name or value, known[value])]
        if isinstance(value, str | polars.DataType | type):
            value = polars.col(value)
        if not expressions.is_expression(value):
            own = getattr(value, "name", None) if isinstance(value, polars.Series) else "literal"
            return [(name or own or "", self.flow(value) - source.rows)]
        node, own = _tree(value)
        extra = derived(self.flow(value)) - source.rows

        def expand(selector: Any) -> list[str]:
            return frame.lazy().select(selector).collect_schema().names()  # type: ignore[no-any-return]

        found = expressions.flows(node, lambda column: known.get(column, NOTHING), expand)
        names = [name or own] if (name or own) and len(found) == 1 else expand(value)
        if len(names) != len(found):  # the fields of a struct
            whole = union(found)
            found = [whole if direct_sources(whole) < 2 else self.gap(whole, _STRUCT)] * len(names)
        if "struct.field" in str(value):
            found = [flow if direct_sources(flow) < 2 else self.gap(flow, _STRUCT) for flow in found]
        picks = [melting.is_ambiguous(flow, melting.labels_in(flow, "FILTER", "CONDITIONAL")) for flow in found]
        found = [
            self.gap(flow, melting.MIXED) if is_unsure else flow for flow, is_unsure in zip(found, picks, strict=True)
        ]
        return [(str(each), flow | extra) for each, flow in zip(names, found, strict=True)]

    def made(self, frame: Any, source: Columns, given: Any, named: dict[str, Any]) -> list[tuple[str, Flow]]:
        found = [pair for value in expressions.flattened(given) for pair in self.outputs(frame, source, value)]
        return found + [pair for name, value in named.items() for pair in self.outputs(frame, source, value, name)]

    def keys(self, frame: Any, source: Columns, *given: Any) -> list[tuple[str, Flow]]:
        """The columns that some optional arguments make."""
        return self.made(frame, source, [each for each in expressions.flattened(given) if each is not None], {})

    def reads(self, frame: Any, source: Columns, *given: Any) -> Flow:
        return union(flow for _, flow in self.keys(frame, source, given))


_STRUCT = "Unnesting a struct of several columns is not followed."


def _seen(value: Any) -> Any:
    return value.seen if type(value).__name__ == "Drained" else value


def _tree(expression: Any) -> tuple[expressions.ExpressionNode, str | None]:
    text = str(expression)
    if (found := _trees.get(text)) is None:
        if len(_trees) >= _MOST_TREES:
            _trees.clear()
        meta = expression.meta
        name = None if meta.has_multiple_outputs() else meta.output_name(raise_if_undetermined=False)
        found = _trees[text] = expressions.tree(expression), name
    return found


def is_frame(thing: object) -> bool:
    polars = sys.modules["polars"]
    return isinstance(thing, polars.DataFrame | polars.LazyFrame | polars.Series)


def is_lazy(thing: object) -> bool:
    return isinstance(thing, sys.modules["polars"].LazyFrame)


def names_of(thing: Any) -> Sequence[str] | None:
    if isinstance(thing, sys.modules["polars"].DataFrame):
        return thing.columns  # type: ignore[no-any-return]
    if is_lazy(thing):
        return thing.collect_schema().names()  # type: ignore[no-any-return]
    return [thing.name] if is_frame(thing) else None


def columns_of(thing: Any) -> Columns | None:
    known = tags.get(thing)
    if type(known) is Deferred:
        return known.force()
    names = names_of(thing) if type(known) is FrameLineage else None
    if names is None or len(names) != len(known.flows):
        return None
    return Columns(list(zip(names, known.flows, strict=True)), known.rows)


def adopt(thing: Any, columns: Columns) -> None:
    conversions.adopt(thing, columns, names_of(thing) or (), is_single=isinstance(thing, sys.modules["polars"].Series))


def adopt_part(part: Any, source: Columns) -> None:
    """For a frame or a series that has some of the source's columns."""
    names = names_of(part) or ()
    adopt(part, Columns([pair for pair in source.named if pair[0] in names], source.rows))


def unfollowed(step: FrameStep) -> Columns:
    given = expressions.flattened([*step.args, *step.kwargs.values()])
    whole = union(step.of(each).whole if is_frame(each) else known_flow(each) or NOTHING for each in given)
    if type(step.held) is FrameStep:
        whole |= step.held.of(step.held.args[0]).whole
    flow = step.gap(whole)
    return Columns([(name, flow) for name in step.names], NOTHING if step.names else flow)


def rule_of(work: Callable[[FrameStep], Columns]) -> Callable[[Call], None]:
    """Does the work at once for an eager result, and puts it off for a lazy one."""

    def rule(call: Call) -> None:
        step, result = FrameStep(call), call.result
        if is_lazy(result):
            parents = step.note()
            parents += step.held.before if type(step.held) is FrameStep else []
            # The frame's own tag must not keep it alive.
            step.result = result.clone()
            tags.put(result, Deferred(step, work, parents))
        elif is_frame(result):
            columns = step.worked_out(work)
            tags.put(result, FrameLineage(tuple(flow for _, flow in columns.named), columns.rows))
        elif result is not None:
            sites.escape(union(step.of(each).whole for each in call.args[:1]), is_exact=False)

    return rule
