"""Reads `headwater.toml`, and fills in its references to the environment."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from headwater.model.errors import UsageError
from headwater.model.text import decode

FILE = "headwater.toml"
REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
FOLDER_REFERENCE = "PROJECT_FOLDER"
"""It stands for the file's own folder, and needs no variable."""

_FILE_VARIABLE = "HEADWATER_SETTINGS"
_BEFORE_PASSWORD = re.compile(r"://[^/@]*:$")


def file_path(folder: Path | None = None) -> Path:
    named = os.environ.get(_FILE_VARIABLE)
    return Path(os.path.expanduser(named)) if named else (folder or top_folder()) / FILE


def top_folder() -> Path:
    """The working folder, unless it has no file, and one above it in the same repository lists sources.

    That file can name programs to run, so it counts only if it has the same owner as the working folder.
    """
    with suppress(OSError, UnicodeDecodeError):
        here = Path.cwd()
        top = next((each for each in (here, *here.parents) if any(map(os.path.lexists, _marks(each)))), here)
        if top != here and (top / FILE).stat().st_uid == here.stat().st_uid:
            return top if "sources" in decode((top / FILE).read_bytes()).lower() else Path()
    return Path()


def _marks(folder: Path) -> tuple[Path, Path]:
    return folder / FILE, folder / ".git"


def read_file() -> dict[str, Any]:
    """Empty if there is none."""
    path = file_path()
    if not (os.environ.get(_FILE_VARIABLE) or os.path.exists(path)):
        return {}
    import tomllib

    try:
        return with_plain_keys(tomllib.loads(decode(path.read_bytes())))
    except UnicodeDecodeError:
        raise UsageError("The settings are not UTF-8 text.", where=str(path), hint="Save the file as UTF-8.") from None
    except (OSError, ValueError, RecursionError) as error:
        what = f"The settings can't be read: {getattr(error, 'strerror', None) or error}."
        hint = f"Correct the file, or name another in {_FILE_VARIABLE}."
        raise UsageError(what, where=str(path), hint=hint) from None


def with_plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("-", "_"): value for key, value in table.items()}


def with_environment(value: Any, where: str) -> Any:
    """Replaces each `${NAME}`, at any depth. One that is a URL's password is escaped."""

    def filled(found: re.Match[str]) -> str:
        if found[1] == FOLDER_REFERENCE:
            return file_path().resolve().parent.as_posix()
        if not (given := os.environ.get(found[1])):
            raise UsageError(f"The variable {found[1]} is not set.", where=where, hint="Set it in the environment.")
        is_password = _BEFORE_PASSWORD.search(found.string, 0, found.start()) and found.string[found.end() :][:1] == "@"
        return quote(given, safe="") if is_password else given

    if isinstance(value, dict):
        return {key: with_environment(each, where) for key, each in value.items()}
    if isinstance(value, list):
        return [with_environment(each, where) for each in value]
    return REFERENCE.sub(filled, value) if isinstance(value, str) else value
