"""Headwater, a cross-platform data-lineage hub. This module and `headwater.sources` are the public API."""

from headwater.hub import Hub, connect
from headwater.model.errors import (
    AmbiguousNameError,
    HeadwaterError,
    NotFoundError,
    StoreError,
    UnavailableError,
    UsageError,
)
from headwater.model.results import (
    Asset,
    Edge,
    ExportReport,
    IngestReport,
    Node,
    Problem,
    RebuildReport,
    RejectedEvent,
    RetireReport,
    Trace,
)

__all__ = [
    "AmbiguousNameError",
    "Asset",
    "Edge",
    "ExportReport",
    "HeadwaterError",
    "Hub",
    "IngestReport",
    "Node",
    "NotFoundError",
    "Problem",
    "RebuildReport",
    "RejectedEvent",
    "RetireReport",
    "StoreError",
    "Trace",
    "UnavailableError",
    "UsageError",
    "connect",
]
