"""Blind spots in a job's code, such as SQL that could not be parsed, and the tables that they may affect."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from headwater.answers.impact.blind_spots.kinds import LISTED, weakness
from headwater.answers.impact.uses.jobs import words_of
from headwater.model.errors import shortened
from headwater.model.events.contents import EVERY_COLUMN
from headwater.model.lineage.uses import JobUses
from headwater.model.names import fqn, typed
from headwater.model.names.traits import Kind, traits
from headwater.model.results.findings import Weakness, WeaknessKind


def may_name(code: JobUses, name: str) -> bool:
    """Whether the SQL that is not understood may mean this column."""
    return _has_words(code, name.partition(".")[0]) or EVERY_COLUMN in code.words


def _has_words(code: JobUses, name: str) -> bool:
    return set(words_of(name)) <= set(code.words)


def code_spots(code: JobUses, asset: str | None) -> Iterator[Weakness]:
    """What is not known of a job's own code, the gravest first."""
    if code.recorded_nothing:
        detail = "Its run was tracked, and no read or write was seen. It may use a library that is not followed."
        yield weakness("untracked_run", asset, code.job, detail)
    kinds: dict[WeaknessKind, list[str]] = {"unparsed_sql": [], "unresolved_columns": []}
    for problem in sorted(code.problems, key=lambda each: not each.anywhere):
        kind: WeaknessKind = "unresolved_columns" if problem.kind == "unresolved" else "unparsed_sql"
        kinds[kind].append(f"Line {problem.line}: " * bool(problem.line) + problem.message)
    kinds["unresolved_columns"] += [
        "It reads a table whose name is not known."
        if name == EVERY_COLUMN
        else f"It is not known which {name} it reads."
        for name in code.uses.unplaced
    ]
    for kind, messages in kinds.items():
        if found := list(dict.fromkeys(messages)):
            yield weakness(kind, asset, code.job, found[0] + f" There are {len(found) - 1} more." * (len(found) > 1))
    if not code.problems and (open_ones := [use for use in code.uses.reads if use.maybe]):
        tables = shortened(", ".join(dict.fromkeys(use.source for use in open_ones)), LISTED)
        detail = f"It is not known which columns of {tables} it uses."
        if code.has_doubtful_sql:
            detail += " Some are named only in a run that has not succeeded, or in an earlier query."
            yield Weakness("unresolved_columns", asset, code.job, detail, "If the job is not in use, `retire` it.")
        else:
            yield weakness("unresolved_columns" if code.has_sql else "no_column_lineage", asset, code.job, detail)


def code_spot(code: JobUses, asset: str | None) -> Weakness | None:
    return next(code_spots(code, asset), None)


def reaches_anywhere(code: JobUses) -> bool:
    return code.recorded_nothing or EVERY_COLUMN in code.uses.unplaced or any(p.anywhere for p in code.problems)


class Candidates:
    """Narrows many assets to the few that a job's SQL may name, so that not every pair is compared."""

    def __init__(self, assets: Iterable[str]) -> None:
        self._assets = set(assets)

    @cached_property
    def _by_word(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for asset in self._assets:
            title = typed.title(asset).lower()
            for word in {title, *words_of(title)[:1]}:
                found.setdefault(word, []).append(asset)
        return found

    def of(self, code: JobUses) -> list[str]:
        if reaches_anywhere(code):
            return sorted(self._assets)
        named = (asset for word in (*code.words, *code.uses.unplaced) for asset in self._by_word.get(word, ()))
        return sorted(self._assets.intersection(code.outputs).union(named))


def may_touch(code: JobUses, asset: str, column: str | None = None) -> bool:
    """Whether the part of a job that is not seen may read or write the asset."""
    if code.recorded_nothing:
        return True
    if traits(asset).kind is Kind.PATH:
        return False
    if reaches_anywhere(code):
        tables = [each for each in code.neighbours if traits(each).kind is not Kind.PATH]
        servers = {traits(each).namespace for each in tables if fqn.platform_of(each) != fqn.CUSTOM}
        return not servers or traits(asset).namespace in servers
    title = typed.title(asset).lower()
    is_named = title in code.uses.unplaced or (_has_unread_sql(code) and _has_words(code, title))
    return is_named and (column is None or may_name(code, column))


def may_write(code: JobUses, asset: str) -> bool:
    """SQL that names a table only as a source is no hidden writer of it."""
    is_source = not reaches_anywhere(code) and any(use.source == asset for use in code.uses.reads)
    may_lack_sources = reaches_anywhere(code) or bool(code.uses.unplaced) or _has_unread_sql(code)
    return (may_lack_sources and asset in code.outputs) or (not is_source and may_touch(code, asset))


def _has_unread_sql(code: JobUses) -> bool:
    """Where only a column is unresolved, the statement's tables are known."""
    return any(problem.kind != "unresolved" for problem in code.problems)
