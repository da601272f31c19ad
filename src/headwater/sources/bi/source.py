"""The five tools as sources. Every `ingest` loads this module, so it only recognises files."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from headwater.sources import SQL_NAMING, Checkpoint, Context, Item, Setting, Source, SourceFile

_CONNECTION = Setting("connection.*", "Where a connection's tables are, such as postgres://db:5432/shop.")
_INSTANCE = Setting("instance", "Tells this server's ids from another's. A pull takes the server's host.")
_YAML = (".yaml", ".yml")


def _url(example: str) -> Setting:
    return Setting("url", f"The server, such as {example}.", required=True)


def _is_json_with(file: SourceFile, pattern: str) -> bool:
    is_json = file.suffix == ".json" or file.path is None
    return is_json and '"eventTime"' not in file.head and bool(re.search(pattern, file.head))


class BiTool(Source):
    """The tool's folder has `files.read(snapshot, files)` and `api.read(snapshot)`, which fill in a snapshot."""

    known_settings: Sequence[Setting] = (*SQL_NAMING, _CONNECTION)

    def read_files(self, files: Sequence[SourceFile], context: Context) -> Iterator[Item]:
        return self.read_folders(files, (), context)

    def read_folders(self, files: Sequence[SourceFile], folders: Sequence[Path], context: Context) -> Iterator[Item]:
        # Asking for the jobs takes long in a large hub, and most folders have nothing to do with this tool.
        if files or (folders and context.position(f"bi.{self.name}")):
            yield from self._items("files", context, folders, list(files))
            yield from [Checkpoint(f"bi.{self.name}", "read")] if files else []

    def pull(self, context: Context) -> Iterator[Item]:
        return self._items("api", context, ())

    def _items(self, reader: str, context: Context, folders: Sequence[Path], *arguments: object) -> Iterator[Item]:
        from headwater.sources.bi.core.events import items_of
        from headwater.sources.bi.core.snapshot import Snapshot

        snapshot = Snapshot(self.name, context)
        with snapshot.reading(self.name):
            import_module(f"{__package__}.{self.name}.{reader}").read(snapshot, *arguments)
        yield from items_of(snapshot, folders)


class Looker(BiTool):
    """Looker's dashboards and Looks. It takes LOOKERSDK_CLIENT_ID and LOOKERSDK_CLIENT_SECRET from the environment."""

    name = "looker"
    known_settings = (*BiTool.known_settings, _INSTANCE)
    pull_settings = (_url("https://acme.cloud.looker.com"),)

    def claims_file(self, file: SourceFile) -> bool:
        answers = r'"(?:dashboard_elements|dialect_name)"\s*:|(?s:\A(?=.*"model_name")(?=.*"connection_name"))'
        look = r'(?s:\A(?=.*"query_id")(?=.*"view"\s*:)(?=.*"model"\s*:))'
        return file.suffix in (".lkml", ".lookml") or _is_json_with(file, f"{answers}|{look}")


class Tableau(BiTool):
    """Tableau's workbooks and data sources. It takes TABLEAU_TOKEN_NAME and TABLEAU_TOKEN from the environment."""

    name = "tableau"
    pull_settings = (_url("https://tableau.example.com"), Setting("site", "The site, if it is not the default one."))

    def claims_file(self, file: SourceFile) -> bool:
        kinds = "workbooks|dashboards|sheets|fields|(?:embeddedD|publishedD|d)atasources|customSQLTables|databaseTables"
        answer = rf'"data"\s*:\s*\{{\s*"(?:{kinds})(?:Connection)?"'
        return file.suffix in (".twb", ".twbx", ".tds", ".tdsx") or _is_json_with(file, answer)


class PowerBi(BiTool):
    """Power BI's reports and models. It takes AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."""

    name = "powerbi"
    pull_settings = (
        _url("https://api.powerbi.com"),
        Setting("workspace", "Only these workspaces' ids, with commas between them."),
        Setting("authority", "Where to sign in, if it is not https://login.microsoftonline.com."),
    )

    def claims_file(self, file: SourceFile) -> bool:
        if file.suffix in (".pbip", ".pbir", ".pbism", ".tmdl", ".bim"):
            return True
        is_in_project = file.suffix == ".json" and re.search(r"\.(?:Report|SemanticModel|Dataset)[/\\]", file.name)
        scan = r'(?s)"workspaces"\s*:\s*\[.*"(?:datasets|reports|dashboards)"'
        return bool(is_in_project) or _is_json_with(file, scan)


class Metabase(BiTool):
    """Metabase's dashboards and questions. It takes METABASE_API_KEY from the environment."""

    name = "metabase"
    known_settings = (*BiTool.known_settings, _INSTANCE)
    pull_settings = (_url("https://metabase.example.com"),)

    def claims_file(self, file: SourceFile) -> bool:
        if file.name.lower().endswith((".tar.gz", ".tgz")):
            return bool(re.search(r"serdes/meta|/collections/|/databases/", file.head))
        answers = r'"(?:dataset_query|dashcards|ordered_cards|result_metadata|is_full_sync|is_sample)"\s*:'
        database = r'(?s:\A(?=.*"(?:engine|db_id)"\s*:)(?=.*"(?:details|tables|base_type)"\s*:))'
        is_exported = file.suffix in _YAML and re.search(r"(?m)^(?:serdes/meta|dashcards|dataset_query):", file.head)
        return bool(is_exported) or _is_json_with(file, f"{answers}|{database}")


class Superset(BiTool):
    """Superset's dashboards and charts. It takes SUPERSET_USERNAME and SUPERSET_PASSWORD from the environment."""

    name = "superset"
    pull_settings = (_url("https://superset.example.com"), Setting("provider", "How to sign in: db or ldap."))

    def claims_file(self, file: SourceFile) -> bool:
        if file.suffix in _YAML:
            keys = "slice_name|dashboard_title|dataset_uuid|database_uuid|sqlalchemy_uri|main_dttm_col"
            return bool(re.search(rf"(?m)^(?:{keys}):", file.head))
        if file.suffix != ".zip" or not file.path:
            return False
        try:
            with zipfile.ZipFile(file.path) as archive:
                names = "\n".join(archive.namelist())
        except (OSError, ValueError, zipfile.BadZipFile):
            names = file.head  # a damaged export is still named in its first entries
        return bool(re.search(r"(?:dashboards|charts|datasets)/.*\.ya?ml", names))
