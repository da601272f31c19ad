"""The last sync of each configured source. Like a source's checkpoint, it is state and not a fact of the log."""

from collections.abc import Iterable

import msgspec

from headwater.model import times
from headwater.model.results.sync import SourceState, has_fallen_behind
from headwater.store.db.database import Session
from headwater.store.log import cursors

_KEY = "synced sources"


def every_source(session: Session) -> list[SourceState]:
    try:
        found = msgspec.json.decode(cursors.source_position(session, _KEY) or "[]", type=list[SourceState])
    except msgspec.DecodeError:  # a redaction has erased it
        return []
    now, round_seconds = times.to_datetime(times.now()), sum(each.seconds for each in found)
    for source in found:
        source.is_behind = has_fallen_behind(source, now, round_seconds)
    return found


def save(session: Session, sources: Iterable[SourceState]) -> None:
    ordered = sorted(sources, key=lambda each: (each.project, each.name))
    cursors.save_source_positions(session, {_KEY: msgspec.json.encode(ordered).decode()})
