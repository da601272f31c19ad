"""A file that is copied, moved or removed, or each of the files in such a folder."""

import os
from dataclasses import replace

from headwater.sources.names.datasets import Dataset
from headwater.tracking.capture import recording, scratch
from headwater.tracking.flows import GAP, NOTHING, READ, Columns, FlowGap
from headwater.tracking.script import sites

_COPIED = "It is a copy of a file whose columns are not known."


def _within(place: Dataset) -> list[Dataset]:
    outputs = recording.current().outputs
    return [place] if place in outputs else [each for each in outputs if place in scratch.with_folders(each)]


def copied(source: Dataset, target: Dataset, *, is_moved: bool = False) -> None:
    found = recording.current()
    if source == target:
        return
    with found.lock:
        written = _within(source)
        for old in written:
            output, new = found.outputs[old], Dataset(target.namespace, target.name + old.name[len(source.name) :])
            is_scratch = found.is_temporary(new) or (not output.columns and scratch.has_scratch_name(new))
            found.outputs[new] = replace(
                output, columns=dict(output.columns), was_read=False, is_reported=False, is_scratch=is_scratch
            )
        if not written and not (target.namespace == "file" and is_moved and os.path.isdir(target.name)):
            _copied_input(source, target)
        if is_moved:
            removed(source)
        found.changed()


def _copied_input(source: Dataset, target: Dataset) -> None:
    found = recording.current()
    is_asset = not (found.is_temporary(source) or scratch.has_scratch_name(source) or source in found.opened)
    gap = FlowGap(sites.location(), _COPIED), None, GAP
    flow = NOTHING | {gap} | ({(source, None, READ)} if is_asset else set())
    recording.write(target, Columns([], flow), None, None).is_scratch |= scratch.has_scratch_name(target)


def removed(place: Dataset) -> None:
    found = recording.current()
    with found.lock:
        found.opened.pop(place, None)
        for each in _within(place):
            found.outputs[each].is_scratch = True
        found.changed()
