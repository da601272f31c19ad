"""The dashboards that a change reaches, each with its charts, as `impact` and `check` list them."""

from collections.abc import Iterator

from headwater.cli.render import markdown
from headwater.cli.render.markdown import literal
from headwater.cli.terminal import first
from headwater.model import limits
from headwater.model.results.findings import Affected


def named(affected: Affected) -> str:
    return f"{affected.name} ({affected.fqn})" if affected.name else affected.fqn


def placed(assets: list[Affected]) -> dict[str, Affected]:
    """The charts that are listed under a dashboard, by FQN."""
    on_dashboards = {chart for each in assets for chart in each.charts}
    return {each.fqn: each for each in assets if each.fqn in on_dashboards}


def chart_names(dashboard: Affected, charts: dict[str, Affected]) -> list[str]:
    return [(charts[each].name or each) + " (possibly)" * charts[each].possibly for each in dashboard.charts]


def in_words(assets: list[Affected]) -> Iterator[str]:
    charts = placed(assets)
    lines = []
    for each in (each for each in assets if each.fqn not in charts):
        facts = [named(each), "possibly" * each.possibly, ", ".join(each.owners) or "no owner", each.url]
        lines += [f"  {' · '.join(filter(None, facts))}", *(f"    chart {name}" for name in chart_names(each, charts))]
    yield from ["Dashboards and charts:", *first(lines, limits.DRAWN_EDGES)] if lines else []


def in_markdown(assets: list[Affected]) -> Iterator[str]:
    charts = placed(assets)
    rows = [
        (
            literal(named(each)) + " (possibly)" * each.possibly,
            markdown.listed(chart_names(each, charts)),
            markdown.listed(each.owners),
        )
        for each in assets
        if each.fqn not in charts
    ]
    yield from ["", *markdown.table(("Dashboard", "Charts", "Owners"), rows, limits.DRAWN_EDGES)] if rows else []
