"""Updates what is stored about how each job uses columns, once its events have changed."""

from headwater.answers.impact.uses.jobs import current_uses
from headwater.store.graph import uses
from headwater.store.store import WRITE_TIMEOUT_SECONDS, Store

_AT_FIRST, _AT_ONCE = 10, 500


def update_uses(store: Store, wait_seconds: float = WRITE_TIMEOUT_SECONDS) -> None:
    """In growing chunks, so that even a short deadline leaves some done. SQL is analysed outside the write lock."""
    has_more, most = True, _AT_FIRST
    while has_more:
        with store.read() as session:
            session.lift_deadline()
            marks, jobs = uses.outdated(session, most)
            found = current_uses(session, jobs)
        if marks:
            with store.write(wait_seconds) as session:
                uses.save(session, found, marks)
        has_more, most = len(marks) == most, min(2 * most, _AT_ONCE)
