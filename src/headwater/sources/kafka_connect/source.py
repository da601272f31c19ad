"""A listing of connectors, saved or pulled. Every `ingest` loads this module, so the work is in others."""

import os
import re
from collections.abc import Iterator
from functools import cache, partial

from headwater.sources import Context, Ignored, Item, JsonRecord, Setting, Source

_OPENS_AS_LISTING = re.compile(rb'\{\s*+"(?:[^"\\]|\\.)*+"\s*+:\s*+\{\s*+"(info|status|id|topics)"\s*+:\s*+[\[{]')
_EMPTY_BYTES = 12


class KafkaConnect(Source):
    """Fetch the connectors of a Kafka Connect cluster."""

    name = "kafka-connect"
    known_settings = (Setting("kafka_server", "The Kafka that the cluster uses, which names its topics."),)
    pull_settings = (Setting("url", "Kafka Connect's REST API, such as http://connect:8083.", required=True),)

    def claims_record(self, record: JsonRecord) -> bool:
        if "eventTime" in record.keys:
            return False
        if _is_empty_file(record):
            return True
        if opening := _OPENS_AS_LISTING.match(record.text):
            return opening[1] == b"topics" or b'"connector' in record.text
        return "config" in record.keys and b'"connector.class"' in record.text

    def read_record(self, record: JsonRecord, context: Context) -> Iterator[Item]:
        from headwater.sources.kafka_connect.listing import listing_items
        from headwater.sources.kafka_connect.topics import topics_beside

        opening = _OPENS_AS_LISTING.match(record.text)
        if opening and opening[1] == b"topics":  # it is read with its listing
            yield Ignored(record.where)
        elif not opening and "config" in record.keys:
            yield Ignored(record.where, "This config has no status. Save /connectors?expand=info&expand=status.")
        else:
            path = record.path if record.path and record.path.is_file() else None
            beside = cache(partial(topics_beside, path))
            origin = ascii(os.path.realpath(path)) if path else None
            yield from listing_items(record.where, record.text, context, origin, lambda name: beside().get(name))

    def pull(self, context: Context) -> Iterator[Item]:
        from headwater.sources.kafka_connect.pull import connectors

        return connectors(context)


def _is_empty_file(record: JsonRecord) -> bool:
    """The listing of a cluster whose last connector is gone is `{}`."""
    if record.keys or not (record.path and record.text.startswith(b"{")):
        return False
    return record.path.is_file() and record.path.stat().st_size <= _EMPTY_BYTES
