"""Whether a run adds to a table or replaces it, which decides if a later run repairs an earlier one."""

import re

from headwater.model.health import code
from headwater.model.results.explanations import Mode

_LITERAL = re.compile(r"'(?:[^'\\]|\\.)*'")
_QUOTES = re.compile(r"[`\"\[\]] ?")
_NAME = r"(?:table |only )?((?:\w+ [.-] )*\w+)\b(?! [.-])"
_STATEMENTS = [
    (re.compile(rf"\btruncate {_NAME}"), Mode.REPLACES),
    (re.compile(rf"\bcreate (?:or replace )?(?:\w+ )?(?:table|view) (?!if not exists){_NAME}"), Mode.REPLACES),
    (re.compile(rf"\b(?:insert|data) overwrite (?:into )?{_NAME}(?! partition\b)"), Mode.REPLACES),
    (re.compile(rf"\bdelete from {_NAME}(?: where (?:true|1 = 1))? ?(?:;|$)"), Mode.REPLACES),
    (
        re.compile(rf"\b(?:insert overwrite|delete from|merge(?: into)?|update|(?:replace|ignore) into) {_NAME}"),
        Mode.MERGES,
    ),
    (re.compile(rf"\b(?:insert(?: into)?|copy(?= [^;]*?\bfrom\b)|load data into) {_NAME}"), Mode.APPENDS),
    (re.compile(rf"\bcopy into {_NAME}"), Mode.MERGES),  # it skips the files that it has loaded
]
_UPSERT = re.compile(r"\bon (?:conflict|duplicate key)\b")
_READ = re.compile(rf"\b(?:from|join) {_NAME}")


def mode_of_sql(sql: str, names: list[str]) -> Mode:
    """`names` are the asset's, with dots between their parts."""
    text = _QUOTES.sub("", _LITERAL.sub("''", code.essence(sql)))
    own = [code.without_run_values(name).lower().split(".") for name in names]

    def names_it(pattern: re.Pattern[str], compared: int) -> bool:
        found = (name.replace(" ", "").split(".")[-compared:] for name in pattern.findall(text))
        return any(parts == name[-len(parts) :] or name == parts[-len(name) :] for parts in found for name in own)

    # By its schema and name, or else by its name alone.
    modes = (mode for compared in (2, 1) for pattern, mode in _STATEMENTS if names_it(pattern, compared))
    mode = next(modes, Mode.UNKNOWN)
    if mode is Mode.UNKNOWN and len(found := {mode for pattern, mode in _STATEMENTS if pattern.search(text)}) == 1:
        mode = found.pop()  # the SQL has another name for it, and does one thing
    if mode is Mode.APPENDS and (_UPSERT.search(text) or names_it(_READ, 2)):  # it skips the rows that the table has
        return Mode.MERGES
    return mode
