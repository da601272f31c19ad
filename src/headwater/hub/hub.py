"""The public class: every topic's methods together."""

from typing import Self

from headwater.hub.operations.edits.catalog import CatalogEditMethods
from headwater.hub.operations.edits.corrections import CorrectionMethods
from headwater.hub.operations.intake.check import CheckMethods
from headwater.hub.operations.intake.consume import ConsumeMethods
from headwater.hub.operations.maintenance.backups import BackupMethods
from headwater.hub.operations.maintenance.receipts import ReceiptMethods
from headwater.hub.operations.maintenance.rewrites import RewriteMethods
from headwater.hub.operations.maintenance.tokens import TokenMethods
from headwater.hub.operations.publishing.destinations import PublishMethods
from headwater.hub.operations.questions.catalog import CatalogMethods
from headwater.hub.operations.questions.explain import ExplainMethods
from headwater.hub.operations.questions.impact import ImpactMethods
from headwater.hub.operations.questions.lineage import LineageMethods
from headwater.hub.operations.questions.usage import UsageMethods
from headwater.hub.operations.questions.why import WhyMethods
from headwater.hub.operations.sync.sync import SyncMethods


class Hub(
    SyncMethods,
    ConsumeMethods,
    LineageMethods,
    CatalogMethods,
    CatalogEditMethods,
    ImpactMethods,
    WhyMethods,
    ExplainMethods,
    UsageMethods,
    CheckMethods,
    CorrectionMethods,
    PublishMethods,
    ReceiptMethods,
    BackupMethods,
    RewriteMethods,
    TokenMethods,
):
    """Made by `headwater.connect`. Methods and arguments are named as the commands and flags are."""

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
