"""The scaling benchmark has a case for every question, and its cases still run."""

import pytest

import headwater
from benchmarks.scaling.cases import QUESTIONS, WRITES, unasked
from benchmarks.scaling.estate import Estate, Size, save
from benchmarks.scaling.intake import INTAKE


def test_every_question_has_a_case():
    assert unasked() == []


def test_the_estate_gives_the_questions_something_to_find(local_hub, tmp_path):
    (estate := Estate(local_hub, Size(history=10), tmp_path)).fill()
    answers = {name: case.work(estate) for name, case in (QUESTIONS | WRITES).items()}
    assert len(answers["upstream --column"].edges) == 3
    assert answers["impact --column"].assets[0].kind == "report"
    assert answers["why"].suspects
    assert answers["status"].incidents
    assert answers["search --tag"].total == 3
    assert len(answers["explain"].steps) >= 3
    assert answers["show"].operational.usage.reads == 10


@pytest.mark.parametrize("name", INTAKE)
def test_each_kind_of_input_is_stored(name, tmp_path):
    intake, location = INTAKE[name], str(tmp_path / "hub.db")
    intake.take(location, save(tmp_path / "input", intake.files(Size(history=1, assets=2))))
    with headwater.connect(location) as hub:
        assert hub.search().total >= 2
