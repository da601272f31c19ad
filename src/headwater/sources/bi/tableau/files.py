"""Reads workbooks and data sources, packaged or not, and saved answers of the Metadata API."""

from headwater.sources import InvalidEventError, SourceFile
from headwater.sources.bi.core.files import document, members
from headwater.sources.bi.core.snapshot import Snapshot
from headwater.sources.bi.tableau.metadata import TableauMetadata
from headwater.sources.bi.tableau.workbooks import add_document


def read(snapshot: Snapshot, files: list[SourceFile]) -> None:
    metadata = TableauMetadata(snapshot)
    for file in files:
        with snapshot.reading(file.name):
            if file.path and file.suffix in (".twbx", ".tdsx"):
                if not (found := members(file.name, file.path, file.suffix.removesuffix("x"))):
                    raise InvalidEventError("It holds no workbook or data source.", hint="Save it again from Tableau.")
                add_document(snapshot, found[0].xml(), found[0].where)
            elif file.suffix == ".json" or file.head.lstrip().startswith("{"):
                metadata.add(file.name, document(file).json())
            else:
                add_document(snapshot, document(file).xml(), file.name)
    metadata.add_nodes()
