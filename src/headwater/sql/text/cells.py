"""Notebooks that are saved as SQL files, in which a cell's end ends a statement."""

import re
from collections.abc import Iterator

from headwater.sql.results import AnalysisProblem, ProblemKind

_DIVIDER = re.compile(r"(?m)^(?=;?--[ \t]*(?:COMMAND -{5,}|(?:CELL|METADATA|MARKDOWN) \*{5,}|%%))")
_LANGUAGE = re.compile(r"(?m)^-- MAGIC +%%?([\w-]+)")
_MAGIC = re.compile(r"(?m)^-- MAGIC(?: +%%?sql\b)?")
_WIDGET = re.compile(r"""widgets\.(?:text|dropdown|combobox)\(\s*["'](\w+)["']\s*,\s*["']([^"'\n]*)["']\s*[,)]""")
_USES_TABLES = re.compile(r"\b(?:sql|table|saveAsTable|insertInto|toTable|writeTo)\s*\(|\.(?:read|write)(?:Stream)?\b")


def cells_of(text: str) -> Iterator[str]:
    """Each but the first begins with a semicolon. Cells in other languages stay comments."""
    for number, cell in enumerate(_DIVIDER.split(text) if "--" in text else [text]):
        language = _LANGUAGE.search(cell)
        code = _MAGIC.sub("", cell) if language and language[1] == "sql" else cell
        yield f";{code.removeprefix(';')}" if number else code


def widget_defaults(cell: str) -> list[tuple[str, str]]:
    return _WIDGET.findall(cell) if "-- MAGIC" in cell else []


def unread_cells(text: str) -> Iterator[AnalysisProblem]:
    line = 1
    for cell in _DIVIDER.split(text) if "-- MAGIC" in text else ():
        language = _LANGUAGE.search(cell)
        if language and language[1] in ("python", "pyspark", "scala", "r") and _USES_TABLES.search(cell):
            message = (
                "A cell that is not written in SQL is not followed, so its lineage is missing. "
                "Declare it, or report it from the running job."
            )
            at = line + cell.count("\n", 0, language.start())
            yield AnalysisProblem(at, ProblemKind.UNSUPPORTED, message, anywhere=True)
        line += cell.count("\n")
