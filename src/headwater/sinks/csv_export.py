"""Writes the hub's tables as CSV files that open safely in a spreadsheet."""

import csv
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from headwater.answers.tables import HEADERS, Cell, Chunk
from headwater.model.errors import UsageError
from headwater.model.results import ExportReport

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def _cell(value: Cell) -> Cell:
    if isinstance(value, str):
        return "'" + value if value.lstrip(" ").startswith(_FORMULA_STARTS) else value
    return "true" if value is True else "false" if value is False else value


def write_csv(chunks: Iterable[Chunk], folder: Path) -> ExportReport:
    """An export that fails midway leaves the folder's old files as they were."""
    counts = {f"{table}.csv": 0 for table in HEADERS}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as scratch:
            with ExitStack() as files:
                # The byte-order mark tells Excel that the file is UTF-8.
                writers = {
                    table: csv.writer(
                        files.enter_context(open(Path(scratch, name), "w", encoding="utf-8-sig", newline=""))
                    )
                    for table, name in zip(HEADERS, counts, strict=True)
                }
                for table, header in HEADERS.items():
                    writers[table].writerow(header)
                for table, rows in chunks:
                    if table in writers:  # a newer server may send more tables, and more columns
                        width = len(HEADERS[table])
                        writers[table].writerows(map(_cell, row[:width]) for row in rows)
                        counts[f"{table}.csv"] += len(rows)
            for name in counts:
                Path(scratch, name).replace(folder / name)
    except OSError as error:
        hint = "Name a folder that you may write to, on a disk with room."
        raise UsageError(f"The export can't be written: {error.strerror}.", where=str(folder), hint=hint) from error
    return ExportReport(str(folder), counts)
