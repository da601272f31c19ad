"""All that one `ingest` or `pull` has read of one tool, and what the hub knew of it before."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import msgspec

from headwater.sources import Checkpoint, Context, Gap, InvalidEventError, Item, Rejected
from headwater.sources.bi.core.connections import Address, BiConnection
from headwater.sources.bi.core.model import BiNode, SemanticModel
from headwater.sources.events import DeclaredJob, key_of
from headwater.sources.io import READ_ERRORS, read_failure
from headwater.sources.names import FQN_NAMESPACE, Dataset, deployments, fqn

_ODD_SHAPES = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


def asset(name: str) -> Dataset:
    return Dataset(FQN_NAMESPACE, name)


class Snapshot:
    def __init__(self, tool: str, context: Context) -> None:
        self.tool, self.context = tool, context
        self.nodes: dict[str, BiNode] = {}
        self.models: dict[str, SemanticModel] = {}
        self.items: list[Item] = []
        self.whole: set[str] = set()
        """The scopes of which all has been read, so that what is missing from them has been removed."""
        self.damaged: set[str] = set()
        """The scopes of which a file could not be read. What the hub knows of them stays as it is."""
        self.has_faults = False
        self._connections: dict[Address, BiConnection] = {}
        self._saved_models: dict[str, SemanticModel | None] = {}
        self._identities: dict[str, str] = {}

    def name(self, *parts: object) -> str:
        """An FQN on the tool's platform."""
        return fqn.join(self.tool, [str(part) for part in parts if part not in (None, "")])

    def add(self, node: BiNode) -> BiNode:
        self.nodes[node.fqn] = node
        return node

    def add_model(self, node: BiNode, model: SemanticModel) -> None:
        node.parts = sorted(set(model.tables.values()))
        self.models[self.add(node).fqn] = model
        self.items.append(Checkpoint(f"bi.model.{key_of(node.fqn.encode())}", msgspec.json.encode(model).decode()))

    def model(self, name: str) -> SemanticModel | None:
        """A report is often read apart from its model, so each model's aliases and joins are kept in the hub."""
        if name not in self.models and name not in self._saved_models:
            saved = name in self.known and self.context.position(f"bi.model.{key_of(name.encode())}")
            self._saved_models[name] = msgspec.json.decode(saved, type=SemanticModel) if saved else None
        return self.models.get(name) or self._saved_models.get(name)

    def connection(self, address: Address) -> BiConnection:
        if address not in self._connections:
            self._connections[address] = BiConnection(address, self.context)
        return self._connections[address]

    @cached_property
    def known(self) -> dict[str, DeclaredJob]:
        """The hub's jobs of this tool, by the FQNs of their assets."""
        return {each: job for job in self.context.declared_jobs(self.tool, ()).jobs for each in job.outputs}

    def identity(self, kind: str, name: str, where: str, marks: Collection[str]) -> str:
        """The id of a workbook or a model that has only a name, which others may have too.

        It is an earlier one's if it is in the same place, or shares one of the `marks`, such as its data sources' ids.
        """
        key, path = f"bi.{self.tool}.{kind}.{key_of(name.encode())}", os.path.abspath(where)
        seen: dict[str, Any] = json.loads(self._identities.get(key) or self.context.position(key) or "{}")
        free = {id: each for id, each in seen.items() if self._identities.get(f"{kind} {id}", path) == path}
        same = [id for id, (place, _) in free.items() if place == path]
        same += [id for id, (_, others) in free.items() if not set(marks).isdisjoint(others)]
        same += list(free) if deployments.PROPOSED in self.context.settings else []
        id = same[0] if same else f"{name}~{len(seen) + 1}" if seen else name
        self._identities |= {f"{kind} {id}": path, key: json.dumps(seen | {id: [path, sorted(marks)]})}
        self.items.append(Checkpoint(key, self._identities[key]))
        return id

    def incomplete(self, where: str, cause: str) -> None:
        """Notes that an answer leaves something out, so that nothing is ended for being missing."""
        self.items.append(Gap(where, f"{cause} Nothing that is missing from this read is ended."))
        self.has_faults = True

    @contextmanager
    def reading(self, where: str, scope: str | None = None) -> Iterator[None]:
        """Rejects a file that can't be read, and goes on. The cause never quotes it, since it may hold a login."""
        try:
            yield
        except InvalidEventError as error:
            cause = f"{error.what} {error.hint or ''}".strip()
        except READ_ERRORS as error:
            cause = read_failure(error)
        except _ODD_SHAPES as error:
            cause = f"It is not laid out as {self.tool} saves it ({type(error).__name__}). Save or export it again."
        else:
            return
        self.items.append(Rejected(where, cause))
        self.has_faults = True
        self.damaged.update([] if scope is None else [scope])
