"""The table edges of a past time, at little cost for the assets whose lineage has not changed."""

from collections.abc import Iterable

from headwater.model.keys import name_key
from headwater.model.lineage.writes import Endings, Write
from headwater.model.names.paths import ID
from headwater.store.db.database import Session
from headwater.store.graph import assets
from headwater.store.graph.facts import StoredFacts
from headwater.store.graph.graph import Graph, Loaded

_NO_ENDINGS = Endings()


class LinksThen(Graph):
    """Says which edges there were, but not when they were seen. `since` is no later than `at`."""

    def __init__(self, session: Session, at: int, since: int) -> None:
        super().__init__(session, at=at)
        self._since, self._today = since, StoredFacts(session, self._values)
        self._unsteady: set[str] = set()

    @property
    def changing(self) -> set[str]:
        """Among the assets read so far, those whose edges or columns may have been different at `since`."""
        indirect = (asset for asset, edges in self._into.items() if any(edge.via for edge in edges))
        return self._unsteady.union(self.series, self.hidden, self.dropped, indirect)

    def _judged(self, keys: set[int]) -> Iterable[Loaded]:
        rows = assets.own_rows(self._session, keys)
        self._today.load([write for row in rows.values() for write in row.summary.writes])
        unsteady = {asset for asset, row in rows.items() if row.is_crowded or not self._is_steady(row.summary.writes)}
        self._unsteady |= unsteady
        unsteady_keys = set(map(name_key, unsteady))
        yield from self._stored(keys - unsteady_keys)
        yield from super()._judged(unsteady_keys)

    def _is_steady(self, writes: list[Write]) -> bool:
        """Whether nothing has happened since, or only runs that repeat the one lineage which it has ever had."""
        since, facts = self._since, self._today
        is_idle = all(write.seen <= since for write in writes)
        if not is_idle and (len({w.shape for w in writes}) > 1 or min(w.earliest for w in writes) > since):
            return False
        for write in writes:
            shape = facts.shape(write.shape)
            if write.claims or any(ID in name for name, _ in shape.sources):
                return False
            if shape.model and shape.model.is_exposure and shape.evidence != "parsed":
                return False
            for job in (shape.job, shape.model.project) if shape.model else (shape.job,):
                endings = facts.endings.get(job, _NO_ENDINGS)
                if endings != _NO_ENDINGS and not (is_idle and max(endings.declared[0], endings.retired) <= since):
                    return False
        return True
