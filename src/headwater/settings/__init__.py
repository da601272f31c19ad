"""What flags, the environment and `headwater.toml` say: the settings, and the sources to keep current."""

from headwater.settings.file import FILE
from headwater.settings.values import Settings, load

__all__ = ["FILE", "Settings", "load"]
