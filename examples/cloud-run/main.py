"""A Cloud Run function that turns a BigQuery transfer's notification into lineage in Dataplex. It has no database."""

import json
import os

import functions_framework
from cloudevents.http.event import CloudEvent

import headwater


@functions_framework.cloud_event
def transfer_finished(event: CloudEvent) -> None:
    """Raising makes Eventarc deliver the message again, so one that can never be read is only logged."""
    report = headwater.relay(
        event.data if isinstance(event.data, bytes) else json.dumps(event.data),
        project=os.environ["LINEAGE_PROJECT"],
        location=os.environ["LINEAGE_LOCATION"],
        endpoint=os.environ.get("LINEAGE_ENDPOINT"),
        catalog_endpoint=os.environ.get("CATALOG_ENDPOINT"),
    )
    for each in report.set_aside:
        log("ERROR", f"{each.subject}: {each.reason}")
    log("INFO", f"Sent {report.sent} events and registered {report.registered} assets.")


def log(severity: str, message: str) -> None:
    """In the form that Cloud Logging reads."""
    print(json.dumps({"severity": severity, "message": message}), flush=True)
