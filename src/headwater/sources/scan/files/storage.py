"""Where files are: on this machine, or in a bucket. Paths have forward slashes, and a bucket's begin with its name."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO, NamedTuple, TypeVar, cast

from headwater.sources import missing_extra, shortened, times
from headwater.sources.masking import mask_text
from headwater.sources.names import Dataset, as_text

T = TypeVar("T")
U = TypeVar("U")

_REQUESTS_AT_ONCE = 8


class ListedPath(NamedTuple):
    path: str
    is_folder: bool
    size: int = 0
    modified: int | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Storage:
    """This machine's files."""

    errors: tuple[type[Exception], ...] = (OSError,)
    """What a failure to reach a file may raise."""

    def entry(self, path: str) -> ListedPath:
        found = os.stat(path)
        return ListedPath(path.replace(os.sep, "/"), os.path.isdir(path), found.st_size, found.st_mtime_ns // 1000)

    def entries(self, folder: str) -> list[ListedPath]:
        """Pipes and devices are left out. A broken link is kept, to be reported when it is opened."""
        with os.scandir(folder or "/") as listed:
            return [
                self.entry(each.path) if os.path.exists(each) else ListedPath(each.path, False)
                for each in listed
                if not os.path.exists(each) or each.is_file() or each.is_dir()
            ]

    def real(self, path: str) -> str:
        return os.path.realpath(path).replace(os.sep, "/")

    def open(self, file: ListedPath, *, whole: bool) -> BinaryIO:
        return open(file.path, "rb")

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        return map(function, items)

    def dataset(self, path: str) -> Dataset:
        return Dataset("file", as_text(path) or "/")

    def label(self, path: str) -> str:
        return as_text(path)

    def cause(self, error: Exception) -> str:
        return f"It can't be read: {getattr(error, 'strerror', None) or 'it is damaged or cut short'}."


class Bucket(Storage):
    """Credentials and endpoints are those that s3fs and gcsfs find by themselves."""

    errors = (Exception,)  # the clients share no base class

    def __init__(self, scheme: str) -> None:
        self._scheme = scheme
        try:
            import fsspec

            self._client = fsspec.get_filesystem_class(scheme)
        except ImportError:
            raise missing_extra("cloud", f"Scanning {scheme}://") from None

    @cached_property
    def filesystem(self) -> Any:
        return self._client(skip_instance_cache=True, use_listings_cache=False)

    def entry(self, path: str) -> ListedPath:
        return self._entry(self.filesystem.info(path)) if "/" in path else ListedPath(path, True)

    def entries(self, folder: str) -> list[ListedPath]:
        # A console makes a folder by storing an empty object under the folder's own name.
        return [each for each in map(self._entry, self.filesystem.ls(folder, detail=True)) if each.path != folder]

    @staticmethod
    def _entry(info: dict[str, Any]) -> ListedPath:
        modified = info.get("LastModified") or info.get("mtime")
        # A listing gives fractions of a second, where the reply about one object doesn't.
        micros = times.from_datetime(modified.replace(microsecond=0)) if isinstance(modified, datetime) else None
        is_folder = info["type"] == "directory" or info["name"].endswith("/")
        return ListedPath(info["name"].rstrip("/"), is_folder, int(info.get("size") or 0), micros)

    def real(self, path: str) -> str:
        return path

    def open(self, file: ListedPath, *, whole: bool) -> BinaryIO:
        """Unless the whole is wanted, only the bytes that are read are fetched."""
        cache = "readahead" if whole else "none"
        return cast(BinaryIO, self.filesystem.open(file.path, "rb", cache_type=cache, block_size=5 * 1024 * 1024))

    def map(self, function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
        waiting = iter(items)
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
            while some := list(islice(waiting, 16 * _REQUESTS_AT_ONCE)):
                yield from threads.map(function, some)

    def dataset(self, path: str) -> Dataset:
        bucket, _, key = path.partition("/")
        return Dataset(f"{self._scheme}://{bucket}", key or "/")

    def label(self, path: str) -> str:
        return f"{self._scheme}://{path}"

    def cause(self, error: Exception) -> str:
        if isinstance(error, FileNotFoundError):
            return "There is no such bucket, folder or object. Check the address; wildcards are not expanded."
        said = shortened(mask_text(str(error).partition("\n")[0]), 300).rstrip(".")
        return f"It can't be read: {said or type(error).__name__}. Check your credentials and the endpoint."
