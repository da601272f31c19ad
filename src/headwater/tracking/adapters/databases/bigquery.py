"""BigQuery's client, and pandas-gbq."""

import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, ref

from headwater.sources.names.locations import Database as Location
from headwater.sql.results import Table
from headwater.tracking.adapters.databases.plans import SqlPlan, parameters_of
from headwater.tracking.adapters.databases.tables import TrackedDatabase
from headwater.tracking.capture import conversions, file_io, patching, recording, transactions
from headwater.tracking.capture.calls import Call
from headwater.tracking.capture.transactions import Transaction
from headwater.tracking.capture.wrappers import observer_of, tagging
from headwater.tracking.flows import NOTHING, Columns, Flow, stacked, stored
from headwater.tracking.script import contents, origins, rows, sites
from headwater.tracking.script.found import any_value, at

_PATIENCE_SECONDS = 10
_UNPLACED = "Which columns are loaded from it is not known."

Fitter = Callable[[Call, list[str]], Columns]
_results: WeakKeyDictionary[Any, Fitter] = WeakKeyDictionary()
"""By query job or row iterator."""
_writes: WeakKeyDictionary[Any, Transaction] = WeakKeyDictionary()
"""By job: what it writes, unless it turns out to fail."""


class _Clients(threading.local):
    made: list[Any] | None = None
    """While pandas-gbq runs: the clients that it makes."""


_clients = _Clients()


def _describe(client: Callable[[], Any], location: Location, table: Table) -> recording.Schema | None:
    """Reading a table's metadata runs no job and costs nothing."""
    with suppress(Exception):
        found = client().get_table(location.naming.dataset(table).name, retry=None, timeout=_PATIENCE_SECONDS)
        return [(each.name, each.field_type) for each in found.schema]
    return None


def _database(client: Any, config: Any = None) -> TrackedDatabase:
    default = getattr(config, "default_dataset", None) or getattr(
        client.default_query_job_config, "default_dataset", None
    )
    location = Location(
        "bigquery", "bigquery", default.project if default else client.project, default and default.dataset_id
    )
    return TrackedDatabase("bigquery", location, partial(_describe, ref(client), location))


def _name(client: Any, table: Any) -> str:
    """In full, and without a partition's suffix."""
    name = table if isinstance(table, str) else f"{table.project}.{table.dataset_id}.{table.table_id}"
    name = name.replace(":", ".").strip("`").partition("$")[0]
    return name if name.count(".") > 1 else f"{client.project}.{name}"


def _store(
    client: Any, database: TrackedDatabase, table: Any, columns: Columns, count: int | None, *, replaces: bool
) -> None:
    schema: recording.Schema = [(name, None) for name, _ in columns.named]
    database.store(Table(tuple(_name(client, table).rsplit(".", 2))), columns, schema, count, replaces=replaces)


def _job(call: Call, config: Any = None) -> TrackedDatabase:
    """The database for a call that may only start its work."""
    database = _database(call.args[0], config)
    if hasattr(call.result, "job_type"):
        database.transaction.is_kept_at_exit = True
        database.transaction.begin()
        _writes[call.result] = database.transaction
    return database


def _waited(call: Call) -> None:
    job = call.args[0]
    if (fitter := _results.get(job)) and not call.has_raised:
        _results[call.result] = fitter
        if sites.is_script(patching.caller_file()):
            rows.leave(fitter(call, [each.name for each in call.result.schema]))
    if (transaction := _writes.get(job)) and (job.error_result or not call.has_raised):
        transaction.end(is_kept=not job.error_result)


def _queried(call: Call) -> None:
    client, sql, config = call.args[0], call.get("query"), call.get("job_config")
    if getattr(config or client.default_query_job_config, "dry_run", False):
        return
    database = _job(call, config)
    plan = SqlPlan.of(database, sql)
    result = plan.apply(call, parameters_of(call, sql, None) | _configured(call, config))
    if result is not None:
        _results[call.result] = lambda later, names: plan.fitted(later, result, names)
        rows.leave(result)
    if result is not None and getattr(config, "destination", None):
        _store(client, database, config.destination, result, None, replaces=config.write_disposition != "WRITE_APPEND")
    if getattr(call.result, "error_result", None):
        database.transaction.end(is_kept=False)


def _configured(call: Call, config: Any) -> Flow:
    return call.flow(config) if getattr(config, "query_parameters", None) else NOTHING


def _listed(call: Call) -> None:
    plan = SqlPlan.of(_database(call.args[0]), f"SELECT * FROM `{_name(call.args[0], call.get('table'))}`")
    result = plan.apply(call) or Columns([])
    _results[call.result] = lambda _, names: Columns([e for e in result.named if e[0] in names], result.rows)
    rows.leave(result)


def _fetched(call: Call) -> None:
    if (fitter := _results.get(call.args[0])) is None:
        return

    def tag(frame: Any) -> None:
        fetch = Call(call.operation, (), {})
        fetch.result = frame
        conversions.deliver(fetch, lambda names: fitter(fetch, list(names)), NOTHING)

    if call.name.endswith("_iterable"):
        call.result = tagging(call.result, tag)
    else:
        tag(call.result)


def _loaded(call: Call) -> None:
    client, config, database = call.args[0], call.get("job_config"), _job(call)
    given, table = (call.get(name) for name in list(call.operation.positions)[1:3])
    if call.name.startswith("insert"):
        given, table = table, given
    if call.name.endswith("dataframe"):
        columns = conversions.columns_of(call, given) or Columns([])
    elif type(given) is list and given and type(given[0]) is dict:
        row = any_value(call.traced(given))
        columns = Columns([(key, origins.flow_of(at(row, key), is_data=True)) for key in given[0]], row.rows)
    elif call.name.endswith(("uri", "file")) and (files := file_io.sources_of(given)):
        columns = Columns([], call.gap(NOTHING, _UNPLACED) | stacked(stored(each, ()) for each in files).rows)
    else:
        columns = Columns([], call.gap(contents.here(), _UNPLACED))
    count = len(given) if not call.name.endswith(("uri", "file")) and hasattr(given, "__len__") else None
    replaces = str(getattr(config, "write_disposition", "")).startswith("WRITE_TRUNCATE")
    _store(client, database, table, columns, count, replaces=replaces)


def _whole(call: Call, database: TrackedDatabase, tables: Any) -> Columns:
    names = [_name(call.args[0], each) for each in (tables if isinstance(tables, list | tuple) else [tables])]
    return stacked(database.read(Table(tuple(name.rsplit(".", 2))), lambda _: None)[0] for name in names)


def _copied(call: Call) -> None:
    database, mode = _job(call), getattr(call.get("job_config"), "write_disposition", None)
    columns = _whole(call, database, call.get("sources"))
    _store(call.args[0], database, call.get("destination"), columns, None, replaces=mode != "WRITE_APPEND")


def _extracted(call: Call) -> None:
    database, uris = _job(call), call.get("destination_uris")
    columns = _whole(call, database, call.get("source"))
    for file in file_io.sources_of(uris):
        database.transaction.add(transactions.TableWrite(file, columns, replaces=True))


def _client_made(call: Call) -> None:
    if _clients.made is not None:
        _clients.made.append(call.args[0])


def _note_gbq(call: Call) -> None:
    _clients.made = call.before = list(filter(None, [call.get("bigquery_client")]))


def _gbq_client(call: Call) -> Any:
    _clients.made = None
    return call.before[0]


def _read_gbq(call: Call) -> None:
    client, query, frame = _gbq_client(call), call.get("query_or_table"), call.result
    settings = call.get("configuration") or {}
    config = sys.modules["google.cloud.bigquery"].QueryJobConfig.from_api_repr({"query": {}} | settings)
    sql = settings.get("query", {}).get("query") or query
    if not re.search(r"\s", sql.strip()):
        sql = f"SELECT * FROM `{_name(client, sql)}`"
    if not call.get("dry_run"):
        plan = SqlPlan.of(_database(client, config), sql)
        result = plan.apply(call, parameters_of(call, query, None)) or Columns([])
        front = [str(name) for name in frame.index.names if name is not None] if frame is not None else []
        conversions.deliver(
            call, lambda names: plan.fitted(call, result, [*front, *names], is_ordered=not front), NOTHING
        )


def _to_gbq(call: Call) -> None:
    client, frame = _gbq_client(call), call.get("dataframe")
    columns, replaces = conversions.columns_of(call, frame) or Columns([]), call.get("if_exists") != "append"
    _store(client, _database(client), call.get("destination_table"), columns, len(frame), replaces=replaces)


def install(module: Any) -> None:
    if module.__name__ == "pandas_gbq":
        patching.patch(module, "read_gbq", _read_gbq, prepare=_note_gbq)
        return patching.patch(module, "to_gbq", _to_gbq, prepare=_note_gbq)
    client, loads = module.Client, ["dataframe", "json", "uri", "file"]
    patching.patch(client, "__init__", _client_made, make=observer_of)
    patching.patch(client, "query query_and_wait", _queried)
    patching.patch(client, "list_rows", _listed)
    patching.patch(client, " ".join(f"load_table_from_{each}" for each in loads), _loaded)
    patching.patch(client, "insert_rows insert_rows_json insert_rows_from_dataframe", _loaded)
    patching.patch(client, "copy_table", _copied)
    patching.patch(client, "extract_table", _extracted)
    for job in (module.QueryJob, module.LoadJob, module.CopyJob, module.ExtractJob):
        patching.patch(job, "result", _waited, make=observer_of)
    for holder in (module.QueryJob, module.table.RowIterator):
        patching.patch(
            holder, "to_dataframe to_geodataframe to_arrow to_dataframe_iterable to_arrow_iterable", _fetched
        )
    return None
