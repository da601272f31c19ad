"""Tableau's files, the limits on XML and archives, and the Metadata API through Tableau's client."""

import json
import zipfile

import pytest

from headwater.model import limits
from tests.support.bi import columns, effect, no_pauses, warnings, write  # noqa: F401
from tests.support.stand_ins import standing_in


def source(name, tables, fields, more=""):
    objects = "".join(
        f"<object id='{id}' caption='{id}'><properties context=''>{t}</properties></object>" for id, t in tables.items()
    )
    maps = "".join(f"<map key='[{key}]' value='[{value.replace('.', '].[')}]'/>" for key, value in fields.items())
    related = """<relationship><expression op='='><expression op='[customer]'/><expression op='[id]'/></expression>
        <first-end-point object-id='O'/><second-end-point object-id='C'/></relationship>""" * (len(tables) > 1)
    return f"""<datasource name='{name}'><connection class='federated'><named-connections><named-connection name='c'>
        <connection class='postgres' server='db' port='5432' dbname='shop' username='ada' password='hunter2'/>
        </named-connection></named-connections><cols>{maps}</cols></connection>{more}
        <_.fcp.Model.true...object-graph><objects>{objects}</objects><relationships>{related}</relationships>
        </_.fcp.Model.true...object-graph></datasource>"""


def sheet(title, **used):
    lists = "".join(
        f"<datasource-dependencies datasource='{key}'>"
        + "".join(f"<column-instance column='[{name}]' name='[none:{name}:nk]'/>" for name in names)
        + "</datasource-dependencies>"
        for key, names in used.items()
    )
    return f"<worksheet name='{title}'><table><view>{lists}</view></table></worksheet>"


def workbook(sources, sheets):
    dashboard = "<dashboards><dashboard name='Board'><zones><zone name='Alone'/></zones></dashboard></dashboards>"
    return f"<workbook><datasources>{sources}</datasources><worksheets>{sheets}</worksheets>{dashboard}</workbook>"


SALES = source(
    "sales",
    {
        "O": "<relation connection='c' name='o' table='[sales].[orders]' type='table'/>",
        "C": "<relation connection='c' name='q' type='text'>SELECT id, land AS country, mail FROM customers"
        " WHERE age &gt;&gt;= &lt;[Parameters].[Age]&gt;</relation>",
    },
    {"Amount": "o.amount", "tax": "o.tax", "customer": "o.customer_id", "id": "q.id", "country": "q.country"},
    "<column name='[Calculation_1]' caption='Per country'>"
    "<calculation formula='{FIXED [country]: SUM([Amount])} * [Parameters].[Rate] // [tax]'/></column>",
)
GOALS = source("goals", {"G": "<relation name='g' table='[goals]' type='table'/>"}, {"goal": "g.goal"})
BOOK = workbook(
    SALES + GOALS,
    sheet("Alone", sales=["Amount"])
    + sheet("Fixed", sales=["Calculation_1"])
    + sheet("Blend", sales=["tax"], goals=["goal"]),
)


def test_a_sheet_depends_on_the_logical_tables_that_it_uses(local_hub, tmp_path):
    with zipfile.ZipFile(tmp_path / "book.twbx", "w") as archive:
        archive.writestr("book.twb", BOOK)
        archive.writestr("Data/extract.hyper", "rows")
    assert warnings(local_hub.ingest(tmp_path)) == []
    assert columns(local_hub, "Board") == "orders.amount"
    assert columns(local_hub, "Fixed") == "customers.age customers.id customers.land orders.amount orders.customer_id"
    assert columns(local_hub, "Blend") == "goals.goal orders.tax"
    assert local_hub.show("sales.orders").fqn == "postgresql:`db:5432`.shop.sales.orders"
    assert not [each.fqn for each in local_hub.upstream("Alone").nodes if "customers" in each.fqn]


def test_a_workbook_can_be_read_after_its_published_data_source(local_hub, tmp_path):
    proxy = "<datasource name='p'><connection class='sqlproxy' dbname='Sales'/></datasource>"
    write(tmp_path, {"Sales.tds": SALES, "book.twb": workbook(proxy, sheet("Alone", p=["Amount"]))})
    assert "has not been read" in warnings(local_hub.ingest(tmp_path / "book.twb"))[0]
    local_hub.ingest(tmp_path / "Sales.tds")
    assert effect(local_hub, "Board", "orders", "tax") == "possibly"
    assert warnings(local_hub.ingest(tmp_path / "book.twb")) == []
    assert (columns(local_hub, "Board"), effect(local_hub, "Board", "orders", "tax")) == ("orders.amount", None)


def test_two_workbooks_of_one_name_stay_two(local_hub, tmp_path):
    write(
        tmp_path,
        {
            "a/Book1.twb": workbook(SALES, sheet("A", sales=["tax"])),
            "b/Book1.twb": workbook(GOALS, sheet("B", goals=["goal"])),
        },
    )
    for folder in "aba":
        assert local_hub.ingest(tmp_path / folder).ended == []
    assert (columns(local_hub, "A"), columns(local_hub, "B")) == ("orders.tax", "goals.goal")


def test_entities_and_large_archives_are_refused(local_hub, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BI_ARCHIVE_BYTES", 100)
    write(tmp_path, {"a.twb": '<!DOCTYPE w [<!ENTITY e "x">]><workbook>&e;</workbook>', "c.twbx": "no zip"})
    with zipfile.ZipFile(tmp_path / "b.twbx", "w") as archive:
        archive.writestr("book.twb", BOOK)
    causes = [cause.partition(".")[0] for cause in warnings(local_hub.ingest(tmp_path))]
    assert causes == [
        "It declares XML entities",
        "It unpacks to more than the limit",
        "The archive is damaged or encrypted",
    ]


DATABASE = {"id": "db", "name": "shop", "hostName": "db", "port": 5432}
NODES = {
    "dashboards": [
        {
            "id": "d",
            "name": "Board",
            "path": "w/Board",
            "sheets": [{"id": "s"}],
            "workbook": {"id": "w", "owner": {"username": "ada"}},
        }
    ],
    "sheets": [{"id": "s", "name": "Sheet", "datasourceFields": [{"id": "amount"}]}],
    "embeddedDatasources": [{"id": "e", "name": "Sales", "upstreamTables": [{"id": "t"}]}],
    "fields": [
        {"id": name, "name": name, "datasource": {"id": "e"}, "upstreamColumns": [{"name": name, "table": {"id": "t"}}]}
        for name in ("tax", "amount")
    ],
    "databaseTables": [
        {"id": "t", "fullName": "[sales].[orders]", "schema": "", "connectionType": "postgres", "database": DATABASE}
    ],
}


@pytest.mark.parametrize("fault", ["errors", "role"])
def test_a_pull_pages_and_a_partial_one_ends_nothing(local_hub, monkeypatch, fault):
    monkeypatch.setenv("TABLEAU_TOKEN_NAME", "name")
    monkeypatch.setenv("TABLEAU_TOKEN", "secret")
    nodes, extra, role = dict(NODES), {}, "SiteAdministratorExplorer"

    def answer(path, query):
        if not path.endswith("graphql"):
            user = f"<user id='u' name='ada' siteRole='{role}'/>"
            inner = user if "/users/" in path else f"<credentials token='t'><site id='s'/>{user}</credentials>"
            return f"<tsResponse xmlns='http://tableau.com/api'>{inner}</tsResponse>"
        asked = json.loads(service.body)
        kind, start = asked["query"].split()[1].partition("(")[0], int(asked["variables"]["afterToken"] or 0)
        if asked["variables"]["first"] > 25:
            return {"errors": [{"message": "Too many.", "extensions": {"code": "NODE_LIMIT_EXCEEDED"}}]}
        page = {"hasNextPage": start + 1 < len(nodes.get(kind, [])), "endCursor": str(start + 1)}
        return {"data": {f"{kind}Connection": {"nodes": nodes.get(kind, [])[start:][:1], "pageInfo": page}}} | extra

    with standing_in(answer) as service:
        service.fail_next((503, "busy"))
        assert warnings(local_hub.pull("tableau", service.url)) == []
        assert columns(local_hub, "Board") == "orders.amount"
        about = local_hub.show("Board").business
        assert (about.owners, about.url) == (["ada"], f"{service.url}/#/views/w/Board")
        nodes["dashboards"] = []
        extra, role = ({"errors": [{"message": "Switched."}]}, role) if fault == "errors" else ({}, "Viewer")
        assert warnings(local_hub.pull("tableau", service.url))
        assert columns(local_hub, "Board") == "orders.amount"
        extra, role = {}, "ServerAdministrator"
        local_hub.pull("tableau", service.url)
        assert "Board" not in [each.name for each in local_hub.impact("orders").assets]


def test_a_dashboard_depends_on_the_sheets_in_its_tooltips(local_hub, tmp_path):
    tooltip = '<customized-tooltip><run>&lt;Sheet name="Tip" maxwidth="300"&gt;</run></customized-tooltip></table>'
    sheets = sheet("Alone", sales=["Amount"]).replace("</table>", tooltip) + sheet("Tip", sales=["tax"])
    local_hub.ingest(write(tmp_path / "books", {"book.twb": workbook(SALES, sheets)}))
    assert columns(local_hub, "Board") == "orders.amount orders.tax"


@pytest.mark.parametrize(
    "link", [{"remoteField": {"id": "f"}}, {"upstreamFields": [{"name": "Total", "datasource": {"id": "p"}}]}]
)
def test_an_answers_field_is_followed_into_its_published_data_source(local_hub, tmp_path, link):
    database = {"name": "shop", "connectionType": "postgres", "hostName": "db"}
    table = {"id": "t", "fullName": "[sales].[orders]", "database": database}
    field = {"id": "f", "name": "Total", "upstreamColumns": [{"name": "amount", "table": table}]}
    data = {
        "publishedDatasources": [{"id": "p", "name": "Published", "fields": [field]}],
        "sheets": [{"id": "s", "name": "Chart", "datasourceFields": [{"id": "g", "name": "Total"} | link]}],
    }
    assert warnings(local_hub.ingest(write(tmp_path / "saved", {"answer.json": {"data": data}}))) == []
    assert columns(local_hub, "Chart") == "orders.amount"
