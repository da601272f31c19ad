"""The sources that a sync is to run, as the file lists them now."""

import logging
from collections.abc import Collection

from headwater import settings
from headwater.model.errors import UsageError, shortened
from headwater.settings.file import file_path
from headwater.settings.sources import ConfiguredSource, configured_sources

_logger = logging.getLogger(__name__)


class SourceListing:
    def __init__(self, names: Collection[str]) -> None:
        self.names, self.listed = names, _listed(names)
        self.edited: set[str] = set()
        """Those that have changed in the file, and not run since."""
        self._fault = ""

    @property
    def chosen(self) -> list[ConfiguredSource]:
        return [each for each in self.listed if not self.names or each.name in self.names]

    def again(self) -> list[ConfiguredSource]:
        """There are none while the file is wrong, as it may be in the middle of an edit."""
        try:
            listed = _listed(self.names)
        except UsageError as error:
            if str(error) != self._fault:
                _logger.warning("No source is read until this is mended. %s", error)
            self._fault = str(error)
            return []
        self.edited |= {each.name for each in listed if each not in self.listed}
        self.listed, self._fault = listed, ""
        return self.chosen


def _listed(names: Collection[str]) -> list[ConfiguredSource]:
    settings.load()  # a wrong setting would otherwise fail every source in turn
    sources = configured_sources()
    if not sources:
        raise UsageError("There are no sources.", where=str(file_path()), hint="`headwater init` finds some to list.")
    listed = [each.name for each in sources]
    if unknown := [name for name in names if name not in listed]:
        raise UsageError(f"There is no source {shortened(unknown[0])!r}.", hint="These exist:", candidates=listed)
    return sources
