"""How fast a server takes events, one a request, and how well it answers meanwhile.

python benchmarks/serving.py [--hub postgresql://…] [--replicas 1] [--producers 32] [--jobs 1000] [--days 10]

Producers with a token post an invented estate, while another process asks for two levels upstream of its tables.
The same questions are asked again once the server is idle, so the ratios are from one run.
With --first-day, it goes on from the days that the hub has.
"""

import argparse
import asyncio
import http.client
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from itertools import cycle
from pathlib import Path

from hub import megabytes, night, table

import headwater

PRODUCERS = 32


@contextmanager
def served(hub: str) -> Iterator[tuple[int, int]]:
    """Its port and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "headwater", "--hub", hub, "serve", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as server:
        assert server.stderr
        server.stderr.readline()
        try:
            yield port, server.pid
        finally:
            server.terminate()


async def post_all(ports: list[int], token: str, events: list[bytes], producers: int = PRODUCERS) -> list[float]:
    """Each request's seconds. By hand, since an HTTP library would take more of the machine than the server does."""
    waiting, taken = iter(events), []
    head = f"POST /api/v1/lineage HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n".encode()

    async def produce(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for event in waiting:
            started = time.perf_counter()
            writer.write(head + b"Content-Length: %d\r\n\r\n" % len(event) + event)
            reply = (await reader.readuntil(b"\r\n\r\n")).lower()
            body = await reader.readexactly(int(reply.partition(b"content-length:")[2].split()[0]))
            if not reply.startswith(b"http/1.1 200"):
                sys.exit(f"An event was refused: {body!r}")
            taken.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(produce(port) for port, _ in zip(cycle(ports), range(producers))))
    return taken


def ask_until(done: Path, port: int, token: str, jobs: int, most: int) -> list[float]:
    """Each trace's seconds."""
    taken: list[float] = []
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while len(taken) < most and not done.exists():
            path = f"/api/v1/upstream?depth=2&asset=bigquery:{table(random.randint(1, jobs))['name']}"
            started = time.perf_counter()
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            body = reply.read()
            if reply.status != 200:
                sys.exit(f"A trace failed: {body!r}")
            taken.append(time.perf_counter() - started)
            time.sleep(0.01)
    return taken


def percentiles(seconds: list[float]) -> tuple[float, float]:
    """The 50th and the 99th, in milliseconds."""
    cuts = statistics.quantiles(seconds, n=100)
    return cuts[49] * 1000, cuts[98] * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hub")
    for name, default in (("replicas", 1), ("producers", PRODUCERS), ("jobs", 1000), ("days", 10), ("first-day", 0)):
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    days = range(options.first_day, options.first_day + options.days + 1)
    first, *later = ([line.encode() for line in night(day, options.jobs)] for day in days)
    events = [event for day in later for event in day]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack, ProcessPoolExecutor(1) as asker:
        location, done, suffix = options.hub or f"{folder}/hub.db", Path(folder, "done"), time.time_ns()
        with headwater.connect(location) as hub:
            producer = hub.token_create(f"producer-{suffix}", role="producer", namespace="bench").token
            viewer = hub.token_create(f"viewer-{suffix}", role="viewer").token
        ports, processes = zip(*[stack.enter_context(served(location)) for _ in range(options.replicas)], strict=True)
        asyncio.run(post_all([*ports], producer, first))
        asking = asker.submit(ask_until, done, ports[0], viewer, options.jobs, 10**9)
        started = time.perf_counter()
        try:
            posts = asyncio.run(post_all([*ports], producer, events, options.producers))
        finally:
            done.touch()
        rate, busy = len(events) / (time.perf_counter() - started), percentiles(asking.result())
        memory = sum(map(megabytes, processes)) / options.replicas
        done.unlink()
        time.sleep(2)  # for the followers to catch up
        idle = percentiles(ask_until(done, ports[0], viewer, options.jobs, 500))
    print(f"{rate:,.0f} events/s; {memory:.0f} MB a replica, with its helpers")
    for name, (median, slow) in (("a post", percentiles(posts)), ("a trace, idle", idle), ("a trace, busy", busy)):
        print(f"{name:14} median {median:5.1f} ms; 99th percentile {slow:5.1f} ms")
    print(f"The busy 99th is {busy[1] / idle[1]:.1f}× the idle 99th, and {busy[1] / idle[0]:.1f}× the median.")


if __name__ == "__main__":
    main()
