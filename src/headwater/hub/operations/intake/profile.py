"""`profile`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from hashlib import sha256

from headwater.answers.assets.lookup import find_asset
from headwater.answers.assets.tags import TagPropagation
from headwater.hub.operation import Operation, ProducerQuery
from headwater.hub.operations.arguments import StrPath, Time, flat, moment, time_text
from headwater.hub.operations.intake.configured import scan_target
from headwater.hub.operations.intake.source_queries import SettingsRequest, SourceContext
from headwater.hub.operations.questions.lineage import LineageMethods
from headwater.ingest.tally import Tally
from headwater.model import limits, times
from headwater.model.access import Right
from headwater.model.errors import InvalidEventError, StoreError, UsageError
from headwater.model.events.event import check_not_future
from headwater.model.events.metrics import ProfilePlan
from headwater.model.events.permits import Permit
from headwater.model.results.lineage import IngestReport, Problem
from headwater.model.text import encoding_named
from headwater.store.db.database import Session
from headwater.store.log import seals
from headwater.store.state.keyring import Keyring
from headwater.store.store import Store


class ProfilePlanRequest(ProducerQuery[ProfilePlan]):
    """The assets that some FQNs stand for, and their sensitive columns."""

    route = "profile-plan"
    right = Right.PUBLISH
    names: list[str]

    def read_permitted(self, session: Session, permit: Permit | None) -> ProfilePlan:
        plan, tags = ProfilePlan(), TagPropagation(session)
        for name in self.names:
            with suppress(UsageError):
                if not permit or permit.covers(name):
                    plan.assets[name] = asset = find_asset(session, name, suggest=False).asset
                    plan.sensitive[name] = sorted(tags.sensitive_columns(asset))
        return plan


class ProfileKeyRequest(Operation[str | None]):
    """The key with which profiles hash their categories, or null if the hub's signing key is not here.

    It is derived from the signing key, so it is in neither the database nor a backup.
    """

    route = "profile-key"
    right = Right.PUBLISH

    def run(self, store: Store, sender: str | None) -> str | None:
        keyring = Keyring(store)
        with store.read() as session:
            last = seals.latest(session)
        with suppress(StoreError):
            key = keyring.key() or (None if last else keyring.make_key())
            if key and (not last or key.public == last.public_key):
                return sha256(key.sign(b"headwater profile key")).hexdigest()
        return None


class ProfileMethods(LineageMethods):
    def profile(
        self,
        *targets: StrPath | Iterable[StrPath],
        schema: str | Iterable[str] = (),
        table: str | Iterable[str] = (),
        upstream_of: str | None = None,
        by: str | None = None,
        at: Time | None = None,
        timeout: float = limits.PROFILE_SECONDS,
        max_bytes: int = limits.PROFILE_BYTES,
        header: bool | None = None,
        encoding: str | None = None,
        on_problem: Callable[[Problem], None] | None = None,
    ) -> IngestReport:
        """Measure each column of some databases, files and buckets, for `why` and `show`. No cell is stored.

        `accepted` counts the assets that were measured. `timeout` is for each query, and `max_bytes` for each table.
        """
        from headwater.sources.scan.files.formats import TextOptions
        from headwater.sources.scan.profiles.profile import Profile, ProfileOptions

        for name, limit in {"timeout": timeout, "cap on bytes": max_bytes}.items():
            if not 0 < limit < 2**63:
                raise UsageError(f"The {name} is {limit}.", hint="Give a number above 0.")
        time = moment(time_text(at))
        try:
            check_not_future(time or 0, times.now())
        except InvalidEventError as error:
            raise UsageError(error.what, hint="Check --at.") from None
        schemas, tables = ({each} if isinstance(each, str) else set(each) for each in (schema, table))
        text = TextOptions(header, encoding_named(encoding))
        options = ProfileOptions(schemas, tables, by, time, min(timeout, 86_400), max_bytes, text)
        profile = Profile(list(map(scan_target, flat(targets))), options)
        traced = None if upstream_of is None else self.upstream(upstream_of)
        wanted = {traced.root, *(node.fqn for node in traced.nodes)} if traced else None
        names = profile.find(SourceContext(self.backend, {}), fold_dates=self.backend.run(SettingsRequest()).fold_paths)
        plan, key = self.backend.run(ProfilePlanRequest(names)), self.backend.run(ProfileKeyRequest())
        tally = Tally(on_problem)
        self.backend.ingest(profile.items(plan, bytes.fromhex(key) if key else None, wanted), tally, is_brief=True)
        return tally.report
