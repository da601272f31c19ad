"""The hub's record of alerts. A caller claims each before it sends it, so that only one of several does."""

from typing import Annotated, Literal

from msgspec import Meta

from headwater.hub.operation import Operation
from headwater.model import times
from headwater.model.access import Right
from headwater.model.catalog.metadata import owner_identity
from headwater.store.state import incidents
from headwater.store.state.incidents import Delivery
from headwater.store.store import Store

_CLAIM = 3 * times.MINUTE
"""Longer than a channel may take over one message. If the caller dies, another sends it after this."""


class DeliveryRequest(Operation[bool]):
    """Claim the sending of an alert, or say how that went. The answer to a claim is whether it is granted."""

    route = "alerts/record"
    right = Right.EDIT
    incident: str
    owner: Annotated[str, Meta(max_length=10_000)]
    is_resolution: bool
    step: Literal["claim", "sent", "failed"]

    def run(self, store: Store, sender: str | None) -> bool:
        with store.write() as session:
            known = {id: each for each in incidents.ledger(session).incidents for id in (each.id, *each.absorbed)}
            if not (incident := known.get(self.incident)):
                return False
            now, same, others = times.now(), list[Delivery](), list[Delivery]()
            for each in incidents.deliveries(session):
                if each.incident in known and (each.claimed_until is None or each.claimed_until > now):
                    is_same = known[each.incident] is incident and each.is_resolution == self.is_resolution
                    is_same = is_same and owner_identity(each.owner) == owner_identity(self.owner)
                    (same if is_same else others).append(each)
            if self.step == "claim" and (same or bool(incident.resolved_at) != self.is_resolution):
                return False
            if self.step != "failed":
                until = now + _CLAIM if self.step == "claim" else None
                others.append(Delivery(incident.id, self.owner, self.is_resolution, until))
            incidents.save_deliveries(session, others)
        return True
