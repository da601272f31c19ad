"""The folder where tracked scripts' events wait to be sent."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


def spool_folder() -> Path:
    state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Path(os.path.abspath(os.environ.get("HEADWATER_SPOOL") or os.path.join(state, "headwater", "spool")))


def folder_name(label: str) -> str:
    """`label` is a destination's address, without credentials."""
    return hashlib.sha256(label.encode(errors="replace")).hexdigest()[:16]


def redact(label: str, text: str, marker: str, *, dry_run: bool) -> int:
    """Returns how many waiting events held the text."""
    from headwater.model.redaction.documents import erased_json
    from headwater.model.redaction.eraser import Eraser

    eraser, count = Eraser(text, marker), 0
    for path in sorted((spool_folder() / folder_name(label)).glob("*.json")):
        with suppress(FileNotFoundError):  # it has just been sent
            if eraser.finds(event := path.read_bytes()) and (new := erased_json(event, eraser, {})) != event:
                count += 1
                if not dry_run:
                    path.with_suffix(".part").write_bytes(new)
                    path.with_suffix(".part").replace(path)
    return count
