"""PostgreSQL's COPY from and to the script. It is followed as the INSERT or the SELECT that it stands for."""

import csv
import os
import re
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from headwater.sources.names.datasets import Dataset
from headwater.tracking.adapters.databases import cursors, links, parameters
from headwater.tracking.adapters.databases.plans import SqlPlan
from headwater.tracking.adapters.databases.tables import GIVEN
from headwater.tracking.capture import file_io, patching, recording
from headwater.tracking.capture.calls import Call
from headwater.tracking.flows import ASSUMED, Columns, Flow, stacked, stored
from headwater.tracking.script import contents, rows

_COPY = re.compile(
    r"""(?is)\s*COPY\s*(?:\((?P<query>.*)\)|(?P<table>(?:"[^"]*"|[\w.$])+)\s*(?:\((?P<columns>[^()]*)\))?)"""
    r"""\s*(?P<way>FROM\s+STDIN|TO\s+STDOUT)(?P<options>.*)"""
)
_UNPLACED = "Which of its columns go where in the COPY is not known."
_SEARCHED_WRITES = 3


@dataclass
class CopyStatement:
    link: links.ConnectionLink
    parts: re.Match[str]
    names: list[str]
    """The columns that it reads or fills."""
    loaded: Columns | None = None
    writes: int = 0

    @property
    def is_load(self) -> bool:
        return self.parts["way"].upper().startswith("FROM")

    @property
    def query(self) -> str:
        return self.parts["query"] or f"SELECT {self.parts['columns'] or '*'} FROM {self.parts['table']}"

    def result(self, call: Call) -> Columns:
        return SqlPlan.of(self.link.database, self.query).apply(call) or Columns([])

    def give(self, call: Call, found: Columns | Flow) -> None:
        """Notes some of the rows that are sent."""
        if not (isinstance(found, Columns) and len(found.named) == len(self.names)):
            gap = call.gap(found.whole if isinstance(found, Columns) else found, _UNPLACED)
            found = Columns([("", gap)] * len(self.names), gap)
        placed = Columns([(f"p{number}", flow) for number, (_, flow) in enumerate(found.named)], found.rows)
        self.loaded = stacked([self.loaded or placed, placed])

    def header_of(self, file: Dataset) -> Columns | Flow:
        """A file's columns are known if the COPY skips its header."""
        options = self.parts["options"]
        if not (re.search(r"(?i)\bheader\b(?!\s+(?:false|off|0))", options) and os.path.isfile(file.name)):
            return frozenset([(file, None, ASSUMED)])
        given = re.search(r"(?i)delimiter\s+(?:as\s+)?e?'([^']+)'", options)
        delimiter = given[1].replace("\\t", "\t") if given else "," if "csv" in options.lower() else "\t"
        with open(file.name, encoding="utf-8-sig", errors="replace", newline="") as text:
            header = next(csv.reader(text, delimiter=delimiter[0]), [])
        recording.read(file, [(name, None) for name in header])
        return stored(file, header)

    def finish(self, call: Call, cursor: Any) -> None:
        link, loaded = self.link, self.loaded or Columns([])
        link.lend(call, cursor.connection)
        listed = f"({self.parts['columns']})" if self.parts["columns"] else ""
        sql = f"INSERT INTO {self.parts['table']} {listed} SELECT * FROM {GIVEN}"
        plan = SqlPlan.of(link.database, sql, {GIVEN: loaded}.get)
        link.after(cursor.connection, lambda: plan.apply(call, rows=cursor.rowcount))


_running: WeakKeyDictionary[Any, CopyStatement] = WeakKeyDictionary()
"""By psycopg 3's cursor."""


def _statement(call: Call, sql: str) -> CopyStatement | None:
    """None for a COPY that has no part for the script, such as one from a file on the server."""
    connection = call.args[0].connection
    link = links.link_of(call, connection)
    link.before(connection)
    if (parts := _COPY.match(re.sub(r"^(?:\s*--[^\n]*)+", "", sql))) is None:
        recording.unfollowed("This COPY is not followed.")
        return None
    found = CopyStatement(link, parts, [])
    statements = SqlPlan.of(link.database, found.query).analysis.statements
    found.names = [name for name, _ in (statements[0].schema or ())] if statements else []
    if not found.names and statements and parts["table"]:
        listed = parts["columns"] and parts["columns"].split(",")
        found.names = listed or link.database.names(statements[0].inputs[0], lambda _: None) or []
    return found


def _note_file(call: Call) -> None:
    if call.name == "copy_expert":
        sql, file = cursors.text_of(call.at(1, "sql"), call.args[0]), call.at(2, "file")
    else:
        file, is_load = call.at(1, "file"), call.name == "copy_from"
        columns = ", ".join(f'"{each}"' for each in call.at(6 if is_load else 5, "columns") or ())
        sql = f'COPY "{call.at(2, "table")}" {columns and f"({columns})"} {"FROM STDIN" if is_load else "TO STDOUT"}'
    call.before = _statement(call, sql), file


def _file_copied(call: Call) -> None:
    statement, file = call.before or (None, None)
    if statement and statement.is_load:
        files = file_io.sources_of(file)
        statement.give(call, statement.header_of(files[0]) if files else file_io.columns_in(file) or contents.here())
        statement.finish(call, call.args[0])
    elif statement:
        columns = statement.result(call)
        file_io.write(file, columns, [(name, None) for name, _ in columns.named], call.args[0].rowcount, appends=False)


def _started(call: Call) -> None:
    cursor = call.args[0]
    _running.pop(cursor, None)
    if patching.is_housekeeping() or not (
        statement := _statement(call, cursors.text_of(call.at(1, "statement"), cursor))
    ):
        return
    if statement.is_load:
        _running[cursor] = statement
    else:
        rows.leave(statement.result(call))


def _sent(call: Call) -> None:
    if (statement := _running.get(call.args[0].cursor)) is None or statement.writes >= _SEARCHED_WRITES:
        return None
    data = call.at(1, "row", "buffer")
    statement.writes += 1
    if call.name == "write_row":
        return statement.give(call, parameters.row_of(call, data, list(range(len(data))), is_many=False))
    flow = contents.here()
    for file in [at for at, _, how in flow if how == ASSUMED and isinstance(at, Dataset) and len(flow) == 1]:
        if statement.writes == 1 and _starts_with(file, data):
            statement.writes = _SEARCHED_WRITES  # the rest of the file follows
            return statement.give(call, statement.header_of(file))
    return statement.give(call, file_io.columns_in(data) or flow)


def _starts_with(file: Dataset, data: Any) -> bool:
    start = (data[:1000].encode() if isinstance(data, str) else bytes(data[:1000])).replace(b"\r", b"")
    if not (start and os.path.isfile(file.name)):
        return False
    with open(file.name, "rb") as stream:
        return stream.read(2 * len(start)).replace(b"\r", b"").startswith(start)


def _finished(call: Call) -> None:
    cursor = call.args[0].cursor
    if (statement := _running.pop(cursor, None)) and call.args[1] is None and statement.loaded:
        statement.finish(call, cursor)


def install_for_psycopg2(module: Any) -> None:
    patching.patch(module.extensions.cursor, "copy_expert copy_from copy_to", _file_copied, prepare=_note_file)


def install_for_psycopg(module: Any) -> None:
    patching.patch(module.Cursor, "copy", _started)
    patching.patch(module.Copy, "write write_row", _sent)
    patching.patch(module.Copy, "__exit__", _finished)
