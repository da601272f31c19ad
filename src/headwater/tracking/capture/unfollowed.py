"""Finds the libraries that a run has loaded and that move data where the tracking can't see."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from headwater.tracking.capture import patching

_LIBRARIES = (
    *("pyspark", "databricks.connect", "snowflake.snowpark", "bigframes", "dask.dataframe", "apache_beam", "ray.data"),
    *("asyncpg", "aiomysql", "asyncmy", "aiosqlite", "clickhouse_connect", "clickhouse_driver", "connectorx"),
    *("pymongo", "cassandra", "elasticsearch", "neo4j", "google.cloud.spanner"),
    *("azure.storage.blob", "minio", "paramiko", "gspread"),
)


class LoadedLibraries:
    """Those that are imported while it exists, and those that the script's variables come from."""

    def __init__(self, variables: dict[str, Any]) -> None:
        self._before, self._variables = set(sys.modules), variables

    def unfollowed(self) -> Iterator[str]:
        loaded = {name: module for name, module in dict(sys.modules).items() if name not in self._before}
        for value in list(self._variables.values()):
            name = value.__name__ if type(value) is ModuleType else str(type(value).__module__)
            loaded |= {each: sys.modules.get(each) for each in (name, name.partition(".")[0])}  # type: ignore[misc]
        if "adlfs" in sys.modules:  # Azure's client is working for fsspec, which is followed
            loaded.pop("azure.storage.blob", None)
        for name, module in sorted(loaded.items()):
            is_driver = type(module) is ModuleType and {"apilevel", "connect"} <= vars(module).keys()
            if name in _LIBRARIES or (is_driver and not patching.has_adapter(name)):
                yield name
