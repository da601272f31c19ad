"""An asset's metadata. Manual edits override catalog entries, which override what producers report."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from headwater.model.events.properties import Aspect, Measure
from headwater.model.log.changes import Annotate, PutEntry, is_same_file
from headwater.model.names import containers, fqn, typed
from headwater.model.names.traits import Kind, column_identity, traits
from headwater.model.results.descriptions import Contact

KINDS_OF_BI = ("report", "chart", "dataset", "field")
_KINDS = {
    **dict.fromkeys(["ml model", "machine learning model", "mlmodel"], "model"),
    **dict.fromkeys(["dashboard"], "report"),
    **dict.fromkeys(["view", "materialized view"], "table"),
    **dict.fromkeys(["stream"], "topic"),
}
_REPORTED_KINDS = ("table", "file", "topic", "report", "chart", "dataset", "field", "model")
_LOOKER_REPORT = re.compile(r"custom:looker_studio\.|looker:(?!(?:view|explore|table|field|chart|look)\.)")
_EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
_ADDRESS = re.compile(r"https?://[^\s<>]+|(?<![\w/])[#@][\w.-]+|\+\d[\d ()-]{6,20}\d")


def kind_named(text: str) -> str:
    spelled = " ".join(re.split(r"[\s_-]+", text.strip().lower()))
    return _KINDS.get(spelled, spelled)


def kind_by_name(asset: str) -> str:
    if asset.startswith(("kafka:", "pubsub:")):
        return "topic"
    if _LOOKER_REPORT.match(asset):
        return "report"
    if traits(asset).kind is Kind.PATH:
        return "bucket" if containers.is_bucket(asset) else "file"
    return "table"


def contact_of(owner: str) -> Contact:
    """Reads `Name <address>`, or an address alone: an email, a URL, a #channel, an @handle or a phone number."""
    email, address = _EMAIL.search(owner), _ADDRESS.search(owner)
    name = _ADDRESS.sub("", _EMAIL.sub("", owner)).replace("mailto:", "").strip(" <>(),:")
    return Contact(owner, name or None, email[0] if email else None, address[0] if address else None)


def owner_identity(owner: str) -> str:
    """Owners with the same mail address are one person."""
    return (contact_of(owner).email or owner).casefold()


def owner_spellings(owner: str) -> set[str]:
    """The values of `--owner` that match this owner."""
    contact = contact_of(owner)
    short = [contact.name and contact.name.partition(":")[2], contact.email and contact.email.partition("@")[0]]
    return {each for each in (owner, contact.name, contact.email, contact.address, *short) if each}


def tag_spellings(tag: str) -> set[str]:
    """`tier=gold` is found by `tier` too."""
    return {tag.casefold(), tag.partition("=")[0].casefold()}


@dataclass
class Annotations:
    """The description, owners and tags from one origin: either producers or people."""

    description: str | None = None
    notes: str | None = None
    owners: list[str] = field(default_factory=list)
    kind: str | None = None
    url: str | None = None
    tags: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """By their folded case: each as it was spelled, with the file that gave it."""
    untagged: set[str] = field(default_factory=set)

    def add(self, edit: Annotate) -> None:
        for name in ("description", "notes", "kind", "url"):
            if (text := getattr(edit, name)) is not None:
                setattr(self, name, text or None)
        if edit.owners is not None:
            self.owners = list(edit.owners)
        if edit.tags is not None:
            given = {tag.casefold(): (tag, edit.origin) for tag in edit.tags}
            kept = {key: tag for key, tag in self.tags.items() if not is_same_file(tag[1], edit.origin)}
            self.tags = given | kept
            self.untagged -= given.keys()
        self.untagged |= {tag.casefold() for tag in edit.untag}
        self.tags = {key: tag for key, tag in self.tags.items() if key not in self.untagged}


@dataclass
class Meaning:
    """The metadata of an asset or a column, with what people wrote taking priority over what was reported."""

    name: str
    reported: Annotations = field(default_factory=Annotations)
    written: Annotations = field(default_factory=Annotations)

    @property
    def description(self) -> str | None:
        return self.written.description or self.reported.description

    @property
    def owners(self) -> list[str]:
        return self.written.owners or self.reported.owners

    @property
    def tags(self) -> list[str]:
        tags = self.reported.tags | self.written.tags
        return [tag for key, (tag, _) in sorted(tags.items()) if key not in self.written.untagged]


@dataclass
class AssetMetadata:
    fqn: str
    names: list[str]
    """The shown one first."""
    own: Meaning
    columns: dict[str, Meaning] = field(default_factory=dict)
    """By each column's identity."""
    entries: list[PutEntry] = field(default_factory=list)
    title: str | None = None
    """What people call it, if its name is an id."""
    format: str | None = None
    partition_keys: list[str] | None = None
    measure: tuple[int, Measure] | None = None
    inherited: "AssetMetadata | None" = None
    """The nearest container that has owners, if the asset has none."""

    @property
    def name(self) -> str:
        return self.title or typed.title(self.fqn)

    @property
    def platform(self) -> str:
        return fqn.platform_of(self.fqn)

    @property
    def kind(self) -> str:
        return self.own.written.kind or self.own.reported.kind or kind_by_name(self.fqn)

    @property
    def description(self) -> str | None:
        return self.own.description

    @property
    def owners(self) -> list[str]:
        return (self.inherited or self).own.owners

    @property
    def tags(self) -> list[str]:
        return self.own.tags

    @property
    def url(self) -> str | None:
        return self.own.written.url or self.own.reported.url

    def of(self, column: str | None) -> Meaning:
        return self.columns.setdefault(column_identity(self.fqn, column), Meaning(column)) if column else self.own

    def add_property(self, aspect: Aspect, time: int, value: Any) -> None:
        """Call it oldest first, since several of the asset's names may report the same aspect."""
        reported = self.own.reported
        match aspect:
            case Aspect.DESCRIPTION:
                reported.description = value
            case Aspect.OWNERS:
                reported.owners = value or []
            case Aspect.TAGS:
                for meaning in (self.own, *self.columns.values()):
                    meaning.reported.tags = {}
                for column, tag in value or ():
                    self.of(column).reported.tags[tag.casefold()] = tag, None
            case Aspect.COLUMN_DESCRIPTIONS:
                for column, text in value or ():
                    self.of(column).reported.description = text
            case Aspect.KIND:
                reported.kind = kind if (kind := kind_named(value or "")) in _REPORTED_KINDS else None
                self.format = self.format or ("view" if value == "view" else None)
            case Aspect.TITLE:
                self.title = value
            case Aspect.URL:
                reported.url = value
            case Aspect.FORMAT:
                self.format = value
            case Aspect.PARTITION_KEYS:
                self.partition_keys = value
            case Aspect.MEASURE:
                self.measure = (time, msgspec.convert(value, Measure)) if value else None

    def add_entry(self, entry: PutEntry, kind: str | None) -> None:
        """Call it after the properties, which an entry overrides."""
        self.entries.append(entry)
        reported, fields = self.own.reported, {name.lower(): value for name, value in entry.fields.items()}
        if owner := fields.get("owner") or fields.get("owners"):
            reported.owners = [each for text in str(owner).split(";") if (each := text.strip())]
        reported.description = entry.description or reported.description
        reported.kind = kind or reported.kind
