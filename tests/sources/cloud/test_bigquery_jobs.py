import csv
import io
import json

import pytest

from headwater.model.masking.literals import fingerprint, without_literals
from headwater.sources.google.payloads import Payloads
from headwater.sources.io.json_records import record_of
from tests.support.cloud import ANONYMOUS, PROJECT, USER, Job, at, bq, column_edges, edges, exported, ingest

FORMATS = ["audit", "legacy", "api", "row"]
REPORT = {"requestor": "looker_studio", "looker_studio_report_id": "r-1"}


def tables(*pairs):
    return {tuple(name if ":" in name else bq(name) for name in pair.split(">")) for pair in pairs}


def jobs(hub):
    return {run["job"] for run in exported(hub, "runs")}


QUERIES = [
    (Job("SELECT id FROM a.s", "b.t", ["a.s"]), ["a.s>b.t"]),
    (Job("SELECT id FROM a.s", "b.t$20260210", ["a.s@1700000000000"]), ["a.s>b.t"]),
    (Job("SELECT id FROM a.s", "_mine.anon_users", ["a.s"]), ["a.s>_mine.anon_users"]),
    (Job("SELECT id FROM a.s", "_scripts.t", ["a.s"]), ["a.s>_scripts.t"]),
    (Job("SELECT id FROM a.s", ANONYMOUS, ["a.s"]), []),
    (Job("SELECT id FROM a.v", "b.t", ["a.base"], views=["a.v"]), ["a.base>b.t", "a.v>b.t"]),
    (
        Job("WITH s AS (SELECT id FROM a.s) SELECT * FROM s JOIN `o-1.a.u` USING (id)", "b.t", type="SELECT"),
        ["a.s>b.t", "bigquery:o-1.a.u>b.t"],
    ),
    (Job("SELECT id FROM `corp.example:lib.a.s`", "b.t"), ["bigquery:`corp.example:lib`.a.s>b.t"]),
    (Job("UPDATE b.t SET n = s.n FROM a.s WHERE t.id = s.id", "b.t", ["a.s", "b.t"]), ["a.s>b.t"]),
    (Job("DELETE FROM b.t WHERE id IN (SELECT id FROM a.s)", None, ["a.s", "b.t"]), ["a.s>b.t"]),
    (Job("INSERT b.t VALUES (1, 'x')", "b.t"), []),
    (Job("CREATE VIEW b.v AS SELECT id FROM a.s", type="CREATE_VIEW"), ["a.s>b.v"]),
    (Job("CREATE MATERIALIZED VIEW b.v AS SELECT id FROM a.s", "b.v", type="CREATE_MATERIALIZED_VIEW"), ["a.s>b.v"]),
    (Job("CREATE TABLE b.t CLONE a.s", "b.t", type="CREATE_TABLE"), ["a.s>b.t"]),
    (
        Job(
            "CREATE EXTERNAL TABLE b.t OPTIONS (format = 'CSV', uris = ['gs://k/d/*'])",
            "b.t",
            type="CREATE_EXTERNAL_TABLE",
        ),
        ["gcs:k.d/*>b.t"],
    ),
    (
        Job(
            "EXPORT DATA OPTIONS (uri = 'gs://k/out/x-*.csv', format = 'CSV') AS SELECT id FROM a.s",
            None,
            ["a.s"],
            type="EXPORT_DATA",
        ),
        ["a.s>gcs:k.`out/x-*.csv`"],
    ),
    (
        Job("LOAD DATA INTO b.t FROM FILES (format = 'CSV', uris = ['gs://k/a.csv'])", "b.t", type="LOAD_DATA"),
        ["gcs:k.`a.csv`>b.t"],
    ),
    (Job("ALTER TABLE a.s RENAME TO t", "a.s", type="ALTER_TABLE"), ["a.s>a.t"]),
    (Job("CREATE PROCEDURE a.p() BEGIN INSERT b.t SELECT 1 FROM a.s; END", type="CREATE_PROCEDURE"), []),
    (Job("INSERT b.t SELECT 1 FROM a.s; SELECT 1", None, ["a.s"], type="SCRIPT"), []),
    (Job("SELECT id FROM a.s", "b.t", ["a.s"], error={"message": "No."}), []),
    (Job("SELECT id FROM a.s", "b.t", ["a.s"], state="RUNNING"), []),
    (Job("SELECT id FROM a.s", ANONYMOUS, ["a.s"], labels=REPORT), ["a.s>custom:looker_studio.r-1"]),
    (Job("SELECT id FROM a.s", ANONYMOUS, labels=REPORT), ["a.s>custom:looker_studio.r-1"]),
    (Job("SELECT id FROM a.s", ANONYMOUS, ["a.s"], labels={"requestor": "looker_studio"}), []),
]


def said(job, format):
    items = Payloads({}).items(record_of("x", json.dumps(getattr(job, format)()).encode()))
    events = [json.loads(item.body) for item in items if hasattr(item, "body")]
    return [(each["eventType"], each["job"], each["inputs"], each["outputs"]) for each in events]


@pytest.mark.parametrize(("job", "expected"), QUERIES, ids=lambda value: getattr(value, "sql", "")[:30])
def test_a_query_in_every_format_is_one_run_with_the_same_edges(local_hub, job, expected):
    assert [said(job, format) for format in FORMATS] == [said(job, "audit")] * 4
    assert ingest(local_hub, *(getattr(job, format)() for format in FORMATS)).rejected == 0
    assert edges(local_hub) == tables(*expected)
    assert len(exported(local_hub, "runs")) == len(said(job, "audit"))


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (
            Job(kind="LOAD", into="b.t$1", sourceUris=["gs://k/d/p*.csv", "gs://k/x.csv"]),
            ["gcs:k.`d/p*.csv`>b.t", "gcs:k.`x.csv`>b.t"],
        ),
        (Job(kind="LOAD", into="b.t"), []),
        (Job(kind="COPY", into="b.t", reads=["a.s", "other.a.u"]), ["a.s>b.t", "bigquery:other.a.u>b.t"]),
        (Job(kind="COPY", into="b.t", reads=[ANONYMOUS]), []),
        (
            Job(kind="EXTRACT", reads=["a.s"], destinationUris=["gs://k/*.avro", "gs://j/d/*"]),
            ["a.s>gcs:k.`*.avro`", "a.s>gcs:j.d/*"],
        ),
    ],
)
def test_loads_copies_and_extracts_and_their_bare_rows(local_hub, job, expected):
    ingest(local_hub, job.row())
    assert edges(local_hub) == set()
    assert [said(job, format) for format in FORMATS[:3]] == [said(job, "audit")] * 3
    ingest(local_hub, job.audit())
    assert (edges(local_hub), len(exported(local_hub, "runs"))) == (tables(*expected), 1)


def test_who_ran_it_rows_written_and_columns(hub):
    sql = "INSERT b.t (day, total) SELECT DATE(made), SUM(n * 1.2) FROM a.s WHERE who = 'Ada Byron' GROUP BY 1"
    ingest(hub, Job(sql, "b.t", ["a.s"], id="j", state="RUNNING").audit())
    assert [run.state for run in hub.show("b.t").operational.runs] == ["RUNNING"]
    ingest(hub, Job(sql, "b.t", ["a.s"], id="j", rows=12).audit())
    [run] = hub.show("b.t").operational.runs
    assert (run.run_id, run.state, run.actor, run.rows, run.duration_seconds) == (
        f"{PROJECT}:j",
        "COMPLETE",
        USER,
        12,
        60,
    )
    [edge] = [edge for edge in hub.upstream("b.t", column="total").edges if edge.type == "DIRECT"]
    assert (edge.source_column, edge.evidence, edge.expression) == ("n", "parsed", "SUM(n * ?)")


@pytest.mark.parametrize(
    ("error", "state"), [({"code": 11, "message": "Bad."}, "FAIL"), ({"reason": "stopped", "message": "Bad."}, "ABORT")]
)
def test_a_failure_is_on_record_against_the_table_in_its_sql(local_hub, error, state):
    ingest(local_hub, Job("INSERT b.t SELECT * FROM a.s", error=error).row())
    assert [(run.state, run.error) for run in local_hub.show("b.t").operational.runs] == [(state, "Bad.")]


def test_views_that_the_log_lists_carry_the_columns(local_hub):
    view = Job("CREATE VIEW a.v AS SELECT n AS m FROM a.s", type="CREATE_VIEW")
    ingest(local_hub, view.audit(), Job("SELECT m FROM a.v", "b.t", ["a.s"], views=["a.v"], minute=5).audit())
    assert column_edges(local_hub) == {(bq("a.s"), "n", bq("a.v"), "m"), (bq("a.v"), "m", bq("b.t"), "m")}
    assert local_hub.show("a.v").technical.format == "view"


def test_a_loads_schema_expands_a_star_and_a_copy_passes_columns_on(local_hub):
    load = Job(
        kind="LOAD", into="a.s", sourceUris=["gs://k/*"], schemaJson='{"fields": [{"name": "n", "type": "INT"}]}'
    )
    query = Job("SELECT * FROM a.s", "b.t", ["a.s"], minute=5)
    ingest(local_hub, query.audit(), Job(kind="COPY", into="c.u", reads=["b.t"], minute=9).audit(), load.audit())
    assert {edge.target for edge in local_hub.downstream("a.s", column="n").edges} == {bq("b.t"), bq("c.u")}


def test_a_month_of_hourly_runs_is_one_job_with_its_columns_throughout(hub):
    def hourly(hour):
        ids = ", ".join(map(str, range(-1, hour % 5)))
        return f"-- run {hour}\nINSERT b.t (n) SELECT n FROM a.s WHERE hour = '{at(hour * 60)}' AND id IN ({ids})"

    ingest(hub, *(Job(hourly(hour), "b.t", ["a.s"], minute=hour * 60).audit() for hour in range(720)))
    assert (len(jobs(hub)), len(exported(hub, "runs"))) == (1, 720)
    [table], [column] = (
        hub.upstream("b.t").edges,
        [e for e in hub.upstream("b.t", column="n").edges if e.type == "DIRECT"],
    )
    assert (column.first_seen, column.last_seen, column.run) == (table.first_seen, table.last_seen, table.run)
    assert "n" in {edge.source_column for edge in hub.upstream("b.t", column="n", at=at(9_000)).edges}


def test_a_new_definition_retires_the_old_and_history_has_each_in_its_time(hub):
    def defined(minute, source, column):
        sql = f"CREATE OR REPLACE TABLE b.t AS SELECT {column} AS n FROM {source}"
        return Job(sql, "b.t", [source], type="CREATE_TABLE_AS_SELECT", minute=minute).audit()

    versions = [("a.s", "x")] * 3 + [("a.s", "y")] * 3 + [("a.s", "x")] * 3 + [("a.u", "z")] * 3
    ingest(hub, *(defined(10 * number, *version) for number, version in reversed(list(enumerate(versions)))))
    assert (edges(hub), len(jobs(hub))) == (tables("a.u>b.t"), 1)
    seen = [hub.upstream("b.t", column="n", at=at(10 * number + 5)).edges for number in range(len(versions))]
    assert [(edge.source, edge.source_column) for [edge] in seen] == [
        (bq(source), column) for source, column in versions
    ]


def test_different_dml_and_appends_add_up_until_the_table_is_replaced(hub):
    def selected(source, minute, disposition):
        return Job(f"SELECT n FROM {source}", "b.t", [source], minute=minute, writeDisposition=disposition)

    inserts = [Job(f"INSERT c.t SELECT n FROM {source}", "c.t", [source]) for source in ("a.s", "a.u")]
    written = [*inserts, selected("a.s", 0, "WRITE_TRUNCATE"), selected("a.u", 5, "WRITE_APPEND")]
    ingest(hub, *(job.audit() for job in written), *(job.row() for job in written))
    assert edges(hub) == tables("a.s>c.t", "a.u>c.t", "a.s>b.t", "a.u>b.t")
    replacing = selected("a.w", 9, "WRITE_TRUNCATE")
    ingest(hub, replacing.row())  # which doesn't say that it replaced anything
    assert edges(hub) >= tables("a.s>b.t", "a.w>b.t")
    ingest(hub, replacing.audit())
    assert (edges(hub), len(exported(hub, "runs"))) == (tables("a.s>c.t", "a.u>c.t", "a.w>b.t"), 5)


def test_a_table_rebuilt_from_itself_keeps_its_sources(local_hub):
    first = Job("CREATE TABLE b.t AS SELECT n FROM a.s", "b.t", ["a.s"])
    again = Job("CREATE OR REPLACE TABLE b.t AS SELECT n FROM b.t JOIN a.u USING (n)", "b.t", ["b.t", "a.u"], minute=5)
    ingest(local_hub, first.audit(), again.audit())
    assert edges(local_hub) == tables("a.s>b.t", "a.u>b.t")
    ingest(local_hub, Job("DROP TABLE b.t", "b.t", type="DROP_TABLE", minute=9).audit())
    assert local_hub.show("b.t").dropped


def test_a_report_is_downstream_of_all_its_charts_and_links_to_itself(hub):
    charts = [("a.s", "n"), ("a.s", "m"), ("a.u", "k"), ("a.s", "n")]
    sent = [
        Job(f"SELECT SUM({column}) AS t0 FROM {table}", ANONYMOUS, [table], labels=REPORT, minute=minute).audit()
        for minute, (table, column) in enumerate(charts)
    ]
    ingest(hub, *sent[:2]), ingest(hub, *sent[2:])
    report = "custom:looker_studio.r-1"
    assert column_edges(hub) == {(bq(table), column, report, "t0") for table, column in charts}
    described = hub.show(report)
    assert (described.kind, "https://lookerstudio.google.com/reporting/r-1" in repr(described)) == ("report", True)


def test_entries_as_a_sink_to_bigquery_and_pythons_client_write_them(local_hub):
    current, legacy = (
        Job("SELECT 1 FROM a.s", "b.t", ["a.s"]).audit(),
        Job("SELECT 1 FROM a.s", "b.u", ["a.s"]).legacy(),
    )
    job = legacy["protoPayload"]["serviceData"]["jobCompletedEvent"]["job"]
    job["jobConfiguration"] |= {"labels": [{"key": "team", "value": "x"}], "load": None}
    job["jobStatus"]["error"] = {"code": None, "message": None}
    rows = [
        {"protopayload_auditlog": {"metadataJson": json.dumps(current["protoPayload"]["metadata"]), "status": None}},
        {
            "protopayload_auditlog": {
                "servicedata_v1_bigquery": legacy["protoPayload"]["serviceData"],
                "metadataJson": None,
            }
        },
        {"proto_payload": Job("SELECT 1 FROM a.s", "b.w", ["a.s"]).audit()["protoPayload"]},
    ]
    ingest(local_hub, *rows)
    assert edges(local_hub) == tables("a.s>b.t", "a.s>b.u", "a.s>b.w")


def test_what_is_not_a_finished_jobs_entry(local_hub):
    job = Job("SELECT 1 FROM a.s", "b.t", ["a.s"])
    dry, read, warned = job.legacy(), job.audit(), job.audit()
    dry["protoPayload"]["serviceData"]["jobCompletedEvent"]["job"]["jobConfiguration"]["dryRun"] = True
    read["protoPayload"]["metadata"] = {"tableDataRead": {"fields": ["n"]}}
    other = {"protoPayload": {"methodName": "storage.objects.get", "metadata": {"job": 3}, "request": {"a": 1}}}
    report = ingest(local_hub, dry, read, other, {"logName": "x", "textPayload": "hello"})
    assert (report.ignored, report.rejected, report.accepted) == (4, 0, 0)
    finished = warned["protoPayload"]["metadata"].pop("jobChange")["job"]
    finished["jobStatus"] |= {"errors": [{"message": "A warning."}], "errorResult": None}
    warned["protoPayload"]["metadata"]["jobInsertion"] = {"job": finished}
    ingest(local_hub, warned)
    assert edges(local_hub) == tables("a.s>b.t")


def test_a_default_dataset_places_a_lone_name_and_nothing_else_does(local_hub):
    placed = Job("SELECT n FROM s", "b.t", defaultDataset="projects/other/datasets/a")
    [problem] = ingest(local_hub, placed.audit(), Job("SELECT n FROM u", "b.u").audit()).problems
    assert (edges(local_hub), "table u with no dataset" in problem.cause) == (tables("bigquery:other.a.s>b.t"), True)


def test_sql_that_the_log_cut_short_is_still_the_rows_job(local_hub):
    sql = "INSERT b.t SELECT " + ", ".join(f"{'long_' * 40}{number}" for number in range(300)) + " FROM a.s"
    cut = Job(sql[:50_000], "b.t", ["a.s"], id="j", queryTruncated=True)
    report = ingest(local_hub, cut.audit(), Job(sql, "b.t", id="j").row())
    assert (len(exported(local_hub, "runs")), edges(local_hub), report.warnings) == (1, tables("a.s>b.t"), 1)


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_csv_export_with_one_bad_row(local_hub, tmp_path, delimiter, encoding):
    rows = [Job(f'SELECT n, "a,b"\r\nFROM a.{name}', f"b.{name}", [f"a.{name}"]).row() for name in "stu"]
    rows[1]["destination_table"] = "b.t"
    rows[2]["end_time"] = "1.77068166E9"
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerows([["Jobs of February"], [name.upper() for name in rows[0]]])
    writer.writerows([cell if isinstance(cell, str) else json.dumps(cell) for cell in row.values()] for row in rows)
    (tmp_path / "jobs.csv").write_bytes(text.getvalue().encode(encoding))
    [problem] = local_hub.ingest(tmp_path).problems
    assert edges(local_hub) == tables("a.s>b.s", "a.u>b.u")
    assert (problem.where[-10:], "TO_JSON_STRING(destination_table)" in problem.cause) == ("jobs.csv:5", True)


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        (
            """SELECT 'it\\'s', "a--b", '''x'y''', r'\\d', 1.5e-3, .5, 0xFF -- note""",
            "SELECT '?', '?', '?', r'?', ?, ?, ?",
        ),
        (
            "SELECT a1, t.c2 FROM my-app-7.d.t_2026, `p-1.d.9#x` /* 5 */",
            "SELECT a1, t.c2 FROM my-app-7.d.t_2026, `p-1.d.9#x`",
        ),
        (
            "SELECT a-1, 5 FROM t GROUP BY 1, DATE(d), 3 ORDER BY 2 DESC, 1",
            "SELECT a-?, ? FROM t GROUP BY 1, DATE(d), 3 ORDER BY 2 DESC, 1",
        ),
        (
            "SELECT CAST(a AS NUMERIC(10, 2)) WHERE b IN (1, -2, 3) LIMIT 9",
            "SELECT CAST(a AS NUMERIC(10, 2)) WHERE b IN (?) LIMIT ?",
        ),
        (
            "FROM t PIVOT (SUM(n) FOR q IN ('Q1', 'Q2')) WHERE a = 'x'",
            "FROM t PIVOT (SUM(n) FOR q IN ('Q1', 'Q2')) WHERE a = '?'",
        ),
        ("UPDATE t SET uri = 'https://x.test/ada' WHERE b = 'cut off", "UPDATE t SET uri = '?' WHERE b = '?'"),
    ],
)
def test_literals_and_comments_are_taken_out_and_names_are_not(sql, kept):
    assert (without_literals(sql), without_literals(kept)) == (kept, kept)


def test_a_fingerprint_ignores_values_and_layout_only():
    def of(sql):
        return fingerprint(without_literals(sql))

    usual = of("INSERT `d.t$20260101` (a, b) VALUES (1, 'x')")
    assert of("insert d.t$20260202 (a,b)\nvalues (-2, NULL), (3, DATE '2026-01-01'), (TRUE, r'y');") == usual
    assert of("INSERT d.t (a, c) VALUES (1, 'x')") != usual


def test_flattened_records_still_tell_of_a_failure(local_hub, tmp_path):
    header = "project_id,job_id,state,creation_time,query,error_result.reason,"
    header += "destination_table.dataset_id,destination_table.table_id"
    rows = [
        f"{PROJECT},{name},DONE,{at(0)},SELECT 1 FROM a.s,{reason},b,{name}"
        for name, reason in (("t", ""), ("u", "bad"))
    ]
    (tmp_path / "jobs.csv").write_text("\n".join([header, *rows]))
    local_hub.ingest(tmp_path / "jobs.csv")
    assert edges(local_hub) == tables("a.s>b.t")


def test_other_peoples_lists_of_jobs_in_a_folder_are_no_fault(local_hub, tmp_path):
    (tmp_path / "ci.json").write_text('{"jobs": [{"name": "build"}]}')
    (tmp_path / "bq.json").write_text(json.dumps({"jobs": [Job("SELECT 1 FROM a.s", "b.t").api()], "etag": "x"}))
    assert (local_hub.ingest(tmp_path).rejected, edges(local_hub)) == (0, tables("a.s>b.t"))


def test_a_query_counts_once_as_use_in_every_format(local_hub):
    looks = [Job(f"SELECT n FROM a.v WHERE m = {n}", ANONYMOUS, ["a.s"], minute=n) for n in range(3)]
    for format in FORMATS:
        ingest(local_hub, *(getattr(job, format)() for job in looks))
    [reader] = local_hub.show("a.v", column="m").operational.usage.readers
    behind = local_hub.show("a.s").operational.usage
    assert (reader.user, reader.reads, behind.reads, jobs(local_hub)) == (USER, 3, 3, set())


def test_a_statement_that_does_not_recur_is_a_change_by_hand(local_hub):
    loads = [Job("INSERT b.t (n) SELECT n FROM a.s", "b.t", ["a.s"], minute=night * 1_440) for night in range(4)]
    fix = Job("UPDATE b.t SET n = 0 WHERE n = 7", "b.t", ["b.t"], minute=3 * 1_440 + 90, rows=12)
    ingest(local_hub, *(job.audit() for job in [*loads, fix]))
    [suspect] = local_hub.why("b.t", at=at(3 * 1_440 + 100)).suspects
    assert (suspect.reason, suspect.detail.startswith(USER), "12 rows" in suspect.detail) == (
        "manual_change",
        True,
        True,
    )
