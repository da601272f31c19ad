"""`why` and `diff`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Annotated

import typer

from headwater.cli.options import AsJson, AssetName
from headwater.cli.render import blind_spots
from headwater.cli.terminal import counted, existing_hub, first, show, show_json, show_pruned, show_result
from headwater.model import limits, times
from headwater.model.errors import shortened
from headwater.model.health import code
from headwater.model.messages import pruned_in_words, with_column
from headwater.model.names import typed
from headwater.model.results.findings import Diagnosis, Difference

_SUSPECTS_SHOWN = 10
_OF_VALUES = ("value_change", "unrecorded_change")
_SIGNS = {"added": "+", "removed": "-", "changed": "~"}


def why(
    context: typer.Context,
    asset: AssetName,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column that is wrong.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Diagnose the asset as it was at that time.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="When it was last known to be right.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank the likely causes of a wrong number.

    $ headwater why revenue_report --column total --since 2026-03-01
    """
    with existing_hub(context) as hub:
        diagnosis = hub.why(asset, column=column, at=at, since=since)
    show_result(diagnosis, as_json, diagnosis_in_words(diagnosis))


def diagnosis_in_words(found: Diagnosis) -> Iterator[str]:
    made = f", made at {times.in_words(found.made_at)}" if found.made_at else ", with no known run by then"
    yield f"{with_column(found.root, found.column)}{made}"
    suspects = counted(len(found.suspects), "suspect") if found.suspects else "No suspects"
    yield f"{suspects} among {counted(found.examined, 'asset')}."
    if not found.suspects:
        yield "Their runs and any profiles look normal. That does not show that the values are right."
    for rank, suspect in enumerate(found.suspects[:_SUSPECTS_SHOWN], 1):
        echo = f" · likely caused by {typed.title(suspect.echo_of)}" if suspect.echo_of else ""
        yield ""
        name = with_column(suspect.fqn, suspect.column if suspect.reason in _OF_VALUES else None)
        yield f"{rank}. {name}  {suspect.reason.replace('_', ' ')}{echo}"
        yield from (f"   {signal.detail}" for signal in suspect.signals)
        facts = {"run": suspect.run, "ask": ", ".join(suspect.owners)}
        facts["path"] = " → ".join(map(typed.title, suspect.path)) if len(suspect.path) > 1 else None
        yield from (f"   {label:<4}  {text}" for label, text in facts.items() if text)
    if len(found.suspects) > _SUSPECTS_SHOWN:
        yield f"Cut off at {_SUSPECTS_SHOWN} suspects. --json gives them all."
    if found.rerun:
        yield ""
        yield "Once the cause is fixed, rerun these jobs in this order:"
        yield from (f"  {line}" for line in first(found.rerun, 30))
    if found.unchecked:
        yield ""
        yield "Not checked:"
        for each in found.unchecked:
            more = f" and {len(each.assets) - 3:,} more" * (len(each.assets) > 3)
            names = f"{', '.join(map(typed.title, each.assets[:3]))}{more}: "
            yield f"  {names * (len(each.assets) < found.examined)}{each.what}"
    yield from blind_spots.in_words(found.blind_spots)
    if found.pruned_before:
        yield ""
        yield pruned_in_words(found.pruned_before)


def diff(
    context: typer.Context,
    from_: Annotated[str, typer.Option("--from", metavar="TIME", help="The earlier time.")],
    asset: Annotated[str | None, typer.Argument(metavar="ASSET", help="Only its upstream and downstream.")] = None,
    to: Annotated[str | None, typer.Option(metavar="TIME", help="The later time, if not now.")] = None,
    as_json: AsJson = False,
) -> None:
    """List what changed between two times.

    It compares edges, columns, code and owners.

    $ headwater diff sales.orders --from 2026-03-01 --to 2026-03-08
    """
    with existing_hub(context) as hub:
        found = hub.diff(asset, from_=from_, to=to)
    if as_json:
        show_json(found)
        return
    span = f"from {times.in_words(found.start)} to {times.in_words(found.end)}"
    show(f"{counted(len(found.changes), 'change') if found.changes else 'No changes'} {span}.")
    for name, changes in groupby(found.changes[: limits.DRAWN_EDGES], lambda change: change.fqn):
        show(name)
        for change in changes:
            show(f"  {_SIGNS[change.change]} {_difference(change)}")
    if len(found.changes) > limits.DRAWN_EDGES:
        show(f"Cut off at {limits.DRAWN_EDGES}. Name an asset for fewer, or use --json for all.")
    show_pruned(found.pruned_before)


def _difference(change: Difference) -> str:
    values = " → ".join(shortened(value) for value in (change.before, change.after) if value)
    by = change.job or "by hand"
    match change.kind:
        case "edge" | "column_edge" if change.link_stands:
            ends = with_column(change.source or "", change.source_column) + f" to {change.column}" * bool(change.column)
            return f"job {by} on the edge from {ends}, which is there at both times"
        case "asset":
            return "dropped, though it is still read" if change.change == "removed" else "made again after a drop"
        case "edge":
            return f"edge from {change.source}  {by}"
        case "column_edge":
            return (
                f"{change.column or 'its rows'} from {with_column(change.source or '', change.source_column)}  {values}"
            )
        case "column":
            return f"column {change.column}  {values}".rstrip()
        case "code":
            return f"code of {change.job}: {code.difference(change.before or '', change.after or '')}"
    return f"owners  {values}"
