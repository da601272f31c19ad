"""`alias`, `retire` and `rebuild`. Each edit is checked and recorded in one transaction."""

from headwater.answers.lookup import Match, find_asset, find_job
from headwater.hub.core import HubCore, StrPath
from headwater.hub.operations import Operation
from headwater.model import times
from headwater.model.errors import NotFoundError, UsageError
from headwater.model.merges import Link, LinkKind, symlinks_in_force
from headwater.model.names import typed
from headwater.model.records import Alias, RemoveAlias, RemoveSymlink, Retire
from headwater.model.results import Asset, RebuildReport, RetireReport
from headwater.store import jobs, merges
from headwater.store.database import Session
from headwater.store.graph import Graph
from headwater.store.store import Store, folds_paths


class AliasRequest(Operation[list[Asset]]):
    """Merge two names into one asset, or undo that."""

    route = "alias"
    name: str
    shown: str
    remove: bool = False

    def run(self, store: Store, sender: str | None) -> list[Asset]:
        return _alias(store, self.name, self.shown, remove=self.remove, sender=sender)


class RetireRequest(Operation[RetireReport]):
    """End a job's edges."""

    route = "retire"
    job: str

    def run(self, store: Store, sender: str | None) -> RetireReport:
        return _retire(store, self.job, sender)


class RebuildRequest(Operation[RebuildReport]):
    """Make the graph again from the log. Events get 503 meanwhile."""

    route = "rebuild"
    fold_paths: bool | None = None

    def run(self, store: Store, sender: str | None) -> RebuildReport:
        return store.rebuild(self.fold_paths, sender)


class EditMethods(HubCore):
    def alias(self, name: StrPath, shown: StrPath, *, remove: bool = False) -> list[Asset]:
        """Say that two names are one asset, to be shown as the second. Returns the assets that they now are."""
        return self._call(AliasRequest(self._located(name), self._located(shown), remove))

    def retire(self, job: str) -> RetireReport:
        """End a job's edges. They stay in history, and a later run brings them back."""
        return self._call(RetireRequest(job))

    def rebuild(self, *, fold_paths: bool | None = None) -> RebuildReport:
        """Make the graph again from the log. `fold_paths` changes that setting, for the past too."""
        return self._call(RebuildRequest(fold_paths))


def _alias(store: Store, first: str, second: str, *, remove: bool, sender: str | None) -> list[Asset]:
    with store.write() as session:
        name, other = _name(session, first), _name(session, second)
        edit: Alias | RemoveAlias | RemoveSymlink
        if remove:
            edit = _removal(merges.links_around(session, [name.name, other.name]), first, second, name, other)
        elif name.name == other.name:
            raise UsageError("Both names are the same.", where=name.name, hint="Give the asset's other name in full.")
        else:
            edit = Alias(name.name, other.name)
        store.edit(session, edit, sender)
        ends = [name.name, other.name] if isinstance(edit, Alias) else [edit.name, edit.other]
        shown = merges.shown_names(session, ends)
        assets = list(dict.fromkeys(shown.get(end, end) for end in ends))
        members = merges.members(session, assets)
    return [Asset(asset, members.get(asset, [asset])) for asset in assets]


def _name(session: Session, text: str) -> Match:
    """A full name may be one that no event has used yet."""
    try:
        return find_asset(session, text)
    except NotFoundError:
        if spellings := typed.spellings(text, fold_paths=folds_paths(session)):
            return Match(spellings[0], spellings[0])
        raise


def _removal(links: list[Link], first: str, second: str, name: Match, other: Match) -> RemoveAlias | RemoveSymlink:
    def joins(pair: tuple[str, str]) -> bool:
        return any(
            (a == name.name or typed.has_tail(a, first)) and (b == other.name or typed.has_tail(b, second))
            for a, b in (pair, pair[::-1])
        )

    aliases = sorted((link.name, link.other) for link in links if link.kind is LinkKind.ALIAS and link.holds)
    symlinks = sorted(symlinks_in_force(links))
    if pair := next(filter(joins, aliases), None):
        return RemoveAlias(*pair)
    if pair := next(filter(joins, symlinks), None):
        return RemoveSymlink(*pair)
    pairs = [f"{a}  {b}" for a, b in aliases + symlinks]
    hint = "These pairs can be removed:" if pairs else "Neither is merged with anything."
    raise UsageError("No alias or symlink joins those two names.", hint=hint, candidates=pairs)


def _retire(store: Store, text: str, sender: str | None) -> RetireReport:
    with store.write() as session:
        job = find_job(session, text)
        outputs = jobs.outputs(session, [job.key])
        shown = merges.shown_names(session, outputs)
        edges = Graph(session).edges_into({shown.get(name, name) for name in outputs})
        # A producer's clock may run ahead of ours, and all that it has sent so far is meant.
        when = max(times.now(), jobs.load(session, [job.key])[job.key].last_event)
        store.edit(session, Retire(job.namespace, job.name), sender, when)
    return RetireReport(job.label or "", sum(edge.job == job.label for edge in edges))
