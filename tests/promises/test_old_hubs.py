"""A hub that a release wrote opens in every later one, and gives the answers that it gave."""

import gzip
import json
import typing
from importlib.metadata import version
from pathlib import Path

import httpx
import pytest

import headwater
from headwater.model.log.records import Edit, RecordKind
from headwater.store.log import log
from tests.promises.old_hubs import HUBS, answers, differences, write_key
from tests.support import events as ev
from tests.support.database import reading
from tests.support.full_hub import rows_of
from tests.support.postgres import execute
from tests.support.servers import served

# The answers that are meant to differ from a release's. Each has its entry in CHANGELOG.md.
MENDED = {
    "0.1.0": [
        # The first schema always names its run.
        "/answers/14/technical/schema_history/0/run: was None, and is 'c0'",
        # Each writer of a table has its own cadence.
        "/answers/14/operational/freshness/usual_interval_seconds: was 6912.0, and is 86400.0",
    ],
}


def unpacked(path):
    return gzip.decompress(path.read_bytes())


@pytest.mark.parametrize("form", ["as it was stored", "from its backup"])
@pytest.mark.parametrize("folder", sorted(HUBS.iterdir()), ids=lambda folder: folder.name)
def test_it_answers_verifies_and_goes_on(folder, form, location, tmp_path, monkeypatch):
    monkeypatch.setenv("HEADWATER_KEY_FILE", write_key(tmp_path / "key"))
    record = json.loads((folder / "answers.json").read_text("utf-8"))
    if form == "from its backup":
        (tmp_path / "backup").write_bytes(unpacked(folder / "backup.gz"))
        with headwater.connect(location) as hub:
            hub.restore(tmp_path / "backup")
    elif "://" in location:
        execute(location, unpacked(folder / "postgres.sql.gz").decode())
    else:
        Path(location).write_bytes(unpacked(folder / "sqlite.db.gz"))

    with headwater.connect(location) as hub:
        for _ in ("as it is", "rebuilt"):
            given = answers(hub, record["questions"], record["now"])
            assert differences(record["expected"], given) == MENDED.get(folder.name, [])
            assert hub.verify(folder / "receipt.json").faults == []
            hub.rebuild()
        ev.send(hub, ev.run("clean", 21, "raw", "orders", run_id="c21"))
        assert {edge.run for edge in hub.upstream("dw.orders", depth=1).edges} == {"c21"}
        assert hub.prune(before=ev.day(21)).runs
        assert (hub.verify().faults, hub.receipt("dw.orders").seals[-1].last) == ([], hub.verify().records)
    with served(location) as url:
        headers = [{}, {"Authorization": f"Bearer {record['token']}"}]
        assert [httpx.get(f"{url}/api/v1/overview", headers=each).status_code for each in headers] == [401, 200]


def test_this_version_has_a_hub_with_every_table_and_kind_of_record(tmp_path):
    (tmp_path / "hub.db").write_bytes(unpacked(HUBS / version("headwater") / "sqlite.db.gz"))
    assert [name for name, rows in rows_of(str(tmp_path / "hub.db")).items() if not rows] == []
    with headwater.connect(tmp_path / "hub.db") as hub, reading(hub) as session:
        assert {record.kind for record in log.every_record(session)} == set(RecordKind)
        edits = {json.loads(record.body)["edit"] for record in log.edits(session)}
    assert edits == {kind.__struct_config__.tag for kind in typing.get_args(Edit)}


def test_only_an_added_field_or_another_order_is_no_difference():
    old = {"edges": [{"source": "a"}, {"source": "b"}]}
    assert differences(old, {"edges": [{"source": "b", "more": 1}, {"source": "a"}]}) == []
    for edges in ([{"source": "a"}, {"source": "a"}], [{"source": "a"}], [{"source": "a"}, {}]):
        assert differences(old, {"edges": edges})
