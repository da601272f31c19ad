"""The work of a question, counted in calls, grows no faster than the estate that it must read."""

import cProfile
import json
import pstats
from contextlib import ExitStack

import pytest

import headwater
from benchmarks.scaling.cases import QUESTIONS
from benchmarks.scaling.estate import Estate, Size, save
from headwater.answers.assets.tags import TagPropagation
from headwater.sources.analysis.ordering import _Ordering
from tests.support.database import reading

_TIMES = 4
_SMALLER = {"width": 40, "depth": 20, "assets": 5}


@pytest.fixture(scope="module")
def estates(tmp_path_factory):
    made = {}

    def grown(way):
        for number in () if way in made else (_SMALLER[way], _TIMES * _SMALLER[way]):
            folder = tmp_path_factory.mktemp(way)
            hub = stack.enter_context(headwater.connect(folder / "hub.db"))
            made.setdefault(way, []).append(estate := Estate(hub, Size(**{way: number}), folder))
            estate.fill()
        return made[way]

    with ExitStack() as stack:
        yield grown


def calls(name, estate):
    QUESTIONS[name].work(estate)  # which imports, and brings indexes up to date
    (profile := cProfile.Profile()).runcall(QUESTIONS[name].work, estate)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    ("way", "name"),
    [
        *(("width", name) for name in ("show", "why", "status", "unused", "check", "profile-plan")),
        *(("depth", name) for name in ("upstream --column", "impact --column", "gaps", "status", "show")),
    ],
)
def test_it_is_linear(estates, way, name):
    small, large = (calls(name, estate) for estate in estates(way))
    assert large <= 1.05 * _TIMES * small


@pytest.mark.parametrize(("way", "name"), [("width", "search to browse"), ("assets", "show --job"), ("assets", "why")])
def test_it_is_the_same(estates, way, name):
    small, large = (calls(name, estate) for estate in estates(way))
    assert large <= 1.05 * small


def test_describing_every_column_is_linear(estates):
    counts = []
    for estate in estates("width"):
        columns = {name: {"description": "A number."} for name in estate.size.columns}
        files = {"catalog.yml": f"assets: {json.dumps({estate.last: {'columns': columns}})}"}
        (profile := cProfile.Profile()).runcall(estate.ingest, files)
        counts.append(pstats.Stats(profile).total_calls)
        assert len(estate.hub.show(estate.last).business.columns) == estate.size.width
    assert counts[1] <= 1.05 * _TIMES * counts[0]


def test_ordering_a_chain_of_sql_files_is_linear(local_hub, tmp_path, monkeypatch):
    looks, waits, count = [], _Ordering._waits, 40
    monkeypatch.setattr(_Ordering, "_waits", lambda *given: looks.append(1) or waits(*given))
    files = {f"t{n}.sql": f"CREATE TABLE t{n} AS SELECT * FROM t{n - 1}" for n in range(1, count)}
    local_hub.ingest(save(tmp_path, files | {"t0.sql": "CREATE TABLE t0 AS SELECT id FROM raw"}))
    assert len(local_hub.upstream(f"t{count - 1}", column="id").edges) == count
    assert len(looks) <= 3 * count


def test_a_long_chain_is_counted_exactly(estates):
    estate = estates("depth")[0]
    used_by = {gap.fqn: gap.used_by for gap in estate.hub.gaps().gaps}
    assert len(used_by) > estate.size.depth
    assert used_by == {asset: len(estate.hub.downstream(asset).nodes) - 1 for asset in used_by}


def test_the_shared_walks_find_the_same_sensitive_columns_as_separate_ones(estates):
    estate = estates("depth")[0]
    assets = [node.fqn for node in estate.hub.upstream(estate.last).nodes]
    with reading(estate.hub) as session:
        apart = {asset: TagPropagation(session).sensitive_columns(asset) for asset in assets}
        assert list(apart.values()).count({"c1"}) == estate.size.depth
        for order in (assets, assets[::-1], assets[::2] + assets[1::2]):
            tags = TagPropagation(session)
            assert {asset: tags.sensitive_columns(asset) for asset in order} == apart
        every = TagPropagation(session).every_sensitive_column()
        assert {asset: every.get(asset, set()) for asset in assets} == apart


def test_assets_in_and_above_a_cycle_are_counted_exactly(local_hub):
    for source, target in ["ab", "bc", "cd", "db", "de", "ef"]:
        local_hub.link(f"custom:{source}", to=f"custom:{target}")
    used_by = {gap.fqn[-1]: gap.used_by for gap in local_hub.gaps(kind="no_owner").gaps}
    assert used_by == {"a": 5, "b": 4, "c": 4, "d": 4, "e": 1, "f": 0}
