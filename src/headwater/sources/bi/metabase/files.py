"""Reads saved answers of the API, and serialization exports."""

from headwater.sources import SourceFile
from headwater.sources.bi.core.files import document, members
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.metabase.content import MetabaseContent


def read(snapshot: Snapshot, files: list[SourceFile]) -> None:
    content = MetabaseContent(snapshot, snapshot.context.settings.get("instance"))
    for file in files:
        with snapshot.reading(file.name):
            is_archive = file.name.lower().endswith((".tar.gz", ".tgz"))
            for each in members(file.name, file.path, ".yaml") if is_archive and file.path else [document(file)]:
                with snapshot.reading(each.where):
                    content.add(each.where, each.yaml() if each.where.endswith((".yaml", ".yml")) else each.json())
    content.add_nodes()
