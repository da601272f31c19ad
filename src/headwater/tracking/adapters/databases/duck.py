"""DuckDB's connections and relations. A relation is analysed as the SQL that it stands for, when it runs."""

import os
import re
import sys
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import ref

from headwater.sources.names import locations
from headwater.sql.results import Table
from headwater.tracking import tags
from headwater.tracking.adapters.databases.parameters import planned
from headwater.tracking.adapters.databases.plans import SqlPlan, parameters_of
from headwater.tracking.adapters.databases.tables import Frames, TrackedDatabase, finders, quoted_parts
from headwater.tracking.capture import conversions, file_io, patching, recording
from headwater.tracking.capture.calls import Call, LibraryOperation
from headwater.tracking.capture.patching import by_name, patch
from headwater.tracking.flows import NOTHING, Columns, Flow, through, union
from headwater.tracking.script import rows, sites

_SOURCE = re.compile(r'(?:("[^"]+"|\w+) AS NOT MATERIALIZED \(\s*SELECT \* FROM )?"(__duckdb_source_\w+)"')
_READER = r"(?i)\b(?:read_\w+|parquet_scan)\s*\((?:[^()']|'[^']*'|\((?:[^()']|'[^']*')*\))*\)"
_MOST_WORDS = 2_000


@dataclass
class DuckSession:
    """One connection."""

    database: TrackedDatabase
    pending: tuple[SqlPlan, Columns] | None = None
    """The query whose result has not been fetched."""
    readers: list[str] = field(default_factory=list)
    """The calls such as `read_csv(…)` in the SQL in hand, whose options decide a file's columns."""


@dataclass
class DuckRelation:
    session: DuckSession
    frames: dict[str, Any]
    """What the SQL reads from Python, by the name that it has there: its columns, or a relation."""
    parameters: Flow = NOTHING


_files: dict[str, TrackedDatabase] = {}
_default: list[Any] = []


def _session(connection: Any) -> DuckSession:
    if (known := tags.get(connection)) is None:
        with closing(connection.cursor()) as side:
            (path,) = side.execute(
                "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
            ).fetchone()
        database = TrackedDatabase("duckdb", locations.database_file(path, "duckdb") if path else None)
        tags.put(connection, known := DuckSession(_files.setdefault(path, database) if path else database))
    known.database.describe = partial(_describe, ref(connection), known.readers)
    return known  # type: ignore[no-any-return]


def _describe(connection: Any, readers: list[str], table: Table) -> recording.Schema | None:
    """Asked on a second connection, which leaves the script's result and transaction alone."""
    if not table.is_file:
        source = ".".join(quoted_parts(table))
    elif all(os.path.exists(each.name) and each.namespace == "file" for each in file_io.sources_of(table.parts[0])):
        quoted = "'" + table.parts[0].replace("'", "''") + "'"
        source = next((each for each in readers if quoted in each), quoted)
    else:
        return None
    if table.is_file and not file_io.path_of(table.parts[0]):
        return None
    with suppress(Exception), closing(connection().cursor()) as side:
        side.execute("SET python_enable_replacements = false")
        return [(row[0], row[1]) for row in side.execute(f"DESCRIBE SELECT * FROM {source}").fetchall()]
    return None


def _connection(call: Call) -> Any:
    duckdb = sys.modules["duckdb"]
    if call.args and isinstance(call.args[0], duckdb.DuckDBPyConnection):
        return call.args[0]
    if connection := call.kwargs.get("connection"):
        return connection
    _default[:] = [duckdb.default_connection()]  # its Python object, and with that its tag, lives only while it is held
    return _default[0]


def _argument(call: Call, position: int, *names: str) -> Any:
    """The module's functions are the default connection's methods."""
    is_method = bool(call.args) and type(call.args[0]).__name__ in ("DuckDBPyConnection", "DuckDBPyRelation")
    return call.at(position + is_method, *names)


def _given(call: Call, thing: Any) -> Any:
    if type(known := tags.get(thing)) is DuckRelation:
        return partial(_result, call, thing.sql_query(), thing.columns, known)
    return conversions.columns_of(call, thing)


def _variables(call: Call, sql: str) -> dict[str, Any]:
    frame = sites.script_frame()
    found = sites.variables(frame, set(re.findall(r"\w+", sql)[:_MOST_WORDS])) if frame else {}
    named = {
        name: value for name, value in found.items() if re.search(rf'(?i)(?:from|join|,|pivot|table)\s*"?{name}\b', sql)
    }
    light = Call(call.operation, (), {})
    return {name: columns for name, value in named.items() if (columns := _given(light, value)) is not None}


def _finder(frames: dict[str, Any]) -> Frames:
    def find(name: str) -> Columns | None:
        found = frames.get(name)
        if callable(found):
            found = frames[name] = found()
        return found

    return find


def _plan(session: DuckSession, sql: str, frames: dict[str, Any]) -> SqlPlan:
    session.readers[:] = re.findall(_READER, sql)
    return SqlPlan.of(session.database, sql, _finder(dict(frames)))


def _note(call: Call) -> None:
    session, sql = _session(_connection(call)), _argument(call, 0, "query")
    sql = sql if isinstance(sql, str) else getattr(sql, "query", "")
    frames = _variables(call, sql)
    given = _argument(call, 1, "parameters", "params")
    if call.name == "execute" and type(given) in (list, tuple) and len(given) == sql.count("?"):
        paths = iter([file_io.path_of(each) if file_io.sources_of(each) else None for each in given])
        sql = re.sub(r"\?", lambda _: "'" + path.replace("'", "''") + "'" if (path := next(paths)) else "?", sql)
    if call.name in ("execute", "executemany"):
        session.readers[:] = re.findall(_READER, sql)
        query, finder = _argument(call, 0, "query"), _finder(dict(frames))
        plan = planned(call, session.database, sql, query, given, is_many=call.name == "executemany", frames=finder)
    else:
        plan = _plan(session, sql, frames)
    call.before = session, plan, frames


def _note_quietly(call: Call) -> None:
    with suppress(sys.modules["duckdb"].Error):  # the script's own call is about to fail in the same way
        _note(call)


def _executed(call: Call) -> None:
    session, plan, _ = call.before
    result = plan.apply(call, plan.parameters)
    session.pending = None if result is None else (plan, result)
    _count_rows(_connection(call), plan)


def _count_rows(connection: Any, plan: SqlPlan) -> None:
    """The statement's own count is the script's to fetch. A table or a Parquet file can be asked cheaply."""
    for statement in plan.analysis.statements:
        table = statement.target
        if table is None or statement.kind not in ("CREATE_TABLE", "UNLOAD") or not statement.inputs:
            continue
        path = table.parts[0]
        dataset = file_io.dataset_of(path) if table.is_file else plan.database.dataset(table)
        output = recording.current().outputs.get(dataset) if dataset else None
        if output and (not table.is_file or (path.endswith(".parquet") and os.path.isfile(path))):
            source = ".".join(quoted_parts(table))
            with suppress(Exception), closing(connection.cursor()) as side:
                (output.rows,) = side.execute(f"SELECT count(*) FROM {source}").fetchone()


def _fetched(call: Call) -> None:
    if call.args and call.name in ("df", "arrow") and tags.library_of(call.args[0]) != "duckdb":
        return _from_python(call)
    if pending := _session(_connection(call)).pending:
        plan, columns = pending
        conversions.deliver(call, lambda names: plan.fitted(call, columns, names), columns.whole, len(columns.named))
        if type(call.result) in (list, tuple):
            rows.leave(plan.fitted(call, columns, [each[0] for each in _connection(call).description]))
    return None


def _queried(call: Call) -> None:
    session, plan, frames = call.before
    parameters = parameters_of(call, _argument(call, 0, "query"), call.kwargs.get("params"))
    if call.result is None or any(each.target for each in plan.analysis.statements):
        plan.apply(call, parameters)
        _count_rows(_connection(call), plan)
    if call.result is not None:
        for name, source in _SOURCE.findall(call.result.sql_query()):
            if name:
                frames[source] = frames.get(name.strip('"'))
            else:  # DuckDB has run the query already, and holds its result
                frames[source] = plan.fitted(call, plan.apply(call, parameters) or Columns([]), call.result.columns)
        tags.put(call.result, DuckRelation(session, frames, parameters))


def _opened(call: Call) -> None:
    tags.put(call.result, DuckRelation(_session(_connection(call)), {}))


def _from_python(call: Call) -> None:
    """A relation over a frame, which is the first argument."""
    given = _given(Call(call.operation, (), {}), _argument(call, 0, "df", "arrow_object"))
    if call.result is not None:
        frames = {source: given for _, source in _SOURCE.findall(call.result.sql_query())}
        tags.put(call.result, DuckRelation(_session(_connection(call)), frames))


def _registered(call: Call) -> None:
    database, name = _session(_connection(call)).database, _argument(call, 0, "view_name")
    given = _given(call, _argument(call, 1, "python_object")) if call.name == "register" else None
    database.hold(name, given() if callable(given) else given)


def _appended(call: Call) -> None:
    session, name, frame = _session(_connection(call)), _argument(call, 0, "table_name"), _argument(call, 1, "df")
    order = "BY NAME" if call.kwargs.get("by_name") else ""
    plan = _plan(session, f"INSERT INTO {name} {order} SELECT * FROM _frame", {"_frame": _given(call, frame)})
    plan.apply(call, rows=len(frame))


def _controlled(call: Call) -> None:
    _session(_connection(call)).database.transaction.obey(call.name.upper(), None)


def _duplicated(call: Call) -> None:
    tags.put(call.result, DuckSession(_session(_connection(call)).database))


def _result(call: Call, sql: str, names: list[str], known: DuckRelation) -> Columns:
    plan = _plan(known.session, sql, known.frames)
    found = plan.apply(call) or Columns([])
    return plan.fitted(call, Columns(found.named, found.rows | through(known.parameters, "FILTER")), names)


def _columns(call: Call, relation: Any) -> Columns:
    if type(known := tags.get(relation)) is not DuckRelation:
        flow = file_io.unknown(call)
        return Columns([(name, flow) for name in relation.columns])
    return _result(call, relation.sql_query(), relation.columns, known)


def _built(call: Call) -> None:
    known = [each for value in (*call.args, *call.kwargs.values()) if type(each := tags.get(value)) is DuckRelation]
    if known and tags.library_of(call.result) == "duckdb":
        frames = {name: found for each in known for name, found in each.frames.items()}
        spliced = [parameters_of(call, each, None) for each in call.operands if isinstance(each, str)]
        parameters = union([*spliced, *(each.parameters for each in known)])
        tags.put(call.result, DuckRelation(known[0].session, frames, parameters))


def _materialised(call: Call) -> None:
    columns = _columns(call, call.args[0])
    if call.name == "map":
        columns = Columns([(name, call.gap(columns.whole)) for name in call.result.columns])
    frames = {source: columns for _, source in _SOURCE.findall(call.result.sql_query())}
    tags.put(call.result, DuckRelation(tags.get(call.args[0]).session, frames))


def _ran(call: Call) -> None:
    columns = _columns(call, call.args[0])
    conversions.deliver(call, lambda _: columns, columns.whole, len(columns.named))
    if type(call.result) in (list, tuple):
        rows.leave(columns)


def _written(call: Call) -> None:
    relation, path = call.args[0], call.at(1, "file_name")
    schema: recording.Schema = [(name, str(kind)) for name, kind in zip(relation.columns, relation.types, strict=True)]
    file_io.write(path, _columns(call, relation), schema, None, appends=bool(call.kwargs.get("append")))


def _stored(call: Call) -> None:
    known, name = tags.get(call.args[0]), call.at(1, "table_name", "view_name")
    verb = {"insert_into": "INSERT INTO {}", "create_view": "CREATE VIEW {} AS", "to_view": "CREATE VIEW {} AS"}
    name = name if re.fullmatch(r'[\w."]+', name) else f'"{name}"'
    sql = verb.get(call.name, "CREATE TABLE {} AS").format(name) + " SELECT * FROM _relation"
    _plan(known.session, sql, {"_relation": _columns(call, call.args[0])}).apply(call)
    _built(call)


def _changed_by_hand(call: Call) -> None:
    recording.note(f"What a relation's {call.name}() writes is not followed.")


def _unfollowed(call: Call) -> None:
    flow = file_io.unknown(call, f"{call.name}() is not followed.")
    conversions.deliver(call, lambda names: Columns([(name, flow) for name in names]), flow)


_FETCHES = (
    "df fetchdf fetch_df fetch_df_chunk to_df pl arrow fetch_arrow_table to_arrow_table fetchall fetchone fetchmany "
    "fetchnumpy fetch_arrow_reader fetch_record_batch to_arrow_reader iter_rows to_dicts tf torch"
)
CONNECTIONS = by_name(
    {
        _executed: "execute executemany",
        _queried: "sql query from_query",
        _fetched: _FETCHES,
        _opened: "table view values table_function read_csv from_csv_auto read_json read_parquet from_parquet",
        _from_python: "from_df from_arrow",
        _registered: "register unregister",
        _appended: "append",
        _controlled: "begin commit rollback",
        _duplicated: "cursor duplicate",
    }
)
RELATIONS = by_name(
    {
        _built: "aggregate any_value apply arg_max arg_min avg bit_and bit_or bit_xor bitstring_agg bool_and bool_or "
        "count cross cume_dist dense_rank describe distinct drop except_ favg filter first first_value fsum geomean "
        "group_by head histogram intersect join lag last last_value lead limit list max mean median min mode n_tile "
        "nth_value offset order percent_rank pivot product project quantile quantile_cont quantile_disc query rank "
        "rank_dense rename row_number sample select select_dtypes select_types set_alias sort std stddev stddev_pop "
        "stddev_samp string_agg sum union union_by_name unique unnest unpivot value_counts var var_pop var_samp "
        "variance with_columns __getitem__ __getattr__",
        _materialised: "materialize map",
        _ran: _FETCHES,
        _written: "to_csv write_csv to_parquet write_parquet",
        _stored: "create to_table insert_into create_view to_view",
        _changed_by_hand: "insert update",
        "no data": "alias close columns description dtypes explain preview shape show sql_query type types",
    }
)


def _named_columns(thing: Any) -> Columns | None:
    is_relation = type(tags.get(thing)) is DuckRelation and hasattr(type(thing), "sql_query")
    return _columns(Call(LibraryOperation("relation", None, _ran, None, None), (), {}), thing) if is_relation else None


def install(duckdb: Any) -> None:
    tags.readers["duckdb"] = _named_columns
    finders["duckdb"] = lambda _, connection: _session(connection).database
    patching.on_removal(_files.clear)
    patching.on_removal(_default.clear)
    for owner in (duckdb.DuckDBPyConnection, duckdb):
        for name, rule in CONNECTIONS.items():
            prepare = _note_quietly if rule in (_executed, _queried) else None
            patch(owner, name, rule, prepare=prepare, fallback=_unfollowed)
    patch(duckdb, "aggregate alias distinct filter limit order project query_df", _from_python)
    for name, rule in RELATIONS.items():
        patch(duckdb.DuckDBPyRelation, name, rule, fallback=_unfollowed)
    if grouped := getattr(sys.modules.get("duckdb._relation"), "GroupedRelation", None):
        patch(grouped, "agg", _built)
