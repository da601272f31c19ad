"""What one run has read and written so far."""

import copy
import os
import pickle
import threading
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path

from headwater.sources.names.datasets import Dataset
from headwater.tracking import melting
from headwater.tracking.capture import scratch
from headwater.tracking.flows import ASSUMED, GAP, NOTHING, READ, Columns, Flow, FlowGap, through, union
from headwater.tracking.script import sites

Schema = list[tuple[str, str | None]]
_MOST_FAULTS = 20


@dataclass
class Input:
    schema: Schema | None = None
    rows: int | None = None
    is_reported: bool = False


@dataclass
class Output:
    columns: dict[str, Flow] = field(default_factory=dict)
    influences: Flow = NOTHING
    schema: Schema | None = None
    rows: int | None = None
    change: str | None = None
    is_view: bool = False
    is_model: bool = False
    was_read: bool = False
    is_scratch: bool = False
    is_reported: bool = False


class Recording:
    def __init__(self) -> None:
        self.inputs: dict[Dataset, Input] = {}
        self.outputs: dict[Dataset, Output] = {}
        self.faults: set[FlowGap] = set()
        self.lock = threading.RLock()
        self.process, self.started = os.getpid(), time.time()
        self.on_child_change: Callable[[Recording], None] | None = None
        """How a worker process, which ends without notice, passes on what it has done."""
        self.exchange: Path | None = None
        """The folder in which workers leave that."""
        self.has_inner_runs = False
        self.temporary: set[Dataset] = set()
        """The files and folders that `tempfile` has made."""
        self.opened: dict[Dataset, Flow] = {}
        """The files that were opened for writing, and that nothing has been seen to write to."""
        self.blind_spots: set[FlowGap] = set()
        """What may have read or written anything, so that no output is known to be complete."""
        self.columns_in_hub: Callable[[Dataset], list[str] | None] = lambda _: None
        self.unfollowed_libraries: Callable[[], Iterable[str]] = tuple

    def is_temporary(self, dataset: Dataset) -> bool:
        return bool(self.temporary) and not self.temporary.isdisjoint(scratch.with_folders(dataset))

    def start_afresh(self) -> None:
        """In a forked child, where the lock may be held by a thread that wasn't copied."""
        self.outputs, self.lock = {}, threading.RLock()

    def changed(self) -> None:
        if self.on_child_change and os.getpid() != self.process:
            self.on_child_change(self)

    def news(self, *, is_final: bool = True) -> "Recording":
        """What has not been reported yet. A failed run makes no edges, so its report is not final."""
        with self.lock:
            self._add_the_unseen()
            news = copy.copy(self)
            passing = {dataset: each for dataset, each in self.outputs.items() if each.is_scratch}
            unknown = frozenset((gap, None, GAP) for gap in self.blind_spots)
            news.inputs = {key: each for key, each in self.inputs.items() if not (each.is_reported or key in passing)}
            news.outputs = {
                dataset: _bypassed(replace(each, influences=each.influences | unknown), passing)
                for dataset, each in self.outputs.items()
                if not (each.is_reported or each.is_scratch)
            }
            if is_final:
                for read in self.inputs.values():
                    read.is_reported = True
                for written in self.outputs.values():
                    written.is_reported = True
        return news

    def _add_the_unseen(self) -> None:
        for name in self.unfollowed_libraries():
            self.blind_spots.add(FlowGap(name, "What this library reads and writes is not followed."))
        for dataset, flow in list(self.opened.items()):
            if os.path.isfile(dataset.name) and os.path.getsize(dataset.name) and not self.is_temporary(dataset):
                self.outputs.setdefault(dataset, Output(influences=flow))
                del self.opened[dataset]

    def from_workers(self) -> list[tuple[dict[Dataset, Input], dict[Dataset, Output]]]:
        paths = sorted(self.exchange.glob("*.done")) if self.exchange else []
        return [pickle.loads(path.read_bytes()) for path in paths]

    def absorb(self, inputs: dict[Dataset, Input], outputs: dict[Dataset, Output]) -> None:
        with self.lock:
            self.inputs = inputs | self.inputs
            for dataset, output in outputs.items():
                known = self.outputs.setdefault(dataset, output)
                if known is not output:
                    _add(known, Columns(list(output.columns.items()), output.influences), output.rows)


active: list[Recording] = []
in_context: ContextVar[Recording | None] = ContextVar("headwater_recording", default=None)


def current() -> Recording:
    """A thread that the block started has no context of its own, and belongs to the latest block."""
    found = in_context.get()
    if found is not None and found in active:
        return found
    return (active[-1:] or [Recording()])[0]


def read(dataset: Dataset, schema: Schema | None = None, rows: int | None = None) -> None:
    """The schema and the count are given only if they are the whole dataset's."""
    recording = current()
    with recording.lock:
        known = recording.inputs.setdefault(dataset, Input())
        known.schema, known.rows = schema or known.schema, known.rows if rows is None else rows
        known.is_reported = False
        if dataset in recording.outputs:
            recording.outputs[dataset].was_read = True
        recording.changed()


def write(
    dataset: Dataset, columns: Columns, schema: Schema | None, rows: int | None, *, replaces: bool = True
) -> Output:
    recording = current()
    with recording.lock:
        output = recording.outputs.get(dataset)
        if output and output.was_read:
            columns = _through_itself(columns, dataset, output)
        # What was read back before it was replaced has left its mark, so its edges stay.
        if output is None or (replaces and not output.was_read):
            output = recording.outputs[dataset] = Output()
        if replaces:
            output.rows = None
        _add(output, columns, rows)
        output.schema = schema if replaces else output.schema or schema
        output.change, output.is_scratch = None, recording.is_temporary(dataset)
        recording.opened.pop(dataset, None)
        recording.changed()
        return output


def _through_itself(columns: Columns, dataset: Dataset, output: Output) -> Columns:
    """No table has an edge to itself, so an UPDATE's columns come from what this run filled the table with."""

    def resolved(flow: Flow) -> Flow:
        own = [(column, how) for at, column, how in flow if at == dataset and column is not None]
        return flow.union(*(through(melting.behind(column, output.columns) or NOTHING, how) for column, how in own))

    return Columns([(name, resolved(flow)) for name, flow in columns.named], resolved(columns.rows))


def _bypassed(output: Output, passing: dict[Dataset, Output]) -> Output:
    """The output, with each scratch file among its sources replaced by what that was made from."""

    def resolved(flow: Flow, inside: frozenset[Dataset] = frozenset()) -> Flow:
        found = [frozenset(origin for origin in flow if origin[0] not in passing)]
        for at, column, how in flow:
            if not isinstance(at, Dataset) or at not in passing or at in inside:
                continue
            file = passing[at]
            if (written := melting.behind(column, file.columns)) is not None:
                behind = through(written, how)
            elif how == READ:
                behind = file.influences
            else:
                whole = union([*file.columns.values(), file.influences])
                behind = frozenset((each, None, GAP if kind == GAP else ASSUMED) for each, _, kind in whole)
            found.append(resolved(behind, inside | {at}))
        return union(found)

    if not passing:
        return output
    columns = {name: resolved(flow) for name, flow in output.columns.items()}
    return replace(output, columns=columns, influences=resolved(output.influences))


def _add(output: Output, columns: Columns, rows: int | None) -> None:
    for name, flow in columns.named:
        output.columns[name] = output.columns.get(name, NOTHING) | flow
    output.influences |= columns.rows
    output.is_reported = False
    if rows is not None and rows >= 0:
        output.rows = (output.rows or 0) + rows


def drop(dataset: Dataset) -> None:
    recording = current()
    with recording.lock:
        output = recording.outputs.setdefault(dataset, Output())
        output.change, output.is_reported = "DROP", False
        recording.changed()


def withdraw(dataset: Dataset) -> None:
    recording = current()
    with recording.lock:
        recording.outputs.pop(dataset, None)


def note(reason: str) -> None:
    """Something that was missed, and that no output would show."""
    recording = current()
    if len(recording.faults) < _MOST_FAULTS:
        recording.faults.add(FlowGap(sites.location(), reason))


def unfollowed(reason: str) -> None:
    """Something that was missed, and that any output could depend on."""
    recording = current()
    if len(recording.blind_spots) < _MOST_FAULTS:
        recording.blind_spots.add(FlowGap(sites.location(), reason))


def fault(operation: str, error: Exception) -> None:
    """The error's message could quote data, so only its type is kept."""
    if os.environ.get("HEADWATER_TRACKING_DEBUG"):
        import traceback

        traceback.print_exception(error)
    note(f"Tracking failed at {operation} ({type(error).__name__}).")
