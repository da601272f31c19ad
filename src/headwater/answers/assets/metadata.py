"""Loads the metadata of many assets at once."""

from collections.abc import Collection
from typing import NamedTuple

from headwater.model import times
from headwater.model.catalog.metadata import AssetMetadata, Meaning
from headwater.model.events.properties import WITH_HISTORY
from headwater.model.keys import name_key
from headwater.model.log.changes import Annotate, PutEntry, PutEntryType
from headwater.model.names.containers import containers_of
from headwater.store.catalog import entries, properties
from headwater.store.db.database import Session
from headwater.store.graph import edits, merges


def metadata_of(session: Session, assets: Collection[str], at: int = times.AFTER_ALL) -> dict[str, AssetMetadata]:
    """By shown name. With `at`, people's edits and producers' owners and tags are as they were then."""
    found = _own_metadata(session, assets, at)
    above = {
        asset: [container for name in metadata.names for container in containers_of(name)]
        for asset, metadata in found.items()
        if not metadata.own.owners
    }
    candidates = {container for containers in above.values() for container in containers}
    shown = merges.shown_names(session, candidates)
    holders = _own_metadata(session, {shown.get(name, name) for name in candidates}, at)
    if owned := {name: holder for name in candidates if (holder := holders[shown.get(name, name)]).own.owners}:
        for asset, containers in above.items():
            found[asset].inherited = next((owned[name] for name in containers if name in owned), None)
    return found


def described_since(session: Session, assets: Collection[str], time: int) -> list[str]:
    """Those whose owners may have changed since: they or their containers have been edited, or had owners reported."""
    members = merges.members(session, assets)
    around = {
        asset: {each for name in members.get(asset, [asset]) for each in (name, *containers_of(name))}
        for asset in assets
    }
    every = set[str]().union(*around.values())
    shown = merges.shown_names(session, every) if merges.any_exist(session) else {}
    holders = merges.members(session, set(shown.values()))
    owner = {name_key(name): name for name in every} | {name_key(n): a for a, own in holders.items() for n in own}
    keys = [key for key, note in edits.about(session, owner) if note.time > time]
    changed = {owner[key] for key in keys + properties.with_owners_since(session, owner, time)}
    return [asset for asset in assets if changed and any(shown.get(name, name) in changed for name in around[asset])]


class Label(NamedTuple):
    kind: str
    owners: list[str]
    url: str | None
    title: str | None = None


def labels(session: Session, assets: Collection[str], at: int = times.AFTER_ALL) -> dict[str, Label]:
    """Faster than `metadata_of`: assets in one container with no metadata of their own share one look-up."""
    keys = {name_key(asset): asset for asset in assets}
    described = {keys[key] for key in properties.described(session, keys)}
    like: dict[str, str] = {}
    models = {}
    for asset in assets:
        place, _, last = asset.rpartition(".")
        is_plain = place and last.isidentifier() and asset not in described
        models[asset] = like.setdefault(place, asset) if is_plain else asset
    found = {
        asset: Label(each.kind, each.owners, each.url, each.title)
        for asset, each in metadata_of(session, set(models.values()), at).items()
    }
    return {asset: found[model] for asset, model in models.items()}


def _own_metadata(session: Session, assets: Collection[str], at: int) -> dict[str, AssetMetadata]:
    members = merges.members(session, assets) if merges.any_exist(session) else {}
    found = {
        asset: AssetMetadata(
            asset, [asset, *(name for name in members.get(asset, ()) if name != asset)], Meaning(asset)
        )
        for asset in assets
    }
    by_key = {name_key(name): metadata for metadata in found.values() for name in metadata.names}
    said = properties.latest(session, by_key)
    if at != times.AFTER_ALL:
        said = [each for each in said if each.aspect not in WITH_HISTORY] + properties.history(session, by_key, at)
    for key, aspect, time, value in said:
        by_key[key].add_property(aspect, time, value)

    made = [(key, note.edit) for key, note in edits.about(session, by_key) if note.time <= at]
    registered = {(edit.group, edit.id): edit for _, edit in made if isinstance(edit, PutEntry)}
    if registered:
        types = {each.id: each.kind for each in entries.groups_and_types(session) if isinstance(each, PutEntryType)}
        for _, entry in sorted(registered.items()):
            if not entry.remove:
                by_key[name_key(entry.asset)].add_entry(entry, types.get(entry.type))
    for key, edit in made:
        if isinstance(edit, Annotate):
            by_key[key].of(edit.column).written.add(edit)
    return found
