"""What making, removing, restoring, hiding or unhiding one link would change."""

from msgspec.structs import replace

from headwater.model import limits
from headwater.model.errors import NotFoundError, UsageError
from headwater.model.log.changes import Link
from headwater.model.messages import with_column
from headwater.model.results.lineage import Edge
from headwater.store.db.database import Session
from headwater.store.graph import edits
from headwater.store.graph.graph import Graph


class LinkCheck:
    """For a link whose ends are FQNs. `notes` gathers what its author should be told."""

    def __init__(self, session: Session, link: Link) -> None:
        self._session, self._link = session, link
        self._flow = edits.flow_between(session, link.source, link.target)
        self._pair = self._flow.pair(link)
        self._is_hidden = None in self._flow.hidden or self._pair in self._flow.hidden
        self._ends = (
            f"from {with_column(link.source, link.source_column)} to {with_column(link.target, link.target_column)}"
        )
        self.notes: list[str] = []

    def is_change(self, *, from_file: bool, both: bool) -> bool:
        """With `both`, a removal and a hiding were asked for together, and it is enough that one applies."""
        match self._link.action:
            case "remove":
                return bool(self._flow.holding(self._pair)) if both else self._removes()
            case "restore":
                return self._restores()
            case "unrestore":
                return bool(self._flow.unrestorable(self._pair))
            case "hide":
                return self._hides(both)
            case "unhide":
                return self._unhides()
        old = self._flow.linked.get(self._pair)
        if not (old and old.holds) or self._link.description not in (None, old.link.description):
            return True
        return self._is_hidden and not from_file  # a file that is read again must not undo a hiding

    def as_made(self) -> list[Link]:
        """A removal, or its undoing, goes under the names that the link was made with, to outlast a merge."""
        meant = {"remove": self._flow.holding, "restore": self._flow.restorable, "unrestore": self._flow.unrestorable}
        made = [each.link for each in meant[self._link.action](self._pair)] if self._link.action in meant else []
        ends = sorted({(each.source, each.target) for each in made})
        return [replace(self._link, source=source, target=target) for source, target in ends] or [self._link]

    def _removes(self) -> bool:
        was_linked = any(self._pair in (None, each) for each in self._flow.linked)
        hint = "To hide that, use `link --hide`, or `hide: true` in a catalog file."
        if not (was_linked or self._is_hidden):
            if reported := self._reported(ever=False):
                what = f"Nobody has made a link {self._ends}. The edge is reported by {_jobs(reported)}."
                raise UsageError(what, hint=hint)
            raise self._no_edge()
        if not self._is_hidden and (reported := self._reported(ever=False)):
            self.notes.append(f"The edge {self._ends} is still reported by {_jobs(reported)}. {hint}")
        return bool(self._flow.holding(self._pair))

    def _restores(self) -> bool:
        if not (self._flow.linked or self._flow.hidden):
            raise UsageError(f"Nobody has removed a link {self._ends}.", hint="To make one, use `link` alone.")
        return bool(self._flow.restorable(self._pair))

    def _hides(self, both: bool) -> bool:
        is_linked = bool(self._flow.holding(self._pair))
        if self._is_hidden:
            self.notes.append(f"The edge {self._ends} is hidden already. `link --unhide` shows it again.")
            return False
        if not self._reported(ever=True):
            if both and self._flow.linked:
                return False
            if is_linked:
                raise UsageError(
                    f"Only a link added by hand leads {self._ends}.", hint="Take it back with `link --remove`."
                )
            raise self._no_edge()
        if is_linked:
            self.notes.append(f"A link added by hand still leads {self._ends}. `link --remove` takes it back.")
        return True

    def _unhides(self) -> bool:
        if self._pair and None in self._flow.hidden:
            what = f"The whole edge from {self._link.source} to {self._link.target} is hidden."
            raise UsageError(what, hint="Unhide it without naming columns.")
        if self._pair in self._flow.hidden or (self._pair is None and self._flow.hidden):
            return True
        if not (self._flow.linked or self._reported(ever=True)):
            raise self._no_edge()
        return False

    def _reported(self, *, ever: bool) -> list[Edge]:
        graph = Graph(self._session, ever=ever, columns=bool(self._pair), links=False)
        edges = graph.edges_into([self._link.target])
        return [edge for edge in edges if edge.source == self._link.source and self._flow.pair(edge) == self._pair]

    def _no_edge(self) -> NotFoundError:
        edges = Graph(self._session, columns=bool(self._pair)).edges_into([self._link.target])
        feeders = sorted({with_column(edge.source, edge.source_column) for edge in edges})[: limits.CANDIDATES]
        hint = "These feed it:" if feeders else "Nothing feeds it."
        return NotFoundError(f"No edge leads {self._ends}.", hint=hint, candidates=feeders)


def _jobs(edges: list[Edge]) -> str:
    return ", ".join(sorted({edge.job or "a dataset event" for edge in edges})[:5])
