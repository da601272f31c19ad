"""A source that fails or falls behind may hold lineage that the hub lacks, about any asset."""

from headwater.answers.impact.blind_spots.kinds import weakness
from headwater.model import times
from headwater.model.results.findings import Weakness
from headwater.model.results.sync import SourceState
from headwater.store.db.database import Session
from headwater.store.state.sources import every_source


def stale_sources(session: Session, *, with_profiles: bool) -> list[Weakness]:
    """A profile holds no lineage, so it matters only to answers about values."""
    wanted = (each for each in every_source(session) if with_profiles or each.command != "profile")
    return [
        weakness("stale_source", None, None, staleness_in_words(each))
        for each in wanted
        if each.error or each.is_behind
    ]


def staleness_in_words(source: SourceState) -> str:
    last = f"was last read {times.in_words(source.synced_at)}" if source.synced_at else "has never been read whole"
    cause = f"It failed: {source.error}" if source.error else f"It is due {times.every(source.every or 0)}."
    return f"The source {source.name} of {source.project} {last}. {cause}"
