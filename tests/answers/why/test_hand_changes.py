"""A statement in a query history that changes a table, and is no recurring job's, is a suspect."""

import pytest

from tests.support import events as ev
from tests.support.query_history import read, short, snowflake_rows

APPENDS = ["DELETE FROM t WHERE day = '{}'", "INSERT INTO t (a, b) SELECT a, b FROM s WHERE day = '{}'"]
REPLACES = ["CREATE OR REPLACE TABLE t AS SELECT a, b FROM s"]
FIX = "UPDATE t SET a = 0 WHERE b = 5"


def suspects(hub, load, *fixes, at=4.5, column=None, **shared):
    report = "CREATE OR REPLACE TABLE report AS SELECT a, b FROM t"
    nights = [snowflake_rows(*(each.format(night) for each in load), report, start=night) for night in range(6)]
    read(hub, *nights, *([snowflake_rows(*fixes, start=at, **{"user_name": "BOB"} | shared)] if fixes else []))
    return hub.why("report", at=ev.day(5.2), column=column).suspects


@pytest.mark.parametrize(
    "fixes", [[FIX], [FIX] * 3, ["INSERT INTO t VALUES (1, 2)"], ["INSERT INTO t SELECT * FROM u"], [APPENDS[0]]]
)
def test_it_says_who_and_how_many_rows(local_hub, fixes):
    [suspect] = suspects(local_hub, APPENDS, *fixes, rows_updated=412)
    assert (short(suspect.fqn), {each.reason for each in suspect.signals}) == ("t", {"manual_change"})
    assert suspect.detail.startswith("BOB ran ")
    assert "412 rows" in suspect.detail


@pytest.mark.parametrize(
    ("load", "fixes", "options"),
    [
        (APPENDS, [], {}),
        ([*APPENDS, FIX], [], {}),
        (REPLACES, [FIX], {}),
        (APPENDS, [FIX], {"at": 5.1}),
        (APPENDS, [FIX], {"column": "b"}),
        (APPENDS, [FIX], {"rows_updated": 0}),
        (APPENDS, ["BEGIN", FIX, "ROLLBACK"], {}),
        (APPENDS, [FIX], {"execution_status": "FAIL"}),
    ],
)
def test_what_recurs_or_left_no_trace_is_no_suspect(local_hub, load, fixes, options):
    assert suspects(local_hub, load, *fixes, **options) == []
