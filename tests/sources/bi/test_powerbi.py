"""Power Query, DAX, TMDL and reports, and the scanner API with Microsoft's sign-in library."""

import ipaddress
import json
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.bi import SHOP, columns, effect, no_pauses, warnings, write  # noqa: F401
from tests.support.stand_ins import standing_in

SOURCE = (
    'Db = PostgreSQL.Database("db", "shop"), T = Db{[Schema="s",Item="t"]}[Data], U = Db{[Schema="s",Item="u"]}[Data]'
)
STEPS = {
    'Table.SelectRows(T, each not List.IsEmpty(List.RemoveMatchingItems(Record.FieldValues(_), {"", null})))': "t.x",
    'Table.RenameColumns(T, {{"a", "x"}, {"x", "a"}})': "t.a",
    'Table.AddColumn(T, "x", each if [a b] > 0 then Text.From([#"c"]) else null, type nullable text)': "t.a b t.c",
    "Table.SelectRows(T, (row as record) as logical => row[a] >= List.Max(U[b]) /* [c] */)": "t.a t.x u.b",
    'Table.ExpandTableColumn(Table.NestedJoin(T, {"k"}, U, "id", "n", 1), "n", {"a", "b"}, {"x", "y"})': "t.k u.a u.id",
    'Table.Combine({T, Table.RenameColumns(U, {"b", "x"})})': "t.x u.b",
    'Table.Group(T, {"k"}, {{"x", each List.Sum([a]), type number}, {"y", each List.Max([b])}})': "t.a t.k",
    'Table.TransformColumnTypes(Table.Unpivot(T, {"a", "b"}, "n", "x"), {{"n", type text}})': "t.a t.b",
    'Table.SplitColumn(T, "a", Splitter.SplitTextByDelimiter(","), {"x", "y"})': "t.a",
    'Value.NativeQuery(Db, "select ""a"" x -- b#(lf)from " & Name & " where c=\'" & Date.ToText(0) & "\'")': "u.a u.c",
    'let Load = (name) => Db{[Schema="s",Item=name]}[Data] in if Name = "u" then Load(Name) else T': "u.x",
    'Table.InsertRows(Table.RenameColumns(T, {"a", "x"}), 0, {[x = -1]})': "t.a",
    'Table.AddColumn(T, "x", each [a] * U{[id = 1]}[rate])': "t.a u.id u.rate",
    'Table.Pivot(Table.SelectColumns(T, {"k", "a", "b"}), {"x", "y"}, "a", "b", List.Sum)': "t.a t.b t.k",
    'Table.AggregateTableColumn(Table.NestedJoin(T, "k", U, "id", "n"), "n", {{"a", List.Sum, "x"}})': "t.k u.a u.id",
}


def visual(title, *fields):
    used = [
        {"field": {"Column": {"Expression": {"SourceRef": {"Entity": table}}, "Property": name}}}
        for table, name in fields
    ]
    text = {"title": [{"properties": {"text": {"expr": {"Literal": {"Value": f"'{title}'"}}}}}]}
    return {"visual": {"query": {"queryState": {"Values": {"projections": used}}}, "visualContainerObjects": text}}


def project(folder, model, **visuals):
    files = {
        f"Shop.Report/definition/pages/p/visuals/{name}/visual.json": visual(name, *each)
        for name, each in visuals.items()
    }
    files["Shop.Report/definition/pages/p/page.json"] = {}
    files["Shop.Report/definition.pbir"] = {"datasetReference": {"byPath": {"path": "../Shop.SemanticModel"}}}
    return write(folder, files | {f"Shop.SemanticModel/{name}": body for name, body in model.items()})


def one_table(folder, query):
    table = {
        "name": "T",
        "columns": [{"name": "X", "sourceColumn": "x"}],
        "partitions": [{"source": {"type": "m", "expression": ["let", SOURCE, "in", query]}}],
    }
    parameter = {"name": "Name", "expression": '"u" meta [IsParameterQuery=true, DefaultValue="t"]'}
    return project(
        folder, {"model.bim": {"model": {"tables": [table], "expressions": [parameter]}}}, Chart=[("T", "X")]
    )


@pytest.mark.parametrize(("query", "expected"), STEPS.items())
def test_power_query(local_hub, tmp_path, query, expected):
    assert warnings(local_hub.ingest(one_table(tmp_path, query))) == []
    assert columns(local_hub, "Chart") == expected


@pytest.mark.parametrize(
    "query",
    ["Table.Transpose(T)", 'Table.AddColumn(T, "x", each Record.FieldCount(_))', "Table.RenameColumns(T, Pairs)"],
)
def test_a_step_that_is_not_followed_leaves_the_chart_possibly_affected(local_hub, tmp_path, query):
    assert warnings(local_hub.ingest(one_table(tmp_path, query)))
    assert effect(local_hub, "Chart", "s.t", "any") == "possibly"


def test_an_expanded_foreign_key_leads_to_its_table(local_hub, tmp_path):
    first = 'Table.ExpandRecordColumn(Table.SelectColumns(T, {"a", "s.u(k)"}), "s.u(k)", {"v"})'
    [warning, *_] = warnings(local_hub.ingest(one_table(tmp_path, f'Table.ExpandRecordColumn({first}, "v", "b", "x")')))
    assert "foreign key" in warning
    assert columns(local_hub, "Chart") == "v.b"
    assert effect(local_hub, "Chart", "s.u", "id") == "possibly"


def test_a_database_whose_parameter_has_no_value_is_a_gap(local_hub, tmp_path):
    query = 'GoogleBigQuery.Database(){[Name=Project]}[Data]{[Name="d"]}[Data]{[Name="t"]}[Data]'
    assert "parameter with no value" in warnings(local_hub.ingest(one_table(tmp_path, query)))[0]


@pytest.mark.parametrize(
    ("query", "table"),
    [
        ('Sql.Databases("tcp:db,1433"){[Name="shop"]}[Data]{[Schema="dbo",Item="T"]}[Data]', "sqlserver:db.shop.dbo.t"),
        ('GoogleBigQuery.Database(){[Name="p"]}[Data]{[Name="d"]}[Data]{[Name="T"]}[Data]', "bigquery:p.d.T"),
        ('Oracle.Database("ada/hunter2@db/shop"){[Schema="S"]}[Data]{[Name="T"]}[Data]', "oracle:`db:1521`.shop.S.T"),
        ('MySQL.Database("db", "shop"){[Schema="shop",Item="t"]}[Data]', "mysql:`db:3306`.shop.t"),
        (
            'Snowflake.Databases("a.snowflakecomputing.com", "WH")'
            '{[Name="D"]}[Data]{[Name="S"]}[Data]{[Name="T"]}[Data]',
            "snowflake:a.D.S.T",
        ),
        ('Odbc.Query("dsn=Shop;pwd=hunter2", "select x from t")', "postgresql:`db:5432`.shop.public.t"),
    ],
)
def test_a_table_has_its_warehouses_name(local_hub, tmp_path, query, table):
    assert warnings(local_hub.ingest(one_table(tmp_path, query), set={"connection.Shop": SHOP})) == []
    assert effect(local_hub, "Chart", table, "x") == "surely"


def tmdl(name, source, *lines):
    return "\n\t".join(
        [f"table '{name}'", *lines, f"partition p = m\n\t\tsource =\n\t\t\t\tlet {SOURCE}\n\t\t\t\tin {source}"]
    )


MODEL = {
    "definition/tables/Sales.tmdl": tmdl(
        "All sales",
        "T",
        *(f"column {name}\n\t\tsourceColumn: {name}" for name in ("a", "b", "k", "late")),
        "column Twice = [a] * 2",
        "measure Total = ```\n\t\t\tSUMX('All sales', [Twice]) -- [b]\n\t\t\t```\n\t\tformatString: 0",
    ),
    "definition/tables/Shops.tmdl": tmdl(
        "Shops",
        "U",
        *(f"column {name}\n\t\tsourceColumn: {name}" for name in ("id", "rank")),
        "column name\n\t\tsourceColumn: name\n\t\tsortByColumn: rank",
        'measure Far =\n\t\t\tVAR t = [Total]\n\t\t\tRETURN t & "[id]"',
    ),
    "definition/relationships.tmdl": "relationship off\n\tisActive: false\n"
    "\tfromColumn: 'All sales'.late\n\ttoColumn: Shops.id\n"
    "relationship on\n\tfromColumn: 'All sales'.k\n\ttoColumn: Shops.id",
}


def test_dax_and_relationships(local_hub, tmp_path):
    project(tmp_path, MODEL, Alone=[("Shops", "Far")], Related=[("Shops", "name"), ("All sales", "Total")])
    assert warnings(local_hub.ingest(tmp_path)) == []
    assert columns(local_hub, "Alone") == "t.a"
    assert columns(local_hub, "Related") == columns(local_hub, "Shop") == "t.a t.k u.id u.name u.rank"
    write(tmp_path, {"drop.sql": "ALTER TABLE s.t DROP COLUMN b"})
    unused = local_hub.check(tmp_path / "drop.sql", namespace=SHOP)
    assert (unused.verdict, unused.dashboards) == ("breaking", [])  # since the refresh would fail
    path = tmp_path / "Shop.SemanticModel/definition/tables/Shops.tmdl"
    path.write_text(path.read_text().replace("measure Far", "measure Near"))
    assert [each.name for each in local_hub.check(path).dashboards] == ["Shop", "Alone"]


def test_a_pages_filter_applies_to_its_visuals_once_it_has_a_condition(local_hub, tmp_path):
    def card(name):
        return {"field": {"Column": {"Expression": {"SourceRef": {"Entity": "All sales"}}, "Property": name}}}

    project(tmp_path, MODEL, Chart=[("All sales", "a")])
    page = {"filterConfig": {"filters": [card("b") | {"filter": {}}, card("late")]}}
    local_hub.ingest(write(tmp_path, {"Shop.Report/definition/pages/p/page.json": page}))
    assert (columns(local_hub, "Chart"), columns(local_hub, "Shop")) == ("t.a t.b", "t.a t.b t.late")


@pytest.fixture
def tls(tmp_path, monkeypatch):
    """MSAL signs in only over TLS."""
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    made = made.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (path := tmp_path / "tls.pem").write_bytes(made.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(path))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context


def test_a_scanned_report_may_use_anything_in_its_model(local_hub, monkeypatch, tls):
    for name in ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"):
        monkeypatch.setenv(name, "given")
    model = {"id": "M", "name": "Model", "tables": [{"name": "T", "source": [{"expression": f"let {SOURCE} in T"}]}]}
    workspaces = {"a": {"reports": [{"id": "R", "name": "Scanned", "datasetId": "m"}]}, "b": {"datasets": [model]}}
    statuses, asked = ["Running"], []

    def sign_in(path, query):
        urls = {key: f"{login.url}/given/oauth2/v2.0/{key}" for key in ("authorization_endpoint", "token_endpoint")}
        return urls | {
            "issuer": f"{login.url}/given/v2.0",
            "access_token": "token",
            "expires_in": 3600,
            "token_type": "Bearer",
        }

    def answer(path, query):
        if path.endswith("getInfo"):
            asked[:] = json.loads(service.body)["workspaces"]
        if "scanResult" in path:
            return {"workspaces": [{"id": id} | workspaces[id] for id in asked]}
        if path.endswith("modified"):
            return [{"id": id} for id in workspaces]
        return {"id": "scan", "status": statuses.pop() if statuses and "Status" in path else "Succeeded"}

    with standing_in(sign_in, tls) as login, standing_in(answer) as service:
        service.fail_next((429, "slow down"))
        local_hub.pull("powerbi", service.url, set={"authority": login.url})
        assert {header for *_, header in service.requests} == {"Bearer token"}
        assert effect(local_hub, "Scanned", "s.t", "any") == "possibly"
        del workspaces["a"]
        local_hub.pull("powerbi", service.url, set={"authority": login.url})
        assert "Scanned" not in [each.name for each in local_hub.impact("s.t").assets]
