"""Decides which source reads each file and record."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from headwater.model import limits
from headwater.model.errors import HeadwaterError, UsageError, shortened
from headwater.model.masking.formats import if_known
from headwater.model.masking.payloads import allow_listed
from headwater.model.text import decode
from headwater.sources.interface import Context, Source
from headwater.sources.io.files import READ_ERRORS, SourceFile, read_failure, without_holders
from headwater.sources.io.json_records import LOG_LINE, JsonRecords, record_of
from headwater.sources.io.wrappers import Parts, Unwrapper, Wrapper
from headwater.sources.items import Ignored, Item, JsonRecord, Rejected
from headwater.sources.registry import first_missing, first_unknown, load_wrappers, overrides, settings_of

NO_FORMAT, OTHER_JSON = "Its format is not known.", "It is JSON, but in no format that holds lineage."
"""Why a file that only happens to be in a folder is ignored."""

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TEXT_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".yml", ".yaml")
_LOG_SUFFIXES = (".log", ".out", ".txt", "")
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"|\s*\[\s*\]\s*$|\s*$')
_HAS_OBJECT = re.compile(r'\{\s*"')
_MOST_HELD_BACK = 1_000
_MOST_KEPT_BYTES = 5 * limits.REJECTED_BODY_CHARACTERS


def check_settings(keys: Collection[str], sources: Collection[Source], files: list[SourceFile]) -> None:
    """A mistyped key would be passed over, and the files read under another namespace or time zone than was meant."""
    known = [each for source in sources for each in settings_of(source)]
    unknown = first_unknown(keys, known)
    undeclared = [source for source in sources if source.known_settings is None]
    if unknown is None or any(len(sources) == 1 or _may_read(each, files) for each in undeclared):
        return
    hint, names = "These are known:" if known else "This format has none.", sorted({each.name for each in known})
    raise UsageError(f"There is no setting {shortened(unknown)!r}.", where="--set", hint=hint, candidates=names)


def _may_read(source: Source, files: list[SourceFile]) -> bool:
    if overrides(source, "read_record"):
        return True
    for file in files:
        with suppress(*READ_ERRORS):
            if source.claims_file(file):
                return True
        file.forget_head()
    return False


def _unknown_format(file: SourceFile) -> str:
    is_garbled = (file.is_named or file.suffix in _TEXT_SUFFIXES) and ("\0" in file.head or "\ufffd" in file.head)
    return NO_FORMAT + " If it is text, it is in another encoding: give --encoding." * is_garbled


def _allow_listed(item: Item) -> Item:
    """What is pushed or wrapped can be anything at all, so of a refusal only what is known to be harmless is kept."""
    if isinstance(item, Rejected):
        return Rejected(
            item.where, item.cause, allow_listed(item.body[:_MOST_KEPT_BYTES].decode(errors="replace")).encode()
        )
    return item


def _disowns(source: Source, record: JsonRecord) -> bool:
    return overrides(source, "claims_record") and not source.claims_record(record)


def _without_content(item: Item, where: str) -> Item:
    """What a source made of a record that --format forced on it."""
    if isinstance(item, Rejected):
        return Rejected(where, *if_known(item.cause, item.body))
    return replace(item, where=where)


class SourceSelector:
    """With `forced`, the one source is given every file that was named, whether or not it claims it."""

    def __init__(
        self, sources: dict[str, Source], context: Context, *, forced: bool, share: Parts | None = None
    ) -> None:
        self._context, self._forced = context, forced
        self._of_files = [source for source in sources.values() if overrides(source, "read_files")]
        self._of_records = [source for source in sources.values() if overrides(source, "read_record")]
        self._formats = ", ".join(sorted(sources))
        self._unwrapper = Unwrapper(load_wrappers(None if forced else sources), share)
        self._unready = {
            source: f"The format {name} needs --set {missing.name}=VALUE. {missing.help}".rstrip()
            for name, source in sources.items()
            if (missing := first_missing(context.settings, settings_of(source)))
        }

    def items(self, files: list[SourceFile], folders: Sequence[Path] = ()) -> Iterator[Item]:
        """`folders` are the absolute paths that were searched for the files."""
        claimed: dict[Source, list[SourceFile]] = {}
        for file in files:
            try:
                is_json = self._is_json(file)
                if file.suffix in _TEXT_SUFFIXES:
                    file.require_text(file.head)
            except READ_ERRORS as error:
                yield Rejected(file.name, read_failure(error))
                folders = without_holders(folders, file)
                continue
            forced = self._forced and file.is_named
            source = next((each for each in self._of_files if forced or each.claims_file(file)), None)
            if source:
                claimed.setdefault(source, []).append(file)
            elif not file.head.strip() and len(file.head) < 1_000:
                yield Ignored(file.name, "It is empty.")
            elif self._of_records and (is_json or forced):
                yield from self._json_items(file)
            elif file.is_named:
                yield Rejected(file.name, f"{_unknown_format(file)} Name one with --format: {self._formats}.")
            else:
                yield Ignored(file.name, _unknown_format(file))
            file.forget_head()
        for source in self._of_records:
            yield from source.end_records(self._context)
        for source in dict.fromkeys([*claimed, *self._of_files]):
            if source in self._unready:
                yield from (Rejected(file.name, self._unready[source]) for file in claimed.get(source, []))
            else:
                yield from source.read_folders(claimed.get(source, []), folders, self._context)

    @staticmethod
    def _is_json(file: SourceFile) -> bool:
        if _OPENS_AS_JSON.match(file.head) or file.suffix in _JSON_SUFFIXES:
            return True
        if "\0" in file.head or not (file.is_named or file.suffix in _LOG_SUFFIXES):
            return False
        return bool(_HAS_OBJECT.search(file.head) or LOG_LINE.match(file.head))

    def _json_items(self, file: SourceFile) -> Iterator[Item]:
        records = JsonRecords(file.name, file.chunks(), file.path)
        # A folder holds other JSON too. Its records are faults only in a file that has lineage in it.
        held_back: list[Item] | None = None if file.is_named else []
        for record in records:
            if not isinstance(record, JsonRecord):
                yield record
                continue
            if (items := self._claimed(record, self._forced and not records.is_log and held_back is None)) is not None:
                if held_back is not None:
                    yield from held_back
                    held_back = None
                yield from items
            elif records.is_log:
                yield Ignored(record.where)
            elif held_back is None:
                yield self._unclaimed(record)
            elif len(held_back) < _MOST_HELD_BACK:
                held_back.append(self._unclaimed(record))
            else:
                break
        if held_back:
            yield Ignored(file.name, OTHER_JSON)

    def pushed_items(self, where: str, body: bytes) -> Iterator[Item]:
        """Of a request's body. One that isn't JSON may be anything, so none of it is kept."""
        if record := record_of(where, body):
            yield from map(_allow_listed, self._record_items(record))
            return
        try:
            text = decode(body)
        except UnicodeDecodeError:
            text = ""
        if text.strip() and _OPENS_AS_JSON.match(text):
            for cut in JsonRecords(where, iter([text])):
                yield from map(_allow_listed, self._record_items(cut) if isinstance(cut, JsonRecord) else [cut])
        else:
            yield Rejected(where, f"The body, of {len(body):,} bytes, is not a JSON object. Check what sends it.")

    def _record_items(self, record: JsonRecord) -> Iterator[Item]:
        yield from self._claimed(record, self._forced) or [self._unclaimed(record)]

    def _claimed(self, record: JsonRecord, forced: bool) -> Iterator[Item] | None:
        if wrapper := self._unwrapper.wrapper_of(record):
            return self._unwrapped(wrapper, record)
        for source in self._of_records:
            if forced or source.claims_record(record):
                if source in self._unready:
                    return iter([Rejected(record.where, self._unready[source])])
                return self._read_record(source, record)
        return None

    def _unwrapped(self, wrapper: Wrapper, record: JsonRecord) -> Iterator[Item]:
        for inner in self._unwrapper.contents(wrapper, record):
            for item in self._record_items(inner) if isinstance(inner, JsonRecord) else [inner]:
                yield _allow_listed(item)

    def _unclaimed(self, record: JsonRecord) -> Rejected:
        cause = f"This JSON is in no known format ({self._formats}). An event is an object with eventTime and a job."
        return Rejected(record.where, cause)  # it may be somebody's data

    def _read_record(self, source: Source, record: JsonRecord) -> Iterator[Item]:
        try:
            for item in source.read_record(record, self._context):
                is_foreign = self._forced and isinstance(item, Rejected | Ignored) and _disowns(source, record)
                yield _without_content(item, record.where) if is_foreign else item
        except HeadwaterError:
            raise
        except Exception as error:  # one odd record must not cost the rest
            cause = f"{type(source).__name__} could not read it: {error!r}."
            yield Rejected(record.where, *if_known(cause, record.text))
