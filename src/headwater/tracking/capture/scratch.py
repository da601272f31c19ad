"""Tells temporary files, caches and logs by their names. They are not assets."""

import os
import re
from functools import lru_cache

from headwater.sources.names.datasets import Dataset

_SCRATCH = re.compile(
    r"(?i)(?:^|/)(?:\.(?!\./)|__pycache__/|logs?/|(?:[^/]*[_.-])?caches?(?:[/_.-]|$))"
    r"|\.(?:log(?:\.[\d-]+)?|lock|pid|pyc|te?mp|part|swp)$|(?:^|[/_.-])log\.txt$"
)


def has_scratch_name(dataset: Dataset) -> bool:
    """The folders above the one in which the script runs say nothing about its files."""
    if dataset.namespace != "file":
        return bool(_SCRATCH.search(dataset.name))
    return bool(_SCRATCH.search(os.path.relpath(dataset.name).replace(os.sep, "/")))


@lru_cache(4096)
def with_folders(dataset: Dataset) -> frozenset[Dataset]:
    """The file, and all the folders that it is in."""
    parts = dataset.name.split("/")
    return frozenset(Dataset(dataset.namespace, "/".join(parts[: end + 1])) for end in range(len(parts)))
