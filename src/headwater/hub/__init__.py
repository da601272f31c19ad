"""One interface to a hub, embedded or remote: `Hub`, and the backend and operations beneath it."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headwater.hub.hub import Hub

DEFAULT_HUB = "headwater.db"


def location_of(hub: str | os.PathLike[str] | None) -> str:
    if named := hub or os.environ.get("HEADWATER_HUB"):
        return os.fspath(named)
    from headwater.settings.file import top_folder

    return DEFAULT_HUB if os.path.exists(DEFAULT_HUB) else os.fspath(top_folder() / DEFAULT_HUB)


def is_remote(location: str) -> bool:
    return location.lower().startswith(("http://", "https://"))


def connect(hub: str | os.PathLike[str] | None = None) -> "Hub":
    """Open a SQLite file, a `postgresql://` database or a server's `http(s)://` URL.

    The default is `HEADWATER_HUB`, and then `headwater.db`. A hub that doesn't exist yet is made.
    """
    from headwater.hub.hub import Hub

    location = location_of(hub)
    if is_remote(location):
        from headwater.hub.remote import RemoteBackend

        return Hub(RemoteBackend(location, os.environ.get("HEADWATER_TOKEN")))
    from headwater.hub.embedded import EmbeddedBackend

    return Hub(EmbeddedBackend(location))
