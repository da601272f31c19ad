"""Reads from a run's events in the log how it wrote: its code, and whether it appended."""

from typing import NamedTuple

import msgspec

from headwater.answers.health.assets import AssetHistory, Histories
from headwater.answers.health.jobs import JobFacts, job_facts
from headwater.model.events import facets
from headwater.model.events.facets import Facets
from headwater.model.health import code
from headwater.model.health.write_modes import mode_of_sql
from headwater.model.lineage.query_history import HISTORY_NAMESPACE
from headwater.model.lineage.runs import Mark, Run
from headwater.model.lineage.writes import Write
from headwater.model.names import typed
from headwater.model.results.explanations import Mode
from headwater.store.graph import job_versions
from headwater.store.log import log

_REPLACING = ("OVERWRITE", "TRUNCATE", "CREATE")


class _Entity(msgspec.Struct):
    facets: msgspec.Raw = msgspec.Raw()


class _Event(msgspec.Struct):
    run: _Entity | None = None
    outputs: list[_Entity] | None = None


def _own_facet(event: _Event) -> facets.HeadwaterRun | None:
    return Facets(event.run.facets, "", []).get("headwater_run", facets.HeadwaterRun) if event.run else None


class Period(NamedTuple):
    """The dates and partitions that a load was for."""

    dates: tuple[str, ...]
    partitions: tuple[str, ...]


class Modes:
    def __init__(self, histories: Histories) -> None:
        self._histories, self._session = histories, histories.session
        self._code: dict[tuple[int, int], JobFacts] = {}
        self._modes: dict[Write, Mode] = {}

    def code_of(self, write: Write) -> JobFacts:
        key = self._histories.facts.shape(write.shape).job, write.code
        if key not in self._code:
            marks = self._histories.run_of(write).marks if write.code else []
            self._code[key] = job_facts(self._session, [m.position for m in marks if m.code and m.time <= write.seen])
        return self._code[key]

    def period_of(self, history: AssetHistory, write: Write) -> Period | None:
        run = self._histories.run_of(write)
        period = Period(code.run_values(self.code_of(write).sql or ""), self._partitions(history, run))
        return period if any(period) else None

    def hides_literals(self, write: Write) -> bool:
        """SQL from a query history is kept without them."""
        label = self._histories.facts.shape(write.shape).job_label or ""
        if not (write.code and label.startswith(("bigquery", HISTORY_NAMESPACE, "dbt/"))):
            return False
        marks = [mark for mark in self._histories.run_of(write).marks if mark.code and not mark.revision]
        return any((own := _own_facet(event)) and own.sql_hash for event in self._events(marks[-1:]))

    def _events(self, marks: list[Mark]) -> list[_Event]:
        records = log.records_at(self._session, [mark.position for mark in marks])
        return [msgspec.json.decode(records[mark.position].body or b"{}", type=_Event) for mark in marks]

    def of(self, history: AssetHistory, write: Write) -> Mode:
        if write not in self._modes:
            self._modes[write] = Mode.APPENDS if write.streams else self._read(history, write)
        return self._modes[write]

    def _read(self, history: AssetHistory, write: Write) -> Mode:
        shape, run = history.shape(write.shape), self._histories.run_of(write)
        sql = self.code_of(write).sql
        if not sql and (declared := job_versions.latest_position(self._session, shape.job, write.since)):
            sql = job_facts(self._session, [declared[1]]).sql
        mode = mode_of_sql(sql or "", list(map(typed.plain, history.names)))
        partitions = self._partitions(history, run) or shape.target in self._histories.facts.partitions
        stated, says_it_adds = self._stated(history, run)
        if stated in _REPLACING and mode is not Mode.MERGES and (stated != "CREATE" or mode is Mode.UNKNOWN):
            mode = Mode.REPLACES
        elif mode is Mode.UNKNOWN and (stated == "APPEND" or (says_it_adds and not partitions)):
            mode = Mode.APPENDS
        return Mode.MERGES if partitions and mode is not Mode.APPENDS else mode

    def _partitions(self, history: AssetHistory, run: Run) -> tuple[str, ...]:
        """A dated file may as well be a whole copy, so only `key=value` and `table$day` count."""
        written = (a.exact for mark in run.marks for a in mark.accesses if not a.is_input and a.fqn in history.names)
        return tuple(
            sorted({path.rpartition("/part")[0] or path for path in written if path and {"=", "$"} & set(path)})
        )

    def _stated(self, history: AssetHistory, run: Run) -> tuple[str | None, bool]:
        """The output's lifecycle state, and whether the run says that it only adds."""
        contents, state, adds = self._histories.stored.contents, None, False
        telling = [
            mark
            for mark in run.marks
            if not mark.lineage_event
            and (mark.adds or any(each.change and each.fqn in history.names for each in contents[mark.content].outputs))
        ]
        for event in self._events(telling[-2:]):
            own = _own_facet(event)
            adds = adds or bool(own and own.adds and not own.script)  # a script's step says so whatever it does
            changes = (
                Facets(o.facets, "", []).get("lifecycleStateChange", facets.Lifecycle) for o in event.outputs or ()
            )
            states = {each.lifecycle_state_change.upper() for each in changes if each} - {"DROP", "RENAME"}
            state = states.pop() if len(states) == 1 else state
        return state, adds
