"""A statement's shape: its text without literals, which all its repeats share, and which is parsed once."""

import re
from functools import cached_property

from headwater.sources import Cache, limits
from headwater.sources.analysis import ParsedSql, ProblemKind, Statement, StatementKind, Task
from headwater.sources.history.sql import masking
from headwater.sources.history.sql.tags import tag_in
from headwater.sources.masking import literals

TEMPORARY_PREFIX = "headwater_temporary_"
"""Stands for the `#` of Redshift's temporary tables, which the analyser would otherwise follow by itself."""

_CONTROLS = {
    "begin": r"(?:BEGIN(?:\s+(?:WORK|TRANSACTION|ISOLATION|READ|NAME|DEFERRABLE|NOT DEFERRABLE)\b.*)?"
    r"|START\s+TRANSACTION.*|XA\s+START.*)",
    "rollback to": r"ROLLBACK\s+(?:WORK\s+|TRANSACTION\s+)?TO\s+(?:SAVEPOINT\s+)?(.+)",
    "prepare": r"PREPARE\s+TRANSACTION\s.*",
    "finish prepared": r"(COMMIT|ROLLBACK)\s+PREPARED\s.*",
    "commit": r"(?:COMMIT|END|XA\s+COMMIT)\b.*?(AND\s+CHAIN)?",
    "rollback": r"(?:ROLLBACK|ABORT|XA\s+ROLLBACK)\b.*?(AND\s+CHAIN)?",
    "savepoint": r"SAVEPOINT\s+(.+)",
    "autocommit": r"(?:ALTER\s+SESSION\s+)?SET\b.*?\bAUTOCOMMIT\s*:?=.*",
    "local path": r"SET\s+LOCAL\s+search_path\s*(?:=|TO\b)(.*)",
    "path": r"(?:SET\s+(?:SESSION\s+)?(?:search_path\s*(?:=|TO\b)|SCHEMA\b)|RESET\s+(?:search_path|ALL)"
    r"|SELECT\s+(?:pg_catalog\.)?set_config\(\s*search_path\s*,)(.*?)(?:,\s*(?:true|false)\s*\))?",
    "catalog": r"(?:USE|SET)\s+(?:CATALOG)\s+(.+)",
    "use": r"USE\s+(?!ROLE\b|WAREHOUSE\b|SECONDARY\b)(.+)",
    "discard": r"DISCARD\s+TEMP(?:ORARY)?",
    "disconnect": r"DISCONNECT|DISCARD\s+ALL",
}
_CONTROL_PATTERNS = {name: re.compile(pattern, re.IGNORECASE | re.DOTALL) for name, pattern in _CONTROLS.items()}
_WRAPPER = re.compile(
    r"(?is)(?:EXPLAIN\s*(?:ANALY[SZ]E\b|\([^)]*\bANALY[SZ]E\b(?!\s+(?:false|off))[^)]*\))(?:\s+VERBOSE)?|DECLARE\s[^;]*?\bCURSOR\b[^;]*?\bFOR\b)\s*"
)
_MODIFIERS = (
    "OR|REPLACE|ALTER|REFRESH|LOCAL|GLOBAL|TEMP|TEMPORARY|VOLATILE|SCOPED|TRANSIENT|UNLOGGED|EXTERNAL|FOREIGN|SECURE"
    "|MATERIALIZED|RECURSIVE|DYNAMIC|STREAMING|LIVE|ICEBERG|HYBRID|ONLINE|IGNORE|SQL|SECURITY|DEFINER|INVOKER"
)
_BEFORE_ITS_KIND = rf"\s+(?:\w+\s*=\s*\S+\s+|(?:{_MODIFIERS})\s+)*"
_HAS_LINEAGE = re.compile(
    r"(?i)[\s(]*+(?:SELECT|WITH|FROM|TABLE|INSERT|REPLACE|UPDATE|DELETE|MERGE|TRUNCATE|COPY|UNLOAD|LOAD|RENAME|EXCHANGE"
    rf"|CALL|DO|BEGIN|DECLARE|EXECUTE\s+IMMEDIATE|(?:CREATE|DROP|ALTER){_BEFORE_ITS_KIND}(?:TABLES?|VIEW))\b"
)
_IS_BLOCK = re.compile(
    rf"(?i)CREATE{_BEFORE_ITS_KIND}(?:PROCEDURE|FUNCTION|TRIGGER|EVENT|TASK|RULE)\b|DECLARE\b(?![^;]*\bCURSOR\b)"
    r"|BEGIN\s+(?!WORK|TRANSACTION|ISOLATION|READ|NAME)\w"
)
_QUOTES_BODIES = ("postgres", "redshift")
_ATOMIC = re.compile(r"(?is)\bBEGIN\s+ATOMIC\b(?!(?:.*;)?\s*END$)")
_STATEMENT = re.compile(r"""(?s)(?:[^;"`$]++|"[^"]*+"?|`[^`]*+`?|\$\$.*?\$\$|\$)++""")
_TEMPORARY = re.compile(
    r"(?i)\b(?:(?:LOCAL|GLOBAL)\s+)?(?:TEMP|TEMPORARY|VOLATILE)\s+(?=(?:RECURSIVE\s+)?(?:TABLE|VIEW)\b)"
    r"|(?<=\bINTO\s)TEMP(?:ORARY)?\s+(?=(?:\w+|\"[^\"]+\")\s+FROM\b)"
)
_ON_COMMIT = re.compile(r"(?i)\sON\s+COMMIT\s+(DROP|DELETE|PRESERVE)(?:\s+ROWS)?\b")
_TEMPORARY_SCHEMA = re.compile(r'(?i)"?\b(?:pg_temp(?:_\d+)?|global_temp)"?\.')
_SWAP = re.compile(
    r"(?is)(?:ALTER\s+TABLE\s+(?:IF\s+EXISTS\s+)?|EXCHANGE\s+TABLES\s+)(\S+)\s+(?:SWAP\s+WITH|AND)\s+(\S+).*"
)
_SHORT_RENAME = re.compile(r"(?i)^(ALTER\s+TABLE\s+\S+\s+RENAME)(?:\s+AS)?\s+(\S+)$")
_PART = r'(?:[\w$#]++|"[^"]++"|`[^`]++`)'
_TARGET = re.compile(
    r"(?i)(?:(?:INSERT|REPLACE|MERGE|COPY)\s+(?:IGNORE\s+|OVERWRITE\s+)?(?:INTO\s+)?(?:TABLE\s+)?|UPDATE\s+|DELETE\s+FROM\s+"
    rf"|CREATE\s+(?:\w+\s+){{0,4}}?(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?)({_PART}(?:\.{_PART})*+)[\s(]"
)
_CREATED = re.compile(rf"(?i)(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?({_PART})")
_ROUTINE = re.compile(
    rf"(?i)(?:CREATE|DROP){_BEFORE_ITS_KIND}(?:PROCEDURE|FUNCTION)\s+(?:IF\s+(?:NOT\s+)?EXISTS\s+)?({_PART}(?:\.{_PART})*+)"
)
_DROPPED_PLACE = re.compile(rf"(?i)DROP\s+(SCHEMA|DATABASE)\s+(?:IF\s+EXISTS\s+)?({_PART}(?:\.{_PART})?)")
# Its unit was in the string, so the alias after it must not be taken for one.
_WHOLE_INTERVAL = re.compile(
    r"(?i)\bINTERVAL\s*'\?'(?=\s+(?!(?:year|quarter|month|week|day|hour|minute|\w*second)s?(?:\b|_))\w)"
)
_RUN_VALUES = re.compile(r"(?i)[0-9a-f]{12,}|\d[\d_-]{3,}")


class SqlShape:
    def __init__(self, text: str, dialect: str, *, is_cut: bool) -> None:
        self.text, self.is_cut, self.dialect = text, is_cut, dialect
        self.control, self.argument = _control_in(text)
        body = text[found.end() :] if (found := _WRAPPER.match(text)) else text
        self.verb = "".join(re.findall(r"^[\s(]*(\w+)", body)).upper()
        is_prepared = (self.verb, dialect) == ("EXECUTE", "postgres")  # and the log has not said what it is
        self.has_lineage = not self.control and bool(is_prepared or _HAS_LINEAGE.match(body))
        self.is_temporary = False
        if self.verb != "DO":
            body, marks = _TEMPORARY.subn("", body, count=1)
            self.is_temporary = bool(marks or re.match(rf"(?is)CREATE\s[\w\s]+{_TEMPORARY_SCHEMA.pattern[4:]}", body))
            body = _TEMPORARY_SCHEMA.sub("", body)
        ending = _ON_COMMIT.search(body) if self.is_temporary else None
        self.on_commit = ending and ending[1].upper()
        self.outlives_rollback = self.is_temporary and dialect == "mysql"  # though its rows don't
        if dialect == "redshift":
            body = re.sub(r"#(?=\w)", TEMPORARY_PREFIX, body)
        if dialect == "mysql":
            body = _SHORT_RENAME.sub(r"\1 TO \2", body)
        swap = _SWAP.fullmatch(body)
        self.is_swap = bool(swap)
        self._body = f"RENAME TABLE {swap[1]} TO {swap[2]}" if swap else body
        self.is_ddl = self.verb in ("CREATE", "DROP", "ALTER", "RENAME")
        self.drops_others = bool(re.match(r"(?i)DROP\s+(?:SCHEMA|DATABASE|CATALOG|OWNED)\b", body))
        self.may_exist = bool(re.match(r"(?i)CREATE\s[\w\s]+?\sIF\s+NOT\s+EXISTS\b", body))

    @cached_property
    def fingerprint(self) -> str:
        """Dates and ids in the names of tables and files don't change it."""
        return literals.fingerprint(without_run_values(self.text))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(re.findall(r"[\w$]+", self._body.lower()))

    @cached_property
    def parsed(self) -> ParsedSql:
        body = _WHOLE_INTERVAL.sub(r"(\g<0>)", self._body)
        if self.is_cut:  # its last name may be only the start of one
            body = re.sub(r"(?i)(?:[\s,]+(?:AND|OR|JOIN|FROM|IN|ON|WHERE))*[\s,]*$", "", re.sub(r"\S*$", "", body))
            body += ")" * (body.count("(") - body.count(")"))
        parsed = ParsedSql(Task(body, self.dialect))
        is_unreadable = any(each.kind is ProblemKind.PARSE for each in parsed.outline.analysis.problems)
        if is_unreadable and "?" in body and not self.is_cut:  # some places take only a number
            return ParsedSql(Task(re.sub(r"(?<!')\?|\?(?!')", "0", body), self.dialect))
        return parsed

    @cached_property
    def named_target(self) -> str | None:
        """For SQL that can't be parsed."""
        found = _TARGET.match(self._body)
        return found[1] if found else None

    @cached_property
    def inner_temporaries(self) -> list[str]:
        """Those that a DO block creates, which the analyser follows only to the end of the block."""
        marks = _TEMPORARY.finditer(self._body) if self.verb == "DO" else ()
        return [found[1] for mark in marks if (found := _CREATED.match(self._body, mark.end()))]

    @cached_property
    def may_write(self) -> bool:
        """A routine that it calls may."""
        return self.has_lineage and bool(self.writes or self.parsed.outline.called)

    @cached_property
    def routine(self) -> str | None:
        """The name of the procedure or function that it creates or drops."""
        found = _ROUTINE.match(self.text)
        return found[1] if found else None

    @cached_property
    def cascades(self) -> bool:
        return self.verb == "DROP" and "cascade" in self.words

    @cached_property
    def binds_view(self) -> bool:
        """Whether a view that it creates can't outlive its tables."""
        is_late = re.search(r"(?i)\bNO\s+SCHEMA\s+BINDING\b", self.text)
        return self.dialect in ("postgres", "redshift") and not is_late

    @cached_property
    def dropped_place(self) -> tuple[str, str] | None:
        """SCHEMA or DATABASE, and the name of the one that it drops."""
        found = _DROPPED_PLACE.match(self.text)
        return (found[1].upper(), found[2]) if found else None

    @cached_property
    def writes(self) -> list[Statement]:
        """As far as they can be told without schemas."""
        statements = self.parsed.outline.analysis.statements if self.has_lineage else ()
        return [each for each in statements if each.target and each.kind is not StatementKind.UNLOAD]


def _control_in(text: str) -> tuple[str | None, str]:
    for name, pattern in _CONTROL_PATTERNS.items():
        if found := pattern.fullmatch(text):
            return name, "".join(found.groups("")).strip()
    return None, ""


def without_run_values(text: str) -> str:
    return _RUN_VALUES.sub("", text)


class Shapes:
    def __init__(self, dialect: str) -> None:
        self._dialect = dialect
        self._by_skeleton: Cache[masking.Skeleton, tuple[list[str] | None, str | None]] = Cache(32 * limits.MIB)
        self._by_text: Cache[tuple[str, bool], SqlShape] = Cache(160 * limits.MIB)

    def split(self, sql: str) -> tuple[list[str], str | None]:
        """The masked text of each statement, and the tag in the comments."""
        pieces = masking.skeleton(sql, self._dialect)
        known = self._by_skeleton.get(pieces)
        if known is None:
            text = masking.text_of(pieces, self._dialect)
            texts = None if masking.NAMES_IN_STRINGS.search(text) else _statements(text, self._dialect)
            known = texts, tag_in(" ".join(piece[3] for piece in pieces))
            self._by_skeleton.put(pieces, known, 2 * len(sql) + 200 * len(pieces))
        return known[0] or _statements(masking.with_names(sql, self._dialect), self._dialect), known[1]

    def of(self, text: str, is_cut: bool) -> SqlShape:
        known = self._by_text.get((text, is_cut))
        return known or self._by_text.put(
            (text, is_cut), SqlShape(text, self._dialect, is_cut=is_cut), 8_000 + 80 * len(text)
        )


def _statements(text: str, dialect: str) -> list[str]:
    if ";" not in text:
        return [text]
    statements, start = [], None
    for piece in _STATEMENT.finditer(text):
        start = piece.start() if start is None else start
        if not _goes_on(statement := text[start : piece.end()].strip(), dialect):
            statements.append(statement)
            start = None
        elif dialect not in _QUOTES_BODIES:
            break
    return list(filter(None, [*statements, "" if start is None else text[start:].strip()])) or [""]


def _goes_on(statement: str, dialect: str) -> bool:
    """Whether the semicolon after it may be inside its body."""
    if not _IS_BLOCK.match(statement):
        return False
    return (
        dialect not in _QUOTES_BODIES or statement.count("(") > statement.count(")") or bool(_ATOMIC.search(statement))
    )
