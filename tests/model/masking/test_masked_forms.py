import json
import re

import pytest
import sqlglot

from headwater.model.events.documents import clean, masked_text
from headwater.model.masking import mask_edit
from headwater.model.masking.environment import HARMLESS
from headwater.tracking.running.error_messages import message_of
from headwater.tracking.running.runs import detached
from tests.support.checkout import ROOT

S = "Zq7tangerine"
ADDRESS = "w.quill@mail.example"


def cleaned(value):
    return json.loads(clean(json.dumps(value).encode()))


def assert_masked(value, *planted):
    for each in planted:
        assert each not in json.dumps(cleaned(value))
        assert each not in masked_text(json.dumps(value).encode()[:-1])
    assert cleaned(cleaned(value)) == cleaned(value)


@pytest.mark.parametrize(
    "form",
    [
        lambda n, v: {"environmentVariables": {"environmentVariables": [{"name": n, "value": v}]}},
        lambda n, v: {"environment-properties": {"environment-properties": {n: v, "mountPoints": []}}},
        lambda n, v: {"properties": {f"spark.executorEnv.{n}": v}},
        lambda n, v: {"properties": {f"spark.yarn.appMasterEnv.{n}": v}},
        lambda n, v: {"conf": [[f"spark.kubernetes.driverEnv.{n}", v]]},
        lambda n, v: {"task": {"env": {n: v}}},
        lambda n, v: {"task": {"env": str({n: v})}},
        lambda n, v: {"task": {"env_vars": str([{"name": n, "value": v, "value_from": None}])}},
        lambda n, v: {"task": {"env_vars": [{"value": v, "name": n}]}},
        lambda n, v: {"container": {"Environment": [{"Name": n, "Value": v}]}},
        lambda n, v: {"container": {"Env": [f"{n}={v}"]}},
        lambda n, v: {"cluster": {"spark_env_vars": {n: v}}},
        lambda n, v: {"run": {"envVars": f"A=1 {n}={v}"}},
        lambda n, v: {"extra": json.dumps({"environ": {n: v}})},
        lambda n, v: {"sourceCode": f"export {n}={v} && ./load"},
        lambda n, v: {"sourceCode": f"docker run -e {n}='{v}' load"},
        lambda n, v: {"sourceCode": f"spark-submit --conf spark.executorEnv.{n}={v} load.py"},
        lambda n, v: {"sourceCode": f"os.environ['{n}'] = '{v}'"},
        lambda n, v: {"task": {"env_dict": {n: v}}},
        lambda n, v: {"bash_command": f"{n}={v} ./load"},
        lambda n, v: {"bash_command": f"cd etl && A1=x {n}='{v}' python load.py"},
        lambda n, v: {"bash_command": f"env {n}={v} load"},
        lambda n, v: {"bash_command": f"export A1=x {n}={v}; load"},
        lambda n, v: {"message": f"not in environ({ {'A': 'x', n: v} })"},
        lambda n, v: {"args": ["docker", "run", "-e", f"{n}={v}"]},
    ],
)
def test_variables_keep_their_names_and_only_harmless_values(form):
    assert_masked(form("BLUE", "tangerine"), "tangerine")
    assert "BLUE" in json.dumps(cleaned(form("BLUE", "tangerine")))
    assert "UTC" in json.dumps(cleaned(form("TZ", "UTC")))


CONNECTIONS = [
    f"postgresql://etl:my {S}@db:5432/shop",
    f'mysql+pymysql://etl:a"{S}@db/shop',
    f"postgres://etl:2024/{S}@db/shop",
    f"https://discord.com/api/webhooks/1234567890/{S}",
    f"https://api.telegram.org/bot123456:{S}/sendMessage",
    f"https://shop.azurewebsites.net/api/load?code={S}{S}{S}==",
    f"postgresql+psycopg://etl:{S}@db/shop",
    f"mongodb+srv://etl:it's#{S}?@cluster.mail.example/shop",
    f"snowflake://etl@corp.example:{S}@acme/shop",
    f"redis://:{S}@cache:6379",
    f"https://{S}@errors.mail.example/1",
    f"etl:{S}@tcp(db:3306)/shop",
    f"etl:p@{S}@unix(/run/mysql.sock)/shop",
    f"etl:{S}@acme-eu/shop/public?warehouse=w",
    f"etl:{S}@db.internal:5432",
    f"jdbc:mysql://db/shop?user=etl&password={S}&ssl=true",
    f"jdbc:db2://db:50000/shop:user=etl;password={S};",
    f"jdbc:databricks://db:443;AuthMech=3;UID=token;PWD={S}",
    f"jdbc:snowflake://acme/?private_key_file_pwd={S}",
    f'jdbc:oracle:thin:scott/"p@{S}"@//db:1521/shop',
    f"Driver={{ODBC Driver 18}};Server=db;Uid=etl;Pwd={{a;b}}}}{S}}};Encrypt=yes",
    f"DSN=shop; UID=etl; PWD={S}",
    f"PWD={S};UID=etl",
    f"Server=db;User Id=etl;Password=two words&{S};Pooling=true",
    f"Password=two {S};User Id=etl",
    f"Data Source=db; Password = '{S};x'; Pooling=true",
    f"Provider=Jet;Jet OLEDB:Database Password={S};",
    f"mssql+pyodbc:///?odbc_connect=UID%3Detl%3BPWD%3D{S}%3BServer%3Ddb",
    f"host=db user=etl password=a&b;c'{S} dbname=shop",
    f"host=db password = 'it\\'s {S}' sslpassword={S}",
    f"scott/{S}@orcl",
    f"scott/{S}@//db:1521/shop",
    f"scott/{S}@db.internal:1521/shop",
    f"scott/{S}@(DESCRIPTION=(ADDRESS=(HOST=db)))",
    f"expdp scott/{S} directory=dumps",
    f"sqlldr userid=scott/{S}@db.internal control=a.ctl",
    f"DefaultEndpointsProtocol=https;AccountName=a;AccountKey=ab+/{S}==;EndpointSuffix=core.windows.net",
    f"Endpoint=sb://a.servicebus.windows.net/;SharedAccessKeyName=root;SharedAccessKey={S}=",
    f"BlobEndpoint=https://a.blob.core.windows.net/;SharedAccessSignature=sv=2022&sp=r&sig={S}%3D",
    f"sv=2022-11-02&sp=r&sig={S}",
    f"cache:6380,password={S},ssl=True",
    f"ScramLoginModule required username='etl' password='{S}';",
    f'OAuthBearerLoginModule required clientId="etl" clientSecret="{S}";',
    f"<property><name>fs.s3a.secret.key</name><value>{S}</value></property>",
    f"PGPASSWORD={S} psql -h db",
    f"SNOWFLAKE_PW={S} HASH_SALT={S} ./load",
    f"mysqldump -u etl -p'{S}' shop",
    f"sqlcmd -S db -U etl -P {S}",
    f"beeline -u jdbc:hive2://db -n etl \\\n  -p {S}",
    f"redis-cli -h cache -a {S} ping",
    f"sshpass -p {S} sftp etl@files",
    f"curl --user=etl:{S} https://files",
    f"db2 connect to shop user etl using {S}",
    f"bteq <<END\n.LOGON db/etl,{S};",
    f"db:5432:shop:etl:{S}",
]


@pytest.mark.parametrize("text", CONNECTIONS)
def test_connection_strings_wherever_they_stand(text):
    literal = text.replace("'", "''")
    for value in ({"any": text}, {"message": text}, {"query": f"SELECT * FROM remote('{literal}')"}):
        assert S not in json.dumps(cleaned(value))
        assert cleaned(cleaned(value)) == cleaned(value)


@pytest.mark.parametrize(
    "value",
    [
        {"dataSource": {"name": f"scott/{S}@orcl"}},
        {"namespace": f"host=db password={S}", "name": f"etl:{S}@tcp(db)/shop"},
        {"namespace": f"scott/{S}@db:1521"},
        {"dsn": f"etl:{S}@db.internal"},
        {"connection_string": f"scott/{S}@db.internal"},
        {"connector.class": "Debezium", f"column.mask.hash.SHA-256.with.salt.{S}": "a.b"},
        {"configs": [f"column.mask.hash.SHA-256.with.salt.{S}=a.b"]},
        {"argv": ["sqlcmd", "-S", "db", "-P", S]},
        {"argv": ["curl", "-u", f"etl:{S}", "https://files"]},
        {"query": f'SELECT * FROM EXTERNAL_QUERY("host=db password={S}", "SELECT 1")'},
        {"query": f"CREATE TABLE t ENGINE = MySQL('db:3306', 'shop', 'orders', 'etl', '{S}')"},
        {"query": f"SELECT * FROM s3('https://b.example/x.csv', 'id', '{S}/{S}{S}', 'CSV')"},
        {"query": f"SELECT * FROM postgresql('db:5432', 'shop', 'orders', 'etl', '{S}')"},
        {"query": f"SELECT * FROM OPENROWSET('SQLNCLI', 'db';'etl';'{S}', 'SELECT 1')"},
        {"query": f"SELECT dblink($$host=db password={S}$$)"},
    ],
)
def test_what_its_place_gives_away(value):
    assert_masked(value, S)


@pytest.mark.parametrize(
    ("dialect", "query"),
    [
        ("postgres", "SELECT a FROM t WHERE email IN ('{0}', E'{0}', 'Dear {0}!', 'o''{0}')"),
        ("postgres", "SELECT a FROM t WHERE email LIKE '%{0}%' OR url = 'https://x/?to={0}'"),
        ("postgres", "SELECT $$to {0}$$ AS a, $x${0}$x$ AS b"),
        ("postgres", "SELECT a FROM t -- WHERE email = '{0}'"),
        ("bigquery", 'SELECT IF(email = "{0}", """{0}""", r\'{0}\') FROM t'),
        ("bigquery", "SELECT a # don't ask\nFROM t WHERE email = '{0}'"),
        ("mysql", "SELECT a #don't ask\nFROM t WHERE email = '{0}'"),
        ("tsql", "INSERT INTO t VALUES (N'{0}', '{{\"email\": \"{0}\"}}')"),
    ],
)
def test_addresses_in_literals_go_and_the_sql_still_parses(dialect, query):
    value = {"query": query.format(ADDRESS)}
    assert_masked(value, "quill")
    sqlglot.parse_one(cleaned(value)["query"], dialect)


@pytest.mark.parametrize(
    "value",
    [
        {"errorMessage": {"message": ADDRESS}},
        {"errorMessage": {"message": "x", "stackTrace": f"Key (email)=({ADDRESS}) already exists"}},
        {"extractionError": {"errors": [{"task": f"{ADDRESS} is wrong"}]}},
        {"dataQualityAssertions": {"assertions": [{"success": False, "actual": ADDRESS}]}},
        {"spark.logicalPlan": {"plan": [{"class": "Literal", "value": ADDRESS}]}},
        {"transformations": [{"description": f"email = '{ADDRESS}'"}]},
        {"custom": {"error_msg": ADDRESS, "errorDetails": [ADDRESS], "failure": ADDRESS}},
        {"custom": {"where": f"email = '{ADDRESS}'", "query_text": f"CALL forget('{ADDRESS}')"}},
        {"subset": {"inputCondition": {"right": {"type": "literal", "value": ADDRESS}}}},
        {"dataQualityMetrics": {"columnMetrics": {"email": {"min": ADDRESS}}}},
        {"transformationDescription": f"'{ADDRESS}'"},
        {"task": {"sql": [f"DELETE FROM t WHERE email = '{ADDRESS}'"]}},
        {"task": {"step": f"update t set email = '{ADDRESS}'"}},
        {"query": f"CREATE FUNCTION f() AS $$ BEGIN DELETE FROM t; UPDATE t SET e = '{ADDRESS}'; END $$"},
        {"sourceCode": f"psql -c \"select '{ADDRESS}'\""},
    ],
)
def test_addresses_in_errors_plans_and_expressions_go(value):
    assert_masked(value, "quill")


@pytest.mark.parametrize(
    "value",
    [
        {"owners": [{"name": f"Wilhelmina <{ADDRESS}>"}, {"name": f"user:{ADDRESS}"}], "email": [ADDRESS]},
        {"owner": f"user:{ADDRESS}", "link": f"mailto:{ADDRESS}", "description": f"Ask {ADDRESS}."},
        {"query": f"-- owner: {ADDRESS}\nSELECT a AS \"{ADDRESS}\" FROM emp@hq.world WHERE e LIKE '%@mail.example'"},
        {"query": f"COMMENT ON TABLE t IS 'Ask {ADDRESS}'; ALTER TABLE t OWNER TO \"{ADDRESS}\""},
        {"query": f"COPY t FROM 'abfss://box@acct.dfs.core.windows.net/a'; COPY t FROM '/Users/{ADDRESS}/a.csv'"},
        {"message": "at java.base@17.0.2/Thread@1a2b, for etl@shop.iam.gserviceaccount.com"},
        {"uses": "actions/checkout@v4", "image": "acme/etl@sha256:12ab", "remote": "git@git.mail.example:acme/etl"},
        {"namespace": "team/etl@prod", "name": "dag/task@host:8080"},
        {"env": "prod", "fields": {"env": {"inputFields": [{"name": "t", "field": "env"}]}}},
        {"sourceCode": "mkdir -p out && psql -p 5432 && mysql -u etl -p < a.sql"},
    ],
)
def test_owners_names_and_look_alikes_stay(value):
    assert cleaned(value) == value


@pytest.mark.parametrize(
    "text",
    [
        "password: never export it",
        "Credentials: TICKET-1234",
        "Password: hashed with bcrypt. Secret: yes. API key: rotated monthly",
        "token = the session's id, and secret -> see the wiki",
        "password: SHA-256 of the input, or password: argon2id",
        'The password "field" is hashed; password: "never export it"',
        "Uses bearer authentication. Authorization: basic checks only",
        "Rows are IDENTIFIED BY email, and/or@most by phone",
        "Pass --password when asked, or set password=<yours>",
        "token: ISO8601 time, then password: bcrypt2a hash",
        "We export region=emea every night",
    ],
)
def test_prose_is_not_rewritten(text):
    literal = text.replace("'", "''")
    value = {
        "documentation": {"description": text},
        "tags": [{"key": "advice", "value": text}],
        "headwater_columnDocumentation": {"fields": {"password": text}},
        "query": f"-- {text}\nCREATE TABLE t (a INT COMMENT '{literal}') /* {text} */",
    }
    assert cleaned(value) == value
    edit = {"description": text, "notes": text, "text": text, "tags": [text], "fields": {"password": text}}
    assert mask_edit(edit) == edit


@pytest.mark.parametrize(
    "text",
    [f"Use postgres://etl:{S}@db/shop", f"Server=db;Password={S};", f"The password: {S} works", f"Bearer {S}"],
)
def test_a_real_secret_in_prose_still_goes(text):
    assert S not in json.dumps([cleaned({"description": text, "query": f"-- {text}"}), mask_edit({"notes": text})])


def test_the_docs_list_the_harmless_variables():
    page = (ROOT / "docs" / "masking.md").read_text()
    assert set(re.findall(r"`(\w+)`", page.partition("keep their values:")[2].partition("\n\n")[0])) == HARMLESS


@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (float, "ValueError: could not convert string to float: '***'"),
        (lambda cell: {}[cell], "KeyError: '***'"),
        (lambda cell: {}["amount"], "KeyError: 'amount'"),
        (lambda cell: 1 + cell, "TypeError: unsupported operand type(s) for +: 'int' and 'str'"),
    ],
)
def test_a_scripts_error_quotes_names_and_no_data(fail, message):
    with pytest.raises((ValueError, KeyError, TypeError)) as raised:
        fail("lliuQ animlehliW"[::-1])
    assert message_of(raised.value) == message_of(detached(raised.value)) == message


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        (
            "INSERT INTO t (a, b) VALUES ('Ida', -54.5), (N'O''Neil', date('1970-01-02')); SELECT 'x', 2",
            "INSERT INTO t (a, b) VALUES ('***', '***'), ('***', date('***')); SELECT 'x', 2",
        ),
        ('insert into `t` values\n("Ida",7,NULL)', "insert into `t` values\n('***','***',NULL)"),
        (
            "INSERT t VALUES ('Ida')\nGO\nINSERT t VALUES ('Tom')\nUPDATE t SET a = lower('x')",
            "INSERT t VALUES ('***')\nGO\nINSERT t VALUES ('***')\nUPDATE t SET a = lower('x')",
        ),
        (
            "COPY t (a) FROM stdin;\nIda O'Neil\n\\.\nCOPY u FROM stdin;\nTom\n\\.\nSELECT 'x'",
            "COPY t (a) FROM stdin;\n\\.\nCOPY u FROM stdin;\n\\.\nSELECT 'x'",
        ),
        ("SELECT replace(a, 'x', 'y') value, 'z' FROM t", None),
        ("INSERT INTO t VALUES ($1, :2, NEW.a * 100, (SELECT a FROM u WHERE b = 'x'))", None),
        ("INSERT INTO t SELECT value, 'x' FROM u JOIN (VALUES (2)) v", None),
        ("MERGE INTO t USING u ON t.a = u.a WHEN NOT MATCHED THEN INSERT (a, b) VALUES (u.a * 2, 'x')", None),
    ],
)
def test_a_tables_rows_are_not_kept(sql, kept):
    assert cleaned(cleaned({"query": sql})) == cleaned({"query": sql}) == {"query": kept or sql}


def test_a_word_in_prose_does_not_take_its_sentence_along():
    assert mask_edit({"notes": "token=one word in the text"}) == {"notes": "token=*** word in the text"}


def test_a_long_text_that_comes_again_is_masked_as_its_key_asks():
    query = f"SELECT {', '.join(f'column_{n}' for n in range(20))} FROM t WHERE email = 'ada@example.com'"
    for key, is_kept in [("description", True), ("query", False)] * 2:
        assert (b"ada@example.com" in clean(json.dumps({key: query}).encode())) == is_kept
