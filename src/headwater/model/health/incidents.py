"""Carries incidents over from one check to the next, so that each keeps its id until it is resolved."""

from collections import defaultdict
from datetime import datetime, timedelta
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from headwater.model.results.status import Incident, Symptom

NEW_NORMAL = timedelta(days=7)
"""Values that stay odd for this long are taken to be usual."""
_RESOLVED_KEPT = timedelta(days=7)
_MOST_RESOLVED = 1_000
_OF_VALUES = ("value_change", "row_count")


class OddColumn(Struct):
    """`column` is None for the count of rows."""

    column: str | None
    statistic: str
    detail: str
    began: int
    excess: float


class Spell(Struct):
    """A time in which one series of an asset's measurements was odd. `ended` is that of the next usual one."""

    series: str
    began: int
    odd: list[OddColumn]
    ended: int | None = None


class Ledger(Struct):
    """What one check leaves for the next. The spells are by asset."""

    incidents: list[Incident] = []
    spells: dict[str, list[Spell]] = {}


def carried_over(known: list[Incident], groups: list[list[Symptom]], now: datetime, usual: set[str]) -> list[Incident]:
    """Each group is a cause's symptom, and then the rest. `usual` has the assets whose odd values became the norm."""
    ongoing = sorted((each for each in known if not each.resolved_at), key=lambda each: (each.opened_at, each.id))
    by_cause = {each.cause: each for each in ongoing}
    by_symptom = {_identity(symptom): each for each in ongoing for symptom in each.symptoms}
    taken = {id for each in known for id in (each.id, *each.absorbed)}
    found: dict[str, Incident] = {}
    remains: dict[str, list[Symptom]] = defaultdict(list)
    for group in groups:
        first = group[0]
        earlier = list({each.id: each for symptom in group if (each := by_cause.get(symptom.fqn))}.values())
        if not earlier and (mended := by_symptom.get(_identity(first))):
            remains[mended.id] += group
            continue
        new = Incident(_id_of(first, taken), first.fqn, first.reason, first.detail, first.since, now, group)
        if earlier:
            new.id, new.opened_at = earlier[0].id, earlier[0].opened_at
            new.absorbed = sorted({id for each in earlier for id in (each.id, *each.absorbed)} - {new.id})
        found[new.id] = new
    heirs = {id: each for each in found.values() for id in (each.id, *each.absorbed)}
    for each in ongoing:
        if heir := heirs.get(each.id):
            heir.symptoms = heir.symptoms + remains[each.id]
        elif remains[each.id]:  # its cause is mended, and what was made from that has yet to catch up
            found[each.id] = replace(each, symptoms=remains[each.id])
        else:
            found[each.id] = replace(each, symptoms=[], resolved_at=now, resolution=_resolution(each, usual))
    past = [replace(e) for e in known if e.resolved_at and now - e.resolved_at < _RESOLVED_KEPT]
    return sorted(found.values(), key=lambda each: each.id) + past[:_MOST_RESOLVED]


def _id_of(cause: Symptom, taken: set[str]) -> str:
    """The same for every caller that finds it."""
    id = f"{cause.fqn} {cause.since.isoformat()}"
    while (id := sha256(id.encode()).hexdigest()[:10]) in taken:
        continue
    return id


def _identity(symptom: Symptom) -> tuple[str, str, str | None]:
    """A job that fails again once its input is mended has a fault of its own."""
    if symptom.reason in _OF_VALUES:
        return symptom.fqn, "values", None
    return symptom.fqn, symptom.reason, symptom.run


def _resolution(incident: Incident, usual: set[str]) -> str:
    if any(each.fqn in usual and each.reason in _OF_VALUES for each in incident.symptoms):
        return f"The values were not mended. They have stayed so for {NEW_NORMAL.days} days, and now count as usual."
    return "None of its symptoms is left."
