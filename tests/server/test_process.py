"""The server as a process of its own."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx

import headwater
from tests.support.events import event, exported, lines, pairs, run
from tests.support.servers import command, serving_process


def test_kill_9_under_load_loses_no_acknowledged_event(location):
    acknowledged, numbers = [], itertools.count()

    def produce(url, enough, wanted):
        with httpx.Client(timeout=60) as client:
            for number in itertools.islice(numbers, 5_000):
                sent = event("COMPLETE", f"j{number}", 1, "a", f"t{number}", run_id=str(number))
                try:
                    client.post(f"{url}/api/v1/lineage", json=sent).raise_for_status()
                except httpx.TransportError:
                    return
                acknowledged.append(number)
                if len(acknowledged) >= wanted:
                    enough.set()

    for wanted in (150, 400):
        with serving_process("--hub", location, "serve") as (process, url), ThreadPoolExecutor(12) as pool:
            enough = threading.Event()
            producers = [pool.submit(produce, url, enough, wanted) for _ in range(12)]
            reached = enough.wait(90)
            process.kill()
            assert (reached, [producer.exception() for producer in producers]) == (True, [None] * 12)

    with headwater.connect(location) as hub:
        assert {f"a>t{number}" for number in acknowledged} <= pairs(hub.downstream("a"))
        before = exported(hub)
        hub.rebuild()
        assert exported(hub) == before


def test_a_command_and_a_server_share_one_file(tmp_path):
    hub = tmp_path / "hub.db"
    with serving_process("--hub", hub, "serve") as (_, url), ThreadPoolExecutor() as pool, httpx.Client() as client:
        events = lines(*(run(f"file{n}", 1, "a", f"f{n}") for n in range(300)))
        ingesting, posted = pool.submit(command, "--hub", hub, "ingest", "-", input=events), 0
        while not ingesting.done() and posted < 2_000:
            reply = client.post(f"{url}/api/v1/lineage", json=event("COMPLETE", f"h{posted}", 1, "a", f"h{posted}"))
            posted += reply.status_code != 503 and reply.raise_for_status().is_success
        assert (ingesting.result().returncode, url.startswith("http://127.0.0.1:")) == (0, True)
        with headwater.connect(url) as remote:
            assert len(remote.downstream("a").edges) == 300 + posted > 300
        taken = command("--hub", hub, "serve", "--port", url.rpartition(":")[2])
        assert (taken.returncode, "--port" in taken.stderr) == (2, True)
