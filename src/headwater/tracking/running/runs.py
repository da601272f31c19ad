"""A tracked run: its events, and its parent run."""

import hashlib
import json
import os
import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import msgspec

from headwater.hub.user import local_user
from headwater.model import times
from headwater.model.errors import UsageError
from headwater.sources.events import runs
from headwater.sources.events.facets import Json, envelope, facet
from headwater.tracking.capture import recording
from headwater.tracking.running.error_messages import message_of
from headwater.tracking.running.sending import EventQueue, Receiver, queue_of, receiver_of

_DEFAULT_NAMESPACE = "python"

enclosing: ContextVar["TrackedRun | None"] = ContextVar("headwater_run", default=None)
whole_process: list["TrackedRun"] = []
"""The run of `headwater run`, which every thread belongs to."""


@dataclass
class TrackedRun:
    name: str
    namespace: str
    receiver: Receiver
    kind: str
    parent: Json | None = None
    """The parent facet's fields."""
    code: tuple[str, str] | None = None
    """A file, and the hash of the code in it."""
    streaming: bool = False
    outer: "TrackedRun | None" = None
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    _last_time: int = 0

    @property
    def queue(self) -> EventQueue:
        return queue_of(self.receiver)

    @property
    def reference(self) -> Json:
        return {"run": {"runId": self.id}, "job": {"namespace": self.namespace, "name": self.name}}

    def emit(self, state: str, datasets: Json | None = None, error: BaseException | None = None, at: int = 0) -> None:
        self._last_time = max(at or times.now(), self._last_time + 1)
        for outer in recording.active if self.outer and state == "START" else ():
            outer.has_inner_runs = True
        job_facets = {}
        if self.code:
            url = "file://" + self.code[0] if os.path.isabs(self.code[0]) else "urn:headwater:code"
            job_facets["sourceCodeLocation"] = facet(
                type="file", url=quote(url, ":/", errors="replace"), version=self.code[1]
            )
        facets = {"parent": facet(**self.parent)} if self.parent else {}
        if user := local_user():
            facets["headwater_actor"] = facet(name=user)
        if error is not None:
            facets["errorMessage"] = facet(message=message_of(error), programmingLanguage="python")
        event = envelope(
            "RunEvent",
            eventType=state,
            eventTime=times.to_text(self._last_time),
            run={"runId": self.id, "facets": facets},
            job=runs.job(self.namespace, self.name, "PYTHON", self.kind, streaming=self.streaming, **job_facets),
            **(datasets or {}),
        )
        try:
            self.queue.put(msgspec.json.encode(event))
        except UnicodeEncodeError:  # a name holds bytes that are not text
            self.queue.put(json.dumps(event, ensure_ascii=False).encode(errors="replace"))

    def end(self, datasets: Json, error: BaseException | None) -> None:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            error = None
        is_failure = isinstance(error, Exception | SystemExit)
        self.emit("COMPLETE" if error is None else "FAIL" if is_failure else "ABORT", datasets, error)


def hash_of(code: bytes) -> str:
    return f"sha256:{hashlib.sha256(code).hexdigest()}"


def job_name(script: str | Path) -> str:
    """Its path within its repository, or else its folder and name: many scripts are called main.py."""
    path = Path(script).resolve()
    root = next((folder for folder in path.parents if (folder / ".git").exists()), path.parent)
    return path.relative_to(root.parent).as_posix()


def new_run(
    name: str, kind: str, namespace: str | None, hub: str | os.PathLike[str] | None, endpoint: str | None
) -> TrackedRun:
    """What isn't given is the enclosing run's."""
    if not isinstance(name, str) or not name.strip():
        raise UsageError("A job's name must be a non-empty string.", hint='Give one such as "clean sensors".')
    parent = enclosing.get() or next(iter(whole_process), None)
    receiver = parent.receiver if parent and not (hub or endpoint) else receiver_of(hub, endpoint)
    namespace = namespace or (parent and parent.namespace) or os.environ.get("OPENLINEAGE_NAMESPACE")
    above = parent.reference if parent else _scheduler()
    if above and parent and parent.parent:
        above["root"] = parent.parent.get("root") or {key: parent.parent[key] for key in ("run", "job")}
    return TrackedRun(name, namespace or _DEFAULT_NAMESPACE, receiver, kind, above, outer=parent)


def _scheduler() -> Json | None:
    """Airflow and others name the task that started this process as NAMESPACE/JOB/RUN."""
    rest, _, run_id = os.environ.get("OPENLINEAGE_PARENT_ID", "").rpartition("/")
    namespace, _, name = rest.rpartition("/")
    try:
        return {"run": {"runId": str(uuid.UUID(run_id))}, "job": {"namespace": namespace, "name": name}}
    except ValueError:
        return None


def detached(error: BaseException) -> BaseException:
    """A copy of an error with only what the run's last event needs, so that its frames can be freed."""
    if isinstance(error, SystemExit):
        return SystemExit(error.code)
    base = Exception if isinstance(error, Exception) else BaseException
    copy: BaseException = type(type(error).__name__, (base,), {"is_masked": True})(message_of(error).partition(": ")[2])
    return copy
