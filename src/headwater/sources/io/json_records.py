"""Cuts text into JSON records: lines, arrays, objects one after another, or events inside a console log.

It streams, and after a broken record it finds the start of the next.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from headwater.model import limits
from headwater.model.events import documents
from headwater.model.masking.formats import if_known
from headwater.sources.io.files import READ_ERRORS, read_failure
from headwater.sources.items import Ignored, JsonRecord, Rejected

_LOOKAHEAD = 64 * 1024
_KEPT = 2 * limits.REJECTED_BODY_CHARACTERS
_BETWEEN = re.compile(r"[\s,\x1a\x1e]*")
_ARRAY = re.compile(r'\[\s*(?:[{\[\]"]|(?:null|true|false|-?\d+)\s*[,\]]|$)')
_FIRST_KEY = re.compile(r'\{\s*"([^"\\\n]{1,80})"')
LOG_LINE = re.compile(r"\[?\d{2,4}[-/:]\d\d[-/:]\d\d|\[?(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR)\b")
_COMMENTS = ("#", "//", "```")

_top_level = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_one = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode

Cut = JsonRecord | Rejected | Ignored


def record_of(where: str, text: bytes, path: Path | None = None) -> JsonRecord | None:
    """None unless the text is one JSON object."""
    try:
        return JsonRecord(where, text, _top_level(text), path)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return None


class JsonRecords:
    def __init__(self, name: str, chunks: Iterator[str], path: Path | None = None) -> None:
        self._name, self._chunks, self._path = name, chunks, path
        self._text, self._at, self._line = "", 0, 1
        self._ended = False
        self._failure: Exception | None = None
        self.in_array = False
        self._crowded_line = 0
        self._has_bare_records = False
        self._first_keys = {"eventTime"}
        self.is_log = False
        """Whether log lines were seen. In a log, what isn't an event is no fault."""

    def __iter__(self) -> Iterator[Cut]:
        last: Cut | None = None
        while first := self._next_character():
            if first == "]" and self.in_array:
                self.in_array, self._at = False, self._at + 1
            elif first == "[" and not self.in_array and _ARRAY.match(self._text, self._at):
                self.in_array, self._at = True, self._at + 1
            elif first == "{" or self.in_array:
                self._has_bare_records = True
                last = self._whole_line() or self._value()
                is_cut_by_failure = self._failure and isinstance(last, Rejected) and self._at == len(self._text)
                if not is_cut_by_failure:
                    yield last
            else:
                yield (last := self._other_line())
        if self._failure:
            yield Rejected(self._where, read_failure(self._failure))
        elif self.in_array and not isinstance(last, Rejected):
            yield Rejected(self._where, "The file ends before its array does, so it may be cut off. Copy it again.")

    @property
    def _where(self) -> str:
        return f"{self._name}:{self._line}"

    def _fill(self, wanted: int) -> None:
        """Have that many characters ahead, if the file does."""
        if len(self._text) - self._at >= wanted or self._ended:
            return
        kept = min(self._at, 200)  # enough to tell how far the record is indented
        pieces = [self._text[self._at - kept :]]
        size = len(pieces[0]) - kept
        try:
            while size < wanted:
                pieces.append(next(self._chunks))
                size += len(pieces[-1])
        except StopIteration:
            self._ended = True
        except READ_ERRORS as error:
            self._ended, self._failure = True, error
        self._text, self._at = "".join(pieces), kept

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _next_character(self) -> str:
        if len(self._text) - self._at >= _LOOKAHEAD and self._text[self._at] == "{":
            return "{"
        while True:
            self._fill(_LOOKAHEAD)
            end = _BETWEEN.match(self._text, self._at).end()  # type: ignore[union-attr]
            self._advance(end)
            if self._ended or len(self._text) - end >= _LOOKAHEAD:
                return self._text[end : end + 1]

    def _whole_line(self) -> JsonRecord | None:
        """The usual case, which needs no decoding."""
        if self._line == self._crowded_line:
            return None
        end = self._text.find("\n", self._at)
        if end > 0:
            text = self._text[self._at : end].rstrip(" \t,").encode()
            if record := record_of(f"{self._name}:{self._line}", text, self._path):
                self._at, self._line = end + 1, self._line + 1
                return record
        self._crowded_line = self._line
        return None

    def _value(self) -> JsonRecord | Rejected:
        while True:
            try:
                value, end = _decode_one(self._text, self._at)
                break
            except RecursionError:
                return self._skip(str(documents.too_deep()))
            except json.JSONDecodeError as error:
                ahead = len(self._text) - self._at
                ran_out = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if self._ended or not ran_out:
                    return self._skip(self._describe(error))
                if ahead > limits.EVENT_BYTES:
                    return self._skip(str(documents.too_large()))
                self._fill(min(4 * ahead, limits.EVENT_BYTES + 1))
        keys = list(value) if isinstance(value, dict) else []
        if len(self._first_keys) < 16:
            self._first_keys.update(keys[:1])
        record = JsonRecord(self._where, self._text[self._at : end].encode(), keys, self._path)
        self._advance(end)
        return record

    def _describe(self, error: json.JSONDecodeError) -> str:
        line = self._line + self._text.count("\n", self._at, error.pos)
        place = f"character {error.pos - self._at + 1}" if line == self._line else f"line {line}"
        return f"The JSON is broken or cut off ({error.msg.removesuffix(' at')} at {place}). Fix it and ingest again."

    def _skip(self, cause: str) -> Rejected:
        """A broken record ends where a line is no deeper than its first, or where something opens as records do."""
        margin = self._text[self._text.rfind("\n", 0, self._at) + 1 : self._at]
        indent = min(len(margin), 8) if self.in_array or margin.isspace() else 0
        own_key = _FIRST_KEY.match(self._text, self._at)
        keys = "|".join(map(re.escape, self._first_keys.union(own_key.groups() if own_key else ())))
        next_line = r"\{" if self.in_array else r'[^\s"}\]]'
        following = re.compile(
            rf"\n(?=[ \t]{{0,{indent}}}{next_line})|(?<=\n)\](?=\s*$)"
            rf'|\{{\s*"eventT(?:ime|ype)"|(?:(?<=\}})|(?<=\}},)|(?<=\}}, ))\{{\s*"(?:{keys})"'
        )
        where = self._where
        return Rejected(where, *if_known(cause, self._take_until(following, skip=1).encode()))

    def _take_until(self, following: re.Pattern[str], skip: int = 0) -> str:
        """Pass over any amount of text, and return the start of it."""
        taken = ""
        while True:
            found = following.search(self._text, self._at + skip)
            end = found.start() if found else len(self._text) if self._ended else max(self._at, len(self._text) - 200)
            taken += self._text[self._at : min(end, self._at + max(0, _KEPT - len(taken)))]
            self._advance(end)
            if found or self._ended:
                return taken
            self._fill(_LOOKAHEAD)
            skip = 0

    def _other_line(self) -> Cut:
        end = self._text.find("\n", self._at)
        line = self._text[self._at : end if end >= 0 else None]
        where, is_comment = self._where, line.startswith(_COMMENTS)
        # One stray message in a file of records doesn't make it a log.
        self.is_log = self.is_log or (not self._has_bare_records and bool(LOG_LINE.match(line)))
        opening = _FIRST_KEY.search(line)
        before, after = (line[: opening.start()], line[opening.start() :]) if opening else (line, "")
        if '"eventTime"' in after and '":' not in before and not is_comment:
            self._at += len(before)
            return self._whole_line() or self._value()
        text = self._take_until(re.compile("\n"))
        if is_comment or (self.is_log and '"eventTime"' not in line):
            return Ignored(where)
        return Rejected(where, *if_known("This line is not JSON. Remove it, or put # before it.", text.encode()))
