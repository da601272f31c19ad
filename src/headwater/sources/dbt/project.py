"""One manifest, with the names that its nodes have as datasets."""

from functools import cached_property

from headwater.model.names import fqn
from headwater.sources.dbt.artifacts import Catalog, CatalogColumn, Manifest, Node
from headwater.sources.sql.naming import Dataset, Naming, file_dataset
from headwater.sources.sql.openlineage import Json
from headwater.sources.sql.tasks import RESULT
from headwater.sql.results import Table

BUILT = ("model", "seed", "snapshot")
EPHEMERAL_PREFIX = "__dbt__cte__"

_DIALECTS = {"sqlserver": "tsql", "fabric": "tsql", "synapse": "tsql", "glue": "spark"}


class Project:
    def __init__(self, manifest: Manifest, catalog: Catalog, namespace: str, job_namespace: str) -> None:
        self.manifest = manifest
        adapter = manifest.metadata.adapter_type or "ansi"
        self.dialect = _DIALECTS.get(adapter, adapter)
        self.nodes = (
            manifest.nodes | manifest.sources | manifest.exposures | manifest.metrics | manifest.semantic_models
        )
        self._catalog = catalog.nodes | catalog.sources
        self._namespace, self._job_namespace = namespace, job_namespace
        self._naming = Naming(namespace, self.dialect)

    def job(self, name: str) -> Json:
        return {"namespace": self._job_namespace, "name": name}

    def dataset(self, node: Node) -> Dataset | None:
        if node.resource_type == "exposure":
            return Dataset(fqn.CUSTOM, f"dbt_exposure.{node.package_name}.{node.name}")
        if node.resource_type not in (*BUILT, "source"):
            return None
        parts = (node.database, node.schema, node.alias or node.identifier or node.name)
        return Dataset(self._namespace, ".".join(filter(None, parts)))

    def parents(self, node: Node) -> set[Dataset]:
        """A metric is no dataset, so it stands for the models behind it."""
        found, waiting, followed = set(), list(node.depends_on.nodes), set()
        while waiting:
            parent = self.nodes.get(waiting.pop())
            if parent and (dataset := self.dataset(parent)):
                found.add(dataset)
            elif parent and parent.unique_id not in followed:
                followed.add(parent.unique_id)
                waiting += parent.depends_on.nodes
        return found

    def catalog_columns(self, node: Node) -> list[CatalogColumn]:
        table = self._catalog.get(node.unique_id)
        return sorted(table.columns.values(), key=lambda column: column.index) if table else []

    @cached_property
    def _by_name(self) -> dict[str, Dataset]:
        found = {}
        for node in self.nodes.values():
            if dataset := self.dataset(node):
                found[dataset.name.lower()] = dataset
                if node.materialized == "ephemeral":
                    found |= {f"{EPHEMERAL_PREFIX}{name}".lower(): dataset for name in (node.name, node.alias)}
        return found

    def named_in_sql(self, node: Node, table: Table) -> Dataset | None:
        """A table that is written out by hand is in the model's own database, but in nobody knows what schema."""
        if table == RESULT:
            return self.dataset(node)
        if table.is_file:
            return file_dataset(str(table))
        if known := self._by_name.get(str(table).lower()):
            return known
        if len(table.parts) == 2 and node.database:
            table = Table((node.database, *table.parts), table.quoted and (False, *table.quoted))
        if len(table.parts) < 2:
            return None
        return self._by_name.get(str(table).lower()) or self._naming.dataset(table)
