"""`impact` and `why` beside the plain traces of the same assets, on the estate of hub.py. Usage: answers.py [HUB]"""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path

from hub import FIRST_NIGHT, night

import headwater

JOBS, DAYS = 5_000, 10


def compare(label: str, plain: Callable[[], object], answer: Callable[[], object], rounds: int) -> None:
    best = [float("inf")] * 2
    for _ in range(rounds):
        for index, ask in enumerate((plain, answer)):
            start = time.perf_counter()
            ask()
            best[index] = min(best[index], time.perf_counter() - start)
    print(f"{label}: {best[1] * 1e3:.1f} ms against {best[0] * 1e3:.1f} ms: {best[1] / best[0]:.1f}×")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        location, events = (sys.argv[1:] or [f"{folder}/hub.db"])[0], Path(folder, "events.jsonl")
        with events.open("w") as file:
            for day in range(DAYS):
                file.writelines(night(day, JOBS))
        hub, at = headwater.connect(location), FIRST_NIGHT + timedelta(days=DAYS - 0.5)
        hub.ingest(events)
        first, last = "area0.table0", f"area{JOBS // 100}.table{JOBS}"

        def command(*arguments: str) -> Callable[[], object]:
            line = [sys.executable, "-m", "headwater", "--hub", location, *arguments, "--json"]
            return lambda: json.loads(subprocess.run(line, check=True, capture_output=True).stdout)

        print(f"{len(hub.impact(first).assets):,} assets downstream; {hub.why(last, at=at).examined:,} upstream")
        compare("impact", lambda: hub.downstream(first), lambda: hub.impact(first), 15)
        compare("why", lambda: hub.upstream(last), lambda: hub.why(last, at=at), 15)
        compare("the impact command", command("downstream", first), command("impact", first), 5)
        compare("the why command", command("upstream", last), command("why", last, "--at", at.isoformat()), 5)


if __name__ == "__main__":
    main()
