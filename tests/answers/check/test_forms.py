"""The less obvious ways in which SQL depends on a column, a table or a routine."""

import pytest

from tests.support.events import column_lineage, dataset, event, run, send

POSTGRES = {"namespace": "postgres://db", "default_database": "shop"}
BIGQUERY = {"dialect": "bigquery", "default_database": "shop"}
PEOPLE = "CREATE TABLE dw.people (id int, email text, age int)"
WITHOUT_EMAIL = PEOPLE.replace(" email text,", "")
COPY = "CREATE TABLE dw.copy AS SELECT id, email FROM dw.people"
CENTS = "CREATE FUNCTION dw.euros(cents int) RETURNS numeric LANGUAGE sql AS $$ SELECT cents / 100 $$"


@pytest.fixture
def check(local_hub, tmp_path):
    """Stores some files, and checks a change of some. None deletes one."""
    folder = tmp_path / "sql"

    def write(files):
        for name, text in files.items():
            path = folder / f"{name}.sql"
            path.unlink() if text is None else path.write_text(text)
        return [folder / f"{name}.sql" for name in files]

    def checked(stored, changed, flags=POSTGRES):
        folder.mkdir()
        local_hub.ingest(write({"people": PEOPLE} | stored), **flags)
        return local_hub.check(write(changed), **flags)

    return checked


@pytest.mark.parametrize(
    ("sql", "flags"),
    [
        ("COPY dw.people (id, email) FROM '/data/people.csv' CSV", POSTGRES),
        ("COPY dw.people FROM '/data/people.csv' CSV", POSTGRES),
        ("CREATE TABLE dw.x AS SELECT (p).email FROM dw.people p", POSTGRES),
        ("CREATE TABLE dw.x (LIKE dw.people); INSERT INTO dw.x (email) VALUES ('')", POSTGRES),
        ("CREATE TABLE dw.x AS SELECT * FROM dw.people; UPDATE dw.x SET email = ''", POSTGRES),
        ("CREATE TABLE dw.x AS SELECT * FROM dw.people; CREATE INDEX ON dw.x (lower(email))", POSTGRES),
        ("CREATE TABLE dw.x CLUSTER BY email AS SELECT * FROM dw.people", BIGQUERY),
        ("DO $$ BEGIN RAISE NOTICE '%', (SELECT max(email) FROM dw.people); END $$", POSTGRES),
        (
            "DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM dw.people LOOP"
            " RAISE 'bad %', r.id USING ERRCODE = 'P0001', HINT = r.email; END LOOP; END $$",
            POSTGRES,
        ),
        ("RAISE USING MESSAGE = (SELECT MAX(email) FROM dw.people)", BIGQUERY),
        ("EXPLAIN SELECT email FROM dw.people", POSTGRES),
        ("EXPLAIN (ANALYZE, FORMAT JSON) SELECT id FROM dw.people WHERE email > ''", POSTGRES),
        ("CREATE TABLE dw.x AS SELECT id FROM dw.people WINDOW w AS (PARTITION BY email)", POSTGRES),
        ("CREATE TABLE dw.x AS SELECT id FROM dw.people WINDOW w AS (ORDER BY email)", BIGQUERY),
        ("ASSERT (SELECT COUNT(email) FROM dw.people) > 0 AS 'no addresses'", BIGQUERY),
        ("FOR r IN (SELECT * FROM dw.people) DO SELECT r.email; END FOR", BIGQUERY),
        ("CREATE TABLE dw.x AS SELECT ARRAY_AGG(p)[OFFSET(0)].email FROM dw.people p GROUP BY id", BIGQUERY),
        (
            "CREATE TABLE dw.x AS SELECT ARRAY_AGG(p)[OFFSET(0)].* FROM dw.people p GROUP BY id;"
            " CREATE TABLE dw.y AS SELECT email FROM dw.x",
            BIGQUERY,
        ),
    ],
)
def test_a_use_that_makes_no_edge(local_hub, check, sql, flags):
    assert check({"job": sql}, {"people": WITHOUT_EMAIL}, flags).verdict == "breaking"
    assert [each.effect for each in local_hub.impact("people", column="email").jobs] == ["fails"]


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE UNIQUE INDEX known ON dw.people USING btree (id) WHERE email IS NOT NULL",
        "ALTER TABLE ONLY dw.people ADD CONSTRAINT once UNIQUE (email)",
        "ALTER TABLE dw.people ALTER COLUMN email SET NOT NULL",
        "CREATE TABLE dw.letters (address text REFERENCES dw.people (email))",
        "COMMENT ON COLUMN dw.people.email IS 'age'",
        "GRANT SELECT (email) ON dw.people TO age",
        "CREATE POLICY own ON dw.people USING (email = current_user)",
    ],
)
def test_what_is_attached_to_a_column_goes_only_with_an_alter(local_hub, tmp_path, check, sql):
    assert check({"job": sql}, {"people": WITHOUT_EMAIL}).verdict == "breaking"
    assert not local_hub.impact("people", column="age").jobs
    (tmp_path / "migration.sql").write_text("ALTER TABLE dw.people DROP COLUMN email")
    assert local_hub.check(tmp_path / "migration.sql", **POSTGRES).verdict == "safe"


def test_a_generated_column(local_hub, check):
    stored = {"people": "CREATE TABLE dw.people (id int, age int, months int GENERATED ALWAYS AS (age * 12) STORED)"}
    stored["job"] = "CREATE TABLE dw.x AS SELECT months FROM dw.people"
    assert check(stored, {"migration": "ALTER TABLE dw.people DROP COLUMN age"}).verdict == "breaking"
    assert [each.columns for each in local_hub.impact("people", column="age").assets] == [["months"], ["months"]]


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("SELECT email FROM dw.people JOIN dw.shops USING (id)", "breaking"),
        ("SELECT * FROM dw.people JOIN dw.shops USING (id)", "breaking"),
        ("SELECT *, '' AS email FROM dw.shops", "breaking"),
        ("SELECT p.email FROM dw.people p JOIN dw.shops USING (id)", "safe"),
        ("SELECT * FROM dw.shops", "safe"),
    ],
)
def test_an_added_column_may_clash(check, query, verdict):
    stored = {"shops": "CREATE TABLE dw.shops (id int, name text)", "job": f"CREATE TABLE dw.x AS {query}"}
    assert check(stored, {"migration": "ALTER TABLE dw.shops ADD COLUMN email text"}).verdict == verdict


@pytest.mark.parametrize(
    ("columns", "query", "verdict"),
    [
        ("email text, id int, age int", "*", "breaking"),
        ("age int, email text, id int", "*", "unknown"),
        ("email text, id int, age int", "id, email, age", "safe"),
    ],
)
def test_columns_in_another_order(check, columns, query, verdict):
    stored = {"old": PEOPLE.replace("people", "old"), "job": f"INSERT INTO dw.old SELECT {query} FROM dw.people"}
    assert check(stored, {"people": f"CREATE TABLE dw.people ({columns})"}).verdict == verdict


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("SELECT home.zip FROM dw.people", "breaking"),
        ("SELECT zip FROM dw.people, UNNEST(past)", "breaking"),
        ("SELECT p.zip FROM dw.people, UNNEST(past) p", "breaking"),
        ("SELECT home.city FROM dw.people", "safe"),
        ("SELECT p.city FROM dw.people, UNNEST(past) p", "safe"),
    ],
)
def test_a_field_that_leaves_a_struct(check, query, verdict):
    people = "CREATE TABLE dw.people (home STRUCT<city STRING, zip INT64>, past ARRAY<STRUCT<city STRING, zip INT64>>)"
    stored = {"people": people, "job": f"CREATE TABLE dw.x AS {query}"}
    assert check(stored, {"people": people.replace(", zip INT64", "")}, BIGQUERY).verdict == verdict


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("SELECT id, {{ columns }} FROM dw.people", "unknown"),
        ("SELECT id FROM dw.people WHERE {{ condition }}", "unknown"),
        ("SELECT id {% if wide %}, email {% endif %} FROM dw.people", "breaking"),
        ("SELECT id {% if wide %}, email {% endif %} FROM dw.shops", "safe"),
        ("SELECT id FROM dw.people WHERE age > {{ least }} AND id IN ({{ ids }}) AND '{{ ds }}' > ''", "safe"),
    ],
)
def test_a_template_that_is_not_filled_in(local_hub, check, query, verdict):
    assert check({"job": f"CREATE TABLE dw.x AS {query}"}, {"people": WITHOUT_EMAIL}).verdict == verdict
    assert bool(local_hub.impact("people", column="email").blind_spots) == (verdict == "unknown")


@pytest.mark.parametrize(
    ("changed", "verdict"),
    [
        ({"new": "ALTER TABLE dw.people SET SCHEMA archive"}, "breaking"),
        ({"new": "ALTER SCHEMA dw RENAME TO archive; CREATE TABLE dw2.x (id int)"}, "unknown"),
        ({"copy": COPY + " WHERE people.nope = 1"}, "unknown"),
        ({"new": "INSERT INTO dw.copy SELECT id, email, age FROM dw.people"}, "unknown"),
        ({"new": "CREATE INDEX ON dw.people (age); GRANT SELECT ON dw.people TO everyone"}, "safe"),
        ({"new": "CREATE TABLE dw.x AS SELECT * FROM dw.elsewhere"}, "safe"),
        ({"call": "-- every night\nCALL dw.refill()"}, "safe"),
    ],
)
def test_other_changes(check, changed, verdict):
    assert check({"copy": COPY, "call": "CALL dw.refill()"}, changed).verdict == verdict


def test_a_column_that_only_a_readers_sql_shows(check):
    stored = {
        "people": "CREATE TABLE dw.people AS SELECT * FROM dw.elsewhere",
        "job": "CREATE TABLE dw.x AS WITH c AS (SELECT id, email FROM dw.people) SELECT id FROM c",
    }
    assert check(stored, {"people": stored["people"].replace("*", "id")}).verdict == "breaking"


def test_a_job_that_stops_emptying_its_table_is_redefined(check):
    insert = "INSERT INTO dw.people SELECT id, email, 0 FROM dw.new"
    report = check({"job": f"TRUNCATE dw.people; {insert}"}, {"job": insert})
    assert [(each.change, each.detail) for each in report.changes] == [("redefined", "without TRUNCATE")]


@pytest.mark.parametrize(
    ("changed", "verdict", "expected"),
    [
        ({"euros": None}, "breaking", [("euros", None, "removed")]),
        ({"new": "DROP FUNCTION IF EXISTS dw.euros(int)"}, "breaking", [("euros", None, "removed")]),
        ({"euros": CENTS.replace(" / 100", "")}, "safe", [("x", "price", "redefined")]),
        ({"euros": None, "moved": CENTS}, "safe", []),
        ({"euros": "DROP FUNCTION dw.euros; " + CENTS}, "safe", []),
    ],
)
def test_a_routine_that_changes_or_goes(check, changed, verdict, expected):
    report = check(
        {"euros": CENTS, "job": "CREATE TABLE dw.x AS SELECT id, dw.euros(age) price FROM dw.people"}, changed
    )
    found = [(each.fqn.rpartition(".")[2], each.column, each.change) for each in report.changes]
    assert (report.verdict, found) == (verdict, expected)


def test_a_table_function_that_loses_a_column(check):
    function = "CREATE TABLE FUNCTION dw.adults() AS SELECT id, email FROM dw.people WHERE age > 17"
    stored = {"adults": function, "job": "CREATE TABLE dw.x AS SELECT email FROM dw.adults()"}
    assert check(stored, {"adults": function.replace(", email", "")}, BIGQUERY).verdict == "unknown"


def test_a_run_that_rewrites_a_table_and_says_no_more(local_hub, check):
    send(local_hub, run("tidy", 1, "people", "people"))
    assert check({}, {"people": WITHOUT_EMAIL}, BIGQUERY).verdict == "unknown"
    assert [(each.kind, each.job) for each in local_hub.gaps().gaps if each.job] == [("no_column_lineage", "etl/tidy")]


@pytest.mark.parametrize("kind", ["START", "FAIL"])
@pytest.mark.parametrize("verb", ["", "CREATE TABLE shop.dw.x AS "])
def test_a_job_that_has_never_succeeded(local_hub, check, kind, verb):
    sql = {"query": f"{verb}SELECT email FROM shop.dw.people"}
    send(local_hub, event(kind, "new", 1, "people", "x" if verb else "", sql=sql))
    report = check({}, {"people": WITHOUT_EMAIL}, BIGQUERY)
    assert (report.verdict, [each.job for each in report.blind_spots]) == ("unknown", ["etl/new"])
    assert [each.job for each in local_hub.gaps().gaps if each.job] == ["etl/new"]
    assert local_hub.impact("people", column="email").blind_spots
    assert not local_hub.impact("people", column="age").blind_spots


@pytest.mark.parametrize(
    ("columns", "verdict", "has_gap"),
    [
        (["email", "id", "email", "id"], "unknown", True),
        (["id", "email"], "breaking", True),
        (["id", "id, age"], "safe", False),
    ],
)
def test_a_reader_that_takes_turns_between_queries(local_hub, check, columns, verdict, has_gap):
    for day, each in enumerate(columns):
        send(local_hub, run("look", day, "people", "", sql={"query": f"SELECT {each} FROM shop.dw.people"}))
    assert check({}, {"people": WITHOUT_EMAIL}, BIGQUERY).verdict == verdict
    assert any(each.job for each in local_hub.gaps().gaps) == has_gap


def test_a_write_that_is_only_explained(check):
    assert check({"job": "EXPLAIN UPDATE dw.people SET email = ''"}, {"people": WITHOUT_EMAIL}).verdict == "breaking"


LISTING = "INSERT INTO dw.people (id, email) VALUES (1, '')"
ADD = "ALTER TABLE dw.people ADD COLUMN rank "
ALTER = "ALTER TABLE dw.people ALTER COLUMN rank "


@pytest.mark.parametrize(
    ("job", "changed", "verdict"),
    [
        (LISTING, {"new": ADD + "int NOT NULL"}, "breaking"),
        (LISTING, {"people": PEOPLE.replace(")", ", rank int NOT NULL)")}, "breaking"),
        (LISTING, {"new": ADD + "int PRIMARY KEY"}, "breaking"),
        (
            "MERGE INTO dw.people p USING dw.new n ON p.id = n.id WHEN NOT MATCHED THEN INSERT (id) VALUES (n.id)",
            {"new": ADD + "int NOT NULL"},
            "breaking",
        ),
        ("COPY dw.people (id) FROM '/data/people.csv' CSV", {"new": ADD + "int NOT NULL"}, "breaking"),
        ("INSERT INTO dw.people VALUES (1, '', 2)", {"new": ADD + "int NOT NULL"}, "breaking"),
        (LISTING, {"new": ADD + "int NOT NULL", "job": LISTING.replace("1", "2")}, "breaking"),
        (LISTING, {"new": ADD + "int NOT NULL", "job": LISTING.replace("email", "rank")}, "safe"),
        (LISTING, {"new": ADD + "int NULL"}, "safe"),
        (LISTING, {"new": ADD + "int NOT NULL DEFAULT 0"}, "safe"),
        (LISTING, {"new": ADD + "bigserial NOT NULL"}, "safe"),
        (LISTING, {"new": ADD + "int NOT NULL GENERATED ALWAYS AS IDENTITY"}, "safe"),
        (LISTING, {"new": f"{ADD}int; {ALTER}SET NOT NULL"}, "breaking"),
        (LISTING, {"new": f"{ADD}int NOT NULL DEFAULT 0; {ALTER}DROP DEFAULT"}, "breaking"),
        (LISTING, {"new": f"{ADD}int; {ALTER}SET DEFAULT 0; {ALTER}SET NOT NULL"}, "safe"),
        (LISTING, {"new": f"{ADD}int NOT NULL; {ALTER}DROP NOT NULL"}, "safe"),
        ("UPDATE dw.people SET age = 1", {"new": ADD + "int NOT NULL"}, "safe"),
    ],
)
def test_an_added_column_that_needs_a_value(check, job, changed, verdict):
    report = check({"job": job}, changed)
    users = [user.job.rpartition("/")[2] for each in report.changes for user in each.users]
    assert (report.verdict, users) == (verdict, ["job.sql"] * (verdict == "breaking"))


def test_such_a_column_in_a_table_with_no_known_schema(check):
    stored = {"people": "CREATE TABLE dw.people AS SELECT * FROM dw.elsewhere", "job": LISTING}
    assert check(stored, {"new": ADD + "int NOT NULL"}).verdict == "breaking"


def test_a_writer_without_sql_may_not_give_that_value(local_hub, check):
    send(local_hub, run("load", 1, "feed", "people"))
    assert check({}, {"new": ADD + "INT64 NOT NULL"}, BIGQUERY).verdict == "unknown"


@pytest.mark.parametrize("more", [{}, {"complete": True}])
def test_column_lineage_with_an_entry_that_lacks_its_field(local_hub, check, more):
    lineage = column_lineage(id="people.id") | more
    lineage["fields"]["id"]["inputFields"].append(dataset("people"))
    send(local_hub, run("ids", 1, "people", [dataset("ids", columnLineage=lineage)]))
    assert check({}, {"people": WITHOUT_EMAIL}, BIGQUERY).verdict == "unknown"
    impact = local_hub.impact("people", column="email")
    assert [each.possibly for each in impact.assets] == [True]
    assert [each.kind for each in impact.blind_spots] == ["partial_column_lineage"]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("UPDATE dw.people SET email = lower(email)", ["email"]),
        ("UPDATE dw.people SET email = NULL", ["email"]),
        ("TRUNCATE dw.people", [None]),
        ("DELETE FROM dw.people WHERE age < 18", [None]),
        ("CREATE TABLE dw.x (id int); TRUNCATE dw.x", []),
    ],
)
def test_a_new_migration_that_changes_values(check, sql, expected):
    report = check({"copy": COPY}, {"new": sql})
    found = [(each.change, each.column, [a.fqn.rpartition(".")[2] for a in each.affected]) for each in report.changes]
    assert (report.verdict, found) == ("safe", [("redefined", column, ["copy"]) for column in expected])
