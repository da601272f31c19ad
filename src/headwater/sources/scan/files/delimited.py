"""The columns and rows of any delimited text. A row becomes the columns' names only if it is plainly a header."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from headwater.model.events.contents import SchemaColumn
from headwater.sources.io import tabular
from headwater.sources.io.tabular import Header, Row
from headwater.sources.scan.columns import Contents, UnreadableFileError, type_of, widened
from headwater.sources.scan.files.headers import is_header

_SAMPLED_ROWS = 100
_CHARACTERS_AT_ONCE = 500_000
_UNSURE = (
    "Its first row may be data, so its columns are numbered and that row is counted. "
    "Give --header if the row holds their names, or --no-header if it doesn't."
)


def read(head: str, chunks: Iterable[str], has_header: bool | None, *, is_tsv: bool) -> Contents:
    delimiter, sample, top = opening(head, has_header)
    if not sample:
        return Contents("tsv" if is_tsv else "csv", (), 0)
    if top is None:
        names, rows = [], tabular.records(chunks, delimiter)
    else:
        names = [cell.strip() for cell in sample[top].cells[: _width(sample[top])]]
        rows = tabular.rows(chunks, Header(delimiter, sample[top].line, [c.strip() for c in sample[top].cells], []))
    types, count, faulty = _types(rows)
    while len(types) > len(names) and types[-1] is None:
        types.pop()
    doubt = _UNSURE if top is None and has_header is None else None
    if faulty:
        doubt = f"Line {faulty.line:,} can't be read, so the count of rows may be wrong. {faulty.fault}"
    return Contents("tsv" if delimiter == "\t" else "csv", _columns(names, types), count, doubt)


def opening(head: str, has_header: bool | None) -> tuple[str, list[Row], int | None]:
    """The delimiter, the first rows, and which of those is the header."""
    if _is_binary(head):
        raise UnreadableFileError("It is not text. If it is a workbook, save it as CSV; if UTF-16, give --encoding.")
    delimiter, sample = _layout(head)
    if not sample:
        return delimiter, sample, None
    width = _usual(map(_width, sample))
    # Above the first row of full width are titles, or a header with no name over its row labels.
    full = next(number for number, row in enumerate(sample) if _width(row) >= width)
    candidates = [number for number in range(full, -1, -1) if _width(sample[number]) >= max(width - 1, min(width, 2))]
    top = next((each for each in candidates if _is_header(sample[each], sample[each + 1 :])), None)
    return delimiter, sample, None if has_header is False else full if has_header and top is None else top


def opens_as_table(head: str, *, is_expected: bool) -> bool:
    """For a file whose name doesn't say."""
    sample = [] if _is_binary(head) else _layout(head)[1]
    counts = [len(row.cells) for row in sample]
    if _usual(counts) < 2 or counts.count(_usual(counts)) < 0.9 * len(counts):
        return False
    return is_expected or len(counts) > 20 or (len(counts) > 1 and _is_header(sample[0], sample[1:]))


def _is_binary(head: str) -> bool:
    """A fixed-width export may pad its cells with NUL, but not its first line."""
    return "\0" in head.partition("\n")[0] or ("\0" in head and not {"\1", "\2", "\3"}.isdisjoint(head))


def _layout(head: str) -> tuple[str, list[Row]]:
    """The delimiter that cuts most rows into one number of cells, and the first rows."""
    samples = {}
    for delimiter in tabular.delimiters(head):
        samples[delimiter] = [row for row in islice(tabular.records([head], delimiter), _SAMPLED_ROWS) if row.cells]

    def fit(delimiter: str) -> tuple[int, int, bool]:
        counts = [len(row.cells) for row in samples[delimiter]]
        usual = _usual(count for count in counts if count > 1)
        is_common = sum(count > 1 for count in counts) * 3 >= len(counts)
        # Commas are in numbers and in text, where the others seldom are.
        return (counts.count(usual), usual, delimiter != ",") if usual > 1 and is_common else (0, 0, delimiter == ",")

    best = max(samples, key=fit)
    return best, samples[best]


def _usual(numbers: Iterable[int]) -> int:
    """The commonest. Titles are one cell wide, so 1 must be far ahead."""
    counts = Counter(numbers)
    return max(counts, key=lambda number: (counts[number] / (4 if number == 1 else 1), number), default=0)


def _width(row: Row) -> int:
    return max(number for number, cell in enumerate(row.cells, 1) if cell.strip())


def _is_header(row: Row, below: list[Row]) -> bool:
    return is_header(row.cells, [each.cells for each in below])


def _types(rows: Iterator[Row]) -> tuple[list[str | None], int, Row | None]:
    """Each column's type over all of the rows, their number, and the first that can't be read."""
    types: list[str | None] = []
    count, faulty = 0, None
    while batch := list(_batch(rows)):
        count += len(batch)
        faulty = faulty or next((row for row in batch if row.fault), None)
        for number, cells in enumerate(zip_longest(*(row.cells for row in batch), fillvalue="")):
            if number == len(types):
                types.append(None)
            if types[number] != "string":
                types[number] = widened(types[number], type_of(cells))
    return types, count, faulty


def _batch(rows: Iterator[Row]) -> Iterator[Row]:
    size = 0
    for row in islice(rows, 1_000):
        yield row
        size += len(" ".join(row.cells))
        if size > _CHARACTERS_AT_ONCE:
            return


def _columns(names: list[str], types: list[str | None]) -> tuple[SchemaColumn, ...]:
    """A repeated name gets a suffix, as in pandas."""
    columns, repeats = [], Counter[str]()
    for number, (given, type) in enumerate(zip_longest(names, types), 1):
        name = given or f"column_{number}"
        columns.append(SchemaColumn(f"{name}.{repeats[name]}" if repeats[name] else name, type, None, ()))
        repeats[name] += 1
    return tuple(columns)
