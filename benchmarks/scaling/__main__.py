"""Every question and every kind of intake, at a size and at ten times that size.

python -m benchmarks.scaling [--hub postgresql://…] [--only WORD]... [--scale 1]

An estate grows in one way at a time: in history, width, depth or assets. Each line has the ratio of the costs beside
that of the answers' or inputs' sizes. It is marked, and the exit code is 1, if the cost grew faster.
`--only` takes a way of growing, "questions", "writes", "intake", or the start of a case's name.
"""

import argparse
import gc
import os
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import psutil

import headwater

from .cases import QUESTIONS, WRITES, Case, unasked
from .estate import Estate, Size, save
from .intake import INTAKE, Intake

SMALLER = {"history": 60, "width": 150, "depth": 60, "assets": 30}
_OF_INTAKE = {"history": 0.25, "width": 1, "depth": 0.25, "assets": 0.25}
_ROUNDS, _ENOUGH_SECONDS = 10, 0.2
_NOISE_SECONDS = 0.001


class Cost(NamedTuple):
    seconds: float
    size: int
    cited: int = 1


def cpu_seconds() -> float:
    """With those of the processes that parse and commit, whether or not they have ended."""
    seconds = time.process_time() + sum(os.times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:4])
    return seconds


class Bench:
    def __init__(self, folder: Path, server: str | None) -> None:
        self._folder, self._server = folder, server

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._folder))

    @contextmanager
    def empty_hub(self) -> Iterator[str]:
        if not self._server:
            yield str(self._new_folder() / "hub.db")
            return
        import psycopg

        schema = f"scaling_{uuid.uuid4().hex}"
        with psycopg.connect(self._server, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
            try:
                yield f"{self._server}{'&' if '?' in self._server else '?'}options=-csearch_path%3D{schema}"
            finally:
                connection.execute(f"DROP SCHEMA {schema} CASCADE")

    def _timed(self, work: Callable[[], object], clock: Callable[[], float]) -> tuple[float, object]:
        """PostgreSQL's work is in no process of this one's, so there the time is by the clock."""
        clock = time.perf_counter if self._server else clock
        gc.freeze()  # or a full collection, over every imported module, would fall to whichever case set it off
        began = clock()
        answer = work()
        seconds = clock() - began
        gc.unfreeze()
        return seconds, answer

    @contextmanager
    def estate(self, size: Size) -> Iterator[Estate]:
        with self.empty_hub() as location, headwater.connect(location) as hub:
            (estate := Estate(hub, size, self._new_folder())).fill()
            yield estate

    def of_case(self, case: Case, estate: Estate) -> Cost:
        """The best of a few rounds, since the first may import modules or bring an index up to date."""
        taken: list[float] = []
        while len(taken) < 2 or (len(taken) < _ROUNDS and sum(taken) < _ENOUGH_SECONDS):
            seconds, answer = self._timed(partial(case.work, estate), time.process_time)
            taken.append(seconds)
        return Cost(min(taken), len(msgspec.json.encode(answer)), case.cites(answer))

    def of_intake(self, intake: Intake, size: Size) -> Cost:
        folder = save(self._new_folder(), intake.files(size))
        given = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        with self.empty_hub() as location:
            headwater.connect(location).close()
            return Cost(self._timed(partial(intake.take, location, folder), cpu_seconds)[0], given)


def _is_faster(small: Cost, large: Cost, growth: float) -> bool:
    """That is past 2 times where nothing grew, and past 15.5 where all did."""
    return large.seconds / small.seconds > 1.5 * max(1, growth) + 0.5 and large.seconds > _NOISE_SECONDS


def report(name: str, measures: Sequence[Callable[[], Cost]], basis: str, least: float = 0) -> bool:
    """Whether the cost grew faster. Before it is said to have, both are measured again, and the best times count."""
    small, large = (measure() for measure in measures)
    grown = {basis: large.size / small.size, "sealed": large.cited / small.cited * (large.cited > 1)}
    grown |= {"input": least} if least else {}
    basis, growth = max(grown.items(), key=lambda each: each[1])
    if _is_faster(small, large, growth):
        small, large = (min(cost, measure()) for cost, measure in zip((small, large), measures, strict=True))
    ratio, is_faster = large.seconds / small.seconds, _is_faster(small, large, growth)
    times = f"{small.seconds * 1e3:9.1f} ms{large.seconds * 1e3:10.1f} ms"
    print(f"  {name:22}{times}   cost{ratio:6.1f}×   {basis:6}{growth:6.1f}×{'   FASTER' * is_faster}", flush=True)
    return is_faster


def grow(bench: Bench, way: str, scale: float, is_wanted: Callable[[str, str], bool]) -> Iterator[tuple[str, bool]]:
    def sizes(share: float) -> list[Size]:
        smaller = max(2, round(SMALLER[way] * scale * share))
        return [Size(**{way: smaller}), Size(**{way: 10 * smaller})]

    print(f"Ten times the {way}, from {getattr(sizes(1)[0], way)}:")
    groups = {"questions": QUESTIONS, "writes": WRITES}
    cases = {name: case for group, own in groups.items() for name, case in own.items() if is_wanted(group, name)}
    with ExitStack() as stack:
        estates = [stack.enter_context(bench.estate(size)) for size in sizes(1) if cases]
        for name, case in cases.items():
            measures = [partial(bench.of_case, case, estate) for estate in estates]
            yield name, report(name, measures, "answer", 10 * (way in case.reads.split()))
    for name, intake in INTAKE.items():
        if way in intake.grows.split() and is_wanted("intake", name):
            bench.of_intake(intake, Size(history=1))  # which imports what it needs
            yield name, report(name, [partial(bench.of_intake, intake, s) for s in sizes(_OF_INTAKE[way])], "input")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hub", help="a PostgreSQL database, in which each hub gets a schema that is then dropped")
    parser.add_argument("--only", action="append", default=[])
    parser.add_argument("--scale", type=float, default=1, help="a multiple of the usual sizes")
    given = parser.parse_args(arguments)
    if missing := unasked():
        sys.exit(f"These questions have no case in benchmarks/scaling/cases.py: {', '.join(missing)}.")
    ways, starts = [way for way in SMALLER if way in given.only], [each for each in given.only if each not in SMALLER]

    def is_wanted(group: str, name: str) -> bool:
        return not starts or group in starts or name.startswith(tuple(starts))

    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HEADWATER_QUERY_SECONDS": "0", "XDG_STATE_HOME": folder}  # the latter is for signing keys
        bench = Bench(Path(folder), given.hub)
        faster = [
            f"{name} ({way})"
            for way in ways or SMALLER
            for name, is_faster in grow(bench, way, given.scale, is_wanted)
            if is_faster
        ]
    print(f"Grew faster than the answer or the input: {', '.join(faster) or 'nothing'}.")
    return int(bool(faster))


if __name__ == "__main__":
    sys.exit(main())
