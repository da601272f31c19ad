"""Which of a model's joins a query needs."""

from collections import defaultdict, deque
from collections.abc import Collection

from headwater.sources.bi.core.model import Join, SemanticModel


class Joins:
    def __init__(self, model: SemanticModel) -> None:
        self.tables = model.tables
        self.spellings = {alias.lower(): alias for alias in model.tables}
        self.first_aliases = {dataset: alias for alias, dataset in reversed(model.tables.items())}
        self._outgoing: dict[str, list[Join]] = defaultdict(list)
        self._own: dict[str, list[Join]] = defaultdict(list)
        self._ways: dict[str, dict[str, Join | None]] = {}
        for join in model.joins:
            (self._own if join.left == join.right else self._outgoing)[join.left].append(join)

    def needed(self, aliases: Collection[str]) -> list[Join]:
        """Those on the shortest way from each of the aliases to each other."""
        found = [join for alias in aliases for join in self._own[alias]]
        for start in aliases if len(aliases) > 1 else ():
            reached = self._ways_from(start)
            for end in aliases:
                while step := reached.get(end):
                    found.append(step)
                    end = step.left
        return list({id(join): join for join in found}.values())

    def _ways_from(self, start: str) -> dict[str, Join | None]:
        """The last join on the way to each alias."""
        if start not in self._ways:
            reached = self._ways[start] = {start: None}
            waiting = deque([start])
            while waiting:
                for join in self._outgoing[waiting.popleft()]:
                    if join.right not in reached:
                        reached[join.right] = join
                        waiting.append(join.right)
        return self._ways[start]
