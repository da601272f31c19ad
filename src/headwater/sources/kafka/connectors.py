"""Each kind of connector's rule for what feeds what."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from headwater.model.errors import shortened
from headwater.sources.kafka.config import Config, UnresolvedError, literal, pattern, replaced
from headwater.sources.kafka.databases import Database, jdbc_database
from headwater.sources.kafka.routing import routed, routed_back, routers
from headwater.sources.sql.naming import Dataset, dialect_of

ActiveTopics = Callable[[], list[str] | None]
"""The topics that the connector has used, if that can be found out."""

_DEBEZIUMS_OWN = re.compile(r"^__debezium|\.transaction$")
_NO_TOPICS = "which topics it uses is not known without the answer of /connectors/NAME/topics"


class Mapped:
    """One connector's edges, and why any are missing."""

    def __init__(self, config: Config, server: str, active: ActiveTopics) -> None:
        self._config, self._server, self._active = config, server, active
        self.pairs: set[tuple[Dataset, Dataset]] = set()
        self.gaps: list[str] = []
        self.lacks_topics = False
        self.copies = False
        """Whether it is certain that each field is passed on under its own name."""
        with self._or_gap():
            name = config.needed("connector.class").rpartition(".")[2]
            kind = name.removesuffix("Connector")
            self.copies = _copies(config, kind)
            if kind in _SINKS:
                self._add_sink(_SINKS[kind])
            elif kind in _DEBEZIUM:
                self._add_debezium(_DEBEZIUM[kind])
            elif kind == "JdbcSource":
                self._add_jdbc_source()
            else:
                raise UnresolvedError(f"{shortened(name, 60)} is not a kind of connector that Headwater knows")

    @contextmanager
    def _or_gap(self) -> Iterator[None]:
        try:
            yield
        except UnresolvedError as error:
            self.gaps += [] if str(error) in self.gaps else [str(error)]

    def _topic(self, name: str) -> Dataset:
        return Dataset(f"kafka://{self._server}", name)

    def _used_topics(self) -> list[str]:
        topics = self._active()
        if not topics:
            self.lacks_topics = True
            raise UnresolvedError(_NO_TOPICS if topics is None else "it has used no topic yet")
        return sorted(topics)

    def _add_sink(self, target: Callable[[Config, str], Dataset]) -> None:
        config = self._config
        if not (topics := config.listed("topics")):
            regex, topics = config.needed("topics.regex"), self._used_topics()
            with suppress(UnresolvedError):  # the list also has those of its earlier configs
                topics = list(filter(pattern(regex).fullmatch, topics))
        for topic in topics:
            with self._or_gap():
                self.pairs.add((self._topic(topic), target(config, routed(config, topic))))

    def _add_table(self, database: Database, parts: list[str], topic: str) -> None:
        with self._or_gap():
            self.pairs.add((database.table(parts), self._topic(routed(self._config, topic))))

    def _unrouted_topics(self, prefix: str, schemas: Collection[str] = (), dot: str = "") -> Iterator[str]:
        """What followed the prefix in each topic that was written, before any router renamed it."""
        config = self._config
        own = config.get("schema.history.internal.kafka.topic", "database.history.kafka.topic")
        topics = [topic for topic in self._used_topics() if topic != own]
        if not routers(config):
            yield from (topic.removeprefix(prefix) for topic in topics if topic.startswith(prefix))
            return
        explained = {output.name for _, output in self.pairs}
        for topic in topics:
            if name := routed_back(config, topic, prefix, schemas, dot):
                yield name
            elif topic not in explained and not _DEBEZIUMS_OWN.search(topic):
                with self._or_gap():
                    raise UnresolvedError(f"which table was renamed to the topic {shortened(topic, 60)} is not known")

    def _add_jdbc_source(self) -> None:
        config = self._config
        database, prefix = jdbc_database(config), config.get("topic.prefix")
        database = database._replace(
            name=literal(config.get("catalog.pattern")) or database.name,
            schema=literal(config.get("schema.pattern")) or database.schema,
        )
        if query := config.get("query"):
            for parts in _tables_in(query, database):
                self._add_table(database, parts, prefix)
            return
        entries = config.listed("table.include.list")
        names = [re.sub(r'["`\[\]]', "", name) for name in config.listed("table.whitelist")]
        for name in [*names, *filter(None, map(literal, entries))]:
            self._add_table(database, name.split("."), prefix + name.rpartition(".")[2])
        for regex in [entry for entry in entries if not literal(entry)] if names or entries else [".*"]:
            above = _above(regex)
            for name in self._unrouted_topics(prefix):
                usual = database.table([name]).name.replace('"', "")
                spellings = (above + name, usual, usual.partition(".")[2])
                if any(map(pattern(regex).fullmatch, spellings)):
                    self._add_table(database, (above + name).split("."), prefix + name)

    def _add_debezium(self, kind: str) -> None:
        config = self._config
        server = ":".join(filter(None, [config.needed("database.hostname"), config.get("database.port")]))
        prefix, dot = config.needed("topic.prefix", "database.server.name"), config.get("topic.delimiter", default=".")
        # SQL Server's connector can watch several databases, and then names them in its topics.
        several = config.listed("database.names")
        for name in several or [config.get("database.pdb.name", "database.dbname") if kind != "mysql" else ""]:
            start = prefix + dot + (name + dot if several else "")
            add = partial(self._add_table, Database(kind, server, name))
            entries = config.listed("table.include.list", "table.whitelist")
            for table in filter(None, map(literal, entries)):
                parts = table.split(".")[-2:]
                parts = ["public", *parts] if len(parts) == 1 and kind == "postgresql" else parts
                add(parts, start + dot.join(parts))
            if wanted := [entry for entry in entries if not literal(entry)] if entries else [".*"]:
                unwanted = config.listed("table.exclude.list", "table.blacklist")
                schemas = {_above(regex).partition(".")[0] for regex in wanted}
                for parts in [rest.split(dot) for rest in self._unrouted_topics(start, schemas, dot)]:
                    if len(parts) == 2 and _fits(wanted, ".".join(parts)) and not _fits(unwanted, ".".join(parts)):
                        add(parts, start + dot.join(parts))


def _copies(config: Config, kind: str) -> bool:
    types = [config.get(f"transforms.{alias}.type").rpartition(".")[2] for alias in config.listed("transforms")]
    changes = [each for each in types if each != "RegexRouter"]
    # Debezium puts each row in an envelope, unless that transform takes it out again.
    return changes == ["ExtractNewRecordState"] * (kind in _DEBEZIUM) and not config.get("query", "fields.whitelist")


def _above(regex: str) -> str:
    """The plain `schema.` that a pattern of tables begins with, if any."""
    found = re.match(r"\^?((?:\w+(?:\\\.|\.(?![*+?{])))+)", regex)
    return found[1].replace("\\", "") if found else ""


def _fits(regexes: list[str], table: str) -> bool:
    return any(pattern(f"(?i){regex}").fullmatch(table) for regex in regexes)


def _tables_in(query: str, database: Database) -> list[list[str]]:
    from headwater.sources.sql.tasks import Task, analyse_each

    analysis = analyse_each([Task(query, dialect_of(f"{database.kind}://"))])[0].analysis
    tables = [table for statement in analysis.statements for table in statement.inputs if not table.is_file]
    if not tables:
        raise UnresolvedError("no table was found in its query")
    folds = database.kind == "postgresql"
    return [
        [part.lower() if folds and not any(table.quoted[i : i + 1]) else part for i, part in enumerate(table.parts)]
        for table in tables
    ]


def _by_regex(config: Config, key: str, topic: str) -> str | None:
    rules = (entry.rpartition("=") for entry in config.listed(key))
    return next(filter(None, (replaced(regex.strip(), result.strip(), topic) for regex, _, result in rules)), None)


def _bigquery(config: Config, topic: str) -> Dataset:
    project, sanitizes = config.needed("project"), config.is_on("sanitizeTopics", "sanitize.topics")
    dataset, table = config.get("defaultDataset", "datasets"), topic
    if mapping := config.listed("topic2TableMap", "topic2table.map"):
        rules = [[part.strip() for part in entry.split(":")] for entry in mapping]
        *named, table = next((rule[1:] for rule in rules if rule[0] == topic and len(rule) > 1), [topic])
        dataset, sanitizes = (
            named[0] if named else dataset,
            sanitizes and config.has("topic2table.map") and table == topic,
        )
    elif "=" in dataset:  # version 1
        dataset, table = _by_regex(config, "datasets", topic) or "", _by_regex(config, "topicsToTables", topic) or topic
    elif ":" in topic:
        dataset, _, table = topic.partition(":")
    if not dataset:
        raise UnresolvedError(f"it gives the topic {shortened(topic, 60)} no dataset")
    if sanitizes:
        table = re.sub(r"^(?=[0-9])|[^A-Za-z0-9_]", "_", table)
    is_plain = "." not in table and ":" not in table
    name = f"{project}.{dataset}.{table}" if is_plain else f"projects/{project}/datasets/{dataset}/tables/{table}"
    return Dataset("bigquery", name)


def _jdbc(config: Config, topic: str) -> Dataset:
    name = config.get("table.name.format", default="${topic}").replace("${topic}", topic)
    return jdbc_database(config).table(name.split("."))


def _s3(config: Config, topic: str) -> Dataset:
    folder = config.get("topics.dir") if config.has("topics.dir") else "topics"
    return Dataset(f"s3://{config.needed('s3.bucket.name')}", f"{folder}/{topic}".strip("/"))


_SINKS: dict[str, Callable[[Config, str], Dataset]] = {
    "BigQuerySink": _bigquery,
    "BigQueryStorageSink": _bigquery,
    "JdbcSink": _jdbc,
    "S3Sink": _s3,
}
_DEBEZIUM = {
    "Postgres": "postgresql",
    "MySql": "mysql",
    "MariaDb": "mysql",
    "SqlServer": "sqlserver",
    "Oracle": "oracle",
}
