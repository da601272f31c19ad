"""Runs steps again while one run leaves values that the next may read, as in a loop."""

from collections.abc import Callable

from headwater.sql.flows.graph import Flow
from headwater.sql.flows.recorder import Recorder
from headwater.sql.statements.calls import Calls


def settle(run: Callable[[], None], rehearsals: int, recorder: Recorder, calls: Calls) -> None:
    """Only the last run's statements and problems are kept."""
    session = recorder.session
    for _ in range(rehearsals):
        count, problems = len(recorder.statements), dict(recorder.problems)
        before, effects = session.state.copy(), session.effects
        run()
        may_run_sql = effects != session.effects
        changes = (
            _matters(before.variables.get(key), new, may_run_sql) for key, new in session.state.variables.items()
        )
        if before.temporaries == session.state.temporaries and not any(changes):
            return
        del recorder.statements[count:]
        recorder.problems = problems
        calls.forget()
    run()


def _matters(old: Flow | None, new: Flow, may_run_sql: bool) -> bool:
    return new is not old and (new.has_source or (may_run_sql and bool(new.texts or (old and old.texts))))
