"""Delimited text as people and spreadsheets save it, streamed.

header = find_header(file.head, lambda keys: {"source", "target"} <= set(keys))
for row in rows(file.chunks(), header):
    source = header.named(row)["source"]
"""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from msgspec import Struct

from headwater.model import limits
from headwater.sources.io.files import SourceFile

DELIMITERS = (",", ";", "\t", "|")
ROWS_ABOVE_HEADER = 30
ROW_CHARACTERS = 16 * limits.MIB

_SUFFIXES = (".csv", ".tsv", ".txt", ".log", "")
_OPENS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_SEPARATOR_LINE = re.compile(r'(?i)"?sep=(.)"?[,;\t]*\n')
_GUARDED_FORMULA = re.compile(r"'(?= *[=+\-@\t\r\n])")
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_UNCLOSED = "A quotation mark in this row is never closed. Close it, or double it if it is part of the text."
_TOO_LONG = f"This row has over {ROW_CHARACTERS:,} characters. Check that the file is delimited text."


class Row(Struct, gc=False):
    line: int
    """The line on which it starts, from 1."""
    cells: list[str]
    fault: str | None = None
    """Why it can't be read. It then has no cells."""


class Header(NamedTuple):
    delimiter: str
    line: int
    cells: list[str]
    keys: list[str]
    """The cells, each as `key` spells it."""

    def named(self, row: Row) -> dict[str, str]:
        """A row's cells by key, trimmed, and without the `'` that keeps a spreadsheet from seeing a formula."""
        named = dict.fromkeys(self.keys, "")
        for name, cell in zip(self.keys, row.cells, strict=False):
            named[name] = named[name] or (cell[1:] if _GUARDED_FORMULA.match(cell) else cell).rstrip("\0 ").strip()
        return named

    def respelled(self, spellings: Mapping[str, str]) -> "Header":
        """With each key's usual spelling, unless another column has that already."""
        usual = (spellings.get(each, each) for each in self.keys)
        return self._replace(keys=[old if new in self.keys else new for old, new in zip(self.keys, usual, strict=True)])

    def fault(self, row: Row) -> str | None:
        """Why the row's cells can't be matched with these."""
        if any(cell.strip() for cell in row.cells[len(self.cells) :]):
            counts = f"This row has {len(row.cells)} cells, and the header {len(self.cells)}."
            return f"{counts} Put double quotes around a cell that holds {self.delimiter!r}."
        return row.fault


def key(cell: str) -> str:
    """`Step Name`, ` STEP-NAME ` and `stepName` are all `step_name`."""
    return _WORD_BREAK.sub("_", cell).strip("_").lower()


def delimiters(head: str) -> tuple[str, ...]:
    """Those that the file may use: only one, if it opens with Excel's `sep=;`."""
    stated = _SEPARATOR_LINE.match(head)
    return (stated[1],) if stated and stated[1] not in '" ' else DELIMITERS


def find_header(head: str, fits: Callable[[list[str]], bool]) -> Header | None:
    """The first row whose keys fit, under whichever delimiter. `head` is the start of the text."""
    found = []
    for delimiter in delimiters(head):
        for row in islice(records([head], delimiter), ROWS_ABOVE_HEADER + 1):
            if fits(keys := [key(cell[:200]) for cell in row.cells]):
                found.append(Header(delimiter, row.line, [cell.strip() for cell in row.cells], keys))
                break
    return min(found, key=lambda header: (header.line, -len(header.cells)), default=None)


def header_of(file: SourceFile, fits: Callable[[list[str]], bool]) -> Header | None:
    """For a source to recognise its files by. It is quick to pass over JSON, and other files in a folder."""
    if (file.is_named or file.suffix in _SUFFIXES) and not _OPENS_AS_JSON.match(file.head):
        return find_header(file.head, fits)
    return None


def rows(chunks: Iterable[str], header: Header, *, keeps_spaces: bool = False) -> Iterator[Row]:
    """The rows under the header, without its repeats: a script that appends often writes it each time."""
    first = header.cells[0] if header.cells else ""
    for row in records(chunks, header.delimiter, keeps_spaces=keeps_spaces):
        if row.line > header.line:
            is_repeat = row.cells and row.cells[0].strip() == first and [c.strip() for c in row.cells] == header.cells
            if not is_repeat:
                yield row


def records(chunks: Iterable[str], delimiter: str, *, keeps_spaces: bool = False) -> Iterator[Row]:
    """Every row that isn't empty. `chunks` is text as `SourceFile.chunks` gives it."""
    csv.field_size_limit(max(csv.field_size_limit(), ROW_CHARACTERS))
    lines, number = _Lines(chunks), 1
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=not keeps_spaces, strict=True)
    while True:
        if number > 1 and (simple := lines.simple_rows(reader.dialect)):
            yield from [Row(line, cells) for line, cells in enumerate(simple, number) if "".join(cells).strip()]
            number += len(simple)
            continue
        fault = None
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells, fault = _mended(lines, delimiter)
        if (fault or "".join(cells).strip()) and not (number == 1 and _SEPARATOR_LINE.match(lines.taken[0])):
            yield Row(number, cells, fault)
        number += len(lines.taken)
        lines.start_row()


def _mended(lines: "_Lines", delimiter: str) -> tuple[list[str], str | None]:
    """Text after a closing quote is harmless. A quote left open costs its own line, and not the rest of the file."""
    if len(lines.taken[0]) > ROW_CHARACTERS:
        return [], _TOO_LONG
    text = "".join(lines.taken)
    # Over several lines, the quote that seems to close a cell may open one in a later row.
    ends_well = len(lines.taken) == 1 or re.search(f'" +[{re.escape(delimiter)}\n]', lines.taken[-1])
    if ends_well and len(text) <= ROW_CHARACTERS and text.count('"') % 2 == 0:
        return next(csv.reader(lines.taken, delimiter=delimiter, skipinitialspace=True)), None
    lines.keep_first()
    return [], _UNCLOSED


class _Lines:
    """Remembers the lines of the row being read, so that they can be read again."""

    def __init__(self, chunks: Iterable[str]) -> None:
        self._batches = _batches(chunks)
        self._waiting: deque[str] = deque()
        self._is_untried = False
        self._size = 0
        self.taken: list[str] = []

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self._waiting:
            self._waiting, self._is_untried = deque(next(self._batches)), True
        line = self._waiting.popleft()
        self.taken.append(line)
        self._size += len(line)
        if self._size > ROW_CHARACTERS:
            raise csv.Error
        return line

    def simple_rows(self, dialect: Any) -> list[list[str]]:
        """The rest of a batch at once, which is far quicker, if each of its lines is one good row."""
        if self._is_untried:
            self._is_untried = False
            with suppress(csv.Error):
                found = list(csv.reader(self._waiting, dialect))
                if len(found) == len(self._waiting):
                    self._waiting.clear()
                    return found
        return []

    def start_row(self) -> None:
        self.taken.clear()
        self._size = 0

    def keep_first(self) -> None:
        self._waiting.extendleft(reversed(self.taken[1:]))
        del self.taken[1:]


def lines_of(chunks: Iterable[str]) -> Iterator[str]:
    """Each with its newline. One that is past the limit is cut a little beyond it."""
    return chain.from_iterable(_batches(chunks))


def _batches(chunks: Iterable[str]) -> Iterator[list[str]]:
    rest = ""
    for chunk in chunks:
        first, *others = chunk.split("\n")
        rest += first if len(rest) <= ROW_CHARACTERS else ""
        if others:
            *whole, rest = rest, *others
            yield [line + "\n" for line in whole]
    if rest:
        yield [rest + "\n"]
