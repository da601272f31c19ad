"""Gives a BI tool's tables the names that their warehouse gives them, and analyses the SQL that reads them."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from headwater.sources import Context, UsageError, limits, shortened
from headwater.sources.analysis import (
    RESULT,
    Analysis,
    ProblemKind,
    Table,
    Task,
    Unit,
    analyse_alone,
    analyse_in_order,
    dialect_for,
    is_unset,
)
from headwater.sources.bi.core.lineage import (
    BiRelation,
    FieldOrigin,
    Lineage,
    Unknown,
    column_of,
    merged,
    opaque,
    table_relation,
    union,
    unknown,
    whole,
)
from headwater.sources.events import EVERY_COLUMN, key_of
from headwater.sources.names import Dataset, Naming, database, dialect_of

BASE = "__headwater_base__"
"""In an expression, the table that it is a column of."""

_SCHEMES = {
    "redshift": "redshift",
    "postgres|greenplum|alloydb|npgsql": "postgres",
    "bigquery": "bigquery",
    "snowflake": "snowflake",
    "mysql|mariadb": "mysql",
    r"sql.?server|mssql|azure.?sql|synapse|^tds$|sqlncli|oledb": "mssql",
    "databricks": "databricks",
    "clickhouse": "clickhouse",
    "trino|starburst|presto": "trino",
    "athena": "awsathena",
    "oracle": "oracle",
}
_NO_NAME = "A template or a parameter gives the name of a {} that it reads."
_ALIAS = re.compile(r"__headwater_\w+?__")
_PLAIN_COLUMN = re.compile(rf'\s*{BASE}\s*\.\s*(?:(\w+)|"([^"]+)"|`([^`.]+)`|\[([^]]+)\])\s*')


@dataclass(frozen=True)
class Address:
    """What a tool says of a connection. It holds no login."""

    name: str
    platform: str = ""
    """In the tool's own words."""
    host: str | None = None
    port: str | int | None = None
    database: str | None = None
    schema: str | None = None

    @property
    def scheme(self) -> str:
        said = self.platform.lower()
        return next((each for words, each in _SCHEMES.items() if re.search(words, said)), re.sub(r"\W", "", said))

    @property
    def namespace(self) -> str | None:
        if self.scheme == "bigquery":
            return self.scheme
        host = re.sub(r"(?i)^(?:tcp:|\w+://)|.*@|[/;?].*", "", (self.host or "").strip()).replace(",", ":")
        if not (host and self.scheme):
            return None
        has_port = self.port and ":" not in host and self.scheme not in ("snowflake", "databricks")
        return f"{self.scheme}://{host}" + f":{self.port}" * bool(has_port)


class BiConnection:
    """The settings decide where it is, then what the tool says, and then --namespace."""

    def __init__(self, address: Address, context: Context) -> None:
        self._address, self._context, given = address, context, context.settings
        self._queries: dict[str, BiRelation] = {}
        self._expressions: dict[str, Analysis] = {}
        self._aliases: dict[str, Dataset] = {}
        self._catalog: dict[str, tuple[str, ...]] = {}
        """The columns of the tables that the tool lists, by FQN."""
        namespace, name, schema = address.namespace, address.database, address.schema
        if url := given.get(f"connection.{address.name}") or given.get(f"connection.{address.host}"):
            if not (mapped := database(url if "://" in url else f"{url}://")):
                raise UsageError("It names no database.", where=f"connection.{address.name}", hint=self._line)
            namespace, name, schema = mapped.namespace, name or mapped.name, schema or mapped.schema
        elif not namespace and (fallback := given.get("namespace")):
            namespace = fallback if not address.scheme or dialect_of(fallback) == dialect_of(address.scheme) else None
        self._is_mapped = bool(namespace)
        self._is_platform_known = bool(namespace or address.scheme or "dialect" in given)
        stated = {"dialect": given["dialect"]} if "dialect" in given and not address.scheme else {}
        self.dialect = dialect_for({"namespace": namespace or address.scheme} | stated)
        name, schema = name or given.get("default_database"), schema or given.get("default_schema")
        unmapped = "unmapped://" + re.sub(r"[^\w.-]+", "-", address.name)
        self._naming = Naming(namespace or unmapped, self.dialect, name, schema)

    @cached_property
    def _line(self) -> str:
        key, scheme = json.dumps(shortened(self._address.name), ensure_ascii=False), self._address.scheme
        server = "bigquery://PROJECT" if self.dialect == "bigquery" else f"{scheme or 'postgres'}://HOST:PORT"
        rest = "DATASET" if self.dialect == "bigquery" else "DATABASE/SCHEMA"
        server = server if self.dialect == "bigquery" else self._address.namespace or server
        return f'Add this line to headwater.toml, above any [section]: connection.{key} = "{server}/{rest}"'

    def table(self, *parts: str | None, columns: Iterable[str] = ()) -> BiRelation:
        """A table whose name is spelled as the warehouse's catalog has it."""
        given = tuple(filter(None, parts))
        table = Table(given, tuple(part != part.lower() for part in given))
        found = table_relation(self._naming.dataset(table), columns)
        if found.columns:
            self._catalog[found.stars[0].fqn] = tuple(found.columns)
        return found.influenced(self._doubt(table))

    def query(self, *texts: str) -> BiRelation:
        """Several texts are the branches of a template, any of which may run."""
        for text in texts:
            if text not in self._queries:
                self._queries[text] = self._analysed(text)
        return union(self._queries[text] for text in texts)

    def expression(self, text: str) -> tuple[list[tuple[str, str]], Lineage]:
        """The columns of `BASE` in a SQL expression, each with how it is used, and all else that it reads."""
        if (plain := _PLAIN_COLUMN.fullmatch(text)) and not is_unset(text):
            return [(plain[plain.lastindex or 0], "IDENTITY")], Lineage()
        if text not in self._expressions:
            task = Task(f"SELECT (\n{text}\n) AS v FROM {BASE}", self._dialect_of(text), fills_result=True)
            self._expressions[text] = analyse_alone(task).analysis
        analysis, own, rest = self._expressions[text], list[tuple[str, str]](), []
        for statement in analysis.statements:
            # In BigQuery, `FROM t.items` reads a column of t that holds an array.
            arrays = [each for each in statement.inputs if each.parts[0].lower() == BASE and each.parts[1:]]
            own += [(each.parts[1], "TRANSFORMATION") for each in arrays]
            rest += [self._read(table) for table in statement.inputs if table.parts[0].lower() != BASE]
            for edge in (edge for edge in statement.columns if edge.source not in arrays):
                if is_unset(edge.source_column):
                    rest.append(unknown(_NO_NAME.format("column")))
                elif str(edge.source).lower() == BASE:
                    own.append((edge.source_column, edge.subtype))
                elif dataset := self._dataset(edge.source):
                    rest.append(column_of(dataset, edge.source_column).used(edge.subtype))
        return own, merged([*rest, self._gaps(analysis)])

    def _dialect_of(self, text: str) -> str:
        """Until the connection is mapped, the SQL's own quotes say how to parse it."""
        return "bigquery" if "`" in text and not self._is_platform_known else self.dialect

    def _dataset(self, table: Table) -> Dataset | None:
        if table.parts[-1] in self._aliases:
            return self._aliases[table.parts[-1]]
        return None if table == RESULT or table.is_file or is_unset(str(table)) else self._naming.dataset(table)

    def alias(self, dataset: Dataset, columns: Sequence[str] = ()) -> str:
        """A name by which SQL can read one of the tool's own datasets."""
        name = f"__headwater_{abs(key_of(dataset.name.encode()))}__"
        self._aliases[name] = dataset
        self._catalog |= {dataset.fqn: tuple(columns)} if columns else {}
        return name

    def _read(self, table: Table) -> Lineage:
        dataset = self._dataset(table)
        return whole([dataset]) | self._doubt(table) if dataset else unknown(_NO_NAME.format("table"))

    def _doubt(self, table: Table) -> Lineage:
        if table.parts[-1] in self._aliases or (self._is_mapped and self._naming.is_complete(table)):
            return Lineage()
        return self._unplaced(table.parts[-1].lower())

    def _unplaced(self, table: str | None) -> Lineage:
        what = "database or schema" if self._is_mapped else "server"
        cause = f"The connection {shortened(self._address.name)!r} does not say its {what}. {self._line}"
        return Lineage(gaps=frozenset([Unknown(cause, is_unread=True, table=table)]))

    def _gaps(self, analysis: Analysis, *, passed: Iterable[Dataset] = ()) -> Lineage:
        """A star over the `passed` tables is no gap, since the fields say what they take from it."""
        uses = ((dataset, use) for use in analysis.uses.reads if (dataset := self._dataset(use.source)))
        maybe = frozenset(FieldOrigin(dataset, name) for dataset, use in uses for name in use.maybe)
        maybe -= {FieldOrigin(dataset, EVERY_COLUMN) for dataset in passed}
        gaps = set()
        for each in (each for each in analysis.problems if maybe or not each.table):
            cause = _NO_NAME.format("table or column") if is_unset(each.message) else each.message
            cause = _ALIAS.sub(lambda found: self._aliases.get(found[0], Dataset("", "its table")).name, cause)
            gaps.add(Unknown(cause, each.kind != ProblemKind.UNRESOLVED, maybe if each.table else None))
        return Lineage(gaps=frozenset(gaps))

    def _analysed(self, text: str) -> BiRelation:
        if len(text) > limits.BI_FORMULA_CHARACTERS:
            return opaque(f"Its SQL has over {limits.BI_FORMULA_CHARACTERS:,} characters.", is_unread=True)
        task = Task(text, self._dialect_of(text), self._naming.defaults, fills_result=True)
        [analysis] = analyse_in_order([Unit(task, self._dataset)], self._context, self._catalog)
        results = [each for each in analysis.statements if each.target == RESULT]
        made: dict[str | None, list[Lineage]] = {name: [] for each in results for name, _ in each.schema or ()}
        rows = [self._read(table) for each in results for table in each.inputs]
        for edge in (edge for each in results for edge in each.columns):
            if is_unset(edge.source_column):
                rows.append(unknown(_NO_NAME.format("column")))
            elif dataset := self._dataset(edge.source):
                formula = edge.expression if edge.subtype != "IDENTITY" and edge.column else None
                formula = None if _ALIAS.search(formula or "") else formula
                lineage = column_of(dataset, edge.source_column).used(edge.subtype, edge.column or "", formula)
                made.setdefault(edge.column, []).append(lineage)
        rows += made.pop(None, [])
        uses = [(dataset, use) for use in analysis.uses.reads if (dataset := self._dataset(use.source))]
        # A star that was expanded stays one, since the schema that the hub has may be out of date.
        stars = tuple(dict.fromkeys(dataset for dataset, use in uses if use.passes))
        rows.append(self._gaps(analysis, passed=stars))
        rows += [] if results or analysis.problems else [unknown("Its SQL has no query.", is_unread=True)]
        rows += [] if results or self._is_mapped else [self._unplaced(None)]  # in its own dialect, it may parse
        return BiRelation(
            {name: merged(each) for name, each in made.items() if name},
            merged(rows),
            stars,
            is_joined=len(stars) > 1 and not analysis.uses.matches,
            is_opaque=any(each.gaps for each in rows),
            named=frozenset(FieldOrigin(each, name) for each, use in uses for name in use.needs if not is_unset(name)),
        )


def address_in(name: str, url: str) -> Address:
    """Of a SQLAlchemy URL."""
    try:
        found = database(url)
    except UsageError:
        found = None
    if not found or found.path:
        return Address(name, url.partition(":")[0].partition("+")[0] if "://" in url else "")
    scheme, _, host = found.namespace.partition("://")
    options: Mapping[str, str] = dict(re.findall(r"[?&](catalog|schema)=([\w-]+)", url))
    first, second = options.get("catalog", found.name), options.get("schema", found.schema)
    host = host.partition(":")[0] if scheme == "databricks" else host
    if scheme == "awsathena":  # whose path is the schema
        first, second = "awsdatacatalog", found.name
    return Address(name, scheme, host, None, first, second)
