"""`impact`: lists what a change to an asset or a column would affect."""

from collections.abc import Collection

from headwater.answers.assets.columns import find_column
from headwater.answers.assets.metadata import Label, labels
from headwater.answers.health.runs import last_runs
from headwater.answers.impact.blind_spots import BlindSpots
from headwater.answers.impact.reach import Reach
from headwater.answers.impact.readers import Readers
from headwater.answers.impact.uses.index import UseIndex
from headwater.model import times
from headwater.model.results.findings import Impact
from headwater.store.db.database import Session
from headwater.store.graph.graph import Graph

_FIRST = {"report": 0, "chart": 1, "model": 2}


def impact(session: Session, root: str, column: str | None, at: int | None = None) -> Impact:
    found = impact_among(Readers(session, BlindSpots(session, at)), root, column)
    if column and all(each.possibly for each in found.assets) and all(job.effect == "possibly" for job in found.jobs):
        find_column(session, root, column)  # which refuses a misspelling
    return found


def impact_among(readers: Readers, root: str, column: str | None) -> Impact:
    reach, session, index = Reach(readers, root, column), readers.session, readers.spots.index
    found = {asset: each for asset, each in reach.assets.items() if asset != root or each.columns or each.indirect}
    last = last_runs(session, found, index.until)
    for asset, (kind, owners, url, title) in labels_with_jobs(session, index, found).items():
        affected = found[asset]
        affected.kind, affected.owners, affected.url, affected.last_run = kind, owners, url, last.get(asset)
        affected.name = title
    if charts := {asset for asset, each in found.items() if each.kind == "chart"}:
        for edge in Graph(session, at=index.at).edges_into(
            [asset for asset, each in found.items() if each.kind == "report"]
        ):
            found[edge.target].charts += [edge.source] * (edge.source in charts)
        for each in found.values():
            each.charts = sorted(set(each.charts))
    jobs = sorted(reach.jobs.values(), key=lambda each: (each.effect != "fails", each.job))
    known = index.reading({each.fqn for each in jobs}) + index.writing({name for job in jobs for name in job.outputs})
    owners_of = {code.job: code.owners for code in known}
    for job in jobs:
        job.owners = owners_of.get(job.job, [])
    assets = sorted(found.values(), key=lambda each: (_FIRST.get(each.kind, 3), each.depth, each.fqn))
    owners = sorted({owner for each in assets for owner in each.owners}.union(*(job.owners for job in jobs)))
    spots, at = (
        reach.blind_spots + readers.spots.not_reread(),
        None if index.at is None else times.to_datetime(index.at),
    )
    return Impact(root, column, assets, owners, jobs=jobs, stale=reach.stale, blind_spots=spots, at=at)


def labels_with_jobs(session: Session, index: UseIndex, assets: Collection[str]) -> dict[str, Label]:
    """An asset with no owner has those of its jobs, and its job's SQL can say that it is a view."""
    found = labels(session, assets, index.until)
    unowned = {asset for asset, label in found.items() if not label.owners}
    for code in index.writing(assets):
        for asset in unowned.intersection(code.outputs):
            found[asset] = found[asset]._replace(owners=list(dict.fromkeys(found[asset].owners + code.owners)))
        for asset in code.uses.views:
            if asset in found and found[asset].kind == "table":
                found[asset] = found[asset]._replace(kind="view")
    return found
