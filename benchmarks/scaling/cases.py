"""What is asked of a full hub, or added to it. The first word of a question's name is its route."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from headwater.hub.operation import Query
from headwater.hub.operations import by_route
from headwater.model.access import Right

from .estate import NAMESPACE, SHARED, TODAY, Estate, lines, run, table

EARLIER = TODAY - timedelta(hours=1)
UPSTREAM = "depth"
EVERY_ASSET = "depth assets"
EVERYTHING = "history width depth assets"


class Case(NamedTuple):
    work: Callable[[Estate], object]
    reads: str = ""
    """The ways of growing in which it must read more, however short its answer is."""
    cites: Callable[[Any], int] = lambda answer: 1
    """The number of records that its answer vouches for, and that it must therefore hash."""


def _checked(e: Estate) -> object:
    """A column is dropped from the first table."""
    narrower = e.size._replace(width=e.size.width - 1)
    return e.hub.check(e.saved({"first.sql": narrower.statement(0, 1)}), namespace=NAMESPACE, dialect="snowflake")


def _one_event(e: Estate, days_ago: float) -> None:
    night = TODAY - timedelta(days=days_ago) + timedelta(minutes=e.number())
    e.ingest({"one.jsonl": lines([run(e.size, 0, 1, night)])})


QUESTIONS = {
    "upstream": Case(lambda e: e.hub.upstream(e.last)),
    "upstream --depth 1": Case(lambda e: e.hub.upstream(e.last, depth=1)),
    "upstream --column": Case(lambda e: e.hub.upstream(e.last, column="C1"), "width"),
    "upstream --at": Case(lambda e: e.hub.upstream(e.last, at=EARLIER)),
    "upstream --ever": Case(lambda e: e.hub.upstream(e.last, ever=True)),
    "downstream": Case(lambda e: e.hub.downstream(SHARED)),
    "downstream --column": Case(lambda e: e.hub.downstream(e.first, column="C1"), "width"),
    "impact": Case(lambda e: e.hub.impact(SHARED), "width"),
    "impact --column": Case(lambda e: e.hub.impact(e.first, column="C1"), "width"),
    "gaps": Case(lambda e: e.hub.gaps(), f"width {EVERY_ASSET}"),
    "why": Case(lambda e: e.hub.why(e.last), f"width {UPSTREAM}"),
    "why --column": Case(lambda e: e.hub.why(e.last, column="C1"), f"width {UPSTREAM}"),
    "diff": Case(lambda e: e.hub.diff(from_=EARLIER), f"width {EVERY_ASSET}"),
    "diff ASSET": Case(lambda e: e.hub.diff(e.last, from_=EARLIER), f"width {UPSTREAM}"),
    # Only the readers of SHARED tell its columns.
    "explain": Case(lambda e: e.hub.explain(e.last, column="C1", where="C0 = 1"), "width assets"),
    "recipes": Case(lambda e: e.ask("recipes", asset=e.last, column="C1"), "assets"),
    "check": Case(_checked, "width depth"),
    "status": Case(lambda e: e.hub.status(), f"width {EVERY_ASSET}"),
    "overview": Case(lambda e: e.ask("overview"), EVERY_ASSET),
    "starting-points": Case(lambda e: e.ask("starting-points"), EVERY_ASSET),
    "unused": Case(lambda e: e.hub.unused(), f"width {EVERY_ASSET}"),
    "show": Case(lambda e: e.hub.show(e.last), UPSTREAM),  # for the tags that it inherits
    "show --column": Case(lambda e: e.hub.show(e.last, column="C1"), f"width {UPSTREAM}"),
    "show --job": Case(lambda e: e.hub.show(job=e.job)),
    "show --job NAME": Case(lambda e: e.hub.show(job="load_0_1"), EVERY_ASSET),
    "graph": Case(lambda e: e.ask("graph", asset=e.first), "assets"),  # it counts the readers of SHARED
    "graph with columns": Case(lambda e: e.ask("graph", asset=e.first, columns=[e.fqn(e.first)]), "assets"),
    "search": Case(lambda e: e.hub.search("report0", limit=20)),
    "search for a name": Case(lambda e: e.hub.search("dw.t0_0", limit=20), "width"),
    "search --tag": Case(lambda e: e.hub.search(tag="pii"), "width"),
    "search to browse": Case(lambda e: e.hub.search(platform="snowflake", limit=20), EVERY_ASSET),
    "search-filters": Case(lambda e: e.ask("search-filters"), EVERY_ASSET),
    "job-search": Case(lambda e: e.ask("job-search", text="load_0_1"), EVERY_ASSET),
    "path": Case(lambda e: e.ask("path", asset=e.first, to=e.last)),
    "link-details": Case(lambda e: e.ask("link-details", source=table(0, 0), target=e.first)),
    "corrections": Case(lambda e: e.ask("corrections", asset=e.first), "assets"),
    "twins": Case(lambda e: e.ask("twins"), EVERY_ASSET),
    "alias-plan": Case(lambda e: e.ask("alias-plan", name=e.first, shown=SHARED)),
    "titles": Case(lambda e: e.ask("titles", assets=[e.fqn(e.last)])),
    "log-position": Case(lambda e: e.ask("log-position")),
    "lookup": Case(lambda e: e.ask("lookup", asset="T0_1")),
    "raw-events": Case(lambda e: e.ask("raw-events", job=e.job)),
    "entries": Case(lambda e: e.hub.entries()),
    "rejected": Case(lambda e: e.hub.rejected()),
    "sources": Case(lambda e: e.hub.sources()),
    "token/list": Case(lambda e: e.hub.token_list()),
    "receipt": Case(lambda e: e.hub.receipt(e.last), cites=lambda r: sum(s.last - s.first + 1 for s in r.seals)),
    "verify": Case(lambda e: e.hub.verify(), EVERYTHING),
    # What sources ask while they read.
    "callers": Case(lambda e: e.ask("callers", titles=["refresh"])),
    "declared-jobs": Case(lambda e: e.ask("declared-jobs", namespace="files", names=[e.fqn(e.last)]), EVERY_ASSET),
    "fuller-names": Case(lambda e: e.ask("fuller-names", names=[e.fqn(e.last)])),
    "job-edges": Case(lambda e: e.ask("job-edges", jobs=[("bench", "load_0_1", "")])),
    "position": Case(lambda e: e.ask("position", key="none")),
    "profile-plan": Case(lambda e: e.ask("profile-plan", names=[e.fqn(e.last)]), f"width {UPSTREAM}"),
    "routines": Case(lambda e: e.ask("routines", names=[e.fqn(e.last)])),
    "schemas": Case(lambda e: e.ask("schemas", assets=[e.fqn(e.last)])),
    "settings": Case(lambda e: e.ask("settings")),
}

WRITES = {
    "export": Case(lambda e: e.hub.export(e.saved({})), EVERYTHING),
    "backup": Case(lambda e: e.hub.backup(e.saved({}) / "hub.backup"), EVERYTHING),
    "prune --dry-run": Case(lambda e: e.hub.prune(before=EARLIER, dry_run=True), EVERYTHING),
    "annotate": Case(lambda e: e.hub.annotate(e.last, column="C0", description=f"Take {e.number()}."), "width"),
    "link": Case(lambda e: e.hub.link(table(0, 0), to=f"slides{e.number()}")),
    "one more event": Case(lambda e: _one_event(e, 0), "width"),
    "a late event": Case(lambda e: _one_event(e, 1.5), "width"),
}


def unasked() -> list[str]:
    """The routes of the questions that have no case."""
    asked = {name.split()[0] for name in QUESTIONS}
    questions = [route for route, kind in by_route().items() if issubclass(kind, Query) or kind.right == Right.READ]
    return [route for route in questions if route not in asked]
