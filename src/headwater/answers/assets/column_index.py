"""Finds what concerns one column, without comparing it with every other column of a wide table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.names.traits import Kind, traits

T = TypeVar("T")


class ColumnIndex(Generic[T]):
    """Values by column. A record concerns its fields, and they concern it.

    With an asset, columns are named as its platform names them, and EVERY_COLUMN concerns each. Without one,
    they are named as in SQL, in any case.
    """

    def __init__(self, named: Iterable[tuple[str, T]], asset: str | None = None) -> None:
        self._ignores_case = asset is None or traits(asset).ignores_column_case
        # In a file, a dot is as likely to be part of a column's name.
        self._may_nest = asset is None or traits(asset).kind is not Kind.PATH
        self._always = [] if asset is None else [EVERY_COLUMN]
        self._values: list[T] = []
        self._at: dict[str, list[int]] = defaultdict(list)
        self._inside: dict[str, list[int]] = defaultdict(list)
        for number, (column, value) in enumerate(named):
            self._values.append(value)
            self._at[name := column.lower() if self._ignores_case else column].append(number)
            for record in self._records(name) if "." in name else ():
                self._inside[record].append(number)

    def _records(self, name: str) -> Iterator[str]:
        while self._may_nest and "." in name:
            yield (name := name.rpartition(".")[0])

    def of(self, column: str) -> list[T]:
        """In the order in which they were given."""
        name = column.lower() if self._ignores_case else column
        numbers = set(self._inside.get(name, ()))
        for each in (name, *self._records(name), *self._always):
            numbers.update(self._at.get(each, ()))
        return [self._values[number] for number in sorted(numbers)]

    def touching(self, column: str) -> list[T]:
        """As `of`, but EVERY_COLUMN finds them all."""
        return self._values if column == EVERY_COLUMN else self.of(column)

    def __contains__(self, column: str) -> bool:
        return bool(self.of(column))


def column_names(names: Iterable[str], asset: str | None = None) -> ColumnIndex[str]:
    return ColumnIndex(((name, name) for name in names), asset)
