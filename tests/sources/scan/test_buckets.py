"""s3fs against moto's server, and gcsfs against an emulator, both on loopback."""

import gzip
import io
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.scans import columns, rows, scanned


def parquet(table):
    pq.write_table(pa.table(table), written := io.BytesIO())
    return written.getvalue()


@pytest.mark.parametrize(("scheme", "prefix"), [("s3", "s3"), ("gs", "gcs")])
def test_a_bucket(local_hub, request, scheme, prefix):
    files = request.getfixturevalue(scheme)
    files.pipe_file("lake/events/day=1/part-0.parquet", parquet({"id": [1, 2]}))
    files.pipe_file("lake/events/day=2/part-0.parquet", parquet({"id": [3]}))
    files.pipe_file("lake/in/my prices.csv.gz", gzip.compress(b"sku;price\na;1\n"))
    files.pipe_file("lake/in/cut.parquet", b"PAR1")
    found, _ = scanned(f"{scheme}://lake")
    assert {name: (rows(facets), columns(facets)) for name, facets in found.items()} == {
        "events": (3, {"id": "int64", "day": "int64"}),
        "my prices.csv.gz": (1, {"sku": "string", "price": "int64"}),
    }
    assert found["events"]["dataQualityMetrics"]["lastUpdated"].endswith("Z")
    report = local_hub.scan(f"{scheme}://lake/", f"{scheme}://lake/typo")
    assert (report.accepted, report.rejected) == (2, 2)
    assert local_hub.upstream("events").root == f"{prefix}:lake.events"
    assert local_hub.scan(f"{scheme}://lake/events/day=2", f"{scheme}://lake/in/my prices.csv.gz").duplicates == 2
    files.pipe_file("lake/events/day=3/part-0.parquet", parquet({"id": [4]}))
    assert local_hub.scan(f"{scheme}://lake").accepted == 1


def test_only_the_end_of_a_parquet_object_is_fetched(s3, monkeypatch):
    from s3fs import S3File

    s3.pipe_file("lake/big.parquet", parquet({"blob": [os.urandom(1_000) for _ in range(3_000)]}))
    fetched, fetch = [], S3File._fetch_range
    monkeypatch.setattr(S3File, "_fetch_range", lambda *call: fetched.append(call[2] - call[1]) or fetch(*call))
    assert rows(scanned("s3a://lake/big.parquet")[0]["big.parquet"]) == 3_000
    assert 0 < sum(fetched) < 100_000


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_bucket_is_profiled(local_hub, request, scheme):
    files = request.getfixturevalue(scheme)
    files.pipe_file("lake/events/day=1/part-0.parquet", parquet({"price": list(range(20))}))
    lines = "".join(f"a{n};{n}\n" for n in range(20))
    files.pipe_file("lake/in/my prices.csv.gz", gzip.compress(f"sku;price\n{lines}".encode()))
    assert local_hub.profile(f"{scheme}://lake").problems == []
    for name in ("events", "in/my prices.csv.gz"):
        history = local_hub.show(f"{scheme}://lake/{name}", column="price").operational.values.history
        assert [each.points[0].value for each in history if each.metric == "sum"] == [190]
