"""Headwater, a cross-platform data-lineage hub. This module and `headwater.sources` are the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headwater.hub import connect
from headwater.model.access import NewToken, Token
from headwater.model.errors import (
    AmbiguousNameError,
    ConflictError,
    ForbiddenError,
    HeadwaterError,
    NotFoundError,
    StoreError,
    UnauthorizedError,
    UnavailableError,
    UsageError,
)
from headwater.model.log.redactions import RedactReport
from headwater.model.results.descriptions import ChangeReport, Description, Registry, SearchResult
from headwater.model.results.explanations import Explanation
from headwater.model.results.findings import CheckReport, Diagnosis, Diff, GapReport, Impact
from headwater.model.results.lineage import (
    Asset,
    BackupReport,
    Edge,
    ExportReport,
    IngestReport,
    Node,
    Problem,
    PruneReport,
    RebuildReport,
    RejectedEvent,
    RetireReport,
    Trace,
)
from headwater.model.results.publishing import PublishReport, SetAside
from headwater.model.results.receipts import Receipt, Verification
from headwater.model.results.usage import UnusedReport
from headwater.tracking.api import load_ipython_extension as load_ipython_extension
from headwater.tracking.api import step, track
from headwater.tracking.api import unload_ipython_extension as unload_ipython_extension

if TYPE_CHECKING:
    from headwater.hub.hub import Hub
    from headwater.hub.operations.maintenance.receipts import verify
    from headwater.hub.operations.publishing.relay import relay
else:

    def __getattr__(name: str) -> Any:
        """These three need the whole hub, which `headwater run` would otherwise import twice."""
        homes = {"Hub": "hub", "verify": "operations.maintenance.receipts", "relay": "operations.publishing.relay"}
        if name not in homes:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.hub.{homes[name]}"), name)


__all__ = [
    "AmbiguousNameError",
    "Asset",
    "BackupReport",
    "ChangeReport",
    "CheckReport",
    "ConflictError",
    "Description",
    "Diagnosis",
    "Diff",
    "Edge",
    "Explanation",
    "ExportReport",
    "ForbiddenError",
    "GapReport",
    "HeadwaterError",
    "Hub",
    "Impact",
    "IngestReport",
    "NewToken",
    "Node",
    "NotFoundError",
    "Problem",
    "PruneReport",
    "PublishReport",
    "RebuildReport",
    "Receipt",
    "RedactReport",
    "Registry",
    "RejectedEvent",
    "RetireReport",
    "SearchResult",
    "SetAside",
    "StoreError",
    "Token",
    "Trace",
    "UnauthorizedError",
    "UnavailableError",
    "UnusedReport",
    "UsageError",
    "Verification",
    "connect",
    "relay",
    "step",
    "track",
    "verify",
]
