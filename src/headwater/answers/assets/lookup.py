"""Finds the asset or the job that a user named."""

import json
import shlex
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from headwater.answers.assets.dropped import has_lineage, live_among
from headwater.answers.assets.metadata import labels
from headwater.model import limits
from headwater.model.errors import AmbiguousNameError, NotFoundError, shortened
from headwater.model.events.jobs import JobIdentity, job_named
from headwater.model.keys import name_key
from headwater.model.names import typed
from headwater.model.names.credentials import without_credentials
from headwater.store.catalog import properties
from headwater.store.db.database import Session
from headwater.store.graph import jobs, merges, names
from headwater.store.store import folds_paths

_TITLED_KINDS = {"report": 1, "chart": 2}
_SUGGESTIONS = 5
_COMPARED_CHARACTERS = 200
_MOST_CUTS = 100
_LEAST_LIKENESS = 0.55


class NameMatch(NamedTuple):
    asset: str
    name: str
    """The one of the asset's names that the text fits."""


def find_asset(session: Session, text: str, *, suggest: bool = True, past: bool = False) -> NameMatch:
    """If several match, a live one is preferred. With `past`, any that the hub has ever known may match."""
    fitting = _fitting(session, text, names.CURRENT)
    if len(fitting) != 1 or properties.has_title(session, name_key(min(fitting))):
        fitting = _preferred(session, text, fitting)
    if not fitting and (fitting := _fitting(session, text, names.PAST)) and not past:
        _check_is_history(session, min(fitting))
    if len(fitting) > 1:
        fitting = {asset: fitting[asset] for asset in live_among(session, fitting)}
    if len(fitting) > 1:
        raise ambiguous(text, "assets", sorted(fitting))
    if fitting:
        return NameMatch(*fitting.popitem())
    if deleted := _fitting(session, text, names.DELETED):
        hint = f"To bring it back: headwater delete {shlex.quote(min(deleted))} --undo"
        raise NotFoundError("This asset was deleted.", where=min(deleted), hint=hint)
    if not suggest:
        raise not_found("asset", text, [])
    spellings = typed.spellings(text, fold_paths=folds_paths(session))
    plain = typed.plain(spellings[0]) if spellings else text
    last = typed.parts(spellings[0])[-1] if spellings else text.replace("/", ".").rpartition(".")[2]
    nearby = names.near(session, plain, last) | names.near(session, plain, text)
    raise not_found("asset", text, nearest(plain, {name: typed.plain(name) for name in nearby}))


def _preferred(session: Session, text: str, fitting: dict[str, str]) -> dict[str, str]:
    """A table comes before a dashboard with that title, then charts do, and last a BI tool's other assets."""
    if text in fitting:
        return {text: text}
    titled = names.existing(session, names.named(session, properties.titled(session, text)))
    fitting = {merges.shown_names(session, [name]).get(name, name): name for name in titled} | fitting
    found = labels(session, fitting)
    ranks = {asset: _TITLED_KINDS.get(each.kind, 3) if each.title else 0 for asset, each in found.items()}
    return {asset: name for asset, name in fitting.items() if ranks[asset] == min(ranks.values())}


def find_deleted(session: Session, text: str) -> str | None:
    fitting = _fitting(session, text, names.DELETED)
    if len(fitting) > 1:
        raise ambiguous(text, "deleted assets", sorted(fitting))
    return min(fitting, default=None)


def _fitting(session: Session, text: str, among: str) -> dict[str, str]:
    """The assets, each with the name of it that the text fits."""
    fold_paths = folds_paths(session)
    spellings = typed.spellings(text, fold_paths=fold_paths)
    found = names.existing(session, [text, *spellings], among)[:1]
    # A spelling that no event has used can name an asset too, by loopback or an alias of its container.
    respelled = {} if found else merges.shown_names(session, spellings)
    found = found or [name for name in spellings if names.existing(session, [respelled.get(name, name)], among)][:1]
    for tail in typed.tails(text, fold_paths=fold_paths):
        found = found or [name for name in names.ending_with(session, tail, among) if typed.has_tail(name, tail)]
    if not found:  # nothing says how a name with no platform treats case, and SQL files' are folded
        plain_names = (name for name in names.ending_with(session, text, among) if name.startswith("custom:"))
        found = [name for name in plain_names if typed.has_tail(name.lower(), text.lower())]
    if not found and among != names.DELETED:  # a bucket, say
        found = [
            name
            for name in sorted(spellings, key=lambda name: name != text)
            if any(names.within(session, each, 2, among) for each in {name, respelled.get(name, name)})
        ][:1]
    shown = merges.shown_names(session, found)
    by_asset = {shown.get(name, name): name for name in sorted(found, reverse=True)}
    return {asset: asset if asset in found else name for asset, name in by_asset.items()}


def current(session: Session, asset: str) -> str:
    """For an answer that has no past view."""
    if not names.existing(session, [asset]) and names.existing(session, [asset], names.PAST):
        raise _ended(session, asset)
    return asset


def _check_is_history(session: Session, asset: str) -> None:
    """Refuses a name that only a replaced ingest or a removed link gave, since that was a mistake."""
    if _namesakes(session, asset) or not has_lineage(session, asset):
        raise _ended(session, asset)


def _namesakes(session: Session, asset: str) -> list[str]:
    found = names.ending_with(session, typed.title(asset))
    shown = merges.shown_names(session, found)
    return sorted({shown.get(name, name) for name in found})[:_SUGGESTIONS]


def _ended(session: Session, asset: str) -> NotFoundError:
    what = f"No asset is named {shortened(asset, 500)!r} any more. Its ingest was replaced or its link was removed."
    hint, alike = "`upstream` and `downstream` show its past with --ever or --at.", _namesakes(session, asset)
    return NotFoundError(what, hint=f"{hint} These are current:" if alike else hint, candidates=alike)


def find_job(session: Session, text: str) -> JobIdentity:
    """By any of its spellings, by its name alone, or by the name's last dotted parts."""
    found = _jobs_spelled(session, text)
    every = [] if found else _every_job(session)
    found = found or [job for job in every if job.name == text]
    found = found or [job for job in every if job.name.endswith(f".{text}")]
    if len(found) > 1:
        raise ambiguous(text, "jobs", sorted(distinct_job_name(session, job) for job in found))
    if not found:
        raise not_found(
            "job",
            text,
            nearest(text, {job.label or "": job.label or "" for job in every}),
            hint="`headwater show ASSET` lists the jobs that write an asset.",
        )
    return found[0]


def _spellings(job: JobIdentity) -> tuple[str, str, str]:
    """Either part may hold a slash or a colon, so only the quoted spelling is sure to fit one job alone."""
    quoted = "/".join(json.dumps(part, ensure_ascii=False) for part in (job.namespace, job.name))
    return job.label or "", f"{job.namespace}:{job.name}", quoted


def _every_job(session: Session) -> list[JobIdentity]:
    return [job_named(job.namespace, job.name) for job in jobs.every_job(session)]


def _jobs_spelled(session: Session, text: str) -> list[JobIdentity]:
    """Each way to cut the text in two gives a key, so the other jobs need not be read."""
    cuts = [cut for cut, each in enumerate(text) if each in "/:"]
    if text.startswith('"') or len(cuts) > _MOST_CUTS:
        return [job for job in _every_job(session) if text in _spellings(job)]
    named = [job_named("", text), *(job_named(text[:cut], text[cut + 1 :]) for cut in cuts)]
    fitting = {job.key: job for job in named if text in _spellings(job)}
    return [fitting[key] for key in jobs.load(session, fitting)]


def distinct_job_name(session: Session, job: JobIdentity) -> str:
    """The plainest spelling that fits no other job."""
    *plain, quoted = _spellings(job)
    return next((each for each in plain if len(_jobs_spelled(session, each)) == 1), quoted)


def nearest(text: str, candidates: dict[str, str]) -> list[str]:
    """Each candidate is compared by as much of the end of its value as the text is long."""
    wanted = text.lower()[-_COMPARED_CHARACTERS:]

    def likeness(value: str, ratio: Callable[[SequenceMatcher[str]], float]) -> float:
        value = value.lower()[-_COMPARED_CHARACTERS:]
        ends = {value[-len(wanted) :], value.replace("/", ".").rpartition(".")[2], value.rpartition("/")[2]}
        return max(ratio(SequenceMatcher(None, wanted, end)) for end in ends) + 0.3 * (wanted in value)

    # The quick ratio is never below the true one, so most candidates need no more.
    best: list[tuple[float, str]] = []
    for bound, name in sorted((-likeness(value, SequenceMatcher.quick_ratio), n) for n, value in candidates.items()):
        if -bound < _LEAST_LIKENESS or (len(best) == _SUGGESTIONS and (bound, name) > best[-1]):
            break
        best = sorted([*best, (-likeness(candidates[name], SequenceMatcher.ratio), name)])[:_SUGGESTIONS]
    return [name for score, name in best if -score >= _LEAST_LIKENESS]


def not_found(
    kind: str,
    text: str,
    candidates: Iterable[str],
    where: str | None = None,
    *,
    hint: str = "`headwater search` finds parts of names.",
) -> NotFoundError:
    listed = [shortened(candidate, 500) for candidate in candidates]
    hint = "The nearest are:" if listed else hint
    what = f"No {kind} is named {shortened(without_credentials(text))!r}."
    return NotFoundError(what, where=where, hint=hint, candidates=listed)


def ambiguous(text: str, kind: str, candidates: list[str], hint: str = "Give more of the name") -> AmbiguousNameError:
    cut = f" (the first {limits.CANDIDATES})" if len(candidates) > limits.CANDIDATES else ""
    return AmbiguousNameError(
        f"{shortened(text)!r} matches {len(candidates):,} {kind}.",
        hint=f"{hint}{cut}:",
        candidates=candidates[: limits.CANDIDATES],
    )
