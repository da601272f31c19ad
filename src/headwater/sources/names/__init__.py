"""From tables, files and databases to OpenLineage datasets."""

from headwater.model.names import fqn, paths
from headwater.model.names.openlineage import FQN_NAMESPACE
from headwater.model.names.trials import for_trials
from headwater.model.names.typed import title
from headwater.sources.names.connections import namespace_of
from headwater.sources.names.datasets import Dataset, Naming, dialect_of, file_dataset, levels_of
from headwater.sources.names.locations import Database, as_text, database, local_file
from headwater.sources.names.typed_names import dataset_named

__all__ = [
    "FQN_NAMESPACE",
    "Database",
    "Dataset",
    "Naming",
    "as_text",
    "checkouts",
    "database",
    "dataset_named",
    "deployments",
    "dialect_of",
    "file_dataset",
    "for_trials",
    "fqn",
    "levels_of",
    "local_file",
    "namespace_of",
    "paths",
    "title",
]
