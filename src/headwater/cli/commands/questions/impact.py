"""`impact` and `gaps`."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated, cast, get_args

import typer

from headwater.cli.options import AsJson, AssetName, DryRun, MailFrom, Smtp, Webhooks, flags
from headwater.cli.render import blind_spots, dashboards, markdown, notices, usage
from headwater.cli.render.markdown import OutputFormat, literal
from headwater.cli.terminal import counted, existing_hub, first, show, show_json, show_result, tell
from headwater.model import limits, times
from headwater.model.errors import UsageError, shortened
from headwater.model.messages import with_column
from headwater.model.names import typed
from headwater.model.results.findings import Affected, AffectedJob, Impact, Notice, WeaknessKind

_GAP_KINDS = get_args(WeaknessKind)


def impact(
    context: typer.Context,
    asset: AssetName,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="Only what depends on this column.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Follow the graph as it was then.")] = None,
    format: Annotated[OutputFormat, typer.Option(help="The output format.")] = OutputFormat.TEXT,
    notify: Annotated[bool, typer.Option("--notify", help="Send each owner a message about their assets.")] = False,
    dry_run: DryRun = False,
    webhook: Webhooks = None,
    smtp: Smtp = None,
    mail_from: MailFrom = None,
    as_json: AsJson = False,
) -> None:
    """List what breaks if an asset or a column changes.

    Each affected asset is listed with its owners.

    $ headwater impact sales.orders --column amount
    """
    format.check(as_json)
    with existing_hub(context) as hub:
        found = hub.impact(asset, **flags(context, format=None))
    show_result(found, as_json, _markdown(found) if format is OutputFormat.MARKDOWN else _text(found))
    if found.notices is not None:
        report = tell if as_json or format is OutputFormat.MARKDOWN else show
        for line in _notices(found.notices, found.unowned or [], with_text=dry_run and not as_json):
            report(line)
        if any(notice.status == "failed" for notice in found.notices):
            raise typer.Exit(1)


def _notices(sent: list[Notice], unowned: list[str], *, with_text: bool) -> Iterator[str]:
    yield from ("", *notices.in_words(sent, with_text=with_text))
    if unowned:
        more = f" and {len(unowned) - limits.CANDIDATES:,} more" * (len(unowned) > limits.CANDIDATES)
        yield f"No owner to tell about {', '.join(unowned[: limits.CANDIDATES])}{more}."
    elif not sent:
        yield "There is nobody to tell."


def _summary(found: Impact) -> str:
    if not found.assets:
        if found.jobs:
            return f"It affects {counted(len(found.jobs), 'job')}, and no known asset."
        if found.usage and found.usage.reads:
            return "It affects no known asset, but queries read it."
        return (
            "No affected asset was found, but not everything could be seen."
            if found.blind_spots
            else "Nothing known is affected."
        )
    kinds = Counter(each.kind if each.kind.isalpha() else "other" for each in found.assets)
    possibly = sum(each.possibly for each in found.assets)
    unowned = sum(not each.owners for each in found.assets)
    notes = [f"{possibly:,} only possibly"] * bool(possibly) + [f"{unowned:,} with no owner"] * bool(unowned)
    return "It affects " + "; ".join([", ".join(counted(n, kind) for kind, n in kinds.items()), *notes]) + "."


def how(affected: Affected) -> str:
    if affected.possibly:
        return "possibly: the path to it has a blind spot"
    return "its rows, by a filter, a join or a grouping" * affected.indirect


def _effect(affected: Affected) -> str:
    return {"fails": "its job would fail", "changes": "its values would change"}.get(affected.effect, "")


def _jobs(found: Impact) -> list[AffectedJob]:
    """Those that no asset in the list stands for."""
    listed = {each.job for each in found.assets if each.effect == "fails"}
    return [job for job in found.jobs if job.job not in listed]


def _job_effect(job: AffectedJob) -> str:
    return {"fails": "would fail", "changes": "would give another result", "possibly": "may be affected"}[job.effect]


def _stale(found: Impact) -> str:
    names = ", ".join(first(list(map(typed.title, found.stale))))
    return f"Would go stale while an upstream job fails: {names}"


def _past(found: Impact) -> Iterator[str]:
    if found.at:
        yield f"As it was at {times.in_words(found.at)}. Of jobs that wrote nothing, only today's readers are known."


def _text(found: Impact) -> Iterator[str]:
    yield with_column(found.root, found.column)
    yield _summary(found)
    yield from _past(found)
    yield from (f"    {line}" for line in (usage.lines(found.usage) if found.usage else ()))
    charts, titles = dashboards.placed(found.assets), {each.fqn: each.name for each in found.assets}
    listed = [each for each in found.assets if each.fqn not in charts]
    for each in listed[: limits.DRAWN_EDGES]:
        ran = f"last run {times.in_words(each.last_run.at)}" if each.last_run else "no known run"
        yield ""
        owners = ", ".join(each.owners) or "no owner"
        yield f"{dashboards.named(each)}  {each.kind} · {counted(each.depth, 'step')} · {owners} · {ran}"
        yield from (f"    chart {name}" for name in dashboards.chart_names(each, charts))
        if hit := "; ".join(filter(None, [", ".join(each.columns), how(each)])):
            yield f"    hits {hit}" if not each.possibly else f"    {hit}"
        if found.column and not each.possibly:
            yield f"    {_effect(each)}"
        if each.depth > 1:
            yield f"    through {' → '.join(titles.get(name) or typed.title(name) for name in each.path[1:-1])}"
        if each.usage:
            readers = ", ".join(first(list(dict.fromkeys(one.user or "unknown" for one in each.usage.readers)), 3))
            yield f"    {usage.summary(each.usage)}" + f", by {readers}" * bool(readers)
        if each.url:
            yield f"    {each.url}"
    if len(listed) > limits.DRAWN_EDGES:
        yield f"Cut off at {limits.DRAWN_EDGES} of {len(found.assets):,} assets. --json gives them all."
    for job in _jobs(found)[: limits.DRAWN_EDGES]:
        yield ""
        yield f"{job.job}  job · {', '.join(job.owners) or 'no owner'}"
        yield f"    {_job_effect(job)}: {job.how} ({typed.title(job.fqn)})"
    if found.stale:
        yield from ("", _stale(found))
    yield from blind_spots.in_words(found.blind_spots)
    if found.owners:
        yield ""
        yield f"Owners: {', '.join(found.owners)}"


def _markdown(found: Impact) -> Iterator[str]:
    yield f"### Impact of {literal(with_column(found.root, found.column))}"
    yield ""
    yield _summary(found)
    yield from _past(found)
    yield from dashboards.in_markdown([each for each in found.assets if each.charts or each.kind == "chart"])
    if found.assets:
        yield ""
        rows = [
            (
                literal(dashboards.named(each)),
                literal(each.kind),
                str(each.depth),
                "; ".join(filter(None, [markdown.listed(each.columns), how(each), _effect(each) * bool(found.column)])),
                markdown.listed(each.owners) or "none",
                times.in_words(each.last_run.at) if each.last_run else "unknown",
                " → ".join(literal(typed.title(name)) for name in each.path[1:-1]),
            )
            for each in found.assets
        ]
        yield from markdown.table(
            ("Asset", "Kind", "Steps", "Hits", "Owners", "Last run", "Through"), rows, limits.DRAWN_EDGES
        )
    if jobs := _jobs(found):
        yield ""
        cells = [(literal(j.job), _job_effect(j), literal(j.how), markdown.listed(j.owners) or "none") for j in jobs]
        yield from markdown.table(("Job", "Effect", "How", "Owners"), cells, limits.DRAWN_EDGES)
    if found.stale:
        yield from ("", literal(_stale(found)))
    yield from blind_spots.in_markdown(found.blind_spots)


def gaps(
    context: typer.Context,
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help=", ".join(_GAP_KINDS))] = None,
    limit: Annotated[int | None, typer.Option(min=0, metavar="N", help="[default: 20; all with --json]")] = None,
    as_json: AsJson = False,
) -> None:
    """List where lineage is missing or uncertain.

    The assets with the most downstream of them come first.

    $ headwater gaps --kind no_owner
    """
    if kind not in (None, *_GAP_KINDS):
        raise UsageError(f"There is no kind {shortened(kind or '')!r}.", hint="These exist:", candidates=_GAP_KINDS)
    with existing_hub(context) as hub:
        report = hub.gaps(
            kind=cast(WeaknessKind | None, kind), limit=limits.HITS_SHOWN if limit is None and not as_json else limit
        )
    if as_json:
        show_json(report)
        return
    show(
        ", ".join(f"{count:,} {each.replace('_', ' ')}" for each, count in report.counts.items() if count) or "No gaps."
    )
    # Where there are blind spots, missing owners are only counted, so that they can't bury those.
    listed = [gap for gap in report.gaps if gap.kind != "no_owner"] or report.gaps
    for gap in listed:
        feeds = f"{gap.used_by:,}{'+' * (gap.used_by >= limits.USES_COUNTED)} downstream"
        show(
            f"{gap.fqn or gap.job or 'Any asset'}  {gap.kind.replace('_', ' ')} · {feeds}"
            + f" · {gap.job}" * bool(gap.fqn and gap.job)
        )
        if gap.kind != "no_owner":
            show(f"    {gap.detail}")
        if gap.kind == "possible_duplicate":
            show(f"    {gap.hint}")
    if len(listed) < len(report.gaps):
        show("`--kind no_owner` lists the assets with no owner.")
    elif report.truncated:
        show(f"Cut off at {len(report.gaps):,}. --kind narrows it, and --json gives them all.")
    for each, hint in {gap.kind: gap.hint for gap in listed if gap.kind != "possible_duplicate"}.items():
        show(f"For {each.replace('_', ' ')}: {hint}")
