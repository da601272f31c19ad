"""Lists what an event would change about assets besides lineage, such as describing, merging or dropping them."""

from typing import Literal, NamedTuple

from headwater.model.events.contents import Mention
from headwater.model.events.event import ParsedEvent


class Act(NamedTuple):
    verb: Literal["drop", "rename", "merge", "describe", "correct the dbt lineage of"]
    asset: str
    dataset: str
    """The one of the event's datasets whose facets do it."""
    is_input: bool = False


def acts_of(event: ParsedEvent) -> list[Act]:
    told = {name for name, _, _ in event.properties}
    acts: list[Act] = []
    for read in event.content.inputs:
        if read.links is not None:
            acts += _merges(read, is_input=True)
        if read.fqn in told:
            acts.append(Act("describe", read.fqn, read.fqn, True))
    for output in event.content.outputs:
        name = output.fqn
        if output.links is not None:
            acts += _merges(output, is_input=False)
        if output.is_removal:
            acts.append(Act("drop", name, name))
        if output.previous:
            acts += [Act("rename", output.previous, name), Act("rename", name, name)]
        # A deleted facet ends every job's column lineage, and all dataset events share one set of edges.
        replaces_lineage = output.columns is False or (event.job.label is None and event.declares)
        if name in told or output.schema is not None or replaces_lineage:
            acts.append(Act("describe", name, name))
    return acts


def _merges(mention: Mention, *, is_input: bool) -> list[Act]:
    others = mention.links if isinstance(mention.links, tuple) else ()
    return [Act("merge", name, mention.fqn, is_input) for name in (mention.fqn, *others)]


def written_by(event: ParsedEvent, *, with_symlinks: bool = False) -> set[str]:
    """The assets that the event's job writes or is about to write."""
    if event.job.label is None:
        return set()
    dropped = (each.fqn for each in event.content.outputs if each.is_removal)
    written = set(event.content.targets).difference(dropped)
    linked = (each.links for each in event.content.outputs if with_symlinks and each.fqn in written)
    return written.union(*(links for links in linked if isinstance(links, tuple)))
