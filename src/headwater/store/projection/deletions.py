"""Takes deleted runs, events and assets, and withdrawn events, out of the projection."""

from collections.abc import Iterable
from typing import Any

from headwater.model import times
from headwater.model.cache import Cache
from headwater.model.events.jobs import job_named, stand_in_for
from headwater.model.keys import name_key, run_key
from headwater.model.log.records import DeleteAsset, DeleteLineage, Withdraw
from headwater.store.catalog import processes, properties, search
from headwater.store.db.database import Session
from headwater.store.graph import deleted_assets, jobs, merges
from headwater.store.graph.facts import decode_write
from headwater.store.graph.values import Values
from headwater.store.projection.assets import update_assets
from headwater.store.projection.jobs import reload_starts
from headwater.store.projection.runs import RunUpdate
from headwater.store.projection.writes import WriteChanges


def delete_lineage(session: Session, edit: DeleteLineage, stored: Cache[Any, Any]) -> None:
    job, values = edit.job_key, Values(session, stored)
    writes = WriteChanges(values)
    if edit.run_id is None:
        keys = [key for _, key in processes.runs_before(session, job, times.AFTER_ALL, b"", 2**62)]
        processes.delete_job(session, job)
    else:
        keys = [run_key(job, edit.run_id)]
    RunUpdate(session, values, writes).take_back(keys, edit.positions)
    values.save()
    rejudged = jobs.outputs(session, reload_starts(session, jobs.load(session, [job])))
    search.note_changed(session, update_assets(session, values, writes, rejudged, set(), {}))


def delete_asset(session: Session, edit: DeleteAsset, time: int) -> None:
    """Marks the asset as deleted. Its rows stay, and queries skip it."""
    if edit.undo:
        deleted_assets.undo(session, edit.names)
    else:
        deleted_assets.delete(session, edit.names, time)


def withdraw(session: Session, edit: Withdraw, time: int, stored: Cache[Any, Any]) -> None:
    """`time` is the event's. The next record holds the part of it that is allowed."""
    values = Values(session, stored)
    job, writes = job_named(*edit.job) if edit.job else stand_in_for(edit.outputs[0]), WriteChanges(values)
    if edit.run_id is not None:
        RunUpdate(session, values, writes).take_back([run_key(job.key, edit.run_id)], [edit.position])
    else:
        take_back_declaration(session, job.key, time, edit.version or "", edit.outputs, values, writes)
    session.rows("DELETE FROM hw_unparsed WHERE position = ?", edit.position)
    properties.forget(session, edit.described, time)
    values.save()
    remerged = merges.forget_symlinks(session, edit.linked, time)
    reshaped = update_assets(session, values, writes, set(edit.outputs), remerged, {})
    search.note_changed(session, reshaped | remerged | set(edit.described))


def take_back_declaration(
    session: Session, job: int, time: int, version: str, outputs: Iterable[str], values: Values, writes: WriteChanges
) -> None:
    """With what was derived from it, whose version begins with its own."""
    for name in set(outputs):
        rows = session.rows("SELECT body FROM hw_writes WHERE name = ? AND since = ?", name_key(name), time)
        for write in (decode_write(body) for (body,) in rows):
            if write.run.startswith(version) and values.shapes[write.shape].job == job:
                writes.removed[name].append(write)
    sql = "DELETE FROM hw_milestones WHERE job = ? AND occurred = ? AND version >= ? AND version < ?"
    session.rows(sql, job, time, version.encode(), version.encode() + b"\xff")
