"""Loads the jobs' uses for one query."""

from collections.abc import Collection, Iterable
from functools import cached_property

from headwater.answers.impact.uses.dbt_models import without_replaced
from headwater.answers.impact.uses.jobs import current_uses
from headwater.model import limits, times
from headwater.model.keys import name_key
from headwater.model.lineage.uses import Altered, JobUses, PositionalMatch, TableUse, Uses, routine_name
from headwater.store.db.database import Session
from headwater.store.graph import job_versions, jobs, merges, names, uses
from headwater.store.graph.assets import consumers


class UseIndex:
    """Tables have their shown names here. The uses of jobs that are not yet indexed are computed on demand.

    The index is of the present, so with `at` the uses of the jobs that have reported since are computed too.
    """

    def __init__(self, session: Session, at: int | None = None) -> None:
        self._session, self.at, self.until = session, at, times.AFTER_ALL if at is None else at
        self._changed = 0
        self._unsaved = current_uses(session, uses.outdated(session)[1])
        self._loaded: dict[int, JobUses | None] = {}
        self._has_merges = merges.any_exist(session)

    def reading(self, assets: Collection[str]) -> list[JobUses]:
        keys = self._reading(self._keys(assets))
        if self.at is not None:  # those that have stopped reading them
            keys |= jobs.writers(
                self._session, self._keys(names.named(self._session, consumers(self._session, assets)))
            )
        return self._load(keys)

    @property
    def not_reread(self) -> int:
        return max(0, self._changed - limits.PAST_JOBS_READ)

    def calling(self, title: str) -> set[int]:
        """The keys of the jobs that call a routine with that last name."""
        return self._reading({name_key(routine_name(title))})

    def _reading(self, keys: set[int]) -> set[int]:
        unsaved = (job for job, each in self._unsaved.items() if each and not keys.isdisjoint(uses.keys_read(each)))
        return uses.reading(self._session, keys).union(unsaved)

    def writing(self, assets: Collection[str]) -> list[JobUses]:
        return self._load(jobs.writers(self._session, self._keys(assets)))

    @cached_property
    def opaque(self) -> list[JobUses]:
        """Those that may read or write what they are not known to."""
        found = self._load(uses.reading_unknown_names(self._session).union(self._unsaved))
        return [each for each in found if each.is_opaque or each.recorded_nothing]

    def every(self) -> list[JobUses]:
        return self._load(uses.every_job(self._session).union(self._unsaved))

    def _keys(self, assets: Collection[str]) -> set[int]:
        merged = merges.members(self._session, assets).values() if self._has_merges else ()
        return {name_key(name) for group in (assets, *merged) for name in group}

    def _load(self, keys: set[int]) -> list[JobUses]:
        new = keys - self._loaded.keys()
        found = {**uses.load(self._session, new), **{key: self._unsaved[key] for key in new & self._unsaved.keys()}}
        found |= self._past(new) if self.at is not None else {}
        known = [each for each in found.values() if each]
        shown = merges.shown_names(self._session, names_in(known)) if self._has_merges else {}
        renamed = {key: with_shown_names(each, shown) for key, each in found.items() if each}
        self._loaded |= dict.fromkeys(new) | without_replaced(self._session, renamed, self.at)
        return sorted(filter(None, map(self._loaded.get, keys)), key=lambda each: each.job)

    def _past(self, keys: set[int]) -> dict[int, JobUses | None]:
        endings = job_versions.endings(self._session, keys, times.AFTER_ALL)
        changed = sorted(
            key
            for key, job in jobs.load(self._session, keys).items()
            if job.last_event > self.until or (key in endings and endings[key].retired > self.until)
        )
        room = max(0, limits.PAST_JOBS_READ - self._changed)
        self._changed += len(changed)
        return dict.fromkeys(changed) | current_uses(self._session, changed[:room], self.until)


def names_in(found: Iterable[JobUses]) -> set[str]:
    return {
        name
        for job in found
        for name in (
            *job.outputs,
            *job.neighbours,
            *(end for use in job.uses.reads for end in (use.source, use.target)),
        )
        if name
    }


def with_shown_names(job: JobUses, shown: dict[str, str]) -> JobUses:
    """Changes the job. Uses of the same table for the same target become one."""

    def each_shown(given: list[str]) -> list[str]:
        return [shown.get(name, name) for name in given]

    joined: dict[tuple[str, str | None], TableUse[str]] = {}
    for use in job.uses.reads:
        ends = shown.get(use.source, use.source), use.target and shown.get(use.target, use.target)
        whole = joined.setdefault(ends, TableUse(*ends))
        for field in TableUse.__struct_fields__[2:]:
            getattr(whole, field).extend(getattr(use, field))
    matches = [
        PositionalMatch(
            m.target and shown.get(m.target, m.target), list(map(each_shown, m.sides)), m.widths, m.may_grow
        )
        for m in job.uses.matches
    ]
    altered = [Altered(shown.get(a.table, a.table), a.column, a.change, a.to) for a in job.uses.altered]
    job.uses = Uses(
        list(joined.values()),
        matches,
        each_shown(job.uses.views),
        job.uses.unplaced,
        altered,
        job.uses.fields,
        job.uses.calls,
    )
    job.outputs, job.neighbours = each_shown(job.outputs), each_shown(job.neighbours)
    return job
