"""How a selective search slows as the catalog grows tenfold. Usage: search.py [SMALL_HUB LARGE_HUB]"""

import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import headwater

SIZES = (10_000, 100_000)
SUBJECTS = ["orders", "customers", "payments", "sessions", "shipments", "invoices", "clicks", "stock"]
LAYERS = ["raw", "staging", "clean", "daily", "summary"]
COLUMNS = ["id", "customer_id", "created_at", "updated_at", "amount", "status", "country", "currency", "email"]
SEARCHES: dict[str, dict[str, str]] = {
    "a rare word": {"text": "zanzibar"},
    "part of one": {"text": "nziba"},
    "a name with common words": {"text": "daily_orders_7777"},
    "a common word and a rare owner": {"text": "orders", "owner": "audit"},
}


def asset(number: int, rng: random.Random) -> dict[str, Any]:
    """The same ten are rare at either size."""
    is_rare = number < 10_000 and number % 1_000 == 777
    layer, subject = ("daily", "orders") if is_rare else (rng.choice(LAYERS), rng.choice(SUBJECTS))
    facets = {
        "schema": {"fields": [{"name": name, "type": "STRING"} for name in rng.sample(COLUMNS, 6)]},
        "documentation": {"description": f"The {layer} {subject} of {'Zanzibar' if is_rare else 'one market'}."},
        "ownership": {"owners": [{"name": "audit" if is_rare else f"team{number % 50}"}]},
    }
    name = f"shop.{layer}.{layer}_{subject}_{number}"
    return {"eventTime": "2026-01-01T00:00:00Z", "dataset": {"namespace": "bigquery", "name": name, "facets": facets}}


def filled(location: str, size: int, folder: str) -> headwater.Hub:
    rng, events, hub = random.Random(1), Path(folder, "assets.jsonl"), headwater.connect(location)
    with events.open("w") as file:
        file.writelines(json.dumps(asset(number, rng)) + "\n" for number in range(size))
    hub.ingest(events)
    return hub


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        locations = sys.argv[1:] or [f"{folder}/{size}.db" for size in SIZES]
        hubs = [filled(location, size, folder) for location, size in zip(locations, SIZES, strict=True)]
        for label, asked in SEARCHES.items():
            seconds: list[list[float]] = [[], []]
            totals = []
            for _ in range(51):
                for hub, taken in zip(hubs, seconds, strict=True):
                    start = time.perf_counter()
                    totals.append(hub.search(asked["text"], owner=asked.get("owner"), limit=20).total)
                    taken.append(time.perf_counter() - start)
            small, large = map(statistics.median, seconds)
            print(
                f"{label}: {small * 1e3:.2f} ms, then {large * 1e3:.2f} ms: {large / small:.2f}× (hits: {totals[:2]})"
            )


if __name__ == "__main__":
    main()
