"""Finds the files that a script includes. They must be in its git repository, or else under its own folder."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from headwater.model.text import decode
from headwater.sources.names.checkouts import repository_of
from headwater.sql import limits
from headwater.sql.text.client import FileReader


def folders_around(script: Path) -> list[Path]:
    """From its own, up to the top of its repository."""
    top = repository_of(script.absolute().parent) or script.absolute().parent
    return [folder for folder in script.absolute().parents if folder.is_relative_to(top)]


def reader_beside(script: Path) -> FileReader:
    """A file that can't be read is empty, so the placeholders that it would define stay gaps."""
    sizes: list[int] = []

    def read(holders: tuple[Path, ...], written: str) -> tuple[str, FileReader | None]:
        with suppress(OSError, ValueError, RuntimeError):
            path = _found(written, [holders[-1].parent, *folders_around(script)])
            if path and path not in holders and len(sizes) < limits.INCLUDED_FILES:
                sizes.append(path.stat().st_size)
                if sum(sizes) <= limits.INCLUDED_BYTES:
                    return decode(path.read_bytes()), partial(read, (*holders, path))
                sizes.pop()
        return "", None

    return lambda written: read((script.resolve(),), written)


def _found(written: str, folders: list[Path]) -> Path | None:
    """A client may have been started in any of the folders. SQL*Plus needs no suffix."""
    paths = ((folder / name).resolve() for folder in folders for name in (written, f"{written}.sql"))
    return next((path for path in paths if path.is_relative_to(folders[-1].resolve()) and path.is_file()), None)
