"""Registers the names that a batch uses, and keeps track of the declarations and links that still use them."""

from collections.abc import Iterable
from typing import Any

from headwater.model.cache import Cache
from headwater.model.catalog.edits import manual_edges
from headwater.model.events.contents import Content, LifecycleChange, OutputLineage
from headwater.model.events.event import ParsedEvent
from headwater.model.keys import key_of, name_key, pack
from headwater.model.log.changes import Link
from headwater.model.times import AFTER_ALL
from headwater.store import schema
from headwater.store.db.database import Row, Session
from headwater.store.graph import deleted_assets, edits, job_versions

_RUNS = 0
"""The holder of a name that only a run's column lineage gives."""


class NameUpdate:
    """A name from a run, a dataset event or an annotation is permanent. A name from a job's declaration or a link lasts
    only until that is replaced or removed."""

    def __init__(self, session: Session, stored: Cache[Any, Any]) -> None:
        self._session, self._stored = session, stored
        self.reported: set[str] = set()
        self.declared: set[str] = set()
        self._contents: set[int] = set()
        self._holders: set[Row] = set()
        self._jobs: set[int] = set()
        self._links: set[tuple[str, str]] = set()

    def add_event(self, event: ParsedEvent, time: int) -> None:
        if event.version and event.job.label is not None:
            named = {*names_in(event.content), *column_sources_in(event.content)}
            self.declared |= named
            self._jobs.add(event.job.key)
            self._holders.update((name_key(name), event.job.key, time, event.version.encode()) for name in named)
        elif event.origin:  # a dbt source or result without a namespace, whose names last as long as its models' do
            self.declared.update(names_in(event.content))
        elif event.content_key not in self._contents:
            self._contents.add(event.content_key)
            if self._stored.get(known_by := ("named", event.content_key)) is None:
                self._stored.put(known_by, True, 100)
                self.reported.update(names_in(event.content))
                self._holders.update((name_key(name), _RUNS, 0, b"") for name in column_sources_in(event.content))

    def add_link(self, link: Link) -> None:
        self.declared |= {link.source, link.target}
        self._links.add((link.source, link.target))

    def save_holders(self) -> None:
        """After the batch's job versions and edits are saved."""
        self._session.put(schema.NAME_HOLDERS, sorted(self._holders))
        ends = job_versions.endings(self._session, self._jobs, AFTER_ALL) if self._jobs else {}
        self._session.many(
            "DELETE FROM hw_name_holders WHERE holder = ? AND (occurred, version) < (?, ?)",
            [(job, end.declared[0], end.declared[1].encode()) for job, end in ends.items()],
        )
        if self._links:
            self._save_links()

    def _save_links(self) -> None:
        made = edits.about(self._session, {name_key(target) for _, target in self._links})
        flows = manual_edges((logged for _, logged in made), {})
        holders = {key_of(pack(("link", *ends))): ends for ends in self._links}
        self._session.rows_in("DELETE FROM hw_name_holders WHERE holder {keys}", holders)
        holding = {holder: ends for holder, ends in holders.items() if flows[ends[1]][ends[0]].is_linked}
        self._session.put(
            schema.NAME_HOLDERS, [(name_key(end), key, 0, b"") for key, ends in holding.items() for end in ends]
        )


def bring_back_deleted(session: Session, contents: Iterable[tuple[Content, int]]) -> None:
    """Given each content with the time of its latest event. A DROP brings nothing back."""
    if deleted_assets.any_exist(session):
        used: dict[str, int] = {}
        for content, time in contents:
            dropped = {each.fqn for each in content.outputs if each.change == LifecycleChange.DROP}
            for name in {*names_in(content), *column_sources_in(content)} - dropped:
                used[name] = max(time, used.get(name, time))
        deleted_assets.bring_back(session, used)


def column_sources_in(content: Content) -> set[str]:
    """The datasets that only its column lineage names. One that differs from an input in case alone is that input."""
    lineages = [columns for each in content.outputs for columns in (each.columns, each.parsed) if columns]
    named = {name for columns in lineages if isinstance(columns, OutputLineage) for name in columns.sources}
    if named:
        named.difference_update([mention.fqn for mention in content.inputs + content.outputs])
    if named:
        inputs = {mention.fqn.lower() for mention in content.inputs}
        return {name for name in named if name.lower() not in inputs}
    return named


def names_with_columns(contents: Iterable[Content]) -> set[str]:
    """Those of the contents that say anything of columns. No other content changes a name's search document."""
    found = set[str]()
    for content in contents:
        said = (each for m in content.inputs + content.outputs for each in (m.schema, m.columns, m.parsed, m.stated))
        if content.stated is not None or any(each is not None for each in said):
            found.update(names_in(content), content.column_sources)
    return found


def names_in(content: Content) -> list[str]:
    found = []
    for mention in content.inputs + content.outputs:
        found.append(mention.fqn)
        if isinstance(mention.links, tuple):
            found += mention.links
        if mention.previous:
            found.append(mention.previous)
    for stated in content.stated if isinstance(content.stated, tuple) else ():
        found += [stated.target, *stated.sources]
    if content.model:
        found += [report for _, report, _ in content.model.exposures]
    return found
