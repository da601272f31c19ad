"""One table's history, of each kind, at a length and at ten times that length.

python -m benchmarks.scaling.histories [--hub postgresql://…] [--kind KIND]... [--runs 1500]

Questions about health read up to 1,100 writes, so their cost grows until a table has that many.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import headwater
from tests.support import long_histories as long
from tests.support.long_histories import AN_HOUR_AGO, END

from .__main__ import Bench, report
from .cases import Case
from .estate import Estate, Size, lines


def cases(kind: str) -> dict[str, Callable[[Estate], object]]:
    def late(e: Estate, ago: int) -> None:
        e.ingest({"late.jsonl": lines([long.late_start(kind, ago)])})

    return {
        "upstream": lambda e: e.hub.upstream("target"),
        "upstream --at": lambda e: e.hub.upstream("target", at=AN_HOUR_AGO),
        "--column --at": lambda e: e.hub.upstream("target", column="x", at=AN_HOUR_AGO),
        "diff ASSET": lambda e: e.hub.diff("target", from_=AN_HOUR_AGO, to=END),
        "show --at": lambda e: e.hub.show("target", at=AN_HOUR_AGO),
        "why": lambda e: e.hub.why("target", at=END),
        "a late START": lambda e: late(e, 12 + e.number() % 24),
        "a very late START": lambda e: late(e, e.size.history - 1 - e.number() % 24),
        "one more event": lambda e: e.ingest({"next.jsonl": lines(long.KINDS[kind](-1 - e.number()))}),
    }


@contextmanager
def _estate(bench: Bench, kind: str, runs: int, folder: str) -> Iterator[Estate]:
    with bench.empty_hub() as location, headwater.connect(location) as hub:
        estate = Estate(hub, Size(history=runs), Path(tempfile.mkdtemp(dir=folder)))
        estate.ingest({"events.jsonl": lines(long.events(kind, runs))})
        yield estate


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hub", help="a PostgreSQL database, in which each hub gets a schema that is then dropped")
    parser.add_argument("--kind", action="append", choices=long.KINDS)
    parser.add_argument("--runs", type=int, default=1_500)
    given, faster = parser.parse_args(arguments), []
    sizes = given.runs, 10 * given.runs
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HEADWATER_QUERY_SECONDS": "0", "XDG_STATE_HOME": folder}
        bench = Bench(Path(folder), given.hub)
        for kind in given.kind or long.KINDS:
            print(f"Ten times the history of {kind}, from {given.runs} runs:")
            with ExitStack() as stack:
                estates = [stack.enter_context(_estate(bench, kind, runs, folder)) for runs in sizes]
                for name, work in cases(kind).items():
                    if report(name, [partial(bench.of_case, Case(work), estate) for estate in estates], "answer"):
                        faster.append(f"{name} ({kind})")
    print(f"Grew faster than the answer: {', '.join(faster) or 'nothing'}.")
    return int(bool(faster))


if __name__ == "__main__":
    sys.exit(main())
