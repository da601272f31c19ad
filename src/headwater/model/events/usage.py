"""Reads that a query history has summed by day, and how sums from overlapping histories are added up.

Each sum has a sample of its statements' hashes: the smallest. So a statement that is in two sums counts once, exactly
while a sum has no more than `SAMPLE` statements, and closely beyond that.
"""

from collections.abc import Callable, Iterable
from typing import Annotated

from msgspec import Meta, Struct

from headwater.model.names import fqn
from headwater.model.names.hosts import same_server_key
from headwater.model.names.systems import BY_PREFIX
from headwater.model.names.traits import traits

USAGE_FACET = "headwater_usage"
SAMPLE = 2_048
HASH_DIGITS = 12
UNKNOWN_COLUMNS = "?"
"""Among a read's columns, it says that the history does not tell which others were read."""
QUERY = "query"
"""The kind of statement that only reads."""

_Time = Annotated[int, Meta(ge=0, le=2**57)]
_LOGGED_BY_DATABASE = ("postgresql", "redshift", "bigquery")


class ReadSum(Struct, frozen=True, omit_defaults=True):
    """One user's reads of the same columns of a table on one day, or a day's statements of one kind."""

    first: _Time
    last: _Time
    count: Annotated[int, Meta(ge=0, le=2**50)]
    sample: str
    """In order, each in hexadecimal."""
    name: str | None = None
    """The user's."""
    via: str | None = None
    """The job or the report that read. For statements: `QUERY`, None, or why what they read is not known."""
    columns: tuple[str, ...] = ()
    """For statements that were not understood, the words in them, if they could read no other table."""


class SummedReads(Struct, frozen=True):
    namespace: str
    name: str
    sums: list[ReadSum]


class UsageFacet(Struct):
    tables: list[SummedReads] = []
    statements: list[SummedReads] = []
    """What the history covers. Each has the name of a table that would be in one database."""


class UsageOf(Struct, frozen=True, array_like=True):
    name: str
    """A table's FQN, or a scope."""
    is_table: bool
    sums: list[ReadSum]

    @property
    def subject(self) -> str:
        return self.name if self.is_table else statements_of(self.name)


def usage_in(facet: UsageFacet, named: Callable[[str, str], str]) -> tuple[UsageOf, ...]:
    found: dict[tuple[str, bool], list[ReadSum]] = {}
    for is_table, listed in ((True, facet.tables), (False, facet.statements)):
        for each in listed:
            name = named(each.namespace, each.name)
            found.setdefault((name if is_table else scope_of(name), is_table), []).extend(each.sums)
    return tuple(UsageOf(*key, sums) for key, sums in found.items() if sums)


def statements_of(scope: str) -> str:
    """The subject under which a scope's statements are stored, as a table's reads are under its name."""
    return f"statements of {scope}"


def scope_of(name: str) -> str:
    """The server, or the database, whose history would show the reads of a table."""
    prefix, segments = fqn.split(same_server_key(name))
    system = BY_PREFIX.get(prefix)
    if system is None or system.holds_paths:
        return ":".join(traits(same_server_key(name)).namespace).removeprefix("custom:")
    return fqn.join(prefix, segments[: min(len(system.instance) + (prefix in _LOGGED_BY_DATABASE), len(segments) - 1)])


def total(sums: Iterable[ReadSum]) -> int:
    """How many different statements they have."""
    seen: set[str] = set()
    sampled: list[ReadSum] = []
    count = 0.0
    for each in sorted(sums, key=lambda each: (-each.count, each.sample)):
        hashes = [each.sample[at : at + HASH_DIGITS] for at in range(0, len(each.sample), HASH_DIGITS)]
        overlapping = [other for other in sampled if other.first <= each.last and each.first <= other.last]
        # Above the last hash of an overlapping sample, it can't be told whether a statement is in that sum too.
        limit = min((other.sample[-HASH_DIGITS:] for other in overlapping), default="g")
        if telling := [one for one in hashes if one <= limit]:
            count += each.count * sum(one not in seen for one in telling) / len(telling)
        elif all((other.via, other.columns) != (each.via, each.columns) for other in overlapping):
            count += each.count
        seen.update(hashes)
        sampled += [each] * (each.count > len(hashes))
    return round(count)
