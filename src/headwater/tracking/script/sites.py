"""The script's call sites, and the data that was taken out of a frame at each."""

import ast
import os
import site as site_module
import sys
import sysconfig
import threading
from collections import deque
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from types import CodeType, FrameType
from typing import Any

from headwater.tracking.flows import NOTHING, Flow
from headwater.tracking.script.found import Traced
from headwater.tracking.script.syntax import ScriptSource, cells, parsed

NO_FILE = "<frozen>"
_MOST_SITES = 20_000
_MOST_ARGUMENTS = 32
_OWN = os.path.dirname(os.path.dirname(__file__)) + os.sep
_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (sysconfig.get_path("stdlib"), *site_module.getsitepackages(), site_module.getusersitepackages())
)
_FOLLOWED = (
    "pandas.",
    "polars.",
    "numpy.",
    "pyarrow.",
    "duckdb.",
    "sqlalchemy.",
    "psycopg.",
    "headwater.",
    "tqdm.",
    "sklearn.utils._set_output.",
)

packages: list[str] = []
"""Folders of installed code that count as the script's, since `run -m` names them."""


class Site:
    def __init__(self, code: CodeType, offset: int) -> None:
        self.code, self._offset = code, offset
        self.latest = self.previous = self.ever = NOTHING
        """What left a frame here, the last time, the time before and at any time."""
        self.recent: deque[Traced] = deque(maxlen=_MOST_ARGUMENTS)
        """The last few of those, with their structure."""
        self.turn = 0
        self.is_exact = True
        """The value of the expression here is that data, and not something that other code made of it."""
        self.is_in_library = True
        """Or else a library has read it, one column at a time."""
        self.is_result = False
        """The data is what the call here gives, and not one of its arguments."""
        self.is_literal = False
        """The data went into a polars expression, whose other operands count too."""
        self.answers: dict[Any, tuple[int, Traced]] = {}
        self.constants = {id(each) for each in code.co_consts}
        self._cell = cells.get(code.co_filename)  # a cell that runs again takes over its file name

    @cached_property
    def source(self) -> ScriptSource | None:
        return self._cell or parsed(self.code.co_filename)

    @cached_property
    def position(self) -> tuple[int | None, int | None, int | None, int | None]:
        return next(islice(self.code.co_positions(), self._offset // 2, None))

    @cached_property
    def node(self) -> ast.AST | None:
        return self.source.node_at(self.position) if self.source else None

    @cached_property
    def location(self) -> str:
        if self._cell:
            return f"{self._cell.cell}, line {self.position[0]}"
        name, here = self.code.co_filename, os.path.join(os.getcwd(), "")
        return f"{name.removeprefix(here)}:{self.position[0]}"


class Escapes:
    def __init__(self) -> None:
        self.count = 0
        """Goes up whenever a site gives other data than before."""
        self.everything = NOTHING
        self.unplaced: list[Site] = []
        self._by_node: dict[ast.AST, list[Site]] = {}

    def all_at(self, node: ast.AST) -> list[Site]:
        """A comprehension is the place of each of its loops and, before Python 3.12, of a call."""
        while self.unplaced:  # the script is parsed only if a plain value comes back
            if (site := self.unplaced.pop(0)).node:
                self._by_node.setdefault(site.node, []).append(site)
        found = self._by_node.get(node, [])
        return [site for site in found if site.is_exact] or found

    def at(self, node: ast.AST) -> Site | None:
        return max(self.all_at(node), key=lambda site: site.turn, default=None)


class _Collected(threading.local):
    flows: set[Flow] | None = None
    """While a library calls the script back: all that left a frame meanwhile."""


escapes = Escapes()
collected = _Collected()
_sites: dict[tuple[int, int], Site] = {}


@lru_cache(4096)
def is_script(filename: str) -> bool:
    if filename.startswith(tuple(packages)):
        return True
    return not (filename.startswith((*_INSTALLED, _OWN, "<frozen")) or f"{os.sep}site-packages{os.sep}" in filename)


def adopt_package(module: str) -> None:
    """A task may be installed like any library, and is the script all the same."""
    folders = getattr(sys.modules.get(module.partition(".")[0]), "__path__", ())
    if new := [path for folder in folders if not is_script(path := os.path.join(folder, ""))]:
        packages.extend(new)
        is_script.cache_clear()


def script_frame(frame: FrameType | None = None) -> FrameType | None:
    frame = frame or sys._getframe(1)
    while frame and not is_script(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def script_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame and (frame := script_frame(frame)):
        yield frame
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back


def site_of(frame: FrameType) -> Site:
    key = id(frame.f_code), frame.f_lasti
    found = _sites.get(key)
    if found is None:
        if len(_sites) >= _MOST_SITES:
            _sites.clear()
        found = _sites[key] = Site(frame.f_code, frame.f_lasti)
    return found


def location() -> str:
    frame = script_frame()
    return site_of(frame).location if frame else "unknown"


def escape(
    flow: Flow, *, is_exact: bool = True, shape: Traced | None = None, is_result: bool = False, is_literal: bool = False
) -> None:
    """Records that data leaves a frame for plain Python. The enclosing calls may return it too, in any form."""
    if collected.flows is not None:
        collected.flows.add(flow)
    is_column = is_exact
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if is_script(frame.f_code.co_filename):
            site = _sites.get((id(frame.f_code), frame.f_lasti)) or site_of(frame)
            if site.latest is not flow or site.previous is not flow or shape or not flow or site.is_exact > is_exact:
                site.is_result, site.is_literal = is_result, is_literal
                site.is_in_library &= is_column
                _note(site, shape or Traced(flow), is_exact)
            if frame.f_code.co_name == "<module>":
                break
            is_exact = is_column = is_result = is_literal = False
            shape = None
        elif is_exact and not frame.f_code.co_filename.startswith(_OWN):
            is_exact = f"{frame.f_globals.get('__name__')}.".startswith(_FOLLOWED)
        frame = frame.f_back


def _note(site: Site, data: Traced, is_exact: bool) -> None:
    if not site.recent:
        escapes.unplaced.append(site)
    is_same = bool(site.recent) and site.recent[-1] == data and site.is_exact <= is_exact
    site.recent.append(data)
    site.previous, site.latest = site.latest, data.flow
    if is_same:
        return
    site.is_exact &= is_exact
    site.is_in_library &= not is_exact
    if not data.flow <= site.ever:
        site.ever |= data.flow
        escapes.everything |= site.ever
    site.turn = escapes.count = escapes.count + 1


def variables(frame: FrameType, names: Any) -> dict[str, Any]:
    """The values that some names have in a frame."""
    local = frame.f_locals
    found = {name: scope[name] for scope in (frame.f_globals, local) for name in names if name in scope}
    # Before Python 3.13 that was a copy, which stays with the frame and would keep the script's objects alive.
    if type(local) is dict and frame.f_code.co_flags & 1 and sys.getrefcount(local) <= 3 and not frame.f_trace:
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars, *frame.f_code.co_freevars):
            local.pop(name, None)
    return found


def clear() -> None:
    _sites.clear()
    parsed.cache_clear()
    Escapes.__init__(escapes)
