"""The methods by which lineage leaves a hub."""

import os
from pathlib import Path

from headwater.hub.core import HubCore, StrPath
from headwater.model.errors import UsageError
from headwater.model.results import ExportReport


class OutletMethods(HubCore):
    def export(self, folder: StrPath, *, format: str = "csv") -> ExportReport:
        """Write the assets, relationships and runs, from one snapshot."""
        from headwater.sinks.csv_export import write_csv

        if format != "csv":
            raise UsageError(f"There is no export format {format!r}.", hint="Use csv.")
        return write_csv(self._tables(), Path(os.path.expanduser(folder)))
