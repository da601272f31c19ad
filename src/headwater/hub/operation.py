"""An operation is a request that knows how to answer itself.

An embedded hub runs it, and a remote one posts it to `/api/v1/{route}`, where the server runs it.
So each is written once, and its arguments are checked in the same way for every caller.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar, get_args

from msgspec import Struct

from headwater.deadlines import RAISE_THE_SETTING, OverdueError
from headwater.model.access import Right
from headwater.model.errors import DeadlineError, StoreError
from headwater.model.events.permits import Permit
from headwater.store.db.database import Session
from headwater.store.store import Store

A = TypeVar("A")

_USES_WAIT_SECONDS = 1


class Tool(NamedTuple):
    """Offers a query to AI agents over MCP. It is answered by the `Hub` method that is named as the route is."""

    description: str
    """What a model reads."""
    defaults: Mapping[str, object] = {}
    """For arguments whose own default would give a model too much."""


class Argument(NamedTuple):
    """Describes a field to a model, as in `Annotated[str, Argument("The job's name.")]`."""

    description: str | None = None
    minimum: int | None = None


AssetField = Annotated[str, Argument("An FQN such as bigquery:shop.sales.orders, a URI, or a name's unique tail.")]
ColumnField = Annotated[str | None, Argument("Only this column of the asset.")]
TimeField = Annotated[str | None, Argument("ISO 8601, such as 2026-03-02T05:00:00Z.")]
EverField = Annotated[bool, Argument("Past lineage too, not only the current.")]
CountField = Annotated[int, Argument(minimum=0)]


class Operation(Struct, Generic[A], omit_defaults=True, forbid_unknown_fields=True):
    route: ClassVar[str]
    right: ClassVar[Right]
    """What the server demands of its caller."""
    has_deadline: ClassVar[bool] = False
    """Whether it is a question, which is stopped after `query_seconds`."""

    def __init_subclass__(cls) -> None:
        # Not inherited, or an operation that writes could take the right of the query that it extends.
        if "route" in vars(cls) and "right" not in vars(cls):
            raise TypeError(f"{cls.__name__} has a route but no right. Give it one, such as `right = Right.READ`.")

    def run(self, store: Store, sender: str | None) -> A:
        raise NotImplementedError

    def answer(self, store: Store, sender: str | None) -> A:
        """`run`, within its deadline if it has one."""
        return store.within_deadline(lambda: self.run(store, sender)) if self.has_deadline else self.run(store, sender)

    @classmethod
    def answer_type(cls) -> Any:
        return next(
            get_args(vars(each)["__orig_bases__"][0])[0] for each in cls.mro() if "__orig_bases__" in vars(each)
        )


class Query(Operation[A]):
    """An operation that only reads, from one snapshot. The server takes it as a GET too."""

    has_deadline = True
    tool: ClassVar[Tool | None] = None

    def read(self, session: Session) -> A:
        raise NotImplementedError

    def run(self, store: Store, sender: str | None) -> A:
        with store.read() as session:
            return self.read(session)


class ProducerQuery(Query[A]):
    """A query that a producer may ask too. The answer is then limited to what its permit covers."""

    def read(self, session: Session) -> A:
        return self.read_permitted(session, None)

    def read_permitted(self, session: Session, permit: Permit | None) -> A:
        raise NotImplementedError

    def answer_permitted(self, store: Store, permit: Permit) -> A:
        with store.read() as session:
            return store.within_deadline(lambda: self.read_permitted(session, permit))


class UsesQuery(Query[A]):
    """A query about how jobs use columns. It first brings the index of those uses up to date."""

    def run(self, store: Store, sender: str | None) -> A:
        save_uses(store)
        return super().run(store, sender)


def save_uses(store: Store) -> None:
    from headwater.ingest.followers.uses import update_uses

    try:
        with suppress(StoreError):  # a question doesn't wait out a long write, or need to write
            update_uses(store, _USES_WAIT_SECONDS)
    except OverdueError:
        what = "The question's time ran out while the hub was indexing new jobs' SQL."
        raise DeadlineError(what, hint=f"Ask again to go on from there, or {RAISE_THE_SETTING}") from None
