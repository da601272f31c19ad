"""Puts the wrappers in place when the script imports a library, and takes them out again."""

import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FrameType, ModuleType
from typing import Any

from headwater.tracking import tags
from headwater.tracking.capture import recording
from headwater.tracking.capture.calls import LibraryOperation, Rule, state
from headwater.tracking.capture.hidden import SHOWN, hidden
from headwater.tracking.capture.wrappers import Function, wrapper_of
from headwater.tracking.script import sites

PACKAGE = "headwater.tracking"
_DRIVERS = """pymysql MySQLdb mysql.connector mariadb oracledb cx_Oracle pg8000 pg8000.dbapi redshift_connector pymssql
pyodbc snowflake.connector trino.dbapi databricks.sql"""
_ADAPTERS = {
    "numpy": "adapters.numpy",
    "pandas": "adapters.pandas.rules",
    "polars": "adapters.polars.rules",
    "pyarrow": "adapters.arrow",
    "pyarrow.compute": "adapters.arrow",
    "pyarrow.csv": "adapters.arrow",
    "pyarrow.dataset": "adapters.arrow",
    "pyarrow.feather": "adapters.arrow",
    "pyarrow.json": "adapters.arrow",
    "pyarrow.orc": "adapters.arrow",
    "pyarrow.parquet": "adapters.arrow",
    **dict.fromkeys(("sklearn.base", "sklearn.model_selection", "joblib", "pickle"), "adapters.models"),
    "duckdb": "adapters.databases.duck",
    "sqlite3": "adapters.databases.sqlite",
    **dict.fromkeys(("psycopg", "psycopg2", "psycopg2.extras"), "adapters.databases.postgres"),
    **dict.fromkeys(_DRIVERS.split(), "adapters.databases.cursors"),
    **dict.fromkeys(("google.cloud.bigquery", "pandas_gbq"), "adapters.databases.bigquery"),
    "sqlalchemy": "adapters.databases.alchemy",
    **dict.fromkeys(("io", "gzip", "bz2", "lzma", "codecs"), "adapters.files.local"),
    **dict.fromkeys(("fsspec", "fsspec.asyn"), "adapters.files.remote"),
    **dict.fromkeys(("botocore.client", "s3transfer.manager", "google.cloud.storage"), "adapters.files.buckets"),
    "subprocess": "adapters.files.unseen",
    "matplotlib.figure": "adapters.files.charts",
    "pandas.io.formats.style": "adapters.pandas.styles",
    "multiprocessing.spawn": "running.subprocesses",
}
_HOUSEKEEPING = ("headwater.", "logging.", "importlib.", "linecache.", "joblib.memory.", "IPython.core.history.")
_IMMUTABLE_TYPE = 1 << 8
_ABSENT = object()

_undo: list[Callable[[], object]] = []
_patched: set[str] = set()
_replaced: dict[int, tuple[object, object]] = {}
"""Functions of modules, by the original's id, each with its wrapper."""


def by_name(groups: Mapping[Any, str]) -> dict[str, Any]:
    """Inverts `{rule: "name name"}` into `{name: rule}`."""
    return {name: rule for rule, names in groups.items() for name in names.split()}


def patch(
    owner: Any,
    names: str,
    rule: Rule | str,
    *,
    prepare: Rule | None = None,
    fallback: Rule | None = None,
    make: Callable[[LibraryOperation], Function] = wrapper_of,
) -> None:
    """Wraps those of the names that this version of the library has. A rule that is text says why none is needed."""
    if isinstance(rule, str):
        return
    for name in names.split():
        found = next((vars(each)[name] for each in getattr(owner, "__mro__", [owner]) if name in vars(each)), None)
        original: Any = found.fget if isinstance(found, property) else found
        if isinstance(found, classmethod | staticmethod):
            original = found.__func__
        if callable(original) and not isinstance(original, type) and not is_wrapper(original):
            _put_in_place(owner, name, found, original, make(LibraryOperation(name, original, rule, prepare, fallback)))


def _put_in_place(owner: Any, name: str, found: object, original: Any, wrapper: Any) -> None:
    if inspect.isfunction(wrapper):
        functools.update_wrapper(wrapper, original)
    if isinstance(owner, ModuleType):
        # Pickle finds a function by its module and name, and demands the very same object.
        home = sys.modules.get(getattr(original, "__module__", None) or "")
        if home and home is not owner and vars(home).get(getattr(original, "__name__", "")) is original:
            replace(home, wrapper.__name__, wrapper)
        _replaced[id(original)] = original, wrapper
    elif name not in vars(owner) or getattr(original, "__name__", name) != name:
        wrapper.__module__, wrapper.__qualname__ = owner.__module__, f"{owner.__qualname__}.{name}"
    if isinstance(found, property):
        wrapper = property(wrapper, found.fset, found.fdel, found.__doc__)
    elif isinstance(found, classmethod | staticmethod):
        wrapper = type(found)(wrapper)
    elif isinstance(owner, type) and not hasattr(type(found), "__get__"):
        wrapper = staticmethod(wrapper)
    replace(owner, name, wrapper)


def is_wrapper(function: object) -> bool:
    return inspect.isfunction(function) and function.__globals__.get("__name__", "").startswith(PACKAGE)


def caller_file(*skipped: str) -> str:
    """Of the code that called a wrapper, looking past the modules named."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith((PACKAGE, *skipped)):
        frame = frame.f_back
    return frame.f_code.co_filename


def is_housekeeping() -> bool:
    """Whether the wrapper in hand was called by logging, an import, a cache or Headwater itself."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith(PACKAGE):
        frame = frame.f_back
    while frame and not sites.is_script(frame.f_code.co_filename):
        if f"{frame.f_globals.get('__name__')}.".startswith(_HOUSEKEEPING):
            return True
        frame = frame.f_back
    return False


def has_adapter(module: str) -> bool:
    return any(module.partition(".")[0].lstrip("_") == each.partition(".")[0] for each in _ADAPTERS)


def replace(owner: Any, name: str, value: object) -> None:
    _undo.append(functools.partial(_set, owner, name, vars(owner).get(name, _ABSENT)))
    _set(owner, name, value)


def on_removal(action: Callable[[], object]) -> None:
    _undo.append(action)


def _set(owner: Any, name: str, value: object) -> None:
    if isinstance(owner, type) and owner.__flags__ & _IMMUTABLE_TYPE:
        # A compiled class refuses setattr. A subclass or a proxy would change the type of the script's objects.
        import ctypes

        (members,) = gc.get_referents(vars(owner))
        old = members.pop(name, None) if value is _ABSENT else members.get(name)
        members.update({} if value is _ABSENT else {name: value})
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
        del old  # only now that no cache points to it
    elif value is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, value)


def _adapt(module: ModuleType, name: str) -> None:
    if name in _patched:
        return
    _patched.add(name)
    was_busy, state.busy = state.busy, True
    try:
        import_module(f"{PACKAGE}.{_ADAPTERS[name]}").install(module)
    except Exception as error:
        recording.fault(f"import {name}", error)
    finally:
        state.busy = was_busy


class _Loader:
    """Stands in for a library's loader until the module is made, and leaves no trace on it."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec, self._loader = spec, spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    @hidden
    def exec_module(self, module: ModuleType) -> None:
        loader: Any = self._loader
        module.__loader__ = self._spec.loader = loader
        try:
            loader.exec_module(module)
            if _FINDER in sys.meta_path:
                _adapt(module, self._spec.name)
        finally:
            _ = SHOWN


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _ADAPTERS or name in _patched:
            return None
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


_FINDER = _Finder()


def _rebind(pairs: Iterable[tuple[object, object]]) -> None:
    """Replaces the names that the script imported directly, as with `from pandas import read_csv`."""
    swaps = {id(old): new for old, new in pairs}
    for module in list(sys.modules.values()) if swaps else ():
        members = vars(module) if type(module) is ModuleType else {}
        if members.get("__name__") == "__main__" or sites.is_script(members.get("__file__") or sites.NO_FILE):
            members.update({name: swaps[id(value)] for name, value in list(members.items()) if id(value) in swaps})


def install() -> None:
    sys.meta_path.insert(0, _FINDER)
    for name in _ADAPTERS:
        if module := sys.modules.get(name):
            _adapt(module, name)
    _rebind(_replaced.values())


def remove() -> None:
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
    _rebind((wrapper, original) for original, wrapper in _replaced.values())
    while _undo:
        _undo.pop()()
    _patched.clear()
    _replaced.clear()
    tags.clear()
    sites.clear()
