"""SQL files. Every `ingest` loads this module, so the work is in others."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from headwater.sources import JOB_NAMESPACE, SQL_NAMING, Context, Event, Item, Setting, Source, SourceFile, times

_SUFFIXES = (".sql", ".ddl", ".hql", ".pks", ".pkb", ".pck", ".prc", ".fnc", ".trg", ".plsql")
_OPENS_AS_SQL = re.compile(
    r"(?is)(?:\s++|--[^\n]*+|/\*.*?\*/)*+(?:select|with|insert|create|merge|update|delete|copy|use|begin|declare|drop)\s"
)


class SqlFiles(Source):
    name = "sql"
    known_settings = (
        *SQL_NAMING,
        JOB_NAMESPACE,
        Setting("root", "The folder from which jobs are named."),
        Setting("target", "The pattern by which a path names the table that its SELECT fills."),
        Setting("declared_at", "The time from which the SQL counts, if not now."),
        Setting("var.*", "Fills a placeholder."),
    )

    def claims_file(self, file: SourceFile) -> bool:
        if file.suffix in _SUFFIXES:
            return True
        return file.is_named and bool(_OPENS_AS_SQL.match(file.head))

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        return self.read_folders(files, (), context)

    def read_folders(self, files: Sequence[SourceFile], folders: Sequence[Path], context: Context) -> Iterator[Item]:
        # The parser is slow to load, and most folders of events have never held any SQL.
        if files or (folders and context.declared_jobs(context.settings.get("job_namespace", "sql"), ()).jobs):
            from headwater.sources.sql.declarations import declarations

            found, time = declarations(files, folders, context), context.settings.get("declared_at")
            yield from _dated(found, times.to_text(times.asked(time))) if time else found


def _dated(items: Iterator[Item], time: str) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Event) and isinstance(item.body, Mapping):
            yield Event(item.where, {**item.body, "eventTime": time})
        else:
            yield item
