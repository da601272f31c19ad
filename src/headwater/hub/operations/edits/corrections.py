"""`alias`, `retire` and `delete`, which correct what producers have reported."""

from headwater.answers.assets.lookup import NameMatch, find_asset, find_deleted, find_job
from headwater.answers.lineage.corrections import alias_plan
from headwater.answers.lineage.trace import contents_of
from headwater.hub.operation import Operation, Query
from headwater.hub.operations.arguments import StrPath
from headwater.hub.operations.base import HubBase
from headwater.model import times
from headwater.model.access import Right
from headwater.model.errors import NotFoundError, UsageError
from headwater.model.events.jobs import job_named
from headwater.model.lineage.merges import LinkKind, Pair, removable
from headwater.model.log.records import Alias, DeleteAsset, RemoveAlias, RemoveSymlink, Retire
from headwater.model.names import aliases, hosts, typed
from headwater.model.results.corrections import AliasPlan
from headwater.model.results.lineage import Asset, DeleteReport, RetireReport
from headwater.store.db.database import Session
from headwater.store.graph import container_aliases, jobs, merges, names
from headwater.store.graph.graph import Graph
from headwater.store.store import Store, folds_paths


class AliasRequest(Operation[list[Asset]]):
    """Merge two names into one asset, or two containers with all that is in them, or undo that."""

    route = "alias"
    right = Right.EDIT
    name: str
    shown: str
    remove: bool = False

    def run(self, store: Store, sender: str | None) -> list[Asset]:
        with store.write() as session:
            edit = (_removal if self.remove else _alias)(session, self.name, self.shown)
            store.edit(session, edit, sender)
            ends = [edit.name, edit.shown if isinstance(edit, Alias) else edit.other]
            shown = merges.shown_names(session, ends)
            assets = list(dict.fromkeys(shown.get(end, end) for end in ends))
            members = merges.members(session, assets)
            return [Asset(each, members.get(each, [each]), len(contents_of(session, each))) for each in assets]


class AliasPlanRequest(Query[AliasPlan]):
    """Which assets an alias would merge or rename."""

    route = "alias-plan"
    right = Right.READ
    name: str
    shown: str

    def read(self, session: Session) -> AliasPlan:
        return alias_plan(session, _alias(session, self.name, self.shown))


def _name(session: Session, text: str) -> NameMatch:
    """A full name stands as it is given, and may be one that no event has used yet."""
    spellings = typed.spellings(text, fold_paths=folds_paths(session))
    try:
        found = find_asset(session, text, suggest=not spellings, past=True)
    except NotFoundError:
        if not spellings:
            raise
        found = None
    # Without its prefix, a container's name can be the tail of something else.
    return (
        found
        if found and (not spellings or found.name in (text, *spellings))
        else NameMatch(spellings[0], spellings[0])
    )


def _alias(session: Session, first: str, second: str) -> Alias:
    name, shown = _name(session, first).name, _name(session, second).name
    if aliases.levels_of(name) == aliases.levels_of(shown):
        raise UsageError("Both names are the same.", where=name, hint="Give the asset's other name in full.")
    known = names.reported(session, [name, shown])
    if not aliases.are_containers(name, shown):
        for container, other in ((name, shown), (shown, name)):
            is_table_folder = aliases.is_path(container) and not aliases.may_hold(other) and not aliases.is_path(other)
            if container not in known and not is_table_folder and names.within(session, container, 2):
                raise UsageError(
                    f"{container} holds other assets, and {other} can't hold them.",
                    hint="Alias two servers, databases or schemas, or two buckets or folders, or two single assets.",
                )
        return Alias(name, shown)
    if aliases.is_path(name) and (aliases.is_inside(name, shown) or aliases.is_inside(shown, name)):
        raise UsageError("One of the two is inside the other.", where=name, hint="Alias two separate folders.")
    return Alias(name, shown, of_containers=not known)


def _removal(session: Session, first: str, second: str) -> RemoveAlias | RemoveSymlink:
    name, other = _name(session, first).name, _name(session, second).name

    def is_meant(end: str, full: str, text: str) -> bool:
        return _key(end) == _key(full) or typed.has_tail(end, text)

    def chosen(pairs: list[Pair]) -> Pair | None:
        fitting = [
            pair
            for pair in pairs
            if any(is_meant(a, name, first) and is_meant(b, other, second) for a, b in (pair, pair[::-1]))
        ]
        return min(fitting, key=lambda pair: set(pair) != {name, other}, default=None)

    usual = container_aliases.usual_names(session, [name, other])
    links = merges.links_around(session, [name, other, *usual.values()])
    declared = {(link.name, link.other) for link in links if link.kind is LinkKind.ALIAS and link.holds}
    of_containers, reported = container_aliases.in_force(session), sorted(removable(links))
    if pair := chosen(sorted({*declared, *of_containers})):
        return RemoveAlias(*pair)
    if pair := chosen(reported):
        return RemoveSymlink(*pair)
    if hosts.same_server_key(name) == hosts.same_server_key(other) and name != other:
        raise UsageError("No alias joins those two names.", hint="All loopback addresses always count as one server.")
    around = {pair for pair in of_containers for end in pair for each in (name, other) if aliases.is_inside(each, end)}
    pairs = [f"{a}  {b}" for a, b in [*sorted(declared | around), *reported]]
    hint = "These pairs can be removed:" if pairs else "Neither is merged with anything."
    raise UsageError("No alias or symlink joins those two names.", hint=hint, candidates=pairs)


def _key(name: str) -> aliases.Levels:
    return aliases.levels_of(hosts.same_server_key(name))


class RetireRequest(Operation[RetireReport]):
    """End a job's edges."""

    route = "retire"
    right = Right.EDIT
    job: str

    def run(self, store: Store, sender: str | None) -> RetireReport:
        with store.write() as session:
            job = find_job(session, self.job)
            outputs = jobs.outputs(session, [job.key])
            shown = merges.shown_names(session, outputs)
            edges = Graph(session).edges_into({shown.get(name, name) for name in outputs})
            # A producer's clock may run ahead of ours, and all that it has sent so far is meant.
            own = sorted(jobs.load(session, jobs.same_writer(session, job.key)).values(), key=lambda each: each.name)
            for each in own:
                store.edit(session, Retire(each.namespace, each.name), sender, max(times.now(), each.last_event))
        labels = {job_named(each.namespace, each.name).label for each in own}
        return RetireReport(job.label or "", len({(edge.source, edge.target) for edge in edges if edge.job in labels}))


class DeleteRequest(Operation[DeleteReport]):
    """Take an asset out of every view, or undo that."""

    route = "delete"
    right = Right.EDIT
    asset: str
    undo: bool = False
    dry_run: bool = False

    def run(self, store: Store, sender: str | None) -> DeleteReport:
        with store.read() if self.dry_run else store.write() as session:
            report = _to_restore(session, self.asset) if self.undo else _to_delete(session, self.asset)
            report.dry_run = self.dry_run
            if not self.dry_run:
                store.edit(session, DeleteAsset(report.names, self.undo), sender)
        return report


def _to_delete(session: Session, text: str) -> DeleteReport:
    asset = find_asset(session, text, past=True).asset
    if not names.existing(session, [asset], names.PAST):
        hint = "Delete the assets inside it one by one. `headwater show` lists them."
        raise UsageError("This only contains assets, and is not one itself.", where=asset, hint=hint)
    graph = Graph(session)
    sources = sorted({edge.source for edge in graph.edges_into([asset])})
    readers = sorted({edge.target for edge in graph.edges_out_of([asset])})
    return DeleteReport(asset, merges.members(session, [asset]).get(asset, [asset]), sources, readers)


def _to_restore(session: Session, text: str) -> DeleteReport:
    if (asset := find_deleted(session, text)) is None:
        live = find_asset(session, text, past=True).asset
        raise NotFoundError("This asset is not deleted.", where=live, hint="There is nothing to undo.")
    return DeleteReport(asset, merges.members(session, [asset]).get(asset, [asset]), undo=True)


class CorrectionMethods(HubBase):
    def alias(self, name: StrPath, shown: StrPath, *, remove: bool = False) -> list[Asset]:
        """Say that two names are one asset or one container, to be shown as the second. Returns what they now are."""
        return self.backend.call(AliasRequest(self._asset_name(name), self._asset_name(shown), remove))

    def retire(self, job: str) -> RetireReport:
        """End a job's edges. They stay in history, and a later run brings them back."""
        return self.backend.call(RetireRequest(job))

    def delete(self, asset: StrPath, *, undo: bool = False, dry_run: bool = False) -> DeleteReport:
        """Take a junk asset and its edges out of every view. The log keeps them, and a later run brings them back."""
        return self.backend.call(DeleteRequest(self._asset_name(asset), undo, dry_run))
