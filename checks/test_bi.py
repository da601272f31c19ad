"""Other people's recorded answers, served on loopback to each tool's client, give what their files give."""

import json
import os
from pathlib import Path

import pytest

from tests.support.bi import columns, no_pauses  # noqa: F401
from tests.support.stand_ins import standing_in

BI = Path(os.environ.get("HEADWATER_SHARED", "../shared")) / "bi"


@pytest.mark.parametrize("version", ["mbql4", "mbql5"])
def test_metabase(local_hub, monkeypatch, version):
    monkeypatch.setenv("METABASE_API_KEY", "key")

    def saved(path):
        return BI / "metabase" / version / f"{path.removeprefix('/api/')}.json"

    with standing_in(lambda path, query: saved(path).read_text()) as service:
        service.fault = lambda path, query: None if saved(path).exists() else (404, "not recorded")
        assert local_hub.pull("metabase", service.url).rejected == 0
    assert {"orders.amount", "customers.first_name", "stg_payments.order_id"} < {
        *columns(local_hub, "The Dashboard").split()
    }


def test_tableau(local_hub, monkeypatch):
    monkeypatch.setenv("TABLEAU_TOKEN_NAME", "name")
    monkeypatch.setenv("TABLEAU_TOKEN", "secret")

    def answer(path, query):
        if not path.endswith("graphql"):
            user = "<user id='u' name='ada' siteRole='ServerAdministrator'/>"
            credentials = f"<credentials token='t'><site id='s'/>{user}</credentials>"
            return f"<tsResponse xmlns='http://tableau.com/api'>{credentials}</tsResponse>"
        kind = json.loads(service.body)["query"].split()[1].partition("(")[0]
        saved = BI / f"tableau/metadata_api/{kind}.json"
        return saved.read_text() if saved.exists() else {"data": {}}

    with standing_in(answer) as service:
        local_hub.pull("tableau", service.url, set={"namespace": "postgres://db:5432"})
    assert "customer.customer_id" in columns(local_hub, "Sheet 2").split()


def test_powerbi(local_hub, monkeypatch):
    monkeypatch.setenv("POWERBI_TOKEN", "token")
    result, status = (BI / "powerbi/scan_result.json").read_text(), {"id": "scan", "status": "Succeeded"}
    with standing_in(lambda path, query: result if "scanResult" in path else status) as service:
        local_hub.pull("powerbi", service.url, set={"workspace": "any"})
    assert "test_dashboard" in [each.name for each in local_hub.impact("dbo.book_issue").assets]
