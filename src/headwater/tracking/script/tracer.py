"""The base of the tracing: what it has found so far, and the data that left a frame at each node of the script."""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from types import FrameType
from typing import Any, NamedTuple

from headwater.tracking.flows import direct_sources
from headwater.tracking.script import control, sites
from headwater.tracking.script.found import (
    CONSTANT,
    FRAME,
    Traced,
    joined,
    unsure,
)
from headwater.tracking.script.syntax import ScriptSource

MOST_STEPS = 5_000
_MOST_PASSES = 4


class Round(NamedTuple):
    """One round of a comprehension over names that are written out."""

    loop: ast.comprehension
    names: tuple[str, ...]
    number: int


class SourceTracer:
    def __init__(self, source: ScriptSource, frame: FrameType, names: dict[str, Any] | None = None) -> None:
        self.source, self._frame = source, frame
        self._globals = frame.f_globals if names is None else names
        self._running: dict[ast.AST, tuple[FrameType, ast.AST]] = {}
        """For each scope on the stack: its frame, and the node that it has reached."""
        for each in sites.script_frames(frame):
            if (site := sites.site_of(each)).source and site.node:
                self._running.setdefault(site.source.scope(site.node), (each, site.node))
        self._calls: tuple[ast.AST, ...] = ()
        """The calls through which the tracing has entered the function in hand."""
        self._rounds: tuple[Round, ...] = ()
        self._passed: dict[ast.AST, dict[str, Traced]] = {}
        self._earlier: dict[object, Traced] = {}
        self._found: dict[object, Traced | None] = {}
        self._has_cycle = False
        self._steps = 0
        self.asked_caller = False
        self.used_values = False
        """The answer holds only for the values that the variables have now."""

    def evaluate(self, node: ast.AST) -> Traced:
        raise NotImplementedError

    def trace(self, node: ast.AST) -> Traced:
        """A variable that a loop computes from itself needs several passes."""
        for _ in range(_MOST_PASSES):
            self._found, self._has_cycle, self._steps = {}, False, 0
            found = self.value(node)
            settled, self._earlier = self._earlier, {key: each for key, each in self._found.items() if each}
            if not self._has_cycle or settled == self._earlier:
                break
        return found

    def value(self, node: ast.AST) -> Traced:
        key = node, self._calls, self._rounds
        if key in self._found:
            self._has_cycle |= self._found[key] is None
            return self._found[key] or self._earlier.get(key, CONSTANT)
        self._steps += 1
        if self._steps > MOST_STEPS:
            return unsure(Traced(sites.escapes.everything))
        self._found[key] = None
        found = self._found[key] = self.evaluate(node)
        return found

    @contextmanager
    def in_round(self, current: Round) -> Iterator[None]:
        self._rounds += (current,)
        try:
            yield
        finally:
            self._rounds = self._rounds[:-1]

    def _is_repeated(self, node: ast.AST) -> bool:
        """It is in a loop that is over, so its last round stands for no other."""
        running = self._running.get(self.source.scope(node))
        around = control.loops(self.source, running[1]) if running and not self._calls else []
        places = [node, *self._calls]
        return any(loop not in around for place in places for loop in control.loops(self.source, place))

    def _is_latest(self, node: ast.AST) -> bool:
        """The data that left a frame there most recently is what the traced value has."""
        running = self._running.get(self.source.scope(self._calls[0])) if self._calls else None
        is_direct = not self._calls or (
            running and running[1] in [self._calls[0], *self.source.ancestors(self._calls[0])]
        )
        return bool(is_direct) and not self._is_repeated(node)

    def site_at(self, node: ast.AST) -> sites.Site | None:
        return sites.escapes.at(node)

    def escaped(self, node: ast.AST, site: sites.Site | None = None) -> Traced | None:
        """The data that left a frame at a node."""
        site = site or self.site_at(node)
        if site is None:
            return None
        latest = site.recent[-1]
        if site.is_exact and (latest.flow == site.ever or self._is_latest(node)):
            return latest
        if self._rounds and site.is_exact:
            taken = [data for data, _ in groupby(site.recent)]
            return (
                taken[self._rounds[-1].number]
                if len(taken) == len(self._rounds[-1].names)
                else unsure(Traced(site.ever))
            )
        # Of all that has left a frame in a helper, only what did so for the call in hand.
        caller = next(filter(None, map(sites.escapes.at, self._calls)), None)
        ever = (site.ever & caller.ever if caller else None) or site.ever
        if site.is_exact and ever <= latest.flow:
            return latest
        if site.is_exact and not latest.members and self._spans_all_rounds(self._calls[0] if self._calls else node):
            return Traced(ever, is_mixed=True, is_exact=not self._calls or direct_sources(ever) < 2)
        return unsure(Traced(ever))

    def _spans_all_rounds(self, node: ast.AST) -> bool:
        scope = self.source.scope(node)
        running = self._running.get(scope)
        is_shared = running and set(control.loops(self.source, running[1])) & set(control.loops(self.source, node))
        return not is_shared and control.is_called_once(self.source, scope)

    def escaped_in_turn(self, node: ast.AST, count: int) -> list[Traced] | None:
        """The data of the frames that are a call's arguments."""
        site = sites.escapes.at(node)
        if site is None or not (site.is_exact or site.is_in_library):
            return None
        taken = list(site.recent)[-count:]
        if site.is_exact and count == 1:
            return [self.escaped(node) or CONSTANT]
        is_all = joined(taken).flow == site.ever
        if site.is_in_library and not is_all and count > 1:  # a library may read a frame more than once
            return [Traced(site.ever)] * count if self._spans_all_rounds(node) and not self._is_repeated(node) else None
        if site.is_in_library and any(each.is_wide for each in taken):
            return None
        return taken if len(taken) == count and (is_all or self._is_latest(node)) else None

    def opened(self, node: ast.Call) -> Traced:
        """The files that a call has opened. A loop that gathers their rows has them all."""
        site = sites.escapes.at(node)
        # A generator opens its file only when something around its call runs over it.
        around = [each for call in self._calls[:1] for each in (call, *self.source.ancestors(call))]
        caller = next(filter(None, map(sites.escapes.at, around)), site)
        if not (site and caller):
            return CONSTANT
        is_latest = self._is_latest(node) and not (self._calls and self._is_repeated(node))
        return Traced(site.latest if is_latest else site.ever & caller.ever, is_exact=False, is_outside=True)

    def looped_over(self, loop: Any) -> Traced:
        """What a `for` runs over. Before Python 3.13 a frame is iterated at the loop's own position."""
        found = self.value(loop.iter)
        if found not in (FRAME, CONSTANT):
            return found
        if isinstance(loop, ast.For | ast.AsyncFor):
            return self.escaped(loop) or self.escaped(loop.iter) or CONSTANT
        holder: Any = self.source.parents[loop]
        over_frames = [each for each in holder.generators if each is loop or self.value(each.iter).is_frame]
        placed = sites.escapes.all_at(holder)
        if found == CONSTANT and (len(holder.generators) > 1 or not any(site.is_exact for site in placed)):
            return found
        if len(placed) == len(over_frames) or (len(over_frames) == 1 and len({site.ever for site in placed}) == 1):
            return self.escaped(loop.iter, placed[over_frames.index(loop)]) or CONSTANT
        return self.escaped(loop.iter) or unsure(*(Traced(site.ever) for site in placed))
