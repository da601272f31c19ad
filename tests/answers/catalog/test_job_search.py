import pytest

from headwater import UsageError
from headwater.hub.operations.questions.page import JobSearchRequest
from headwater.model import limits
from tests.support.events import event, send


def found(hub, text, limit=20):
    hits = hub.backend.call(JobSearchRequest(text, limit))
    return [each.name for each in hits.jobs], hits.truncated


def test_jobs_are_found_by_words_in_any_case_and_order(any_hub):
    names = ["reload_orders", "Load_Orders_EU", "load", "売上.load", "100%_done", "back\\slash"]
    send(any_hub, [event("COMPLETE", name, 1) for name in names])
    for text, expected in {
        "LOAD": ["load", "Load_Orders_EU", "売上.load", "reload_orders"],
        "eu-orders": ["Load_Orders_EU"],
        "etl/reload_orders": ["reload_orders"],
        "売上": ["売上.load"],
        "100%": ["100%_done"],
        "%": [],
        "k\\s": ["back\\slash"],
        "loud": [],
        "\0": [],
        " ": [],
    }.items():
        assert found(any_hub, text) == (expected, False), text
    assert found(any_hub, "load", 1) == (["load"], True)
    with pytest.raises(UsageError):
        found(any_hub, "load", -1)


def test_a_job_with_just_that_name_is_not_crowded_out(any_hub, monkeypatch):
    monkeypatch.setattr(limits, "JOBS_RANKED", 2)
    send(any_hub, [event("COMPLETE", name, 1) for name in [*(f"load_{number}" for number in range(40)), "Load"]])
    assert found(any_hub, "load", 1) == found(any_hub, "etl/load", 1) == (["Load"], True)
