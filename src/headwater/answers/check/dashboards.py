"""The dashboards and charts that a proposal breaks, or may break."""

from msgspec.structs import replace

from headwater.answers.impact.affected import impact_among
from headwater.answers.impact.readers import Readers
from headwater.model.results.findings import Affected, ColumnChange


def dashboards(stored: Readers, changes: list[ColumnChange]) -> list[Affected]:
    """Dashboards come first. One that the proposal mends, or that only a mended reader leads to, is left out."""
    found: dict[str, Affected] = {}
    for change in (each for each in changes if each.users or each.unknown):
        broken, doubtful = ({reader.fqn for reader in each} for each in (change.users, change.unknown))
        reached = impact_among(stored, change.fqn, None if change.change == "added" else change.column).assets
        charts: dict[str, Affected] = {}
        for each in reversed([each for each in reached if each.kind in ("report", "chart")]):
            own = [charts[name] for name in each.charts if name in charts]
            is_broken = (not each.possibly and not broken.isdisjoint(each.path)) or any(not c.possibly for c in own)
            if is_broken or own or not (broken | doubtful).isdisjoint(each.path[1:]):
                old = found.get(each.fqn)
                charts[each.fqn] = replace(each, possibly=not is_broken)
                listed = sorted({*(chart.fqn for chart in own), *(old.charts if old else ())})
                found[each.fqn] = replace(old if old and not old.possibly else charts[each.fqn], charts=listed)
    return sorted(found.values(), key=lambda each: (each.kind != "report", each.possibly, each.name or each.fqn))
