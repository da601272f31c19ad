"""`corrections`, `link-details` and `twins`, which the page asks for over HTTP."""

from headwater.answers.assets.lookup import find_asset
from headwater.answers.lineage.corrections import corrections, link_details
from headwater.answers.lineage.twins import twin_groups
from headwater.hub.operation import Query
from headwater.model.access import Right
from headwater.model.results.corrections import Corrections, LinkDetails, TwinGroup
from headwater.store.db.database import Session


class CorrectionsRequest(Query[Corrections]):
    """The merges, deletions, hidden edges and removed links that can be undone: all of them, or one asset's."""

    route = "corrections"
    right = Right.READ
    asset: str | None = None

    def read(self, session: Session) -> Corrections:
        return corrections(session, self.asset and find_asset(session, self.asset, past=True).asset)


class LinkDetailsRequest(Query[LinkDetails]):
    """The edges and column edges from one asset to another, and what people have hidden or removed there."""

    route = "link-details"
    right = Right.READ
    source: str
    target: str

    def read(self, session: Session) -> LinkDetails:
        source, target = (find_asset(session, end, past=True).asset for end in (self.source, self.target))
        return link_details(session, source, target)


class TwinsRequest(Query[list[TwinGroup]]):
    """The possible duplicates, in groups that one alias merges."""

    route = "twins"
    right = Right.READ

    def read(self, session: Session) -> list[TwinGroup]:
        return twin_groups(session)
