"""Appends events under the write lock, leaving out changes that the sender may not make to others' assets."""

from collections.abc import Callable, Collection, Iterator
from itertools import chain

from headwater.model import times
from headwater.model.errors import shortened
from headwater.model.events.asset_effects import Act, acts_of, written_by
from headwater.model.events.event import ParsedEvent
from headwater.model.events.jobs import JobIdentity
from headwater.model.events.permits import permit_of
from headwater.model.events.reader import EventReader
from headwater.model.log.records import Withdraw
from headwater.store.db.database import Session
from headwater.store.graph import container_aliases, jobs, merges
from headwater.store.graph.values import Values
from headwater.store.log import compression, log, rejected
from headwater.store.log.log import Committed, LogEntry
from headwater.store.ownership import claims, unapplied
from headwater.store.ownership.claims import OwnershipClaim
from headwater.store.ownership.writers import Writers, dbt_runners_of, writers_of

_CHANGES_REMEMBERED = 20


def is_needed(session: Session, entries: list[LogEntry]) -> bool:
    return bool(entries) and (any(entry.limits is not None for entry in entries) or claims.any_exist(session))


class Guard:
    """Serves one commit. Its decisions are stored in the records, so a rebuild doesn't repeat them."""

    def __init__(
        self,
        session: Session,
        reader: EventReader,
        values: Values,
        are_new: Callable[[list[LogEntry]], list[bool]],
        append: Callable[[list[LogEntry]], list[int]],
    ) -> None:
        self._session, self._reader, self._are_new, self._append = session, reader, are_new, append
        self._values = values
        self._usual: dict[str, str] = {}
        self._claims: dict[str, list[OwnershipClaim]] = {}
        self._changed: set[str] = set()
        self._shown: dict[str, str] = {}
        self._writers: dict[str, Writers] = {}
        self._runners: dict[tuple[str, int], set[tuple[str, JobIdentity]]] = {}
        self._waiting: list[tuple[LogEntry, dict[str, OwnershipClaim]]] = []
        """Not yet appended, each with the claims that must note its position."""
        self._unnoted: set[OwnershipClaim] = set()
        self._hashes: set[bytes] = set()

    def admit(self, entries: list[LogEntry]) -> Committed:
        """It changes entries in place."""
        are_new, warnings = self._are_new(entries), {}
        self._load(entries)
        for index, entry in enumerate(entries):
            if not are_new[index]:
                continue
            if outranked := list(self._outranked(entry)):
                self._take_back(outranked, _event(entry).job)
                self._load(entries[index:])
            if trespasses := self._trespasses(entry):
                if entry.occurred is None:  # whether it repeats the latest version depends on those that wait
                    self._flush()
                self._strip(entry, trespasses)
                warnings[index] = _in_words(trespasses)
                are_new[index] = entry.content_hash not in self._hashes and self._are_new([entry])[0]
                if are_new[index]:
                    self._tell(entry, trespasses, f"An event of {entry.sender}")
            if are_new[index]:
                self._add(entry)
        self._flush()
        claims.save(self._session, {name: self._claims[name] for name in self._changed})
        return Committed(are_new, warnings)

    def _load(self, entries: list[LogEntry]) -> None:
        limited = [_event(entry) for entry in entries if entry.limits is not None]
        acted_on = {act.asset for event in limited for act in acts_of(event)}
        written = {name for entry in entries for name in written_by(_event(entry), with_symlinks=True)}
        names = (acted_on | written) - self._usual.keys()
        self._usual |= {name: name for name in names} | container_aliases.usual_names(self._session, names)
        self._claims |= claims.load(self._session, {self._usual[name] for name in names} - self._claims.keys())
        if acted_on:
            spellings = {
                each: m.fqn for e in limited for m in e.content.inputs + e.content.outputs for each in m.spellings
            }
            self._shown = merges.shown_names(self._session, acted_on | written | spellings.keys())
            assets = {self._asset(name) for name in chain(acted_on, spellings)}
            self._writers = writers_of(self._session, self._values, assets)
            for spelling, name in spellings.items():  # the event is about to make the two one asset
                self._writers.setdefault(self._asset(name), {}).update(self._writers[self._asset(spelling)])

    def _asset(self, name: str) -> str:
        return self._shown.get(name, name)

    def _claims_on(self, name: str) -> list[OwnershipClaim]:
        return self._claims[self._usual[name]]

    def _trespasses(self, entry: LogEntry) -> dict[Act, JobIdentity]:
        """The event's changes to assets that another project writes, each with a job of that project."""
        if entry.limits is None:
            return {}
        event = _event(entry)
        found = self._foreign_dbt_runs(event, entry.limits)
        own, acts = OwnershipClaim(entry.sender, entry.limits, _namespace(event)), acts_of(event)
        model = event.content.model.id if event.content.model and not found else None
        for act in acts:
            others = [
                job
                for job, builds in self._writers[self._asset(act.asset)].items()
                if not (self._is_own(own, job, act.asset) or (model and builds == model and act.verb == "describe"))
            ]
            if act.verb == "describe":
                others = [job for job in others if not self._came_before(own, job, act.asset)]
            elif act.verb == "merge" and self._is_merged_already(act, acts):
                continue
            if others:
                found[act] = min(others, key=lambda job: job.label or "")
        return found

    def _foreign_dbt_runs(self, event: ParsedEvent, limits: list[str]) -> dict[Act, JobIdentity]:
        """A run of a model ends the edges of its earlier runs, and a manifest those of its whole project's."""
        if not (limits and (model := event.content.model)):
            return {}
        scope = ("", model.project) if model.project and event.evidence == "parsed" else (model.table, 0)
        if scope not in self._runners:
            tables = {scope[0]} if scope[0] else jobs.outputs(self._session, [model.project])
            shown = merges.shown_names(self._session, tables)
            assets = {shown.get(name, name) for name in tables}
            self._runners[scope] = dbt_runners_of(self._session, self._values, assets)
        permit = permit_of(tuple(limits), ())
        foreign = [(asset, job) for asset, job in self._runners[scope] if not permit.owns(job.namespace, job.name)]
        return {Act("correct the dbt lineage of", asset, ""): job for asset, job in sorted(foreign)[:1]}

    def _is_merged_already(self, act: Act, acts: list[Act]) -> bool:
        names = [each.asset for each in acts if each._replace(asset=act.asset) == act]
        return len(names) > 1 and len(set(map(self._asset, names))) == 1

    def _is_own(self, claim: OwnershipClaim, job: JobIdentity, name: str) -> bool:
        """A token with no namespaces has that of the event, and those in which it has written the asset."""
        if claim.limits:
            return permit_of(tuple(claim.limits), ()).owns(job.namespace, job.name)
        written = (each.namespace for each in self._claims_on(name) if each.sender == claim.sender and each.writes)
        return job.namespace in (claim.namespace, *written)

    def _came_before(self, own: OwnershipClaim, other: JobIdentity, name: str) -> bool:
        """Whether the sender wrote it first. Otherwise any producer could block a table's first writer."""
        order = [each.namespace for each in self._claims_on(name) if each.writes]
        return other.namespace in order and own.namespace in order[: order.index(other.namespace)]

    def _outranked(self, entry: LogEntry) -> Iterator[tuple[str, OwnershipClaim]]:
        """The claims made before the asset's real writer was known, which this event overrides."""
        event = _event(entry)
        for name in sorted(written_by(event, with_symlinks=True)):
            for claim in self._claims_on(name):
                if not (claim.changes or claim in self._unnoted) or claim.sender == entry.sender:
                    continue
                is_earlier = entry.limits is None and (event.time or times.AFTER_ALL) < (claim.owned_since or 0)
                yields = claim.owned_since is None or (is_earlier and len(claim.changes) < _CHANGES_REMEMBERED)
                if yields and not self._is_own(claim, event.job, name):
                    yield self._usual[name], claim

    def _take_back(self, outranked: list[tuple[str, OwnershipClaim]], writer: JobIdentity) -> None:
        """Each event is withdrawn, and stored again as it would have been had the writer been known."""
        self._flush()
        for name, claim in outranked:
            positions, claim.changes = claim.changes, []
            self._changed.add(name)
            for position, record in sorted(log.records_at(self._session, positions).items()):
                if record.body:
                    entry = log.event_entry(record.body, self._reader, record.sender)
                    entry.limits, entry.occurred = claim.limits, record.occurred
                    self._replace(position, entry, name, writer)

    def _replace(self, position: int, entry: LogEntry, name: str, writer: JobIdentity) -> None:
        self._load([entry])
        event = _event(entry)
        trespasses = {act: writer for act in acts_of(event) if self._usual[act.asset] == name}
        if not trespasses:
            return
        self._strip(entry, trespasses)
        described, linked = (sorted({a.dataset for a in trespasses if a.verb == v}) for v in ("describe", "merge"))
        renamed = [each.previous for each in event.content.outputs if each.previous]
        job = (event.job.namespace, event.job.name) if event.job.label else None
        origin = job, event.run_id, event.version, [*event.content.targets, *renamed]
        self._append([log.edit_entry(Withdraw(position, *origin, described, linked), "headwater", entry.occurred)])
        [replacement] = self._append([entry])
        for other in {self._usual[act.asset] for act in acts_of(event)}:
            for claim in self._claims[other]:
                claim.changes = [replacement if each == position else each for each in claim.changes]
            self._changed.add(other)
        self._tell(entry, trespasses, f"Record {position} of the log, from {entry.sender}")

    def _strip(self, entry: LogEntry, acts: Collection[Act]) -> None:
        body = unapplied.without(compression.decompress(entry.compressed), acts, fold_paths=self._reader.fold_paths)
        new = log.event_entry(body, self._reader, entry.sender)
        entry.fact, entry.content_hash, entry.compressed = new.fact, new.content_hash, new.compressed
        entry.fingerprint = new.fingerprint

    def _tell(self, entry: LogEntry, trespasses: dict[Act, JobIdentity], where: str) -> None:
        """Logs a rejection, except for described inputs: Spark and dbt send so many that they would hide the rest."""
        if grave := {act: job for act, job in trespasses.items() if not (act.is_input and act.verb == "describe")}:
            cause = f"{' '.join(_in_words(grave)[:5])} The event's lineage was accepted."
            body = compression.decompress(entry.compressed)
            rejected.keep(self._session, [rejected.describe(where, cause, body, entry.sender)])

    def _add(self, entry: LogEntry) -> None:
        event, changing = _event(entry), {}
        written = written_by(event)
        for act in acts_of(event) if entry.limits is not None else ():
            if act.asset in written or not self._writers[self._asset(act.asset)]:
                claim = self._claim_of(entry, act.asset)
                if len(claim.changes) < _CHANGES_REMEMBERED or (act.verb == "drop" and claim.owned_since is None):
                    changing[self._usual[act.asset]] = claim
        for name in written:
            self._note_write(entry, name)
        self._waiting.append((entry, changing))
        self._unnoted.update(changing.values())
        self._hashes.add(entry.content_hash)

    def _note_write(self, entry: LogEntry, name: str) -> None:
        event, known = _event(entry), self._claims_on(name)
        if (writers := self._writers.get(self._asset(name))) is not None:
            writers[event.job] = event.content.model.id if event.content.model else None
        if entry.limits is not None and not (own := self._claim_of(entry, name)).writes:
            own.writes = True
            known.append(known.pop(known.index(own)))
            self._changed.add(self._usual[name])
        for claim in known:
            if claim.owned_since is None and self._is_own(claim, event.job, name):
                claim.owned_since = event.time or times.now()
                self._changed.add(self._usual[name])

    def _claim_of(self, entry: LogEntry, name: str) -> OwnershipClaim:
        namespace, known = _namespace(_event(entry)), self._claims_on(name)
        claim = next((each for each in known if (each.sender, each.namespace) == (entry.sender, namespace)), None)
        if claim is None:
            known.append(claim := OwnershipClaim(entry.sender, entry.limits or [], namespace))
        return claim

    def _flush(self) -> None:
        waiting, self._waiting, self._unnoted, self._hashes = self._waiting, [], set(), set()
        positions = self._append([entry for entry, _ in waiting])
        for position, (_, changing) in zip(positions, waiting, strict=True):
            for name, claim in changing.items():
                claim.changes = [*claim.changes[: _CHANGES_REMEMBERED - 1], position]
                self._changed.add(name)


def _event(entry: LogEntry) -> ParsedEvent:
    assert isinstance(entry.fact, ParsedEvent)
    return entry.fact


def _namespace(event: ParsedEvent) -> str | None:
    return None if event.job.label is None else event.job.namespace


def _in_words(trespasses: dict[Act, JobIdentity]) -> list[str]:
    verbs: dict[tuple[str, str], dict[str, None]] = {}
    for act, job in sorted(trespasses.items()):
        verbs.setdefault((act.asset, job.namespace), {})[act.verb] = None
    return [
        f"Not applied: this sender may not {' or '.join(listed)} {shortened(asset, 300)}, which the namespace"
        f" {shortened(namespace)!r} writes. That needs a token whose --assets cover it."
        for (asset, namespace), listed in verbs.items()
    ]
