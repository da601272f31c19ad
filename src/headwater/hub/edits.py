"""What a person can change. Each edit is checked and recorded in one transaction."""

from headwater.answers.lookup import Match, find_asset, find_job
from headwater.model import times
from headwater.model.errors import NotFoundError, UsageError
from headwater.model.merges import Link, LinkKind, symlinks_in_force
from headwater.model.names import typed
from headwater.model.records import Alias, RemoveAlias, RemoveSymlink, Retire
from headwater.model.results import Asset, RetireReport
from headwater.store import jobs, merges
from headwater.store.database import Session
from headwater.store.graph import Graph
from headwater.store.store import Store, folds_paths


def alias(store: Store, first: str, second: str, *, remove: bool, sender: str | None) -> list[Asset]:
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


def retire(store: Store, text: str, sender: str | None) -> RetireReport:
    with store.write() as session:
        job = find_job(session, text)
        outputs = jobs.outputs(session, [job.key])
        shown = merges.shown_names(session, outputs)
        edges = Graph(session).edges_into({shown.get(name, name) for name in outputs})
        # A producer's clock may run ahead of ours, and all that it has sent so far is meant.
        when = max(times.now(), jobs.load(session, [job.key])[job.key].last_event)
        store.edit(session, Retire(job.namespace, job.name), sender, when)
    return RetireReport(job.label or "", sum(edge.job == job.label for edge in edges))
