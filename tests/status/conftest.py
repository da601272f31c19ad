import json

import pytest

from headwater.model import times
from tests.support.events import day
from tests.support.stand_ins import standing_in


@pytest.fixture
def clock(monkeypatch):
    """Sets the present to a day's number."""
    return lambda number: monkeypatch.setattr(times, "now", lambda: times.from_datetime(day(number)))


@pytest.fixture
def webhook():
    """Its `posts` are each message's path and text."""

    def take(path, _):
        service.posts.append((path, json.loads(service.body)["text"]))
        return {}

    with standing_in(take) as service:
        service.posts = []
        yield service
