"""The base of the classes that give `Hub` its methods."""

import os
from contextlib import suppress

from headwater.answers.assets.lookup import find_asset
from headwater.hub.backend import Backend
from headwater.hub.operation import Query
from headwater.hub.operations.arguments import StrPath
from headwater.model.access import Right
from headwater.model.errors import AmbiguousNameError, NotFoundError
from headwater.store.db.database import Session


class LookUpRequest(Query[str]):
    """The FQN that a name stands for."""

    route = "lookup"
    right = Right.READ
    asset: str
    ever: bool = False

    def read(self, session: Session) -> str:
        return find_asset(session, self.asset, past=self.ever).asset


class HubBase:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def _asset_name(self, asset: StrPath) -> str:
        """Resolves a relative path here, since a server doesn't know the caller's working directory."""
        text = os.fspath(asset).encode(errors="replace").decode()
        is_path = text.startswith(("./", "../", ".\\", "..\\", "~/")) or text in (".", "..") or os.path.isabs(text)
        if is_path or os.path.lexists(text):
            absolute = os.path.abspath(os.path.expanduser(text))
            real = os.path.realpath(absolute)
            for path in dict.fromkeys([real, absolute]):
                with suppress(NotFoundError, AmbiguousNameError):
                    self.backend.call(LookUpRequest(path))
                    return path
            return real if is_path else text
        return text
