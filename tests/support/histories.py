"""Long random histories of a few jobs, and all that a hub answers about the present."""

import msgspec

from tests.support import events as ev

TABLES = ["a", "b", "c", "d", "e"]
PATH = "s3://lake/p"
DAYS = 60
_LIFE_CYCLES = [
    *["START COMPLETE"] * 12,
    *["COMPLETE", "START", "START FAIL", "START RUNNING COMPLETE", "START COMPLETE ABORT", "FAIL", "OTHER"],
    *["START FAIL START COMPLETE", "START COMPLETE START FAIL", "START COMPLETE START COMPLETE"],
]


def _output(dice, name):
    facets = {}
    if dice.random() < 0.4:
        facets["columnLineage"] = ev.column_lineage(x=f"{dice.choice(TABLES)}.{dice.choice('xy')}")
    if dice.random() < 0.4:
        facets["schema"] = ev.schema("x", *dice.sample("yz", dice.randint(0, 2)))
    if dice.random() < 0.3:
        facets["ownership"] = {"owners": [{"name": dice.choice(["ana", "bo"])}]}
    if dice.random() < 0.2:
        facets["documentation"] = {"description": dice.choice(["daily", "hourly"])}
    if name == PATH and dice.random() < 0.5:
        facets["symlinks"] = dice.choice([ev.symlinks("a"), ev.symlinks("a"), {"_deleted": True}])
    if change := dice.choice([None] * 8 + ["OVERWRITE", "DROP", "DROP", "RENAME"]):
        return ev.lifecycle(name, change, dice.choice(TABLES) if change == "RENAME" else None, **facets)
    return ev.dataset(name, **facets)


def _work(dice):
    """Inputs, outputs and job facets."""
    names = [*TABLES, PATH]
    inputs = [
        ev.dataset(name, **dice.choice([{}, {}, {"schema": ev.schema(dice.choice("xy"))}]))
        for name in dice.sample(names, dice.choice([0, 1, 1, 1, 2]))
    ]
    if dice.random() < 0.15:
        source, target = dice.sample(TABLES, 2)
        return [source], [target], {"sql": {"query": f"INSERT INTO shop.dw.{target} SELECT x FROM shop.dw.{source}"}}
    return inputs, [_output(dice, name) for name in dice.sample(names, dice.choice([0, 1, 1, 1, 1, 2]))], {}


def _run(dice, job, run_id, time, work, parent, *, streaming):
    kinds = dice.choice(_LIFE_CYCLES).split()
    if streaming and dice.random() < 0.3:
        kinds[1:1] = ["RUNNING"] * 30
    for kind in kinds:
        inputs, outputs, facets = ([], [], {}) if dice.random() < 0.05 else work
        event = ev.event(kind, job, time, inputs, outputs, run_id=run_id, parent=parent, streaming=streaming, **facets)
        if event["outputs"] and dice.random() < 0.1:
            told = dice.choice(
                [
                    {"dataQualityMetrics": {"rowCount": dice.randrange(100)}},
                    {"dataQualityAssertions": {"assertions": [{"assertion": dice.choice("uv"), "success": time > 20}]}},
                ]
            )
            event["outputs"][0] = event["outputs"][0] | {"outputFacets": told}
        yield event
        time += dice.choice([0.001, 0.01, 0.01, 0.3])


def history(dice):
    """Jobs repeat a few pieces of work at their own pace, alone or under the runs of others."""
    events, shared, earlier = [], [_work(dice) for _ in range(2)], {}
    for job in ["app", "j", "k"][: dice.randint(1, 3)]:
        usual, streaming = [*shared, *[_work(dice)] * 6], dice.random() < 0.2
        pace, jitter = dice.choice([1, 2, 3, 4]), dice.choice([0, 0, 1])
        above, under_one = dice.choice([None, *earlier]), dice.random() < 0.2
        earlier[job], work = [], dice.choice(usual)
        for number, day in enumerate(range(dice.randrange(10), dice.randrange(20, DAYS), pace)):
            time, parent = day + jitter * dice.random() + 0.002 * len(earlier), None
            if above:
                begun = [run for run, at in earlier[above] if at <= time] or ["unheard of"]
                parent = ev.reference(above, begun[0 if under_one else -1])
            work = dice.choice([work] * 30 + usual)
            events += _run(dice, job, f"r{number}", time, work, parent, streaming=streaming)
            earlier[job].append((f"r{number}", time))
        if dice.random() < 0.2:
            inputs, outputs, facets = dice.choice(usual)
            events.append(ev.declaration(job, dice.randrange(DAYS) + 0.5, inputs, outputs, **facets))
    return events


def _without_usage(impact):
    for each in (impact, *impact.assets):
        each.usage = None
    return impact


def present(hub):
    """All but what tells of earlier runs and reads."""
    tables = ev.exported(hub)
    del tables["runs"], tables["run_assets"]
    found = {"tables": tables, "gaps": hub.gaps(), "search": hub.search("").hits, "owned": hub.search(owner="ana").hits}
    for asset in (row["fqn"] for row in tables["assets"]):
        shown = hub.show(asset, runs=1)
        operational, technical = shown.operational, shown.technical
        traces = [ask(asset, ever=ever) for ask in (hub.upstream, hub.downstream) for ever in (False, True)]
        found[asset] = {
            "traces": [sorted(map(repr, trace.edges)) for trace in traces],
            "impact": _without_usage(hub.impact(asset)),
            "meaning": (shown.business, shown.names, shown.dropped),
            "technical": technical,
            "latest": (operational.freshness.last_written_at, operational.assertions),
        }
    for job in (row["job"] for row in tables["jobs"]):
        shown = hub.show(job=job, runs=1)
        found[job] = shown.technical, shown.business, [(run.run_id, run.state) for run in shown.operational.runs]
    return msgspec.to_builtins(found)
