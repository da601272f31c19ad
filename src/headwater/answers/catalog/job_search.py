"""Finds jobs by parts of their names."""

import re

from headwater.model import limits
from headwater.model.errors import UsageError
from headwater.model.events.jobs import job_named
from headwater.model.keys import pack
from headwater.model.results.views import JobHit, JobHits
from headwater.store.db.database import Session
from headwater.store.graph import jobs


def search_jobs(session: Session, text: str, limit: int) -> JobHits:
    """Jobs have no index, so the database passes over them, and stops once enough of them fit."""
    words = [word.encode().lower() for word in re.findall(r"[^\W_]+", text)]
    if len(words) > limits.SEARCH_WORDS or limit < 0:
        raise UsageError("The text has too many words, or the limit is negative.", hint="Search for less.")
    found = jobs.containing(session, words, limits.JOBS_RANKED) if words else []
    is_cut, wanted = len(found) == limits.JOBS_RANKED, text.strip().casefold()
    if is_cut:  # one with just that name must not be crowded out
        found += jobs.containing(session, [*words, pack(text.strip().rpartition("/")[2]).lower()], limits.JOBS_RANKED)
    labelled = {job_named(job.namespace, job.name).label or "": job for job in found if job.name}
    fitting = [label for label in labelled if all(word in label.encode().lower() for word in words)]

    def rank(label: str) -> tuple[bool, bool, int, int, str]:
        job = labelled[label]
        name = job.name.casefold()
        return wanted not in (name, label.casefold()), not name.startswith(wanted), len(name), -job.last_event, label

    hits = [JobHit(label, labelled[label].namespace, labelled[label].name) for label in sorted(fitting, key=rank)]
    return JobHits(hits[:limit], is_cut or len(hits) > limit)
