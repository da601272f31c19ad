"""Applies edits of the catalog."""

from headwater.hub.core import HubCore
from headwater.hub.tally import Tally
from headwater.sources import Change


def deliver_changes(hub: HubCore, changes: list[Change], tally: Tally, *, dry_run: bool) -> None:
    if changes:
        raise NotImplementedError
